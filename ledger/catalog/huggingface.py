"""Converts a Hugging Face config.json to a model shape. An ambiguous or unsupported config is rejected."""

from pathlib import Path
from typing import Any

from ledger.catalog.config_file import Config, format_json_value, read_config
from ledger.catalog.families import FAMILIES, WRAPPERS, Family
from ledger.catalog.parts import replace_sizes_with_parts
from ledger.catalog.unread_keys import reject_unread_keys
from ledger.catalog.window_rules import read_local_attention
from ledger.errors import InputError

MAX_LAYER_COUNT = 10_000

_TIED_EMBEDDINGS_KEY = "tie_word_embeddings"
_UNSUPPORTED_TYPE_ADVICE = (
    "Do not rename it, as another family's rules give another model. Describe it by its `parts`, or by its shape if "
    "it is an ordinary transformer."
)


def read_model_shape(path: Path) -> dict[str, Any]:
    """Return the shape of the config.json at `path` in the scenario file's form, without inapplicable keys.

    Raise InputError with every problem in the file.
    """
    config = read_config(path)
    model_type = config.get("model_type")
    if isinstance(model_type, str) and model_type in WRAPPERS:
        shape = _read_multimodal_shape(config, model_type)
    elif model_type == "mistral" and "layer_types" in config.values:
        shape = _read_family_shape(config, "ministral")  # as transformers' AutoConfig reads it
    else:
        shape = _read_family_shape(config, model_type)
    if config.problems:
        raise InputError(*config.problems)
    return shape


def _read_multimodal_shape(config: Config, model_type: str) -> dict[str, Any]:
    """Return the shape of the language model in the `text_config` of the multimodal `model_type`."""
    wrapper = WRAPPERS[model_type]
    text_config = config.get_section("text_config")
    if not text_config.values:
        config.report_problem(
            "text_config",
            f"{model_type} defines its language model in text_config, which is missing or empty.",
            code="missing_value",
        )
        return {}
    shape = _read_family_shape(
        text_config,
        text_config.get("model_type", wrapper.text_type) if wrapper.allows_any_text_type else wrapper.text_type,
    )
    if not wrapper.allows_any_text_type:
        text_config.require_value("model_type", wrapper.text_type)
    if wrapper.has_tied_embeddings is not None:
        shape["tied_embeddings"] = config.get_boolean(_TIED_EMBEDDINGS_KEY, wrapper.has_tied_embeddings)
        if _TIED_EMBEDDINGS_KEY not in config.values and text_config.values.get(_TIED_EMBEDDINGS_KEY) is (
            not wrapper.has_tied_embeddings
        ):
            text_config.report_problem(
                _TIED_EMBEDDINGS_KEY,
                f"{text_config.describe_key(_TIED_EMBEDDINGS_KEY)} here, but {model_type} reads it "
                "outside text_config. Set it there.",
                code="misplaced_config_key",
            )
    return shape


def _read_family_shape(config: Config, model_type: Any) -> dict[str, Any]:
    """Return the shape that the family `model_type` builds from `config`. Problems go to `config.problems`."""
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        _report_invalid_model_type(config, model_type)
        return {}
    family = FAMILIES[model_type]
    keys = family.keys
    layer_count = config.get_count(keys.layers, family.layers, maximum=MAX_LAYER_COUNT)
    width = config.get_count(keys.width, family.width)
    head_count = config.get_count(keys.heads, family.heads)
    kv_head_count = config.get_optional_count(keys.kv_heads, family.kv_heads) if keys.kv_heads else None
    experts = _read_experts(config, family, layer_count)
    shape = {
        "layers": layer_count,
        "width": width,
        "heads": head_count,
        "kv_heads": head_count if kv_head_count is None else kv_head_count,
        "head_dim": _read_head_dim(config, family),
        "ffn_width": None if experts.get("layers") == layer_count else _read_ffn_width(config, family, width),
        "vocab": config.get_count("vocab_size", family.vocab),
        "gated_mlp": family.has_gated_mlp,
        "tied_embeddings": config.get_boolean(_TIED_EMBEDDINGS_KEY, family.has_tied_embeddings),
        "learned_positions": None,
        "mtp_layers": None,
        "experts": experts,
        "latent_attention": None,
        "local_attention": None if family.parts else read_local_attention(config, family.windows, layer_count),
    }
    for adjust_shape in family.adjustments:
        adjust_shape(config, shape)
    if width and head_count:
        _check_ignored_head_sizes(config, shape)
        _normalize_head_sizes(config, family, shape)
    if family.parts and not config.problems:
        shape = replace_sizes_with_parts(shape, family.parts(config, shape))
    if not (family.parts and config.problems):  # otherwise the parts reader may not have accessed all of its keys
        reject_unread_keys(config, model_type)
    if not config.problems and config.values.keys().isdisjoint(
        config.accessed_keys - {"model_type", _TIED_EMBEDDINGS_KEY}
    ):
        config.report_problem(
            "model_type",
            f"every size key, such as {config.resolve_key(keys.layers)} and {config.resolve_key(keys.width)}, is "
            f"missing, so the model would be counted with the defaults of model_type {model_type}.",
            code="missing_model_size",
        )
    return {key: value for key, value in shape.items() if value or value is False}


