"""Columns and rules for runs of a model on a token count, shared by phases and by overheads given in tokens."""

from collections.abc import Callable
from dataclasses import replace

from ledger.compiler import ConditionalText, Formula, Input, UnusedInputRule, ValidationRule, build_text_formula
from ledger.compiler.constraints import LENGTH_CONSTRAINT, accept_count
from ledger.compiler.text_formulas import TextTemplate
from ledger.expressions.units import (
    COUNT,
    FLOPS,
    FLOPS_PER_TOKEN,
    GPU_HOURS,
    GPUS,
    LENGTH,
    PARAMETERS,
    PERCENT,
    SCIENTIFIC,
    SPEED,
    TFLOPS,
    TOKENS,
)
from ledger.model.architecture.attention import MAX_LENGTH_WITHOUT_ATTENTION, declare_attention_columns
from ledger.model.architecture.models import KNOWN_MODEL_RULE, lookup_model_column
from ledger.model.architecture.shape import TOKEN_COUNT_CONSTRAINT
from ledger.model.hardware.accelerators import lookup_peak_tflops
from ledger.model.hardware.cluster import GPU_COUNT_CONSTRAINT, PRECISION_CONSTRAINT
from ledger.model.lines.line_items import ACHIEVED_RANGE, PLAN_MFU_RANGE, RL_ESTIMATE_RANGE
from ledger.model.lines.methods import (
    KNOWN_TEACHER_RULE,
    METHOD_COLUMNS,
    METHOD_TITLE,
    build_method_condition,
    declare_unused_teacher_rule,
    select_by_method,
)
from ledger.model.throughput.benchmarks import FITTED_SPEED_COLUMNS
from ledger.model.throughput.efficiency import EXCEEDS_PEAK_MESSAGE, GOODPUT_CONSTRAINT
from ledger.model.throughput.line_speeds import RANGE_COLUMNS, RANGE_RULES
from ledger.model.throughput.measurement_context import LINE_MEASUREMENT_INPUTS
from ledger.model.throughput.reinforcement_learning import (
    ESTIMATED_RL_MFU,
    IS_RL,
    NOT_RL,
    RL_COLUMNS,
    RL_RULES,
    declare_unused_rl_rules,
)
from ledger.model.throughput.throughput_transfer import LINE_TRANSFER_COLUMNS, LINE_TRANSFER_RULES
from ledger.model.throughput.typical_mfu import PEAK_16_BIT_RULE, USES_TYPICAL_MFU, declare_typical_mfu_columns

HAS_WORK = "@works=1"
# Maps (column name, row formula) to the column's final formula, so that an overhead can inherit a phase's value.
FormulaSource = Callable[[str, str], str]

RUN_TOKENS = Input(
    "tokens",
    "Tokens",
    key="tokens",
    constraint=TOKEN_COUNT_CONSTRAINT,
    unit=TOKENS,
    note="Of one run, such as 2.5T or 200B.",
    allows_suffix=True,
    width=13,
)
SEQUENCE_LENGTH = Input(
    "sequence_length",
    "Sequence length",
    key="sequence_length",
    constraint=LENGTH_CONSTRAINT,
    unit=LENGTH,
    note="Tokens in one training sequence. 8k is 8,192.",
    allows_suffix=True,
    width=11,
)
RUN_COUNT = Input(
    "runs", "Runs", key="runs", constraint=accept_count(1, 1e7), unit=COUNT, note="Blank means one.", width=8
)
RUN_GPUS = Input(
    "gpus",
    "GPUs per run",
    key="gpus",
    constraint=GPU_COUNT_CONSTRAINT,
    unit=GPUS,
    note="RL needs it, for both pools if they are separate. Otherwise blank uses the whole cluster.",
    required=build_method_condition("rl"),
    width=9,
)
LINE_OVERRIDE_INPUTS = [
    Input(
        "precision",
        "Own precision",
        key="precision",
        constraint=PRECISION_CONSTRAINT,
        note="Another precision needs its own MFU or speed.",
        width=10,
    ),
    Input(
        "document_length",
        "Document length",
        key="document_length",
        constraint=LENGTH_CONSTRAINT._replace(minimum=1),
        unit=LENGTH,
        note="For packing with document masks: the token-weighted mean length.",
        allows_suffix=True,
        width=11,
    ),
    Input(
        "own_goodput",
        "Own goodput",
        key="goodput",
        constraint=GOODPUT_CONSTRAINT,
        unit=PERCENT,
        note="Blank takes the plan's. Its range is that of the goodput achieved, on the Options sheet.",
        width=10,
    ),
]

