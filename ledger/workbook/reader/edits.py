"""Detects a user's edits to a saved workbook, other than values entered in its inputs."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ledger.expressions.cell_ranges import CellRange, SymbolCell
from ledger.workbook.addresses import make_row_translator
from ledger.workbook.formats import digests
from ledger.workbook.formats.manifest import WorkbookFormat
from ledger.workbook.reader.sheet_cells import FormulaText
from ledger.workbook.reader.snapshot import WorkbookSnapshot


class Edits(NamedTuple):
    """The edited cells of a workbook, by kind of edit."""

    overwritten: dict[CellRange, SymbolCell]  # calculated cells whose formula was replaced
    input_formulas: list[CellRange]
    added: list[CellRange]  # the user's cells, outside every defined name
    orphaned_inputs: list[CellRange]  # inputs in a table row that has none of its formulas


def map_named_cells(workbook_format: WorkbookFormat, ranges: Mapping[str, CellRange]) -> dict[CellRange, SymbolCell]:
    """Map each cell in `ranges` to its symbol and 0-based index. Ranges without a `value_type` are skipped."""
    symbol_ranges = {name: cell_range for name, cell_range in ranges.items() if workbook_format.names[name].value_type}
    return {
        CellRange(cell_range.sheet, *coordinates): SymbolCell(name, index)
        for name, cell_range in symbol_ranges.items()
        for index, coordinates in enumerate(cell_range.list_coordinates())
    }


def _find_rows_without_formulas(
    snapshot: WorkbookSnapshot, workbook_format: WorkbookFormat, ranges: Mapping[str, CellRange]
) -> set[tuple[str, int]]:
    """Return (sheet, 1-based row) for each input table row that has none of its formulas: inserted, or cleared."""
    rows = set()
    for table_name in filter(workbook_format.get_input_names, workbook_format.tables):
        columns = [
            ranges[name] for name in workbook_format.get_column_names(table_name) if not workbook_format.names[name].key
        ]
        for index in range(columns[0].cell_count if columns else 0):
            if not any(column.get_cell(index) in snapshot.cells for column in columns):
                rows.add((columns[0].sheet, columns[0].row + index))
    return rows


def _find_overwritten_cells(
    snapshot: WorkbookSnapshot,
    workbook_format: WorkbookFormat,
    ranges: Mapping[str, CellRange],
    named_cells: Mapping[CellRange, SymbolCell],
) -> Iterator[CellRange]:
    """Yield those of `named_cells` whose formula or label does not match its digest in `workbook_format`."""
    normalizer = digests.FormulaNormalizer(
        {name: cell_range for name, cell_range in ranges.items() if workbook_format.names[name].table}
    )
    # By (name, column): (row, translator) of a verified formula. Its filled-down copies need no digest.
    verified_formulas: dict[tuple[str, int], tuple[int, Callable[[int], str]]] = {}
    for cell, (name, index) in named_cells.items():
        if not (expected_digests := workbook_format.names[name].digests):
            continue
        content, verified_above = snapshot.cells.get(cell), verified_formulas.get((name, cell.column))
        if not isinstance(content, FormulaText):
            yield from [cell] * (
                digests.hash_text(str(content)) != expected_digests[min(index, len(expected_digests) - 1)]
            )
        elif not verified_above or content != verified_above[1](cell.row - verified_above[0]):
            actual, expected = (
                normalizer.normalize(content, name, index),
                expected_digests[min(index, len(expected_digests) - 1)],
            )
            if actual != expected and digests.resolve_digest(actual) != digests.resolve_digest(expected):
                yield cell
            elif len(expected_digests) == 1 < ranges[name].height:
                verified_formulas[name, cell.column] = (cell.row, make_row_translator(content))


def _is_generated_label(content: object, workbook_format: WorkbookFormat) -> bool:
    """Return whether `content` is a title, label, unit or note that `workbook_format` generates."""
    if not isinstance(content, str):
        return False
    return (digests.hash_formula if isinstance(content, FormulaText) else digests.hash_text)(
        content
    ) in workbook_format.text_digests


def find_input_formulas(
    snapshot: WorkbookSnapshot, workbook_format: WorkbookFormat, named_cells: Mapping[CellRange, SymbolCell]
) -> list[CellRange]:
    """Return the input cells among `named_cells` that contain a formula in `snapshot`."""
    input_cells = (cell for cell, symbol_cell in named_cells.items() if workbook_format.names[symbol_cell.name].key)
    return [cell for cell in input_cells if isinstance(snapshot.cells.get(cell), FormulaText)]


def find_edits(
    snapshot: WorkbookSnapshot,
    workbook_format: WorkbookFormat,
    ranges: Mapping[str, CellRange],
    named_cells: Mapping[CellRange, SymbolCell],
) -> Edits:
    """Return the differences between `snapshot` and `workbook_format`, whose defined names are at `ranges`."""
    rows_without_formulas = _find_rows_without_formulas(snapshot, workbook_format, ranges)
    table_input_names = {
        name
        for table_name, table_spec in workbook_format.tables.items()
        if table_spec.is_input_table
        for name in workbook_format.get_input_names(table_name)
    }
    return Edits(
        {
            cell: named_cells[cell]
            for cell in _find_overwritten_cells(snapshot, workbook_format, ranges, named_cells)
            if (cell.sheet, cell.row) not in rows_without_formulas
        },
        find_input_formulas(snapshot, workbook_format, named_cells),
        [
            cell
            for cell, content in snapshot.cells.items()
            if cell not in named_cells and not _is_generated_label(content, workbook_format)
        ],
        [
            cell
            for cell in snapshot.cells
            if cell[:2] in rows_without_formulas and cell in named_cells and named_cells[cell].name in table_input_names
        ],
    )
