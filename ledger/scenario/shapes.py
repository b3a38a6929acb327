"""Resolve a model block against the preset or config that it references."""

from pathlib import Path
from typing import Any

from ledger.errors import InputError, Problem
from ledger.scenario.document import Document, KeyPath, find_entry_index, format_key_path
from ledger.scenario.shorthand import expand_shorthand, get_shorthand_key
lazy from ledger.catalog.huggingface import read_model_shape
lazy from ledger.catalog.presets import find_preset

_LAYER_GROUPS = ("experts", "local_attention")


def resolve_model_block(document: Document, block: Any, path: KeyPath = ("model",)) -> Any:
    """Return the shape that `block` references, overridden by the other keys of `block`.

    `path` is the block's key path in `document`. Raise InputError if the shape cannot be loaded or overridden.
    """
    if isinstance(block, str | Path):
        block = expand_shorthand("model", block)
    if not isinstance(block, dict):
        return block
    overrides = {key: value for key, value in block.items() if key not in ("preset", "config")}
    references = {key: block[key] for key in ("preset", "config") if block.get(key) is not None}
    if not references:
        return overrides
    key, name = next(iter(references.items()))
    location = document.get_location((*path, key))
    if len(references) > 1 or not isinstance(name, str | Path):
        message = f"{format_key_path(path)} takes the name of one preset or one config file."
        if len(references) > 1:
            raise InputError(Problem(location, message, code="conflicting_values"))
        raise InputError(Problem(location, message, code="invalid_value"))
    name = str(name).strip()
    shape = _load_config_shape(document, name, location) if key == "config" else _load_preset_shape(name, location)
    # A shorthand scalar preserves the other keys of the referenced shape's block.
    for key in filter(get_shorthand_key, shape.keys() & overrides.keys()):
        if not isinstance(overrides[key], dict | list | None):
            overrides[key] = expand_shorthand(key, overrides[key])
    if (
        "parts" in shape
        and "parts" not in overrides
        and str(overrides.get("layers", shape["layers"])) != str(shape["layers"])
    ):
        message = (
            f"{name} is a list of parts, whose counts determine its size, "
            f"so overriding layers also requires {format_key_path(path)}.parts."
        )
        raise InputError(Problem(document.get_location((*path, "layers")), message, code="missing_value"))
    for group in _LAYER_GROUPS:
        if group not in shape:
            continue
        group_overrides = overrides.get(group, {})
        if shape[group]["layers"] == shape["layers"]:
            del shape[group]["layers"]  # blank means all layers, also after `layers` is overridden
        elif (
            str(overrides.get("layers", shape["layers"])) != str(shape["layers"])
            and group_overrides is not None
            and "layers" not in group_overrides
        ):
            message = (
                f"{name} has {group.replace('_', ' ')} in {shape[group]['layers']} of its {shape['layers']} layers, "
                f"so overriding {format_key_path(path)}.layers also requires {format_key_path(path)}.{group}.layers."
            )
            raise InputError(Problem(document.get_location((*path, "layers")), message, code="missing_value"))
    if "parts" in shape and isinstance(overrides.get("parts"), dict):
        overrides["parts"] = _apply_part_overrides(document, shape["parts"], overrides["parts"], (*path, "parts"))
    for key, value in overrides.items():
        shape[key] = shape[key] | value if isinstance(value, dict) and isinstance(shape.get(key), dict) else value
    return shape


def _apply_part_overrides(document: Document, parts: list[Any], overrides: dict[str, Any], path: KeyPath) -> list[Any]:
    """Update `parts` in place with `overrides`, which are keyed by part name or 0-based index, and return it."""
    for selector, override in overrides.items():
        location = next(
            (
                known_location
                for known_path, known_location in document.locations.items()
                if known_path[: len(path) + 1] == (*path, selector)
            ),
            "",
        )
        try:
            index = find_entry_index(parts, selector, format_key_path(path))
        except ValueError as error:
            names = ", ".join(str(part.get("name")) for part in parts)
            message = f"{error} The part names are {names}."
            raise InputError(
                Problem(location or document.get_location(path), message, code="unknown_list_entry")
            ) from None
        parts[index] = parts[index] | override if isinstance(override, dict) else override
        document.locations[(*path, index)] = location or document.get_location(path)
    return parts


def _load_preset_shape(name: str, location: str) -> dict[str, Any]:
    try:
        preset, shape = find_preset(name)
    except ValueError as error:
        raise InputError(Problem(location, str(error), code="unknown_name")) from None
    return {"name": preset, **shape}


def _load_config_shape(document: Document, name: str, location: str) -> dict[str, Any]:
    """Return the shape in the config file `name`, relative to `document`, which references it at `location`."""
    path = document.directory / name.replace("\\", "/")
    if path not in document.referenced_files:
        document.referenced_files.append(path)
    try:
        return {"name": name, **read_model_shape(path)}
    except InputError as error:
        problems = (
            problem._replace(message=f"{problem.message} (Referenced at {location}.)") for problem in error.problems
        )
        raise InputError(*problems) from None