_PRECISION = "IF(ISBLANK(@precision),precision,@precision)"
_HAS_OTHER_PRECISION = "AND(ISTEXT(@precision),@precision<>precision)"
_LINE_PEAK_TFLOPS = f"IF(ISBLANK(@precision),peak_tflops,{lookup_peak_tflops('@precision')})"
_STATED_MFU = (
    "IF(ISNUMBER(@carried_speed),@carried_speed*@flops_per_token/@peak_flops,"
    f"IF(ISNUMBER(@own_mfu),@own_mfu,IF({IS_RL},{ESTIMATED_RL_MFU},@shared_mfu)))"
)
_ATTAINMENT_FACTOR = (
    f"IF(@speed_from={ACHIEVED_RANGE},speed_achieved_base,IF(@speed_from={RL_ESTIMATE_RANGE},rl_speed_base,1))"
)
RUN_GPU_HOURS = "@compute_hours/@goodput"


def _build_flops_per_token(attention_column: str) -> str:
    """Return the formula for FLOPs per token by the row's method. An empty `attention_column` omits attention."""
    model_attention, teacher_attention = (
        f"+@{prefix}{attention_column}" if attention_column else "" for prefix in ("", "teacher_")
    )
    teacher_flops = f"({lookup_model_column('weight_flops', '@teacher_row')}{teacher_attention})"
    return select_by_method("flops", F=f"(@weight_flops{model_attention})", W="@weight_flops", T=teacher_flops)


def build_mfu(attention_column: str) -> str:
    """Return the formula for the row's MFU with the attention FLOPs in `attention_column`, or none if it is empty."""
    return f"@speed*{_build_flops_per_token(attention_column)}/@peak_flops"


