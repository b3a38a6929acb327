"""The plan-level MFU and goodput, and their ranges."""

from ledger.compiler import (
    ConditionalText,
    Formula,
    Input,
    ModelModule,
    Section,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import accept_choice, accept_fraction, accept_number
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import PERCENT
from ledger.model.architecture.attention import CONVENTIONS
from ledger.model.ranges import TYPICAL, InputRange

GOODPUT_CONSTRAINT = accept_fraction(0.01, 1)
SPEED_CONSTRAINT = accept_number(0.01, 1e9)
EXCEEDS_PEAK_MESSAGE = "implies more than 100% MFU by the causal count"
MFU = InputRange("mfu", "MFU", typical_share_range="mfu_of_typical", typical_reference="first_typical_mfu")
GOODPUT = InputRange(
    "goodput", "Goodput", typical_share_range="goodput_of_ceiling", typical_reference="failure_ceiling"
)


def build_hours_share_note(gpu_hours: str) -> str:
    """Return a note formula that shows `gpu_hours` as a share of the subtotal, for inputs that only some lines use."""
    return build_text_formula(ConditionalText("plan_ok", f"Sets [{gpu_hours}/subtotal_hours:percent] of the hours. "))


def _declare_range_inputs(input_range: InputRange, note: str, required: bool | str) -> list[Input]:
    """Return the low, base, annotation and high inputs of `input_range`. `note` and `required` apply to the base."""

    def declare_input(suffix: str, note: str, required: bool | str, note_formula: str = "") -> Input:
        return Input(
            f"{input_range.name}_{suffix}",
            f"{input_range.label}, {suffix}",
            key=f"{input_range.name}.{suffix}",
            constraint=GOODPUT_CONSTRAINT._replace(keyword=TYPICAL),
            unit=PERCENT,
            note=note,
            required=required,
            note_formula=note_formula,
        )

    name, share_note = input_range.name, build_hours_share_note(f"hours_by_{input_range.name}")
    values_template = f"[{input_range.base}:percent1], from [{name}_floor:percent1] to [{name}_ceiling:percent1]. "
    typical_note = build_text_formula(
        ConditionalText(f"{name}_is_typical", ["In the first line: " * (input_range is MFU), values_template])
    )
    return [
        declare_input(
            "low",
            "The worst that is plausible. Leave low and high blank for no range.",
            f"COUNTA({input_range.name}_high)>0",
        ),
        declare_input(
            "base", f"{note} With nothing measured, type {TYPICAL}.", required, f"{typical_note}&{share_note}"
        ),
        *declare_annotations(input_range.name),
        declare_input("high", "The best that is plausible.", f"COUNTA({input_range.name}_low)>0"),
    ]


EFFICIENCY = Section(
    "Efficiency",
    [
        *_declare_range_inputs(
            MFU,
            "Model FLOPs utilisation: the share of the dense peak that a running job turns to use.",
            required="COUNTA(mfu_low,mfu_high)>0",
        ),
        Input(
            "attention",
            "Attention convention",
            key="attention",
            constraint=accept_choice(*CONVENTIONS),
            note="How the MFU figures count attention: full (PaLM, torchtitan), causal (Megatron-LM) or none (6ND).",
            required="any_shape",
        ),
        *_declare_range_inputs(
            GOODPUT, "The share of reserved time that makes progress, after failures and pauses.", required=True
        ),
        Input(
            "recompute",
            "Activation recompute",
            key="recompute",
            constraint=accept_choice("none", "full"),
            note="Changes the HFU shown, never the budget.",
            required=True,
            default="none",
        ),
    ],
    rules=[
        MFU.order_rule,
        GOODPUT.order_rule,
        ValidationRule(
            input_name="mfu_base",
            violation_condition='AND(ISBLANK(mfu_base),COUNTIF(phase_speed_from,"MFU")+COUNTIF(overhead_speed_from,"MFU")>0)',
            message="must be given, as some line has no other speed",
            code="missing_value",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="attention",
            violation_condition='AND(NOT(any_shape),OR(attention="full",attention="causal"))',
            message="can only be none without the model's layers and width",
            code="model_shape_required",
        ),
    ],
)


RANGES = Section(
    "Ranges",
    [
        Formula("convention", "Attention convention", 'IF(ISBLANK(attention),"none",LOWER(attention))'),
        *MFU.declare_formulas(),
        *GOODPUT.declare_formulas(),
    ],
    condition="inputs_ok",
)

DIAGNOSTIC_RULES = [MFU.declare_range_diagnostic("MFU"), GOODPUT.declare_range_diagnostic("goodput")]
_SPEED_ACHIEVED_HAS_NO_RANGE = "AND(hours_by_speed_achieved>0,NOT(speed_achieved_ranged))"


def _declare_unused_bound_rules(input_range: InputRange) -> list[UnusedInputRule]:
    """Return the rules that report the low and high inputs of `input_range` as unused when its base is `typical`."""
    base, *bound_names = input_range.input_names
    label, reason = (
        f"The low and high of {input_range.name}",
        f"{TYPICAL} has a range of its own, under settings.{input_range.typical_share_range}",
    )
    return [
        UnusedInputRule(
            bound_names,
            condition=f"ISTEXT({base})",
            reason="it holds the range for when a number is typed as the base",
            label=label,
            is_inline_only=True,
        ),
        UnusedInputRule(
            bound_names, condition=f"AND(ISTEXT({base}),COUNT({','.join(bound_names)})>0)", reason=reason, label=label
        ),
    ]


UNUSED_INPUT_RULES = [
    *_declare_unused_bound_rules(MFU),
    *_declare_unused_bound_rules(GOODPUT),
    UnusedInputRule(
        MFU.input_names,
        condition=f"AND(hours_by_mfu=0,{_SPEED_ACHIEVED_HAS_NO_RANGE})",
        reason="it sets no line's speed, but as one number it leaves the speed achieved without a range",
        label="The value of the plan's MFU (mfu)",
    ),
    UnusedInputRule(
        MFU.input_names,
        condition=f"AND(hours_by_mfu=0,NOT({_SPEED_ACHIEVED_HAS_NO_RANGE}))",
        reason="every line has a speed of its own or from the benchmarks",
        label="The plan's MFU (mfu)",
    ),
    UnusedInputRule(
        GOODPUT.input_names,
        condition="hours_by_goodput=0",
        reason="every line has a goodput of its own",
        label="The plan's goodput",
    ),
]

MODULE = ModelModule([EFFICIENCY, RANGES], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
