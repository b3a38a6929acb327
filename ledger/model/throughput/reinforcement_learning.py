"""Reinforcement learning. FLOPs alone do not determine its time, because each step waits for its longest response."""

from dataclasses import replace

from ledger.compiler import (
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import (
    LENGTH_CONSTRAINT,
    ValueConstraint,
    accept_count,
    accept_factor,
    accept_fraction,
    accept_number,
    accept_size,
)
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import COUNT, LENGTH, NUMBER, PERCENT, RATIO, SECONDS, Unit
from ledger.model.architecture.models import lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES, RL_ESTIMATE_RANGE, join_line_columns
from ledger.model.lines.methods import build_method_condition
from ledger.model.ranges import InputRange
from ledger.model.settings import declare_setting
from ledger.model.throughput.efficiency import EXCEEDS_PEAK_MESSAGE, build_hours_share_note

IS_RL, NOT_RL = '@method="rl"', '@method<>"rl"'
ESTIMATE_ERROR_TEXT = "about one published run in five is more than a factor of two from it"
RL_SPEED = InputRange("rl_speed", "RL speed")
_REQUIRED_FOR_RL = build_method_condition("rl")
_POSITIVE_LENGTH_CONSTRAINT = LENGTH_CONSTRAINT._replace(minimum=1)

_WORKLOAD_INPUTS = [
    Input(
        "steps",
        "RL steps",
        key="steps",
        constraint=accept_count(1, 1e9),
        unit=COUNT,
        note="Each samples, then trains.",
        required=_REQUIRED_FOR_RL,
    ),
    Input(
        "samples_per_step",
        "Samples per step",
        key="samples_per_step",
        constraint=accept_size(1, 1e8),
        unit=COUNT,
        note="Prompts × responses to each, those that are discarded included.",
        required=_REQUIRED_FOR_RL,
    ),
    Input(
        "prompt_length",
        "Prompt length",
        key="prompt_length",
        constraint=_POSITIVE_LENGTH_CONSTRAINT._replace(minimum=0),
        unit=LENGTH,
        note="The mean.",
        required=_REQUIRED_FOR_RL,
    ),
    Input(
        "response_length",
        "Response length",
        key="response_length",
        constraint=_POSITIVE_LENGTH_CONSTRAINT,
        unit=LENGTH,
        note="The mean, over the whole run.",
        required=_REQUIRED_FOR_RL,
    ),
    Input(
        "max_response_length",
        "Longest response",
        key="max_response_length",
        constraint=_POSITIVE_LENGTH_CONSTRAINT,
        unit=LENGTH,
        note="The cap. Each step waits for it.",
        required=f"AND({_REQUIRED_FOR_RL},ISBLANK(@step_time))",
    ),
    Input(
        "extra_passes",
        "Extra forward passes",
        key="extra_forward_passes",
        constraint=accept_number(0, 100),
        unit=RATIO,
        note="Blank means the usual 2. It is 1 without a reference model, and 6 with a full-size critic.",
    ),
    Input(
        "step_time",
        "Measured step time",
        key="step_time",
        constraint=ValueConstraint("seconds", 0.001, 1e7),
        unit=SECONDS,
        note="Of a whole RL step, without pauses. It replaces the estimate.",
    ),
]
RL_INPUTS = [
    replace(item, visible_with=["steps"], allows_suffix=item.unit == LENGTH, width=10) for item in _WORKLOAD_INPUTS
]


def _declare_measurement_input(name: str, label: str, key: str, unit: Unit, note: str) -> Input:
    """Return the input column `name`, with the scenario key `measured_on.{key}`, for the context of a step time."""
    return Input(
        name,
        label,
        key=f"measured_on.{key}",
        constraint=accept_number(1e-9, 1e18),
        unit=unit,
        note=note,
        visible_with=[name],
        width=14,
    )


_BLANK_MEASUREMENT_NOTE = "Blank means as the row is now."
RL_MEASUREMENT_INPUTS = [
    _declare_measurement_input(
        "measured_step",
        "Step time that the next two are for",
        "step_time",
        SECONDS,
        "With another step time, they are passed over.",
    ),
    _declare_measurement_input(
        "measured_load",
        "Timed at tokens per GPU and step",
        "tokens_per_gpu_step",
        LENGTH,
        f"Samples × (prompt + response) ÷ GPUs. {_BLANK_MEASUREMENT_NOTE}",
    ),
    _declare_measurement_input(
        "measured_wait", "Timed with longest response", "max_response_length", LENGTH, _BLANK_MEASUREMENT_NOTE
    ),
]


def _build_estimated_step_seconds(tokens_per_gpu: str, max_response_length: str) -> str:
    """Return the formula for the estimated seconds per step.

    It is the compute time of `tokens_per_gpu` plus the decoding latency of `max_response_length` tokens.
    """
    return (
        f"{tokens_per_gpu}*@flops_per_token/(@peak_flops*rl_mfu)"
        f"+{max_response_length}*{lookup_model_column('layers')}*rl_layer_time"
    )


def _build_value_at_measurement(cell: str, current_value: str) -> str:
    """Return a formula for `cell` if it holds a number recorded for the row's step time, else `current_value`."""
    return f"IF(AND(ISNUMBER({cell}),OR(ISBLANK(@measured_step),@measured_step=@step_time)),{cell},{current_value})"


_IS_ACTIVE_RL = f"AND(@works=1,{IS_RL})"
_MAX_RESPONSE_LENGTH = "MAX(@max_response_length_read,@response_length_read)"
RL_COLUMNS = [
    Formula(
        "passes",
        "Extra forward passes",
        "IF(ISBLANK(@extra_passes),default_extra_passes,@extra_passes)",
        RATIO,
        condition=_IS_ACTIVE_RL,
        fallback="0",
    ),
    Formula(
        "load",
        "Tokens per GPU and step",
        "@samples_per_step*@length/@gpus",
        LENGTH,
        report_label="tokens per GPU and step",
        condition=_IS_ACTIVE_RL,
    ),
    Formula(
        "rough_seconds",
        "Estimated step",
        _build_estimated_step_seconds("@load", _MAX_RESPONSE_LENGTH),
        SECONDS,
        report_label="estimated seconds a step",
        condition=_IS_ACTIVE_RL,
    ),
    # Part of a step is decoding latency, so a measured step time scales with the estimate, not with the FLOPs.
    Formula(
        "longer_step",
        "Estimated step now, over that when it was timed",
        "@rough_seconds/("
        + _build_estimated_step_seconds(
            _build_value_at_measurement("@measured_load", "@load"),
            _build_value_at_measurement("@measured_wait", _MAX_RESPONSE_LENGTH),
        )
        + ")",
        NUMBER,
        is_explained=False,
        condition=f"AND({_IS_ACTIVE_RL},ISNUMBER(@step_time))",
        fallback="1",
    ),
    Formula(
        "compute_share",
        "Share of the estimated step that is no wait",
        f"({_build_estimated_step_seconds('@load', '0')})/@rough_seconds",
        PERCENT,
        condition=f"AND(has_cases,@works=1,{IS_RL})",
    ),
    Formula("step_seconds", "Step", "@load/@speed", SECONDS, condition=_IS_ACTIVE_RL),
]
MEASURED_RL_SPEED = "IF(@longer_step=1,@load/@step_time,@load/(@step_time*@longer_step))"
ESTIMATED_RL_MFU = "@load*@flops_per_token/@peak_flops/@rough_seconds"

RL_RULES = [
    ValidationRule(
        input_name="max_response_length",
        violation_condition=f"AND({IS_RL},ISNUMBER(@response_length_read),N(@max_response_length_read)>0,"
        "@max_response_length_read<@response_length_read)",
        message="cannot be less than the mean response length",
        code="max_length_below_mean",
    ),
    ValidationRule(
        input_name="method",
        violation_condition=f"AND({IS_RL},COUNTA(@own_mfu,@own_speed,@precision,@document_length)>0)",
        message="takes no MFU, tokens a second, precision or document length when it is rl: "
        "a measured step time replaces its estimate",
        code="inapplicable_input",
    ),
    ValidationRule(
        input_name="step_time",
        violation_condition=f"IF(@speed_from={RL_ESTIMATE_RANGE},{lookup_model_column('layers')}*peak_16_tflops=0,FALSE)",
        message="must be given, as an estimate needs the model's layers and the accelerator's 16-bit peak",
        code="step_time_required",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="step_time",
        violation_condition=f"AND({IS_RL},ISNUMBER(@step_time),N(@mfu_causal)>1)",
        message=f"{EXCEEDS_PEAK_MESSAGE}: check the samples, the lengths and the GPUs",
        code="speed_exceeds_peak",
        is_deferred=True,
    ),
]


_HAS_MEASURED_STEP = f"AND({IS_RL},@speed_from<>{RL_ESTIMATE_RANGE})"


def declare_unused_rl_rules(table_name: str) -> list[UnusedInputRule]:
    """Return the unused-input rules that concern reinforcement learning, for the line table `table_name`."""

    def qualify_names(*names: str) -> list[str]:
        return [f"{table_name}_{name}" for name in names]

    return [
        UnusedInputRule(
            qualify_names(*(item.name for item in RL_INPUTS)),
            condition=NOT_RL,
            reason="the method is not rl",
            label="What is given for RL",
        ),
        UnusedInputRule(
            qualify_names("tokens", "sequence_length"),
            condition=IS_RL,
            reason="for RL they follow from its steps, samples and lengths",
            label="The entry for tokens or sequence length",
        ),
        UnusedInputRule(
            qualify_names("extra_passes"),
            condition=_HAS_MEASURED_STEP,
            reason="with a measured step time it moves the FLOPs, not the hours",
        ),
        UnusedInputRule(
            qualify_names(*(item.name for item in RL_MEASUREMENT_INPUTS)),
            condition=f"OR({NOT_RL},ISBLANK(@step_time),AND(ISNUMBER(@measured_step),@measured_step<>@step_time))",
            reason="it is not for this step time",
            label="What a step was timed at",
            is_inline_only=True,
        ),
        UnusedInputRule(
            qualify_names("measured_step"),
            condition="@measured_step=@step_time",
            reason="it only tells when another step time is typed",
            is_inline_only=True,
        ),
    ]


def _declare_speed_factor_input(suffix: str, default: float, note: str, note_formula: str = "") -> Input:
    """Return the input for the "low", "base" or "high" (`suffix`) RL speed, as a multiple of the estimated speed."""
    return Input(
        f"rl_speed_{suffix}",
        f"RL speed, {suffix}",
        key=f"rl_speed.{suffix}",
        constraint=accept_factor(0.01, 10),
        unit=PERCENT,
        note=note,
        required=True,
        default=default,
        note_formula=note_formula,
    )


RL_ESTIMATE_INPUTS = Section(
    "The estimate for reinforcement learning",
    [
        declare_setting(
            "rl_mfu",
            "MFU of its passes",
            accept_fraction(0.001, 1),
            PERCENT,
            0.15,
            "Of the 16-bit peak, by the causal count.",
        ),
        declare_setting(
            "rl_layer_time",
            "Time of one token in one layer",
            ValueConstraint("seconds", 0, 1),
            SECONDS,
            0.0005,
            "While a step waits for its longest response.",
        ),
        Input(
            "default_extra_passes",
            "Usual extra forward passes",
            key="settings.rl_extra_forward_passes",
            constraint=accept_number(0, 100),
            unit=RATIO,
            note="For a line that gives none: the old policy's and the reference model's.",
            required=True,
            default=2.0,
        ),
        _declare_speed_factor_input("low", 0.25, "The worst that is plausible."),
        _declare_speed_factor_input(
            "base",
            1.0,
            "The speed of an RL line with no step time, over its estimate.",
            build_hours_share_note("hours_by_rl_speed"),
        ),
        *declare_annotations("rl_speed"),
        _declare_speed_factor_input("high", 2.0, "The best that is plausible."),
    ],
    rules=[RL_SPEED.order_rule],
)

RL_ESTIMATE_BOUNDS = Section(
    "Range of the estimate for reinforcement learning", RL_SPEED.declare_formulas(), condition="inputs_ok"
)

DIAGNOSTIC_RULES = [
    RL_SPEED.declare_range_diagnostic("RL speed"),
    DiagnosticRule(
        "Each RL step was timed",
        failure_condition="hours_by_rl_speed>0",
        message=build_text_formula(
            "Reinforcement learning, [hours_by_rl_speed/subtotal_hours:percent1] of the hours, is a rough estimate: "
            f"{ESTIMATE_ERROR_TEXT}. The percentiles take its speed "
            "from [rl_speed_floor:percent] to [rl_speed_ceiling:percent]. Time a few steps, and give step_time."
        ),
        code="rl_speed_estimated",
        level="Note",
        condition=f"IF(plan_ok,COUNT({join_line_columns('load')})>0,FALSE)",
    ),
]
UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["rl_mfu", "rl_layer_time", *RL_SPEED.input_names],
        condition="hours_by_rl_speed=0",
        reason="no RL line is without a step time",
        label="The estimate for reinforcement learning",
    ),
    UnusedInputRule(
        ["default_extra_passes"],
        condition="+".join(f'SUMPRODUCT(({name}_load<>"")*({name}_extra_passes=""))' for name in LINE_TABLES) + "=0",
        reason="no RL line leaves its own blank",
    ),
]

MODULE = ModelModule([RL_ESTIMATE_INPUTS, RL_ESTIMATE_BOUNDS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
