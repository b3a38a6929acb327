"""Compute the cumulative real (non-padding) tokens at each row, from whichever counter the log has."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ledger.importers.logs.log import FloatArray, Log, compute_median_increment, get_column, make_input_error
from ledger.importers.logs.records import LogNote, LogOptions, PlannedPhase


def compute_phase_boundaries(phases: Sequence[PlannedPhase]) -> FloatArray:
    """Return the cumulative tokens at the end of each of `phases` except the last, which is unbounded."""
    return np.cumsum([phase.tokens for phase in phases[:-1]], dtype=float)


def find_phase_indices(tokens: FloatArray, phases: Sequence[PlannedPhase]) -> NDArray[np.intp]:
    """Return, for each cumulative count in `tokens`, the 0-based index in `phases` of its last token."""
    return np.searchsorted(compute_phase_boundaries(phases), tokens - 0.5)


def count_tokens(
    log: Log, counter: str, phases: Sequence[PlannedPhase], options: LogOptions, notes: list[LogNote]
) -> FloatArray:
    """Return the cumulative real tokens at each row of `log`, from its column `counter`, continuing across resets.

    `phases` supplies sequence lengths that the log lacks. Assumptions are appended to `notes`.
    """
    if options.tokens_per_step and "step" in log.rows:
        _override_step_size(log, counter, options.tokens_per_step, notes)
    elif options.tokens_per_step:
        notes.append(
            LogNote("--tokens-per-step was not used, because the log does not count steps.", code="unused_input")
        )
    logged_counts = get_column(log.rows, counter)
    counts = logged_counts.copy()
    tokens = _convert_to_tokens(log, counter, counts, phases, options)
    for row_index in (np.flatnonzero(logged_counts[1:] < logged_counts[:-1] / 4) + 1).tolist():
        if _is_counter_reset(log, counter, row_index, tokens[row_index - 1], phases):
            notes.append(
                LogNote(
                    f"The count of {counter} starts again at {tokens[row_index - 1]:,.0f} tokens. "
                    "This was read as the run going on, and not as a rollback to its start.",
                    code="counter_reset",
                )
            )
            counts[row_index:] += logged_counts[row_index - 1] - _estimate_redone_count(log, counter, row_index)
            tokens = _convert_to_tokens(log, counter, counts, phases, options)
    notes += _describe_assumptions(log, counter)
    return tokens


def _override_step_size(log: Log, counter: str, tokens_per_step: float, notes: list[LogNote]) -> None:
    """Rescale or fill the rows of `log` in place, so that a step has `tokens_per_step` tokens.

    A framework may count each token once for every tensor-parallel or context-parallel rank.
    """
    rows = log.rows
    size_column = {"tokens": "tokens", "samples": "sequence_length", "step": "tokens_per_step"}[counter]
    step_deltas, counter_deltas = (np.diff(get_column(rows, name)) for name in ("step", counter))
    is_advancing = (step_deltas > 0) & (counter_deltas > 0)
    step_sizes = counter_deltas[is_advancing] / step_deltas[is_advancing]
    is_size_logged = size_column in rows and rows[size_column].notna().all()
    if counter != "tokens" and is_size_logged:
        step_sizes *= get_column(rows, size_column)[1:][is_advancing]
    if not len(step_sizes) or (is_size_logged and abs(np.median(step_sizes) / tokens_per_step - 1) <= 0.01):
        return
    if not is_size_logged:  # derive the missing sizes from `tokens_per_step`
        fill_values = (
            pd.Series(tokens_per_step / step_sizes, np.flatnonzero(is_advancing) + 1)
            .reindex(rows.index)
            .bfill()
            .ffill()
        )
        if counter == "samples" and (np.diff(step_sizes) > 0).any():
            raise make_input_error(
                "--tokens-per-step",
                f"contradicts {log.location}, whose batch size increases. Omit the option.",
                code="batch_ramp_conflict",
            )
        rows[size_column] = rows[size_column].fillna(fill_values) if size_column in rows else fill_values
        return
    message = f"The log's own counts give {np.median(step_sizes):,.0f} tokens a step"
    if counter != "step" and step_sizes.max() > 1.01 * step_sizes.min():
        detail = (
            f"{message}, from {step_sizes.min():,.0f} to {step_sizes.max():,.0f}, "
            "so the step size is not constant. Omit the option."
        )
        raise make_input_error("--tokens-per-step", f"contradicts {log.location}. {detail}", code="variable_step_size")
    rows[size_column] = (
        tokens_per_step if counter == "step" else rows[size_column] * tokens_per_step / np.median(step_sizes)
    )
    notes.append(
        LogNote(
            f"{message}. They were scaled to the {tokens_per_step:,.0f} of --tokens-per-step.",
            code="token_count_rescaled",
        )
    )


def _convert_to_tokens(
    log: Log, counter: str, counts: FloatArray, phases: Sequence[PlannedPhase], options: LogOptions
) -> FloatArray:
    """Return `counts`, which are values of the column `counter`, as cumulative real tokens."""
    real_token_share, token_offset = options.real_token_share, options.token_offset
    if counter == "tokens":
        return counts * real_token_share + token_offset
    if counter == "step":
        return (
            _accumulate_tokens(
                counts, get_column(log.rows.filter(["tokens_per_step"]).bfill(), "tokens_per_step") * real_token_share
            )
            + token_offset
        )
    # Where the log has no sequence length, use that of the planned phase at that token count.
    phase_lengths = np.array([phase.sequence_length * real_token_share for phase in phases])
    token_boundaries = np.concatenate([[0], compute_phase_boundaries(phases), [1e20]])
    sample_boundaries = np.concatenate([[0], np.cumsum(np.diff(token_boundaries) / phase_lengths)])
    samples = counts + np.interp(token_offset, token_boundaries, sample_boundaries)
    planned_tokens: FloatArray = np.round(np.interp(samples, sample_boundaries, token_boundaries))
    if "sequence_length" not in log.rows:
        return planned_tokens
    logged_lengths, expected_lengths = (
        get_column(log.rows, "sequence_length") * real_token_share,
        phase_lengths[find_phase_indices(planned_tokens, phases)],
    )
    sample_lengths = np.where(np.isnan(logged_lengths), expected_lengths, logged_lengths)
    tokens = _accumulate_tokens(counts, sample_lengths)
    # The samples before a log that begins in a later phase had the earlier phases' lengths.
    return tokens + float(planned_tokens[0] - tokens[0] if sample_lengths[0] == expected_lengths[0] else token_offset)


def _accumulate_tokens(counts: FloatArray, unit_sizes: FloatArray) -> FloatArray:
    """Return the cumulative tokens for `counts` of steps or samples that have `unit_sizes` tokens each.

    A rollback returns to the total that its count had before.
    """
    tokens = np.empty(len(counts))
    retained_segments: list[slice] = []
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(counts) < 0) + 1), len(counts)]):
        while retained_segments and counts[retained_segments[-1].start] > counts[start]:
            retained_segments.pop()
        base_tokens = (
            np.interp(counts[start], counts[retained_segments[-1]], tokens[retained_segments[-1]])
            if retained_segments
            else counts[start] * unit_sizes[start]
        )
        tokens[start:stop] = base_tokens + np.cumsum(
            np.diff(counts[start:stop], prepend=counts[start]) * unit_sizes[start:stop]
        )
        retained_segments.append(slice(start, stop))
    return tokens


def _is_counter_reset(
    log: Log, counter: str, row_index: int, tokens_before: float, phases: Sequence[PlannedPhase]
) -> bool:
    """Return whether `counter` was reset, and not rolled back, at the 0-based `row_index`, after `tokens_before`.

    A new phase is often a new job that counts from zero, and some loggers count tokens per launch.
    """
    counts = get_column(log.rows, counter)
    if counts[row_index] > 2 * compute_median_increment(
        counts[row_index : row_index + 100] if row_index < len(counts) - 1 else counts
    ):
        return False
    steps, lengths = (get_column(log.rows, name)[row_index - 1 : row_index + 1] for name in ("step", "sequence_length"))
    is_at_phase_end = np.isclose(tokens_before, compute_phase_boundaries(phases), rtol=0.01).any()
    return bool(steps[1] > steps[0] / 2 or abs(lengths[1] - lengths[0]) > 0 or is_at_phase_end)


def _estimate_redone_count(log: Log, counter: str, row_index: int) -> float:
    """Return the units of `counter` that are repeated after its reset at the 0-based `row_index`.

    A resume returns to its checkpoint, and the decrease of the step number gives the distance.
    """
    counts, steps = (get_column(log.rows, name)[max(0, row_index - 100) : row_index + 1] for name in (counter, "step"))
    if not steps[-2] / 2 < steps[-1] <= steps[-2]:
        return 0
    return float(
        (steps[-2] - steps[-1]) * compute_median_increment(counts[:-1]) / (compute_median_increment(steps[:-1]) or 1)
        + counts[-1]
    )


def _describe_assumptions(log: Log, counter: str) -> list[LogNote]:
    notes = []
    if counter == "samples" and np.isnan(get_column(log.rows, "sequence_length")).any():
        notes.append(
            LogNote(
                "The log counts samples without giving their length, so the plan's sequence lengths were used.",
                code="sequence_length_assumed",
            )
        )
    counts = get_column(log.rows, counter)
    if counter == "step" and counts[0] > 2 * compute_median_increment(counts):
        notes.append(
            LogNote(
                f"The {counts[0]:,.0f} steps before the log are taken to be the same size as its first.",
                code="step_size_assumed",
            )
        )
    return notes
