"""Reachability and cycle detection in the dependency graph of cells."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ledger.expressions.cell_ranges import CellRange


class CellSet:
    """A set of cells with range queries that do not iterate over the range, which may be a whole sheet."""

    def __init__(self, cells: Iterable[CellRange]) -> None:
        self._rows: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._columns: dict[str, list[int]] = defaultdict(list)
        for cell in sorted(cells, reverse=True):  # rows are negated, so removing the top rows is cheap
            self._rows[cell.sheet, cell.column].append(-cell.row)
        for sheet, column in sorted(self._rows):
            self._columns[sheet].append(column)

    def _iter_column_slices(self, cell_range: CellRange) -> Iterator[tuple[int, list[int], slice]]:
        """Yield (column, its negated rows, the slice of those inside `cell_range`) for each indexed column in range."""
        columns = self._columns[cell_range.sheet]
        for column in columns[
            bisect_left(columns, cell_range.column) : bisect_left(columns, cell_range.column + cell_range.width)
        ]:
            rows = self._rows[cell_range.sheet, column]
            yield (
                column,
                rows,
                slice(bisect_right(rows, -cell_range.row - cell_range.height), bisect_right(rows, -cell_range.row)),
            )

    def find_first_cell(self, cell_range: CellRange) -> CellRange | None:
        """Return the first cell inside `cell_range` in column-major order, or None."""
        matches = (
            (column, rows[row_slice.stop - 1])
            for column, rows, row_slice in self._iter_column_slices(cell_range)
            if row_slice.stop > row_slice.start
        )
        return next((CellRange(cell_range.sheet, -row, column) for column, row in matches), None)

    def pop_range(self, cell_range: CellRange) -> list[CellRange]:
        """Remove and return the cells inside `cell_range`."""
        removed = []
        for column, rows, row_slice in self._iter_column_slices(cell_range):
            removed += [CellRange(cell_range.sheet, -row, column) for row in rows[row_slice]]
            del rows[row_slice]
        return removed


def find_reachable_cells(
    cells: Iterable[CellRange], roots: Iterable[CellRange], get_precedents: Callable[[CellRange], Iterable[CellRange]]
) -> set[CellRange]:
    """Return those of `cells` that are inside `roots`, and their transitive precedents among `cells`."""
    stack, reachable = list(roots), set()
    unvisited = CellSet(cells if stack else ())
    while stack:
        for cell in unvisited.pop_range(stack.pop()):
            reachable.add(cell)
            stack += get_precedents(cell)
    return reachable


def find_circular_references(
    formula_cells: Iterable[CellRange], get_precedents: Callable[[CellRange], Iterable[CellRange]]
) -> list[CellRange]:
    """Return one cell of each cycle among `formula_cells`, by a depth-first search that visits each cell once."""
    roots = sorted(formula_cells)
    unfinished, cycle_cells = CellSet(roots), []
    for root in roots:
        path: dict[CellRange, list[CellRange]] = {}
        stack = [[root]]
        while stack:
            cell = unfinished.find_first_cell(stack[-1][-1]) if stack[-1] else None
            if cell in path:
                cycle_cells += unfinished.pop_range(cell)
            elif cell:
                path[cell] = list(get_precedents(cell))
                stack.append(path[cell])
            elif stack[-1]:
                stack[-1].pop()
            else:
                stack.pop()
                if path:
                    unfinished.pop_range(path.popitem()[0])
    return cycle_cells
