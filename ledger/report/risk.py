"""Report blocks for the request's confidence level and sensitivity analysis."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_approximate, format_compact, format_for_html, format_percent
from ledger.report import charts
from ledger.report.axes import build_numeric_axis
from ledger.report.blocks import Block, Cell, Chart, DataTable, ReportSection, Row, group_horizontally
from ledger.report.tables import Column, Record, build_table, get_declared_columns
from ledger.report.values import get_unit_label, to_float

_PERCENTILE_SCOPE_NOTE = "Percentiles cover MFU and goodput only: a rerun or new scope needs a line of its own."
_EXTREME_CASES_NOTE = (
    "Optimistic and pessimistic are corners: MFU and goodput both high or both low, with no contingency."
)
_FIXED_COST_NOTE = " Each bill includes what is paid in any case: other costs and any commitment, used or idle."
_TOLERANCE = 1e-9


def build_outcomes_table(results: Results) -> DataTable | None:
    """Return the table of outcomes sorted by GPU-hours, or None if the plan has no ranges."""
    if not results["has_ranges"]:
        return None
    cost_by_percentile = {
        round(100 * to_float(point["confidence"])): point["cost"] for point in results.get_rows("curve")
    }

    def build_record(label: str, prefix: str, confidence: str, cost: object = None) -> Record:
        cost = cost if prefix.startswith(("p5", "p8")) else results[f"{prefix}_cost"]
        style = "marked" if prefix == "request" else ""
        return {"label": label, "chance": confidence, "hours": results[f"{prefix}_hours"], "cost": cost, "style": style}

    records = [
        build_record("Optimistic", "optimistic", ""),
        build_record("No contingency", "subtotal", format_percent(results["base_confidence"], 0)),
        build_record("P50", "p50", "50%", cost_by_percentile.get(50)),
        build_record("P80", "p80", "80%", cost_by_percentile.get(80)),
        build_record("Request", "request", format_percent(results["request_confidence"], 0)),
        build_record("Pessimistic", "pessimistic", ""),
    ]
    columns = [
        Column("label", "Case"),
        Column("hours", "GPU-hours", units.GPU_HOURS),
        Column("cost", f"Whole bill ({get_unit_label(units.MONEY, results)})", units.MONEY),
        Column("chance", "Chance it suffices", units.PROBABILITY),
    ]
    records.sort(key=lambda record: float(f"{to_float(record['hours']):.9g}"))
    return build_table(
        "From best to worst", columns, records, _EXTREME_CASES_NOTE + _FIXED_COST_NOTE * bool(results["fixed_cost"])
    )


def _build_confidence_chart(results: Results) -> Chart:
    """Return the chart of confidence level against GPU-hours."""
    points = [(to_float(point["gpu_hours"]), to_float(point["confidence"])) for point in results.get_rows("curve")]
    subtotal = (to_float(results["subtotal_hours"]), to_float(results["base_confidence"]))
    request = (to_float(results["request_hours"]), to_float(results["request_confidence"]))
    points = sorted([*points, subtotal, request])
    plot = charts.Plot(build_numeric_axis(hours for hours, _ in points), build_numeric_axis([0, 1], is_percent=True))
    plot.add_line(points)
    if request[0] > subtotal[0]:
        plot.add_point(
            subtotal,
            "total",
            f"No contingency, {format_percent(subtotal[1], 0)}",
            is_label_above=False,
            is_label_left=False,
        )
    plot.add_point(request, "reserve", f"Request, {format_percent(request[1], 0)}")
    points_text = "; ".join(
        f"{format_percent(confidence, 0)} at {format_compact(hours)}" for hours, confidence in dict.fromkeys(points)
    )
    title = "Chance that the hours suffice"
    return plot.build_chart(title, f"{title}, by GPU-hours: {points_text}.", "GPU-hours")


def describe_confidence(results: Results) -> str:
    """Return a paragraph on the confidence level with and without contingency."""
    if not results["has_ranges"]:
        return (
            "The plan gives one value each for MFU and goodput, so it cannot say how likely the request is to suffice. "
            f"Contingency is sized {results['contingency_basis']}."
        )
    rl_note = " RL’s estimated speed counts with the MFU, here and in the corners." * bool(results["hours_by_rl_speed"])
    contingency_text = (
        f"The contingency of about {format_approximate(results['contingency_hours'])} GPU-hours brings that to "
        f"{format_percent(results['request_confidence'], 0)}. "
    )
    return (
        "Without contingency the plan has enough hours "
        f"in {format_percent(results['base_confidence'], 0)} of outcomes. "
        f"{contingency_text if results['contingency_hours'] else ''}{_PERCENTILE_SCOPE_NOTE}{rl_note}"
    )


def _build_sensitivity_blocks(results: Results) -> list[Block | None]:
    """Return the tornado chart and the table of one-at-a-time sensitivities."""
    sensitivities = results.get_rows("swing")
    currency = get_unit_label(units.MONEY, results)
    metric, unit = ("cost", currency) if results["priced"] else ("hours", "GPU-hours")
    deltas = [
        (to_float(sensitivity[f"best_{metric}"]), to_float(sensitivity[f"worst_{metric}"]))
        for sensitivity in sensitivities
    ]
    bar_rows = [
        charts.BarRow(str(sensitivity["label"]), [charts.Bar(0, best, "side"), charts.Bar(0, worst, "reserve")])
        for sensitivity, (best, worst) in zip(sensitivities, deltas, strict=True)
    ]
    title = f"Change in the request, in {unit}"
    rows_text = "; ".join(f"{row.name}: {' to '.join(format_compact(bar.end) for bar in row.bars)}" for row in bar_rows)
    axis = build_numeric_axis([0, *(delta for pair in deltas for delta in pair)])
    chart = charts.build_bar_chart(
        title, f"{title}. {rows_text}.", bar_rows, axis, [("side", "Best case"), ("reserve", "Worst case")]
    )
    return [chart, _build_sensitivity_table(results)]


def _build_sensitivity_table(results: Results) -> DataTable | None:
    headers = {f"{bound}_request": f"{bound.capitalize()} case (GPU-hours)" for bound in ("best", "worst")}
    if results["priced"]:
        currency = get_unit_label(units.MONEY, results)
        headers |= {f"{bound}_bill": f"{bound.capitalize()} case ({currency})" for bound in ("best", "worst")}
    plan_totals = {name: results["request_cost" if name.endswith("bill") else "request_hours"] for name in headers}
    rows = [plan_totals | {"label": "The plan", "style": "marked"}, *results.get_rows("swing")]
    is_inverted = any(to_float(row["worst_bill"]) < to_float(row["best_bill"]) for row in results.get_rows("swing"))
    note = "A worst case can cost less, where slower work on part of the cluster moves hours under the commitment."
    columns = get_declared_columns(results, "swing", "label", **headers)
    return build_table("The request when one input is changed", columns, rows, note * is_inverted)


def _is_base_mfu(row: Record, results: Results) -> bool:
    return abs(to_float(row["mfu"]) - to_float(results["plans_mfu"])) < _TOLERANCE


def _format_hours_share(results: Results, speed_source: str) -> str:
    """Return the percentage of subtotal hours that `speed_source` ("mfu" or "speed_achieved") determines."""
    return format_percent(to_float(results[f"hours_by_{speed_source}"]) / to_float(results["subtotal_hours"]), 0)


def _build_band_chart(results: Results) -> Chart:
    """Return the chart of subtotal GPU-hours against MFU, with the planned range shaded."""
    points = sorted({(to_float(point["mfu"]), to_float(point["hours"])) for point in results.get_rows("band_point")})
    x_axis, y_axis = (
        build_numeric_axis((mfu for mfu, _ in points), is_percent=True),
        build_numeric_axis(hours for _, hours in points),
    )
    plot, subtotal = charts.Plot(x_axis, y_axis), to_float(results["subtotal_hours"])
    base_point = min(points, key=lambda point: abs(point[1] - subtotal))
    range_name = "speed_achieved" if results["mostly_achieved"] else "mfu"
    low, high = (base_point[0] * to_float(results[f"{range_name}_{bound}"]) for bound in ("down", "up"))
    if high > low:
        plot.add_band((low, y_axis.minimum), (high, y_axis.maximum))
    plot.add_line(points)
    for point in points:
        plot.add_point(
            point, "main", f"Base, {format_compact(point[1])}" if point == base_point else "", is_label_left=False
        )
    title = "Subtotal against MFU, in GPU-hours"
    points_text = "; ".join(f"{format_compact(hours)} at {format_percent(mfu)}" for mfu, hours in points)
    x_title = "The phases’ MFU, as the speed achieved moves" if results["mostly_achieved"] else "MFU"
    return plot.build_chart(title, f"{title}: {points_text}.", x_title, [("band", "Planned range")] * (high > low))


def _build_band_blocks(results: Results) -> list[Block | None]:
    """Return the band tables for the plan's MFU and for the achieved speed.

    The one that determines more hours comes first, beside the band chart.
    """
    bands = [{**band, "style": "marked" if _is_base_mfu(band, results) else ""} for band in results.get_rows("band")]
    columns = get_declared_columns(results, "band", "label")
    note = f"The plan’s MFU sets {_format_hours_share(results, 'mfu')} of the hours."
    if len({round(to_float(band["compute_hours"]), 3) for band in bands}) > 1:
        columns += get_declared_columns(results, "band", compute_hours="Phases’ compute")
        note += " The phases’ compute leaves out lost time."
    columns += get_declared_columns(results, "band", subtotal_hours="Subtotal") + get_declared_columns(
        results, "band", "change"
    )
    mfu_table = build_table("MFU bands, in GPU-hours", columns, bands, note)
    achieved_bands = [
        {**band, "style": "" if band["steps"] else "marked"} for band in results.get_rows("achieved_band")
    ]
    columns = get_declared_columns(
        results, "achieved_band", label="Speed achieved", subtotal_hours="Subtotal", change="Against base"
    )
    note = f"Benchmarks and lines’ own speeds set {_format_hours_share(results, 'speed_achieved')} of the hours."
    achieved_table = build_table("Bands of the speed achieved, in GPU-hours", columns, achieved_bands, note)
    primary_table, secondary_table = (
        (achieved_table, mfu_table) if results["mostly_achieved"] else (mfu_table, achieved_table)
    )
    confidence_chart = _build_confidence_chart(results) if results["has_ranges"] else None
    return [
        group_horizontally(primary_table, _build_band_chart(results)) if primary_table else None,
        group_horizontally(secondary_table, confidence_chart),
    ]


def _build_speed_goodput_table(results: Results) -> DataTable:
    """Return the two-way table of subtotal GPU-hours by MFU, or achieved speed, and goodput."""
    goodputs = [to_float(goodput) for goodput in results["grid_goodput"]]
    # A range bound that equals its base value would duplicate a column.
    column_indices = list({round(goodputs[index], 9): index for index in range(len(goodputs))}.values())
    limit = to_float(results["request_hours"]) * (1 + _TOLERANCE)

    def build_cell(row: Record, index: int) -> Cell:
        hours = row[f"at_{index + 1}"]
        if to_float(hours) > limit:
            return Cell(f"▲ {format_for_html(hours, units.GPU_HOURS)}", "over")
        is_base = (
            abs(to_float(row["slower"]) - 1) < _TOLERANCE
            and abs(goodputs[index] - to_float(results["goodput_level"])) < _TOLERANCE
        )
        return Cell(format_for_html(hours, units.GPU_HOURS), "base" if is_base else "")

    rows = [
        Row(
            [
                Cell(format_for_html(row["label"], units.TEXT), "words"),
                *(build_cell(row, index) for index in column_indices),
            ]
        )
        for row in results.get_rows("cross")
    ]
    headers = [
        Cell("Speed achieved" if results["mostly_achieved"] else "MFU", "words"),
        *(Cell(f"Goodput {format_percent(goodputs[index])}") for index in column_indices),
    ]
    note = "Before contingency. The base case is in bold, and ▲ marks a subtotal that is more than the whole request."
    speed_label = "speed achieved" if results["mostly_achieved"] else "MFU"
    return DataTable(f"Subtotal by {speed_label} and goodput, in GPU-hours", headers, rows, [note])


def build_sensitivity_section(results: Results) -> ReportSection:
    """Return the sensitivity section: one-at-a-time changes, bands and the two-way table."""
    return ReportSection(
        "sensitivity",
        "What would move it",
        [*_build_sensitivity_blocks(results), *_build_band_blocks(results), _build_speed_goodput_table(results)],
    )
