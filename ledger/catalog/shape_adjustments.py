"""Family-specific additions to, and checks of, the common shape. Each adjustment mutates the shape in place."""

from collections.abc import Callable
from typing import Any

from ledger.catalog.config_file import Config

ShapeAdjustment = Callable[[Config, dict[str, Any]], None]


def make_latent_attention_reader(
    q_rank: int | None = 1536, kv_rank: int = 512, nope_dim: int = 128, value_dim: int = 128
) -> ShapeAdjustment:
    """Return an adjustment that reads latent attention. The parameters are the defaults for missing keys.

    `num_key_value_heads` and `head_dim` are ignored, since every head has its own keys and values.
    """

    def read_latent_attention(config: Config, shape: dict[str, Any]) -> None:
        rope_dim = config.get_count("qk_rope_head_dim", 64, minimum=0)
        rank = config.get_optional_count("q_lora_rank", q_rank)
        shape["head_dim"] = config.get_count("qk_nope_head_dim", nope_dim) + rope_dim
        shape["latent_attention"] = {
            **({"q_rank": rank} if rank else {}),
            "kv_rank": config.get_count("kv_lora_rank", kv_rank),
            "rope_dim": rope_dim,
            "value_dim": config.get_count("v_head_dim", value_dim),
        }

    return read_latent_attention


def read_minimax_mtp_layers(config: Config, shape: dict[str, Any]) -> None:
    """Set `mtp_layers` in `shape` from `num_mtp_modules`, unless `use_mtp` is false."""
    config.require_value("shared_intermediate_size", 0)
    module_count = config.get_optional_count("num_mtp_modules", minimum=0)
    shape["mtp_layers"] = module_count if config.get_boolean("use_mtp", True) else None
    if shape["mtp_layers"]:
        config.require_value("mtp_transformer_layers", 1)


def read_mtp_layers(config: Config, shape: dict[str, Any]) -> None:
    """Set `mtp_layers` in `shape`, the number of multi-token-prediction layers. They require experts."""
    # transformers' config class defaults to 1 but its model builds none, so count only an explicit value.
    keys = ("num_nextn_predict_layers", "num_mtp_layers")
    shape["mtp_layers"] = config.get_optional_count(keys, minimum=0)
    if shape["mtp_layers"] and shape["layers"] and not shape["experts"]:
        config.report_problem(
            keys,
            f"{config.describe_key(keys)}, but no layer has experts. Specify the shape manually.",
            code="unsupported_architecture",
        )


def read_gpt2_positions(config: Config, shape: dict[str, Any]) -> None:
    """Set `learned_positions` in `shape`, the row count of the position embedding."""
    shape["learned_positions"] = config.get_count(("n_positions", "max_position_embeddings"), 1024)


def read_bigcode_kv_heads(config: Config, shape: dict[str, Any]) -> None:
    """Set `kv_heads` in `shape` to 1 if `multi_query` is true."""
    if config.get_boolean("multi_query", True):
        shape["kv_heads"] = 1


def read_falcon_kv_heads(config: Config, shape: dict[str, Any]) -> None:
    """Set `kv_heads` in `shape`. Only the new architecture reads `num_kv_heads`; the old has 1, or one per head."""
    kv_head_count = config.get_optional_count("num_kv_heads")
    is_multi_query = config.get_boolean("multi_query", True, null_is_false=True)
    if config.get_boolean("new_decoder_architecture", False, null_is_false=True):
        shape["kv_heads"] = shape["heads"] if kv_head_count is None else kv_head_count
    elif is_multi_query:
        shape["kv_heads"] = 1
    elif kv_head_count and shape["heads"] not in (0, kv_head_count):
        config.report_problem(
            "num_kv_heads",
            f"num_kv_heads is {kv_head_count}, which needs new_decoder_architecture to be true.",
            code="conflicting_values",
        )


def read_opt_embeddings(config: Config, shape: dict[str, Any]) -> None:
    """Set `learned_positions` in `shape`, and report an embedding width that differs from the model's width."""
    shape["learned_positions"] = config.get_count("max_position_embeddings", 2048) + 2  # OPT adds two extra rows
    embedding_width = config.get_optional_count("word_embed_proj_dim")
    if embedding_width and shape["width"] not in (0, embedding_width):
        config.report_problem(
            "word_embed_proj_dim",
            f"word_embed_proj_dim is {embedding_width} but the width is {shape['width']}, and a shape has one width. "
            "Specify the shape or `parameters` manually.",
            code="unsupported_architecture",
        )


def validate_mpt_settings(config: Config, shape: dict[str, Any]) -> None:
    """Report settings that differ from MPT's released values: llm-foundry reads them, transformers ignores them."""
    attention_config, ffn_config = config.get_section("attn_config"), config.get_section("ffn_config")
    for section, key, expected in (
        (config, "expansion_ratio", 4),
        (config, "block_overrides", None),
        (attention_config, "attn_type", "multihead_attention"),
        (attention_config, "alibi", True),
        (attention_config, "prefix_lm", False),
        (attention_config, "sliding_window_size", -1),
        (ffn_config, "ffn_type", "mptmlp"),
        (ffn_config, "ffn_hidden_size", None),
    ):
        if section.get(key, expected) != expected:
            section.report_problem(
                key,
                f"{section.describe_key(key)}, which llm-foundry follows and transformers ignores. "
                "Specify the shape manually.",
                code="ignored_config_key",
            )
