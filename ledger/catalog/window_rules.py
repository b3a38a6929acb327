"""Reads each model family's attention window size, and counts its local-attention layers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ledger.catalog.config_file import Config, format_json_value


class WindowRule(NamedTuple):
    """How a family configures local attention. Window sizes are in tokens."""

    read_size: Callable[[Config], int | None]
    count_local_layers: Callable[[Config, int, int | None], int]  # (config, layer_count, window_size)
    follows_layer_types: bool = True  # a `layer_types` list overrides `count_local_layers`
    kind: str = "sliding"


def read_local_attention(config: Config, rule: WindowRule, layer_count: int) -> dict[str, Any] | None:
    """Return the shape's `local_attention` under `rule`, or None if none of the `layer_count` layers is local."""
    window_size = rule.read_size(config)
    listed_count = _count_listed_local_layers(config, rule.kind, layer_count)
    if listed_count is not None and rule.follows_layer_types:
        local_count = listed_count
    else:
        local_count = rule.count_local_layers(config, layer_count, window_size)
        if listed_count not in (None, local_count):
            config.report_problem(
                "layer_types",
                f"layer_types has {listed_count} local layers, but this model_type ignores the list and "
                f"builds {local_count}. Specify the shape manually.",
                code="ignored_config_key",
            )
    if local_count and window_size is None:
        size_key = "attention_chunk_size" if rule.kind == "chunked" else "sliding_window"
        config.report_problem(
            ("layer_types", size_key),
            f"{local_count} layers are {rule.kind}, but {size_key} is null or disabled. Set the window size.",
            code="missing_attention_window",
        )
    return {"kind": rule.kind, "window": window_size, "layers": local_count} if local_count else None


def _count_listed_local_layers(config: Config, kind: str, layer_count: int) -> int | None:
    """Return the number of `{kind}_attention` entries in `layer_types`, or None if the list is missing or invalid."""
    layer_types = config.get("layer_types")
    if layer_types is None:
        return None
    local_type = f"{kind}_attention"
    if not isinstance(layer_types, list):
        message = f"{config.describe_key('layer_types')}; it must list full_attention or {local_type} for each layer."
        config.report_problem("layer_types", message, code="invalid_value")
    elif unsupported_types := [entry for entry in layer_types if entry not in ("full_attention", local_type)]:
        message = (
            f"layer_types has {format_json_value(unsupported_types[0])}; "
            f"this model_type supports only full_attention and {local_type}."
        )
        config.report_problem("layer_types", message, code="unsupported_layer_type")
    elif layer_count and len(layer_types) != layer_count:
        message = f"layer_types has {len(layer_types)} entries for {layer_count} layers; it needs one for each layer."
        config.report_problem("layer_types", message, code="layer_count_mismatch")
    else:
        return layer_types.count(local_type)
    return None


def _make_size_reader(default: int | None) -> Callable[[Config], int | None]:
    return lambda config: config.get_optional_count("sliding_window", default)


def _make_conditional_size_reader(default: int | None) -> Callable[[Config], int | None]:
    """Return a reader of `sliding_window` that returns None unless `use_sliding_window` is true."""
    # `sliding_window` remains in the config when disabled, often as 0.
    return lambda config: (
        _make_size_reader(default)(config) if config.get_boolean("use_sliding_window", False) else None
    )


def _count_all_layers(config: Config, layer_count: int, window_size: int | None) -> int:
    return layer_count if window_size else 0


def _count_layers_from_max_window(config: Config, layer_count: int, window_size: int | None) -> int:
    """Return the number of layers from the 0-based index `max_window_layers` on, or 0 without a window."""
    return max(0, layer_count - config.get_count("max_window_layers", 28, minimum=0)) if window_size else 0


def _count_alternate_layers_below_max_window(config: Config, layer_count: int, window_size: int | None) -> int:
    """Return the number of even 0-based layer indices below `max_window_layers`, or 0 without a window."""
    return (min(layer_count, config.get_count("max_window_layers", 28, minimum=0)) + 1) // 2 if window_size else 0


def _count_layers_without_rope(config: Config, layer_count: int) -> int:
    rope_flags = config.get_integer_list("no_rope_layers")  # despite the key, 1 marks a layer with RoPE
    if not rope_flags:
        return layer_count // (config.get_count("no_rope_layer_interval", 4) or 1)
    if len(rope_flags) < layer_count:
        config.report_problem(
            "no_rope_layers",
            f"no_rope_layers has {len(rope_flags)} entries; it needs {layer_count}, one per layer.",
            code="layer_count_mismatch",
        )
    return rope_flags[:layer_count].count(0)


def make_uniform_rule(default_size: int | None, follows_layer_types: bool = False) -> WindowRule:
    """Return a rule in which every layer is local if there is a window. `default_size` is in tokens."""
    return WindowRule(_make_size_reader(default_size), _count_all_layers, follows_layer_types)


def make_periodic_rule(period: int, default_size: int, period_key: str | None = None) -> WindowRule:
    """Return a rule in which every `period`-th layer is global and the rest are local.

    The config key `period_key` overrides `period`. `default_size` is in tokens.
    """

    def count_local_layers(config: Config, layer_count: int, _window_size: int | None) -> int:
        return layer_count - layer_count // ((config.get_count(period_key, period) or 1) if period_key else period)

    return WindowRule(_make_size_reader(default_size), count_local_layers)


NO_WINDOWS = WindowRule(lambda config: None, _count_all_layers, follows_layer_types=False)
QWEN = WindowRule(_make_conditional_size_reader(4096), _count_layers_from_max_window)
QWEN2_MOE = WindowRule(_make_conditional_size_reader(4096), _count_alternate_layers_below_max_window)
QWEN3_MOE = WindowRule(_make_conditional_size_reader(4096), _count_all_layers, follows_layer_types=False)
SMOLLM3 = WindowRule(
    _make_conditional_size_reader(None),
    lambda config, layer_count, window_size: _count_layers_without_rope(config, layer_count) if window_size else 0,
)
LLAMA4 = WindowRule(
    lambda config: config.get_optional_count("attention_chunk_size", 8192),
    lambda config, layer_count, window_size: (
        layer_count - _count_layers_without_rope(config, layer_count) if window_size else 0
    ),
    kind="chunked",
)
