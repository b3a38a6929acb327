"""The table of a plan's additional models, and the table of all models, in which a line looks up its model.

The former declares no shape inputs itself: each declaration of the main model is converted to a column.
"""

from collections.abc import Iterator
from dataclasses import replace

from ledger.compiler import (
    ALWAYS,
    POSITION,
    BlockingRule,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    UnusedInputRule,
    ValidationRule,
)
from ledger.compiler.constraints import TEXT_CONSTRAINT
from ledger.compiler.declarations import declare_annotations, is_annotation
from ledger.compiler.validation import LIST_FULL_ADVICE
from ledger.expressions.references import to_row_formula
from ledger.expressions.units import COUNT, LENGTH, TOKENS, YES_NO, Unit
from ledger.model.architecture import shape, shape_options
from ledger.model.architecture.shape_options import EXPERTS, EXTRAS, LATENT_ATTENTION, LOCAL_ATTENTION
from ledger.model.architecture.weights import MODEL_SIZE, WEIGHTS

_SHAPE_SECTIONS = (shape.SHAPE, EXTRAS, EXPERTS, LATENT_ATTENTION, LOCAL_ATTENTION)
_METADATA_INPUT_NAMES = ("model_name", "model_note", "model_source")
_SHAPE_INPUTS = [
    item
    for section in _SHAPE_SECTIONS
    for item in section.items
    if isinstance(item, Input) and item.name not in _METADATA_INPUT_NAMES
]
_SHAPE_FORMULAS = {
    item.name: item for section in (WEIGHTS, MODEL_SIZE) for item in section.items if isinstance(item, Formula)
}
_COLUMN_NAMES = {*(item.name for item in _SHAPE_INPUTS), *_SHAPE_FORMULAS}
_ALWAYS_VISIBLE_INPUT_NAMES = {item.name for item in shape.SHAPE.items} - {"given_parameters", "head_dim"}


def _convert_input_to_column(declaration: Input) -> Input:
    """Return the main model's input `declaration` as a column of `OTHER_MODELS`."""
    required = to_row_formula(declaration.required, _COLUMN_NAMES) if isinstance(declaration.required, str) else False
    label_suffix = f" ({declaration.key.split('.')[1].replace('_', ' ')})" * is_annotation(declaration)
    return replace(
        declaration,
        label=declaration.label + label_suffix,
        key=declaration.key.removeprefix("model."),
        required=required,
        visible_with=() if declaration.name in _ALWAYS_VISIBLE_INPUT_NAMES else [declaration.name],
    )


def _convert_formula_to_column(declaration: Formula) -> Formula:
    """Return the main model's formula `declaration` as a column of `OTHER_MODELS`."""
    formula = (
        "IF(@filled>0,@position+1,-1)"
        if declaration.name == "model_key"
        else to_row_formula(str(declaration.formula), _COLUMN_NAMES)
    )
    return replace(declaration, formula=formula, condition=declaration.condition)


def _declare_unused_column_rules() -> Iterator[UnusedInputRule]:
    """Yield the main model's unused-input rules, rewritten for the columns of `OTHER_MODELS`."""
    for rule in (*shape.UNUSED_INPUT_RULES, *shape_options.UNUSED_INPUT_RULES):
        condition = to_row_formula(rule.condition, _COLUMN_NAMES)
        yield rule._replace(inputs=[f"other_model_{name}" for name in rule.inputs], condition=condition)


def declare_unique_name_rule(table_name: str) -> ValidationRule:
    """Return the rule that rejects duplicates in the `name` column of `table_name`."""
    is_duplicate = f'SUMPRODUCT(({table_name}_name&""=@name&"")*1)>1'
    return ValidationRule(
        input_name="name",
        violation_condition=is_duplicate,
        message="is listed twice",
        code="duplicate_name",
        is_deferred=True,
    )


