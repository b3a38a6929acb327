"""The baseline, a snapshot of the cost breakdown and the months, and the plan's variance to it."""

from typing import Any

from ledger.compiler import (
    POSITION,
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    LabelColumn,
    ModelModule,
    Section,
    Table,
    build_conditional_label,
    build_text_formula,
)
from ledger.compiler.constraints import (
    DATE_CONSTRAINT,
    MONTH_CONSTRAINT,
    TEXT_CONSTRAINT,
    accept_count,
    accept_money,
    accept_number,
)
from ledger.compiler.declarations import Row
from ledger.expressions.units import AMOUNT, COUNT, DATE, DAYS, DIFFERENCE, GPU_HOURS, MONEY, MONTH, YES_NO
from ledger.model.summary.cost_breakdown import BREAKDOWN_ROWS


def build_baseline_rows(values: Any) -> list[Row]:
    """Return the rows of `BASELINE_SNAPSHOT` from `values`, an evaluated plan indexed by defined name.

    There is one row for each row of the cost breakdown, then one for each month of the plan.
    """

    def get_rows(table: str, *columns: str) -> list[tuple[Any, ...]]:
        return list(zip(*(values[f"{table}_{name}"] for name in (*columns, "gpu_hours", "cost")), strict=True))

    snapshot_rows: list[Row] = [
        {"line": line, "gpu_hours": hours, "cost": cost} for line, hours, cost in get_rows("rung", "label")
    ]
    snapshot_rows[-1] |= {"days": values["request_days"], "end": values["request_end_date"]}
    months = [month for month in get_rows("month", "label", "in_plan") if month[1]]
    for month_number, (label, _, hours, cost) in enumerate(months, 1):
        snapshot_rows.append(
            ({"month": label} if values["dated"] else {"number": float(month_number)})
            | {"gpu_hours": hours, "cost": cost}
        )
    return snapshot_rows


def _declare_snapshot_input(name: str, label: str, **fields: Any) -> Input:
    return Input(name, label, key=name, note="Frozen when the workbook was built.", **fields)


BASELINE_SNAPSHOT = Table(
    "baseline",
    "The baseline, frozen",
    [
        _declare_snapshot_input("line", "Line", constraint=TEXT_CONSTRAINT),
        _declare_snapshot_input("month", "Or month", constraint=MONTH_CONSTRAINT, unit=MONTH),
        _declare_snapshot_input("number", "Or month number", constraint=accept_count(1, 1000), unit=COUNT),
        _declare_snapshot_input("gpu_hours", "GPU-hours", constraint=accept_number(0, 1e18), unit=GPU_HOURS),
        _declare_snapshot_input("cost", "Cost", constraint=accept_money(0, 1e18), unit=MONEY),
        _declare_snapshot_input("days", "Days", constraint=accept_number(0, 1e18), unit=DAYS),
        _declare_snapshot_input("end", "Ends", constraint=DATE_CONSTRAINT, unit=DATE),
    ],
    row_count=lambda sizes: len(BREAKDOWN_ROWS) + sizes["months"],
    key="baseline.lines",
    hint="Values, not formulas: the plan as it was built, or the one that `build --baseline` named.",
    build_snapshot=build_baseline_rows,
)


def _build_baseline_value(column: str, line_label: str = '"Request"') -> str:
    """Return the formula for the baseline's `column` in the row whose label is the formula `line_label`."""
    return f"SUMIF(baseline_line,{line_label},baseline_{column})"


BASELINE_NAME = Section(
    "The baseline",
    [
        Input(
            "baseline_name",
            "Name",
            key="baseline.name",
            constraint=TEXT_CONSTRAINT,
            note="Blank means the plan as built. An exported scenario keeps a baseline that has a name.",
        )
    ],
)

