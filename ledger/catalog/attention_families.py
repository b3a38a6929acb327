"""Parts readers for the model families whose attention is sparse, or differs between layers."""

from collections.abc import Callable

from ledger.catalog.config_file import Config
from ledger.catalog.expert_rules import Routing
from ledger.catalog.parts import (
    FULL_ATTENTION,
    Part,
    PartsReader,
    Shape,
    build_attention_part,
    build_mlp_parts,
    merge_identical_parts,
    read_layer_types,
)

_SLIDING_ATTENTION = "sliding_attention"
_INDEXER_TYPES = ("full", "shared")


def count_all_layers(config: Config, layer_count: int) -> int:
    """Return `layer_count`, for a family that has an indexer in every layer."""
    return layer_count


def count_listed_indexer_layers(config: Config, layer_count: int) -> int:
    """Return the number of GLM layers with an indexer. The others reuse the keys that an earlier indexer selected."""
    pattern = config.get("index_topk_pattern")
    period, offset = (
        config.get_count("index_topk_freq", 1, minimum=0),
        config.get_count("index_skip_topk_offset", 2, minimum=0),
    )
    if indexer_types := read_layer_types(config, "indexer_types", layer_count, *_INDEXER_TYPES):
        return indexer_types.count("full")
    if isinstance(pattern, str) and len(pattern) == layer_count and set(pattern) <= {"F", "S"}:
        return pattern.count("F")
    if indexer_types := read_layer_types(config, "index_topk_pattern", layer_count, *_INDEXER_TYPES):
        return indexer_types.count("full")
    return sum(max(index - offset + 1, 0) % max(period, 1) == 0 for index in range(layer_count))


def make_sparse_attention_reader(
    default_head_count: int, count_indexer_layers: Callable[[Config, int], int]
) -> PartsReader:
    """Return a parts reader for sparse attention. `default_head_count` is the default of `index_n_heads`.

    An indexer scores every key, and attention reads the top `index_topk`, at the cost of a window of that size.
    """

    def read_parts(config: Config, shape: Shape) -> list[Part]:
        read_layer_types(
            config, "layer_types", shape["layers"], "indexed_attention", "deepseek_sparse_attention", FULL_ATTENTION
        )
        counts = {"count": count_indexer_layers(config, shape["layers"]), "mtp_count": 1}
        indexer_head_count, indexer_head_dim = (
            config.get_count("index_n_heads", default_head_count),
            config.get_count("index_head_dim", 128),
        )
        if not (rank := shape["latent_attention"].get("q_rank")):
            config.report_problem(
                "q_lora_rank",
                f"{config.describe_key('q_lora_rank')}, but the indexer reads the compressed queries.",
                code="missing_value",
            )
        return [
            build_attention_part(
                shape, shape["layers"], "Sparse attention", window=config.get_count("index_topk", 2048)
            ),
            {
                "name": "Indexer",
                "kind": "scores",
                **counts,
                "heads": indexer_head_count,
                "key_dim": indexer_head_dim,
                "value_dim": 1,
            },
            {
                "name": "Its queries",
                "kind": "matrix",
                **counts,
                "rows": rank,
                "columns": indexer_head_count * indexer_head_dim,
            },
            {
                "name": "Its keys and head weights",
                "kind": "matrix",
                **counts,
                "columns": indexer_head_dim + indexer_head_count,
            },
            *build_mlp_parts(shape),
        ]

    return read_parts


