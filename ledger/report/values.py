"""Conversion and formatting of evaluated values for reports, with the plan's currency and allocation unit."""

from collections.abc import Iterable, Sequence
from typing import Any

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_percent, is_number


def to_float(value: Any) -> float:
    """Return `value` as a float, or 0.0 if it is not a number. An overwritten formula cell can hold any type."""
    return float(value) if is_number(value) else 0.0


def get_row_at(rows: Sequence[Any], row_number: Any) -> Any:
    """Return the entry of `rows` at the 1-based `row_number`, clamped because its formula may be overwritten."""
    return rows[min(max(int(to_float(row_number)), 1), len(rows)) - 1]


def join_with_and(items: Sequence[str]) -> str:
    """Return `items` joined as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_percent_range(fractions: Iterable[Any]) -> str:
    """Return "min to max" of `fractions` in whole percent, or one value if both round to it."""
    sorted_fractions = sorted(filter(is_number, fractions))
    return " to ".join(
        dict.fromkeys(format_percent(fraction, 0) for fraction in sorted_fractions[:1] + sorted_fractions[-1:])
    )


def get_unit_label(unit: units.Unit, results: Results) -> str:
    """Return the label of `unit`, resolving the currency and the allocation unit from `results`."""
    if unit.label == units.MONEY.label:
        return format_for_html(results["currency"], units.TEXT) if results["priced"] else ""
    return format_for_html(results["allocation_unit"], units.TEXT) if unit.label.startswith("=") else unit.label


def format_with_unit(value: Any, unit: units.Unit, results: Results) -> str:
    """Return `value` formatted in `unit`, with a currency before it or any other unit label after it."""
    text, label = format_for_html(value, unit), get_unit_label(unit, results)
    if not is_number(value) or not label:
        return text
    return f"{label} {text}" if unit.label == units.MONEY.label else f"{text} {label}"
