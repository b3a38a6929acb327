"""Detects a workbook's format and locates its defined names. Rows, columns and sheets may be moved or deleted."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ledger.compiler import FormulaGraph
from ledger.errors import InputError, Problem
from ledger.expressions.cell_ranges import CellRange
from ledger.workbook.addresses import parse_range
from ledger.workbook.formats.manifest import (
    FORMAT_SYMBOL,
    NameSpec,
    TableSpec,
    WorkbookFormat,
    describe_format,
    get_format_number,
    load_released_format,
)
from ledger.workbook.reader.snapshot import WorkbookSnapshot

_MAX_COLUMN_LENGTH = 10_000
_ROW_DIMENSION_SUFFIXES = ("line_position", "span_position", "slow_chance", "peak_precision")
_RECOVERY_ADVICE = "Undo that, or keep the inputs with `flops-ledger export` and build the plan again."


class Locations(NamedTuple):
    """The current range of each defined name in a workbook."""

    ranges: dict[str, CellRange]
    structural_problems: list[Problem]  # in the calculated ranges only; the inputs are intact


def _find_named_range(snapshot: WorkbookSnapshot, name: str) -> CellRange | None:
    """Return the range of the workbook-scoped defined name `name`, or None if the name or its cells were deleted."""
    cell_range = parse_range(snapshot.names[""].get(name, ""))
    return cell_range if cell_range and cell_range.sheet in snapshot.sheets else None


def detect_format(snapshot: WorkbookSnapshot, graph: FormulaGraph, path: Path) -> WorkbookFormat:
    """Return the manifest of the format of `snapshot`. Raise InputError at `path` if the format is unsupported."""
    format_cell, current_number = _find_named_range(snapshot, FORMAT_SYMBOL), get_format_number(graph)
    content = snapshot.cells.get(format_cell) if format_cell else None
    text = f"{content:g}" if isinstance(content, float) else str(content)
    if not text.isdecimal():  # the cell or its sheet was deleted, so infer the format from the defined names
        formats = [describe_format(graph), *filter(None, map(load_released_format, range(1, current_number)))]
        return min(formats, key=lambda candidate: len(candidate.names.keys() - snapshot.names[""].keys()))
    number = int(text[:9])
    if (
        workbook_format := describe_format(graph)
        if number == current_number
        else load_released_format(number)
        if number < current_number
        else None
    ):
        return workbook_format
    message = f"has workbook format {number}, and this flops-ledger reads up to format {current_number}. Upgrade it."
    raise InputError(Problem(str(path), message, code="workbook_format_unsupported"))


def _has_expected_dimensions(spec: NameSpec, cell_range: CellRange, workbook_format: WorkbookFormat) -> bool:
    if not spec.table:
        return cell_range.cell_count == 1 or not spec.value_type
    if workbook_format.tables[spec.table].is_transposed:
        return max(cell_range.height, cell_range.width) <= _MAX_COLUMN_LENGTH
    return cell_range.width == 1 and cell_range.height <= _MAX_COLUMN_LENGTH


def _report_deleted_names(names: list[str], workbook_format: WorkbookFormat, advice: str) -> Iterator[Problem]:
    """Yield one problem per sheet for the deleted `names`, since deleting a row or a sheet deletes many names."""
    names_by_sheet: dict[str, list[str]] = defaultdict(list)
    for name in names:
        names_by_sheet[workbook_format.names[name].sheet].append(name)
    for first_name, *other_names in names_by_sheet.values():
        suffix = f" So have {len(other_names):,} more on that sheet." if other_names else ""
        message = f"{first_name}, originally at or near this cell, has been deleted.{suffix} {advice}"
        yield Problem(workbook_format.names[first_name].address, message, code="named_cell_deleted")


def _check_column_alignment(table_spec: TableSpec, columns: list[CellRange]) -> Iterator[Problem]:
    """Yield a problem if `columns` differ in their first row or their cell count."""
    misaligned = [
        cell_range
        for cell_range in columns
        if (cell_range.row, cell_range.cell_count) != (columns[0].row, columns[0].cell_count)
    ]
    if misaligned:
        message = f"cells were inserted into or deleted from “{table_spec.title}”, so its columns are misaligned."
        column = misaligned[0] if len(misaligned) < len(columns) - 1 else columns[0]
        yield Problem(column.format_address(), f"{message} Undo that.", code="columns_misaligned")


def _check_calculated_rows(
    table_spec: TableSpec, columns: list[CellRange], snapshot: WorkbookSnapshot, valid_heights: set[int]
) -> Iterator[Problem]:
    """Yield a problem if a row was inserted into, cleared in or deleted from the `columns` of a calculated table.

    Such a table addresses its entries by row offset, so a changed row count shifts or drops them. A transposed table
    has one row per row of another table; `valid_heights` are the row counts of those tables.
    """
    if not columns:
        return
    same_sheet_columns = [cell_range for cell_range in columns if cell_range.sheet == columns[0].sheet]
    empty_indices = [
        index
        for index in range(same_sheet_columns[0].cell_count)
        if not any(cell_range.get_cell(index) in snapshot.cells for cell_range in same_sheet_columns)
    ]
    entry_counts = {cell_range.width if table_spec.is_transposed else cell_range.height for cell_range in columns}
    heights = {cell_range.height for cell_range in columns if table_spec.is_transposed} - {1}
    if (
        empty_indices
        or entry_counts != {table_spec.row_count or same_sheet_columns[0].cell_count}
        or heights - valid_heights
    ):
        message = f"a row was inserted into, cleared in or deleted from “{table_spec.title}”, which is calculated."
        yield Problem(
            same_sheet_columns[0].format_address(empty_indices[0] if empty_indices else 0),
            f"{message} {_RECOVERY_ADVICE}",
            code="calculated_rows_changed",
        )


def locate_names(snapshot: WorkbookSnapshot, workbook_format: WorkbookFormat) -> Locations:
    """Return the ranges in `snapshot` of the names in `workbook_format`. Raise InputError for a missing or misaligned
    input.
    """
    candidates = {name: _find_named_range(snapshot, name) for name in workbook_format.names}
    ranges = {
        name: cell_range
        for name, cell_range in candidates.items()
        if cell_range and _has_expected_dimensions(workbook_format.names[name], cell_range, workbook_format)
    }
    deleted_names = [name for name in candidates if name not in ranges]
    deleted_inputs = [name for name in deleted_names if workbook_format.names[name].key]
    problems = list(
        _report_deleted_names(deleted_inputs, workbook_format, "Undo that: clear an input to leave it out.")
    )
    structural_problems = list(_report_deleted_names(deleted_names, workbook_format, _RECOVERY_ADVICE))
    valid_heights = {cell_range.height for name, cell_range in ranges.items() if name.endswith(_ROW_DIMENSION_SUFFIXES)}
    for name, table_spec in workbook_format.tables.items() if not problems else ():
        columns = [ranges[column] for column in workbook_format.get_column_names(name) if column in ranges]
        if input_names := workbook_format.get_input_names(name):
            problems += _check_column_alignment(table_spec, [ranges[column] for column in input_names])
            structural_problems += _check_column_alignment(table_spec, columns)
        else:
            structural_problems += _check_calculated_rows(table_spec, columns, snapshot, valid_heights)
    if problems:
        raise InputError(*problems)
    return Locations(ranges, structural_problems)
