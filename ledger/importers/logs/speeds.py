"""Measure each phase's speed from the most precise source that is consistent with the timestamps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ledger.importers.logs.log import BoolArray, FloatArray, Log, get_column, make_input_error
from ledger.importers.logs.records import LogNote, PlannedPhase

# Bounds on logged speed / timestamp speed. Above 1 indicates pauses; far from 1, a wrong unit or GPU count.
STEP_TIME_RATIO_BOUNDS = (0.9, 3.0)
SPEED_RATIO_BOUNDS = (0.9, 1.5)
MIN_RELIABLE_INTERVAL_COUNT = 5
MAX_OTHER_LENGTH_FRACTION = 0.1  # of a phase's tokens


def detect_clock_resolution(times: FloatArray) -> float:
    """Return the resolution in seconds to which `times` are rounded, or 0 if they have fractions of a second."""
    for resolution in (86400.0, 3600.0, 60.0):
        if (times % resolution == 0).all() and (np.diff(times) == 0).any():
            return resolution
    if times.max() >= 1e4 and (times % 10 ** np.floor(np.log10(times.clip(1e3)) - 3) == 0)[times >= 1e4].all():
        return float(10 ** np.floor(np.log10(times.max()) - 3))  # the Trainer prints four digits
    return float((times % 1 == 0).all())


def measure_speeds(
    log: Log, intervals: pd.DataFrame, phases: Sequence[PlannedPhase], speed_per: str | None, notes: list[LogNote]
) -> tuple[dict[int, float], FloatArray]:
    """Return the median tokens/s/GPU by 0-based index in `phases`, and that of each of `intervals` from the same
    source.
    `speed_per` is the scope of a logged speed: "gpu", "cluster", or None to infer it. Caveats are appended to `notes`.
    """
    speeds, interval_speeds = {}, np.full(len(intervals), np.nan)
    clock_resolution = detect_clock_resolution(get_column(intervals, "time"))
    is_usable = (intervals["token_delta"] > 0) & ~intervals["crosses_boundary"]
    for index, phase in enumerate(phases):
        is_in_phase = (is_usable & (intervals["phase"] == index)).to_numpy()
        phase_intervals = intervals[is_in_phase]
        if phase_intervals.empty:
            continue
        phase_intervals = _filter_by_sequence_length(
            phase_intervals, index, phases, intervals["phase"].nunique() == 1, log.location, notes
        )
        _check_gpu_count(phase_intervals, phase, log.location)
        is_steady_state = ~(phase_intervals["is_first"] | phase_intervals["restart"])
        phase_intervals = phase_intervals[is_steady_state] if is_steady_state.any() else phase_intervals
        source, scale, speed = _choose_speed_source(
            phase_intervals, phase, clock_resolution, speed_per, log.location, notes
        )
        if not 0 < speed < np.inf:
            continue
        speeds[index] = speed / phase.gpus
        source_speeds = (
            _compute_clock_speeds(intervals[is_in_phase], clock_resolution)
            if source == "clock"
            else get_column(intervals, source)[is_in_phase]
        )
        interval_speeds[is_in_phase] = source_speeds * scale / phase.gpus
        if len(phase_intervals) < MIN_RELIABLE_INTERVAL_COUNT:
            notes.append(
                LogNote(
                    f"The speed of {phase.name} rests on few intervals ({len(phase_intervals)}), "
                    "and may still be warming up.",
                    code="few_log_intervals",
                )
            )
    return speeds, interval_speeds


def _compute_finite_median(values: FloatArray) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan


def _compute_clock_speeds(intervals: pd.DataFrame, clock_resolution: float) -> FloatArray:
    """Return the cluster's tokens/s in each of `intervals`, from timestamps rounded to `clock_resolution` seconds."""
    token_deltas, seconds = intervals["token_delta"].where(intervals["seconds"].notna()), intervals["seconds"]
    if clock_resolution and seconds.median() < 10 * clock_resolution:  # rounding error dominates one interval
        token_deltas, seconds = (
            values.rolling(30, min_periods=1, center=True).sum() for values in (token_deltas, seconds)
        )
    return (token_deltas / seconds.where(seconds > 0)).to_numpy(dtype=float)


