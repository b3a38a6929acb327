"""Reads each model family's mixture-of-experts sizes, and counts its layers that have experts."""

from collections.abc import Callable
from typing import NamedTuple

from ledger.catalog.config_file import Config, Keys
from ledger.catalog.parts import read_layer_types

ExpertReader = Callable[[Config, int], dict[str, int]]  # (config, layer_count) -> the shape's `experts`

_ACTIVE_EXPERTS_KEY = "num_experts_per_tok"


class Routing(NamedTuple):
    """The config keys and defaults of a family's routed experts."""

    count_keys: Keys
    default_count: int | None
    default_active_count: int | None
    width_key: str
    default_width: int | None
    active_keys: Keys = _ACTIVE_EXPERTS_KEY

    def read(self, config: Config, min_count: int = 1) -> dict[str, int]:
        """Return the `count`, `active` and `width` of the routed experts. A count below `min_count` is reported."""
        count = config.get_count(self.count_keys, self.default_count, min_count)
        active_count = config.get_count(self.active_keys, self.default_active_count, minimum=min(1, count or min_count))
        if 0 < count < active_count:
            message = (
                f"{config.describe_key(self.active_keys)}, but {config.describe_key(self.count_keys)}: "
                "the active experts cannot exceed the expert count."
            )
            config.report_problem(self.active_keys, message, code="conflicting_values")
        return {"count": count, "active": active_count, "width": config.get_count(self.width_key, self.default_width)}


def make_uniform_reader(
    count_keys: Keys, default_count: int, default_active_count: int, default_width: int, shared_key: str | None = None
) -> ExpertReader:
    """Return a reader for a family with experts in every layer. `shared_key` has any shared expert's width."""
    routing = Routing(count_keys, default_count, default_active_count, "intermediate_size", default_width)

    def read_experts(config: Config, layer_count: int) -> dict[str, int]:
        shared_width = config.get_count(shared_key, 0, minimum=0) if shared_key else 0
        return {**routing.read(config), "shared_width": shared_width, "layers": layer_count}

    return read_experts


def make_dense_first_reader(
    routing: Routing, default_shared_count: int, default_dense_count: int, uses_layer_types: bool = False
) -> ExpertReader:
    """Return a reader for DeepSeek and GLM: leading dense layers, then layers with routed and shared experts.

    `default_shared_count` counts experts, and `default_dense_count` layers. With `uses_layer_types`, an
    `mlp_layer_types` list determines which layers are sparse.
    """

    def read_experts(config: Config, layer_count: int) -> dict[str, int]:
        if config.get("moe_layer_freq", 1) != 1:
            config.report_problem(
                "moe_layer_freq",
                f"{config.describe_key('moe_layer_freq')}, which DeepSeek's code follows and transformers ignores. "
                "Specify the shape manually.",
                code="ignored_config_key",
            )
        experts = routing.read(config)
        shared_keys = ("n_shared_experts", "num_shared_experts") if uses_layer_types else "n_shared_experts"
        sparse_layer_count = max(
            0, layer_count - config.get_count("first_k_dense_replace", default_dense_count, minimum=0)
        )
        layer_types = (
            read_layer_types(config, "mlp_layer_types", layer_count, "dense", "sparse") if uses_layer_types else None
        )
        return {
            **experts,
            "shared_width": experts["width"]
            * (config.get_optional_count(shared_keys, default_shared_count, minimum=0) or 0),
            "layers": layer_types.count("sparse") if layer_types else sparse_layer_count,
        }

    return read_experts


def make_qwen_reader(routing: Routing, default_shared_width: int | None = None) -> ExpertReader:
    """Return a reader for Qwen's MoE families. Without `default_shared_width`, the family has no shared expert."""

    def read_experts(config: Config, layer_count: int) -> dict[str, int]:
        experts = routing.read(config, min_count=0)  # with 0 experts, every layer is dense
        if default_shared_width:
            experts["shared_width"] = config.get_count(
                "shared_expert_intermediate_size", default_shared_width, minimum=0
            )
        step = config.get_count("decoder_sparse_step", 1) or 1
        sparse_indices = set(range(step - 1, layer_count, step)).difference(
            config.get_integer_list("mlp_only_layers") or ()
        )
        return {**experts, "layers": len(sparse_indices) if experts["count"] else 0}

    return read_experts


