"""The forms in which an overhead can be specified: a share, flat GPU-hours, hours per run, or tokens per run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ledger.compiler import ConditionalText, Formula, Input, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import LENGTH_CONSTRAINT, accept_fraction, accept_hours, accept_number
from ledger.compiler.declarations import mark_optional
from ledger.compiler.text_formulas import TextTemplate
from ledger.expressions.units import COUNT, GPU_HOURS, HOURS, PARAMETERS, PERCENT
from ledger.model.architecture.models import declare_model_row
from ledger.model.architecture.shape import PARAMETER_COUNT_CONSTRAINT, TOKEN_COUNT_CONSTRAINT
from ledger.model.hardware.cluster import GPU_COUNT_CONSTRAINT
from ledger.model.lines.line_items import LineItemAttributes
from ledger.model.lines.methods import METHOD, TEACHER
from ledger.model.throughput.line_speeds import LINE_MFU_INPUT, LINE_SPEED_INPUT, RANGE_BOUND_INPUTS, RUN_ATTRIBUTES
from ledger.model.throughput.measurement_context import LINE_MEASUREMENT_INPUTS
from ledger.model.throughput.reinforcement_learning import (
    ESTIMATED_RL_MFU,
    IS_RL,
    NOT_RL,
    RL_INPUTS,
    RL_MEASUREMENT_INPUTS,
)
from ledger.model.workload.runs import (
    HAS_WORK,
    LINE_OVERRIDE_INPUTS,
    RUN_GPU_HOURS,
    RUN_RULES,
    RUN_TOKENS,
    SEQUENCE_LENGTH,
    build_basis_text,
    declare_run_columns,
    declare_unused_run_rules,
)


class OverheadForm(NamedTuple):
    """One way to specify an overhead: its inputs, its GPU-hours formula and its line attributes."""

    name: str
    input_description: str  # for hints and validation messages
    inputs: Sequence[Input]  # a value in any of these selects this form
    gpu_hours: str
    basis: TextTemplate  # explains the derivation of the hours, on the Ledger sheet
    attributes: LineItemAttributes = LineItemAttributes()
    shared_columns: Sequence[str] = ()  # which of the shared columns (runs, gpus, model) apply
    working_columns: Sequence[Formula] = ()
    rules: Sequence[ValidationRule] = ()
    unused_input_rules: Sequence[UnusedInputRule] = ()

    @property
    def filled_input_count(self) -> str:
        """The formula that counts the row's non-blank inputs of this form."""
        return f"COUNTA(@{self.inputs[0].name}{f':@{self.inputs[-1].name}' * (len(self.inputs) > 1)})"


SHARE_FORM = OverheadForm(
    "share",
    input_description="a share",
    inputs=[
        Input(
            "share",
            "Share of training",
            key="share",
            constraint=accept_fraction(0, 10),
            unit=PERCENT,
            note="Of the phases' GPU-hours.",
            width=10,
        )
    ],
    gpu_hours="@share*training_hours",
    basis="[@share:percent1] of training",
    attributes=LineItemAttributes(follows_training="1"),
)

FLAT_FORM = OverheadForm(
    "flat",
    input_description="flat GPU-hours",
    inputs=[
        Input(
            "flat_hours",
            "Flat GPU-hours",
            key="gpu_hours",
            constraint=accept_number(0.001, 1e12),
            unit=GPU_HOURS,
            note="For the whole line. They do not move with MFU or goodput.",
            visible_with=["flat_hours"],
        )
    ],
    shared_columns=("gpus", "model"),
    gpu_hours="@flat_hours",
    basis="a flat amount",
    attributes=LineItemAttributes(job_gpus="N(@gpus)"),
)

HOURS_FORM = OverheadForm(
    "hours",
    input_description="runs, GPUs and hours",
    inputs=[
        Input(
            "run_hours",
            "Hours per run",
            key="hours",
            constraint=accept_hours(0.001, 100_000),
            unit=HOURS,
            note="Wall-clock hours. They do not move with MFU or goodput.",
            width=9,
        ),
    ],
    shared_columns=("runs", "gpus", "model"),
    gpu_hours="@runs*@gpus*@run_hours",
    basis="[@runs:whole] × [@gpus:whole] GPUs × [@run_hours] h",
    attributes=LineItemAttributes(jobs="@runs", job_gpus="@gpus"),
    rules=[
        ValidationRule(
            input_name="gpus",
            violation_condition="AND(ISBLANK(@gpus),COUNTA(@run_hours)=1)",
            message=f"must be {GPU_COUNT_CONSTRAINT.describe()}",
            code="missing_value",
        )
    ],
)

_INHERITS_SPEED = "@speed_twin>0"


def _build_inherited_value(column: str, row_formula: str) -> str:
    """Return a formula that inherits `column` from the first phase with the same workload, or else is `row_formula`.

    A value is inherited only if the row does not specify it, so that identical workloads take identical hours.
    """
    override_column = {"span": "document_length", "goodput": "own_goodput", "goodput_from": "own_goodput"}.get(column)
    inherited = "0" if column == "shares_speed" else f"INDEX(phase_{column},@twin)"
    if column == "mfu":  # RL inherits the phase's ratio of estimated to actual step time
        inherited = (
            f"IF({IS_RL},{ESTIMATED_RL_MFU}*INDEX(phase_rough_seconds,@twin)/INDEX(phase_step_seconds,@twin),"
            f"{inherited})"
        )
    return (
        f"IF({f'AND(@twin>0,ISBLANK(@{override_column}))' if override_column else _INHERITS_SPEED},"
        f"{inherited},{row_formula})"
    )


