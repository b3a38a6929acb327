"""Add the presets that list entries reference to `models`, so that the workbook contains their shapes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ledger.catalog.presets import find_preset
from ledger.errors import format_suggestion
from ledger.scenario.document import KeyPath
from ledger.scenario.shorthand import expand_shorthand

_MODEL_REFERENCE_KEYS = {"phases": ("model", "teacher"), "overheads": ("model", "teacher"), "benchmarks": ("model",)}
_NON_SHAPE_KEYS = {"preset", "name", "note", "source", "trained_tokens"}


def iter_list_entries(data: Mapping[str, Any], *keys: str) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Yield the path and value of each mapping in the lists under `keys` in `data`. `Scenario` rejects the rest."""
    for key in keys:
        entries = data.get(key)
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(entry, dict):
                yield (key, index), entry


def _find_preset_name(name: Any) -> str | None:
    """Return the canonical name of the preset `name`, or None if there is no such preset."""
    with suppress(ValueError):
        return find_preset(str(name))[0]
    return None


def _get_main_model_names(raw_model: Any, resolved_model: Any) -> set[str]:
    """Return the names that refer to the main model, given its block before and after shape resolution.

    A modified preset loses the preset's name, which then refers to the unmodified preset, such as its teacher.
    """
    block = raw_model if isinstance(raw_model, dict) else expand_shorthand("model", raw_model)
    is_modified = "preset" in block and "name" not in block and block.keys() - _NON_SHAPE_KEYS
    return (
        set()
        if is_modified or not isinstance(resolved_model, dict)
        else {str(resolved_model.get("name") or "Main model")}
    )


def add_referenced_presets(data: dict[str, Any], raw_main_model: Any) -> Iterator[tuple[KeyPath, str]]:
    """Append each referenced preset to `data["models"]`, and yield the path and message of each unknown reference.

    The model shapes in `data` must be resolved. `raw_main_model` is the value of `model` before that resolution.
    """
    if not isinstance(data.get("models") or [], list):
        return
    model_names = _get_main_model_names(raw_main_model, data["model"]) | {
        str(item.get("name")) for _, item in iter_list_entries(data, "models")
    }
    for (key, index), entry in [*iter_list_entries(data, *_MODEL_REFERENCE_KEYS)]:
        for reference_key in _MODEL_REFERENCE_KEYS[str(key)]:
            name, lowercase_names = entry.get(reference_key), {item.strip().lower() for item in model_names}
            if name is None or isinstance(name, dict | list) or str(name).strip().lower() in lowercase_names:
                continue
            if not (preset := _find_preset_name(name)):
                advice = (
                    format_suggestion(str(name), model_names)
                    or f" The plan has {', '.join(sorted(model_names)) or 'none'}."
                )
                yield (
                    (key, index, reference_key),
                    f"must be a name in models, or a preset; found {str(name)[:60]!r}.{advice}",
                )
                continue
            if preset not in lowercase_names:
                data["models"] = [*(data.get("models") or []), {"name": preset, **find_preset(preset)[1]}]
                model_names.add(preset)
            data[str(key)] = [
                item | {reference_key: preset} if other_index == index else item
                for other_index, item in enumerate(data[str(key)])
            ]
