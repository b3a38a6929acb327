"""The contingency that a benchmark would release, as the attainment range is narrower than a typical MFU's."""

from ledger.compiler import ALWAYS, ConditionalText, DiagnosticRule, Formula, ModelModule, Section, build_text_formula
from ledger.expressions.units import COUNT, GPU_HOURS, YES_NO
from ledger.model.lines.line_items import PLAN_MFU_RANGE
from ledger.model.risk.contingency import build_contingency_hours
from ledger.model.risk.percentiles import OutcomeGrid

_HOURS_FACTOR_CHANGE = "(slow_speed_achieved_stretch-slow_mfu_stretch)"
_OUTCOMES = OutcomeGrid(
    f"(slow_hours+typical_hours*{_HOURS_FACTOR_CHANGE})", f"(slow_own_hours+typical_own_hours*{_HOURS_FACTOR_CHANGE})"
)
_SUBJECT_TEXT = ConditionalText(
    "AND(mfu_is_typical,goodput_is_typical)",
    "The speed and the time lost are",
    ConditionalText("mfu_is_typical", "The speed is", "The time lost is"),
)
_BENEFIT_TEXT = ConditionalText(
    "released_hours>0",
    " A benchmark that confirmed the speed would release about [released_amount:about] [hours_unit], "
    "[released_hours/contingency_hours:percent] of the contingency.",
    ConditionalText(
        "by_confidence",
        " A benchmark would release none of the contingency.",
        " The contingency is a flat share, so a benchmark would release none of it, and it suffices in "
        "[request_confidence:percent] of outcomes.",
    ),
)

BENCHMARK_BENEFIT = Section(
    "If a benchmark confirmed the typical MFU",
    [
        Formula(
            "typical_hours",
            "Hours that it sets",
            f"SUMIF(line_speed_from,{PLAN_MFU_RANGE},line_plans_weight)",
            GPU_HOURS,
        ),
        Formula("typical_own_hours", "Those with a goodput of their own", "hours_by_mfu-typical_hours", GPU_HOURS),
        *_OUTCOMES.declare_percentile_formulas("benchmarked_hours", "mfu_is_typical"),
        Formula(
            "released_hours",
            "Contingency released",
            f"MAX(0,contingency_hours-{build_contingency_hours('subtotal_hours', 'benchmarked_hours')})",
            GPU_HOURS,
        ),
        Formula("released_amount", "In the plan's unit", "released_hours/hours_per_unit", COUNT),
        Formula(
            "any_typical", "Something is typical", "OR(mfu_is_typical,goodput_is_typical)", YES_NO, condition=ALWAYS
        ),
        Formula(
            "typical_sentence",
            "In words",
            build_text_formula(
                _SUBJECT_TEXT,
                " typical of published runs, not measured for this plan, with a range that is wide on purpose.",
                ConditionalText("AND(mfu_is_typical,has_ranges)", _BENEFIT_TEXT),
            ),
            condition="any_typical",
        ),
    ],
    condition="mfu_is_typical",
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "MFU and goodput are the plan's own",
        failure_condition="any_typical",
        message="typical_sentence",
        code="typical_values_assumed",
        level="Note",
    )
]

MODULE = ModelModule([BENCHMARK_BENEFIT], DIAGNOSTIC_RULES)
