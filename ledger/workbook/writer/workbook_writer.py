"""Serializes a plan's results as an .xlsx file."""

import io
import zipfile

from openpyxl import Workbook
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from ledger.compiler import Formula, Input, Section, Table, cell_contents
from ledger.compiler.declarations import format_header, is_annotation
from ledger.compiler.layout import PositionedBlock, get_column_widths, get_header_row, get_section_rows
from ledger.compiler.sheets import BANNER_SYMBOL, WORKINGS_SHEET, Caption, Chart, Sheet
from ledger.evaluation.expression_evaluator import ExpressionEvaluator
from ledger.evaluation.results import Results
from ledger.expressions.units import TEXT
from ledger.workbook.writer import conditional_formatting, data_validation
from ledger.workbook.writer.charts import add_chart
from ledger.workbook.writer.columns import write_columns
from ledger.workbook.writer.outlines import collapse_unused_ranges, sort_sheets
from ledger.workbook.writer.page_setup import configure_page
from ledger.workbook.writer.sheet_data import insert_sheet_data
from ledger.workbook.writer.styles import CELL_STYLES, CellStyle, StyleRegistry
from ledger.workbook.writer.worksheet_builder import WorksheetBuilder

_ONE_LINE_HEIGHT, _TWO_LINE_HEIGHT = 16, 27  # points
_ROW_STYLE_NAMES = {"": ("value", "figure"), "header": ("header", "figure_header"), "total": ("total_label", "total")}
_MAX_BANNER_WIDTH = 125  # characters; about what fits on a screen


def serialize_workbook(results: Results) -> bytes:
    """Return the .xlsx file for `results`, with a cached value beside each formula."""
    workbook, evaluator, builders = Workbook(), ExpressionEvaluator(results), []
    style_registry = StyleRegistry(workbook.worksheets[0])
    workbook.remove(workbook.worksheets[0])
    for sheet, blocks in sort_sheets(results):
        builders.append(
            builder := WorksheetBuilder(
                workbook.create_sheet(sheet.name), get_column_widths(sheet), style_registry, evaluator
            )
        )
        _SheetWriter(builder, sheet, results).write(blocks)
        collapse_unused_ranges(builder, blocks, results)
        write_columns(builder.worksheet, builder.column_widths, builder.hidden_columns)
        configure_page(builder, sheet, blocks, results)
    for name, cell_range in results.ranges.items():
        workbook.defined_names[name] = DefinedName(name, attr_text=cell_range.format_absolute_reference())
    workbook.properties.creator, workbook.properties.title = "flops-ledger", results["plan_name"]
    archive = io.BytesIO()
    ExcelWriter(workbook, zipfile.ZipFile(archive, "w")).save()  # uncompressed, since it is reread at once
    return insert_sheet_data(archive, {builder.worksheet.path.lstrip("/"): builder.data for builder in builders})


