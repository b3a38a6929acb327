"""The phases table: the plan's main training runs."""

from dataclasses import replace

from ledger.compiler import Formula, Input, ModelModule, Table, UnusedInputRule, build_text_formula
from ledger.compiler.constraints import TEXT_CONSTRAINT
from ledger.compiler.declarations import declare_annotations, mark_optional
from ledger.expressions.units import COUNT, DAYS, FLOPS, FLOPS_PER_TOKEN, GPU_HOURS, PERCENT, PETAFLOP_DAYS
from ledger.model.architecture.models import MODEL_INPUT, declare_model_row, lookup_model_column
from ledger.model.lines.line_items import (
    COST,
    INCLUDE,
    IS_INCLUDED,
    OWNER_INPUT,
    OWNER_SUFFIX,
    STAGE,
    STAGE_RULES,
    build_line_days,
    declare_attribute_columns,
    declare_order_columns,
)
from ledger.model.lines.methods import METHOD, TEACHER, build_method_condition
from ledger.model.throughput.line_speeds import LINE_MFU_INPUT, LINE_SPEED_INPUT, RANGE_BOUND_INPUTS, RUN_ATTRIBUTES
from ledger.model.throughput.measurement_context import LINE_MEASUREMENT_INPUTS
from ledger.model.throughput.reinforcement_learning import IS_RL, NOT_RL, RL_INPUTS, RL_MEASUREMENT_INPUTS
from ledger.model.workload.runs import (
    LINE_OVERRIDE_INPUTS,
    RUN_COUNT,
    RUN_GPU_HOURS,
    RUN_GPUS,
    RUN_RULES,
    RUN_TOKENS,
    SEQUENCE_LENGTH,
    build_basis_text,
    build_mfu,
    declare_run_columns,
    declare_unused_run_rules,
)

_RUN_COLUMNS = declare_run_columns()
_REQUIRED_UNLESS_RL = f"NOT({build_method_condition('rl')})"
_RECOMPUTE_FRACTION = 'IF(AND(recompute="full",@method<>"generate"),@forward_flops_per_token/@flops_per_token,0)'

PHASES = Table(
    "phase",
    "Phases",
    [
        Input(
            "name",
            "Phase",
            key="name",
            constraint=TEXT_CONSTRAINT,
            note="Phases run in the order of their rows.",
            width=30,
        ),
        STAGE,
        MODEL_INPUT,
        METHOD,
        TEACHER,
        *mark_optional(RUN_COUNT),
        replace(RUN_TOKENS, required=_REQUIRED_UNLESS_RL),
        replace(SEQUENCE_LENGTH, required=_REQUIRED_UNLESS_RL),
        replace(_RUN_COLUMNS.pop("flops"), label="Training", report_label="training FLOPs"),
        _RUN_COLUMNS.pop("mfu"),
        _RUN_COLUMNS.pop("compute_hours"),
        replace(_RUN_COLUMNS.pop("goodput"), width=9),
        Formula("gpu_hours", "GPU-hours", RUN_GPU_HOURS, GPU_HOURS, condition=IS_INCLUDED, width=13),
        COST,
        Formula("days", "Days", build_line_days("@gpu_hours"), DAYS, condition=IS_INCLUDED, width=9),
        INCLUDE,
        LINE_MFU_INPUT,
        LINE_SPEED_INPUT,
        RUN_GPUS,
        *LINE_OVERRIDE_INPUTS,
        *RL_INPUTS,
        *LINE_MEASUREMENT_INPUTS,
        *RL_MEASUREMENT_INPUTS,
        *RANGE_BOUND_INPUTS,
        OWNER_INPUT,
        *declare_annotations(),
    ],
    working_columns=[
        Formula("number", "Order", "SUM(upto.on)", COUNT, fallback="0"),
        Formula("label", "Label", 'IF(ISBLANK(@name),"Phase "&@number,@name&"")', width=30),
        Formula("works", "Runs a model", "1", COUNT),
        declare_model_row(),
        *declare_order_columns(group="1", chain="MATCH(@model_row,phase_model_row,0)"),
        *_RUN_COLUMNS.values(),
        Formula("forward_flops_per_token", "Forward", "@model_flops/3", FLOPS_PER_TOKEN),
        Formula("attention_share", "Attention share", "(@attention_flops-@scan_flops)/@model_flops", PERCENT),
        Formula("flops_6nd", "Plain 6ND", f"6*{lookup_model_column('active_parameters')}*@counted_tokens", FLOPS),
        Formula("petaflop_days", "Training", "@flops/1E15/86400", PETAFLOP_DAYS, condition=IS_INCLUDED),
        Formula(
            "speed_basis",
            "Speed from",
            f'IF(@has_own_speed=1,IF(ISNUMBER(@stated_speed),"measured speed","own MFU"),IF({IS_RL},"a rough estimate",'
            'CHOOSE(MIN(@fit_points,2)+1,"plan MFU","one benchmark","benchmark fit")))',
            width=16,
        ),
        Formula("mfu_full", "MFU, full count", build_mfu("full_attention"), PERCENT),
        Formula("mfu_none", "MFU without attention", build_mfu(""), PERCENT),
        Formula("hfu", "HFU", f"@mfu*(1+{_RECOMPUTE_FRACTION})", PERCENT),
        Formula("mfu_floor", "MFU, lowest", "@mfu*@slowest", PERCENT),
        Formula("mfu_ceiling", "MFU, highest", "@mfu*@fastest", PERCENT),
        Formula(
            "training_mfu",
            "MFU, unless it generates",
            "@mfu",
            PERCENT,
            condition=f'AND(@on=1,{NOT_RL},@method<>"generate")',
        ),
        *declare_attribute_columns(RUN_ATTRIBUTES),
        Formula("basis", "Basis", build_text_formula(build_basis_text(" at [@length:whole]"), OWNER_SUFFIX), width=50),
    ],
    condition="@on=1",
    key="phases",
    spare_row_count=8,
    rules=[*RUN_RULES, *STAGE_RULES],
    hint="Fill a spare row to add a phase. Include and what follows it are optional, and + opens more columns.",
    verifies_formulas=True,
)

UNUSED_INPUT_RULES = [
    *declare_unused_run_rules("phase"),
    UnusedInputRule(["phase_gpus"], condition=f"AND(@gpus>gpus,{NOT_RL})", reason="the cluster is smaller"),
]

MODULE = ModelModule([PHASES], unused_input_rules=UNUSED_INPUT_RULES)
