"""Measure a run's progress, speed and lost time from its log files."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from ledger.importers.logs.drift import find_drift
from ledger.importers.logs.intervals import fill_missing_durations, make_intervals, trim_intervals
from ledger.importers.logs.log import Log, get_column, make_input_error
from ledger.importers.logs.lost_time import classify_lost_hours, compute_ideal_seconds
from ledger.importers.logs.reader import check_required_columns, read_logs
from ledger.importers.logs.records import LogNote, LogOptions, MeasuredRun, PlannedPhase, Sample
from ledger.importers.logs.speeds import measure_speeds
from ledger.importers.logs.timeline import join_logs, make_short_log_error
from ledger.importers.logs.tokens import compute_phase_boundaries, count_tokens, find_phase_indices

MAX_SAMPLE_COUNT = 60


def measure_run(
    paths: Sequence[Path],
    phases: Sequence[PlannedPhase],
    options: LogOptions,
    on_progress: Callable[[int], None] | None = None,
) -> MeasuredRun:
    """Return the measurements of the single run that the files at `paths` record, against the planned `phases`.

    `options` supplies what the logs omit. `on_progress` is called with the count of newly read bytes.
    """
    notes: list[LogNote] = []
    log, counter = join_logs(read_logs(paths, options, on_progress, notes), notes)
    check_required_columns(log, options, is_whole_run=True)
    tokens = count_tokens(log, counter, phases, options, notes)
    if not (np.diff(tokens) > 0).any():
        raise make_short_log_error(log.location)
    intervals = trim_intervals(
        make_intervals(log, tokens, phases, options.token_offset, options.real_token_share), notes
    )
    speed_per = options.speed_per or ("gpu" if "gpu_speed" in log.rows else None)
    speeds, interval_speeds = measure_speeds(log, intervals, phases, speed_per, notes)
    if not speeds:
        raise make_short_log_error(log.location)
    intervals = intervals.assign(speed=interval_speeds)
    drift = find_drift(intervals, phases, speeds, notes)
    intervals = intervals.assign(ideal_seconds=compute_ideal_seconds(intervals, phases, speeds) * drift.time_factors)
    gpu_counts = np.array([phase.gpus for phase in phases])
    intervals = fill_missing_durations(intervals, gpu_counts[intervals["phase"]], log.clock != "none")
    if not intervals["seconds"].sum() > 0:
        raise make_short_log_error(log.location)
    tokens_before, tokens_done = float(intervals["start"].iloc[0]), float(intervals["tokens"].iloc[-1])
    _check_phase_coverage(tokens_before, tokens_done, phases, speeds, log.location)
    goodput_limitations = _describe_goodput_limitations(log, intervals)
    end_seconds = float(intervals["time"].iloc[-1])
    return MeasuredRun(
        end_time=datetime(1970, 1, 1) + timedelta(seconds=end_seconds) if log.clock == "calendar" else None,
        tokens_before=tokens_before,
        tokens_done=tokens_done,
        hours=float(intervals["seconds"].sum()) / 3600,
        gpu_hours=float((intervals["seconds"] * gpu_counts[intervals["phase"]]).sum()) / 3600,
        speeds=drift.remaining_speeds,
        completed_speeds=drift.completed_speeds,
        lost_hours=classify_lost_hours(intervals),
        samples=_sample_progress(intervals),
        notes=tuple(dict.fromkeys([*goodput_limitations, *notes, *_describe_anomalies(intervals, phases)])),
        is_goodput_overstated=bool(goodput_limitations),
    )


def _check_phase_coverage(
    tokens_before: float, tokens_done: float, phases: Sequence[PlannedPhase], speeds: dict[int, float], location: str
) -> None:
    """Raise InputError unless `tokens_done` exceeds `tokens_before` and `speeds` has every phase between them."""
    if tokens_done <= tokens_before:
        raise make_input_error(
            location,
            f"begins at {tokens_before:,.0f} tokens and ends at {tokens_done:,.0f}, so it has no net progress. "
            "Add the run's earlier or later logs.",
            code="no_net_progress",
        )
    first_phase_index = int(np.searchsorted(compute_phase_boundaries(phases), tokens_before + 0.5))
    for index in range(first_phase_index, int(find_phase_indices(np.array([tokens_done]), phases)[0]) + 1):
        if index not in speeds:
            raise make_input_error(
                location,
                f"has no two rows within {phases[index].name}, so its speed cannot be measured. Export more rows.",
                code="phase_not_measured",
            )


def _describe_goodput_limitations(log: Log, intervals: pd.DataFrame) -> list[LogNote]:
    """Return a note if `log` cannot show all lost time, which makes its goodput an upper bound."""

    def build_notes(reason: str, *, code: str) -> list[LogNote]:
        return [LogNote(f"The log {reason}. Its goodput is an upper bound.", code=code)]

    if log.clock == "none":
        reason = "has no timestamps, so its hours are the sum of its step times, without pauses or downtime"
        return build_notes(reason, code="no_timestamps")
    if log.clock != "calendar" and (log.rows["clock_reset"].any() or intervals["restart"].any()):
        reason = "has only elapsed time, which may leave out the downtime and the lost steps before a resume"
        return build_notes(reason, code="elapsed_time_only")
    if (intervals["token_delta"] > 0).sum() == 1 and intervals["step_speed"].isna().all():
        reason = "has a single interval, which cannot tell pauses from training"
        return build_notes(reason, code="single_log_interval")
    return []


def _describe_anomalies(intervals: pd.DataFrame, phases: Sequence[PlannedPhase]) -> list[LogNote]:
    """Return notes on rollbacks in `intervals`, and on tokens beyond the total of `phases`."""
    notes = []
    rollbacks = intervals[intervals["token_delta"] < 0]
    if len(rollbacks):
        largest_rollback = rollbacks.iloc[int(np.argmin(get_column(rollbacks, "token_delta")))]
        notes.append(
            LogNote(
                f"Rollbacks in the log: {len(rollbacks):,}. "
                f"The deepest is from {largest_rollback['start']:,.0f} tokens to "
                f"{largest_rollback['tokens']:,.0f} at the next row. Steps that were redone count once.",
                code="rollbacks_detected",
            )
        )
    planned_tokens = sum(phase.tokens for phase in phases)
    if intervals["tokens"].iloc[-1] > 1.01 * planned_tokens:
        notes.append(
            LogNote(
                f"The log goes beyond the plan's {planned_tokens:,.0f} tokens. The rest count to {phases[-1].name}.",
                code="tokens_exceed_plan",
            )
        )
    return notes


def _sample_progress(intervals: pd.DataFrame) -> tuple[Sample, ...]:
    """Return at most `MAX_SAMPLE_COUNT` chart points from `intervals`, evenly spaced in time."""
    hours = np.cumsum(get_column(intervals, "seconds")) / 3600
    tokens, interval_speeds, phase_indices = (
        get_column(intervals, "tokens"),
        get_column(intervals, "speed"),
        intervals["phase"].to_numpy(),
    )
    end_indices = np.searchsorted(hours, np.linspace(0, hours[-1], MAX_SAMPLE_COUNT)[1:-1])
    samples, start = [Sample(0.0, float(intervals["start"].iloc[0]), None, int(phase_indices[0]))], 0
    for end in np.unique([*end_indices, len(hours) - 1]):
        window = slice(start, end + 1)
        window_speeds = interval_speeds[window][
            (phase_indices[window] == phase_indices[end]) & np.isfinite(interval_speeds[window])
        ]
        median_speed = float(np.median(window_speeds)) if len(window_speeds) else None
        samples.append(Sample(float(hours[end]), float(tokens[end]), median_speed, int(phase_indices[end])))
        start = end + 1
    return tuple(samples)
