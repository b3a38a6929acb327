"""Serializes a worksheet's `<sheetData>` element, and inserts it into the archive that openpyxl writes.

openpyxl writes a cell's formula or its value, never both, and a viewer that does not calculate needs the value.
"""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from ledger.evaluation.engine import CellError
from ledger.expressions.cell_ranges import format_column_letters

_EMPTY_SHEET_DATA_PATTERN = re.compile(r"<sheetData ?(?:/>|></sheetData>)")
_ESCAPE_PREFIX_PATTERN = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_DIMENSION_PATTERN = re.compile(r'(?<=<dimension ref=")[^"]*')


def _serialize_cell_content(value: Any, formula: str) -> str:
    """Return the XML of a `<c>` element with `value` and `formula`, from its type attribute to its end."""
    if formula:
        formula = f"<f>{escape(formula, quote=False)}</f>"
    if value is None or value == "":
        return f' t="str">{formula}<v></v></c>' if formula else "/>"
    if isinstance(value, bool):
        return f' t="b">{formula}<v>{value:d}</v></c>'
    if not isinstance(value, str):
        return f">{formula}<v>{repr(value).removesuffix('.0')}</v></c>"
    if isinstance(value, CellError):
        return f' t="e">{formula}<v>#N/A</v></c>'
    text = _ESCAPE_PREFIX_PATTERN.sub("_x005F_", escape(value, quote=False))
    if formula:
        return f' t="str">{formula}<v>{text}</v></c>'
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


class SheetData:
    """The cells, row heights and hidden rows of one worksheet. Rows and columns are 1-based."""

    def __init__(self) -> None:
        self.row_heights: dict[int, float] = {}  # in points
        self.hidden_rows: set[int] = set()
        self._rows: dict[int, dict[int, str]] = defaultdict(dict)

    @property
    def last_row(self) -> int:
        return max(self._rows)

    def write_cell(self, row: int, column: int, style_id: int, value: Any, formula: str = "") -> None:
        """Set the cell at (`row`, `column`). With a `formula` (no leading =), `value` is its cached value."""
        self.write_cells([(row, column)], style_id, [value], [formula])

    def write_cells(
        self, coordinates: Iterable[tuple[int, int]], style_id: int, values: Iterable[Any], formulas: Iterable[str]
    ) -> None:
        """Set the cell at each (row, column) of `coordinates` from the parallel `values` and `formulas`."""
        rows, style_attribute = self._rows, f'" s="{style_id}"'
        for (row, column), content in zip(
            coordinates, map(_serialize_cell_content, values, formulas, strict=True), strict=True
        ):
            rows[row][column] = f'<c r="{format_column_letters(column)}{row}{style_attribute}{content}'

    def _serialize_row(self, row: int) -> str:
        height_attributes = f' ht="{self.row_heights[row]:g}" customHeight="1"' if row in self.row_heights else ""
        outline_attributes = (
            ' hidden="1" outlineLevel="1"'
            if row in self.hidden_rows
            else ' collapsed="1"' * (row - 1 in self.hidden_rows)
        )
        cells = self._rows.get(row, {})
        return (
            f'<row r="{row}"{height_attributes}{outline_attributes}>'
            f"{''.join(map(cells.__getitem__, sorted(cells)))}</row>"
        )

    def insert_into(self, sheet_xml: str) -> str:
        """Return `sheet_xml` with its empty `<sheetData>` filled in and its `<dimension>` updated."""
        bottom_right = f"{format_column_letters(max(map(max, self._rows.values())))}{self.last_row}"
        prefix, suffix = _EMPTY_SHEET_DATA_PATTERN.split(
            _DIMENSION_PATTERN.sub(f"A1:{bottom_right}", sheet_xml, count=1)
        )
        rows_xml = "".join(map(self._serialize_row, sorted({*self._rows, *self.row_heights, *self.hidden_rows})))
        return f"{prefix}<sheetData>{rows_xml}</sheetData>{suffix}"


def insert_sheet_data(archive: io.BytesIO, sheets: Mapping[str, SheetData]) -> bytes:
    """Return the .xlsx `archive`, compressed, with the cells of `sheets` inserted. Its keys are part names."""
    output = io.BytesIO()
    with (
        zipfile.ZipFile(archive) as source,
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, sheets[name].insert_into(part.decode()) if name in sheets else part)
    return output.getvalue()
