"""Rejects config keys that describe the architecture but that the family does not read, to prevent a wrong count."""

from difflib import get_close_matches

from ledger.catalog.config_file import USE_PARTS_ADVICE, Config

_RECURRENT_LAYER_KEYS = (
    *("linear_attn_config", "linear_num_key_heads", "linear_num_value_heads", "full_attention_interval"),
    *("hybrid_override_pattern", "layers_block_type", "attn_type_list", "attn_layer_indices", "attn_layer_period"),
    *("mamba_d_state", "ssm_state_size", "conv_L_cache"),
)
_FEATURES_UNSUPPORTED_BY_PARTS = (
    "cross-attention",
    "an encoder",
    "bidirectional attention",
    "a nested language model",
)
# The feature that each key enables. If the key is unread, the shape omits that feature.
_FEATURES_BY_KEY = {
    "add_cross_attention": "cross-attention",
    "is_encoder_decoder": "an encoder",
    "use_bidirectional_attention": "bidirectional attention",
    "per_layer_config": "layers of different sizes",
    "text_config": "a nested language model",
    **dict.fromkeys(("index_topk", "sparse_attention_config", "compress_ratios"), "sparse attention"),
    **dict.fromkeys(("kv_lora_rank", "use_mla"), "latent attention"),
    **dict.fromkeys(("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules"), "multi-token prediction"),
    **dict.fromkeys(("moe_latent_size", "routed_expert_hidden_size"), "experts in a latent dimension"),
    **dict.fromkeys(("attn_output_gate", "mla_use_output_gate"), "gated attention"),
    **dict.fromkeys(("num_kv_shared_layers", "use_cla"), "cross-layer KV sharing"),
    **dict.fromkeys(("global_head_dim", "hybrid_layer_pattern"), "layers of different sizes"),
    **dict.fromkeys(("hc_count", "hc_mult", "attn_res_block_size"), "mixed residual streams"),
    "hidden_size_per_layer_input": "per-layer embeddings",
    **dict.fromkeys(_RECURRENT_LAYER_KEYS, "recurrent or convolutional layers"),
}
_EXPERT_COUNT_KEYS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")

# Each group has different families' keys for the same size.
_KEY_SYNONYMS = (
    ("num_hidden_layers", "n_layer", "n_layers", "num_layers"),
    ("hidden_size", "n_embd", "n_embed", "d_model", "dim"),
    ("num_attention_heads", "n_head", "n_heads", "num_heads"),
    ("num_key_value_heads", "num_kv_heads", "n_kv_heads", "n_head_kv"),
    ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"),
    ("num_experts_per_tok", "experts_per_token"),
    _EXPERT_COUNT_KEYS,
)


def reject_unread_keys(config: Config, model_type: str) -> None:
    """Report each unread key of `config` that enables an unsupported feature, or resembles a missing key.

    Call this last, after the readers of `model_type` have accessed all of their keys.
    """
    unread_values = {key: value for key, value in config.values.items() if key not in config.accessed_keys}
    features = {key: feature for key, feature in _FEATURES_BY_KEY.items() if unread_values.get(key)}
    if unread_values.get("is_causal") is False:
        features["is_causal"] = "bidirectional attention"
    if config.accessed_keys.isdisjoint(_EXPERT_COUNT_KEYS):
        features |= {key: "experts" for key in _EXPERT_COUNT_KEYS if unread_values.get(key) not in (None, 0, 1)}
    for key, feature in features.items():
        advice = "" if feature in _FEATURES_UNSUPPORTED_BY_PARTS else f" {USE_PARTS_ADVICE}"
        config.report_problem(
            key,
            f"{config.describe_key(key)}, but {model_type} cannot be counted with {feature}.{advice}",
            code="unsupported_architecture",
        )

    integer_keys = [key for key, value in unread_values.items() if type(value) is int]
    for missing_key, default in config.applied_defaults.items():
        synonyms = [key for names in _KEY_SYNONYMS if missing_key in names for key in names if key in integer_keys]
        for key in synonyms or get_close_matches(missing_key, integer_keys, n=1, cutoff=0.9):
            if unread_values[key] != default:
                config.report_problem(
                    key,
                    f"{model_type} does not read {key}, and {config.describe_key(missing_key)}. "
                    "If they are synonyms, rename it.",
                    code="unknown_key",
                )