class _SheetWriter:
    """Writes the blocks of one sheet to a `WorksheetBuilder`."""

    def __init__(self, builder: WorksheetBuilder, sheet: Sheet, results: Results) -> None:
        self.builder, self.sheet, self.results, self.ranges = builder, sheet, results, results.ranges
        self.worksheet: Worksheet = builder.worksheet
        self.last_column = len(builder.widths)
        self.symbol_names = [name for name in results.model.symbols if self.ranges[name].sheet == sheet.name]

    def write(self, blocks: list[PositionedBlock]) -> None:
        """Write the title, `blocks`, data validations and conditional formats."""
        if self.sheet.role != "summary":
            self._write_title()
        for positioned in blocks:
            block = positioned.block
            if isinstance(block, Section):
                self._write_section(block, positioned.row)
            elif isinstance(block, Table) and block.is_transposed and self.sheet.name != WORKINGS_SHEET:
                self._write_transposed_table(block, positioned)
            elif isinstance(block, Table):
                self._write_table(block, positioned)
            elif isinstance(block, Chart):
                if not block.condition_name or self.results[block.condition_name]:
                    add_chart(self.worksheet, positioned, self.results)
            elif isinstance(block, Caption):
                self._write_caption(block, positioned)
            else:
                self.builder.ensure_row_height(positioned.row, block.height)
        data_validation.add_data_validations(self.worksheet, self.symbol_names, self.results.layout)
        conditional_formatting.add_highlights(self.worksheet, self.symbol_names, self.results.layout)

    def _write_title(self) -> None:
        self.builder.write_value(1, 1, self.sheet.title or self.sheet.name, CELL_STYLES["title"]._replace(wrap=False))
        self.builder.ensure_row_height(1, 28)
        widths = self.builder.widths
        span = max(count for count in range(1, len(widths) + 1) if sum(widths[: count - 1]) < _MAX_BANNER_WIDTH)
        self.builder.write_label(2, 1, f"={BANNER_SYMBOL}", CELL_STYLES["banner"], span)
        self.builder.ensure_row_height(2, _TWO_LINE_HEIGHT)
        conditional_formatting.add_banner_highlight(self.worksheet, "A2")

    def _write_symbol(self, name: str, style: CellStyle, span: int = 1) -> None:
        """Write the formulas and values of the symbol `name`, merging each cell across `span` columns."""
        (item, _, table), cell_range, layout = self.results.model[name], self.ranges[name], self.results.layout
        number_format, coordinates = item.unit.number_format, cell_range.list_coordinates()
        if formulas := cell_contents.render_formulas(name, layout):
            values = self.results.cell_values[name] if table else [self.results.cell_values[name]]
            if overrides := self.results.manual_edits.overrides:
                formulas = ["" if (name, index) in overrides else formula for index, formula in enumerate(formulas)]
            self.builder.data.write_cells(
                coordinates, self.builder.get_style_id(style, number_format), values, formulas
            )
        else:
            values = cell_contents.get_cell_values(name, layout, self.results.inputs)
            for position, value in zip(coordinates, values, strict=True):
                self.builder.write_value(*position, value, style, number_format)
        for position, value in zip(coordinates, values, strict=True) if style.wrap or span > 1 else ():
            self.builder.fit_row_height(*position, span, value if isinstance(value, str) else "", style)
            self.builder.merge_cells(*position, span)

    def _write_caption(self, caption: Caption, positioned: PositionedBlock) -> None:
        self.builder.ensure_row_height(positioned.row, caption.height or _ONE_LINE_HEIGHT)
        if caption.is_symbol:
            self._write_symbol(caption.content, CELL_STYLES[caption.style], caption.column_count)
        else:
            self.builder.write_label(
                positioned.row, positioned.column, caption.content, CELL_STYLES[caption.style], caption.column_count
            )

    def _write_section(self, section: Section, title_row: int) -> None:
        is_workings_sheet = self.sheet.name == WORKINGS_SHEET
        has_annotations = any(map(is_annotation, section.items))
        last_column = 6 if is_workings_sheet else self.last_column
        captions = {last_column - 1: "Your note", last_column: "Source"} if has_annotations else {}
        for column in range(2, last_column + 1):
            self.builder.write_value(title_row, column, captions.get(column), CELL_STYLES["section_hint"])
        self.builder.write_value(title_row, 1, section.title, CELL_STYLES["section"])
        if section.hint:
            self.builder.write_label(
                title_row, 2, section.hint, CELL_STYLES["section_hint"], last_column - 1 - len(captions)
            )
        note_span = last_column - 3 - 2 * (self.sheet.role == "input")
        for item in get_section_rows(self.results.model, section):
            row = self.ranges[item.name].row
            self.builder.write_label(row, 1, item.label, CELL_STYLES["value"])
            style = CELL_STYLES["input" if isinstance(item, Input) else "value"]
            is_free_text = item.unit == TEXT and (is_workings_sheet or isinstance(item, Input))
            self._write_symbol(
                item.name, style._replace(wrap=not is_workings_sheet) if is_free_text else style._replace(align="right")
            )
            if item.unit.label:
                self.builder.write_label(row, 3, item.unit.label, CELL_STYLES["hint"]._replace(indent=1))
            if item.note:
                self.builder.write_label(
                    row,
                    4,
                    self.results.model.unused_input_diagnostics.notes.get(item.name, item.note),
                    CELL_STYLES["note"],
                    note_span,
                )
        for annotation in filter(is_annotation, section.items):
            self._write_symbol(annotation.name, CELL_STYLES["input"]._replace(wrap=True, size=9))

    def _write_transposed_table(self, table: Table, positioned: PositionedBlock) -> None:
        """Write a transposed `table` on a user-facing sheet. If it continues another's rows, it has no labels."""
        header_range = self.ranges[table.qualify_name(positioned.columns[0].name)]
        for column in range(len(self.builder.widths) + 1, header_range.column + header_range.width):
            self.builder.column_widths[column] = self.builder.widths[-1]
        if positioned.column == 1:
            self.builder.write_label(positioned.row, 1, table.title, CELL_STYLES["heading"])
        for item in positioned.columns:
            name, row_style = table.qualify_name(item.name), item.row_style if isinstance(item, Formula) else ""
            label_style, value_style = _ROW_STYLE_NAMES[row_style]
            if positioned.column == 1:
                self.builder.write_label(self.ranges[name].row, 1, format_header(item), CELL_STYLES[label_style])
            self._write_symbol(name, CELL_STYLES[value_style])
            if row_style:
                conditional_formatting.hide_unused_entries(self.worksheet, self.ranges[name], header_range)

    def _write_table(self, table: Table, positioned: PositionedBlock) -> None:
        if self.sheet.widths:
            self.builder.write_label(positioned.row, positioned.column, table.title, CELL_STYLES["heading"])
        if table.hint:
            self.builder.write_label(positioned.row + 1, positioned.column, table.hint, CELL_STYLES["hint"])
        is_workings_sheet = self.sheet.name == WORKINGS_SHEET
        self.builder.ensure_row_height(
            get_header_row(positioned),
            0 if table.is_transposed else 40 if is_workings_sheet or (table.key and not self.sheet.widths) else 28,
        )
        for index, column in enumerate(positioned.columns):
            name, is_working_column = table.qualify_name(column.name), index >= len(table.columns)
            cell_range, align = (
                self.ranges[name],
                "left" if column.unit == TEXT or (index == 0 and not is_workings_sheet) else "right",
            )
            spans_to_edge = isinstance(column, Formula) and column.spans_to_edge
            span = self.last_column - cell_range.column + 1 if spans_to_edge else 1
            indent = int(align == "left" and index > 0)
            header_style = CELL_STYLES["step_header" if is_working_column or is_workings_sheet else "header"]._replace(
                align=align, indent=indent
            )
            self.builder.write_label(*cell_range.get_coordinates(-1), format_header(column), header_style, span)
            if column.label.startswith("="):
                remaining_headers = [
                    self.ranges[table.qualify_name(later_column.name)].get_cell(-1)
                    for later_column in table.columns[index:]
                ]
                conditional_formatting.hide_empty_headers(self.worksheet, remaining_headers)
            input_style_name = "frozen" if table.build_snapshot else "input"
            style_name = input_style_name if isinstance(column, Input) else "step" if is_working_column else "value"
            style = CELL_STYLES["bar" if column.name == "bar" else style_name]._replace(align=align, indent=indent)
            should_wrap = column.unit == TEXT and not (is_working_column or is_workings_sheet or spans_to_edge)
            self._write_symbol(name, style._replace(wrap=should_wrap), span)
            if name == "check_message":
                for row in range(cell_range.row, cell_range.row + cell_range.height):
                    self.builder.ensure_row_height(row, _TWO_LINE_HEIGHT)
            if is_working_column:
                self.builder.column_widths[cell_range.column] = max(14, column.width)
                self.builder.hidden_columns.add(cell_range.column)
