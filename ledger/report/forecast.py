"""Report blocks that compare a running job's actuals and forecast with its plan."""

from itertools import groupby
from typing import Any

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import (
    format_approximate,
    format_compact,
    format_for_html,
    format_percent,
    is_number,
)
from ledger.report import charts
from ledger.report.axes import Axis, build_numeric_axis
from ledger.report.blocks import (
    Block,
    Cell,
    Chart,
    DataTable,
    ReportSection,
    Row,
    Text,
    Tile,
    Tiles,
    group_horizontally,
)
from ledger.report.tables import Record, append_total_row, build_table, format_annotations, get_declared_columns
from ledger.report.values import get_row_at, get_unit_label, to_float

_SPEED_BASIS_LABELS = {
    "measured": "Measured",
    "planned": "As planned",
    "fitted": "Fitted to the measured phases",
    "carried": "Carried from a measured phase",
}


def build_headlines(results: Results) -> list[Block]:
    """Return the opening blocks of a forecast: lead sentence and tiles."""

    def format_rounded(name: str) -> str:
        return format_approximate(results[name])

    def format_money(name: str) -> str:
        return f"{get_unit_label(units.MONEY, results)} {format_approximate(round(to_float(results[name])))}"

    hours = f"{format_rounded('hours_at_completion')} GPU-hours"
    total_tile = Tile("At completion", hours, f"The request was {format_rounded('request_hours')}.")
    if results["priced"]:
        detail = (
            f"{hours}. The request was {format_money('request_cost')} and {format_rounded('request_hours')} GPU-hours."
        )
        total_tile = Tile("At completion", format_money("cost_at_completion"), detail)
    remaining_hours = to_float(results["contingency_left"])
    contingency_detail = f"{format_rounded('contingency_drawn')} drawn, of {format_rounded('contingency_hours')}."
    if remaining_hours < 0:
        contingency_detail = f"Beyond the whole contingency of {format_rounded('contingency_hours')}."
    contingency_tile = Tile(
        "Contingency left" if remaining_hours >= 0 else "Short by",
        f"{format_approximate(abs(remaining_hours))} GPU-hours",
        contingency_detail,
    )
    end_tile = Tile(
        "Ends", f"In {format_rounded('days_left')} days", f"The whole plan was {format_rounded('subtotal_days')} days."
    )
    if results["forecast_dated"]:
        planned_end, latest_end = (
            format_for_html(results[name], units.DATE) for name in ("end_date", "request_end_date")
        )
        end_detail = (
            f"Planned: {planned_end}, or {latest_end} with contingency."
            if results["dated"]
            else "The plan had no dates."
        )
        end_tile = Tile("Ends", format_for_html(results["forecast_end_date"], units.DATE), end_detail)
    as_of = f", as of {format_for_html(results['as_of'], units.DATE)}" if results["forecast_dated"] else ""
    progress_detail = (
        f"{format_compact(to_float(results['tokens_done']))} of "
        f"{format_compact(to_float(results['followed_tokens']))} tokens{as_of}."
    )
    progress_tile = Tile("Done", format_percent(results["progress"]), progress_detail)
    return [Text(results["forecast_sentence"], "lead"), Tiles([total_tile, contingency_tile, end_tile, progress_tile])]


def _build_plan_comparison_table(
    title: str, actual_header: str, metrics: list[tuple[str, Any, Any, units.Unit]], *notes: str
) -> DataTable:
    """Return a table of `metrics`, each (label, planned, actual, unit), without those whose actual is None."""
    rows = [
        Row([Cell(label, "words"), Cell(format_for_html(planned, unit)), Cell(format_for_html(actual, unit))])
        for label, planned, actual, unit in metrics
        if actual is not None
    ]
    return DataTable(
        title, [Cell("Measure", "words"), Cell("Plan"), Cell(actual_header)], rows, [note for note in notes if note]
    )


