"""Cases: user-defined variants, such as a cut, a delay or another vendor's quote, compared with the plan."""

from typing import Any

from ledger.compiler import (
    BlockingRule,
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    TableExtension,
    UnusedInputRule,
    ValidationRule,
    build_conditional_label,
    build_text_formula,
)
from ledger.compiler.constraints import BOOLEAN_CONSTRAINT, DATE_CONSTRAINT, TEXT_CONSTRAINT, accept_fraction
from ledger.compiler.declarations import declare_annotations
from ledger.compiler.validation import LIST_FULL_ADVICE
from ledger.expressions.units import (
    AMOUNT,
    COUNT,
    DATE,
    DAYS,
    DIFFERENCE,
    GPU_HOURS,
    GPUS,
    MONEY,
    PERCENT,
    PRICE,
    TEXT,
    YES_NO,
    Unit,
)
from ledger.model.cost.calendar import COLUMN_POSITION
from ledger.model.cost.prices import PRICE_CONSTRAINT
from ledger.model.hardware.accelerators import PRECISIONS
from ledger.model.hardware.cluster import GPU_COUNT_CONSTRAINT
from ledger.model.lines.line_items import join_line_columns
from ledger.model.throughput.efficiency import GOODPUT
from ledger.model.throughput.reliability import build_goodput_ceiling
from ledger.model.throughput.throughput_transfer import lookup_row


def _declare_case_input(name: str, label: str, note: str, **fields: Any) -> Input:
    return Input(name, label, key=name, note=note, **fields)


def _declare_factor_input(name: str, label: str, note: str) -> Input:
    return _declare_case_input(
        name, label, note, constraint=accept_fraction(0.01, 10)._replace(max_without_percent_sign=2), unit=PERCENT
    )


_INPUTS = [
    _declare_case_input("name", "Case", "Such as “30% cut”.", constraint=TEXT_CONSTRAINT),
    _declare_factor_input("tokens", "Tokens, of the plan's", "Of every phase; for RL, its steps. 70% is a cut of 30%."),
    _declare_factor_input(
        "speed", "Speed, of the plan's", "Of every line's MFU. On another accelerator, 100% keeps the MFU."
    ),
    _declare_factor_input("goodput", "Goodput, of the plan's", "Of every line's."),
    _declare_case_input(
        "accelerator",
        "Accelerator",
        "An id from the Reference sheet.",
        constraint=TEXT_CONSTRAINT,
        dropdown_source="device_id",
    ),
    _declare_case_input("gpus", "GPUs", "The size of the cluster.", constraint=GPU_COUNT_CONSTRAINT, unit=GPUS),
    _declare_case_input(
        "price", "Price", "Of a GPU-hour. A commitment keeps its own rate.", constraint=PRICE_CONSTRAINT, unit=PRICE
    ),
    _declare_case_input(
        "start", "Start", "The commitment and the stages keep their dates.", constraint=DATE_CONSTRAINT, unit=DATE
    ),
    _declare_case_input("commitment", "Commitment", "No drops the plan's.", constraint=BOOLEAN_CONSTRAINT),
]
_MISSING_PEAK_COUNT = "+".join(
    f"INDEX(peak_in_use,{row_number})*(N(INDEX(device_{name},@device_row))=0)"
    for row_number, name in enumerate(PRECISIONS, 1)
)
_RESULTS = {
    "request_hours": ("Request", "gpu_hours", GPU_HOURS),
    "request_cost": ("Its cost", "cost", MONEY),
    "request_end_date": ("It ends", "end_date", DATE),
    "break_even_speed": ("Break-even speed", "break_even", PERCENT),
}

CASES = Table(
    "case",
    "Cases",
    [*_INPUTS, *declare_annotations()],
    working_columns=[
        Formula("number", "Order", "SUM(upto.on)", COUNT, fallback="0"),
        Formula("label", "Label", 'IF(ISBLANK(@name),"Case "&@number,@name&"")'),
        Formula(
            "device_row",
            "Row of another accelerator; -1 if it is unknown",
            f"IF(SUMPRODUCT((device_id=@accelerator)*1)=0,-1,{lookup_row('device', 'id', '@accelerator')})",
            COUNT,
            condition='IF(@on=1,AND(COUNTA(@accelerator)=1,@accelerator&""<>accelerator&""),FALSE)',
            fallback="0",
        ),
        *(
            Formula(name, label, formula, PERCENT, condition="IF(@on=1,COUNT(@gpus,@goodput)=2,FALSE)", fallback="0")
            for name, label, formula in (
                ("ceiling", "Ceiling on goodput", build_goodput_ceiling("@gpus")),
                ("level", "The plan's goodput on its GPUs", GOODPUT.build_numeric_values("@ceiling", "")[0]),
            )
        ),
        *(
            Formula(name, label, f"INDEX(trial_{column},@number)", unit, condition="AND(plan_ok,@on=1)")
            for name, (label, column, unit) in _RESULTS.items()
        ),
    ],
    condition="@on=1",
    key="cases",
    max_row_count=20,  # each case reschedules every line
    spare_row_count=3,
    rules=[
        ValidationRule(
            "accelerator",
            "@device_row<0",
            "must be an id from the Reference sheet, such as h100-sxm",
            code="unknown_name",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="accelerator",
            violation_condition=f"IF(@device_row>0,{_MISSING_PEAK_COUNT}>0,FALSE)",
            message="has no dense peak at a precision that the plan uses",
            code="unsupported_precision",
            is_deferred=True,
        ),
        ValidationRule(
            "goodput",
            f"@goodput*MAX({join_line_columns('goodput')},IF(ISTEXT(goodput_base),@level,0))>1+1E-9",
            "takes a line's goodput over 100%",
            code="goodput_exceeds_maximum",
            is_deferred=True,
        ),
        ValidationRule(
            "speed",
            f"@speed*MAX({join_line_columns('mfu_causal')})>1",
            "takes a line over 100% MFU",
            code="speed_exceeds_peak",
            is_deferred=True,
        ),
    ],
    hint="Fill a spare row. A blank cell keeps what the plan has, and the plan itself never changes.",
)