OTHER_MODELS = Table(
    "other_model",
    "Models",
    [
        Input(
            "name", "Model", key="name", constraint=TEXT_CONSTRAINT, note="What lines call it.", required=True, width=24
        ),
        _convert_formula_to_column(_SHAPE_FORMULAS["parameters"]),
        *map(_convert_input_to_column, _SHAPE_INPUTS),
        *declare_annotations(),
    ],
    working_columns=[
        Formula("number", "Among all models", "SUM(upto.on)+1", COUNT, fallback="0"),
        Formula("label", "Label", 'IF(ISERROR(@name),"",@name&"")', condition=ALWAYS),
        *(_convert_formula_to_column(item) for name, item in _SHAPE_FORMULAS.items() if name != "parameters"),
    ],
    condition="@on=1",
    key="models",
    spare_row_count=2,
    rules=[
        *(
            rule._replace(violation_condition=to_row_formula(rule.violation_condition, _COLUMN_NAMES))
            for section in _SHAPE_SECTIONS
            for rule in section.rules
        ),
        declare_unique_name_rule("other_model"),
    ],
    hint="Beside the main model on Assumptions. A line uses one by naming it. Experts and the like are folded.",
    visible_with="other_model",
)


def _declare_all_models_column(name: str, label: str, unit: Unit, template: str = "{}") -> Formula:
    """Return the `ALL_MODELS` column that reads `name` from the main model in row 1 and from `OTHER_MODELS` below.

    `template` is a `str.format` template that wraps either reference.
    """
    other_model_value = f"INDEX(other_model_{name},@row)"
    report_label = _SHAPE_FORMULAS[name].report_label if name in _SHAPE_FORMULAS else ""
    return Formula(
        name,
        label,
        f"IF(@position=1,{template.format(name)},{template.format(other_model_value)})",
        unit,
        report_label=report_label,
    )


def build_flops_signature(
    weight_flops: str, scan_flops: str, global_key_flops: str, local_key_flops: str, window: str, window_kind: str
) -> str:
    """Return a text formula that is equal for two models only if their FLOPs per token are equal at every length.

    `weight_flops` and `scan_flops` are per token, the other FLOPs are per key, and `window` is in tokens.
    """
    joined_terms = '&"/"&'.join(
        f"ROUND({term},0)" for term in (weight_flops, scan_flops, global_key_flops, local_key_flops)
    )
    return f'{joined_terms}&IF({local_key_flops}>0,"/"&{window}&IF({window_kind}="chunked","c",""),"")'


_COPIED_COLUMN_NAMES = (
    *("parameters", "active_parameters", "matmul_parameters", "block_flops", "logit_flops", "weight_flops"),
    *("global_key_flops", "local_key_flops", "indexer_key_flops", "scan_flops", "reach", "reach_kind"),
    *("has_parts", "has_experts"),
)

ALL_MODELS = Table(
    "each_model",
    "Every model, the main one first",
    [
        Formula("name", "Model", "IF(@position=1,main_model_label,INDEX(other_model_label,@row))"),
        POSITION,
        Formula("row", "Row of Models", "IF(@position=1,0,MATCH(@position,other_model_number,0))", COUNT),
        *(
            _declare_all_models_column(name, _SHAPE_FORMULAS[name].label, _SHAPE_FORMULAS[name].unit)
            for name in _COPIED_COLUMN_NAMES
        ),
        _declare_all_models_column("layers", "Layers", COUNT, "N({})"),
        _declare_all_models_column("learned_positions", "Learned positions", LENGTH, "N({})"),
        _declare_all_models_column("trained_tokens", "Already trained on", TOKENS, "N({})"),
        Formula(
            "signature",
            "What sets its FLOPs",
            build_flops_signature(
                "@weight_flops", "@scan_flops", "@global_key_flops", "@local_key_flops", "@reach", "@reach_kind"
            ),
        ),
    ],
    row_count=lambda table_sizes: table_sizes["other_model"] + 1,
    condition="@position<=model_count",
)

