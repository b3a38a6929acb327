"""The parts table, for models that the simple shape cannot express. Each row is a layer component and its count."""

from ledger.compiler import ALWAYS, Formula, Input, ModelModule, Table, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import TEXT_CONSTRAINT, accept_choice, accept_count
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, LENGTH, PARAMETERS, Unit
from ledger.model.architecture import layers
from ledger.model.architecture.models import NOT_CAUSAL, build_unused_model_condition
from ledger.model.architecture.part_inputs import (
    DIMENSION_INPUTS,
    DIMENSION_RULES,
    PART_KINDS,
    RECURRENCE_RULES,
    UNUSED_DIMENSION_RULES,
)

_MODEL_WIDTH = "@model_width"


def _lookup_owner_column(name: str, main_model_formula: str = "") -> str:
    """Return the formula for `name` of the part's model. `main_model_formula` overrides it for the main model."""
    return f"IF(@owner>1,INDEX(other_model_{name},MATCH(@owner,other_model_model_key,0)),{main_model_formula or name})"


def _build_switch(cell: str, choices: tuple[str, ...], formulas: dict[str, str]) -> str:
    """Return nested IFs that select from `formulas` by the value of `cell`, in the order of `choices`, or else 0."""
    formula = "0"
    for choice in reversed([choice for choice in choices if choice in formulas]):
        formula = f'IF({cell}="{choice}",{formulas[choice]},{formula})'
    return formula


_PROJECTED_KV_SIZE = 'IF(@kv="none",0,@key_dim+IF(@kv="one",0,@value_size))'
_LATENT_KV_WEIGHTS = layers.build_latent_kv_weights(
    _MODEL_WIDTH, "@heads", "@key_dim", "@value_size", "@kv_rank", "@rope_dim"
)
_ATTENTION_WEIGHTS = "+".join(
    [
        layers.build_query_weights(_MODEL_WIDTH, "@heads", "@key_dim", "@q_rank"),
        f"IF(@kv_rank>0,{_LATENT_KV_WEIGHTS},"
        f"{layers.build_kv_weights(_MODEL_WIDTH, '@key_heads', _PROJECTED_KV_SIZE)})",
        f'IF(@gate="yes",2,1)*{layers.build_output_weights(_MODEL_WIDTH, "@heads", "@value_size")}',
    ]
)
_CONV_WEIGHTS = "@conv*(2*@keys+@values)"
# By recurrence rule: (weight count, training FLOPs per state element per token).
_RECURRENCE_FORMULAS = {
    "linear": (f"{_MODEL_WIDTH}*(2*@keys+3*@values)+{_CONV_WEIGHTS}", "12"),
    "mamba2": (f"{_MODEL_WIDTH}*(2*@keys+3*@values+@heads)+{_CONV_WEIGHTS}", "21"),
    "delta": (f"{_MODEL_WIDTH}*(2*@keys+3*@values+2*@heads)+{_CONV_WEIGHTS}", "24"),
    "kda": (f"{_MODEL_WIDTH}*(2*@keys+2*@values+@heads)+@rank*(2*{_MODEL_WIDTH}+@keys+@values)+{_CONV_WEIGHTS}", "24"),
    "mamba1": (f"@values*(3*{_MODEL_WIDTH}+2*@rank+2*@key_dim+@conv)", "21"),
}
_MLP_MATRIX_COUNT = f'IF(IF(ISBLANK(@gate),{_lookup_owner_column("gated_mlp")},@gate)="no",2,3)'
_MLP_WEIGHTS = layers.build_mlp_weights(
    _MLP_MATRIX_COUNT, f"IF(ISBLANK(@latent_width),{_MODEL_WIDTH},@latent_width)", "@width"
)
_MATRIX_WEIGHTS = f"IF(ISBLANK(@rows),{_MODEL_WIDTH},@rows)*IF(ISBLANK(@columns),{_MODEL_WIDTH},@columns)"
_IS_ATTENTION_KIND = 'OR(@kind="attention",@kind="scores")'

_ACTIVE_WEIGHTS_BY_KIND = {
    "attention": _ATTENTION_WEIGHTS,
    "recurrent": _build_switch(
        "@rule", RECURRENCE_RULES, {rule: weights for rule, (weights, _) in _RECURRENCE_FORMULAS.items()}
    ),
    "mlp": f"MAX(1,@active)*@block+{_MODEL_WIDTH}*(@experts+2*@latent_width)",
    "matrix": "@block",
}


def _declare_summable_column(name: str, label: str, formula: str, unit: Unit = COUNT) -> Formula:
    """Return a column that is 0 in spare rows, for aggregation over a model's parts."""
    return Formula(name, label, formula, unit, fallback="0")


