"""The intervals between consecutive log rows, which are the unit of measurement."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ledger.importers.logs.log import FloatArray, Log, compute_median_increment, get_column
from ledger.importers.logs.records import LogNote, PlannedPhase
from ledger.importers.logs.tokens import compute_phase_boundaries, find_phase_indices

_MAX_SPEED_RATIO = 3


def make_intervals(
    log: Log, tokens: FloatArray, phases: Sequence[PlannedPhase], token_offset: float, real_token_share: float
) -> pd.DataFrame:
    """Return one interval ending at each row of `log`, whose cumulative real token counts are `tokens`.

    The first, marked `is_first`, starts at `token_offset`, where the counters were zero. `real_token_share` scales
    logged speeds. The column `token_delta` is the token delta, and `crosses_boundary` marks a crossed phase boundary.
    """
    rows = log.rows
    start_tokens = np.concatenate([[token_offset], tokens[:-1]])
    token_deltas, phase_indices = tokens - start_tokens, find_phase_indices(tokens, phases)
    step_deltas = np.diff(get_column(rows, "step"), prepend=0)
    step_seconds = get_column(rows, "step_seconds")
    logged_seconds = np.where((step_deltas > 0) & (step_seconds > 0), step_deltas * step_seconds, np.nan)
    logged_speeds = get_column(rows, "gpu_speed" if "gpu_speed" in rows else "speed") * real_token_share
    is_first_row = np.arange(len(rows)) == 0
    intervals = {
        "start": start_tokens,
        "tokens": tokens,
        "token_delta": token_deltas,
        "time": get_column(rows, "time"),
        "seconds": np.diff(get_column(rows, "time"), prepend=0 if log.clock == "elapsed" else np.nan),
        "step_speed": token_deltas / logged_seconds,
        "logged_speed": np.where(logged_speeds > 0, logged_speeds, np.nan),
        "phase": phase_indices,
        "is_first": is_first_row,
        "restart": (rows["launch"].to_numpy(dtype=bool) | (token_deltas < 0)) & ~is_first_row,
        "crosses_boundary": (np.searchsorted(compute_phase_boundaries(phases), start_tokens + 0.5) != phase_indices)
        & (token_deltas > 0),
    }
    settings = {name: get_column(rows, name) for name in ("sequence_length", "gpus") if name in rows}
    return pd.DataFrame(intervals | settings, copy=False)


def trim_intervals(intervals: pd.DataFrame, notes: list[LogNote]) -> pd.DataFrame:
    """Return `intervals` without those at either end that cannot be measured. A trimmed end is reported in `notes`."""
    tokens = get_column(intervals, "tokens")
    start, stop = 0, len(intervals)
    if not 0 < intervals["token_delta"].iloc[0] <= 2 * compute_median_increment(tokens):  # the log begins mid-run
        start = 1
    # An interval that crosses a phase boundary would attribute the previous phase's speed to the next.
    crosses_boundary = intervals["crosses_boundary"].to_numpy()
    while start < stop - 1 and crosses_boundary[start]:
        start += 1
    # An interval that enters a phase with a restart would attribute the downtime to that phase.
    enters_phase = crosses_boundary | (
        intervals["restart"].to_numpy() & (np.diff(get_column(intervals, "phase"), prepend=0) > 0)
    )
    last_progress_index = int(np.flatnonzero(np.diff(tokens, prepend=-1))[-1])
    while last_progress_index > start and enters_phase[last_progress_index]:
        stop, last_progress_index = last_progress_index, last_progress_index - 1
    if stop < len(intervals):
        notes.append(
            LogNote(
                f"The log ends at {tokens[-1]:,.0f} tokens, too little into a new phase to give its speed. "
                f"It was read up to {tokens[stop - 1]:,.0f}.",
                code="partial_phase_skipped",
            )
        )
    return intervals.iloc[start:stop]


def fill_missing_durations(intervals: pd.DataFrame, gpu_counts: NDArray[np.int_], has_clock: bool) -> pd.DataFrame:
    """Return `intervals` with `seconds` derived from the logged speed wherever no timestamp gives it.

    `gpu_counts` has one element for each interval. `has_clock` is whether the log has a time column.
    """
    measured_speed = intervals["speed"] * gpu_counts
    # Step times that are consistently wrong, such as in another unit, must not set the first interval's duration.
    ratio = (intervals["step_speed"] / measured_speed).groupby(intervals["phase"]).transform("median")
    step_speed = intervals["step_speed"].mask((ratio > _MAX_SPEED_RATIO) | (ratio < 1 / _MAX_SPEED_RATIO))
    logged_seconds = intervals["token_delta"] / step_speed.fillna(measured_speed)
    seconds = intervals["seconds"].fillna(logged_seconds)
    if not has_clock:
        seconds = seconds.fillna(intervals["ideal_seconds"]).where(intervals["token_delta"] >= 0, seconds.median())
    intervals = intervals.assign(seconds=seconds)
    # A first interval under half its ideal duration has tokens that were trained before the clock started.
    if intervals["is_first"].iloc[0] and not seconds.iloc[0] >= intervals["ideal_seconds"].iloc[0] / 2:
        return intervals.iloc[1:]
    return intervals
