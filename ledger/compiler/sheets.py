"""Declarations of worksheets, and of the blocks on them other than sections and tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ledger.compiler.declarations import Section, Table

WORKINGS_SHEET = "Workings"
BANNER_SYMBOL = "banner"  # the status formula shown below each sheet title


class Caption(NamedTuple):
    """One merged cell that holds a scalar symbol or constant text."""

    content: str  # a symbol name if `is_symbol`, and otherwise the text
    style: str  # a key of the workbook writer's `CELL_STYLES`
    column_count: int  # the width in columns
    height: float | None = None  # the minimum row height in points; None for one line
    is_symbol: bool = True


class Chart(NamedTuple):
    """The area reserved for a chart."""

    name: str  # selects the chart in the workbook writer
    column_count: int  # the width in columns
    row_count: int  # the height in rows
    required_table: str = ""  # the chart is omitted if this table has at most two rows, the minimum size
    condition_name: str = ""  # the chart is not drawn if this symbol is false, since it would be flat


class Spacer(NamedTuple):
    """An empty row."""

    height: float = 8  # in points


Block = Section | Table | Caption | Chart | Spacer
BlockRow = Block | dict[int, Block]  # one block, or several by their 1-based start column


class Sheet(NamedTuple):
    """A worksheet and its blocks."""

    name: str  # the tab name
    role: str  # "summary", "input", "result" or "reference"; sets the tab colour, and a summary has no title rows
    block_rows: Sequence[BlockRow]  # from top to bottom
    widths: Sequence[float] = ()  # the column widths in characters; by default those of its only table
    title: str = ""  # by default `name`
    # While all these input tables are empty, the tab is sorted just before the reference sheets.
    visible_with: Sequence[str] = ()

    def iter_blocks(self) -> Iterator[Block]:
        for block_row in self.block_rows:
            yield from get_blocks_by_column(block_row).values()


def get_blocks_by_column(block_row: BlockRow) -> dict[int, Block]:
    """Return the blocks of `block_row` by their 1-based start column."""
    return block_row if isinstance(block_row, dict) else {1: block_row}