def declare_run_columns(
    resolve_formula: FormulaSource = lambda _, formula: formula, fallback_parameter_count: str = "0"
) -> dict[str, Formula]:
    """Return the columns, keyed by name, that derive a row's ideal GPU-hours (before goodput) from its inputs.

    `resolve_formula(column_name, row_formula)` returns the formula of each inheritable column.
    `fallback_parameter_count` is the formula for the size of a row that has no model.
    """
    has_model, has_teacher = f"AND({HAS_WORK},@model_row>0)", "@teacher_row>0"
    columns = [
        *METHOD_COLUMNS,
        Formula("model_name", "Its model's name", lookup_model_column("name"), condition="@model_row>0"),
        Formula(
            "length",
            "Length counted",
            f"IF({IS_RL},@prompt_length_read+@response_length_read,N(@sequence_length_read))",
            LENGTH,
            report_label="length",
        ),
        Formula(
            "run_tokens",
            "Tokens of one run",
            f"IF({IS_RL},@steps*@samples_per_step*@length,@tokens_read)",
            TOKENS,
            report_label="tokens",
        ),
        Formula("counted_tokens", "Tokens of all runs", "MAX(1,@runs)*@run_tokens", TOKENS, report_label="tokens"),
        Formula(
            "work_key",
            "Model, method, precision and length",
            f"((@model_row*10+@method_number)*10+MATCH({_PRECISION},peak_precision,0))*1E10+@length",
            SCIENTIFIC,
        ),
        Formula("convention", "Attention convention", f'IF({IS_RL},"causal",convention)'),
        Formula(
            "span",
            "Tokens attended over",
            resolve_formula("span", "MIN(@length,@document_length_read)"),
            LENGTH,
            report_label="length",
            fallback="0",
        ),
        Formula(
            "all_parameters",
            "Its model's size",
            f"IF(@model_row>0,{lookup_model_column('parameters')},{fallback_parameter_count})",
            PARAMETERS,
        ),
        Formula(
            "weight_flops",
            "Blocks and logits",
            f"IF(@model_row>0,{lookup_model_column('weight_flops')},6*{fallback_parameter_count})",
            FLOPS_PER_TOKEN,
            report_label="weight FLOPs per token",
        ),
        *declare_attention_columns(has_model, convention="@convention"),
        Formula(
            "model_flops",
            "To train its model",
            "@weight_flops+@attention_flops",
            FLOPS_PER_TOKEN,
            report_label="training FLOPs per token",
        ),
        *declare_attention_columns(has_teacher, "teacher"),
        Formula(
            "teacher_flops",
            "To train its teacher",
            f"{lookup_model_column('weight_flops', '@teacher_row')}+@teacher_attention_flops",
            FLOPS_PER_TOKEN,
            condition=has_teacher,
            fallback="0",
        ),
        Formula(
            "flops_per_token",
            "By its method",
            _build_flops_per_token("attention_flops"),
            FLOPS_PER_TOKEN,
            report_label="FLOPs per token",
        ),
        Formula(
            "flops",
            "All runs",
            # The common case references the input cell directly, so that an auditor can trace it.
            f"IF(AND(ISNUMBER(@tokens),ISBLANK(@runs),{NOT_RL}),@tokens,@counted_tokens)*@flops_per_token",
            FLOPS,
            condition=f"AND(plan_ok,{HAS_WORK})",
            report_label="FLOPs",
        ),
        Formula(
            "peak_tflops",
            "Dense peak",
            f"IF(AND({IS_RL},peak_16_tflops>0),peak_16_tflops,{_LINE_PEAK_TFLOPS})",
            TFLOPS,
            report_label="dense peak in TFLOP/s",
        ),
        Formula("peak_flops", "Dense peak a second", "@peak_tflops*1E12", FLOPS, report_label="dense peak"),
        *RL_COLUMNS,
        *LINE_TRANSFER_COLUMNS,
        Formula("has_own_speed", "Has a speed of its own", "MIN(1,COUNT(@own_mfu,@stated_speed))", COUNT),
        Formula(
            "shares_speed",
            "Takes the plan's MFU or benchmarks",
            resolve_formula("shares_speed", f"IF({IS_RL},0,1-@has_own_speed)"),
            COUNT,
            fallback="0",
        ),
        *declare_typical_mfu_columns(_PRECISION, _build_flops_per_token("causal_attention")),
        *FITTED_SPEED_COLUMNS,
        Formula(
            "mfu",
            "MFU used",
            resolve_formula("mfu", f"{_STATED_MFU}*{_ATTAINMENT_FACTOR}"),
            PERCENT,
            report_label="MFU",
            width=9,
        ),
        Formula("speed", "Speed", "@mfu*@peak_flops/@flops_per_token", SPEED),
        Formula("mfu_causal", "MFU, causal count", build_mfu("causal_attention"), PERCENT),
        Formula(
            "goodput",
            "Goodput",
            resolve_formula("goodput", "IF(ISBLANK(@own_goodput),goodput_level,@own_goodput*goodput_achieved_base)"),
            PERCENT,
        ),
        Formula("cluster", "GPUs used", "IF(ISBLANK(@gpus),gpus,@gpus)", GPUS, report_label="GPUs"),
        Formula(
            "compute_hours",
            "Without lost time",
            "@flops/(@peak_flops*@mfu*3600)",
            GPU_HOURS,
            condition=f"AND(plan_ok,{HAS_WORK})",
            report_label="compute hours",
        ),
        *RANGE_COLUMNS,
        Formula(
            "other_length",
            "Was measured at another length",
            "IF(AND(COUNT(@own_speed,@measured_length)=2,@measured_length<>@length),1,0)",
            COUNT,
        ),
        Formula(
            "subject",
            "Its method and model, unless both are plain",
            build_text_formula(
                ConditionalText("@method_number>1", f"[{METHOD_TITLE}]"),
                ConditionalText(
                    "AND(@model_row>0,model_count>1)",
                    [
                        ConditionalText("@method_number>1", ConditionalText('@method="generate"', " with ", " of ")),
                        "[@model_name]",
                    ],
                ),
                ConditionalText(has_teacher, f" from [{lookup_model_column('name', '@teacher_row')}]"),
            ),
        ),
    ]
    return {column.name: replace(column, condition=column.condition or HAS_WORK) for column in columns}


def build_basis_text(token_detail: TextTemplate, *suffixes: TextTemplate) -> TextTemplate:
    """Return the text template that explains how the row's hours are derived, followed by `suffixes`.

    `token_detail` follows the token count, and states the sequence length or model size.
    """
    rl_text: TextTemplate = [
        "[@steps:whole] steps of [@step_seconds:tenths] s",
        ConditionalText(f"@speed_from={RL_ESTIMATE_RANGE}", " (a rough estimate)"),
        " on [@gpus:whole] GPUs",
    ]
    typical_suffix = ConditionalText(f"AND(ISTEXT(mfu_base),@speed_from={PLAN_MFU_RANGE})", " (typical)")
    return [
        ConditionalText('@subject<>""', "[@subject]: "),
        ConditionalText("N(@runs)>1", "[@runs:whole] × "),
        ConditionalText(
            IS_RL, rl_text, ["[@run_tokens:billions] tokens", token_detail, ", [@mfu:percent1] MFU", typical_suffix]
        ),
        ", [@goodput:percent] goodput",
        *suffixes,
    ]