def _estimate_clock_speed(phase_intervals: pd.DataFrame, clock_resolution: float) -> float:
    """Return the cluster's typical tokens/s in `phase_intervals`, from timestamps rounded to `clock_resolution`
    seconds.
    """
    token_deltas, seconds = get_column(phase_intervals, "token_delta"), get_column(phase_intervals, "seconds")
    if not (clock_resolution and _compute_finite_median(seconds) < 100 * clock_resolution):
        return _compute_finite_median(_compute_clock_speeds(phase_intervals, 0))
    # The median of rounded durations is itself rounded. The mean of those within `clock_resolution` of it is not.
    is_near_median = (
        abs(seconds - token_deltas * _compute_finite_median(seconds / token_deltas)) <= 1.001 * clock_resolution
    )
    return (
        float(token_deltas[is_near_median].sum() / seconds[is_near_median].sum())
        if seconds[is_near_median].any()
        else _compute_finite_median(_compute_clock_speeds(phase_intervals, 0))
    )


def _choose_speed_source(
    phase_intervals: pd.DataFrame,
    phase: PlannedPhase,
    clock_resolution: float,
    speed_per: str | None,
    location: str,
    notes: list[LogNote],
) -> tuple[str, float, float]:
    """Return the speed source (a column name or "clock"), its scale to the cluster, and the cluster's tokens/s."""
    reference_speed = _estimate_clock_speed(phase_intervals, clock_resolution)
    step_speed, logged_speed = (
        _compute_finite_median(get_column(phase_intervals, "step_speed")),
        _compute_finite_median(get_column(phase_intervals, "logged_speed")),
    )
    scales = {"gpu": [phase.gpus], "cluster": [1]}.get(speed_per or "", sorted({1, phase.gpus}))
    rounding_error = clock_resolution / max(phase_intervals["seconds"].sum(), 1)
    reference_label = "timestamps"
    # Fall back to step times if there are no timestamps, or they span less than twice their resolution.
    if step_speed > 0 and (np.isnan(reference_speed) or rounding_error > 0.5):
        reference_speed, reference_label, rounding_error = step_speed, "step times", 0
    if np.isnan(reference_speed):
        if logged_speed > 0 and len(scales) > 1:
            raise make_input_error(
                location,
                f"has a speed of {logged_speed:,.0f} tokens/s, and no timestamps to determine whether it is "
                "per GPU or per cluster. Give --speed-per gpu or --speed-per cluster.",
                code="ambiguous_throughput_scope",
            )
        return "logged_speed", scales[0], logged_speed * scales[0]

    def compute_speed_ratio(source: str, scale: float) -> float:
        """Return the ratio of the column `source`, times `scale`, to the reference speed.

        Two medians can lie on opposite sides of a change of speed, so the median of per-interval ratios is used if it
        is closer to 1.
        """
        values = get_column(phase_intervals, source) * scale
        ratios = np.array(
            [
                _compute_finite_median(values) / reference_speed,
                _compute_finite_median(values / _compute_clock_speeds(phase_intervals, clock_resolution)),
            ]
        )
        return float(ratios[np.nanargmin(abs(ratios - 1))])

    candidates = [("step_speed", 1, step_speed, STEP_TIME_RATIO_BOUNDS)] if step_speed > 0 else []
    if logged_speed > 0:
        scale = min(scales, key=lambda scale: abs(np.log(logged_speed * scale / reference_speed)))
        candidates.append(("logged_speed", scale, logged_speed * scale, SPEED_RATIO_BOUNDS))
        is_consistent = (
            SPEED_RATIO_BOUNDS[0] - rounding_error < compute_speed_ratio("logged_speed", scale) < SPEED_RATIO_BOUNDS[1]
        )
        if speed_per == "gpu" and not is_consistent:
            raise make_input_error(
                location,
                f"logs {logged_speed:,.0f} tokens/s per GPU, and its {reference_label} give {reference_speed:,.0f} "
                f"in total. That implies {reference_speed / logged_speed:,.1f} GPUs, but {phase.name} has "
                f"{phase.gpus:,}. Correct the plan's GPU count or the tokens per step. With context or tensor "
                "parallelism, a counter may count each token on every rank: then give --tokens-per-step.",
                code="throughput_mismatch",
            )
        if not is_consistent:  # check it first, so that the mismatch is reported even if the step time is usable
            candidates.reverse()
    for source, scale, speed, (min_ratio, max_ratio) in candidates:
        ratio, label = compute_speed_ratio(source, scale), "step time" if source == "step_speed" else "tokens/s"
        if not min_ratio - rounding_error < ratio < max_ratio:
            notes.append(
                LogNote(
                    f"The logged {label} in {phase.name} was not used: it gives {ratio:.3g} times the speed that the "
                    f"{reference_label} show. Check its unit, the tokens per step and the plan's {phase.gpus:,} GPUs.",
                    code="logged_throughput_ignored",
                )
            )
        elif ratio > 0.98 - rounding_error:  # a slower source includes pauses, as a rolling mean does
            if ratio > 1.05 + rounding_error:
                notes.append(
                    LogNote(
                        f"In {phase.name}, {1 - 1 / ratio:.0%} of a usual interval is outside the logged {label}. "
                        "That time counts as pauses.",
                        code="step_overhead_detected",
                    )
                )
            return source, scale, speed
    return "clock", 1, reference_speed


