"""Collapses the rows and columns that a plan does not use into outline groups, and sorts unused sheets later."""

from collections.abc import Iterable, Iterator, Sequence

from ledger.compiler import Input, Section, Table
from ledger.compiler.input_values import get_input_rows
from ledger.compiler.layout import PositionedBlock
from ledger.compiler.sheets import Sheet
from ledger.evaluation.results import Results
from ledger.workbook.writer.worksheet_builder import WorksheetBuilder


def _is_empty(name: str, results: Results) -> bool:
    """Return whether `name` is a symbol with a falsy value or an input table without rows. False for ""."""
    if name in results.model.symbols:
        return not results[name]
    return bool(name) and not get_input_rows(results.inputs, results.model.get_table(name))


def _has_blank_input(names: Iterable[str], results: Results) -> bool:
    """Return whether any of the inputs `names` is blank in all of its cells."""
    values = (results.inputs[name] for name in names)
    return any(all(cell is None for cell in (value if isinstance(value, list) else [value])) for value in values)


def _iter_hidden_rows(positioned: PositionedBlock, results: Results) -> Iterator[int]:
    """Yield the 1-based rows of the block `positioned` that `visible_with` hides."""
    block = positioned.block
    if isinstance(block, Table) and _is_empty(block.visible_with, results):
        first_column = results.ranges[block.qualify_name(block.columns[0].name)]
        yield from range(positioned.row, first_column.row + first_column.height + 1)
    for item in block.items if isinstance(block, Section) else ():
        if isinstance(item, Input) and _has_blank_input(item.visible_with, results):
            yield results.ranges[item.name].row


def _iter_visible_columns(table: Table, results: Results) -> Iterator[int]:
    """Yield the 1-based columns of `table` that `visible_with` does not hide."""
    for item in table.columns:
        if not (isinstance(item, Input) and _has_blank_input(map(table.qualify_name, item.visible_with), results)):
            yield results.ranges[table.qualify_name(item.name)].column


def collapse_unused_ranges(builder: WorksheetBuilder, blocks: Sequence[PositionedBlock], results: Results) -> None:
    """Set the hidden rows and columns of `builder` to those of `blocks` that the plan in `results` does not use."""
    tables = [positioned.block for positioned in blocks if isinstance(positioned.block, Table) and positioned.block.key]
    if len(tables) == len(blocks):  # otherwise other blocks share the columns, so none is hidden
        visible_tables = [table for table in tables if not _is_empty(table.visible_with, results)] or tables[:1]
        visible_columns = {column for table in visible_tables for column in _iter_visible_columns(table, results)}
        builder.hidden_columns |= set(range(1, len(builder.widths) + 1)) - visible_columns
        blocks = [positioned for positioned in blocks if positioned.block not in visible_tables]
    builder.data.hidden_rows = {row for positioned in blocks for row in _iter_hidden_rows(positioned, results)}
    builder.worksheet.sheet_format.outlineLevelRow = 1 if builder.data.hidden_rows else None


def sort_sheets(results: Results) -> list[tuple[Sheet, list[PositionedBlock]]]:
    """Return the sheets with their blocks in tab order: used sheets, unused sheets, then reference sheets."""

    def get_sort_key(sheet: Sheet) -> int:
        is_unused = bool(sheet.visible_with) and all(_is_empty(name, results) for name in sheet.visible_with)
        return 2 if sheet.role == "reference" else is_unused

    return sorted(results.layout.sheets, key=lambda entry: get_sort_key(entry[0]))
