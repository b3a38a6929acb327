"""Report blocks for the schedule: timeline charts, stages and dates."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html
from ledger.report import charts
from ledger.report.axes import build_calendar_axis
from ledger.report.blocks import Chart, DataTable, ReportSection
from ledger.report.tables import Column, Record, append_total_row, build_table, format_annotations, get_declared_columns
from ledger.report.values import to_float

_MAX_ROWS_PER_PAGE = 26
_MAX_OVERVIEW_ROWS = 10
_MAX_LISTED_LINES = 12
_LEGEND_LABEL_BY_STYLE = {"main": "Training", "side": "Overheads", "reserve": "Contingency"}
_STYLE_BY_KIND = {"training": "main", "contingency": "reserve"}


def _build_timeline_rows(results: Results) -> list[charts.BarRow]:
    """Return one bar row per line item or, if the plan has stages, one per stage and one for the contingency."""
    lines = [line for line in results.get_rows("line") if line["gpu_hours"] and not line["stage"]]
    training_stages = {line["stage"] for line in results.get_rows("line") if line["phase_row"]}
    stages = [
        stage | {"end": stage["lines_end"], "kind": "training" if stage["position"] in training_stages else ""}
        for stage in results.get_rows("span")
    ]
    return [
        charts.BarRow(
            format_for_html(record["name"], units.TEXT),
            [
                charts.Bar(
                    to_float(record["begin"]), to_float(record["end"]), _STYLE_BY_KIND.get(record["kind"], "side")
                )
            ],
        )
        for record in (*stages, *lines)
    ]


def _build_timeline_chart(
    results: Results, title: str, bar_rows: list[charts.BarRow], has_legend: bool = True
) -> Chart:
    axis = build_calendar_axis(to_float(results["request_days"]), results["start"] if results["dated"] else None)
    legend = [
        entry
        for entry in _LEGEND_LABEL_BY_STYLE.items()
        if has_legend and any(row.bars[0].style == entry[0] for row in bar_rows)
    ]
    descriptions = (f"{row.name} from day {row.bars[0].start:,.0f} to {row.bars[-1].end:,.0f}" for row in bar_rows)
    return charts.build_bar_chart(title, f"Timeline of the work: {'; '.join(descriptions)}.", bar_rows, axis, legend)


def build_overview_chart(results: Results) -> Chart:
    """Return the brief's timeline. Above _MAX_OVERVIEW_ROWS rows, it has one row per kind of work."""
    bar_rows = _build_timeline_rows(results)
    if len(bar_rows) <= _MAX_OVERVIEW_ROWS:
        return _build_timeline_chart(results, "Timeline", bar_rows)
    bars_by_kind = {
        kind: [row.bars[0] for row in bar_rows if row.bars[0].style == style]
        for style, kind in _LEGEND_LABEL_BY_STYLE.items()
    }
    return _build_timeline_chart(
        results, "Timeline", [charts.BarRow(*entry) for entry in bars_by_kind.items() if entry[1]], has_legend=False
    )


def _build_gantt_charts(results: Results) -> list[Chart]:
    """Return the full timeline, split into charts that each fit on one printed page."""
    bar_rows = _build_timeline_rows(results)
    if len(bar_rows) <= _MAX_OVERVIEW_ROWS:  # the overview chart already shows every row
        return []
    chart_count = -(-len(bar_rows) // _MAX_ROWS_PER_PAGE)
    chunks = [
        bar_rows[index * len(bar_rows) // chart_count : (index + 1) * len(bar_rows) // chart_count]
        for index in range(chart_count)
    ]
    return [
        _build_timeline_chart(results, f"The whole timeline{', continued' * bool(index)}", chunk)
        for index, chunk in enumerate(chunks)
    ]


def _build_stages_table(results: Results) -> DataTable | None:
    def format_line_names(span: Record) -> list[str]:
        names = [
            format_for_html(line["name"], units.TEXT)
            for line in results.get_rows("line")
            if line["stage"] == span["position"]
        ]
        omitted_count = len(names) - _MAX_LISTED_LINES
        return [", ".join(names[:_MAX_LISTED_LINES]) + f" and {omitted_count:,} more" * (omitted_count > 0)] * bool(
            names
        )

    stages = [
        span
        | stage
        | {
            "small": format_line_names(span) + format_annotations(stage["note"], stage["source"]),
            "begin": span["begin"],
        }
        for stage, span in zip(results.get_rows("stage"), results.get_rows("span"), strict=False)
    ]
    date_columns = (
        get_declared_columns(results, "stage", "first_date", "last_date")
        if results["dated"]
        else get_declared_columns(results, "span", begin="Begins on day")
    )
    columns = [Column("label", "Stage"), *date_columns, *get_declared_columns(results, "stage", "days", "gpu_hours")]
    return build_table(
        "Stages, without contingency",
        columns + get_declared_columns(results, "span", "mean_gpus", "bound_by"),
        append_total_row(stages, label="Subtotal", gpu_hours=results["subtotal_hours"]),
        "The contingency follows the last stage’s work on the whole cluster, and uses any time left before its end.",
    )


def describe_schedule(results: Results) -> str:
    """Return sentences on the execution order, and on the duration with and without contingency."""

    def format_duration(days_symbol: str, date_symbol: str) -> str:
        end_clause = f", to {format_for_html(results[date_symbol], units.DATE)}" if results["dated"] else ""
        return f"{format_for_html(results[days_symbol], units.DAYS)} days{end_clause}"

    order = (
        "The stages run in order, and the lines of each side by side."
        if results["staged"]
        else "The lines run one after another."
    )
    base_duration, max_duration = (
        format_duration("subtotal_days", "end_date"),
        format_duration("request_days", "request_end_date"),
    )
    return (
        f"{order} They take {base_duration}"
        f"{f'; with all contingency used, {max_duration}' * (max_duration != base_duration)}."
    )


def build_schedule_section(results: Results) -> ReportSection:
    """Return the schedule section: the full timeline, and a table of stages or of line items."""
    if results["staged"]:
        return ReportSection("schedule", "Schedule", [*_build_gantt_charts(results), _build_stages_table(results)])
    title, date_headers = "Days", {"begin": "Begins on day", "end": "Ends on day"}
    if results["dated"]:
        title, date_headers = "Dates", {"first_date": "Starts", "last_date": "Ends"}
    columns = get_declared_columns(results, "schedule", "label", **date_headers, days="Days")
    lines = append_total_row(results.get_rows("schedule"), label="Request", days=results["request_days"])
    return ReportSection("schedule", "Schedule", [*_build_gantt_charts(results), build_table(title, columns, lines)])