def _build_summary_tables(results: Results) -> Block:
    """Return the to-date and at-completion tables, side by side."""
    current_phase = get_row_at(results.get_rows("outlook"), results["current_phase"])
    currency, hours_unit = get_unit_label(units.MONEY, results), units.GPU_HOURS
    tracked_phases = [phase for phase in results.get_rows("phase") if phase["followed"]]
    scope = (
        f"the training of {tracked_phases[0]['model_name']}"
        if results["followed_count"] < results["phase_count"]
        else "all of training"
    )
    to_date = _build_plan_comparison_table("So far", "Actual", [
        ("MFU", current_phase["planned_mfu"], results["actual_mfu"], units.PERCENT),
        ("Tokens/s/GPU", current_phase["planned_speed"], results["actual_speed"], units.SPEED),
        ("Goodput", results["planned_goodput"], results["actual_goodput"], units.PERCENT),
        ("Tokens kept", results["followed_tokens"], results["tokens_done"], units.ROUNDED_TOKENS),
        ("Training, GPU-hours", results["followed_hours"], results["gpu_hours_spent"], hours_unit),
        (f"Training, {currency}", sum(to_float(phase["cost"]) for phase in tracked_phases),
         results["cost_spent"], units.MONEY),
    ],
        f"MFU and speed are those of “{current_phase['name']}”. Planned tokens and spending are for {scope}.",
        "" if results.get_rows("measured") else "With no measured speed, goodput holds any loss of MFU too.",
    )  # fmt: skip
    at_completion = _build_plan_comparison_table("At completion", "Forecast", [
        ("Training, GPU-hours", results["training_hours"], results["training_hours_at_completion"], hours_unit),
        ("Whole plan, GPU-hours", results["subtotal_hours"], results["hours_at_completion"], hours_unit),
        ("Contingency drawn", 0, results["contingency_drawn"], hours_unit),
        ("Contingency left", results["contingency_hours"], results["contingency_left"], hours_unit),
        (f"Whole plan, {currency}", results["subtotal_cost"], results["cost_at_completion"], units.MONEY),
        ("Training ends",
         get_row_at(results["schedule_last_date"], max(to_float(phase["order"]) for phase in tracked_phases)),
         results["forecast_training_end"], units.DATE),
        ("The plan ends", results["end_date"], results["forecast_end_date"], units.DATE),
    ], "The plan is before contingency. Overheads stay as planned.")  # fmt: skip
    return group_horizontally(to_date, at_completion)


def _build_time_axis(samples: list[Record]) -> tuple[Axis, str]:
    """Return an axis in hours, labelled in days, hours or minutes by the duration of `samples`, and its title."""
    max_hours = max(to_float(sample["hours"]) for sample in samples)
    hours_per_unit, unit_name = (
        (24.0, "Days") if max_hours > 72 else (1.0, "Hours") if max_hours > 2 else (1 / 60, "Minutes")
    )
    ticks = [
        (tick * hours_per_unit, label)
        for tick, label in build_numeric_axis([0, max_hours / hours_per_unit], interval_count=6).ticks
        if tick * hours_per_unit <= max_hours
    ]
    return Axis(0, max_hours, ticks), f"{unit_name} into the log"


def _build_mfu_chart(samples: list[Record]) -> Chart | None:
    """Return the chart of measured MFU against its planned range, or None if no entry of `samples` has an MFU."""
    mfu_samples = [sample for sample in samples if is_number(sample["mfu"])]
    if not mfu_samples:
        return None
    x_axis, x_title = _build_time_axis(samples)
    mfu_values = [to_float(sample[name]) for sample in mfu_samples for name in ("mfu", "mfu_floor", "mfu_ceiling")]
    plot = charts.Plot(x_axis, build_numeric_axis([min(mfu_values) * 0.95, max(mfu_values) * 1.02], is_percent=True))
    phases, start = [list(group) for _, group in groupby(mfu_samples, lambda sample: sample["phase"])], 0.0
    for phase in phases:
        end = to_float(phase[-1]["hours"])
        plot.add_band((start, to_float(phase[0]["mfu_floor"])), (end, to_float(phase[0]["mfu_ceiling"])))
        start = end
    for phase in phases:
        points = [(to_float(sample["hours"]), sample["mfu"]) for sample in phase]
        plot.add_line(points)
        plot.add_point(points[-1])
    measured, last_sample = [sample["mfu"] for sample in mfu_samples], mfu_samples[-1]
    alt_text = (
        f"Measured MFU runs from {format_percent(min(measured))} to {format_percent(max(measured))}, and ends at "
        f"{format_percent(last_sample['mfu'])} against a planned "
        f"{format_percent(last_sample['mfu_floor'])} to {format_percent(last_sample['mfu_ceiling'])}."
    )
    return plot.build_chart("MFU over time", alt_text, x_title, [("curve", "Measured"), ("band", "Planned range")])


