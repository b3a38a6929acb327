"""Assigns a cell range to every symbol. Worksheet rows and columns are 1-based."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ledger.compiler import Formula, FormulaGraph, Input, Section, Table, violation_flags
from ledger.compiler.declarations import Column, is_annotation
from ledger.compiler.input_values import count_rows
from ledger.compiler.sheets import Block, Caption, Chart, Sheet, get_blocks_by_column
from ledger.expressions.cell_ranges import CellRange

DEFAULT_MONTH_COUNT = 24
MAX_MONTH_COUNT = 240
_SPARE_MONTH_COUNT = 6
FIRST_BLOCK_ROW = 4  # below the title and the status banner
_STRAY_ROW_SCAN_COUNT = 500  # rows below a sheet's last table that are checked for stray cells


class PositionedBlock(NamedTuple):
    """A block and its position on a sheet."""

    block: Block
    row: int  # 1-based; the block's title row
    column: int  # 1-based; its first column
    columns: tuple[Column, ...] = ()  # for a table: the columns that are on this sheet


class Layout(NamedTuple):
    """The cell range of every symbol of `model`, and the position of every block."""

    model: FormulaGraph
    ranges: dict[str, CellRange]  # by symbol name, and by the name of each input span
    sheets: list[tuple[Sheet, list[PositionedBlock]]]  # empty for a saved workbook, whose blocks may have moved


def get_calendar_length(required_month_count: Any) -> int:
    """Return the calendar's length in months: `required_month_count` plus spare months, in whole years, capped."""
    if not isinstance(required_month_count, float) or required_month_count <= DEFAULT_MONTH_COUNT - _SPARE_MONTH_COUNT:
        return DEFAULT_MONTH_COUNT
    return min(MAX_MONTH_COUNT, 12 * math.ceil((required_month_count + _SPARE_MONTH_COUNT) / 12))


def compute_table_sizes(
    graph: FormulaGraph, inputs: Mapping[str, Any], month_count: int = DEFAULT_MONTH_COUNT, max_spare_rows: int = 100
) -> dict[str, int]:
    """Return the entry count of each table by name, for `inputs` and a calendar of `month_count` months.

    `max_spare_rows` caps each input table's `spare_row_count`.
    """
    # At least two rows, so that a column's defined name is always a multi-cell range.
    tables = graph.tables
    sizes = {
        name: max(2, count_rows(inputs, table) + min(table.spare_row_count, max_spare_rows))
        for name, table in tables.items()
        if table.inputs
    }
    owners = {owner for table in graph.input_tables for owner in inputs.get(table.qualify_name("owner"), ()) if owner}
    dimensions = {**sizes, "months": month_count, "owners": len(owners)}
    return {
        name: max(
            sizes.get(name, 0), table.row_count if isinstance(table.row_count, int) else table.row_count(dimensions)
        )
        for name, table in tables.items()
    }


def get_column_widths(sheet: Sheet) -> list[float]:
    """Return the column widths of `sheet` in characters: its own, or else those of its only table."""
    first_block = next(sheet.iter_blocks())
    return list(sheet.widths) or (
        [column.width for column in first_block.columns] if isinstance(first_block, Table) else []
    )


def count_visible_columns(sheet: Sheet, sizes: Mapping[str, int]) -> int:
    """Return the 1-based index of the last column of `sheet` that holds an input or a result.

    A transposed table grows to the right with its entry in `sizes`, so it can pass the sheet's declared widths.
    """
    table_ends = (
        column + (sizes[block.name] if block.is_transposed else len(block.columns) - 1)
        for block_row in sheet.block_rows
        for column, block in get_blocks_by_column(block_row).items()
        if isinstance(block, Table)
    )
    return max([len(get_column_widths(sheet)), *table_ends])


def get_section_rows(graph: FormulaGraph, section: Section) -> list[Input | Formula]:
    """Return the items of `section` that get a row: all but annotations, which share the previous row, and captions."""
    return [item for item in section.items if not is_annotation(item) and item.name not in graph.caption_names]


def get_header_row(positioned: PositionedBlock) -> int:
    """Return the 1-based header row of the table `positioned`, which follows its title and any hint."""
    assert isinstance(positioned.block, Table)
    return positioned.row + 1 + bool(positioned.block.hint)


