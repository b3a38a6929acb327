"""The approval page, for a finance director to sign. It uses the plan's unit and no engineering terms."""

from typing import NamedTuple

from ledger.compiler import (
    ConditionalText,
    Formula,
    ModelModule,
    Section,
    Table,
    build_conditional_label,
    build_text_formula,
)
from ledger.compiler.text_formulas import TextTemplate
from ledger.expressions.units import AMOUNT, COUNT, DATE, DIFFERENCE, PROBABILITY, YES_NO, Unit
from ledger.model.cost.calendar import COLUMN_POSITION

_MAX_YEAR_COUNT = 5


class KeyFigure(NamedTuple):
    """One row of the approval page: a label, a value's formula and an explanatory sentence."""

    name: str
    label: str  # a formula if it starts with =
    formula: str
    unit: Unit
    detail: TextTemplate


def _build_measure_label(label: str) -> str:
    """Return the formula for `label` followed by the plan's measure: its currency, or else its unit of hours."""
    return build_conditional_label("plan_ok", f"{label}, in [measure]")


def _build_rate_template(hours: str, hourly_rate: str) -> str:
    """Return a text template for "quantity × rate", with `hours` and `hourly_rate` converted to the plan's unit.

    The rate has 2 decimals, or 4 if 2 would round it.
    """
    unit_rate = f"{hourly_rate}*hours_per_unit"
    return f"[{hours}/hours_per_unit:whole] × [FIXED({unit_rate},IF(ROUND({unit_rate},2)=ROUND({unit_rate},4),2,4))]"


_LIMIT_LABEL = ConditionalText(
    "budget_binds", "Budget, in [currency]", ConditionalText("has_cap", "Cap, in [hours_unit]", "Budget or cap")
)
_OTHER_LIMIT_DETAIL = ConditionalText(
    "budget_binds",
    "The cap of [cap_amount:whole] [hours_unit] is less tight.",
    "The budget of [budget:money] is less tight.",
)
_RATE_DETAIL = ConditionalText(
    "committed",
    [
        _build_rate_template("committed_hours", "commitment_price"),
        " committed + ",
        _build_rate_template("overflow_hours", "price_per_gpu_hour"),
    ],
    _build_rate_template("request_hours", "price_per_gpu_hour"),
)
_DEADLINE_DETAIL = ConditionalText(
    "has_deadline",
    [
        ConditionalText(
            "request_end_date=deadline",
            "On",
            [
                "[ABS(deadline-request_end_date):whole] ",
                ConditionalText("ABS(deadline-request_end_date)=1", "day ", "days "),
                ConditionalText("request_end_date>deadline", "AFTER", "before"),
            ],
        ),
        " the deadline of [deadline:date].",
    ],
    ConditionalText("dated", "There is no deadline.", "The plan has no start date."),
)
_RISK_DETAIL = ConditionalText(
    'LEFT(INDEX(driver_name,largest_driver),7)="Goodput"',
    "more time is lost to failures and pauses",
    ConditionalText(
        'INDEX(driver_name,largest_driver)="RL speed"', "reinforcement learning runs slowly", "training runs slowly"
    ),
)
KEY_FIGURES = [
    KeyFigure(
        "limit",
        build_conditional_label("plan_ok", _LIMIT_LABEL),
        'IF(budget_binds,budget,IF(has_cap,cap_amount,"none"))',
        AMOUNT,
        ConditionalText("AND(has_budget,has_cap)", _OTHER_LIMIT_DETAIL),
    ),
    KeyFigure(
        "headroom",
        "Headroom",
        'IF(has_limit,limit_fact-IF(budget_binds,request_cost,request_amount),"–")',
        DIFFERENCE,
        ConditionalText(
            "has_limit",
            [
                "[ABS(headroom_fact)/limit_fact:percent1] ",
                ConditionalText("headroom_fact<0", "OVER it.", "of it is left."),
            ],
        ),
    ),
    KeyFigure(
        "committed",
        "Committed whatever happens",
        'IF(committed,commitment_cost,"nothing")',
        AMOUNT,
        ConditionalText(
            "committed",
            "[commitment_cost/request_cost:percent] of the request: [commitment_gpus:whole] GPUs until "
            "[commitment_end:date], used or idle.",
        ),
    ),
    KeyFigure(
        "rate",
        "Hours × rate",
        'IF(priced,request_cost-other_costs,"no price")',
        AMOUNT,
        ConditionalText("priced", [_RATE_DETAIL, ConditionalText("other_costs>0", ", before other costs.")]),
    ),
    KeyFigure("end", "Ends", "IF(dated,request_end_date,end_figure)", DATE, _DEADLINE_DETAIL),
    KeyFigure(
        "change",
        _build_measure_label("Since the baseline"),
        'IF(ISNUMBER(baseline_measured),ROUND(request_measured-baseline_measured,4),"unknown")',
        Unit("", '+#,##0;-#,##0;"none"'),
        ConditionalText(
            "ISNUMBER(baseline_measured)",
            "From [baseline_measured:whole] in [baseline_label]. It [ends_words].",
            ConditionalText("has_baseline", "The baseline has no price.", "There is no baseline."),
        ),
    ),
    KeyFigure(
        "sure",
        "Chance that it suffices",
        'IF(has_ranges,request_confidence,"unknown")',
        PROBABILITY,
        ConditionalText(
            "has_ranges", "It allows for speed and lost time, not for reruns or new scope.", "The plan has no ranges."
        ),
    ),
    KeyFigure(
        "risk",
        _build_measure_label("Largest risk"),
        'IF(has_ranges,IF(priced,risk_request_cost,risk_request_hours/hours_per_unit),"unknown")',
        AMOUNT,
        ConditionalText("has_ranges", ["What the request becomes if ", _RISK_DETAIL, "."]),
    ),
]

