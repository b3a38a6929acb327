"""Serializes results to the public structure that the JSON output and the pandas tables share."""

from collections.abc import Iterable, Mapping
from typing import Any

from ledger.evaluation.results import EvaluatedValues, Results
from ledger.expressions.dates import from_serial
from ledger.results.comparables import list_comparables

TOTAL_KEYS = (
    *("status", "tokens", "flops", "flops_6nd", "petaflop_days", "compute_hours", "training_hours", "overhead_hours"),
    *("subtotal_hours", "contingency_hours", "request_hours", "optimistic_hours", "pessimistic_hours", "p50_hours"),
    *("p80_hours", "tokens_per_parameter", "chinchilla_tokens", "chinchilla_multiple", "request_cost", "end_date"),
    *("request_end_date", "affordable_tokens", "affordable_scale", "gpus_for_deadline"),
)

_INTEGER_KEYS = ("tokens", "tokens_done", "sequence_length", "gpus", "runs", "gpus_for_deadline", "flops_per_token")


def _map_keys(*names: str, **renamed: str) -> dict[str, str]:
    """Return a map from public key to symbol or column name: `names` map to themselves, `renamed` as given."""
    return {name: name for name in names} | renamed


_PERIOD_KEYS = _map_keys("gpu_hours", "cost", "units", "cash", "baseline", "variance", "outlook")
_LINE_KEYS = _map_keys("stage", "owner", "cost", "step_seconds", runs="jobs", model="model_name", method="method_name")
# By public name: the source table, and its key map.
PUBLIC_TABLES = {
    "phases": ("phase", _map_keys(name="label", tokens="run_tokens", sequence_length="length") | _map_keys(
        "flops_per_token", "forward_flops_per_token", "attention_share", "flops", "mfu",
        "compute_hours", "gpu_hours", "days", "flops_6nd", "petaflop_days", "mfu_full", "mfu_causal", "mfu_none", "hfu",
        "goodput", "peak_tflops", attention_flops_per_token="attention_alone", scan_flops_per_token="scan_flops",
        indexer_flops_per_token="indexer_flops", tokens_per_gpu_second="speed",
        gpus="cluster") | _LINE_KEYS),
    "overheads": ("overhead", _map_keys(name="label") | _map_keys("kind", "gpu_hours", "days", "basis") | _LINE_KEYS),
    "models": ("by_model", _map_keys(
        "name", "parameters", "active_parameters", "gpu_hours", tokens_per_parameter="ratio")),
    "stages": ("stage", _map_keys(name="label") | _map_keys(
        "gpu_hours", "days", start_date="first_date", end_date="last_date")),
    "mfu_bands": ("band", _map_keys("mfu", "compute_hours", "subtotal_hours")),
    "speed_bands": ("achieved_band", _map_keys("subtotal_hours", speed_achieved="share")),
    "months": ("month", _map_keys(month="label") | _PERIOD_KEYS | _map_keys("actual_gpu_hours", "actual_cost")),
    "quarters": ("quarter", _map_keys(quarter="label") | _PERIOD_KEYS),
    "years": ("year", _map_keys(year="label") | _PERIOD_KEYS),
    "cases": ("case", _map_keys(name="label") | _map_keys(
        "request_hours", "request_cost", "request_end_date", "break_even_speed")),
    "owners": ("owner", _map_keys("name", "gpu_hours", "cost")),
    "schedule": ("schedule", _map_keys("name", "stage", "days", start_date="first_date", end_date="last_date")),
    "confidence_curve": ("curve", _map_keys("confidence", "gpu_hours", "cost")),
    "swings": ("swing", _map_keys(
        "label", "best_hours", "worst_hours", "best_cost", "worst_cost", best_request_hours="best_request",
        worst_request_hours="worst_request", best_request_cost="best_bill", worst_request_cost="worst_bill")),
    "cluster_sizes": ("size", _map_keys(
        "gpus", "days", "gpu_hours", "cost", end_date="last_date", scaled_speed="speed_share",
        scaled_gpu_hours="scaled_hours")),
}  # fmt: skip