def _layout_section(section: Section, sheet: Sheet, title_row: int, layout: Layout) -> int:
    """Add the cells of `section` to `layout.ranges`, and return its height in rows, with a trailing blank row."""
    row, row_items, ranges = title_row, get_section_rows(layout.model, section), layout.ranges
    last_column = len(sheet.widths)
    for item in section.items:
        if is_annotation(item):
            ranges[item.name] = CellRange(sheet.name, row, last_column - item.name.endswith("note"))
        elif item in row_items:
            row += 1
            ranges[item.name] = CellRange(sheet.name, row, 2)
    return row - title_row + 2


def _layout_transposed_table(
    table: Table, positioned: PositionedBlock, sheet: Sheet, sizes: Mapping[str, int], ranges: dict[str, CellRange]
) -> int:
    """Add the rows of the transposed `table` to `ranges`, and return its height in rows, with a trailing blank row."""
    row = get_header_row(positioned)
    for column in positioned.columns:
        row_dimension = column.row_dimension if isinstance(column, Formula) else ""
        row += bool(row_dimension)  # a blank row, which `previous.` refers to from the first row
        cell_range = CellRange(sheet.name, row, positioned.column + 1, sizes.get(row_dimension, 1), sizes[table.name])
        ranges[table.qualify_name(column.name)] = cell_range
        row += cell_range.height
    return row - positioned.row + 1


def _layout_table(
    table: Table,
    positioned: PositionedBlock,
    sheet: Sheet,
    row_count: int,
    first_working_column: int,
    is_last_block_row: bool,
    ranges: dict[str, CellRange],
) -> int:
    """Add the columns and input spans of `table` to `ranges`; return its height in rows, with a trailing blank row."""
    header_row = get_header_row(positioned)
    for offset, column in enumerate(positioned.columns):
        working_index = offset - len(table.columns)
        sheet_column = positioned.column + offset if working_index < 0 else first_working_column + working_index
        ranges[table.qualify_name(column.name)] = CellRange(sheet.name, header_row + 1, sheet_column, row_count)
    if table.is_validated:
        height = 1 + row_count + (_STRAY_ROW_SCAN_COUNT if is_last_block_row else 1)
        for name, (first, last) in zip(
            violation_flags.get_input_range_names(table), violation_flags.find_input_spans(table), strict=True
        ):
            left, right = (ranges[table.qualify_name(end)].column for end in (first, last))
            ranges[name] = CellRange(sheet.name, header_row, left, height, right - left + 1)
    return header_row - positioned.row + row_count + 2


def compute_layout(graph: FormulaGraph, sizes: Mapping[str, int]) -> Layout:
    """Return the layout of `graph` for the table entry counts `sizes`, from `compute_table_sizes`."""
    layout = Layout(graph, {}, [])
    for sheet in graph.sheets:
        row, blocks = 1 if sheet.role == "summary" else FIRST_BLOCK_ROW, []
        first_working_column = (
            count_visible_columns(sheet, sizes) + 2
        )  # working columns are hidden, so no result may share one
        for block_row in sheet.block_rows:
            heights = [0]
            for column, block in get_blocks_by_column(block_row).items():
                positioned = PositionedBlock(block, row, column)
                if isinstance(block, Table):
                    positioned = positioned._replace(
                        columns=tuple(block.all_columns if block.inputs else block.columns)
                    )
                    if not sheet.widths:  # the sheet title doubles as the table title
                        positioned = positioned._replace(row=row - 2 + (not block.hint))
                    if block.is_transposed:
                        heights.append(_layout_transposed_table(block, positioned, sheet, sizes, layout.ranges))
                    else:
                        is_last_block_row = block_row is sheet.block_rows[-1]
                        heights.append(
                            _layout_table(
                                block,
                                positioned,
                                sheet,
                                sizes[block.name],
                                first_working_column,
                                is_last_block_row,
                                layout.ranges,
                            )
                        )
                elif isinstance(block, Section):
                    heights.append(_layout_section(block, sheet, row, layout))
                elif isinstance(block, Chart):
                    if block.required_table and sizes[block.required_table] <= 2:
                        continue
                    heights.append(block.row_count + 1)
                else:
                    heights.append(1)
                    if isinstance(block, Caption) and block.is_symbol:
                        layout.ranges[block.content] = CellRange(sheet.name, row, column)
                blocks.append(positioned)
            row += max(heights)
        layout.sheets.append((sheet, blocks))
    return layout
