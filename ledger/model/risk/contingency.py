"""The contingency: a fraction of the subtotal, or the GPU-hours needed to reach a confidence level."""

from ledger.compiler import (
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import accept_fraction
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import GPU_HOURS, PERCENT, YES_NO
from ledger.model.risk.percentiles import PLAN_OUTCOMES

_BASIS_TEXT = ConditionalText(
    "by_confidence",
    [
        "to reach P[ROUND(100*confidence_asked,1)]",
        ConditionalText("least_share>0", ", and at least [least_share:percent1] of the subtotal"),
    ],
    "as [share_asked:percent1] of the subtotal",
)


def build_contingency_hours(subtotal_hours: str, percentile_hours: str) -> str:
    """Return the formula for the contingency on `subtotal_hours`, in GPU-hours.

    `percentile_hours` is the formula for the GPU-hours at the requested confidence level.
    """
    return (
        f"IF(by_confidence,IF(has_ranges,MAX(least_share*{subtotal_hours},{percentile_hours}-{subtotal_hours}),0),"
        f"share_asked*{subtotal_hours})"
    )


CONTINGENCY = Section(
    "Contingency",
    [
        Input(
            "contingency_confidence",
            "Confidence",
            key="contingency.confidence",
            constraint=accept_fraction(0.5, 0.95),
            unit=PERCENT,
            note="Sizes the contingency so that the request suffices this often. Give this or a share.",
        ),
        *declare_annotations("contingency"),
        Input(
            "contingency_share",
            "Share of the subtotal",
            key="contingency.share",
            constraint=accept_fraction(0, 3),
            unit=PERCENT,
            note="A flat contingency. With both blank, the defaults on the Options sheet apply.",
        ),
    ],
    rules=[
        ValidationRule(
            input_name="contingency_share",
            violation_condition="COUNTA(contingency_confidence,contingency_share)=2",
            message="cannot be given with a confidence: keep one of the two",
            code="conflicting_values",
        ),
    ],
)


CONTINGENCY_POLICY = Section(
    "Sizing the contingency",
    [
        Formula("is_default", "No contingency was given", "COUNT(contingency_confidence,contingency_share)=0", YES_NO),
        Formula(
            "by_confidence",
            "It is sized by confidence",
            "IF(is_default,has_ranges,ISNUMBER(contingency_confidence))",
            YES_NO,
        ),
        Formula(
            "confidence_asked", "Confidence", "IF(is_default,default_confidence,N(contingency_confidence))", PERCENT
        ),
        Formula("share_asked", "Share", "IF(is_default,default_contingency,N(contingency_share))", PERCENT),
        Formula(
            "least_share",
            "Least share",
            "IF(AND(is_default,NOT(ranges_given)),default_contingency,0)",
            PERCENT,
            note="The range of an RL estimate must not take the default share from lines that have none.",
        ),
        Formula(
            "contingency_basis", "Basis", build_text_formula(_BASIS_TEXT, ConditionalText("is_default", " (default)"))
        ),
        Formula(
            "confident_hours",
            "Hours at that confidence",
            PLAN_OUTCOMES.build_percentile("confidence_asked"),
            GPU_HOURS,
            note="The percentile of the grid of outcomes.",
            report_label="hours at the confidence asked",
            condition="IF(has_ranges,by_confidence,FALSE)",
        ),
    ],
)

CONTINGENCY_HOURS = Formula(
    "contingency_hours",
    "Contingency",
    build_contingency_hours("subtotal_hours", "confident_hours"),
    GPU_HOURS,
    note='=IF(plan_ok,"Sized "&contingency_basis&".","")',
    is_headline=True,
)


DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "A confidence level has ranges to work on",
        failure_condition="NOT(has_ranges)",
        message=build_text_formula(
            "The contingency is a confidence level, but MFU and goodput have no ranges, so it buys nothing. "
            "Give ranges, or a share."
        ),
        code="confidence_without_ranges",
        condition="IF(plan_ok,by_confidence,FALSE)",
    ),
    DiagnosticRule(
        "The contingency was chosen",
        failure_condition="is_default",
        message=build_text_formula("No contingency was given, so by default it is sized ", _BASIS_TEXT, "."),
        code="default_contingency",
        level="Note",
    ),
]

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["contingency_confidence"], condition="NOT(has_ranges)", reason="the plan has no ranges", is_inline_only=True
    )
]

MODULE = ModelModule([CONTINGENCY, CONTINGENCY_POLICY], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
