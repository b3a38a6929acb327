"""The cost breakdown by month, fiscal quarter and fiscal year, with the baseline, cash, actuals and the outlook."""

from dataclasses import replace

from ledger.compiler import Formula, ModelModule, Section, Table, build_conditional_label
from ledger.expressions.units import AMOUNT, COST_LABEL, COUNT, DIFFERENCE, GPU_HOURS, MONEY, MONTH, Unit
from ledger.model.cost.calendar import COLUMN_POSITION, MONTH_WORKING_COLUMNS
from ledger.model.cost.prices import UNITS_LABEL
from ledger.model.schedule.dates import build_elapsed_days
from ledger.model.workload.overheads import OVERHEAD_KIND_LABELS

_KIND_LABELS = {"training": "Training", **OVERHEAD_KIND_LABELS, "contingency": "Contingency"}
_IS_ACTIVE = "@position<=months_needed"
_IS_PRICED = f"AND(priced,{_IS_ACTIVE})"


def _build_cumulative_hours(busy_gpus: str, column_prefix: str = "line_") -> str:
    """Return the formula for the GPU-hours used by the month's end, with `busy_gpus` an array over the lines.

    `column_prefix` selects the `begin` and `end` columns that bound each line.
    """
    return (
        f"24*SUMPRODUCT({busy_gpus}*{build_elapsed_days('@run_day', f'{column_prefix}begin', f'{column_prefix}end')})"
    )


def _declare_cumulative_amount(kind: str, label: str) -> Formula:
    """Return the cumulative amount of the lines of `kind`: all hours at the price, less the commitment's saving."""
    kind_mask = f'(line_kind="{kind}")'
    commitment_saving = (
        f"(price_per_gpu_hour-commitment_price)*{_build_cumulative_hours(f'{kind_mask}*line_cover', 'line_term_')}"
    )
    formula = f"{_build_cumulative_hours(f'{kind_mask}*line_rate')}*amount_per_hour-IF(committed,{commitment_saving},0)"
    return Formula(f"{kind}_so_far", f"{label}, so far", formula, AMOUNT)


def _build_monthly_increment(name: str) -> str:
    """Return the formula for the increase in the cumulative row `name` since the previous month."""
    return f"@{name}-N(previous.{name})"


def _build_monthly_actual(column: str) -> str:
    """Return the formula for the sum of `column` over the month's invoices, or empty text if there are none."""
    has_invoice = f"COUNTIF(invoice_{column}_month,@label)>0"
    return f'IF(AND(dated,{has_invoice}),SUMIF(invoice_{column}_month,@label,invoice_{column}),"")'


def _build_cumulative_baseline(column: str) -> str:
    """Return the formula for the baseline's `column`, accumulated through the current month."""
    by_date = f'IF(dated,SUMIF(baseline_month,"<="&@label,baseline_{column}),0)'
    by_number = f'SUMIF(baseline_number,"<="&@position,baseline_{column})'
    return f'IF(@is_last,SUMIF(baseline_line,"Request",baseline_{column}),{by_date}+{by_number})'


def _declare_priced_row(name: str, label: str, formula: str, unit: Unit = AMOUNT, row_style: str = "") -> Formula:
    """Return a row whose label and values appear only if the plan has a price."""
    return Formula(
        name, build_conditional_label("priced", label), formula, unit, condition=_IS_PRICED, row_style=row_style
    )


def _build_variance_and_outlook(actual: str, planned: str) -> tuple[str, str]:
    """Return the formulas for the variance, `actual` - `planned`, and the outlook, `actual` or else `planned`."""
    return f'IF(ISNUMBER({actual}),{actual}-{planned},"")', f"IF(ISNUMBER({actual}),{actual},{planned})"


