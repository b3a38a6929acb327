"""Parts readers for the model families that mix attention with recurrent or convolutional layers."""

import math
from collections import Counter
from collections.abc import Callable

from ledger.catalog.config_file import Config, Keys
from ledger.catalog.expert_rules import Routing
from ledger.catalog.parts import (
    FULL_ATTENTION,
    LINEAR_ATTENTION,
    Part,
    PartsReader,
    Shape,
    build_attention_part,
    build_mlp_parts,
    read_layer_types,
)

_LAYER_TYPES_KEY = "layer_types"
_NEMOTRON_TYPES_BY_LETTER = {"M": LINEAR_ATTENTION, "*": FULL_ATTENTION, "E": "moe", "-": "mlp"}


def _build_recurrent_part(name: str, rule: str, layer_count: int, **sizes: int | None) -> Part:
    return {"name": name, "kind": "recurrent", "count": layer_count, "rule": rule, **sizes}


def _count_attention_layers(
    config: Config, shape: Shape, count_by_default: Callable[[int], int], keys: Keys = _LAYER_TYPES_KEY
) -> int:
    """Return the number of full-attention layers listed at `keys`, else `count_by_default` of the layer count."""
    layer_types = read_layer_types(config, keys, shape["layers"], FULL_ATTENTION, LINEAR_ATTENTION)
    return count_by_default(shape["layers"]) if layer_types is None else layer_types.count(FULL_ATTENTION)


def _read_delta_net_part(
    config: Config, layer_count: int, default_head_count: int, key_head_count: int, key_dim: int, default_value_dim: int
) -> Part:
    """Return the gated delta net part for `layer_count` layers. The defaults are those of its value heads."""
    return _build_recurrent_part(
        "Gated delta net",
        "delta",
        layer_count,
        heads=config.get_optional_count("linear_num_value_heads", default_head_count) or default_head_count,
        kv_heads=key_head_count,
        key_dim=key_dim,
        value_dim=config.get_optional_count("linear_value_head_dim", default_value_dim) or default_value_dim,
        conv=config.get_count("linear_conv_kernel_dim", 4),
    )


