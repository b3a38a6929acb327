"""Join several logs into one run: sorted, deduplicated and on one clock."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ledger.errors import InputError, Problem
from ledger.importers.logs.log import (
    COUNTER_COLUMNS,
    SETTING_COLUMNS,
    BoolArray,
    FloatArray,
    Log,
    compute_median_increment,
    get_column,
    make_input_error,
)
from ledger.importers.logs.records import LogNote

MAX_UNIX_SECONDS = 5e9


def join_logs(logs: Sequence[Log], notes: list[LogNote]) -> tuple[Log, str]:
    """Return `logs` as one log, and the name of the counter column that all its rows have. Append to `notes`."""
    location = logs[0].location + (f" and {len(logs) - 1} more" if len(logs) > 1 else "")
    counter = next((name for name in COUNTER_COLUMNS if all(name in log.rows for log in logs)), None)
    if counter is None or len({log.clock for log in logs}) > 1:
        raise InputError(*(_make_incompatibility_problem(log) for log in logs))
    clock = logs[0].clock
    frames = [_select_usable_rows(log, counter) for log in logs]
    frames = [frame for frame in frames if len(frame)]
    if not frames:
        raise make_short_log_error(location)
    if clock == "calendar":
        rows = pd.concat(sorted(frames, key=lambda frame: frame["time"].min()), ignore_index=True)
        if not rows["time"].between(0, MAX_UNIX_SECONDS).all():
            raise make_input_error(
                location,
                "has a timestamp before 1970 or after 2128. Correct or delete that line.",
                code="invalid_timestamp",
            )
        _adjust_for_daylight_saving(rows, counter, notes)
        rows = rows.sort_values(["time", counter])
    else:
        # Files with the same first and last count are copies from several ranks.
        frame_by_range = {(frame[counter].iloc[0], frame[counter].iloc[-1]): frame for frame in frames}
        rows = pd.concat([frame_by_range[key] for key in sorted(frame_by_range)], ignore_index=True)
        if clock != "none":  # each checkpoint's trainer_state.json repeats the ones before it
            rows = rows.drop_duplicates(["time", counter])
    del frames
    for name in SETTING_COLUMNS:
        if name in rows:
            rows[name] = rows[name].where(rows[name] > 0).ffill()
    rows = _deduplicate_rows(rows, counter)
    _check_single_run(rows, counter, location)
    rows = _drop_outlier_rows(rows, counter, notes)
    if clock in ("elapsed", "relative"):
        _accumulate_elapsed_time(rows, location)
    return Log(location, rows, clock, logs[0].advice), counter


def make_short_log_error(location: str) -> InputError:
    """Return the error for the log at `location` when it has too few rows to give a speed."""
    return make_input_error(
        location,
        "has no two rows between which both time and tokens increase, so the speed cannot be measured. "
        "Give a longer log, in which steps or tokens are cumulative.",
        code="log_too_short",
    )


def _make_incompatibility_problem(log: Log) -> Problem:
    counters = " and ".join(name for name in COUNTER_COLUMNS if name in log.rows)
    clock_label = "no" if log.clock == "none" else log.clock
    return Problem(
        log.location,
        f"counts {counters} and has {clock_label} time. All files must have the same counter and clock type.",
        code="incompatible_logs",
    )


def _select_usable_rows(log: Log, counter: str) -> pd.DataFrame:
    """Return the rows of `log` that have `counter` and any required time, oldest first, with launches marked."""
    rows = log.rows.dropna(subset=[counter] if log.clock == "none" else [counter, "time"])
    deltas = np.diff(get_column(rows, counter))
    if (deltas < 0).any() and not (deltas > 0).any() and not (np.diff(get_column(rows, "time")) > 0).any():
        rows = rows.iloc[::-1]  # newest first
    return rows.assign(launch=(get_column(rows, "launch") == 1) | (np.arange(len(rows)) == 0))


def _adjust_for_daylight_saving(rows: pd.DataFrame, counter: str, notes: list[LogNote]) -> None:
    """Shift the `rows` before the end of daylight saving time back by one hour, in place.

    Local time repeats that hour, so sorting would interleave its two occurrences.
    """
    time_deltas = np.diff(get_column(rows, "time"))
    jump_indices = np.flatnonzero(
        (time_deltas < -600) & (time_deltas >= -3600) & (np.diff(get_column(rows, counter)) > 0)
    )
    if len(jump_indices) == 1 and (time_deltas < -600).sum() == 1:
        rows.loc[rows.index <= jump_indices[0], "time"] -= 3600
        notes.append(
            LogNote(
                "The log's clock goes back once as training goes on. This was read as the end of summer time.",
                code="daylight_saving_assumed",
            )
        )


def _deduplicate_rows(rows: pd.DataFrame, counter: str) -> pd.DataFrame:
    """Return `rows` with consecutive repeats of `counter` merged, such as those from several ranks or evaluations.

    A delayed repeat in the last row is kept, because that time was spent.
    """
    is_new = np.diff(get_column(rows, counter), prepend=-1) != 0
    if is_new.all():
        return rows.reset_index(drop=True)
    times = get_column(rows, "time")
    is_new[-1] |= times[-1] - times[is_new][-1] > max(compute_median_increment(times[is_new]) / 2, 1)
    return rows.groupby(np.cumsum(is_new)).first().reset_index(drop=True)


def _check_single_run(rows: pd.DataFrame, counter: str, location: str) -> None:
    """Raise InputError if `counter` alternates in `rows` as it does when several runs are interleaved."""
    counts = get_column(rows, counter)
    decrease_indices = np.flatnonzero(np.diff(counts) < 0)
    # A crash loop also decreases the counter often, but makes no progress between the decreases.
    is_interleaved = (np.diff(decrease_indices) <= 3) & (np.diff(counts[decrease_indices]) > 0)
    if is_interleaved.sum() >= 3 and is_interleaved.mean() > 0.2:
        raise make_input_error(
            location,
            f"the {counter} counter decreases and increases {len(decrease_indices):,} times, first from "
            f"{counts[decrease_indices[0]]:,.0f} to {counts[decrease_indices[0] + 1]:,.0f}. "
            "Give one run's logs, on one clock, with a cumulative counter.",
            code="interleaved_runs",
        )


def _drop_outlier_rows(rows: pd.DataFrame, counter: str, notes: list[LogNote]) -> pd.DataFrame:
    """Return `rows` without those whose `counter` is far below both neighbours.

    Such a row is a corrupt or late line, and not a rollback.
    """
    counts = get_column(rows, counter)
    is_outlier: BoolArray = np.zeros(len(rows), bool)
    is_outlier[1:-1] = (counts[2:] > counts[:-2]) & (counts[:-2] - counts[1:-1] > counts[2:] - counts[:-2])
    if not is_outlier.any():
        return rows
    notes.append(
        LogNote(
            f"Rows skipped because their count of {counter} is out of sequence: {is_outlier.sum():,}.",
            code="outlier_rows_skipped",
        )
    )
    return rows[~is_outlier].reset_index(drop=True)


def _accumulate_elapsed_time(rows: pd.DataFrame, location: str) -> None:
    """Make the elapsed time in `rows` cumulative across resumes, which reset it, and mark each reset, in place."""
    times: FloatArray = get_column(rows, "time")
    is_reset = np.diff(times, prepend=0) < 0
    if is_reset.sum() > max(2, len(rows) / 4):
        raise make_input_error(
            location,
            "the time column decreases on many rows. Sort the rows, or name a per-step time with --step-time-column.",
            code="time_not_monotonic",
        )
    rows["time"] = times + np.cumsum(np.where(is_reset, np.roll(times, 1), 0))
    rows["launch"] |= is_reset
    rows["clock_reset"] = is_reset
