"""Cell ranges and their A1-style addresses."""

from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple


@cache
def format_column_letters(column: int) -> str:
    """Return the letters of the 1-based `column`: 27 is AA."""
    # Not openpyxl's, because `estimate` and `sweep` never import it.
    quotient, remainder = divmod(column - 1, 26)
    return (format_column_letters(quotient) if quotient else "") + chr(ord("A") + remainder)


class CellRange(NamedTuple):
    """A rectangle of `height` rows and `width` columns, whose top-left cell is at the 1-based `row` and `column`."""

    sheet: str
    row: int
    column: int
    height: int = 1
    width: int = 1

    @property
    def cell_count(self) -> int:
        return self.height * self.width

    def get_coordinates(self, index: int) -> tuple[int, int]:
        """Return the 1-based row and column of the cell at the 0-based, row-major `index`; -1 is the header."""
        if self.width == 1:
            return self.row + index, self.column
        row_offset, column_offset = divmod(index, self.width) if index > 0 else (0, index)
        return self.row + row_offset, self.column + column_offset

    def list_coordinates(self) -> list[tuple[int, int]]:
        """Return the 1-based row and column of every cell, in row-major order."""
        return list(product(range(self.row, self.row + self.height), range(self.column, self.column + self.width)))

    def get_cell(self, index: int) -> CellRange:
        """Return the cell at `index`, as in `get_coordinates`."""
        return CellRange(self.sheet, *self.get_coordinates(index))

    def contains(self, row: int, column: int) -> bool:
        return self.row <= row < self.row + self.height and self.column <= column < self.column + self.width

    def format_address(self, index: int = 0) -> str:
        """Return the address of the cell at the 0-based `index`, such as Phases!C7."""
        row, column = self.get_coordinates(index)
        return f"{self.sheet}!{format_column_letters(column)}{row}"

    def format_local_reference(self, anchor: str = "") -> str:
        """Return the range without its sheet, such as C7:C9. An `anchor` of `$` makes it absolute."""
        first = f"{anchor}{format_column_letters(self.column)}{anchor}{self.row}"
        last = f"{anchor}{format_column_letters(self.column + self.width - 1)}{anchor}{self.row + self.height - 1}"
        return first if first == last else f"{first}:{last}"

    def format_absolute_reference(self) -> str:
        """Return the range with its sheet, such as Phases!$C$7:$C$9."""
        return _format_absolute_reference(self)


@lru_cache(maxsize=8192)
def _format_absolute_reference(cell_range: CellRange) -> str:
    return f"{cell_range.sheet}!{cell_range.format_local_reference('$')}"


class SymbolCell(NamedTuple):
    """The cell of the symbol `name` at the 0-based, row-major `cell_index`."""

    name: str
    cell_index: int = 0
