"""The shapes of well-known models, by name."""

import json
import re
from pathlib import Path
from typing import Any

from ledger.errors import format_suggestion
from ledger.text import SEPARATORS


def load_presets() -> dict[str, dict[str, Any]]:
    """Map each preset name to its shape, in the scenario file's form. Not cached, so callers may mutate the result."""
    shapes: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("presets.json").read_bytes())
    return shapes


def find_preset(name: str) -> tuple[str, dict[str, Any]]:
    """Return the canonical name and shape of the preset `name`, ignoring case and separators, or raise ValueError."""
    shapes = load_presets()
    for preset_name, shape in shapes.items():
        if _matches_preset_name(name, preset_name):
            return preset_name, shape
    raise ValueError(
        f"{name[:80]!r} is not a model preset.{format_suggestion(name, shapes)} `flops-ledger list models` shows them; "
        "a Hugging Face config.json, a shape or a list of parts describes another model."
    )


def _matches_preset_name(name: str, preset_name: str) -> bool:
    name = name.strip().lower()
    return name == preset_name.replace("-", "") or _strip_separators(name) == _strip_separators(preset_name)


def _strip_separators(name: str) -> str:
    # Keep a separator between two digits, or "Gemma 31B" would match gemma-3-1b.
    return re.sub(SEPARATORS, "", re.sub(rf"(?<=\d){SEPARATORS}(?=\d)", "/", name))
