"""The measurement context of each speed: the model and the accelerator on which it was measured."""

from dataclasses import replace

from ledger.compiler import (
    POSITION,
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    UnusedInputRule,
    build_text_formula,
)
from ledger.compiler.constraints import LENGTH_CONSTRAINT, TEXT_CONSTRAINT, accept_choice, accept_count, accept_number
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, LENGTH, TFLOPS, Unit
from ledger.model.architecture.models import (
    ALL_MODELS,
    NOT_CAUSAL,
    build_flops_signature,
    declare_unique_name_rule,
    lookup_model_column,
)
from ledger.model.hardware.accelerators import PEAK_CONSTRAINT, PRECISIONS
from ledger.model.lines.line_items import LINE_TABLES, join_line_columns, lookup_largest_line
from ledger.model.lines.methods import METHOD_CONSTRAINT

_FLOPS_PER_KEY = Unit("FLOPs", "#,##0")
_FLOPS_CONSTRAINT = accept_number(0, 1e18)

MEASURED_MODELS = Table(
    "measured_model",
    "Models that speeds were measured on",
    [
        Input(
            "name",
            "Model",
            key="name",
            constraint=TEXT_CONSTRAINT,
            note="What “Measured on model” takes.",
            required=True,
        ),
        Input(
            "weight_flops",
            "Blocks and logits",
            key="weight_flops",
            constraint=accept_number(1, 1e18),
            unit=FLOPS_PER_TOKEN,
            note="Training FLOPs of a token, without attention.",
            required=True,
        ),
        Input(
            "global_flops",
            "Global attention",
            key="global_attention_flops",
            constraint=_FLOPS_CONSTRAINT,
            unit=_FLOPS_PER_KEY,
            note="Of one query and key, in all global layers.",
        ),
        Input(
            "local_flops",
            "Local attention",
            key="local_attention_flops",
            constraint=_FLOPS_CONSTRAINT,
            unit=_FLOPS_PER_KEY,
            note="Of one query and key, in all local layers.",
        ),
        Input(
            "window",
            "Window",
            key="window",
            constraint=LENGTH_CONSTRAINT._replace(minimum=0),
            unit=LENGTH,
            note="Of its local layers.",
        ),
        Input(
            "kind",
            "Kind of window",
            key="kind",
            constraint=accept_choice("sliding", "chunked"),
            note="Blank means sliding.",
        ),
        Input(
            "scan_flops",
            "Scan",
            key="scan_flops",
            constraint=_FLOPS_CONSTRAINT,
            unit=FLOPS_PER_TOKEN,
            note="Of its recurrent layers.",
        ),
        Input(
            "layers",
            "Layers",
            key="layers",
            constraint=accept_count(0, 10_000),
            unit=COUNT,
            note="Kept for a model with parts.",
        ),
    ],
    working_columns=[
        Formula(
            "signature",
            "What sets its FLOPs",
            build_flops_signature(
                "@weight_flops", "@scan_flops", "@global_flops", "@local_flops", "N(@window)", "@kind"
            ),
        ),
        Formula(
            "differs",
            "Is not the main model",
            f"IF(@signature={lookup_model_column('signature', '1')},0,1)",
            COUNT,
            fallback="0",
        ),
    ],
    condition="@on=1",
    key="measured_models",
    rules=[declare_unique_name_rule("measured_model")],
    spare_row_count=2,
    hint="After measuring an edited model, paste the row above into a spare one as values. Name it beside the speed.",
)


def _lookup_current_model(column: str) -> str:
    """Return the formula for `column` of the plan's model at the row's position."""
    return lookup_model_column(column, "@position")


CURRENT_MODELS = Table(
    "model_now",
    '=IF(model_count>1,"The plan’s models now","The plan’s model now")',
    [
        Formula(
            "name",
            "Model",
            build_text_formula(
                f"[{_lookup_current_model('parameters')}:billions], [{_lookup_current_model('layers')}:whole] layers"
            ),
        ),
        Formula("weight_flops", "Blocks and logits", _lookup_current_model("weight_flops"), FLOPS_PER_TOKEN),
        Formula("global_flops", "Global attention", _lookup_current_model("global_key_flops"), _FLOPS_PER_KEY),
        Formula("local_flops", "Local attention", _lookup_current_model("local_key_flops"), _FLOPS_PER_KEY),
        Formula("window", "Window", _lookup_current_model("reach"), LENGTH),
        Formula("kind", "Kind of window", _lookup_current_model("reach_kind")),
        Formula("scan_flops", "Scan", _lookup_current_model("scan_flops"), FLOPS_PER_TOKEN),
        Formula("layers", "Layers", _lookup_current_model("layers"), COUNT),
    ],
    working_columns=[POSITION],
    row_count=ALL_MODELS.row_count,
    condition=ALL_MODELS.condition,
)