def _build_progress_chart(samples: list[Record]) -> Chart:
    """Return the chart of actual and planned cumulative tokens over `samples`."""
    x_axis, x_title = _build_time_axis(samples)
    actual, planned = (
        [(to_float(sample["hours"]), to_float(sample[name])) for sample in samples]
        for name in ("tokens_done", "planned_tokens")
    )
    plot = charts.Plot(x_axis, build_numeric_axis(tokens for _, tokens in actual + planned))
    plot.add_line(planned, "planned")
    plot.add_line(actual)
    alt_text = (
        f"By the end of the log {format_compact(actual[-1][1])} tokens are kept, "
        f"of {format_compact(planned[-1][1])} planned."
    )
    return plot.build_chart(
        "Tokens kept against the plan", alt_text, x_title, [("curve", "Kept"), ("planned", "Planned")]
    )


def _build_lost_time_block(results: Results) -> Block | None:
    """Return the table and chart of lost time by cause, or None if every cause is below 0.05% of the log."""
    losses = [loss for loss in results.get_rows("loss") if to_float(loss["share"]) >= 0.0005]
    if not losses:
        return None
    bar_rows = [
        charts.BarRow(
            loss["label"], [charts.Bar(0, loss["share"], "reserve")], format_for_html(loss["share"], units.PERCENT)
        )
        for loss in losses
    ]
    title = "Lost time, as a share of the log"
    chart = charts.build_bar_chart(
        title, f"{title}: {'; '.join(f'{row.name} {row.value}' for row in bar_rows)}.", bar_rows
    )
    note = f"Wall-clock time. The log spans {format_for_html(results['log_hours'], units.HOURS)} hours."
    return group_horizontally(
        build_table(
            results.model.get_table("loss").title,
            get_declared_columns(results, "loss", "label", "hours", "share"),
            losses,
            note,
        ),
        chart,
    )


def build_forecast_section(results: Results) -> ReportSection:
    """Return the section that compares the plan with its actuals and its estimate at completion."""
    samples: list[Record] = [*results.get_rows("sample")]
    phases = [
        {**phase, "small": [_SPEED_BASIS_LABELS.get(phase["basis"], "")]} for phase in results.get_rows("outlook")
    ]
    columns = get_declared_columns(
        results, "outlook", "name", done="Tokens kept", left="Tokens left"
    ) + get_declared_columns(
        results, "outlook", "planned_mfu", "mfu", planned_hours="Planned GPU-hours", gpu_hours="Forecast GPU-hours"
    )
    if results["followed_count"] < results["phase_count"]:
        untracked_hours = to_float(results["training_hours"]) - to_float(results["followed_hours"])
        phases.append(
            {
                "name": "Other phases",
                "small": ["As planned"],
                "planned_hours": untracked_hours,
                "gpu_hours": untracked_hours,
            }
        )
    totals = {"planned_hours": results["training_hours"], "gpu_hours": results["training_hours_at_completion"]}
    blocks = [
        _build_summary_tables(results),
        group_horizontally(_build_mfu_chart(samples), _build_progress_chart(samples)) if len(samples) > 1 else None,
        _build_lost_time_block(results),
        build_table(
            results.model.get_table("outlook").title,
            columns,
            append_total_row(phases, name="Training", done=results["tokens_done"], **totals),
        ),
        *(
            Text(annotation, "note")
            for annotation in format_annotations(results["actuals_note"], results["actuals_source"])
        ),
    ]
    return ReportSection("forecast", "Plan against actual", blocks)