_HARDWARE_KEYS = _map_keys(
    "accelerator", "precision", "gpus", "peak_tflops", "checkpoint_minutes", goodput_ceiling="failure_ceiling"
)
# By public name: the symbol that must be true for the block to be present, and its key map.
_PUBLIC_BLOCKS = {
    "model": ("plan_ok", _map_keys(
        "parameters", "active_parameters", "matmul_parameters", block_flops_per_token="block_flops",
        logit_flops_per_token="logit_flops")),
    "confidence": ("has_ranges", _map_keys(subtotal="base_confidence", request="request_confidence")),
    "commitment": ("committed", _map_keys(
        "committed_hours", "used_hours", "idle_hours", "overflow_hours", "effective_price", "break_even_use",
        cost="commitment_cost", use="commitment_use")),
    "baseline": ("has_baseline", _map_keys(
        name="baseline_label", request_hours="baseline_request_hours", request_cost="baseline_request_cost",
        request_end_date="baseline_end_date")),
    "allocation": ("allocated", _map_keys(request="request_units", unit="allocation_unit")),
    "forecast": ("tracking", _map_keys(
        "tokens_done", "gpu_hours_spent", "training_hours_at_completion", "hours_at_completion", "contingency_drawn",
        "contingency_left", "cost_spent", "cost_at_completion", tokens_per_gpu_second="actual_speed", mfu="actual_mfu",
        goodput="actual_goodput", end_date="forecast_end_date", training_end_date="forecast_training_end")),
}  # fmt: skip


def serialize_value(key: str, value: Any) -> Any:
    """Return `value` for the public `key`: a date in ISO format, a count as an int, a non-numeric total as None."""
    if not isinstance(value, float):
        return None if key in TOTAL_KEYS[1:] else value
    if key.endswith("_date") or key == "month":
        return f"{from_serial(value):%Y-%m}" if key == "month" else from_serial(value).date().isoformat()
    return (
        int(value)
        if value.is_integer()
        and (key in _INTEGER_KEYS or key.endswith(("_parameters", "_tokens")) or key == "parameters")
        else value
    )


def serialize_totals(values: EvaluatedValues) -> dict[str, Any]:
    """Return the `TOTAL_KEYS` of `values`."""
    return {key: serialize_value(key, values[key]) for key in TOTAL_KEYS}


def _serialize_record(values: Results | Mapping[str, Any], keys: Iterable[tuple[str, str]]) -> dict[str, Any]:
    return {key: serialize_value(key, values[name]) for key, name in keys}


def serialize_table(results: Results, name: str) -> list[dict[str, Any]]:
    """Return the rows of the public table `name`, a key of `PUBLIC_TABLES`."""
    table_name, keys = PUBLIC_TABLES[name]
    rows = results.get_rows(table_name)[: -1 if table_name == "owner" else None]  # drop the total row
    return [_serialize_record(row, keys.items()) for row in rows if row.get("in_plan", True)]


def serialize_results(results: Results) -> dict[str, Any]:
    """Return the object that `--json` prints. A block whose condition is false is None."""
    blocks = {
        name: _serialize_record(results, keys.items()) if results[condition] else None
        for name, (condition, keys) in _PUBLIC_BLOCKS.items()
    }
    return {
        "name": results["title"],
        "attention": results["convention"],
        "hardware": _serialize_record(results, _HARDWARE_KEYS.items()),
        "currency": results["currency"] if results["priced"] else None,
        "totals": serialize_totals(results),
        **blocks,
        **{name: serialize_table(results, name) for name in PUBLIC_TABLES},
        "comparables": [
            {key: serialize_value(key, value) for key, value in row.items()} for row in list_comparables(results)
        ],
        "checks": [diagnostic._asdict() for diagnostic in results.diagnostics],
    }
