"""Published pre-training throughputs, and a nearest-neighbour search among them for a planned run."""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

from ledger.catalog.accelerators import load_accelerators
from ledger.catalog.csv_resources import read_csv_resource

SPEED_KIND_LABELS = {
    "production_run": "Production run",
    "vendor_benchmark": "Vendor’s benchmark",
    "framework_benchmark": "Benchmark",
}
_MAX_NEIGHBOUR_COUNT = 5
_MAX_NEIGHBOURS_PER_PUBLISHER = 2


class RunConfiguration(NamedTuple):
    """The attributes by which two training runs are compared."""

    accelerator: str
    precision: str
    parameters: float
    active_parameters: float
    gpus: float | None
    sequence_length: float | None
    has_experts: bool


class PublishedSpeed(NamedTuple):
    """A row of speeds.csv: the throughput of a published run, and its provenance."""

    model: str
    run: RunConfiguration
    tokens_per_gpu_second: float
    mfu: float  # causal FLOP/s as a fraction of the dense 16-bit peak
    kind: str
    from_hours: bool  # derived from the run's total GPU-hours, at an assumed goodput
    second_hand: bool
    publisher: str
    year: int
    source: str


@cache
def _load_16_bit_peaks() -> dict[str, float]:
    """Map each accelerator id to its dense 16-bit peak in TFLOP/s."""
    return {device.id: device.bf16 or device.fp16 or 0 for device in load_accelerators()}


def _parse_row(row: dict[str, str]) -> PublishedSpeed:
    total_parameters, active_parameters, tokens_per_gpu_second = (
        float(row[key]) for key in ("parameters", "active_parameters", "tokens_per_gpu_second")
    )
    gpu_count, sequence_length = (float(row[key]) if row[key] else None for key in ("gpus", "sequence_length"))
    run = RunConfiguration(
        row["accelerator"],
        row["precision"],
        total_parameters,
        active_parameters,
        gpu_count,
        sequence_length,
        active_parameters < total_parameters,
    )
    mfu = tokens_per_gpu_second * float(row["causal_flops_per_token"]) / (_load_16_bit_peaks()[run.accelerator] * 1e12)
    provenance_flags = bool(row["from_hours"]), bool(row["second_hand"])
    return PublishedSpeed(
        row["model"],
        run,
        tokens_per_gpu_second,
        mfu,
        row["kind"],
        *provenance_flags,
        row["publisher"],
        int(row["year"]),
        row["source"],
    )


@cache
def load_published_speeds() -> tuple[PublishedSpeed, ...]:
    """Return the rows of speeds.csv."""
    return tuple(map(_parse_row, read_csv_resource("speeds.csv")))


def _compute_log2_distance(first: float | None, second: float | None) -> float:
    """Return the absolute log2 ratio of `first` to `second`, or 2 if either is unknown."""
    return abs(math.log2(first / second)) if first and second else 2


def _compute_run_distance(run: RunConfiguration, peak_tflops: float, speed: PublishedSpeed) -> float:
    """Return the distance from `run` to the run of `speed`, in units equivalent to one doubling of the model's size.

    Experts and the accelerator have the largest weights, since they affect the MFU most.
    """
    other = speed.run
    precisions = {
        "bf16" if configuration.precision == "fp16" else configuration.precision for configuration in (run, other)
    }
    return (
        8 * (run.has_experts != other.has_experts)
        + (run.accelerator != other.accelerator)
        * (1 + 3 * _compute_log2_distance(peak_tflops, _load_16_bit_peaks()[other.accelerator]))
        + 2 * (len(precisions) > 1)
        + (
            _compute_log2_distance(run.active_parameters, other.active_parameters)
            + _compute_log2_distance(run.parameters, other.parameters)
        )
        / 2
        + _compute_log2_distance(run.sequence_length, other.sequence_length) / 2
        + _compute_log2_distance(run.gpus, other.gpus) / 4
        - (speed.kind == "production_run")
    )


def find_nearest_speeds(run: RunConfiguration, peak_tflops: float) -> list[PublishedSpeed]:
    """Return the published speeds nearest to `run`, nearest first, with a limit on those from one publisher.

    `peak_tflops` is the dense 16-bit peak of the accelerator of `run`.
    """
    neighbours, publisher_counts = [], Counter[str]()
    for speed in sorted(load_published_speeds(), key=lambda speed: _compute_run_distance(run, peak_tflops, speed)):
        publisher_counts[speed.publisher] += 1
        if publisher_counts[speed.publisher] <= _MAX_NEIGHBOURS_PER_PUBLISHER:
            neighbours.append(speed)
    return neighbours[:_MAX_NEIGHBOUR_COUNT]
