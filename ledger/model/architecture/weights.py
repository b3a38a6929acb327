"""The weight counts derived from the model's shape, and their FLOPs per token."""

from ledger.compiler import ALWAYS, Formula, ModelModule, Section
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, LENGTH, PARAMETERS, YES_NO
from ledger.model.architecture import layers
from ledger.model.architecture.shape import HAS_EXPLICIT_SHAPE


def _build_expert_layer_weights(expert_count: str) -> str:
    """Return the formula for the weights of `expert_count` routed experts, the shared experts and the router."""
    return (
        layers.build_mlp_weights("mlp_matrices", "width", f"({expert_count}*expert_width+shared_expert_width)")
        + "+width*expert_count"
    )


def _build_parts_sum(column: str, fallback: str) -> str:
    """Return the formula for the sum of `column` over the model's parts, or `fallback` if it has no parts."""
    return f"IF(has_parts,SUMIF(part_owner,model_key,part_{column}),{fallback})"


_IS_CHUNKED = 'IF(local_kind="chunked",1,0)'
_PARTS_SUM_NOTE = "With parts, it is their sum."


_LATENT_KV_WEIGHTS = layers.build_latent_kv_weights(
    "width", "query_heads", "key_size", "value_size", "kv_rank", "rope_dim"
)

WEIGHTS = Section(
    "Weights",
    [
        Formula("has_shape", "Attention can be counted", "COUNTA(layers,width)>0", YES_NO, condition=ALWAYS),
        Formula("model_key", "What its parts call it", "1", COUNT, condition=ALWAYS),
        Formula("has_parts", "It has parts", "COUNTIF(part_owner,model_key)>0", YES_NO, condition=ALWAYS),
        Formula("query_heads", "Heads", "MAX(1,heads)", COUNT),
        Formula("key_heads", "KV heads", "IF(ISBLANK(kv_heads),query_heads,kv_heads)", COUNT),
        Formula(
            "key_size",
            "Query and key size",
            "IF(ISBLANK(head_dim),width/query_heads,head_dim)",
            COUNT,
            report_label="key size",
        ),
        Formula("value_size", "Value size", "IF(ISBLANK(value_dim),key_size,value_dim)", COUNT),
        Formula("mlp_matrices", "MLP matrices", 'IF(gated_mlp="no",2,3)', COUNT),
        Formula(
            "sparse_layers",
            "Expert layers",
            "IF(ISBLANK(expert_count),0,IF(ISBLANK(expert_layers),layers,expert_layers))",
            COUNT,
        ),
        Formula(
            "windowed_layers",
            "Local layers",
            "IF(ISBLANK(local_window),0,IF(ISBLANK(local_layers),N(layers),local_layers))",
            COUNT,
        ),
        Formula(
            "global_layers",
            "Global layers, MTP included",
            "layers-windowed_layers+mtp_layers",
            COUNT,
            report_label="global layers",
        ),
        Formula(
            "query_weights",
            "Query weights of a layer",
            layers.build_query_weights("width", "query_heads", "key_size", "query_rank"),
            PARAMETERS,
            report_label="query weights",
        ),
        Formula(
            "kv_weights",
            "Key and value weights of a layer",
            f"IF(kv_rank>0,{_LATENT_KV_WEIGHTS},"
            f"{layers.build_kv_weights('width', 'key_heads', '(key_size+value_size)')})",
            PARAMETERS,
            report_label="key and value weights",
        ),
        Formula(
            "attention_weights",
            "Attention weights of a layer",
            f"query_weights+kv_weights+{layers.build_output_weights('width', 'query_heads', 'value_size')}",
            PARAMETERS,
            report_label="attention weights",
        ),
        Formula(
            "dense_weights",
            "Weights of a dense MLP",
            layers.build_mlp_weights("mlp_matrices", "width", "ffn_width"),
            PARAMETERS,
            report_label="dense MLP weights",
        ),
        Formula(
            "active_expert_weights",
            "Active weights of an expert layer",
            _build_expert_layer_weights("experts_active"),
            PARAMETERS,
            report_label="active expert weights",
        ),
        Formula(
            "all_expert_weights",
            "All weights of an expert layer",
            _build_expert_layer_weights("expert_count"),
            PARAMETERS,
            report_label="all expert weights",
        ),
        Formula(
            "block_weights",
            "Active weights of all blocks",
            _build_parts_sum(
                "active_weights",
                "layers*attention_weights+(layers-sparse_layers)*dense_weights+sparse_layers*active_expert_weights",
            ),
            PARAMETERS,
            note=_PARTS_SUM_NOTE,
            report_label="block weights",
        ),
        Formula(
            "unused_weights",
            "Weights that a token does not use",
            _build_parts_sum("unused_weights", "sparse_layers*(all_expert_weights-active_expert_weights)"),
            PARAMETERS,
            note=_PARTS_SUM_NOTE,
            report_label="weights that a token does not use",
        ),
        Formula("head_weights", "Output head", "vocab*width", PARAMETERS),
        Formula(
            "lookup_weights",
            "Input lookup, positions and norms",
            'IF(tied_embeddings="yes",0,head_weights)+(learned_positions+2*layers+1)*width',
            PARAMETERS,
        ),
        Formula(
            "mtp_weights",
            "Weights of a multi-token-prediction layer",
            _build_parts_sum("mtp_weights", "attention_weights+IF(sparse_layers>0,active_expert_weights,dense_weights)")
            + "+2*width^2",
            PARAMETERS,
            note="With parts, it is the sum of those that it repeats, and 2 × width².",
            report_label="weights of an MTP layer",
        ),
        Formula(
            "flops_per_key",
            "Training FLOPs of one query and key in a layer",
            layers.build_flops_per_key("query_heads", "key_size", "value_size"),
            COUNT,
            report_label="FLOPs per key in a layer",
        ),
        Formula(
            "global_key_flops",
            "The same in all global layers",
            _build_parts_sum("global_flops", "flops_per_key*global_layers"),
            COUNT,
            note=_PARTS_SUM_NOTE,
            report_label="FLOPs per key in the global layers",
        ),
        Formula(
            "local_key_flops",
            "The same in all local layers",
            _build_parts_sum("local_flops", "flops_per_key*windowed_layers"),
            COUNT,
            note=_PARTS_SUM_NOTE,
            report_label="FLOPs per key in the local layers",
        ),
        Formula("indexer_key_flops", "Of the global ones, an indexer's", _build_parts_sum("indexer_flops", "0"), COUNT),
        Formula(
            "scan_flops",
            "Scan of the recurrent layers",
            _build_parts_sum("scan_flops", "0"),
            FLOPS_PER_TOKEN,
            note=_PARTS_SUM_NOTE,
            report_label="scan FLOPs",
        ),
        Formula(
            "reach",
            "Tokens that a local layer looks back",
            "IF(has_parts,SUMPRODUCT(MAX((part_owner=model_key)*part_reach)),N(local_window))",
            LENGTH,
            report_label="window",
            is_explained=False,
        ),
        Formula(
            "has_experts", "It has experts", f"{_build_parts_sum('experts', 'parameters-active_parameters')}>0", YES_NO
        ),
        Formula(
            "reach_kind",
            "Kind of window",
            f'IF({_build_parts_sum("chunked", _IS_CHUNKED)}>0,"chunked","sliding")',
        ),
    ],
    condition="inputs_ok",
)

