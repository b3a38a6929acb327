"""Detection of assumptions that two plans share despite different hardware or models, which bias a comparison."""

from typing import Any

from ledger.evaluation.results import Results
from ledger.expressions.number_formatting import format_for_html
from ledger.expressions.units import TFLOPS


def _collect_speed_assumptions(plan: Results) -> dict[str, set[Any]]:
    """Return the MFUs and measured speeds that determine hours in `plan`, keyed by their display label."""
    lines = [*plan.get_rows("phase"), *plan.get_rows("overhead")]
    line_mfus = {line["own_mfu"] for line in lines if line["own_speed"] is None}
    measured_speeds = {line[column] for line in lines for column in ("own_speed", "step_time")}
    measured_speeds |= {row["speed"] for row in plan.get_rows("benchmark")}
    return {
        "MFU": line_mfus | ({plan["mfu_base"]} if plan["hours_by_mfu"] and not plan["mfu_is_typical"] else set()),
        "measured speeds": measured_speeds,
    }


def _collect_model_signatures(plan: Results) -> dict[tuple[Any, ...], Any]:
    """Return the FLOPs signatures of the main model, under (), and of each phase, under (label, role)."""
    signatures = [None, *plan["each_model_signature"]]
    return {(): signatures[1]} | {
        (phase["label"], role): signatures[int(phase[f"{role}_row"])]
        for phase in plan.get_rows("phase")
        for role in ("model", "teacher")
    }


def _describe_hardware(plan: Results) -> str:
    return f"{plan['device_label']} at {format_for_html(plan['peak_tflops'], TFLOPS)} TFLOP/s"


def describe_shared_assumptions(old: Results, new: Results) -> str | None:
    """Return a warning if `old` and `new` share speeds or a price across different hardware or models, else None."""
    differences = [f"hardware ({_describe_hardware(old)}, then {_describe_hardware(new)})"] * (
        _describe_hardware(old) != _describe_hardware(new)
    )
    old_speeds, new_speeds = _collect_speed_assumptions(old), _collect_speed_assumptions(new)
    shared = [kind for kind in old_speeds if old_speeds[kind] & new_speeds[kind] - {None}]
    old_signatures, new_signatures = _collect_model_signatures(old), _collect_model_signatures(new)
    if any(old_signatures[key] != new_signatures[key] for key in old_signatures.keys() & new_signatures.keys()):
        differences.append("model")
    if old["priced"] and old["price_per_gpu_hour"] == new["price_per_gpu_hour"] and differences:
        shared.append("price")
    if not differences or shared in ([], ["price"] * (differences == ["model"])):
        return None
    return (
        f"The plans differ in {' and '.join(differences)} but share their {' and '.join(shared)}. "
        "What was carried over may not hold for both, "
        "so the difference is not a saving or a cost until each plan has its own."
    )