def read_qwen_3_5_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return Qwen3.5's experts, which are in all `layer_count` layers."""
    config.require_value("decoder_sparse_step", 1)
    config.require_value("mlp_only_layers", [])
    experts = Routing("num_experts", 256, 8, "moe_intermediate_size", 512).read(config)
    return {
        **experts,
        "shared_width": config.get_count("shared_expert_intermediate_size", 512, minimum=0),
        "layers": layer_count,
    }


def read_granite_hybrid_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return Granite Hybrid's experts, which are in all `layer_count` layers unless their count is 0."""
    experts = Routing("num_local_experts", 8, 2, "intermediate_size", 11008).read(config, min_count=0)
    return {**experts, "layers": layer_count if experts["count"] else 0}


def read_jamba_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return Jamba's experts, which are in periodic layers. A single expert is a dense MLP."""
    sparse_layer_count = config.count_periodic_layers("expert_layer", 2, 1, layer_count)
    keys = ("num_experts", "num_local_experts")
    if config.get(keys) == 1:
        config.get(_ACTIVE_EXPERTS_KEY)
        return {}
    return {**Routing(keys, 16, 2, "intermediate_size", 14336).read(config), "layers": sparse_layer_count}


def read_lfm_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return LFM2-MoE's experts, which are in the layers after the first `num_dense_layers`."""
    experts = Routing("num_experts", 32, 4, "moe_intermediate_size", 1792).read(config)
    return {**experts, "layers": max(0, layer_count - config.get_count("num_dense_layers", 2, minimum=0))}


def read_ernie_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return ERNIE's experts, which are in every `moe_layer_interval`-th layer between two 0-based indices."""
    routing = Routing(
        ("moe_num_experts", "num_experts"), 64, 6, "moe_intermediate_size", 1536, ("moe_k", _ACTIVE_EXPERTS_KEY)
    )
    experts, shared_count = routing.read(config), config.get_count("moe_num_shared_experts", 2, minimum=0)
    first_index, last_index = (
        config.get_count("moe_layer_start_index", 1, minimum=0),
        config.get_count("moe_layer_end_index", -1, minimum=-1),
    )
    step = config.get_count("moe_layer_interval", 1) or 1
    sparse_indices = [
        index
        for index in range(step - 1, layer_count, step)
        if first_index <= index and (last_index == -1 or index <= last_index)
    ]
    return {**experts, "shared_width": shared_count * experts["width"], "layers": len(sparse_indices)}


def read_hunyuan_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return Hunyuan's experts, always with one shared expert. A key of `config` may list one value per layer."""
    for key in ("num_experts", "moe_topk", "moe_intermediate_size", "num_shared_expert"):
        per_layer_values = config.values.get(key)
        if (
            isinstance(per_layer_values, list)
            and len(per_layer_values) >= layer_count > 0
            and all(item == per_layer_values[0] for item in per_layer_values)
        ):
            config.values[key] = per_layer_values[0]
    routing = Routing(
        ("num_experts", "num_local_experts"), 1, 1, "intermediate_size", 11008, ("moe_topk", _ACTIVE_EXPERTS_KEY)
    )
    experts = routing.read(config)
    expected_values = {"moe_intermediate_size": experts["width"], "num_shared_expert": 1, "moe_layer_num_skipped": 0}
    for key, value in (expected_values | {"use_mixed_mlp_moe": True}).items():
        config.require_value(key, value)
    return {**experts, "shared_width": experts["width"], "layers": layer_count}


def read_llama4_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return Llama 4's experts, which are in `moe_layers` or else in every `interleave_moe_layer_step`-th layer."""
    experts = Routing("num_local_experts", 16, 1, "intermediate_size", 8192).read(config)
    sparse_indices = config.get_integer_list("moe_layers")
    if sparse_indices is None:
        sparse_layer_count = layer_count // (config.get_count("interleave_moe_layer_step", 1) or 1)
    else:
        sparse_layer_count = len({index for index in sparse_indices if index < layer_count})
    return {**experts, "shared_width": experts["width"], "layers": sparse_layer_count}  # always one shared expert


def read_phimoe_experts(config: Config, layer_count: int) -> dict[str, int]:
    """Return PhiMoE's experts. Report an active count other than 2, which its router hard-codes."""
    experts = make_uniform_reader("num_local_experts", 16, 2, 6400)(config, layer_count)
    if experts["active"] not in (0, 2):
        config.report_problem(
            _ACTIVE_EXPERTS_KEY,
            f"{config.describe_key(_ACTIVE_EXPERTS_KEY)}, but PhiMoE's router always selects 2. "
            "Specify the shape manually.",
            code="ignored_config_key",
        )
    return experts
