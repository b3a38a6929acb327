"""Inputs for the actual GPU-hours and cost of each month."""

from ledger.compiler import Formula, Input, ModelModule, Table, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import DATE_CONSTRAINT, MONTH_CONSTRAINT, accept_number
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import DATE, DAYS, GPU_HOURS, MONEY, MONTH
from ledger.model.cost.prices import AMOUNT_CONSTRAINT

INVOICES = Table(
    "invoice",
    "Actual months",
    [
        Input(
            "month",
            "Month",
            key="month",
            constraint=MONTH_CONSTRAINT,
            unit=MONTH,
            note="Any day in it. Rows of one month are added up.",
            required=True,
        ),
        Input(
            "gpu_hours",
            "GPU-hours",
            key="gpu_hours",
            constraint=accept_number(0, 1e12),
            unit=GPU_HOURS,
            note="Of all lines.",
        ),
        Input(
            "cost",
            "Cost",
            key="cost",
            constraint=AMOUNT_CONSTRAINT,
            unit=MONEY,
            note="As expensed, other costs included.",
        ),
        Input(
            "until",
            "Only up to",
            key="until",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="For a month that is not over.",
        ),
        *declare_annotations(),
    ],
    working_columns=[
        Formula("first_date", "Its first day", "EOMONTH(@month,-1)+1", MONTH),
        Formula("day", "Is on day", "@month-start", DAYS, fallback="0"),
        *(
            Formula(
                f"{name}_month",
                f"Its month, if it has {description}",
                "@first_date",
                MONTH,
                condition=f"ISNUMBER(@{name})",
            )
            for name, description in (("gpu_hours", "hours"), ("cost", "a cost"))
        ),
    ],
    condition="@on=1",
    key="actuals.months",
    spare_row_count=8,
    rules=[
        ValidationRule(
            input_name="cost",
            violation_condition="COUNTA(@gpu_hours,@cost)=0",
            message="or the month's GPU-hours must be given",
            code="missing_value",
        )
    ],
    hint="Type a month's invoice in a spare row, for the whole programme. The variance and the outlook follow above.",
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(["invoice_cost"], condition="AND(@on=1,NOT(priced))", reason="the plan has no price")
]

MODULE = ModelModule([INVOICES], unused_input_rules=UNUSED_INPUT_RULES)