def read_qwen_parts(config: Config, shape: Shape) -> list[Part]:
    """Return the parts of Qwen3-Next and Qwen3.5, and set `mtp_layers` in `shape`."""
    config.get("attn_output_gate")  # mark as accessed: transformers builds the gate regardless of its value
    interval = config.get_count("full_attention_interval", 4) or 1
    attention_layer_count = _count_attention_layers(config, shape, lambda layer_count: layer_count // interval)
    key_head_count, key_dim = config.get_count("linear_num_key_heads", 16), config.get_count("linear_key_head_dim", 128)
    shape["mtp_layers"] = config.get_optional_count("mtp_num_hidden_layers", minimum=0)
    gate_count = shape["experts"].get("layers", 0)
    return [
        _read_delta_net_part(config, shape["layers"] - attention_layer_count, 32, key_head_count, key_dim, 128),
        build_attention_part(shape, attention_layer_count, gate=True),
        *build_mlp_parts(shape),
        {
            "name": "Gate of the shared expert",
            "kind": "matrix",
            "count": gate_count,
            "columns": 1,
            "mtp_count": min(1, gate_count),
        },
    ]


def read_olmo_parts(config: Config, shape: Shape) -> list[Part]:
    """Return OLMo Hybrid's parts: gated delta net, attention and MLP."""
    config.require_value("linear_use_gate", True)
    attention_layer_count = _count_attention_layers(config, shape, lambda layer_count: max(1, layer_count // 4))
    key_head_count = config.get_optional_count("linear_num_key_heads") or shape["heads"] or 1
    key_dim = config.get_optional_count("linear_key_head_dim") or int(0.75 * shape["width"] / key_head_count)
    delta_part = _read_delta_net_part(
        config, shape["layers"] - attention_layer_count, shape["heads"], key_head_count, key_dim, 2 * key_dim
    )
    return [delta_part, build_attention_part(shape, attention_layer_count), *build_mlp_parts(shape)]


def _read_mamba_2_part(config: Config, layer_count: int, inner_width: int) -> Part:
    """Return the Mamba-2 part for `layer_count` layers, from the keys that Bamba, Granite and Falcon share."""
    head_count = config.get_count("mamba_n_heads", 128) or 1
    if inner_width % head_count or config.get("mamba_d_head", "auto") not in ("auto", inner_width // head_count):
        message = (
            f"{config.describe_key('mamba_n_heads')}, "
            f"and mamba_n_heads × mamba_d_head must equal the inner width, {inner_width}."
        )
        config.report_problem(("mamba_d_head", "mamba_n_heads"), message, code="indivisible_head_count")
    sizes = {"kv_heads": config.get_count("mamba_n_groups", 1), "key_dim": config.get_count("mamba_d_state", 256)}
    return _build_recurrent_part(
        "Mamba-2",
        "mamba2",
        layer_count,
        heads=head_count,
        **sizes,
        value_dim=inner_width // head_count,
        conv=config.get_count("mamba_d_conv", 4),
    )


def _read_mamba_inner_width(config: Config, shape: Shape) -> int:
    return int(config.get_count("mamba_expand", 2) * shape["width"])


def read_bamba_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Bamba's parts: attention at `attn_layer_indices`, and Mamba-2 in the other layers."""
    attention_layer_count = len(
        {index for index in config.get_integer_list("attn_layer_indices") or () if index < shape["layers"]}
    )
    return [
        _read_mamba_2_part(config, shape["layers"] - attention_layer_count, _read_mamba_inner_width(config, shape)),
        build_attention_part(shape, attention_layer_count),
        *build_mlp_parts(shape),
    ]


def read_granite_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Granite Hybrid's parts, and update `shape`. Without routed experts, the shared expert is the MLP."""
    attention_layer_count = _count_attention_layers(config, shape, lambda _: 0, (_LAYER_TYPES_KEY, "layers_block_type"))
    shared_width = config.get_count("shared_intermediate_size", 1024)
    shape["ffn_width"] = shared_width
    shape["experts"] = shape["experts"] and shape["experts"] | {"shared_width": shared_width}
    return [
        _read_mamba_2_part(config, shape["layers"] - attention_layer_count, _read_mamba_inner_width(config, shape)),
        build_attention_part(shape, attention_layer_count),
        *build_mlp_parts(shape),
    ]


def read_falcon_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Falcon-H1's parts. Every layer has both Mamba-2 and attention."""
    config.require_value("mamba_use_mlp", True)
    inner_width = _read_mamba_inner_width(config, shape)
    mamba_part = _read_mamba_2_part(
        config, shape["layers"], config.get_optional_count("mamba_d_ssm", 1024) or inner_width
    )
    return [mamba_part, build_attention_part(shape, shape["layers"]), *build_mlp_parts(shape)]


def read_mamba_2_parts(config: Config, shape: Shape) -> list[Part]:
    """Return the single part of a pure Mamba-2 model."""
    if config.get_count("expand", 2) * shape["width"] != shape["heads"] * shape["head_dim"]:
        config.report_problem(
            ("expand", "num_heads"), "num_heads × head_dim must equal expand × hidden_size.", code="conflicting_values"
        )
    sizes = {"kv_heads": config.get_count("n_groups", 8), "key_dim": config.get_count("state_size", 128)}
    sizes |= {"value_dim": shape["head_dim"], "conv": config.get_count("conv_kernel", 4)}
    return [_build_recurrent_part("Mamba-2", "mamba2", shape["layers"], heads=shape["heads"], **sizes)]


def read_jamba_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Jamba's parts: attention in periodic layers, and Mamba in the others."""
    attention_layer_count = config.count_periodic_layers("attn_layer", 8, 4, shape["layers"])
    is_auto = config.get("mamba_dt_rank", "auto") == "auto"
    rank = math.ceil(shape["width"] / 16) if is_auto else config.get_count("mamba_dt_rank", None)
    sizes = {
        "key_dim": config.get_count("mamba_d_state", 16),
        "value_dim": _read_mamba_inner_width(config, shape),
        "rank": rank,
    }
    mamba_part = _build_recurrent_part(
        "Mamba",
        "mamba1",
        shape["layers"] - attention_layer_count,
        heads=1,
        **sizes,
        conv=config.get_count("mamba_d_conv", 4),
    )
    return [mamba_part, build_attention_part(shape, attention_layer_count), *build_mlp_parts(shape)]


def _count_nemotron_layer_types(
    config: Config, list_keys: Keys, pattern_key: str, default_pattern: str
) -> Counter[str]:
    """Return the number of layers of each type, from the list at `list_keys` or else the letters at `pattern_key`."""
    layer_types = read_layer_types(config, list_keys, None, *_NEMOTRON_TYPES_BY_LETTER.values())
    pattern = config.get(pattern_key, default_pattern)
    if not isinstance(pattern, str) or not pattern or set(pattern) - _NEMOTRON_TYPES_BY_LETTER.keys():
        config.report_problem(
            pattern_key,
            f"{config.describe_key(pattern_key)}; it must have M, *, E or - for each layer.",
            code="invalid_value",
        )
        pattern = default_pattern
    pattern_counts = Counter(_NEMOTRON_TYPES_BY_LETTER[letter] for letter in pattern)
    if layer_types and pattern_key in config.values and Counter(layer_types) != pattern_counts:
        config.report_problem(
            pattern_key,
            f"{pattern_key} and {config.resolve_key(list_keys)} specify different layers. Keep one.",
            code="conflicting_values",
        )
    return Counter(layer_types) if layer_types else pattern_counts


def read_nemotron_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Nemotron-H's parts, and set the layer counts in `shape`. Each layer has only one type of block."""
    counts = _count_nemotron_layer_types(
        config, ("layers_block_type", _LAYER_TYPES_KEY), "hybrid_override_pattern", "ME*-"
    )
    mtp_counts = _count_nemotron_layer_types(config, "mtp_layers_block_type", "mtp_hybrid_override_pattern", "*E")
    shape["layers"], shape["mtp_layers"] = (
        counts.total(),
        config.get_optional_count("num_nextn_predict_layers", minimum=0),
    )
    for key, expected in (
        ("num_hidden_layers", counts.total()),
        ("attention_head_dim", shape["head_dim"]),
        ("n_shared_experts", 1),
    ):
        config.require_value(key, expected)

    def read_aliased_count(key: str, legacy_key: str, default: int) -> int:
        return config.get_count(key if key in config.values else legacy_key, default)

    state_sizes = {
        "kv_heads": read_aliased_count("mamba_n_groups", "n_groups", 8),
        "key_dim": config.get_count("ssm_state_size", 128),
    }
    state_sizes |= {
        "value_dim": config.get_count("mamba_head_dim", 64),
        "conv": read_aliased_count("mamba_d_conv", "conv_kernel", 4),
    }
    experts = Routing(("n_routed_experts", "num_local_experts"), 8, 2, "moe_intermediate_size", 7688).read(config)
    routed_fields = {"width": experts["width"], "experts": experts["count"], "active": experts["active"]}
    parts: list[tuple[str, Part]] = [
        (
            LINEAR_ATTENTION,
            _build_recurrent_part(
                "Mamba-2", "mamba2", 0, heads=config.get_count("mamba_num_heads", 128), **state_sizes
            ),
        ),
        (FULL_ATTENTION, build_attention_part(shape, 0)),
        ("mlp", {"name": "MLP", "kind": "mlp", "count": 0, "width": shape["ffn_width"]}),
        (
            "moe",
            {
                "name": "Experts",
                "kind": "mlp",
                "count": 0,
                **routed_fields,
                "latent_width": config.get_optional_count("moe_latent_size"),
            },
        ),
        (
            "moe",
            {
                "name": "Shared expert",
                "kind": "mlp",
                "count": 0,
                "width": config.get_count("moe_shared_expert_intermediate_size", 7688),
            },
        ),
    ]
    return [part | {"count": counts[layer_type], "mtp_count": mtp_counts[layer_type]} for layer_type, part in parts]


def _count_kimi_full_attention_layers(linear_config: Config, layer_count: int) -> int:
    """Return the number of full-attention layers. The lists in `linear_config` have 1-based layer numbers."""
    attention_layers, recurrent_layers = (
        linear_config.get_integer_list(key) for key in ("full_attn_layers", "kda_layers")
    )
    if attention_layers is None or recurrent_layers is None:
        return (layer_count - 1) // 4
    if sorted(attention_layers + recurrent_layers) != list(range(1, layer_count + 1)):
        linear_config.report_problem(
            "kda_layers",
            f"full_attn_layers and kda_layers must list each layer from 1 to {layer_count} once.",
            code="layer_count_mismatch",
        )
    return len(attention_layers)


def read_kimi_parts(config: Config, shape: Shape) -> list[Part]:
    """Return Kimi Linear's parts: Kimi delta attention, full attention and MLPs."""
    linear_config = config.get_section("linear_attn_config")
    linear_config.require_value("use_full_rank_gate", False)
    attention_layer_count = _count_attention_layers(
        config, shape, lambda layer_count: _count_kimi_full_attention_layers(linear_config, layer_count)
    )
    head_dim = linear_config.get_count("head_dim", config.get_count("linear_head_dim", 128))
    head_count = linear_config.get_count("num_heads", config.get_count("linear_num_heads", 32))
    kernel_size = linear_config.get_count("short_conv_kernel_size", config.get_count("linear_conv_kernel_dim", 4))
    delta_part = _build_recurrent_part(
        "Kimi delta attention",
        "kda",
        shape["layers"] - attention_layer_count,
        heads=head_count,
        key_dim=head_dim,
        rank=head_dim,
        conv=kernel_size,
    )
    return [delta_part, build_attention_part(shape, attention_layer_count), *build_mlp_parts(shape)]


def read_minimax_parts(config: Config, shape: Shape) -> list[Part]:
    """Return MiniMax's parts: lightning attention, softmax attention and MLPs."""
    attention_layer_count = _count_attention_layers(config, shape, lambda layer_count: (layer_count + 1) // 2)
    softmax_part = build_attention_part(
        shape, attention_layer_count, window=config.get_optional_count("sliding_window")
    )
    lightning_part = _build_recurrent_part(
        "Lightning attention",
        "linear",
        shape["layers"] - attention_layer_count,
        heads=shape["heads"],
        key_dim=softmax_part["key_dim"],
    )
    return [lightning_part, softmax_part, *build_mlp_parts(shape)]


def _read_lfm_ffn_width(config: Config, shape: Shape) -> int:
    width = config.get_optional_count("block_ff_dim") or shape["ffn_width"]
    if not config.get_boolean("block_auto_adjust_ff_dim", True):
        return int(width)
    multiplier, multiple = config.get("block_ffn_dim_multiplier", 1.0), config.get_count("block_multiple_of", 256) or 1
    if type(multiplier) not in (int, float) or not 0 < multiplier < 1000:
        config.report_problem(
            "block_ffn_dim_multiplier",
            f"{config.describe_key('block_ffn_dim_multiplier')}; it must be a number.",
            code="invalid_value",
        )
        return 0
    return multiple * math.ceil(int(multiplier * int(2 * width / 3)) / multiple)


def make_lfm_reader(has_experts: bool) -> PartsReader:
    """Return a parts reader for LFM2, or LFM2-MoE if `has_experts`.

    A short convolution is counted as four square matrices and its kernel taps.
    """

    def read_parts(config: Config, shape: Shape) -> list[Part]:
        layer_types, attention_indices = (
            read_layer_types(config, _LAYER_TYPES_KEY, shape["layers"], FULL_ATTENTION, "conv"),
            None,
        )
        if has_experts and _LAYER_TYPES_KEY not in config.values:
            config.report_problem(
                _LAYER_TYPES_KEY,
                "layer_types is missing, and this model_type has no default for it.",
                code="missing_value",
            )
        elif not has_experts:
            attention_indices, shape["ffn_width"] = (
                config.get_integer_list("full_attn_idxs"),
                _read_lfm_ffn_width(config, shape),
            )
        all_indices = range(shape["layers"])
        attention_layer_count = (
            layer_types.count(FULL_ATTENTION)
            if layer_types
            else len(all_indices if attention_indices is None else set(attention_indices) & set(all_indices))
        )
        shape["tied_embeddings"] = config.get_boolean("tie_embedding", shape["tied_embeddings"])
        convolution_layer_count = shape["layers"] - attention_layer_count
        return [
            {"name": "Projections of the convolutions", "kind": "matrix", "count": 4 * convolution_layer_count},
            {
                "name": "Their taps",
                "kind": "matrix",
                "count": convolution_layer_count,
                "columns": config.get_count("conv_L_cache", 3),
            },
            build_attention_part(shape, attention_layer_count),
            *build_mlp_parts(shape),
        ]

    return read_parts
