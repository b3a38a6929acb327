"""Classify the wall-clock time that produced no retained tokens."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ledger.importers.logs.log import FloatArray, get_column
from ledger.importers.logs.records import PlannedPhase
from ledger.importers.logs.speeds import detect_clock_resolution
from ledger.importers.logs.tokens import compute_phase_boundaries

JITTER_TOLERANCE = 0.05  # the fraction by which an interval may exceed its ideal time without counting as slow
MAX_PAUSE_SECONDS = 900  # assumed maximum for a checkpoint or evaluation; a longer delay is downtime


def compute_ideal_seconds(
    intervals: pd.DataFrame, phases: Sequence[PlannedPhase], speeds: dict[int, float]
) -> FloatArray:
    """Return the seconds that the tokens of each of `intervals` take at `speeds`; negative for a rollback.

    `speeds` is in tokens/s/GPU, by 0-based index in `phases`.
    """
    fallback_speed = float(np.median(list(speeds.values())))  # for a phase that was entered and then rolled back
    cluster_speeds = np.array([speeds.get(index, fallback_speed) * phase.gpus for index, phase in enumerate(phases)])
    token_boundaries = np.concatenate([[0], compute_phase_boundaries(phases), [1e21]])
    cumulative_seconds = np.concatenate([[0], np.cumsum(np.diff(token_boundaries) / cluster_speeds)])
    end_seconds, start_seconds = (
        np.interp(get_column(intervals, name), token_boundaries, cumulative_seconds) for name in ("tokens", "start")
    )
    return np.asarray(end_seconds - start_seconds)


def classify_lost_hours(intervals: pd.DataFrame) -> dict[str, float]:
    """Return the wall-clock hours of `intervals` lost to "warm_up", "pauses", "redone" and "restarts".

    The column `ideal_seconds` holds each interval's ideal seconds.
    """
    seconds, ideal_seconds = get_column(intervals, "seconds"), get_column(intervals, "ideal_seconds")
    excess_seconds = seconds - ideal_seconds
    is_rollback = ideal_seconds < 0
    # The first row after a rollback already includes one logging interval of redone steps.
    redone_seconds = np.where(
        is_rollback, np.minimum(seconds, np.median(ideal_seconds[ideal_seconds > 0])) - ideal_seconds, 0
    )
    is_slow = excess_seconds > JITTER_TOLERANCE * ideal_seconds + detect_clock_resolution(get_column(intervals, "time"))
    is_downtime = intervals["restart"].to_numpy() | (excess_seconds > np.maximum(MAX_PAUSE_SECONDS, ideal_seconds / 2))
    # Warm-up is the consecutive slow intervals after a launch, each faster than the previous one.
    is_launch = intervals["is_first"].to_numpy() | is_downtime
    is_accelerating = is_slow & (np.diff(excess_seconds, prepend=np.inf) < -JITTER_TOLERANCE * ideal_seconds)
    indices = np.arange(len(intervals))
    is_warm_up = np.maximum.accumulate(np.where(is_launch, indices, -1)) > np.maximum.accumulate(
        np.where(is_accelerating | is_launch, -1, indices)
    )
    is_downtime &= ~intervals["is_first"].to_numpy()
    lost_seconds = {
        "warm_up": excess_seconds[is_warm_up & is_slow & ~is_downtime].sum(),
        "pauses": excess_seconds[is_slow & ~is_warm_up & ~is_downtime].sum(),
        "redone": redone_seconds.sum(),
        "restarts": np.maximum(excess_seconds - redone_seconds, 0)[is_downtime].sum(),
    }
    # Intervals faster than the median offset lost time, and the categories must not sum to more than the net excess.
    surplus_seconds = max(sum(lost_seconds.values()) - max(excess_seconds.sum(), 0), 0)
    for category in ("pauses", "warm_up", "restarts", "redone"):
        deduction = min(lost_seconds[category], surplus_seconds)
        lost_seconds[category] -= deduction
        surplus_seconds -= deduction
    return {category: float(value) / 3600 for category, value in lost_seconds.items()}