PARTS = Table(
    "part",
    "Parts",
    [
        Input("name", "Part", key="name", constraint=TEXT_CONSTRAINT, note="A label only.", width=24),
        Formula("active_weights", "Active weights", "@count*@weights", PARAMETERS),
        Input(
            "model",
            "Of the model",
            key="model",
            constraint=TEXT_CONSTRAINT,
            note="One that is listed above. Blank means the main model.",
            dropdown_source="other_model_name",
            visible_with=["model"],
        ),
        Input(
            "kind",
            "Kind",
            key="kind",
            constraint=accept_choice(*PART_KINDS),
            note="Scores are an indexer's: keys with no weights.",
            required=True,
        ),
        Input(
            "count",
            "Count",
            key="count",
            constraint=accept_count(0, 100_000),
            unit=COUNT,
            note="How many the model has. Counts need not add up to its layers.",
            required=True,
        ),
        *DIMENSION_INPUTS,
        Input(
            "mtp_count",
            "In an MTP layer",
            key="mtp_count",
            constraint=accept_count(0, 1000),
            unit=COUNT,
            note="How many more each multi-token-prediction layer has.",
            visible_with=["mtp_count"],
        ),
        *declare_annotations(),
    ],
    working_columns=[
        Formula(
            "owner",
            "Its model",
            "IF(ISBLANK(@model),MIN(1,@filled),IF(ISERROR(@model),0,"
            'SUMPRODUCT(MAX((other_model_label=@model&"")*other_model_model_key))))',
            COUNT,
            condition=ALWAYS,
        ),
        Formula("label", "Label", 'IF(ISBLANK(@name),"Part "&@position&", "&@kind,@name&"")'),
        Formula("model_number", "Its model, among all", _lookup_owner_column("number", "1"), COUNT),
        Formula("model_width", "Its model's width", f"N({_lookup_owner_column('width')})", COUNT),
        Formula(
            "repeats", "With those of MTP layers", f"@count+@mtp_count*{_lookup_owner_column('mtp_layers')}", COUNT
        ),
        Formula("key_heads", "KV heads", "IF(ISBLANK(@kv_heads),N(@heads),@kv_heads)", COUNT),
        Formula("value_size", "Value size", "IF(ISBLANK(@value_dim),N(@key_dim),@value_dim)", COUNT),
        Formula("keys", "Size of all keys", "@key_heads*@key_dim", COUNT),
        Formula("values", "Size of all values", "@heads*@value_size", COUNT),
        Formula("block", "One MLP or matrix", f'IF(@kind="mlp",{_MLP_WEIGHTS},{_MATRIX_WEIGHTS})', PARAMETERS),
        Formula(
            "weights", "Active weights of one", _build_switch("@kind", PART_KINDS, _ACTIVE_WEIGHTS_BY_KIND), PARAMETERS
        ),
        _declare_summable_column(
            "unused_weights",
            "Weights that a token does not use",
            '@count*@block*IF(@kind="lookup",1,@experts-@active)',
            PARAMETERS,
        ),
        _declare_summable_column("mtp_weights", "Weights in an MTP layer", "@mtp_count*@weights", PARAMETERS),
        _declare_summable_column(
            "scan_flops",
            "Scan",
            "@repeats*@values*@key_dim*"
            + _build_switch(
                "@rule", RECURRENCE_RULES, {rule: flops for rule, (_, flops) in _RECURRENCE_FORMULAS.items()}
            ),
            FLOPS_PER_TOKEN,
        ),
        # A stride of s divides the key count by s, so it costs 1/s of a window that is s times longer.
        _declare_summable_column(
            "key_flops",
            "FLOPs for each token attended over",
            f"IF({_IS_ATTENTION_KIND},@repeats*{layers.build_flops_per_key('@heads', '@key_dim', '@value_size')}"
            "/MAX(1,@stride),0)",
        ),
        _declare_summable_column("reach", "Tokens that it looks back", "@window*MAX(1,@stride)", LENGTH),
        _declare_summable_column("chunked", "Is chunked", 'IF(@window_kind="chunked",1,0)'),
        _declare_summable_column("global_flops", "Without a window", "IF(@reach=0,@key_flops,0)"),
        _declare_summable_column("local_flops", "With one", "@key_flops-@global_flops"),
        _declare_summable_column("indexer_flops", "As an indexer", 'IF(@kind="scores",@global_flops,0)'),
    ],
    condition="@on=1",
    key="model.parts",
    spare_row_count=3,
    rules=[
        *DIMENSION_RULES,
        ValidationRule(
            input_name="model",
            violation_condition="AND(COUNTA(@model)=1,@owner=0)",
            message="must be a model that is listed above, or blank for the main one",
            code="unknown_name",
        ),
        ValidationRule(
            input_name="window",
            violation_condition="AND(@reach>0,SUMPRODUCT((part_owner=@owner)*((part_reach>@reach)+(part_chunked>@chunked)))>0)",
            message="times the stride must be the same, and of one kind, in all parts of a model that have one",
            code="inconsistent_attention_windows",
            is_deferred=True,
        ),
    ],
    hint="They replace a model's heads, MLP width and experts. Each row is a part of a layer, and how many there are.",
    visible_with="part",
)

UNUSED_INPUT_RULES = [
    *UNUSED_DIMENSION_RULES,
    UnusedInputRule(
        ["part_mtp_count"], condition="@repeats=@count", reason="its model has no MTP layer", is_inline_only=True
    ),
    UnusedInputRule(
        ["part_window_kind"], condition=NOT_CAUSAL, reason="only the causal count tells", is_inline_only=True
    ),
    UnusedInputRule(
        ["part_window_kind"],
        condition=build_unused_model_condition("N(@model_number)"),
        reason="no line runs its model",
        is_inline_only=True,
    ),
]

MODULE = ModelModule([PARTS], unused_input_rules=UNUSED_INPUT_RULES)
