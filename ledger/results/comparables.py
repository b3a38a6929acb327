"""Compares a plan's largest run with the nearest published speeds."""

from typing import Any, NamedTuple

from ledger.catalog.speeds import PublishedSpeed, RunConfiguration, find_nearest_speeds
from ledger.evaluation.results import Results


class PublishedComparison(NamedTuple):
    """A phase and its nearest published speeds. As in the catalog, MFUs use causal attention and the 16-bit peak."""

    phase: dict[str, Any]  # its row of the `phase` table
    run: RunConfiguration
    mfu: float
    typical_mfu: float
    nearest: list[PublishedSpeed]


def compare_with_published(results: Results) -> PublishedComparison | None:
    """Return the comparison for the phase with the most GPU-hours, excluding generation and RL.

    Return None if there is no such phase, or the device has no 16-bit peak.
    """
    phases = [phase for phase in results.get_rows("phase") if phase["method_name"] not in ("rl", "generate")]
    if not phases or not (peak_16_tflops := results["peak_16_tflops"]):
        return None
    phase = max(phases, key=lambda phase: phase["gpu_hours"])
    model_row = results.get_rows("each_model")[int(phase["model_row"]) - 1]
    run = RunConfiguration(
        str(results["accelerator"]).lower(),
        str(phase["precision"] or results["precision"]).lower(),
        model_row["parameters"],
        model_row["active_parameters"],
        phase["cluster"],
        phase["length"],
        model_row["has_experts"],
    )
    peak_ratio = phase["peak_tflops"] / peak_16_tflops
    return PublishedComparison(
        phase,
        run,
        phase["mfu_causal"] * peak_ratio,
        phase["typical_causal"] * peak_ratio,
        find_nearest_speeds(run, peak_16_tflops),
    )


def serialize_published_speed(speed: PublishedSpeed) -> dict[str, Any]:
    """Return `speed` as a flat dictionary, with the public fields of its `run` merged in."""
    fields = {key: value for key, value in speed._asdict().items() if key != "run"}
    return fields | {key: getattr(speed.run, key) for key in ("accelerator", "precision", "gpus", "sequence_length")}


def list_comparables(results: Results) -> list[dict[str, Any]]:
    """Return the published speeds nearest to the largest run of `results`, as flat dictionaries."""
    comparison = compare_with_published(results)
    return [serialize_published_speed(speed) for speed in comparison.nearest] if comparison else []
