"""The cost breakdown, from training to the request. Its rows are fixed, and each total sums rows above it."""

from typing import NamedTuple

from ledger.compiler import Formula, LabelColumn, ModelModule, Section, Table
from ledger.expressions.units import AMOUNT, COST_LABEL, COUNT, GPU_HOURS, MONEY, PERCENT, PLAN_UNIT_HOURS
from ledger.model.cost.prices import UNITS_LABEL
from ledger.model.risk.contingency import CONTINGENCY_HOURS
from ledger.model.workload.overheads import OVERHEAD_KIND_LABELS


class BreakdownRow(NamedTuple):
    """One row of the cost breakdown. `hours`, `cost` and `visibility_condition` are formulas."""

    label: str
    name: str
    hours: str  # in GPU-hours; empty for a cost-only row
    cost: str = ""  # empty for a total, or if the cost is declared elsewhere
    summed_rows: tuple[str, ...] = ()  # for a total, the names of the rows that it sums
    visibility_condition: str = "TRUE"  # listings omit the row if this is false

    @property
    def cost_name(self) -> str:
        """The defined name of the row's cost."""
        return {"other_costs": "other_costs", "subtotal": "work_cost"}.get(self.name, f"{self.name}_cost")


def _build_overhead_sum(kind: str, column: str) -> str:
    """Return the formula for the sum of `column` over the overheads of `kind`."""
    return f'SUMIF(overhead_kind,"{kind}",overhead_{column})'


BREAKDOWN_ROWS = [
    BreakdownRow("Training", "training", "training_hours", "SUM(phase_cost)"),
    *(
        BreakdownRow(
            label,
            kind,
            _build_overhead_sum(kind, "gpu_hours"),
            _build_overhead_sum(kind, "cost"),
            visibility_condition=f'COUNTIF(line_kind,"{kind}")>0',
        )
        for kind, label in OVERHEAD_KIND_LABELS.items()
    ),
    BreakdownRow("Subtotal", "subtotal", "subtotal_hours", summed_rows=("training", *OVERHEAD_KIND_LABELS)),
    BreakdownRow("Contingency", "contingency", "contingency_hours", 'SUMIF(line_kind,"contingency",line_cost)'),
    BreakdownRow("Idle commitment", "idle", "", "N(idle_hours)*commitment_price", visibility_condition="committed"),
    BreakdownRow("Other costs", "other_costs", "", visibility_condition="N(other_costs)>0"),
    BreakdownRow("Request", "request", "request_hours", summed_rows=("subtotal", "contingency", "idle", "other_costs")),
]
TOTAL_LABELS = tuple(row.label for row in BREAKDOWN_ROWS if row.summed_rows)
_MONEY_UNIT, _HOURS_UNIT = (unit._replace(number_format=AMOUNT.number_format) for unit in (MONEY, PLAN_UNIT_HOURS))


def _get_summed_rows(total_row: BreakdownRow) -> list[BreakdownRow]:
    """Return the rows that `total_row` sums."""
    return [row for row in BREAKDOWN_ROWS if row.name in total_row.summed_rows]


def _declare_cost(row: BreakdownRow) -> Formula:
    """Return the declaration of the cost of `row`."""
    formula = (
        f"SUM({','.join(summand.cost_name for summand in _get_summed_rows(row))})" if row.summed_rows else row.cost
    )
    report_label = f"cost of {'the ' * (row.name in ('subtotal', 'idle', 'request', 'contingency'))}{row.label.lower()}"
    is_request = row.name == "request"
    return Formula(
        row.cost_name,
        row.label,
        formula,
        _MONEY_UNIT,
        condition="priced",
        is_headline=is_request,
        report_label=report_label,
    )


def _declare_plan_unit_hours(row: BreakdownRow) -> Formula:
    """Return the declaration of the hours of `row` in the plan's unit: allocation units, or else GPU-hours."""
    summands = ",".join(f"{summand.name}_amount" for summand in _get_summed_rows(row) if summand.hours)
    formula = f"SUM({summands})" if summands else f"{row.hours}/hours_per_unit"
    return Formula(
        f"{row.name}_amount", row.label, formula, _HOURS_UNIT, is_headline=row.name == "request", is_explained=False
    )


REQUEST = Section(
    "The request",
    [
        Formula(
            "training_hours",
            "Training",
            "SUM(phase_gpu_hours)",
            GPU_HOURS,
            note="The phases, lost time included.",
            is_headline=True,
            report_label="training hours",
        ),
        Formula(
            "overhead_hours",
            "Overheads",
            "SUM(overhead_gpu_hours)",
            GPU_HOURS,
            note="Ablations, evaluation and the rest.",
            is_headline=True,
            report_label="overhead hours",
        ),
        Formula("subtotal_hours", "Subtotal", "training_hours+overhead_hours", GPU_HOURS, is_headline=True),
        CONTINGENCY_HOURS,
        Formula("request_hours", "Request", "subtotal_hours+contingency_hours", GPU_HOURS, is_headline=True),
        *(_declare_cost(row) for row in BREAKDOWN_ROWS if row.cost or row.summed_rows),
        Formula(
            "request_units",
            '=IF(allocated,"In the centre’s unit","")',
            "request_hours/gpu_hours_per_unit",
            GPU_HOURS._replace(label=UNITS_LABEL),
            condition="allocated",
            report_label="request in the centre’s unit",
        ),
    ],
    verifies_formulas=True,
)

PLAN_UNIT_BREAKDOWN = Section(
    "The ladder in the plan's unit",
    [
        *(_declare_plan_unit_hours(row) for row in BREAKDOWN_ROWS if row.hours),
        Formula(
            "request_measured",
            "The request, in money if it has a price",
            "IF(priced,request_cost,request_amount)",
            AMOUNT,
        ),
    ],
)

_HAS_HOURS = "ISNUMBER(@gpu_hours)"
BREAKDOWN_TABLE = Table(
    "rung",
    "Every rung of the ladder",
    [
        LabelColumn("label", "Line", tuple(row.label for row in BREAKDOWN_ROWS)),
        Formula("gpu_hours", "GPU-hours", tuple(row.hours or '""' for row in BREAKDOWN_ROWS), GPU_HOURS),
        Formula("share", "Of the hours", "@gpu_hours/request_hours", PERCENT, condition=_HAS_HOURS),
        Formula("cost", COST_LABEL, tuple(row.cost_name for row in BREAKDOWN_ROWS), MONEY, condition="priced"),
        Formula(
            "units",
            UNITS_LABEL,
            "@gpu_hours/gpu_hours_per_unit",
            GPU_HOURS._replace(label=""),
            condition=f"AND(allocated,{_HAS_HOURS})",
        ),
        Formula(
            "shown",
            "Is in use",
            tuple(f"IF({row.visibility_condition},1,0)" for row in BREAKDOWN_ROWS),
            COUNT,
            fallback="0",
        ),
    ],
    row_count=len(BREAKDOWN_ROWS),
)

MODULE = ModelModule([REQUEST, PLAN_UNIT_BREAKDOWN, BREAKDOWN_TABLE])
