"""Bisection for the largest scale of the phases that fits a budget or a cap, with one column per iteration.

The request is not proportional to the scale, so there is no closed form.
"""

from ledger.compiler import (
    ALWAYS,
    ConditionalText,
    DiagnosticRule,
    Formula,
    ModelModule,
    Section,
    Table,
    TableExtension,
    build_text_formula,
)
from ledger.expressions.units import COUNT, DAYS, GPU_HOURS, MONEY, NUMBER, SCALE, SCIENTIFIC, TOKENS, YES_NO
from ledger.model.architecture.shape import TOKEN_COUNT_CONSTRAINT
from ledger.model.cost.commitment import build_covered_hours, build_covered_hours_after, declare_stage_covered_hours
from ledger.model.cost.prices import build_total_cost
from ledger.model.lines.line_items import declare_numeric_column
from ledger.model.risk.contingency import build_contingency_hours
from ledger.model.risk.percentiles import HAS_LINE_GOODPUT, LINE_SPEED_QUANTILE, OutcomeGrid
from ledger.model.schedule.line_schedule import build_cumulative_days
from ledger.model.schedule.stages import build_stage_end, declare_per_stage_formula
from ledger.model.throughput.reinforcement_learning import IS_RL

_ITERATION_COUNT = 18
_BEST_SCALE = f"INDEX(cut_low,{_ITERATION_COUNT})"
_SCALED_OUTCOMES = OutcomeGrid("(slow_hours+@extra*slow_sized_hours)", "(slow_own_hours+@extra*slow_own_sized_hours)")
MATCHING_PHASE_COUNT = 'SUMPRODUCT((phase_label=sized_phase&"")*phase_on)'
SCALES_ALL_PHASES = f'AND(sized_phase="all",{MATCHING_PHASE_COUNT}=0)'


def _lookup_scaled_phase(column: str) -> str:
    return f"INDEX(phase_{column},sized_row)"


def _build_within_limits_condition(hours: str, cost: str) -> str:
    return f"AND(IF(has_budget,{cost}<=budget,TRUE),IF(has_cap,{hours}<=cap_hours,TRUE))"


def _build_round_down(value: str, max_decimals: str = "99") -> str:
    """Return the formula that rounds `value` down to the digits that a cell shows, so that it can be re-entered.

    It keeps 4 significant digits, or 6 under a commitment, where the last ones determine the cost.
    """
    return f"ROUNDDOWN({value},MIN(IF(committed,5,3)-INT(LOG10({value})),{max_decimals}))"