_VARIANCE, _OUTLOOK = _build_variance_and_outlook("@actual", "@amount")
_HOURS_VARIANCE, _HOURS_OUTLOOK = _build_variance_and_outlook("@actual_hours", "@hours")
_ACTUAL_HOURS = 'IF(ISNUMBER(@actual_gpu_hours),@actual_gpu_hours/hours_per_unit,"")'
_TOTAL_ROW = Formula("amount", "Request", "SUM(@training:@other_costs)", AMOUNT, row_style="total")
# Amounts are in currency if the plan has a price, else in its unit of hours. A priced plan's hours are the last rows.
_ROWS = [
    *(
        Formula(kind, label, f"ROUND({_build_monthly_increment(f'{kind}_so_far')},9)", AMOUNT)
        for kind, label in _KIND_LABELS.items()
    ),
    _declare_priced_row("idle", "Idle commitment", "IF(@used<@commitment*(1-1E-12),@commitment-@used,0)"),
    _declare_priced_row("other_costs", "Other costs", _build_monthly_increment("others_so_far")),
    _TOTAL_ROW,
    Formula(
        "baseline",
        "Baseline",
        f"ROUND({_build_monthly_increment('baseline_so_far')},4)",
        AMOUNT,
        condition="ISNUMBER(@baseline_so_far)",
    ),
    Formula(
        "change", "Change from the baseline", "ROUND(@amount-@baseline,3)", DIFFERENCE, condition="ISNUMBER(@baseline)"
    ),
    _declare_priced_row("cash", "Cash", "@amount+prepaid*(@opens*N(commitment_cost)-@commitment)"),
    Formula("actual", "Actuals", f"IF(priced,@actual_cost,{_ACTUAL_HOURS})", AMOUNT),
    Formula("variance", "Variance from the request", _VARIANCE, DIFFERENCE),
    Formula("outlook", "Outlook", _OUTLOOK, AMOUNT, row_style="total"),
    _declare_priced_row("hours", "Request, in [hours_unit]", "@gpu_hours/hours_per_unit"),
    _declare_priced_row("actual_hours", "Actuals, in [hours_unit]", _ACTUAL_HOURS),
    _declare_priced_row("hours_variance", "Variance, in [hours_unit]", _HOURS_VARIANCE, DIFFERENCE),
    _declare_priced_row("hours_outlook", "Outlook, in [hours_unit]", _HOURS_OUTLOOK),
]


def _declare_header_row(formula: str) -> Formula:
    """Return the header row, in which `formula` gives each period's label."""
    return Formula("label", build_conditional_label("plan_ok", "In [measure]"), formula, MONTH, row_style="header")


def _declare_export_rows(hours: str) -> list[Formula]:
    """Return the rows that the report and the JSON read. `hours` is the formula for the period's GPU-hours."""
    return [
        Formula("gpu_hours", "GPU-hours", hours, GPU_HOURS),
        Formula("cost", COST_LABEL, 'IF(priced,@amount,"")', MONEY),
        Formula("units", UNITS_LABEL, 'IF(allocated,@gpu_hours/gpu_hours_per_unit,"")', GPU_HOURS._replace(label="")),
    ]