def _report_invalid_model_type(config: Config, model_type: Any) -> None:
    if isinstance(model_type, str):
        message = f"model_type {format_json_value(model_type)} is not supported. {_UNSUPPORTED_TYPE_ADVICE}"
        config.report_problem("model_type", message, code="unsupported_model_type")
    else:
        message = f'{config.describe_key("model_type")}; it must name the family, such as "llama".'
        config.report_problem("model_type", message, code="missing_model_type")


def _read_experts(config: Config, family: Family, layer_count: int) -> dict[str, int]:
    experts = family.experts(config, layer_count) if family.experts else {}
    expert_layer_count = experts.get("layers", 0)
    layer_types = config.get("mlp_layer_types")
    if layer_count and isinstance(layer_types, list) and layer_types.count("sparse") != expert_layer_count:
        config.report_problem(
            "mlp_layer_types",
            f"mlp_layer_types has {layer_types.count('sparse')} sparse layers, but this model_type ignores the list "
            f"and builds {expert_layer_count}. Specify the shape manually.",
            code="ignored_config_key",
        )
    return {key: value for key, value in experts.items() if value} if expert_layer_count else {}


def _read_ffn_width(config: Config, family: Family, width: int) -> int:
    key = family.keys.ffn_width
    if key and family.ffn_width:
        return config.get_count(key, family.ffn_width)
    return (config.get_optional_count(key) if key else None) or 4 * width


def _read_head_dim(config: Config, family: Family) -> int | None:
    if family.keys.head_dim is None:
        return None
    if family.head_dim:
        return config.get_count(family.keys.head_dim, family.head_dim)
    return config.get_optional_count(family.keys.head_dim)


def _check_ignored_head_sizes(config: Config, shape: dict[str, Any]) -> None:
    """Report a `num_key_value_heads` or `head_dim` that the family does not read and that differs from `shape`."""
    if shape["latent_attention"]:
        return
    for key, expected in (("num_key_value_heads", shape["kv_heads"]), ("head_dim", shape["width"] // shape["heads"])):
        if key not in config.accessed_keys and config.get(key) not in (None, expected):
            config.report_problem(
                key,
                f"{config.describe_key(key)}, but this model_type ignores it and builds {expected}. "
                "Specify the shape manually.",
                code="ignored_config_key",
            )


def _normalize_head_sizes(config: Config, family: Family, shape: dict[str, Any]) -> None:
    """Check that the head counts divide evenly, and clear derivable sizes in `shape` so that overrides propagate."""
    width, head_count, kv_head_count = shape["width"], shape["heads"], shape["kv_heads"]
    if kv_head_count and head_count % kv_head_count:
        key = family.keys.kv_heads or "num_kv_heads"
        config.report_problem(
            key,
            f"{config.describe_key(key)}; it must divide the {head_count} attention heads.",
            code="indivisible_head_count",
        )
    if kv_head_count == head_count:
        shape["kv_heads"] = None

    if shape["head_dim"] is None and width % head_count:
        if family.keys.head_dim is None or head_count > width:
            config.report_problem(
                family.keys.heads,
                f"{config.describe_key(family.keys.heads)}; it must divide the width, {width}.",
                code="indivisible_head_count",
            )
        shape["head_dim"] = width // head_count
    elif shape["head_dim"] == width / head_count and not family.head_dim and not shape["latent_attention"]:
        shape["head_dim"] = None