_USES_PARAMETER_COUNT = (
    "AND(ISNUMBER(@parameters_read),NOT(AND(@parameters_read=given_parameters,ISNUMBER(@sequence_length_read))))"
)
_NON_INHERITED_ATTRIBUTES = ("jobs", "job_gpus")

TOKENS_FORM = OverheadForm(
    "tokens",
    input_description="runs of a model in tokens or RL steps",
    inputs=[
        replace(
            RUN_TOKENS,
            label="Tokens per run",
            note="As fast as the first phase with this model, method and length, or else as a phase would be.",
        ),
        Input(
            "parameters",
            "Parameters",
            key="parameters",
            constraint=PARAMETER_COUNT_CONSTRAINT,
            unit=PARAMETERS,
            note="Of a smaller model, counted as plain 6ND.",
            allows_suffix=True,
            width=13,
        ),
        replace(SEQUENCE_LENGTH, note="Without parameters: the line's model at this length."),
        METHOD,
        TEACHER,
        *mark_optional(LINE_MFU_INPUT, LINE_SPEED_INPUT, *LINE_OVERRIDE_INPUTS),
        *RL_INPUTS,
        *LINE_MEASUREMENT_INPUTS,
        *RL_MEASUREMENT_INPUTS,
        *RANGE_BOUND_INPUTS,
    ],
    shared_columns=("runs", "gpus", "model"),
    gpu_hours=RUN_GPU_HOURS,
    basis=build_basis_text(
        ConditionalText("@model_row>0", " at [@length:whole]", " on [@parameters_read:billions] parameters, plain 6ND"),
        ConditionalText(_INHERITS_SPEED, ", as [INDEX(phase_label,@twin)]"),
    ),
    attributes=LineItemAttributes(
        *(
            row_formula if name in _NON_INHERITED_ATTRIBUTES else _build_inherited_value(name, row_formula)
            for name, row_formula in RUN_ATTRIBUTES._asdict().items()
        )
    ),
    working_columns=[
        Formula("works", "Runs a model", 'IF(@form="tokens",1,0)', COUNT),
        declare_model_row(default_row=f"IF(AND({HAS_WORK},NOT({_USES_PARAMETER_COUNT})),1,0)"),
        Formula(
            "twin",
            "Row of the phase that is the same work",
            "MATCH(@work_key,phase_work_key,0)",
            COUNT,
            condition=f"IF({HAS_WORK},COUNTIF(phase_work_key,@work_key)>0,FALSE)",
            fallback="0",
        ),
        Formula(
            "speed_twin",
            "The same, if it takes that speed",
            f"IF(OR(@has_own_speed=1,AND({IS_RL},"
            "COUNT(INDEX(phase_step_time,@twin),INDEX(phase_max_response_length_read,@twin))<2)),0,@twin)",
            COUNT,
            condition="@twin>0",
            fallback="0",
        ),
        *declare_run_columns(_build_inherited_value, fallback_parameter_count="@parameters_read").values(),
    ],
    rules=[
        ValidationRule(
            input_name="tokens",
            violation_condition=f"AND(ISBLANK(@tokens),{NOT_RL},COUNTA(@parameters:@speed_high)>0,COUNTA(@share,@flat_hours,@run_hours)=0)",
            message=f"must be {TOKEN_COUNT_CONSTRAINT.describe()}",
            code="missing_value",
        ),
        ValidationRule(
            input_name="parameters",
            violation_condition=f"AND(COUNTA(@tokens)=1,{NOT_RL},COUNTA(@parameters,@sequence_length,@model,@run_hours)=0)",
            message="or a sequence length must come with tokens",
            code="missing_run_size",
        ),
        ValidationRule(
            input_name="sequence_length",
            violation_condition=f"AND(COUNTA(@tokens)=1,{NOT_RL},COUNTA(@model)=1,ISBLANK(@sequence_length))",
            message=f"must be {LENGTH_CONSTRAINT.describe()}",
            code="missing_value",
        ),
        ValidationRule(
            input_name="parameters",
            violation_condition=f"AND(COUNTA(@parameters)=1,OR({IS_RL},COUNTA(@model,@teacher,@own_speed)>0))",
            message="cannot be given with a model, a teacher, RL or a measured speed: list it as a model, and name it",
            code="conflicting_values",
        ),
        *RUN_RULES,
    ],
    unused_input_rules=[
        UnusedInputRule(
            ["overhead_sequence_length"],
            condition="@model_row=0",
            reason="a model that is given by its size is counted as plain 6ND, without attention",
        ),
        UnusedInputRule(
            ["overhead_document_length"],
            condition="AND(ISNUMBER(@own_speed),N(@is_carried)=0)",
            reason="its measured speed already allows for any packing",
        ),
        *declare_unused_run_rules("overhead"),
    ],
)

OVERHEAD_FORMS = (SHARE_FORM, FLAT_FORM, HOURS_FORM, TOKENS_FORM)
