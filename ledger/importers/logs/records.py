"""The input and output types of a run's measurement. This module avoids pandas, so that it imports quickly."""

from datetime import datetime
from typing import NamedTuple


class PlannedPhase(NamedTuple):
    """One of the plan's included phases. They run in order."""

    name: str
    tokens: float
    sequence_length: int
    gpus: int


class LogOptions(NamedTuple):
    """Settings that a log does not record. The command-line options have the same names, with hyphens."""

    time_column: str | None = None
    step_column: str | None = None
    tokens_column: str | None = None
    step_time_column: str | None = None
    speed_column: str | None = None
    sequence_length_column: str | None = None
    tokens_per_step: float | None = None
    real_token_share: float = 1.0  # fraction of the logged tokens that is not padding
    speed_per: str | None = None  # "gpu" or "cluster": the scope of a tokens/s column
    token_offset: float = 0.0  # real tokens trained before the log's counters started from zero


class Sample(NamedTuple):
    """A data point for the progress charts."""

    hours: float  # since the log began
    tokens_done: float
    tokens_per_gpu_second: float | None  # the median since the previous sample
    phase: int  # 0-based index


class LogNote(NamedTuple):
    """An assumption or a discrepancy that a reader reports without rejecting the file."""

    message: str
    code: str  # stable across releases, unlike `message`


class MeasuredRun(NamedTuple):
    """The progress, speeds and lost time measured from one run's logs."""

    end_time: datetime | None  # naive, and UTC if the log has offsets; None if the log has only relative time
    tokens_before: float  # cumulative tokens at the start of the log; 0 if the log covers the run from its start
    tokens_done: float  # cumulative tokens at the end: steps redone after a rollback count once
    hours: float  # wall-clock hours that the log spans
    gpu_hours: float  # those hours, each at its phase's GPU count
    speeds: dict[int, float]  # tokens/s/GPU, by index of each planned phase in which tokens were gained
    completed_speeds: dict[int, float]  # of the current phase, if its speed changed; `speeds` then has the latest
    lost_hours: dict[str, float]  # wall-clock hours of "warm_up", "pauses", "redone" and "restarts"
    samples: tuple[Sample, ...]
    notes: tuple[LogNote, ...]  # assumptions, skipped data and discrepancies with the plan
    is_goodput_overstated: bool = False  # the log cannot show all lost time, so its goodput is only an upper bound
