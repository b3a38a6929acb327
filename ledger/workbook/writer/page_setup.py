"""A worksheet's view and print settings."""

import math

from openpyxl.worksheet.properties import PageSetupProperties

from ledger.compiler.layout import FIRST_BLOCK_ROW, PositionedBlock, get_header_row
from ledger.compiler.sheets import WORKINGS_SHEET, Chart, Sheet
from ledger.evaluation.results import Results
from ledger.expressions.cell_ranges import format_column_letters
from ledger.workbook.writer.styles import TAB_COLOURS
from ledger.workbook.writer.worksheet_builder import WorksheetBuilder

_POINTS_PER_CHARACTER, _DEFAULT_ROW_HEIGHT = 5.6, 15  # points
# Height / width, slightly above the paper's ratio: scaling down is better than a last page of spare rows.
_MAX_LANDSCAPE_RATIO, _MAX_PORTRAIT_RATIO = 0.85, 1.6
_MAX_PAGE_WIDTH = 230  # characters; wider content is illegible on one page
_MIN_CALENDAR_COLUMN_COUNT = 10
_WORKINGS_PRINT_SIZE = (6, 60)  # (columns, rows); the rest is grids and solvers


def configure_page(builder: WorksheetBuilder, sheet: Sheet, blocks: list[PositionedBlock], results: Results) -> None:
    """Set the tab colour, print area, page scaling, footer and frozen panes of the worksheet in `builder`."""
    worksheet = builder.worksheet
    worksheet.sheet_view.showGridLines = False
    worksheet.sheet_properties.tabColor = TAB_COLOURS[sheet.role]
    chart_end_rows = [
        positioned.row + positioned.block.row_count for positioned in blocks if isinstance(positioned.block, Chart)
    ]
    widths = {column: width for column, width in builder.column_widths.items() if column not in builder.hidden_columns}
    column_count, row_count = max(len(builder.widths), *widths), max([builder.data.last_row, *chart_end_rows])
    if sheet.name == WORKINGS_SHEET:
        column_count, row_count = _WORKINGS_PRINT_SIZE
    if (month_range := results.ranges["month_label"]).sheet == sheet.name:
        column_count = max(
            _MIN_CALENDAR_COLUMN_COUNT,
            month_range.column - 1 + min(month_range.width, int(results["months_needed"]) + 3),
        )
    worksheet.print_area = f"A1:{format_column_letters(column_count)}{row_count}"

    width = sum(width for column, width in widths.items() if column <= column_count)
    height = sum(
        builder.data.row_heights.get(row, _DEFAULT_ROW_HEIGHT)
        for row in set(range(1, row_count + 1)) - builder.data.hidden_rows
    )
    horizontal_page_count = worksheet.page_setup.fitToWidth = math.ceil(width / _MAX_PAGE_WIDTH)
    worksheet.print_title_cols = "A:A" if horizontal_page_count > 1 else None
    aspect_ratio = height / (width / horizontal_page_count * _POINTS_PER_CHARACTER)
    worksheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    worksheet.page_setup.orientation = "landscape" if aspect_ratio <= _MAX_LANDSCAPE_RATIO else "portrait"
    worksheet.page_setup.fitToHeight = int(aspect_ratio <= _MAX_PORTRAIT_RATIO)
    margins = worksheet.page_margins
    margins.left = margins.right = margins.top = 0.5
    margins.bottom, margins.footer = 0.7, 0.35
    assert worksheet.oddFooter is not None
    worksheet.oddFooter.center.text = "&F, &A, page &P"

    if not sheet.widths:  # the sheet is a single table
        header_row = get_header_row(blocks[0])
        worksheet.freeze_panes = f"B{header_row + 1}"
        worksheet.print_title_rows = f"{header_row}:{header_row}"
    elif sheet.role != "summary":
        worksheet.freeze_panes = f"{'B' if month_range.sheet == sheet.name else 'A'}{FIRST_BLOCK_ROW - 1}"
