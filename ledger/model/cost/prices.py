"""The price of a GPU-hour, other costs, and the computing centre's allocation unit."""

from ledger.compiler import Formula, Input, ModelModule, Section, Table, TableExtension, UnusedInputRule
from ledger.compiler.constraints import MONTH_CONSTRAINT, TEXT_CONSTRAINT, accept_money, accept_number, accept_price
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import AMOUNT, DAYS, GPU_HOURS, MONEY, MONTH, NUMBER, PRICE, YES_NO
from ledger.model.cost.commitment import HAS_COMMITMENT, build_covered_hours_after
from ledger.model.lines.line_items import BLENDED_COST, LINE_TABLES, OWNER_INPUT, lookup_source_column

UNITS_LABEL = '=IF(allocated,allocation_unit&"","")'
DEFAULT_CURRENCY = "USD"
AMOUNT_CONSTRAINT = accept_money(0, 1e15)
PRICE_CONSTRAINT = accept_price(0.0001, 1e6)


def build_total_cost(hours: str, covered_hours: str) -> str:
    """Return the formula for the total cost of `hours` GPU-hours, of which the commitment covers `covered_hours`."""
    return f"fixed_cost+price_per_gpu_hour*MAX(0,{hours}-{covered_hours})"


def build_cost_with_contingency(contingency_hours: str) -> str:
    """Return the formula for the total cost of the subtotal plus `contingency_hours` GPU-hours."""
    return build_total_cost(
        f"subtotal_hours+{contingency_hours}",
        f"subtotal_covered-{build_covered_hours_after('contingency_begin', contingency_hours)}",
    )


PRICE_INPUTS = Section(
    "Money",
    [
        Input(
            "price_per_gpu_hour",
            "Price of a GPU-hour",
            key="price.per_gpu_hour",
            constraint=PRICE_CONSTRAINT,
            unit=PRICE,
            note="Blank leaves money out everywhere. Other costs, a commitment and a budget need it.",
            required=f"OR({HAS_COMMITMENT},COUNTA(budget,cost_amount)>0)",
        ),
        *declare_annotations("price"),
        Input(
            "given_currency",
            "Currency",
            key="price.currency",
            constraint=TEXT_CONSTRAINT,
            note="A label only: nothing is converted. Blank means US dollars.",
        ),
    ],
)


ALLOCATION = Section(
    "The computing centre's unit",
    [
        Input(
            "allocation_unit",
            "Unit",
            key="allocation.unit",
            constraint=TEXT_CONSTRAINT,
            note="Such as node-hours, GCD-hours or service units.",
            required="COUNTA(gpu_hours_per_unit,units_cap)>0",
        ),
        *declare_annotations("allocation"),
        Input(
            "gpu_hours_per_unit",
            "GPU-hours in one unit",
            key="allocation.gpu_hours_per_unit",
            constraint=accept_number(1e-6, 1e6),
            unit=NUMBER._replace(number_format="#,##0.0####"),
            note="4 for a node of four GPUs; 0.5 for a GCD of a module.",
            required="COUNTA(allocation_unit)>0",
        ),
    ],
)

OTHER_COSTS = Table(
    "cost",
    "Other costs",
    [
        Input("name", "Cost", key="name", constraint=TEXT_CONSTRAINT, note="Storage, data, people.", required=True),
        Input(
            "amount",
            "Amount",
            key="amount",
            constraint=AMOUNT_CONSTRAINT,
            unit=MONEY,
            note="The whole amount. It carries no contingency.",
            required=True,
        ),
        Input(
            "month",
            "Month",
            key="month",
            constraint=MONTH_CONSTRAINT,
            unit=MONTH,
            note="Blank spreads it over the plan.",
        ),
        OWNER_INPUT,
        *declare_annotations(),
    ],
    working_columns=[
        Formula("day", "Due on day", "IF(ISBLANK(@month),0,@month-start)", DAYS, fallback="0"),
        Formula("dated", "Amount with a month", "IF(ISBLANK(@month),0,@amount)", MONEY, fallback="0"),
    ],
    condition="@on=1",
    key="costs",
    spare_row_count=4,
    hint="What is not GPU time. It counts in the request and against the budget.",
)

COST_TOTALS = Section(
    "The bill",
    [
        Formula(
            "priced", "There is a price", "ISNUMBER(price_per_gpu_hour)", YES_NO, condition="plan_ok", fallback="FALSE"
        ),
        Formula("currency", "Currency", f'IF(ISBLANK(given_currency),"{DEFAULT_CURRENCY}",given_currency&"")'),
        Formula(
            "allocated",
            "There is a centre's unit",
            "ISNUMBER(gpu_hours_per_unit)",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
        Formula(
            "hours_per_unit",
            "GPU-hours in the plan's unit",
            "IF(allocated,gpu_hours_per_unit,1)",
            NUMBER,
            condition="plan_ok",
        ),
        Formula("hours_unit", "The plan's unit", 'IF(allocated,allocation_unit&"","GPU-hours")', condition="plan_ok"),
        Formula(
            "amount_per_hour",
            "A GPU-hour in that measure",
            "IF(priced,price_per_gpu_hour,1/hours_per_unit)",
            NUMBER,
            condition="plan_ok",
        ),
        Formula("measure", "What it is measured in", "IF(priced,currency,hours_unit)", condition="plan_ok"),
        Formula("other_costs", "Other costs", "SUM(cost_amount)", MONEY._replace(number_format=AMOUNT.number_format)),
        Formula("fixed_cost", "Commitment and other costs", "N(commitment_cost)+other_costs", MONEY),
        Formula(
            "subtotal_cost", "Bill without contingency", build_total_cost("subtotal_hours", "subtotal_covered"), MONEY
        ),
    ],
    condition="priced",
)

LINE_COST = TableExtension(
    "line",
    [Formula("cost", "Cost", lookup_source_column("cost", BLENDED_COST), MONEY, condition="AND(priced,@live=1)")],
)
LINE_TABLE_COVERAGE = [
    TableExtension(
        name,
        [
            Formula(
                "covered",
                "Committed hours used",
                "INDEX(line_covered,@order)",
                GPU_HOURS,
                condition="AND(priced,@on=1)",
            )
        ],
    )
    for name in LINE_TABLES
]

UNUSED_INPUT_RULES = [UnusedInputRule(["given_currency"], condition="NOT(priced)", reason="the plan has no price")]

MODULE = ModelModule(
    [PRICE_INPUTS, ALLOCATION, OTHER_COSTS, COST_TOTALS, LINE_COST, *LINE_TABLE_COVERAGE],
    unused_input_rules=UNUSED_INPUT_RULES,
)
