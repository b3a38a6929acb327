"""Blocks of the comparison page: the changed inputs of two plans, and the variance of each bridge step."""

from typing import Any

from ledger.analysis.comparison import Bridge, Step
from ledger.expressions import units
from ledger.expressions.number_formatting import format_approximate, format_for_html, format_signed
from ledger.report import charts
from ledger.report.blocks import (
    Block,
    Cell,
    Chart,
    DataTable,
    Notice,
    ReportSection,
    Row,
    Text,
    Tile,
    Tiles,
    group_horizontally,
)
from ledger.report.diagnostics import get_warning_messages
from ledger.report.tables import Column, Record, build_table
from ledger.report.values import to_float

_RELATIVE_TOLERANCE = 1e-9  # fraction of the request below which a step is floating-point error
_COMPARED_SYMBOL_LABELS = {
    "parameters": "Parameters", "tokens": "Tokens", "flops": "Training FLOPs", "device_label": "Accelerator",
    "gpus": "GPUs", "convention": "Attention convention", "mfu_base": "Base MFU", "goodput_base": "Base goodput",
    "training_hours": "Training, GPU-hours", "overhead_hours": "Overheads, GPU-hours",
    "contingency_hours": "Contingency, GPU-hours", "request_hours": "Request, GPU-hours",
    "request_days": "Days, with contingency", "request_end_date": "End, with contingency",
}  # fmt: skip
_TOTAL_SYMBOL_BY_METRIC = {"gpu_hours": "request_hours", "cost": "request_cost"}
_UNIT_BY_METRIC = {"gpu_hours": units.GPU_HOURS, "cost": units.MONEY}


def _get_value_pair(comparison: Bridge, name: str) -> tuple[Any, Any]:
    """Return the old and the new value of the symbol `name`."""
    return comparison.old[name], comparison.new[name]


def _get_step_delta(comparison: Bridge, step: Step, metric: str) -> float:
    """Return the change of `step` in `metric` ("gpu_hours" or "cost"), or 0 if it is within _RELATIVE_TOLERANCE."""
    delta = to_float(getattr(step, metric))
    return (
        delta
        if abs(delta) > _RELATIVE_TOLERANCE * abs(to_float(comparison.old[_TOTAL_SYMBOL_BY_METRIC[metric]]))
        else 0.0
    )


def _sum_step_deltas(comparison: Bridge, metric: str) -> float:
    return sum(_get_step_delta(comparison, step, metric) for step in comparison.steps)


def _format_delta(delta: float) -> str:
    return f"{'+' * (delta > 0)}{format_approximate(delta)}"


def format_byline(comparison: Bridge, old_filename: str, new_filename: str) -> str:
    """Return the byline that names both files, and the old title if it differs from the new one."""
    old_title, new_title = _get_value_pair(comparison, "title")
    title_clause = f", called “{old_title}”" if old_title != new_title else ""
    return f"The old plan is {old_filename}{title_clause}. The new one is {new_filename}."


def build_headlines(comparison: Bridge) -> list[Block]:
    """Return the opening blocks for `comparison`: lead sentence, tiles and warnings."""
    hours_delta, cost_delta, currency = (
        _sum_step_deltas(comparison, "gpu_hours"),
        _sum_step_deltas(comparison, "cost"),
        comparison.currency,
    )
    old, new = map(format_approximate, _get_value_pair(comparison, "request_hours"))
    direction = "rises" if hours_delta > 0 else "falls"
    lead_text = f"The request stays at about {new} GPU-hours."
    if hours_delta:
        lead_text = f"The request {direction} by about {format_approximate(abs(hours_delta))} GPU-hours, to {new}."
    tiles = [Tile("GPU-hours", _format_delta(hours_delta) if hours_delta else "No change", f"From {old} to {new}.")]
    if currency:
        old, new = map(format_approximate, _get_value_pair(comparison, "request_cost"))
        direction = "rises" if cost_delta > 0 else "falls"
        cost_phrase = (
            f"{direction} by about {currency} {format_approximate(abs(cost_delta))}, to"
            if cost_delta
            else "stays at about"
        )
        lead_text += f" Its cost {cost_phrase} {currency} {new}."
        tiles.append(
            Tile(f"Cost, {currency}", _format_delta(cost_delta) if cost_delta else "No change", f"From {old} to {new}.")
        )
    old, new = _get_value_pair(comparison, "end_figure")
    tiles.append(Tile("Ends", new, "As before." if old == new else f"Before: {old}."))
    metric, unit = ("cost", currency) if currency else ("gpu_hours", "GPU-hours")
    largest_step = max(comparison.steps, key=lambda step: abs(_get_step_delta(comparison, step, metric)), default=None)
    if largest_step and (delta := _get_step_delta(comparison, largest_step, metric)):
        tiles.append(Tile("Largest step", largest_step.label, f"{_format_delta(delta)} {unit}."))
    notices = [
        Notice("warning", f"Warnings in the {plan_label} plan", warnings)
        for plan_label, results in (("new", comparison.new), ("old", comparison.old))
        if (warnings := get_warning_messages(results))
        and (plan_label == "new" or results.manual_edits.overwritten_addresses)
    ]
    caveat_notices = [Notice("warning", "Carried over", [comparison.caveat])] if comparison.caveat else []
    return [Text(lead_text, "lead"), *caveat_notices, Tiles(tiles), *notices]


