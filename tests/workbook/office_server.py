"""A server that drives one LibreOffice process: one JSON request per line of stdin, one response per line of stdout.

It runs under the system Python, which has `uno`, and locates cells only through defined names.
"""

import json
import subprocess
import sys
import time
import traceback
import uuid
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.table import TableSortField

ALL_CONTENT_FLAGS = 1 | 2 | 4 | 16  # numbers, dates, text and formulas


def make_properties(**values):
    """Return the keyword arguments as a tuple of UNO `PropertyValue`s."""
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


def connect_to_desktop(pipe_name):
    """Return the desktop of the LibreOffice that listens on `pipe_name`. The timeout is 120 seconds."""
    local_context = uno.getComponentContext()
    resolver = local_context.ServiceManager.createInstanceWithContext(
        "com.sun.star.bridge.UnoUrlResolver", local_context
    )
    for _ in range(1200):
        try:
            context = resolver.resolve(f"uno:pipe,name={pipe_name};urp;StarOffice.ComponentContext")
            return context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
        except NoConnectException:
            time.sleep(0.1)
    raise TimeoutError(f"LibreOffice did not accept a connection on pipe {pipe_name} within 120 seconds")


class CalcDriver:
    """The operations that `Office` in office.py can call on the open document.

    `name` is a defined name. `index` is a 0-based row offset from the first cell of its range, and may lie outside it.
    """

    def __init__(self, desktop):
        self.desktop, self.document = desktop, None

    def _get_range(self, name):
        return self.document.NamedRanges.getByName(name).ReferredCells

    def _get_position(self, name, index):
        """Return the sheet, the 0-based column and the 0-based row of the cell at row offset `index` in `name`."""
        cells = self._get_range(name)
        return cells.Spreadsheet, cells.RangeAddress.StartColumn, cells.RangeAddress.StartRow + index

    def _get_cell(self, name, index):
        sheet, column, row = self._get_position(name, index)
        return sheet.getCellByPosition(column, row)

    def open_document(self, path):
        """Close the open document, if any, then load the workbook at `path` and recalculate it."""
        if self.document:
            self.document.close(True)
        self.document = self.desktop.loadComponentFromURL(
            Path(path).as_uri(), "_blank", 0, make_properties(Hidden=True)
        )
        self.document.calculateAll()

    def save_document(self, path):
        self.document.storeToURL(Path(path).as_uri(), make_properties(FilterName="Calc MS Excel 2007 XML"))

    def format_address(self, name, index=0):
        """Return the address of the cell at row offset `index` in `name`, such as Phases!F6."""
        return self._get_cell(name, index).AbsoluteName.replace("$", "").replace("'", "").replace(".", "!")

    def count_rows(self, name):
        return self._get_range(name).Rows.Count

    def get_values(self, names):
        """Return the value of the first cell of each of `names`, by name."""
        return {name: self._get_range(name).DataArray[0][0] for name in names}

    def get_column(self, name):
        """Return the values of range `name` as a flat list, whether the range is vertical or horizontal."""
        return [cell for row in self._get_range(name).DataArray for cell in row]

    def get_display_text(self, name, index=0):
        return self._get_cell(name, index).String

    def find_error_cells(self):
        """Return the addresses of the formulas that evaluate to an error, as one string per sheet that has any."""
        error_ranges = (sheet.queryFormulaCells(4).RangeAddressesAsString for sheet in self.document.Sheets)
        return [cells for cells in error_ranges if cells]

    def set_cell(self, name, index, content):
        """Set a cell to `content`: a number, text, a formula that starts with =, or None to clear the cell."""
        cell = self._get_cell(name, index)
        if content is None:
            cell.clearContents(ALL_CONTENT_FLAGS)
        elif isinstance(content, str):
            (cell.setFormula if content.startswith("=") else cell.setString)(content)
        else:
            cell.setValue(content)

    def insert_row(self, name, index):
        sheet, _, row = self._get_position(name, index)
        sheet.Rows.insertByIndex(row, 1)

    def delete_row(self, name, index):
        sheet, _, row = self._get_position(name, index)
        sheet.Rows.removeByIndex(row, 1)

    def delete_cell(self, name, index):
        """Delete one cell and shift the cells below it up."""
        cell = self._get_cell(name, index)
        cell.Spreadsheet.removeRange(cell.RangeAddress, uno.Enum("com.sun.star.sheet.CellDeleteMode", "UP"))

    def clear_row(self, name, index):
        sheet, _, row = self._get_position(name, index)
        sheet.Rows.getByIndex(row).clearContents(ALL_CONTENT_FLAGS)

    def copy_row(self, name, source_index, target_index):
        """Copy the whole sheet row at offset `source_index` in `name` onto the row at offset `target_index`."""
        sheet, _, row = self._get_position(name, 0)
        destination = sheet.getCellByPosition(0, row + target_index).CellAddress
        sheet.copyRange(destination, sheet.Rows.getByIndex(row + source_index).RangeAddress)

    def paste_as_values(self, name, last_column_name):
        """Replace the formulas in table columns `name` to `last_column_name`, inclusive, with their values."""
        first_range, last_address = self._get_range(name), self._get_range(last_column_name).RangeAddress
        block = first_range.Spreadsheet.getCellRangeByPosition(
            first_range.RangeAddress.StartColumn, last_address.StartRow, last_address.EndColumn, last_address.EndRow
        )
        for formula_range in block.queryFormulaCells(1 | 2):  # formulas with a numeric or text result
            formula_range.DataArray = formula_range.DataArray

    def insert_column(self, name):
        sheet, column, _ = self._get_position(name, 0)
        sheet.Columns.insertByIndex(column, 1)

    def sort_rows(self, name, last_column_name):
        """Sort a table's rows by column `name`, ascending. Only the columns from A to `last_column_name` move."""
        key_range, last_address = self._get_range(name), self._get_range(last_column_name).RangeAddress
        rows = key_range.Spreadsheet.getCellRangeByPosition(
            0, last_address.StartRow, last_address.EndColumn, last_address.EndRow
        )
        field = TableSortField(Field=key_range.RangeAddress.StartColumn, IsAscending=True)
        fields = uno.Any("[]com.sun.star.table.TableSortField", (field,))
        rows.sort(make_properties(SortFields=fields, ContainsHeader=False))

    def rename_sheet(self, name, title):
        self._get_range(name).Spreadsheet.Name = title

    def delete_sheet(self, name):
        self.document.Sheets.removeByName(self._get_range(name).Spreadsheet.Name)

    def add_sheet(self, title, cells):
        """Insert a sheet `title` in first position. `cells` maps addresses such as A1 to values or formulas."""
        self.document.Sheets.insertNewByName(title, 0)
        for address, content in cells.items():
            self.document.Sheets.getByName(title).getCellRangeByName(address).setFormula(str(content))


def serve_requests(soffice_path, profile_directory):
    """Start LibreOffice with the user profile in `profile_directory`, and handle requests until stdin closes."""
    pipe_name = f"flops-ledger-{uuid.uuid4().hex}"
    options = ["--headless", "--norestore", f"-env:UserInstallation={Path(profile_directory).as_uri()}"]
    with subprocess.Popen(
        [soffice_path, *options, f"--accept=pipe,name={pipe_name};urp;"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ):
        driver = CalcDriver(connect_to_desktop(pipe_name))
        try:
            for line in sys.stdin:
                method_name, *arguments = json.loads(line)
                try:
                    response = {"result": getattr(driver, method_name)(*arguments)}
                except Exception:
                    response = {"error": traceback.format_exc()}
                print(json.dumps(response), flush=True)
        finally:
            driver.desktop.terminate()


if __name__ == "__main__":
    serve_requests(*sys.argv[1:])
