"""Attainment: the fraction of a line-specific speed or goodput that the run achieves.

Such lines cannot reuse the plan's range: a lower base MFU would then narrow their downside and reduce the request.
"""

from typing import Any

from ledger.compiler import Formula, Input, ModelModule, Section, UnusedInputRule
from ledger.compiler.constraints import accept_factor
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import PERCENT, YES_NO
from ledger.model.ranges import InputRange
from ledger.model.throughput.efficiency import GOODPUT, MFU, build_hours_share_note

SPEED_ACHIEVED = InputRange("speed_achieved", "Speed achieved")
GOODPUT_ACHIEVED = InputRange("goodput_achieved", "Goodput achieved")
_BOUND_CONSTRAINT = accept_factor(0.01, 3)


def _declare_range_inputs(input_range: InputRange, max_base: float, base_note: str, plan_quantity: str) -> list[Input]:
    """Return the low, base, annotation and high inputs of `input_range`. The base accepts factors up to `max_base`.

    `plan_quantity` is the label of the corresponding plan-level input, for the low input's note.
    """

    def declare_input(suffix: str, **fields: Any) -> Input:
        return Input(
            f"{input_range.name}_{suffix}",
            f"{input_range.label}, {suffix}",
            key=f"{input_range.name}.{suffix}",
            unit=PERCENT,
            **fields,
        )

    return [
        declare_input(
            "low",
            constraint=_BOUND_CONSTRAINT,
            note=f"Blank takes the default, or no range if the plan's {plan_quantity} is one number.",
        ),
        declare_input(
            "base",
            constraint=accept_factor(0.01, max_base),
            note=base_note,
            required=True,
            default=1.0,
            note_formula=build_hours_share_note(f"hours_by_{input_range.name}"),
        ),
        *declare_annotations(input_range.name),
        declare_input("high", constraint=_BOUND_CONSTRAINT, note="The best that is plausible."),
    ]


def _declare_range_formulas(input_range: InputRange, plan_range: InputRange, default_high: str) -> list[Formula]:
    """Return the bound formulas of `input_range`. `default_high` is the formula for a blank high bound.

    If both bounds are blank and `plan_range` is a single number, the bounds equal the base.
    """
    name, has_range = input_range.name, f"{input_range.name}_ranged"
    return [
        Formula(
            has_range,
            f"{input_range.label} has a range",
            f"OR(NOT(ISNUMBER({plan_range.name}_base)),COUNTA({plan_range.name}_low,{name}_low,{name}_high)>0)",
            YES_NO,
        ),
        *input_range.declare_formulas(
            default_low=f"IF({has_range},MIN(default_achieved_low,{name}_high),{name}_base)",
            default_high=f"IF({has_range},MAX({default_high},{name}_from),{name}_base)",
        ),
    ]


def _declare_unused_range_rules(input_range: InputRange, default_high: str, reason: str) -> list[UnusedInputRule]:
    """Return the rules that report `input_range` as unused, with `reason`, when it determines no hours.

    The report is inline only while the inputs have their defaults, of which `default_high` is the high bound's.
    """
    base, low, high = input_range.input_names
    is_unused = f"hours_by_{input_range.name}=0"
    is_changed = (
        f"OR({base}<>1,AND(ISNUMBER({low}),{low}<>default_achieved_low),AND(ISNUMBER({high}),{high}<>{default_high}))"
    )
    return [
        UnusedInputRule(
            input_range.input_names,
            condition=f"AND({is_unused},{is_changed})",
            reason=reason,
            label=f"{input_range.label} ({input_range.name})",
        ),
        UnusedInputRule(
            input_range.input_names,
            condition=is_unused,
            reason=reason,
            label=f"{input_range.label}, as by default",
            is_inline_only=True,
        ),
    ]


ATTAINMENT = Section(
    "How much of a line's own speed or goodput is achieved",
    [
        *_declare_range_inputs(
            SPEED_ACHIEVED,
            2,
            "The share that the run reaches of a benchmark, a measured speed or a line's own single MFU.",
            "MFU",
        ),
        *_declare_range_inputs(
            GOODPUT_ACHIEVED, 1, "The share that the run reaches of a line's own goodput.", "goodput"
        ),
    ],
    rules=[SPEED_ACHIEVED.order_rule, GOODPUT_ACHIEVED.order_rule],
)

RANGES = Section(
    "Ranges of what is achieved",
    [
        *_declare_range_formulas(SPEED_ACHIEVED, MFU, "default_achieved_high"),
        *_declare_range_formulas(GOODPUT_ACHIEVED, GOODPUT, "1"),
    ],
    condition="inputs_ok",
)

DIAGNOSTIC_RULES = [
    SPEED_ACHIEVED.declare_range_diagnostic("speed achieved"),
    GOODPUT_ACHIEVED.declare_range_diagnostic("goodput achieved"),
]
UNUSED_INPUT_RULES = [
    *_declare_unused_range_rules(
        SPEED_ACHIEVED, "default_achieved_high", "no line has a benchmark, or one speed of its own without a range"
    ),
    *_declare_unused_range_rules(GOODPUT_ACHIEVED, "1", "no line has a goodput of its own"),
]

MODULE = ModelModule([ATTAINMENT, RANGES], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
