"""Loads a saved workbook as plain cells and defined names, whichever program wrote it."""

import io
import warnings
import zipfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH

from ledger.errors import InputError, Problem
from ledger.expressions.cell_ranges import CellRange
from ledger.files import read_limited_bytes
from ledger.workbook.formats.manifest import FORMAT_SYMBOL
from ledger.workbook.reader.sheet_cells import iter_cells

MAX_WORKBOOK_BYTES = 20_000_000
MAX_UNCOMPRESSED_BYTES = 200_000_000
_EPOCH_1904_OFFSET_DAYS = 1462
_STRICT_NAMESPACE = b"http://purl.oclc.org/ooxml/"


class WorkbookSnapshot(NamedTuple):
    """The cell contents and defined names of a workbook file."""

    cells: dict[CellRange, Any]
    cached_values: dict[CellRange, float]  # numeric formula results stored by the saving program, if any
    array_ranges: dict[CellRange, str]  # the range that each array formula or data table fills
    date_formatted_cells: set[CellRange]
    date_offset: int  # days to add to its dates; nonzero in the 1904 date system of old Macs
    names: dict[str, dict[str, str]]  # lower-case name to definition, by sheet scope; "" is the workbook scope
    has_comments: bool

    @property
    def sheets(self) -> list[str]:
        return [sheet for sheet in self.names if sheet]


def _map_defined_names(defined_names: Any) -> dict[str, str]:
    """Map each of openpyxl's `defined_names`, in lower case, to the text of its definition."""
    return {name.lower(): definition.attr_text or "" for name, definition in defined_names.items()}


def _read_snapshot(reader: Any, has_comments: bool) -> WorkbookSnapshot:
    workbook = reader.wb
    global_names = _map_defined_names(workbook.defined_names)
    names = {"": global_names} | {
        sheet.title: global_names | _map_defined_names(sheet.defined_names) for sheet in workbook.worksheets
    }
    snapshot = WorkbookSnapshot(
        {}, {}, {}, set(), _EPOCH_1904_OFFSET_DAYS * (workbook.epoch == MAC_EPOCH), names, has_comments
    )
    part_paths = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}

    @cache
    def has_date_format(style: str) -> bool:
        number_format = ReadOnlyCell(workbook.worksheets[0], 1, 1, 0, style_id=int(style)).number_format
        return bool(is_date_format(number_format) and not is_timedelta_format(number_format))

    for title in snapshot.sheets:
        with reader.archive.open(part_paths[title]) as source:
            for row, column, content, style, cached_value, array_range in iter_cells(
                source, reader.shared_strings, workbook.epoch
            ):
                snapshot.cells[cell := CellRange(title, row, column)] = content
                if cached_value is not None:
                    snapshot.cached_values[cell] = cached_value
                if array_range is not None:
                    snapshot.array_ranges[cell] = array_range
                if has_date_format(style):
                    snapshot.date_formatted_cells.add(cell)
    return snapshot


def load_snapshot(path: Path) -> WorkbookSnapshot:
    """Return the contents of the file at `path`. Raise InputError unless it is a readable flops-ledger workbook."""
    data = read_limited_bytes(path, MAX_WORKBOOK_BYTES, "a workbook")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = archive.infolist()
            with archive.open("xl/workbook.xml") as workbook_part:
                is_strict = _STRICT_NAMESPACE in workbook_part.read(10_000)
        if is_strict:
            message = "was saved as a Strict Open XML Spreadsheet. Save it as an ordinary Excel Workbook (.xlsx)."
            raise InputError(Problem(str(path), message, code="strict_open_xml"))
        if sum(part.file_size for part in parts) > MAX_UNCOMPRESSED_BYTES:
            message = f"exceeds the limit of {MAX_UNCOMPRESSED_BYTES // 1_000_000} MB when uncompressed."
            raise InputError(Problem(str(path), message, code="limit_exceeded"))
        with warnings.catch_warnings(action="ignore"):  # about features that openpyxl would drop when saving
            reader = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
            reader.read()
            if FORMAT_SYMBOL not in _map_defined_names(reader.wb.defined_names):
                message = "is not a flops-ledger workbook. `flops-ledger build` writes one."
                raise InputError(Problem(str(path), message, code="unsupported_file"))
            return _read_snapshot(reader, any("comment" in part.filename.lower() for part in parts))
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and openpyxl raise unrelated exception types
        message = f"is not a flops-ledger workbook: it cannot be read as .xlsx ({str(error)[:80]})."
        message += " Save it as .xlsx, without a password."
        raise InputError(Problem(str(path), message, code="unsupported_file")) from None