MODEL_SIZE = Section(
    "Model size",
    [
        Formula(
            "parameters",
            "Parameters",
            f"IF({HAS_EXPLICIT_SHAPE},active_parameters+unused_weights,given_parameters)",
            PARAMETERS,
            note="Biases and extra norms are left out.",
        ),
        Formula(
            "active_parameters",
            "Active parameters",
            f"IF({HAS_EXPLICIT_SHAPE},matmul_parameters+lookup_weights,matmul_parameters)",
            PARAMETERS,
            note="Those that one token uses, embeddings included.",
        ),
        Formula(
            "matmul_parameters",
            "Multiplying parameters (N)",
            f"IF({HAS_EXPLICIT_SHAPE},block_weights+head_weights,MIN(given_parameters,given_active_parameters))",
            PARAMETERS,
            note="The output head is in; the input lookup is out.",
            report_label="multiplying parameters",
        ),
        Formula(
            "block_flops",
            "Blocks",
            "6*(matmul_parameters-head_weights+mtp_layers*mtp_weights)",
            FLOPS_PER_TOKEN,
            note="Forward and backward: 6 FLOPs per weight.",
            report_label="block FLOPs per token",
        ),
        Formula(
            "logit_flops",
            "Logits",
            "6*head_weights*(1+mtp_layers)",
            FLOPS_PER_TOKEN,
            note="The output head.",
            report_label="logit FLOPs per token",
        ),
        Formula(
            "weight_flops",
            "Blocks and logits",
            "block_flops+logit_flops",
            FLOPS_PER_TOKEN,
            note="Attention comes on top, and grows with the sequence length.",
            report_label="weight FLOPs per token",
        ),
    ],
    condition="inputs_ok",
    verifies_formulas=True,
)

MODULE = ModelModule([WEIGHTS, MODEL_SIZE])