MEASUREMENT_DEFAULTS = Section(
    "The plan as built, for a speed whose own row does not say what it was measured on",
    [
        Input(
            "measured_on_model",
            "Measured on model",
            key="measured_on.model",
            constraint=TEXT_CONSTRAINT,
            note="A model of the list below. By default the scenario's, as written.",
        ),
        Input(
            "measured_on_accelerator",
            "Measured on accelerator",
            key="measured_on.accelerator",
            constraint=TEXT_CONSTRAINT,
            note="By default the scenario's, as written.",
        ),
        Input(
            "measured_on_precision",
            "Measured in precision",
            key="measured_on.precision",
            constraint=accept_choice(*PRECISIONS),
            note="It counts only when the accelerator changes.",
        ),
        Input(
            "measured_on_peak",
            "Its dense peak",
            key="measured_on.peak_tflops",
            constraint=PEAK_CONSTRAINT,
            unit=TFLOPS,
            note="For a device that is not in the catalog.",
        ),
    ],
)

_SPEED_TABLES = (*LINE_TABLES, "benchmark")


def _join_speed_columns(column: str) -> str:
    """Return the names of `column` in the phase, overhead and benchmark tables, comma-separated."""
    return ",".join(f"{name}_{column}" for name in _SPEED_TABLES)


_FIRST_TRANSFER_DESCRIPTION = (
    f"IF(SUM({join_line_columns('is_carried')})>0,{lookup_largest_line('is_carried', 'carried_from')},"
    "INDEX(benchmark_carried_from,MATCH(1,benchmark_is_carried,0)))"
)
TRANSFERRED_SPEEDS = Section(
    "Carried speeds",
    [
        Formula(
            "carried_speeds", "Speeds measured on something else", f"SUM({_join_speed_columns('is_carried')})", COUNT
        ),
        Formula("first_carried", "The first of them", _FIRST_TRANSFER_DESCRIPTION, condition="N(carried_speeds)>0"),
    ],
    condition="inputs_ok",
)

MEASUREMENT_INPUTS = [
    Input(
        "measured_on_model",
        "Measured on model",
        key="measured_on.model",
        constraint=TEXT_CONSTRAINT,
        note="A model listed on the Options sheet. Blank means the plan as built.",
        width=15,
    ),
    Input(
        "measured_on_accelerator",
        "Measured on accelerator",
        key="measured_on.accelerator",
        constraint=TEXT_CONSTRAINT,
        note="Its id. Blank means the plan as built.",
        width=13,
    ),
]


# A line's measured speed is also specific to its method and sequence length.
LINE_MEASUREMENT_INPUTS = [
    *(replace(item, visible_with=[item.name]) for item in MEASUREMENT_INPUTS),
    Input(
        "measured_length",
        "Measured at length",
        key="measured_on.sequence_length",
        constraint=LENGTH_CONSTRAINT,
        unit=LENGTH,
        note="Another sequence length than this raises a warning.",
        visible_with=["measured_length"],
        width=11,
    ),
    Input(
        "measured_method",
        "Measured with method",
        key="measured_on.method",
        constraint=accept_choice(*(name for name in METHOD_CONSTRAINT.choices if name != "rl")),
        note="Blank means the row's own.",
        visible_with=["method", "measured_method"],
    ),
    Input(
        "measured_on_teacher",
        "Measured with teacher",
        key="measured_on.teacher",
        constraint=TEXT_CONSTRAINT,
        note="A model listed on the Options sheet. Blank means the teacher as built.",
        visible_with=["measured_on_teacher"],
        width=15,
    ),
]


def _lookup_default_measured_model(column_expression: str) -> str:
    """Return the formula for the numeric `column_expression` in the row that `measured_on_model` names, or 0."""
    return f'SUMPRODUCT((measured_model_name&""=measured_on_model&"")*{column_expression})'


