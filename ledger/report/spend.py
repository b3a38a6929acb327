"""Report section for spend by period, the commitment and other costs."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_approximate, format_for_html, is_number
from ledger.model.cost.commitment import COMMITMENT_USE
from ledger.model.cost.prices import OTHER_COSTS
from ledger.report import charts
from ledger.report.blocks import Block, Chart, DataTable, ReportSection, group_horizontally, group_vertically
from ledger.report.cases import has_baseline_variance
from ledger.report.tables import (
    Column,
    Record,
    append_total_row,
    build_table,
    build_value_table,
    format_annotations,
    get_declared_columns,
)
from ledger.report.values import format_with_unit, get_unit_label, to_float

_MAX_MONTHS_BESIDE_CHART = 6


def _get_period_rows(results: Results, table_name: str) -> list[Record]:
    """Return the rows of `table_name` within the plan's dates, or all rows if there is a baseline variance."""
    return [row for row in results.get_rows(table_name) if row["in_plan"] or has_baseline_variance(results)]


def _build_optional_columns(results: Results) -> list[Column]:
    """Return the baseline, cash and actuals columns that apply. Their amounts are in the plan's `measure`."""
    columns = [Column("baseline", "Baseline", units.GPU_HOURS)] * has_baseline_variance(results)
    columns += [Column("cash", f"Cash ({get_unit_label(units.MONEY, results)})", units.MONEY)] * bool(
        results["prepaid"]
    )
    if any(actual is not None for actual in results["month_actual"]):
        columns += [Column("actual", "Actuals", units.GPU_HOURS), Column("variance", "Variance", units.DIFFERENCE)]
        columns.append(Column("outlook", "Outlook", units.GPU_HOURS))
    return columns


def _build_period_table(results: Results, table_name: str, *notes: str) -> DataTable | None:
    """Return the table for `table_name` ("month", "quarter" or "year"), or None if it would add nothing."""
    request_totals = {
        key: results[f"request_{name}"] for key, name in (("gpu_hours", "hours"), ("cost",) * 2, ("units",) * 2)
    }
    if table_name != "month" and not (
        results["priced"] and (results["dated"] or _get_period_rows(results, table_name)[1:])
    ):
        return None  # fiscal periods need a price, and a single undated one would duplicate the request
    title = results.model.get_table(table_name).title if results["dated"] else f"By {table_name}"
    optional_columns = _build_optional_columns(results)
    rows = append_total_row(
        _get_period_rows(results, table_name), **results.get_rows("whole")[0] | request_totals | {"label": "Request"}
    )
    columns = get_declared_columns(results, table_name, label=table_name.capitalize()) + get_declared_columns(
        results, table_name, "gpu_hours", "units", "cost"
    )
    if table_name == "month" and any(column.key != "cash" for column in optional_columns):
        outlook_note = " The outlook is the actuals, and the request for the other months." * (
            optional_columns[-1].key == "outlook"
        )
        notes = (*notes, f"The further columns are in {results['measure']}.{outlook_note}")
    return build_table(title, columns + optional_columns, rows, *notes)


def _build_monthly_chart(results: Results) -> Chart | None:
    """Return the chart of cost, allocation units or GPU-hours by month, or None for fewer than two months."""
    months = _get_period_rows(results, "month")
    if len(months) < 2:
        return None
    metric, unit = "gpu_hours", "GPU-hours"
    if results["priced"]:
        metric, unit = "cost", get_unit_label(units.MONEY, results)
    elif results["allocated"]:
        metric, unit = "units", format_for_html(results["allocation_unit"], units.TEXT)
    labels = [format_for_html(month["label"], units.MONTH) for month in months]
    return charts.build_column_chart(f"Each month, in {unit}", labels, [to_float(month[metric]) for month in months])


def _build_commitment_table(results: Results) -> Block | None:
    if not results["committed"]:
        return None
    terms = (
        f"{format_with_unit(results['commitment_gpus'], units.GPUS, results)} at "
        f"{format_with_unit(results['commitment_price'], units.PRICE, results)} a GPU-hour, from "
        f"{format_for_html(results['commitment_start'], units.DATE)} to "
        f"{format_for_html(results['commitment_end'], units.DATE)}. "
        "All of it is in the request, used or idle."
    )
    return build_value_table(results, COMMITMENT_USE.title, (item.name for item in COMMITMENT_USE.items))._replace(
        notes=[terms]
    )


def _build_other_costs_table(results: Results) -> Block | None:
    costs = [
        {**cost, "month": cost["month"] or "Spread", "small": format_annotations(cost["note"], cost["source"])}
        for cost in results.get_rows("cost")
    ]
    columns = get_declared_columns(
        results, "cost", "name", "owner", "month", amount=f"Amount ({get_unit_label(units.MONEY, results)})"
    )
    note = "These are not GPU time. They count in the request, and carry no contingency."
    return build_table(
        OTHER_COSTS.title, columns, append_total_row(costs, name="Total", amount=results["other_costs"]), note
    )


def describe_actuals(results: Results) -> str | None:
    """Return sentences on the monthly actuals and their variance, or None if there are no actuals.

    Amounts are in the plan's `measure` if the actuals have it, else in its `hours_unit`.
    """
    grand_total = results.get_rows("whole")[0]
    measures = [
        ("actual", "variance", "outlook", "measure"),
        ("actual_hours", "hours_variance", "hours_outlook", "hours_unit"),
    ]
    for *names, unit_symbol in measures:
        if any(map(is_number, results[f"month_{names[0]}"])):
            actual, variance, outlook = (to_float(grand_total[name]) for name in names)
            return (
                f"The months with actuals took {format_approximate(actual)} {results[unit_symbol]}, "
                f"which is {format_approximate(abs(variance))} "
                f"{'more' if variance > 0 else 'less'} than was requested for them. With the other months as "
                f"requested, the outlook is {format_approximate(outlook)}."
            )
    return None


def build_spend_section(results: Results) -> ReportSection | None:
    """Return the section on spend by period, or None for one undated month with no other costs."""
    if not results["dated"] and len(results.get_rows("month")) < 2 and not results.get_rows("cost"):
        return None  # a single undated month would duplicate the request
    fiscal_year_note = (
        f"The fiscal year starts in {results['fiscal_year_start']}, and is named for the year in which it ends."
    )
    year_table = _build_period_table(results, "year", fiscal_year_note if results["dated"] else "")
    month_table = _build_period_table(
        results, "month", "" if results["dated"] else "The plan has no start, so time counts from day 0."
    )
    quarter_table = _build_period_table(results, "quarter")
    blocks: list[Block | None] = [
        _build_monthly_chart(results),
        group_horizontally(month_table, group_vertically(quarter_table, year_table)),
    ]
    if _build_optional_columns(results):
        blocks = [_build_monthly_chart(results), month_table, quarter_table, year_table]
    elif not year_table or 1 < len(results.get_rows("month")) <= _MAX_MONTHS_BESIDE_CHART:
        blocks = [
            group_horizontally(month_table, _build_monthly_chart(results)),
            group_horizontally(quarter_table, year_table),
        ]
    if results["committed"] or results.get_rows("cost"):
        blocks.append(group_horizontally(_build_commitment_table(results), _build_other_costs_table(results)))
    return ReportSection("periods", "Spend over time" if results["priced"] else "Use over time", blocks)