_USES_SHARED_SPEED = "N(@shares_speed)=1"
RUN_RULES = [
    KNOWN_MODEL_RULE,
    KNOWN_TEACHER_RULE,
    *RL_RULES,
    *LINE_TRANSFER_RULES,
    *RANGE_RULES,
    PEAK_16_BIT_RULE,
    ValidationRule(
        input_name="sequence_length",
        violation_condition=f"IF(AND({HAS_WORK},@model_row>0,{NOT_RL}),"
        f'AND({lookup_model_column("layers")}=0,attention<>"none",@length>{MAX_LENGTH_WITHOUT_ATTENTION}),FALSE)',
        message=f"is over {MAX_LENGTH_WITHOUT_ATTENTION:,}, where attention matters: "
        "give the model's layers and width, or set attention to none",
        code="model_shape_required",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="own_speed",
        violation_condition=f'AND(@method="generate",OR({_USES_SHARED_SPEED},IF(ISNUMBER(@own_speed),@method_then<>@method_number,ISNUMBER(@own_mfu))))',
        message="must be measured in generation, whose published MFU runs from 0.5% to 14%",
        code="generation_speed_required",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="precision",
        violation_condition=f"AND({_HAS_OTHER_PRECISION},{_USES_SHARED_SPEED},NOT({USES_TYPICAL_MFU}))",
        message="differs from the plan's, so the line needs its own MFU or measured speed",
        code="precision_requires_speed",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="precision",
        violation_condition=f"AND({_HAS_OTHER_PRECISION},{lookup_peak_tflops('@precision')}<=0)",
        message="has no dense peak on this accelerator",
        code="unsupported_precision",
    ),
    ValidationRule(
        input_name="own_speed",
        violation_condition="AND(ISNUMBER(@own_speed),N(@mfu_causal)>1)",
        message=f"{EXCEEDS_PEAK_MESSAGE}: is it for one GPU?",
        code="speed_exceeds_peak",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="own_mfu",
        violation_condition="AND(ISBLANK(@own_speed),ISNUMBER(@own_mfu),N(@mfu_causal)>1)",
        message=f"{EXCEEDS_PEAK_MESSAGE}: check the attention convention",
        code="speed_exceeds_peak",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="sequence_length",
        violation_condition=f"AND({_USES_SHARED_SPEED},N(@mfu_causal)>1)",
        message=f"with the plan's MFU or benchmarks {EXCEEDS_PEAK_MESSAGE}: give this line its own speed",
        code="speed_exceeds_peak",
        is_deferred=True,
    ),
]


_FLOPS_PER_KEY = f"{lookup_model_column('global_key_flops')}+{lookup_model_column('local_key_flops')}"


def declare_unused_run_rules(table_name: str) -> list[UnusedInputRule]:
    """Return the unused-input rules for the run columns of the line table `table_name`."""

    def qualify_names(*names: str) -> list[str]:
        return [f"{table_name}_{name}" for name in names]

    return [
        UnusedInputRule(
            qualify_names("own_mfu", "mfu_low", "mfu_high"),
            condition="ISNUMBER(@own_speed)",
            reason="its measured speed replaces it",
            label="Own MFU",
        ),
        UnusedInputRule(
            qualify_names(*(item.name for item in LINE_MEASUREMENT_INPUTS)),
            condition="NOT(ISNUMBER(@stated_speed))",
            reason="it has no measured speed",
            label="“Measured on”",
        ),
        UnusedInputRule(
            qualify_names("measured_length", "measured_method"),
            condition=f"AND({IS_RL},ISNUMBER(@stated_speed))",
            reason="a step time has neither",
            label="The length or method measured",
        ),
        UnusedInputRule(
            qualify_names("measured_on_teacher"),
            condition='AND(ISNUMBER(@stated_speed),@teacher_then="")',
            reason="the speed is not of distillation",
        ),
        UnusedInputRule(
            qualify_names("document_length"),
            condition=f"IF(@model_row=0,TRUE,OR({_FLOPS_PER_KEY}=0,@document_length_read>@length))",
            reason="it shortens attention only when it is under the sequence length, "
            "and the model's attention is counted",
        ),
        declare_unused_teacher_rule(table_name),
        *declare_unused_rl_rules(table_name),
    ]