def _build_bridge_chart(comparison: Bridge, metric: str, unit: str) -> Chart:
    """Return the waterfall chart from the old to the new request, in `metric` ("gpu_hours" or "cost")."""
    old, new = map(to_float, _get_value_pair(comparison, _TOTAL_SYMBOL_BY_METRIC[metric]))
    # Both charts get the same rows, so that they align horizontally.
    nonzero_steps = [
        step
        for step in comparison.steps
        if any(_get_step_delta(comparison, step, key) for key in _TOTAL_SYMBOL_BY_METRIC)
    ]
    deltas = [(step.label, _get_step_delta(comparison, step, metric)) for step in nonzero_steps]
    steps = [(label, delta, "reserve" if delta > 0 else "side") for label, delta in deltas]
    chart = charts.build_waterfall_chart(
        f"In {unit}", [("Old request", old, "total"), *steps, ("New request", new, "total")], True
    )
    return chart._replace(legend=[("reserve", "More"), ("side", "Less")] if steps else [])


def _build_steps_table(comparison: Bridge) -> DataTable | None:
    """Return the table of bridge steps, between rows for the old and the new request."""
    metrics = list(_TOTAL_SYMBOL_BY_METRIC) if comparison.currency else ["gpu_hours"]

    def build_request_record(label: str, plan_index: int, style: str) -> Record:
        totals = {
            metric: _get_value_pair(comparison, _TOTAL_SYMBOL_BY_METRIC[metric])[plan_index] for metric in metrics
        }
        return {"label": label, "style": style, **totals}

    steps: list[Record] = [
        {
            "label": f"{number}. {step.label}",
            **{
                metric: format_signed(_get_step_delta(comparison, step, metric), _UNIT_BY_METRIC[metric])
                for metric in metrics
            },
        }
        for number, step in enumerate(comparison.steps, 1)
    ]
    columns = [
        Column("label", "Step"),
        Column("gpu_hours", "GPU-hours", units.GPU_HOURS),
        Column("cost", f"Cost ({comparison.currency})", units.MONEY),
    ]
    rows = [build_request_record("Old request", 0, "subtotal"), *steps, build_request_record("New request", 1, "total")]
    return build_table("Step by step", columns, rows, *(note for note in comparison.notes if note != comparison.caveat))


def _build_comparison_table(comparison: Bridge) -> DataTable:
    """Return the table of the old and the new value of each symbol in _COMPARED_SYMBOL_LABELS."""
    labels = _COMPARED_SYMBOL_LABELS | (
        {"request_cost": f"Request, {comparison.currency}"} if comparison.currency else {}
    )
    rows = []
    for name, label in labels.items():
        unit = comparison.new.model[name].item.unit
        cells = [
            Cell(format_for_html(value, unit), "value" * (unit == units.TEXT))
            for value in _get_value_pair(comparison, name)
        ]
        if any(cell.text for cell in cells):
            rows.append(Row([Cell(label, "words"), *cells]))
    return DataTable("", [Cell("Measure", "words"), Cell("Old"), Cell("New")], rows)


def build_sections(comparison: Bridge) -> list[ReportSection]:
    """Return the sections of the comparison page."""
    chart_group = group_horizontally(
        _build_bridge_chart(comparison, "gpu_hours", "GPU-hours"),
        _build_bridge_chart(comparison, "cost", comparison.currency) if comparison.currency else None,
    )
    columns = [Column("what", "Input"), Column("step", "Step"), Column("old", "Old"), Column("new", "New")]
    changes_table = build_table("", columns, [input_change._asdict() for input_change in comparison.changes])
    return [
        ReportSection("bridge", "From the old request to the new", [chart_group, _build_steps_table(comparison)]),
        ReportSection(
            "changes", "What changed", [changes_table or Text("No input that moves the request has changed.")]
        ),
        ReportSection("plans", "The two plans side by side", [_build_comparison_table(comparison)]),
    ]