_TRACKED_MODEL_DIFFERS = (
    f'SUMPRODUCT((measured_model_name&""={lookup_model_column("name", "followed_model")})'
    f"*(measured_model_signature<>{lookup_model_column('signature', 'followed_model')}))"
)
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "Each speed was measured on this model and accelerator",
        failure_condition="carried_speeds>0",
        message=build_text_formula(
            "The speed of [first_carried], which the plan has changed since. ",
            ConditionalText("carried_speeds>1", "So for [carried_speeds-1] more. "),
            "A speed is carried as the MFU that it implied, not as tokens a second",
            ConditionalText(
                f"COUNT({join_line_columns('step_time')})>0", ", and a timed step follows its work as the estimate does"
            ),
            ". Measure again, and then update the “Measured” cells in the speed's own row.",
        ),
        code="stale_speed_measurement",
        condition=f"AND(plan_ok,COUNT({_join_speed_columns('carried_speed')})>0)",
    ),
    DiagnosticRule(
        "Each speed was measured at its line's length",
        failure_condition=f"SUM({join_line_columns('other_length')})>0",
        message=build_text_formula(
            f"[{lookup_largest_line('other_length')}] has a speed that was measured at "
            f"[{lookup_largest_line('other_length', 'measured_length')}:whole] "
            "tokens, so its hours have not followed its sequence length. Measure again and update "
            "“Measured at length”, or give the speed as a benchmark, which is carried to other lengths."
        ),
        code="measured_length_mismatch",
        condition=f"AND(plan_ok,COUNT({join_line_columns('measured_length')})>0)",
    ),
    DiagnosticRule(
        "The actuals are of this model and accelerator",
        failure_condition="OR(AND(ISTEXT(measured_on_accelerator),measured_on_accelerator<>accelerator),"
        f"IF(followed_model=1,{_lookup_default_measured_model('measured_model_differs')},{_TRACKED_MODEL_DIFFERS})>0)",
        message=build_text_formula(
            "The model or the accelerator is not the one under “Measured on” on the Options sheet. The forecast "
            "takes the actuals as they were recorded, so it describes the job as it ran, and not that change."
        ),
        code="actuals_configuration_mismatch",
        condition="tracking",
    ),
]


def _build_no_blanks_condition(column: str) -> str:
    """Return the condition that `column` is filled in every row that has a measured speed."""
    blank_counts = (f'SUMPRODUCT(({name}_carried_speed<>"")*({name}_{column}=""))' for name in _SPEED_TABLES)
    return f"{'+'.join(blank_counts)}=0"


_DEFAULT_UNUSED_REASON = "no measured speed leaves that blank"
UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["measured_on_model"],
        condition=_build_no_blanks_condition("measured_on_model"),
        reason=_DEFAULT_UNUSED_REASON,
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["measured_on_accelerator"],
        condition=f"AND(measured_on_accelerator=accelerator,SUM({_join_speed_columns('other_device')})>0)",
        reason="a speed's own row names another accelerator, and that is the cell to update",
    ),
    UnusedInputRule(
        ["measured_on_precision"],
        condition=f"SUM({_join_speed_columns('other_device')})=0",
        reason="no speed was measured on another accelerator",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["measured_on_accelerator"],
        condition=_build_no_blanks_condition("measured_on_accelerator"),
        reason=_DEFAULT_UNUSED_REASON,
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["measured_on_peak"],
        condition="+".join(f"COUNTIF({name}_peak_then,measured_on_peak)" for name in _SPEED_TABLES) + "=0",
        reason="no speed was measured on that device",
        is_inline_only=True,
    ),
    UnusedInputRule(
        [MEASURED_MODELS.qualify_name(item.name) for item in MEASURED_MODELS.inputs],
        condition="+".join(f"COUNTIF({name}_model_row_then,@position)" for name in _SPEED_TABLES) + "=0",
        reason="no speed was measured on it yet",
        label="This model",
        is_inline_only=True,
    ),
    UnusedInputRule(
        [MEASURED_MODELS.qualify_name("kind")],
        condition=NOT_CAUSAL,
        reason="only the causal count tells",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["model_name"],
        condition=_lookup_default_measured_model("measured_model_on*(1-measured_model_differs)")
        + '*(LEFT(measured_on_model,LEN(model_name))<>model_name&"")>0',
        reason="it is only a label, and the shape is still the one that was built",
    ),
]

MODULE = ModelModule(
    [MEASUREMENT_DEFAULTS, CURRENT_MODELS, MEASURED_MODELS, TRANSFERRED_SPEEDS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES
)