_MONTHLY_SUM_TEMPLATE = 'SUMIF(baseline_month,">0",baseline_{0})+SUMIF(baseline_number,">0",baseline_{0})'
BASELINE_TOTALS = Section(
    "The baseline's request",
    [
        Formula(
            "has_baseline",
            "There is one",
            f"{_build_baseline_value('gpu_hours')}>0",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
        Formula("baseline_label", "It is", 'IF(ISBLANK(baseline_name),"the plan as built",baseline_name&"")'),
        Formula("baseline_request_hours", "Its hours", _build_baseline_value("gpu_hours"), GPU_HOURS),
        Formula(
            "baseline_request_cost",
            "Its cost",
            _build_baseline_value("cost"),
            MONEY,
            condition=f"AND(has_baseline,{_build_baseline_value('cost')}>0)",
        ),
        Formula(
            "baseline_end_date",
            "Its end",
            _build_baseline_value("end"),
            DATE,
            condition=f"AND(has_baseline,{_build_baseline_value('end')}>0)",
        ),
        Formula(
            "baseline_measured",
            "In the plan's measure",
            "IF(priced,baseline_request_cost,baseline_request_hours/hours_per_unit)",
            AMOUNT,
        ),
        Formula(
            "days_later",
            "Days by which the plan ends later",
            f"IF(AND(dated,ISNUMBER(baseline_end_date)),request_end_date-baseline_end_date,ROUND(request_days-{_build_baseline_value('days')},1))",
            DAYS,
        ),
        Formula(
            "baseline_gap",
            "Its months, less its request",
            "+".join(
                f"ROUND(ABS({_MONTHLY_SUM_TEMPLATE.format(name)}-{_build_baseline_value(name)})/MAX(1,{_build_baseline_value(name)}),9)"
                for name in ("gpu_hours", "cost")
            ),
            COUNT,
        ),
    ],
    condition="has_baseline",
)


def _declare_variance_columns(
    name: str, current_column: str, baseline_formula: str, unit_name: str, condition: str
) -> list[Formula]:
    """Return three columns: `baseline_formula`, the value in `current_column`, and the change between them.

    `unit_name` is the defined name that holds their unit's label. They appear only if `condition` holds.
    """
    has_both = f"AND({condition},ISNUMBER(INDEX({current_column},@position)))"
    return [
        Formula(
            f"{name}_then",
            build_conditional_label(condition, f"Baseline ([{unit_name}])"),
            baseline_formula,
            AMOUNT,
            condition=has_both,
        ),
        Formula(
            f"{name}_now",
            build_conditional_label(condition, "Now"),
            f"INDEX({current_column},@position){'/hours_per_unit' * (name == 'hours')}",
            AMOUNT,
            condition=has_both,
        ),
        Formula(
            f"{name}_change",
            build_conditional_label(condition, "Change"),
            f"ROUND(@{name}_now-@{name}_then,4)",
            DIFFERENCE,
            condition=has_both,
        ),
    ]


VARIANCE = Table(
    "moved",
    "Against the baseline",
    [
        LabelColumn("label", "Line", tuple(row.label for row in BREAKDOWN_ROWS)),
        *_declare_variance_columns(
            "hours",
            "rung_gpu_hours",
            f"{_build_baseline_value('gpu_hours', '@label')}/hours_per_unit",
            "hours_unit",
            "has_baseline",
        ),
        *_declare_variance_columns(
            "cost",
            "rung_cost",
            _build_baseline_value("cost", "@label"),
            "currency",
            "AND(priced,ISNUMBER(baseline_request_cost))",
        ),
    ],
    working_columns=[POSITION],
    row_count=len(BREAKDOWN_ROWS),
    hint=build_conditional_label(
        "has_baseline",
        ["The baseline is [baseline_label]. The plan now [ends_words]. The Calendar sheet has the months."],
    ),
)

VARIANCE_TEXT = Section(
    "The baseline in words",
    [
        Formula(
            "ends_words",
            "When the plan ends",
            build_text_formula(
                ConditionalText(
                    "days_later=0",
                    "ends when it did",
                    [
                        "ends [ABS(days_later)] ",
                        ConditionalText("ABS(days_later)=1", "day ", "days "),
                        ConditionalText("days_later>0", "later", "earlier"),
                    ],
                )
            ),
        )
    ],
    condition="has_baseline",
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The baseline adds up",
        failure_condition="baseline_gap>1E-6",
        message=build_text_formula(
            "The baseline's months do not add up to its request, so one of its figures was changed."
        ),
        code="baseline_unreconciled",
        condition="has_baseline",
    )
]

MODULE = ModelModule([BASELINE_NAME, BASELINE_SNAPSHOT, BASELINE_TOTALS, VARIANCE, VARIANCE_TEXT], DIAGNOSTIC_RULES)