_PLAN_FITS = _build_within_limits_condition("request_hours", "request_cost")
_MAX_HOURS_BY_BUDGET = "IF(has_budget,budget/price_per_gpu_hour+coverable_hours,cap_hours)"
SIZING = Section(
    "The phases to size",
    [
        Formula("has_budget", "There is a budget", "ISNUMBER(budget)", YES_NO, condition="priced", fallback="FALSE"),
        Formula(
            "has_cap", "There is a cap", "COUNT(hours_cap,units_cap)>0", YES_NO, condition="plan_ok", fallback="FALSE"
        ),
        Formula(
            "has_limit",
            "There is either",
            "COUNT(budget,hours_cap,units_cap)>0",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
        Formula(
            "cap_hours",
            "The tightest cap",
            "IF(ISBLANK(units_cap),hours_cap,MIN(hours_cap,units_cap*gpu_hours_per_unit))",
            GPU_HOURS,
            condition="has_cap",
        ),
        Formula("sizes_all", "All of them are sized alike", SCALES_ALL_PHASES, YES_NO, fallback="FALSE"),
        Formula(
            "sized_row",
            "Else the row of the one",
            'MATCH(MAX(1,SUMPRODUCT((phase_label=sized_phase&"")*phase_number)),phase_number,0)',
            COUNT,
        ),
        Formula("sized_tokens", "Their tokens", f"IF(sizes_all,tokens,{_lookup_scaled_phase('run_tokens')})", TOKENS),
        Formula("sized_hours", "Their hours, shares included", "SUM(line_sized_weight)", GPU_HOURS),
        Formula(
            "coverable_hours",
            "Most hours that a commitment can cover",
            "24*MIN(committed_gpus,gpus)*(cover_to-cover_from)",
            GPU_HOURS,
            condition="has_budget",
        ),
        Formula(
            "most_hours", "Most hours that the limits can allow", f"MIN(cap_hours,{_MAX_HOURS_BY_BUDGET})", GPU_HOURS
        ),
        Formula(
            "too_large",
            "A scale that cannot fit",
            f"MIN({TOKEN_COUNT_CONSTRAINT.maximum:G}/sized_tokens,"
            f"IF({_PLAN_FITS},1+(most_hours-subtotal_hours)/sized_hours,MIN(1,most_hours/sized_hours)))",
            NUMBER,
        ),
    ],
    condition="has_limit",
)

_IS_ACTIVE = "AND(has_limit,@live=1)"
SCALING_COLUMNS = [
    TableExtension(
        "phase",
        [
            Formula(
                "least_scale",
                "If it is sized, the least scale",
                f"IF({IS_RL},1/@steps,{TOKEN_COUNT_CONSTRAINT.minimum:G}/@run_tokens)",
                SCIENTIFIC,
                condition="IF(AND(has_limit,@on=1),OR(sizes_all,@number=INDEX(phase_number,sized_row)),FALSE)",
            )
        ],
    ),
    TableExtension(
        "line",
        [
            declare_numeric_column(
                "sized_weight",
                "Weight, if it is sized",
                "IF(@phase_row>0,IF(OR(sizes_all,@phase_row=sized_row),@weight,0),0)",
                GPU_HOURS,
                condition=_IS_ACTIVE,
            ),
            declare_numeric_column(
                "sized_hours",
                "Hours that grow with the scale",
                "(@sized_weight+@share*sized_hours)/training_markup",
                GPU_HOURS,
                condition=_IS_ACTIVE,
            ),
            declare_numeric_column(
                "sized_end",
                "Days that do, with those that it waits for",
                build_cumulative_days("previous.sized_end", "IF(@sized_hours>0,@days*@sized_hours/@base_hours,0)"),
                DAYS,
                condition=_IS_ACTIVE,
            ),
        ],
    ),
    TableExtension(
        "span",
        [
            declare_numeric_column(
                "sized_hours",
                "Hours that grow with the scale",
                "SUMIF(line_stage,@position,line_sized_hours)",
                GPU_HOURS,
            )
        ],
    ),
    TableExtension(
        "slow",
        [
            Formula(
                f"{prefix}sized_hours",
                label,
                f"SUMPRODUCT((line_sized_weight>0)*line_{prefix or 'plans_'}weight/({LINE_SPEED_QUANTILE}))",
                GPU_HOURS,
                condition=condition,
                fallback="0",
            )
            for prefix, label, condition in (
                ("", "Phases to size", "has_limit"),
                ("own_", "Those with a goodput of their own", f"AND(has_limit,{HAS_LINE_GOODPUT})"),
            )
        ],
    ),
]

_CUMULATIVE_DAYS, _STAGE_HOURS = "(line_base_end+@extra*line_sized_end)", "(span.gpu_hours+@extra*span.sized_hours)"
_COVERED = (
    f"IF(staged,SUM(@stage_covered),{build_covered_hours(_CUMULATIVE_DAYS)})"
    f"+{build_covered_hours_after('@days', '@contingency')}"
)

SCALE_SEARCH = Table(
    "cut",
    "Search for the scale that fits",
    [
        Formula("step", "Step", "COLUMN()-COLUMN(header.step)", COUNT, condition=ALWAYS),
        Formula(
            "scale",
            "Scale tried",
            f"IF(@step=1,IF({_PLAN_FITS},1,MAX(phase_least_scale)),(previous.low+previous.high)/2)",
            NUMBER,
        ),
        Formula("extra", "Over the plan's", "@scale-1", NUMBER),
        Formula("subtotal", "Subtotal", "subtotal_hours+@extra*sized_hours", GPU_HOURS),
        Formula(
            "contingency",
            "Contingency",
            build_contingency_hours("@subtotal", _SCALED_OUTCOMES.build_percentile("confidence_asked")),
            GPU_HOURS,
        ),
        Formula("gpu_hours", "Request", "@subtotal+@contingency", GPU_HOURS),
        declare_per_stage_formula(
            "stage_end",
            "Each stage's lines end on day",
            build_stage_end("span.", "previous.stage_end", _STAGE_HOURS, _CUMULATIVE_DAYS, "gpus", "@contingency"),
            DAYS,
            "has_budget",
        ),
        declare_stage_covered_hours(_STAGE_HOURS),
        Formula(
            "days", "Days before contingency", f"IF(staged,MAX(@stage_end),SUMPRODUCT(MAX({_CUMULATIVE_DAYS})))", DAYS
        ),
        Formula("covered", "Committed hours used", _COVERED, GPU_HOURS, condition="has_budget"),
        Formula("cost", "Bill", build_total_cost("@gpu_hours", "@covered"), MONEY, condition="has_budget"),
        Formula("fits", "It fits", _build_within_limits_condition("@gpu_hours", "@cost"), YES_NO),
        Formula("low", "Most that fits", "IF(@fits,@scale,N(previous.low))", NUMBER),
        Formula("high", "Least that does not", "IF(@step=1,too_large,IF(@fits,previous.high,@scale))", NUMBER),
    ],
    row_count=_ITERATION_COUNT,
    condition="has_limit",
    is_transposed=True,
)

_HAS_SOLUTION = "INDEX(cut_low,1)>0"
_BEST_TOKENS = "affordable_exactly*sized_tokens"
_SCALED_PHASES_TEXT = ConditionalText("sizes_all", "all phases", f"[{_lookup_scaled_phase('label')}]")
AFFORDABLE_FORMULAS = [
    Formula(
        "affordable_tokens",
        "Tokens that fit",
        f'IF({_HAS_SOLUTION},{_build_round_down(_BEST_TOKENS, f"IF({_BEST_TOKENS}<1E9,-3,-6)")},"nothing fits")',
        TOKENS,
        note="="
        + build_text_formula(
            ConditionalText(
                "has_limit",
                ConditionalText(
                    _HAS_SOLUTION,
                    ["In ", _SCALED_PHASES_TEXT, ", with the whole request inside the [limit_words]."],
                    "[what_fits]",
                ),
                "Needs a budget or a cap on the Assumptions sheet.",
            )
        ),
        condition="has_limit",
        is_headline=True,
    ),
    Formula(
        "affordable_scale",
        "Share of the planned tokens that fits",
        f'IF({_HAS_SOLUTION},{_build_round_down("affordable_exactly")},"nothing fits")',
        SCALE,
        note="For RL, its steps are scaled.",
        condition="has_limit",
        is_headline=True,
    ),
]

_FIRST_ITERATION_HOURS, _FIRST_ITERATION_COST = "INDEX(cut_gpu_hours,1)", "INDEX(cut_cost,1)"
_NO_SOLUTION_TEXT = ConditionalText(
    "IF(has_budget,fixed_cost>=budget,FALSE)",
    [
        "The fixed costs of [fixed_cost:money] alone take the whole budget: ",
        ConditionalText(
            "committed", ["the commitment", ConditionalText("other_costs>0", " and the other costs")], "the other costs"
        ),
        ".",
    ],
    [
        "No cut to ",
        ConditionalText("sizes_all", "the phases", [_SCALED_PHASES_TEXT, " alone"]),
        " makes it fit: with next to nothing left of ",
        ConditionalText("sizes_all", "them", "it"),
        ", ",
        ConditionalText("OR(sizes_all,phase_count=1)", "the overheads", "the other phases and the overheads"),
        " keep the request at [rest_hours:about] GPU-hours",
        ConditionalText(
            "has_budget", [" and [rest_cost:money]", ConditionalText("fixed_cost>0", ", fixed costs included")]
        ),
        ".",
    ],
)
_SOLUTION_TEXT = ConditionalText(
    "sizes_all",
    "every phase at [affordable_percent]% of its size.",
    [
        ConditionalText(
            f'{_lookup_scaled_phase("method")}="rl"',
            "[affordable_steps:whole] steps",
            "about [affordable_tokens:billions] tokens",
        ),
        f" in [{_lookup_scaled_phase('label')}].",
    ],
)
SOLUTION = Section(
    "What fits, in words",
    [
        Formula("affordable_exactly", "The scale, before rounding", _BEST_SCALE, NUMBER),
        Formula(
            "affordable_percent",
            "As a percentage, to two digits at least",
            "ROUNDDOWN(100*affordable_scale,MAX(1,-1-INT(LOG10(affordable_scale))))",
            NUMBER,
            condition="AND(has_limit,ISNUMBER(affordable_scale))",
        ),
        Formula(
            "affordable_steps",
            "For RL, its steps",
            f"INT(affordable_exactly*N({_lookup_scaled_phase('steps')}))",
            COUNT,
        ),
        Formula("rest_hours", "The request at the first scale tried", _FIRST_ITERATION_HOURS, GPU_HOURS),
        Formula("rest_cost", "Its bill", _FIRST_ITERATION_COST, MONEY),
        Formula(
            "limit_words",
            "The limits",
            build_text_formula(
                ConditionalText("has_budget", ["budget", ConditionalText("has_cap", " and the cap")], "cap")
            ),
        ),
        Formula(
            "what_fits",
            "The answer",
            build_text_formula(
                ConditionalText(
                    _HAS_SOLUTION,
                    [
                        "It would fit ",
                        ConditionalText("AND(has_budget,has_cap)", "both limits "),
                        "with ",
                        _SOLUTION_TEXT,
                    ],
                    _NO_SOLUTION_TEXT,
                )
            ),
        ),
        Formula(
            "cap_units",
            "The cap in the centre's unit",
            "cap_hours/gpu_hours_per_unit",
            COUNT,
            condition="AND(has_cap,allocated)",
        ),
        Formula("cap_amount", "The cap in the plan's unit", "cap_hours/hours_per_unit", COUNT, condition="has_cap"),
        Formula("over_cap", "Over it", "(request_hours-cap_hours)/hours_per_unit", COUNT, condition="has_cap"),
    ],
    condition="has_limit",
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The plan as requested is within the budget",
        failure_condition="request_cost>budget",
        message=build_text_formula(
            "The request is [request_cost-budget:money] over the budget of [budget:money]. [what_fits]"
        ),
        code="over_budget",
        condition="has_budget",
    ),
    DiagnosticRule(
        "The plan as requested is within the cap",
        failure_condition="request_hours>cap_hours",
        message=build_text_formula(
            "The request is [over_cap:about] over the cap of ",
            ConditionalText("allocated", "[cap_units:whole] [allocation_unit]", "[cap_hours:whole] GPU-hours"),
            ". [what_fits]",
        ),
        code="over_cap",
        condition="has_cap",
    ),
]

MODULE = ModelModule([SIZING, *SCALING_COLUMNS, SCALE_SEARCH, SOLUTION], DIAGNOSTIC_RULES)
