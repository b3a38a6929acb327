"""Recalculates a saved workbook from its own formulas, including the user's. Cached values are never used.

A user's cell is evaluated only if the plan depends on it.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from ledger.evaluation.engine import CellError, Engine
from ledger.expressions.cell_ranges import CellRange
from ledger.workbook.reader.dependencies import find_circular_references, find_reachable_cells
from ledger.workbook.reader.sheet_cells import FormulaText
from ledger.workbook.reader.snapshot import WorkbookSnapshot
from ledger.workbook.reader.user_formulas import DELETED_REFERENCE, MULTI_CELL_FORMULA, Failure, FormulaInspector

# Matches generated defined names. It also matches string literals and quoted sheet names, to skip their contents.
# The leading character class speeds up the search.
_NAME_PATTERN = re.compile(
    r"""(["'a-z](?:(?<=")(?:[^"]|"")*+"|(?<=')(?:[^']|'')*+'|(?<![\w.$!#].)(?<=[a-z])[\w.]*+(?![(!\[$])))"""
)
_CIRCULAR_REFERENCE = Failure("is part of a circular reference", code="circular_reference")
_UNSUPPORTED_FORMULA = Failure("has a formula that flops-ledger cannot calculate", code="unsupported_formula")
_ENGINE_FAILURES = {
    "Circ": _CIRCULAR_REFERENCE,
    **dict.fromkeys(("Spill", "Calc", "NImpl", "Error", "Name"), _UNSUPPORTED_FORMULA),
}
_FAILURES_BY_ERROR = {
    **_ENGINE_FAILURES,
    "Div": Failure("divides by zero", code="division_by_zero"),
    "Ref": DELETED_REFERENCE,
}


def get_failure(error: CellError) -> Failure:
    """Return the reason and the diagnostic code for the cell `error`."""
    return _FAILURES_BY_ERROR.get(error, Failure("gives an error value", code="cell_error_value"))


def describe_cell_error(error: CellError) -> str:
    """Return the reason for `error`, as the part of a message that follows the cell's address or label."""
    return get_failure(error).reason


def _compute_sheet_extents(ranges: Iterable[CellRange]) -> dict[str, CellRange]:
    """Map each sheet in `ranges` to the range from A1 to its last named row and column."""
    extents: dict[str, CellRange] = {}
    for sheet, row, column, height, width in ranges:
        extent = extents.get(sheet, CellRange(sheet, 1, 1))
        extents[sheet] = CellRange(
            sheet, 1, 1, max(extent.height, row + height - 1), max(extent.width, column + width - 1)
        )
    return extents


def _group_contiguous_cells(cells: Iterable[CellRange]) -> Iterator[tuple[CellRange, list[CellRange]]]:
    """Yield (range, its cells) for each vertically contiguous group of `cells`, which are in column-major order."""
    for _, pairs in groupby(enumerate(cells), lambda pair: (pair[1].sheet, pair[1].column, pair[1].row - pair[0])):
        group = [cell for _, cell in pairs]
        yield group[0]._replace(height=len(group)), group


class Recalculation:
    """A workbook snapshot, loaded into the engine and evaluated."""

    def __init__(
        self,
        snapshot: WorkbookSnapshot,
        ranges: Mapping[str, CellRange],
        roots: Collection[CellRange],
        added_cells: Iterable[CellRange],
        total_row_cells: set[CellRange],
    ) -> None:
        """Evaluate `snapshot`. `roots` are the named cells that the user edited; `added_cells` are outside `ranges`.

        `total_row_cells` are below an input table. They are not loaded, because the workbook's formulas cannot
        distinguish them from stray inputs.
        """
        self._snapshot, self._engine, self._inspector = snapshot, Engine(snapshot.sheets), FormulaInspector(snapshot)
        self._user_formula_cells = {
            cell for cell in (*roots, *added_cells) if isinstance(snapshot.cells.get(cell), FormulaText)
        }
        self._user_formula_cells |= self._inspector.array_anchors.keys()
        named_array_cells = find_reachable_cells(self._inspector.array_anchors, ranges.values(), lambda _: ())
        self._reachable_cells = find_reachable_cells(snapshot.cells, [*roots, *named_array_cells], self._get_precedents)
        extents = _compute_sheet_extents(ranges.values())
        cells_in_extents = (
            cell for cell in snapshot.cells if cell.sheet in extents and extents[cell.sheet].contains(*cell[1:3])
        )
        self._load_cells(self._reachable_cells | (set(cells_in_extents) - total_row_cells))
        self._engine.evaluate_all()

    def _get_precedents(self, cell: CellRange) -> Iterable[CellRange]:
        return self._inspector.inspect(cell).precedents if cell in self._user_formula_cells else ()

    def _resolve_names(self, cells: list[CellRange]) -> list[str]:
        """Return the formulas of `cells`, all on one sheet, with defined names resolved: the engine has none."""
        parts = _NAME_PATTERN.split("\0".join(self._snapshot.cells[cell] for cell in cells))
        parts[1::2] = map(
            self._snapshot.names[cells[0].sheet].get, map(str.lower, parts[1::2]), parts[1::2], strict=True
        )
        return "".join(parts).split("\0")

    def _load_cells(self, cells: set[CellRange]) -> None:
        contents, sorted_cells = self._snapshot.cells, sorted(cells, key=itemgetter(0, 2, 1))
        # An unreachable user formula becomes NA(), so that nothing silently depends on cells that were not loaded.
        formulas = {
            cell: self._inspector.inspect(cell).text if cell in self._reachable_cells else "NA()"
            for cell in self._user_formula_cells & cells
        }
        generated_cells = (
            cell
            for cell in sorted_cells
            if isinstance(contents[cell], FormulaText) and cell not in self._user_formula_cells
        )
        for sheet_cells in [list(group) for _, group in groupby(generated_cells, itemgetter(0))]:
            formulas.update(zip(sheet_cells, self._resolve_names(sheet_cells), strict=True))
        # Set contiguous ranges: each single-cell call slows the engine down.
        for cell_range, group in _group_contiguous_cells(cell for cell in sorted_cells if cell not in formulas):
            self._engine.set_values(cell_range, [contents[cell] for cell in group])
        for cell_range, group in _group_contiguous_cells(cell for cell in sorted_cells if cell in formulas):
            self._engine.set_formulas(cell_range, [formulas[cell] for cell in group])

    def read_range(self, cell_range: CellRange) -> list[Any]:
        """Return the recalculated values of `cell_range`."""
        return self._engine.read_range(cell_range)

    @property
    def user_formulas(self) -> list[CellRange]:
        """The cells with a user formula that the plan depends on."""
        return sorted(self._user_formula_cells & self._reachable_cells)

    def find_failures(self) -> dict[CellRange, Failure]:
        """Return the failures of the `user_formulas` that this engine cannot evaluate.

        Ordinary error values are excluded, since the user may handle them with IFERROR.
        """
        failures = {}
        for cell in self.user_formulas:
            static_failure, value = self._inspector.inspect(cell).failure, self.read_range(cell)[0]
            failure = static_failure or (isinstance(value, CellError) and _ENGINE_FAILURES.get(value))
            if failure or self._has_spilled(cell):
                failures[cell] = failure or MULTI_CELL_FORMULA
        return failures

    def _has_spilled(self, cell: CellRange) -> bool:
        """Return whether the result of `cell` spilled into the empty cell below it or to its right."""
        neighbours = (cell._replace(row=cell.row + 1), cell._replace(column=cell.column + 1))
        return any(
            neighbour not in self._snapshot.cells and self.read_range(neighbour)[0] is not None
            for neighbour in neighbours
        )

    def find_unreferenced_failures(self) -> dict[CellRange, Failure]:
        """Return the failures of the user formulas that the plan does not depend on."""
        unreferenced_cells = sorted(
            self._user_formula_cells - self._reachable_cells - self._inspector.array_anchors.keys()
        )
        cycle_failures = dict.fromkeys(
            find_circular_references(unreferenced_cells, self._get_precedents), _CIRCULAR_REFERENCE
        )
        return cycle_failures | {
            cell: failure for cell in unreferenced_cells if (failure := self._inspector.inspect(cell).failure)
        }