def _read_gemma_layer_overrides(
    config: Config, layer_types: list[str], uses_keys_as_values: bool
) -> list[dict[str, int]]:
    """Return, for each of `layer_types`, the `key_dim` and `kv_heads` that override the config's top-level values."""
    global_overrides = {"key_dim": config.get_count("global_head_dim", 512)}
    if (kv_heads := config.get_optional_count("num_global_key_value_heads")) and uses_keys_as_values:
        global_overrides["kv_heads"] = kv_heads
    if "per_layer_config" not in config.values:
        return [global_overrides if layer_type == FULL_ATTENTION else {} for layer_type in layer_types]
    section, part_keys = (
        config.get_section("per_layer_config"),
        {"head_dim": "key_dim", "num_key_value_heads": "kv_heads"},
    )
    layer_configs = {int(key) if key.isdecimal() else -1: section.get_section(key) for key in section.values}
    if any(
        not 0 <= index < len(layer_types) or layer_config.values.keys() - part_keys.keys()
        for index, layer_config in layer_configs.items()
    ):
        config.report_problem(
            "per_layer_config",
            f"per_layer_config can be counted only for {' and '.join(part_keys)}, by layer.",
            code="unsupported_architecture",
        )
        return [{} for _ in layer_types]
    overrides = {
        index: {part_keys[key]: layer_config.get_count(key, None) for key in layer_config.values}
        for index, layer_config in layer_configs.items()
    }
    return [overrides.get(index, {}) for index in range(len(layer_types))]


def _read_gemma_attention_parts(config: Config, shape: Shape, kv_shared_layer_count: int) -> list[Part]:
    """Return Gemma 4's attention parts. The last `kv_shared_layer_count` layers reuse earlier keys and values."""
    layer_count, window = shape["layers"], config.get_count("sliding_window", 512)
    listed_types = read_layer_types(config, "layer_types", layer_count, FULL_ATTENTION, _SLIDING_ATTENTION)
    layer_types = [
        *(listed_types or [_SLIDING_ATTENTION if (index + 1) % 6 else FULL_ATTENTION for index in range(layer_count)])[
            :-1
        ],
        FULL_ATTENTION,
    ]
    uses_keys_as_values = config.get_boolean("attention_k_eq_v", False)
    parts = []
    for index, (layer_type, overrides) in enumerate(
        zip(layer_types, _read_gemma_layer_overrides(config, layer_types, uses_keys_as_values), strict=True)
    ):
        name, extra_fields = (
            ("Global attention", {}) if layer_type == FULL_ATTENTION else ("Local attention", {"window": window})
        )
        part = build_attention_part(shape, 1, name, **extra_fields) | overrides
        if index >= layer_count - kv_shared_layer_count:
            part |= {"name": f"{name} on earlier keys", "kv": "none", "kv_heads": None}
        elif layer_type == FULL_ATTENTION and uses_keys_as_values:
            part["kv"] = "one"
        parts.append(part)
    return merge_identical_parts(parts)


def read_gemma_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Gemma 4's parts. Any experts are in addition to the dense MLP."""
    if config.get("use_bidirectional_attention") not in (None, "vision"):
        config.require_value("use_bidirectional_attention", None)
    layer_count, width = shape["layers"], shape["ffn_width"]
    kv_shared_layer_count = config.get_count("num_kv_shared_layers", 0, minimum=0, maximum=max(0, layer_count - 1))
    double_wide_layer_count = kv_shared_layer_count * config.get_boolean("use_double_wide_mlp", False)
    parts = [
        *_read_gemma_attention_parts(config, shape, kv_shared_layer_count),
        {"name": "MLP", "kind": "mlp", "count": layer_count - double_wide_layer_count, "width": width},
        {"name": "Double-wide MLP", "kind": "mlp", "count": double_wide_layer_count, "width": 2 * width},
    ]
    config.get("num_experts")  # mark as accessed: transformers ignores it unless enable_moe_block is true
    if config.get_boolean("enable_moe_block", False):
        experts = Routing("num_experts", None, None, "moe_intermediate_size", None, "top_k_experts").read(config)
        sizes = {"width": experts["width"], "experts": experts["count"], "active": experts["active"]}
        parts.append({"name": "Experts", "kind": "mlp", "count": layer_count, **sizes})
    if per_layer_width := config.get_optional_count("hidden_size_per_layer_input", 256, minimum=0):
        per_layer_vocab = config.get_count("vocab_size_per_layer_input", 262144)
        parts.append(
            {"name": "Per-layer projections", "kind": "matrix", "count": layer_count, "columns": 3 * per_layer_width}
        )
        parts.append(
            {
                "name": "Per-layer embeddings",
                "kind": "lookup",
                "count": layer_count,
                "rows": per_layer_vocab,
                "columns": per_layer_width,
            }
        )
    return parts
