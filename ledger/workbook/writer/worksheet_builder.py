"""Builds one worksheet: styled cells, merged ranges, and row heights that fit their text."""

import textwrap
from collections.abc import Sequence
from typing import Any

from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.worksheet import Worksheet

from ledger.evaluation.expression_evaluator import ExpressionEvaluator
from ledger.text import get_display_width
from ledger.workbook.writer.sheet_data import SheetData
from ledger.workbook.writer.styles import CellStyle, StyleRegistry

_MAX_ROW_HEIGHT = 409  # Excel's limit, in points


class WorksheetBuilder:
    """Accumulates the content of one worksheet. Rows and columns are 1-based, and widths are in characters."""

    def __init__(
        self,
        worksheet: Worksheet,
        widths: Sequence[float],
        style_registry: StyleRegistry,
        evaluator: ExpressionEvaluator,
    ) -> None:
        self.worksheet, self.widths, self.get_style_id, self._evaluator = (
            worksheet,
            widths,
            style_registry.get_style_id,
            evaluator,
        )
        self.data = SheetData()
        # By 1-based column. Transposed tables and working columns add to the declared `widths`.
        self.column_widths = dict(enumerate(widths, 1))
        self.hidden_columns: set[int] = set()

    def write_value(self, row: int, column: int, value: Any, style: CellStyle, number_format: str = "General") -> None:
        """Write the constant `value` at (`row`, `column`). A string stays text, even if it starts like a formula."""
        needs_quote_prefix = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "'", "#"))
        self.data.write_cell(row, column, self.get_style_id(style, number_format, needs_quote_prefix), value)

    def write_label(self, row: int, column: int, text: str, style: CellStyle, span: int = 1) -> None:
        """Write a generated label, note or hint across `span` columns. `text` is a formula if it starts with =."""
        formula = text[1:] if text.startswith("=") else ""
        value = self._evaluator.evaluate(formula) if formula else text
        self.data.write_cell(row, column, self.get_style_id(style), value, formula)
        self.fit_row_height(row, column, span, str(value or ""), style)
        self.merge_cells(row, column, span)

    def merge_cells(self, row: int, column: int, span: int) -> None:
        """Merge `span` cells of `row`, starting at `column`."""
        if span > 1:
            self.worksheet.merged_cells.ranges.add(CellRange(None, column, row, column + span - 1, row))

    def fit_row_height(self, row: int, column: int, span: int, text: str, style: CellStyle) -> None:
        """Increase the height of `row` to an estimate for `text`, wrapped across `span` columns from `column`.

        Spreadsheet programs do not autofit a row to merged or calculated text.
        """
        available_width = sum(self.widths[column - 1 : column - 1 + span]) * 11.5 / style.size
        if style.wrap and available_width and (len(text) > available_width / 2 or "\n" in text):
            mean_character_width = max(1, get_display_width(text) / len(text))
            line_count = sum(
                len(textwrap.wrap(line, max(1, int(available_width / mean_character_width)))) or 1
                for line in text.split("\n")
            )
            if line_count > 1:
                self.ensure_row_height(row, line_count * style.size * 1.3 + 3)

    def ensure_row_height(self, row: int, height: float) -> None:
        """Increase the height of `row` to at least `height` points, up to Excel's limit. A `height` of 0 is ignored."""
        if height:
            self.data.row_heights[row] = min(_MAX_ROW_HEIGHT, max(height, self.data.row_heights.get(row, 0)))
