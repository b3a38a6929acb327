"""Detect lasting speed changes in a phase. Completed work uses each window's speed, and remaining work the latest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ledger.importers.logs.log import FloatArray, get_column
from ledger.importers.logs.records import LogNote, PlannedPhase
from ledger.importers.logs.speeds import has_different_length

MIN_RELATIVE_CHANGE = 0.05
MIN_WINDOW_SIZE = 20  # in intervals; a window is otherwise a tenth of the phase's intervals


class Drift(NamedTuple):
    """Phase speeds and interval time factors, corrected for lasting changes of speed."""

    remaining_speeds: dict[int, float]  # tokens/s/GPU for the remaining tokens, by 0-based phase index
    completed_speeds: dict[int, float]  # tokens/s/GPU for the completed tokens, where that differs
    time_factors: FloatArray  # each interval's ideal time, relative to that at its phase's median speed


def find_drift(
    intervals: pd.DataFrame, phases: Sequence[PlannedPhase], median_speeds: dict[int, float], notes: list[LogNote]
) -> Drift:
    """Return the drift of `intervals` from `median_speeds` (tokens/s/GPU by 0-based index in `phases`).

    A change in the current phase is reported in `notes`.
    """
    drift = Drift(dict(median_speeds), {}, np.ones(len(intervals)))
    speeds, token_deltas, sequence_lengths = (
        get_column(intervals, name) for name in ("speed", "token_delta", "sequence_length")
    )
    for index, median_speed in median_speeds.items():
        is_selected = (intervals["phase"] == index).to_numpy() & np.isfinite(speeds) & (speeds > 0)
        is_other_length = has_different_length(sequence_lengths, phases[index])
        is_selected &= ~is_other_length | is_other_length[is_selected].all()
        phase_speeds = speeds[is_selected]
        window_size = max(MIN_WINDOW_SIZE, len(phase_speeds) // 10)
        if len(phase_speeds) <= window_size:
            continue
        phase_speeds = phase_speeds / np.median(phase_speeds)
        window_medians = [
            np.median(phase_speeds[max(0, end - window_size) : max(end, window_size)])
            for end in range(len(phase_speeds), 0, -window_size)
        ]
        if max(abs(window_median - 1) for window_median in window_medians) <= MIN_RELATIVE_CHANGE:
            continue
        rolling_median = pd.Series(phase_speeds).rolling(window_size | 1, center=True, min_periods=1).median()
        drift.time_factors[is_selected] = 1 / rolling_median.to_numpy()
        average_speed = drift.remaining_speeds[index] = median_speed / float(
            np.average(drift.time_factors[is_selected], weights=token_deltas[is_selected])
        )
        if index == intervals["phase"].iloc[-1]:
            latest_speed = median_speed * float(
                window_medians[0] if abs(window_medians[0] - 1) > MIN_RELATIVE_CHANGE else 1
            )
            drift.remaining_speeds[index], drift.completed_speeds[index] = latest_speed, average_speed
            notes.append(
                LogNote(
                    f"The speed of {phases[index].name} changed within the log. "
                    f"It averaged {average_speed:,.0f} tokens/s/GPU, "
                    f"and what is left is forecast at the latest, {latest_speed:,.0f}.",
                    code="throughput_changed",
                )
            )
    return drift
