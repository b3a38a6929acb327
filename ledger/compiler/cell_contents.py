"""Renders the cells of a symbol: its values, or its formulas with references replaced by addresses."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ledger.compiler import LabelColumn
from ledger.compiler.layout import Layout
from ledger.expressions.cell_ranges import CellRange, format_column_letters
from ledger.expressions.references import RELATIVE_PREFIXES, SHEET_PREFIX, Reference, split_formula

_PREFIX_OFFSETS = {"previous.": -1, "above.": -1, "next.": 1}


@lru_cache(maxsize=64)  # the formulas of a table refer to the same few columns
def _render_column_references(prefix: str, target_range: CellRange, sheet_prefix: str) -> list[str]:
    """Return, for each table row, the address that the relative `prefix` denotes in the column `target_range`."""
    letters, header_row, first_row = (
        format_column_letters(target_range.column),
        target_range.row - 1,
        target_range.row + _PREFIX_OFFSETS.get(prefix, 0),
    )
    if prefix == "header.":
        return [f"{letters}${header_row}"] * target_range.height
    start = (
        f"{sheet_prefix}{letters}${header_row}:{letters}"
        if prefix in ("upto.", "above.")
        else f"{sheet_prefix}{letters}"
    )
    return [f"{start}{row}" for row in range(first_row, first_row + target_range.height)]


def _render_transposed_references(
    prefix: str, target_range: CellRange, formula_range: CellRange, has_same_row_dimension: bool
) -> list[str]:
    """Return, for each cell of `formula_range` in a transposed table, the address it refers to in `target_range`."""
    if prefix == "header.":
        return [f"$A{target_range.row}"] * formula_range.cell_count
    offset = _PREFIX_OFFSETS.get(prefix, 0)
    if target_range.height == 1:
        row = f"{'$' * (formula_range.height > 1)}{target_range.row}"
        return [
            f"{format_column_letters(target_range.column + index + offset)}{row}" for index in range(target_range.width)
        ] * formula_range.height
    column_letters, top_row = (
        [format_column_letters(target_range.column + index) for index in range(target_range.width)],
        target_range.row + offset,
    )
    if has_same_row_dimension:
        return [
            f"{letters}{row}" for row in range(top_row, top_row + target_range.height) for letters in column_letters
        ]
    anchor = "$" * (formula_range.height > 1)
    return [
        f"{letters}{anchor}{top_row}:{letters}{anchor}{top_row + target_range.height - 1}" for letters in column_letters
    ] * formula_range.height


def _render_reference(reference: Reference, name: str, layout: Layout) -> str | list[str]:
    """Return the text of a prefixed `reference` in the symbol `name`: one string for all its cells, or one per cell."""
    prefix = reference[0]
    symbol, formula_range = layout.model[name], layout.ranges[name]
    target_range = layout.ranges[symbol.resolve_reference(*reference)]
    if prefix == SHEET_PREFIX:
        return f'"{target_range.sheet}"'
    sheet_prefix, table = f"{target_range.sheet}!" * (target_range.sheet != formula_range.sheet), symbol.table
    assert table is not None
    if prefix not in RELATIVE_PREFIXES:
        start = f"{sheet_prefix}${format_column_letters(target_range.column)}"
        return [
            f"{start}{row}"
            for row in range(target_range.row, target_range.row + target_range.height)
            for _ in range(formula_range.width)
        ]
    if table.is_transposed:
        addresses = _render_transposed_references(
            prefix,
            target_range,
            formula_range,
            layout.model[symbol.resolve_reference(*reference)].row_dimension == symbol.row_dimension,
        )
        return [sheet_prefix + cell for cell in addresses] if sheet_prefix else addresses
    return _render_column_references(prefix, target_range, sheet_prefix)


def render_formulas(name: str, layout: Layout, addresses: Mapping[str, str] | None = None) -> list[str]:
    """Return the formula of each cell of the symbol `name`, in row-major order and without the leading `=`.

    Unprefixed references stay defined names, unless `addresses` maps them to addresses: the engine has no names.
    """
    formulas, cell_count, cell_formulas = layout.model[name].formulas, layout.ranges[name].cell_count, []
    for index, formula in enumerate(formulas):
        parts = [
            part
            if isinstance(part, str)
            else _render_reference(part, name, layout)
            if part[0]
            else addresses[part[1]]
            if addresses
            else part[1]
            for part in split_formula(formula)
        ]
        if len(formulas) == cell_count:
            cell_formulas.append("".join([part if isinstance(part, str) else part[index] for part in parts]))
        else:
            cell_formulas += map(
                "".join, zip(*([part] * cell_count if isinstance(part, str) else part for part in parts), strict=True)
            )
    return cell_formulas


def get_cell_values(name: str, layout: Layout, inputs: Mapping[str, Any]) -> list[Any]:
    """Return the value of each cell of the input or label column `name`, padded with None for spare rows."""
    item, _, table = layout.model[name]
    values = list(item.values) if isinstance(item, LabelColumn) else inputs[name] if table else [inputs[name]]
    return values + [None] * (layout.ranges[name].cell_count - len(values))
