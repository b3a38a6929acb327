"""Converts a simple shape to parts, for the model families that add other kinds of layer."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ledger.catalog.config_file import Config, Keys, format_json_value

Shape = dict[str, Any]
Part = dict[str, Any]
PartsReader = Callable[[Config, Shape], list[Part]]  # may also mutate the shape

FULL_ATTENTION, LINEAR_ATTENTION = "full_attention", "linear_attention"
_LEGACY_LAYER_TYPES = {"mamba": LINEAR_ATTENTION, "attention": FULL_ATTENTION}


def build_attention_part(shape: Shape, layer_count: int, name: str = "Attention", **extra_fields: Any) -> Part:
    """Return an attention part for `layer_count` layers, with the head sizes of `shape` and any `extra_fields`."""
    heads = {"heads": shape["heads"], "kv_heads": shape["kv_heads"]}
    key_dim = shape["head_dim"] or shape["width"] // max(1, shape["heads"])
    sizes = heads | {"key_dim": key_dim} | (shape["latent_attention"] or {})
    return {"name": name, "kind": "attention", "count": layer_count, **sizes, "mtp_count": 1, **extra_fields}


def build_mlp_parts(shape: Shape) -> list[Part]:
    """Return the MLP and expert parts of `shape`. A multi-token-prediction layer has experts if any layer does."""
    experts = shape["experts"]
    sparse_fields = {"kind": "mlp", "count": experts.get("layers", 0), "mtp_count": 1}
    dense_fields = {
        "count": shape["layers"] - sparse_fields["count"],
        "width": shape["ffn_width"],
        "mtp_count": int(not experts),
    }
    parts = [{"name": "MLP", "kind": "mlp", **dense_fields}]
    if experts:
        routed_fields = {
            "width": experts.get("width"),
            "experts": experts.get("count"),
            "active": experts.get("active"),
        }
        parts.append({"name": "Experts", **sparse_fields, **routed_fields})
    if experts.get("shared_width"):
        parts.append({"name": "Shared expert", **sparse_fields, "width": experts["shared_width"]})
    return parts


def read_layer_types(config: Config, keys: Keys, layer_count: int | None, *allowed_types: str) -> list[str] | None:
    """Return the list at `keys`, which has one of `allowed_types` per layer, or None if it is missing or invalid.

    A length other than `layer_count` is reported, unless `layer_count` is None or 0.
    """
    value = config.get(keys)
    if value is None:
        return None
    if not isinstance(value, list) or not value:
        config.report_problem(
            keys,
            f"{config.describe_key(keys)}; it must list {' or '.join(allowed_types)} for each layer.",
            code="invalid_value",
        )
        return None
    layer_types = [_LEGACY_LAYER_TYPES.get(entry, entry) if isinstance(entry, str) else entry for entry in value]
    if unsupported_types := [entry for entry in layer_types if entry not in allowed_types]:
        config.report_problem(
            keys,
            f"{config.resolve_key(keys)} has {format_json_value(unsupported_types[0])}; "
            f"this model_type supports only {' and '.join(allowed_types)}.",
            code="unsupported_layer_type",
        )
        return None
    if layer_count and len(layer_types) != layer_count:
        config.report_problem(
            keys,
            f"{config.resolve_key(keys)} has {len(layer_types)} entries for {layer_count} layers; "
            "it needs one per layer.",
            code="layer_count_mismatch",
        )
    return layer_types


def merge_identical_parts(parts: list[Part]) -> list[Part]:
    """Merge equal single-layer `parts` into one part each, whose `count` is the number of occurrences."""
    counts: Mapping[tuple[Any, ...], int] = Counter(tuple(part.items()) for part in parts)
    return [dict(part) | {"count": count} for part, count in counts.items()]


def replace_sizes_with_parts(shape: Shape, parts: list[Part]) -> Shape:
    """Return `shape` with `parts` replacing its per-layer sizes. Parts that no layer has are dropped."""
    has_mtp = bool(shape["mtp_layers"])
    used_parts = [
        {key: value for key, value in part.items() if value is not None and (key != "mtp_count" or (value and has_mtp))}
        for part in parts
        if part["count"] or (has_mtp and part.get("mtp_count"))
    ]
    retained_keys = ("layers", "width", "vocab", "gated_mlp", "tied_embeddings", "mtp_layers")
    return {key: shape[key] for key in retained_keys} | {"parts": used_parts}
