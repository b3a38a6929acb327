"""Parses a saved workbook in its own format: locates its names, detects edits and evaluates its own formulas."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.errors import InputError, Problem
from ledger.evaluation.engine import CellError
from ledger.evaluation.results import Diagnostic
from ledger.expressions.cell_ranges import CellRange
from ledger.expressions.number_formatting import format_input_value
from ledger.text import sanitize_text
from ledger.workbook.formats.manifest import hash_row
from ledger.workbook.reader.dependencies import CellSet
from ledger.workbook.reader.edits import Edits, find_edits, find_input_formulas, map_named_cells
from ledger.workbook.reader.locations import detect_format, locate_names
from ledger.workbook.reader.recalculation import Recalculation
from ledger.workbook.reader.sheet_cells import FormulaText
from ledger.workbook.reader.snapshot import load_snapshot

MAX_REPORTED_CELLS = 40


def raise_problems(problems: Iterable[Problem]) -> None:
    """Raise InputError with `problems`, truncated to `MAX_REPORTED_CELLS`, unless there are none."""
    if problems := list(problems):
        if omitted := problems[MAX_REPORTED_CELLS:]:
            truncation_notice = Problem(omitted[0].place, "and more cells from here on.", code="diagnostics_truncated")
            problems[MAX_REPORTED_CELLS:] = [truncation_notice]
        raise InputError(*problems)


def _normalize_value(value: Any) -> Any:
    """Return `value` with text sanitized, an int as a float, and a non-finite number as a `CellError`."""
    if isinstance(value, float) and not math.isfinite(value):
        return CellError("Num")
    return sanitize_text(value) if type(value) is str else float(value) if type(value) is int else value


class ParsedWorkbook:
    """The names, edits and recalculated values of a workbook file. Input values are not validated.

    The constructor raises InputError if an input cannot be located or evaluated.
    """

    def __init__(self, path: Path, graph: FormulaGraph) -> None:
        self.snapshot = snapshot = load_snapshot(path)
        self.format = workbook_format = detect_format(snapshot, graph, path)
        self.ranges, self.structural_problems = locate_names(snapshot, workbook_format)
        self._named_cells = map_named_cells(workbook_format, self.ranges)
        self._convert_dates_to_1900_epoch()
        if self.structural_problems:  # generated formulas cannot be distinguished from the user's
            input_formulas = find_input_formulas(snapshot, workbook_format, self._named_cells)
            self.edits = Edits({}, input_formulas, [], [])
            user_cells = snapshot.cells.keys() - input_formulas
        else:
            self.edits = find_edits(snapshot, workbook_format, self.ranges, self._named_cells)
            user_cells = set(self.edits.added)
        roots = [*self.edits.overwritten, *self.edits.input_formulas]
        self._cells_outside_rows = list(self._iter_cells_outside_rows())
        total_row_cells = {cell for title, cell in self._cells_outside_rows if not title}
        try:
            self.recalculation = Recalculation(snapshot, self.ranges, roots, user_cells, total_row_cells)
        except Exception as error:  # the engine rejects some formulas without reporting their cell
            location = ", ".join(cell.format_address() for cell in roots[:MAX_REPORTED_CELLS]) or str(path)
            message = f"a formula here cannot be calculated ({str(error)[:120]})."
            raise InputError(Problem(location, message, code="unsupported_formula")) from None
        self.values = {name: self._read_symbol(name) for name in self.ranges if workbook_format.names[name].value_type}
        self._resolve_suffixed_numbers()
        if self.edits.input_formulas:
            raise_problems(self.find_unsupported_formulas())

    def _read_symbol(self, name: str) -> Any:
        values = [_normalize_value(value) for value in self.recalculation.read_range(self.ranges[name])]
        return values if self.format.names[name].table else values[0]

    def _resolve_suffixed_numbers(self) -> None:
        """Replace suffixed text in `values`, such as 2.5T, with the number in the workbook's `_read` column."""
        for name, values in self.values.items():
            if isinstance(parsed_values := self.values.get(f"{name}_read"), list) and len(parsed_values) == len(values):
                for row_index, number in enumerate(parsed_values):
                    if type(values[row_index]) is str and isinstance(number, float):
                        values[row_index] = number

    def _iter_cells_outside_rows(self) -> Iterator[tuple[str, CellRange]]:
        """Yield (table title, cell) for each cell in an input table's columns but outside its rows.

        The title is "" for a cell of a total row that the user added.
        """
        unnamed_cells = CellSet(self.snapshot.cells.keys() - self._named_cells.keys())
        for name, table_spec in self.format.tables.items():
            if monitored_range := self.ranges.get(f"{name}_area_1"):
                columns = [self.ranges[column] for column in self.format.get_input_names(name)]
                search_ranges = [
                    cell_range._replace(row=monitored_range.row + 1, height=monitored_range.height - 1)
                    for cell_range in columns
                ]
                cells = [cell for cell_range in search_ranges for cell in unnamed_cells.pop_range(cell_range)]
                last_row = columns[0].get_coordinates(columns[0].height - 1)[0]
                stray_rows = {cell.row for cell in cells if cell.row <= last_row or not self._is_total_row_cell(cell)}
                for cell in cells:
                    yield table_spec.title if cell.row in stray_rows else "", cell

    def _is_total_row_cell(self, cell: CellRange) -> bool:
        content = self.snapshot.cells[cell]
        return isinstance(content, FormulaText) or (cell.column == 1 and isinstance(content, str))

    def _is_date(self, cell: CellRange) -> bool:
        if cell not in self._named_cells:
            return cell in self.snapshot.date_formatted_cells
        return self.format.names[self._named_cells[cell].name].value_type == "date"

    def _convert_dates_to_1900_epoch(self) -> None:
        for values in (self.snapshot.cells, self.snapshot.cached_values) if self.snapshot.date_offset else ():
            for cell, value in values.items():
                if isinstance(value, float) and value >= 1 and self._is_date(cell):  # below 1 is a time of day
                    values[cell] = value + self.snapshot.date_offset

    def get_value(self, cell: CellRange) -> Any:
        """Return the recalculated value of `cell`."""
        return _normalize_value(self.recalculation.read_range(cell)[0])

    def find_unsupported_formulas(self) -> list[Problem]:
        """Return a problem for each user formula that the plan depends on and the engine cannot evaluate."""
        failures = self.recalculation.find_failures().items()
        return [
            Problem(cell.format_address(), f"{reason}. Type the value instead.", code=code)
            for cell, (reason, code) in failures
        ]

    def find_stray_inputs(self) -> list[Problem]:
        """Return a problem for each entry above an input table's first row or below its last, outside every name."""
        template = "is outside the rows of “{}”, so it is not counted. Move it to a spare row."
        return [
            Problem(cell.format_address(), template.format(title), code="entry_outside_table")
            for title, cell in self._cells_outside_rows
            if title
        ]

    def find_edited_reference_tables(self) -> Iterator[str]:
        """Yield the title of each reference table whose rows do not match their digests in the manifest."""
        for name, table_spec in self.format.tables.items():
            rows = zip(*(self.values[column] for column in self.format.get_input_names(name)), strict=True)
            if table_spec.reference_row_digests and [hash_row(row) for row in rows if any(row)] != [
                *table_spec.reference_row_digests
            ]:
                yield table_spec.title

    def describe_overwrite(self, cell: CellRange) -> str:
        """Return what the overwritten `cell` contains, as the part of a message that follows its address."""
        content, label = self.snapshot.cells.get(cell), self.format.names[self.edits.overwritten[cell].name].label
        description = (
            f"the formula ={sanitize_text(content[:80])}"
            if isinstance(content, FormulaText)
            else format_input_value(content)
        )
        return f"({label}) was overwritten with {description}"

    def find_cached_value_mismatches(self) -> Iterator[Diagnostic]:
        """Yield a warning for each user formula whose cached value differs from its recalculated value.

        Either the cached value is stale, or the program that saved the file evaluates the formula differently.
        """
        for cell in self.recalculation.user_formulas:
            cached_value, computed_value = self.snapshot.cached_values.get(cell), self.get_value(cell)
            if cached_value is not None and not (
                isinstance(computed_value, float) and math.isclose(cached_value, computed_value, rel_tol=1e-9)
            ):
                computed_text = (
                    "an error" if isinstance(computed_value, CellError) else format_input_value(computed_value)
                )
                message = (
                    f"was saved as {format_input_value(cached_value)}, "
                    f"but its formula gives {computed_text}, which is used."
                )
                yield Diagnostic("warning", f"{cell.format_address()} {message}", code="cached_value_mismatch")
