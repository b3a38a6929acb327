"""Parses the cells in a worksheet's XML. openpyxl's readers return a formula or its cached value, never both."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_ISO8601, to_excel
from openpyxl.xml.constants import SHEET_MAIN_NS

from ledger.workbook.addresses import make_row_translator

_ROW_TAG, _FORMULA_TAG, _VALUE_TAG, _INLINE_STRING_TAG, _TEXT_TAG, _RUN_TAG = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "f", "v", "is", "t", "r")
)
_ESCAPE_PATTERN = re.compile("_x(00[01][0-9A-F]|005F)_")
_ROW_OR_TABLE_REFERENCE_PATTERN = re.compile(r"\d:\$?\d|\[")


class FormulaText(str):
    """A cell's formula without the leading =, as distinct from a text value that resembles a formula."""


class Cell(NamedTuple):
    """A non-empty cell of a worksheet. `row` and `column` are 1-based."""

    row: int
    column: int
    content: Any
    style: str
    cached_value: float | None  # a formula's last calculated value, if numeric
    array_range: str | None  # the range of an array formula or a data table


def _decode_text(text: str) -> str:
    """Unescape `text` and normalize newlines. Excel escapes a carriage return as _x000D_, and a literal _x with
    _x005F_.
    """
    return re.sub("\r\n?", "\n", _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), text))


def _parse_constant(cell: Element, shared_strings: Sequence[str], epoch: datetime) -> Any:
    """Return the value of a `cell` element that has no formula, or None if it is empty. An error becomes NA()."""
    cell_type, value = cell.get("t", "n"), cell.findtext(_VALUE_TAG)
    if cell_type == "inlineStr" and (inline_string := cell.find(_INLINE_STRING_TAG)) is not None:
        return _decode_text(
            "".join(element.findtext(_TEXT_TAG, "") for element in (inline_string, *inline_string.findall(_RUN_TAG)))
        )
    if not value:
        return None
    match cell_type:
        case "n":
            return float(value)
        case "b":
            return bool(int(value))
        case "e":
            return FormulaText("NA()")
        case "d":
            return float(to_excel(from_ISO8601(value), epoch))  # type: ignore[no-untyped-call]
    return _decode_text(shared_strings[int(value)] if cell_type == "s" else value)


def _make_shared_formula_translator(formula: str, row: int, column: int) -> Callable[[int, int], str]:
    """Return a function that translates the shared `formula` at (`row`, `column`) to a target row and column.

    Nearly all shared formulas extend down one column, which needs no tokenizer.
    """
    translate_rows = None if _ROW_OR_TABLE_REFERENCE_PATTERN.search(formula) else make_row_translator(formula)
    get_translator = cache(lambda: Translator(f"={formula}", "A1"))

    def translate_formula(target_row: int, target_column: int) -> str:
        if translate_rows and target_column == column:
            return translate_rows(target_row - row)
        return str(get_translator().translate_formula(row_delta=target_row - row, col_delta=target_column - column))[1:]

    return translate_formula


def iter_cells(source: IO[bytes], shared_strings: Sequence[str], epoch: datetime) -> Iterator[Cell]:
    """Yield the non-empty cells of the worksheet XML in `source`. Dates become days since `epoch`.

    A row or cell without an address follows the previous one.
    """
    translators: dict[str | None, Callable[[int, int], str]] = {}
    row = 0
    for _, element in iterparse(source):
        if element.tag != _ROW_TAG:
            continue
        row, column = int(float(element.get("r", row + 1))), 0
        for cell in element:
            address = cell.get("r")
            column = column_index_from_string(address.rstrip("0123456789")) if address else column + 1
            if (formula := cell.find(_FORMULA_TAG)) is None:
                if len(cell) and (content := _parse_constant(cell, shared_strings, epoch)) is not None:
                    yield Cell(row, column, content, cell.get("s", "0"), None, None)
                continue
            text, formula_type = formula.text or "", formula.get("t")
            if formula_type == "shared":
                if (shared_index := formula.get("si")) in translators:
                    text = translators[shared_index](row, column)
                elif text:
                    translators[shared_index] = _make_shared_formula_translator(text, row, column)
            cached_value = float(value) if cell.get("t", "n") == "n" and (value := cell.findtext(_VALUE_TAG)) else None
            array_range = formula.get("ref", "") if formula_type in ("array", "dataTable") else None
            content = FormulaText("TABLE()" if formula_type == "dataTable" else text)
            yield Cell(row, column, content, cell.get("s", "0"), cached_value, array_range)
        element.clear()
