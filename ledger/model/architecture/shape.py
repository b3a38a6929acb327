"""The inputs for the main model's shape, and their validation rules."""

from ledger.compiler import Input, ModelModule, Section, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import BOOLEAN_CONSTRAINT, TEXT_CONSTRAINT, accept_count, accept_number, accept_size
from ledger.compiler.declarations import declare_annotations, declare_upper_bound_rule
from ledger.expressions.units import COUNT, PARAMETERS

SIZE_CONSTRAINT = accept_size(1, 1e7)
LAYER_COUNT_CONSTRAINT = accept_count(1, 10_000)
PARAMETER_COUNT_CONSTRAINT = accept_number(1e5, 1e15)
# A cell displays 2 trillion as "2,000 B", so the minimum rejects an entry meant in billions, such as 2500.
TOKEN_COUNT_CONSTRAINT = accept_number(100_000, 1e17)
HAS_EXPLICIT_SHAPE = "ISBLANK(given_parameters)"
_ALL_LAYERS_HAVE_EXPERTS = "IF(ISNUMBER(expert_layers),COUNTIF(layers,expert_layers)=1,ISNUMBER(expert_count))"

SHAPE = Section(
    "Model",
    [
        Input(
            "model_name",
            "Model",
            key="model.name",
            constraint=TEXT_CONSTRAINT,
            note="A label only: the cells below give the shape.",
        ),
        *declare_annotations("model"),
        Input(
            "layers",
            "Layers",
            key="model.layers",
            constraint=LAYER_COUNT_CONSTRAINT,
            unit=COUNT,
            note="Transformer blocks. With parts, their counts set the FLOPs, and this only the wait of an RL step.",
            required=f"OR({HAS_EXPLICIT_SHAPE},COUNTA(width,heads,local_window)>0)",
        ),
        Input(
            "width",
            "Width",
            key="model.width",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="The hidden size.",
            required=f"OR({HAS_EXPLICIT_SHAPE},COUNTA(layers)>0)",
        ),
        Input(
            "heads",
            "Attention heads",
            key="model.heads",
            constraint=accept_count(1, 10_000),
            unit=COUNT,
            note="Blank counts the attention weights as 4 × width².",
            required="COUNTA(kv_heads,head_dim,query_rank,kv_rank,value_dim)>0",
        ),
        Input(
            "kv_heads",
            "KV heads",
            key="model.kv_heads",
            constraint=accept_count(1, 10_000),
            unit=COUNT,
            note="Blank means one for each head.",
        ),
        Input(
            "head_dim",
            "Head size",
            key="model.head_dim",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="Blank means width ÷ heads. Includes any rotary part.",
            required="COUNTA(kv_rank)>0",
        ),
        Input(
            "ffn_width",
            "MLP width",
            key="model.ffn_width",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="The inner size of a dense MLP. Unused when every layer has experts.",
            required=f"AND({HAS_EXPLICIT_SHAPE},NOT(has_parts),NOT({_ALL_LAYERS_HAVE_EXPERTS}))",
        ),
        Input(
            "gated_mlp",
            "Gated MLP",
            key="model.gated_mlp",
            constraint=BOOLEAN_CONSTRAINT,
            note="A gated MLP (SwiGLU) has three matrices, a plain one two.",
            required=True,
            default="yes",
        ),
        Input(
            "vocab",
            "Vocabulary",
            key="model.vocab",
            constraint=accept_size(2, 1e8),
            unit=COUNT,
            note="Rows of the embedding table.",
            required=HAS_EXPLICIT_SHAPE,
        ),
        Input(
            "tied_embeddings",
            "Tied embeddings",
            key="model.tied_embeddings",
            constraint=BOOLEAN_CONSTRAINT,
            note="Changes the parameter count, never the FLOPs.",
            required=True,
            default="no",
        ),
        Input(
            "given_parameters",
            "Parameter count",
            key="model.parameters",
            constraint=PARAMETER_COUNT_CONSTRAINT,
            unit=PARAMETERS,
            note="For a model known only by its size. Layers and width are then optional, and count attention.",
        ),
    ],
    rules=[
        declare_upper_bound_rule("kv_heads", "heads", "attention heads"),
        ValidationRule(
            input_name="heads",
            violation_condition="IF(AND(COUNT(width,heads)=2,heads>=1,ISBLANK(head_dim)),MOD(width,heads)<>0,FALSE)",
            message="must divide the width, unless the head size is given",
            code="width_not_divisible",
        ),
        ValidationRule(
            input_name="given_parameters",
            violation_condition="AND(ISNUMBER(given_parameters),"
            "COUNTA(ffn_width,vocab,expert_count,kv_rank,query_rank)+N(mtp_layers)>0)",
            message="replaces the shape: give either it or the MLP width, vocabulary, experts, latent ranks "
            "and MTP layers",
            code="conflicting_values",
        ),
        ValidationRule(
            input_name="layers",
            violation_condition="AND(has_parts,SUM(part_faults)=0,"
            "COUNTA(heads,ffn_width,given_parameters,expert_count,kv_rank,query_rank,local_window)>0)",
            message="come with parts, which replace the heads, the MLP width, the experts, latent and local attention "
            "and a parameter count: give only one of the two",
            code="conflicting_values",
        ),
        ValidationRule(
            input_name="mtp_layers",
            violation_condition="AND(has_parts,SUM(part_faults)=0,N(mtp_layers)>0,SUMIF(part_owner,model_key,part_mtp_count)=0)",
            message="needs parts that say how many of them such a layer has, as mtp_count",
            code="missing_mtp_parts",
            is_deferred=True,
        ),
    ],
)

_PARAMETER_COUNT_REASON = "the model is given by its parameter count"
UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["ffn_width"],
        condition="sparse_layers=layers",
        reason="every layer has experts, whose size is the expert width",
    ),
    *(
        UnusedInputRule([name], condition=f"NOT({HAS_EXPLICIT_SHAPE})", reason=_PARAMETER_COUNT_REASON)
        for name in ("kv_heads", "gated_mlp", "tied_embeddings", "learned_positions")
    ),
    UnusedInputRule(
        ["kv_heads"],
        condition=f"AND({HAS_EXPLICIT_SHAPE},ISNUMBER(kv_rank))",
        reason="latent attention has its key-value rank instead",
    ),
    UnusedInputRule(
        ["heads"],
        condition=f"AND(COUNT(head_dim,value_dim,kv_rank)=0,OR(ISBLANK(kv_heads),NOT({HAS_EXPLICIT_SHAPE})))",
        reason="any number of heads gives the same count, until KV heads or a head size are given",
        is_inline_only=True,
    ),
]

MODULE = ModelModule([SHAPE], unused_input_rules=UNUSED_INPUT_RULES)