MODEL_COUNTS = Section(
    "Models",
    [
        Formula("model_count", "Models", "SUM(other_model_on)+1", COUNT, fallback="0"),
        Formula("main_model_label", "The main one", 'IF(ISBLANK(model_name),"Main model",model_name&"")'),
        Formula(
            "any_shape",
            "Some attention can be counted",
            "COUNTA(layers,width,other_model_layers)>0",
            YES_NO,
            condition=ALWAYS,
        ),
    ],
    condition="inputs_ok",
)


def lookup_model_column(column: str, row: str = "@model_row") -> str:
    """Return the formula for `column` of `each_model` at the 1-based `row`. Row 1 is the main model."""
    return f"INDEX(each_model_{column},{row})"


def lookup_model_row(cell: str) -> str:
    """Return the formula for the 1-based `each_model` row of the model named in `cell`, or 0 if there is none.

    A listed model takes precedence over a main model with the same label.
    """
    return f'SUMPRODUCT(MAX((each_model_name&""={cell}&"")*each_model_position))'


def declare_model_reference(
    name: str, label: str, note: str, required: bool | str = False
) -> tuple[Input, ValidationRule]:
    """Return the input column `name`, which references a model by name, and the rule that rejects unknown names."""
    column = Input(
        name,
        label,
        key=name,
        constraint=TEXT_CONSTRAINT,
        note=note,
        required=required,
        dropdown_source="each_model_name",
        visible_with=[name],
        width=16,
    )
    is_unknown = f"IF(ISBLANK(@{name}),FALSE,{lookup_model_row(f'@{name}')}=0)"
    return column, ValidationRule(
        name,
        is_unknown,
        "must be the main model or one that is listed under Models",
        code="unknown_name",
        is_deferred=True,
    )


MODEL_INPUT, KNOWN_MODEL_RULE = declare_model_reference(
    "model", "Model", "A name on the Models sheet. Blank means the main model."
)


def declare_model_row(default_row: str = "1") -> Formula:
    """Return the `model_row` column: the 1-based `each_model` row, or `default_row` if no model is named.

    An unknown name resolves to the main model, until validation rejects it.
    """
    row = f"IF(ISBLANK(@model),{default_row},MAX(1,{lookup_model_row('@model')}))"
    return Formula("model_row", "Its model", row, COUNT, condition="@on=1", fallback="0")


DIAGNOSTIC_RULES = [
    BlockingRule(
        "There is room for every model",
        input_name="other_model_name",
        failure_condition="model_count>ROWS(each_model_position)",
        message=f"more models were inserted than there is room for. {LIST_FULL_ADVICE}",
        code="too_many_models",
    )
]


NOT_CAUSAL = 'AND(@on=1,convention<>"causal",COUNT(phase_load,overhead_load)=0)'


def build_unused_model_condition(model_row: str) -> str:
    """Return the condition that no included line uses the 1-based `model_row` as its model or its teacher."""
    columns = (f"{name}_{column}_row" for name in ("phase", "overhead") for column in ("model", "teacher"))
    return "+".join(f"COUNTIF({column},{model_row})" for column in columns) + "=0"


UNUSED_INPUT_RULES = [
    *_declare_unused_column_rules(),
    UnusedInputRule(
        ["other_model_local_kind"], condition=NOT_CAUSAL, reason="only the causal count tells", is_inline_only=True
    ),
    UnusedInputRule(
        [OTHER_MODELS.qualify_name(item.name) for item in OTHER_MODELS.inputs if not is_annotation(item)],
        condition=build_unused_model_condition("@number"),
        reason="no included line names it",
        label="This model",
    ),
    UnusedInputRule(
        [item.name for item in _SHAPE_INPUTS if not is_annotation(item)],
        condition=build_unused_model_condition("1"),
        reason="every included line names another",
        label="The main model",
    ),
]

MODULE = ModelModule([OTHER_MODELS, ALL_MODELS, MODEL_COUNTS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