MONTHS = Table(
    "month",
    "By month",
    [_declare_header_row('IF(dated,EDATE(first_month,@position-1),"Month "&@position)'), *_ROWS],
    working_columns=[
        *MONTH_WORKING_COLUMNS,
        *(_declare_cumulative_amount(kind, label) for kind, label in _KIND_LABELS.items()),
        Formula("hours_so_far", "GPU-hours so far", _build_cumulative_hours("line_rate"), GPU_HOURS),
        *_declare_export_rows(_build_monthly_increment("hours_so_far")),
        Formula(
            "covered",
            "Committed hours used so far",
            f"IF(committed,{_build_cumulative_hours('line_cover', 'line_term_')},0)",
            GPU_HOURS,
        ),
        Formula(
            "term_days",
            "Days of the term so far",
            "IF(committed,MEDIAN(commit_from,@day,commit_to)-commit_from,0)",
            COUNT,
        ),
        Formula(
            "commitment",
            "The commitment",
            f"24*committed_gpus*commitment_price*({_build_monthly_increment('term_days')})",
            MONEY,
        ),
        Formula("used", "Of that, used", f"commitment_price*({_build_monthly_increment('covered')})", MONEY),
        Formula("opens", "The term begins in it", "IF(AND(@term_days>0,N(previous.term_days)=0),1,0)", COUNT),
        Formula(
            "others_so_far",
            "Other costs so far",
            "SUMPRODUCT((cost_day<@day)*cost_dated)+(N(other_costs)-SUM(cost_dated))*@run_day/request_days",
            MONEY,
        ),
        Formula(
            "baseline_so_far",
            "The baseline so far",
            f"IF(priced,{_build_cumulative_baseline('cost')},{_build_cumulative_baseline('gpu_hours')}/hours_per_unit)",
            AMOUNT,
            condition=f"AND(ISNUMBER(baseline_measured),{_IS_ACTIVE})",
        ),
        Formula("actual_gpu_hours", "Actual hours", _build_monthly_actual("gpu_hours"), GPU_HOURS),
        Formula("actual_cost", "Actual cost", _build_monthly_actual("cost"), MONEY, condition=_IS_PRICED),
    ],
    row_count=lambda sizes: sizes["months"],
    condition=_IS_ACTIVE,
    is_transposed=True,
)


def _declare_aggregated_rows(sum_template: str, condition: str, presence_table: str) -> list[Formula]:
    """Return the monthly rows, aggregated over a longer period.

    `sum_template` sums the monthly row that replaces its {}. A row is calculated if `condition` holds and the same row
    of `presence_table` contains a number.
    """
    return [
        row
        if row is _TOTAL_ROW
        else replace(
            row,
            formula=sum_template.format(f"month_{row.name}"),
            condition=f"AND({condition},COUNT({presence_table}_{row.name})>0)",
        )
        for row in _ROWS
    ]


def _declare_period_table(name: str, title: str, months_per_period: int, label_formula: str) -> Table:
    """Return the table `name`, which aggregates the months into fiscal periods of `months_per_period`."""
    # The engine's SUMIF along a row takes time quadratic in the row's length.
    sum_template, condition = f"SUMPRODUCT(--(month_{name}=@position),{{}})", f"@position<={name}_count"
    fiscal_month = f"{months_per_period}*(INT(first_fiscal_month/{months_per_period})+@position-1)"
    return Table(
        name,
        title,
        [_declare_header_row(label_formula), *_declare_aggregated_rows(sum_template, condition, "whole")],
        working_columns=[
            COLUMN_POSITION,
            Formula("fiscal_month", "Begins in fiscal month", fiscal_month, COUNT),
            Formula("in_plan", "Is not only the baseline's", f"SIGN({sum_template.format('month_in_plan')})", COUNT),
            *_declare_export_rows(sum_template.format("month_gpu_hours")),
        ],
        row_count=lambda sizes: -(-sizes["months"] // months_per_period) + 1,
        condition=condition,
        is_transposed=True,
    )


_FISCAL_YEAR = '"FY"&INT(@fiscal_month/12)'
QUARTERS = _declare_period_table(
    "quarter", "By fiscal quarter", 3, f'IF(dated,{_FISCAL_YEAR}&" Q"&(MOD(@fiscal_month,12)/3+1),"Quarter "&@position)'
)
YEARS = _declare_period_table("year", "By fiscal year", 12, f'IF(dated,{_FISCAL_YEAR},"Year "&@position)')
GRAND_TOTAL = Table(
    "whole",
    MONTHS.title,
    [_declare_header_row('"In all"'), *_declare_aggregated_rows("SUM({})", "plan_ok", "month")],
    row_count=1,
    is_transposed=True,
)

PERIOD_COUNTS = Section(
    "Length of the calendar",
    [
        Formula(f"{name}_count", f"Its {name}s", f"MAX(month_{name})", COUNT, fallback="0")
        for name in ("quarter", "year")
    ],
)

MODULE = ModelModule([PERIOD_COUNTS, GRAND_TOTAL, MONTHS, QUARTERS, YEARS])