_OPENING_SENTENCE = ConditionalText(
    "tracking",
    "[forecast_sentence] Below is the request as it was planned.",
    [
        "We request about ",
        ConditionalText("priced", "[request_cost:money] for "),
        "[request_amount:about] [hours_unit] on [gpus:whole] × [device_label]",
        ConditionalText(
            "dated", ", from [start:date] to [request_end_date:date].", ", over [request_days:about] days."
        ),
    ],
)
_WORKLOAD_SENTENCE: TextTemplate = [
    ConditionalText(
        "model_count>1",
        "[model_count] models of up to [MAX(each_model_parameters):billions] parameters",
        "A model of [parameters:billions] parameters",
    ),
    ", and [tokens:billions] tokens of training in all. [typical_sentence]",
]

APPROVAL_PAGE = Section(
    "The approval page",
    [
        Formula("opening_sentence", "Its first sentence", build_text_formula(_OPENING_SENTENCE), is_headline=True),
        Formula(
            "budget_binds",
            "The budget is the tightest limit",
            "IF(has_budget,IF(has_cap,request_cost/budget>=request_hours/cap_hours,TRUE),FALSE)",
            YES_NO,
        ),
        *(
            formula
            for key_figure in KEY_FIGURES
            for formula in (
                Formula(
                    f"{key_figure.name}_fact",
                    key_figure.name.capitalize(),
                    key_figure.formula,
                    key_figure.unit,
                    is_explained=False,
                ),
                Formula(f"{key_figure.name}_told", "In words", build_text_formula(key_figure.detail)),
            )
        ),
        Formula("basis_sentence", "What it is for", build_text_formula(_WORKLOAD_SENTENCE)),
        Formula("first_year", "The plan's first fiscal year", "MATCH(1,year_in_plan,0)", COUNT),
    ],
)

_YEAR_POSITION = "first_year+@position-1"
_IS_LAST = f"@position={_MAX_YEAR_COUNT}"
PERIOD_SPLIT = Table(
    "split",
    build_conditional_label("plan_ok", ConditionalText("dated", "By fiscal year", "By year")),
    [
        Formula(
            "label",
            build_conditional_label("plan_ok", "In [measure]"),
            f"INDEX(year_label,{_YEAR_POSITION})"
            f'&IF(AND({_IS_LAST},SUM(year_in_plan)>{_MAX_YEAR_COUNT})," and later","")',
            row_style="header",
        ),
        Formula(
            "amount",
            "Request",
            f'IF({_IS_LAST},SUMIF(year_position,">="&({_YEAR_POSITION}),year_amount),INDEX(year_amount,{_YEAR_POSITION}))',
            AMOUNT,
        ),
    ],
    working_columns=[COLUMN_POSITION],
    row_count=_MAX_YEAR_COUNT,
    condition="AND(plan_ok,@position<=SUM(year_in_plan))",
    is_transposed=True,
)

MODULE = ModelModule([APPROVAL_PAGE, PERIOD_SPLIT])