CASE_USAGE = Section(
    "Cases in use",
    [
        Formula(
            "has_cases",
            "There are cases",
            f"COUNTA({','.join(CASES.qualify_name(item.name) for item in _INPUTS)})>0",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        )
    ],
)
PRECISIONS_IN_USE = TableExtension(
    "peak",
    [
        Formula(
            "in_use",
            "The plan uses it",
            "SIGN(COUNTIF(precision,@precision)+"
            "COUNTIFS(phase_precision,@precision,phase_on,1)+COUNTIFS(overhead_precision,@precision,overhead_on,1))",
            COUNT,
        )
    ],
)


def _declare_comparison_row(
    name: str, label: str, plan_formula: str, unit: Unit, case_column: str = "", row_style: str = ""
) -> Formula:
    """Return a row that has `plan_formula`, then each case's `case_column`, which defaults to `name`."""
    formula = f"IF(@position=1,{plan_formula},INDEX(trial_{case_column or name},@position-1))"
    return Formula(name, label, formula, unit, row_style=row_style)


def _declare_difference_row(
    name: str, label: str, minuend: str, subtrahend: str, unit: Unit = DIFFERENCE, scale: str = ""
) -> Formula:
    has_both = f"COUNT({minuend},{subtrahend})=2"
    return Formula(name, label, f'IF({has_both},ROUND({minuend}-{subtrahend},4){scale},"")', unit)


_HAS_COST = "COUNT(side_cost)>0"
CASE_COMPARISON = Table(
    "side",
    "Side by side",
    [
        _declare_comparison_row(
            "label", build_conditional_label("plan_ok", "Case"), '"The plan"', TEXT, row_style="header"
        ),
        _declare_comparison_row(
            "amount", build_conditional_label("plan_ok", "Request, in [hours_unit]"), "request_amount", AMOUNT
        ),
        _declare_difference_row("hours_change", "Against the plan", "@amount", "request_amount"),
        _declare_comparison_row(
            "cost",
            build_conditional_label(_HAS_COST, ["Bill", ConditionalText("priced", ", in [currency]")]),
            "request_cost",
            AMOUNT,
            row_style="total",
        ),
        _declare_difference_row(
            "cost_change", build_conditional_label("priced", "Against the plan"), "@cost", "request_cost"
        ),
        _declare_difference_row(
            "headroom", build_conditional_label("has_budget", "Headroom under the budget"), "budget", "@cost"
        ),
        _declare_difference_row(
            "cap_headroom", build_conditional_label("has_cap", "Headroom under the cap"), "cap_amount", "@amount"
        ),
        _declare_comparison_row("days", "Days", "request_days", DAYS._replace(label="")),
        _declare_comparison_row(
            "end_date", build_conditional_label("COUNT(side_end_date)>0", "Ends"), "request_end_date", DATE
        ),
        _declare_difference_row(
            "days_to_spare",
            build_conditional_label("has_deadline", "Days before the deadline"),
            "deadline",
            "@end_date",
        ),
        _declare_comparison_row(
            "break_even",
            build_conditional_label("COUNT(side_break_even)>0", "Speed at which it costs the same"),
            '""',
            PERCENT,
        ),
    ],
    working_columns=[COLUMN_POSITION],
    row_count=lambda sizes: sizes["case"] + 1,
    condition="AND(plan_ok,@position<=SUM(case_on)+1)",
    is_transposed=True,
)


def _build_flagged_case_placeholder(column: str) -> str:
    return f"[INDEX(trial_label,MATCH(1,trial_{column},0))]"


DIAGNOSTIC_RULES: list[DiagnosticRule | BlockingRule] = [
    BlockingRule(
        "There is room for every case",
        input_name="case_name",
        failure_condition="SUM(case_on)>COLUMNS(trial_position)",
        message=f"more cases were inserted than there is room for. {LIST_FULL_ADVICE}",
        code="too_many_cases",
    ),
    DiagnosticRule(
        "A case on another accelerator has its own terms",
        failure_condition="SUM(trial_keeps_terms)>0",
        message=build_text_formula(
            f"The case “{_build_flagged_case_placeholder('keeps_terms')}” is on another accelerator, "
            "but keeps the plan's price or commitment. "
            "Give it a price, and set its commitment to no: only then has it a break-even speed."
        ),
        code="case_inherits_pricing",
        condition="has_cases",
    ),
    DiagnosticRule(
        "Each case has GPUs enough",
        failure_condition="SUM(trial_too_small)>0",
        message=build_text_formula(
            f"The case “{_build_flagged_case_placeholder('too_small')}” has too few GPUs "
            "for the largest run, or for its model's memory."
        ),
        code="case_cluster_too_small",
        condition="has_cases",
    ),
]
UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["case_commitment"],
        condition="AND(@on=1,NOT(committed))",
        reason="the plan has no commitment",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["case_accelerator"], condition="@device_row=0", reason="it is the plan's own", is_inline_only=True
    ),
]

MODULE = ModelModule([CASES, CASE_USAGE, PRECISIONS_IN_USE, CASE_COMPARISON], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