def has_different_length(lengths: FloatArray, phase: PlannedPhase) -> BoolArray:
    """Return a mask of the `lengths` that differ from the sequence length of `phase` by more than 1%."""
    return abs(lengths / phase.sequence_length - 1) > 0.01


def _filter_by_sequence_length(
    phase_intervals: pd.DataFrame,
    phase_index: int,
    phases: Sequence[PlannedPhase],
    is_only_phase: bool,
    location: str,
    notes: list[LogNote],
) -> pd.DataFrame:
    """Return those of `phase_intervals` that ran at the planned sequence length, or raise InputError if too few did.

    A phase's speed becomes a benchmark for its planned length, so it must be measured at that length. If
    `is_only_phase` and all intervals have one length that no phase plans, they are kept and reported in `notes`.
    """
    phase, lengths = phases[phase_index], get_column(phase_intervals, "sequence_length")
    is_other_length = has_different_length(lengths, phase)
    if not is_other_length.any():
        return phase_intervals
    mismatched = phase_intervals[is_other_length]
    length = mismatched["sequence_length"].iloc[0]
    description = (
        f"sequence length {length:,.0f} between {mismatched['start'].iloc[0]:,.0f} "
        f"and {mismatched['tokens'].iloc[-1]:,.0f} tokens, where the plan has {phase.name} at {phase.sequence_length:,}"
    )
    if (
        is_only_phase
        and (lengths == length).all()
        and all(length != planned_phase.sequence_length for planned_phase in phases)
    ):
        notes.append(
            LogNote(
                f"The log has {description}. Its speed is used for that phase as it is, so the MFU, "
                "and speeds derived for other phases, are wrong until the plan is corrected.",
                code="unplanned_sequence_length",
            )
        )
        return phase_intervals
    if mismatched["token_delta"].sum() > MAX_OTHER_LENGTH_FRACTION * phase_intervals["token_delta"].sum():
        raise make_input_error(
            location,
            f"has {description}. Set the phases' tokens and sequence_length to match the run. If the log's "
            "counters started from zero in a later phase, give the earlier tokens with --token-offset.",
            code="sequence_length_mismatch",
        )
    notes.append(
        LogNote(
            f"The log has {description}. Those steps are left out of its speed; the difference in time moves goodput.",
            code="sequence_length_excluded",
        )
    )
    return phase_intervals[~is_other_length]


def _check_gpu_count(phase_intervals: pd.DataFrame, phase: PlannedPhase, location: str) -> None:
    """Raise InputError if the GPU count logged in `phase_intervals` differs from that of `phase`."""
    gpu_count = _compute_finite_median(get_column(phase_intervals, "gpus"))
    if gpu_count > 0 and gpu_count != phase.gpus:
        raise make_input_error(
            location,
            f"ran on {gpu_count:,.0f} GPUs, but {phase.name} has {phase.gpus:,}. Set the plan's GPU count to match.",
            code="gpu_count_mismatch",
        )
