"""Parses, formats and translates the A1-style cell references in formula text."""

import re
from collections.abc import Callable

from ledger.expressions.cell_ranges import CellRange

STRING_PATTERN = r'"(?:[^"]|"")*"'
SHEET_PATTERN = r"(?:'(?P<quoted>(?:[^']|'')+)'|(?P<bare>[\w.]+))!"
_CORNER_PATTERN = re.compile(r"\$?([A-Z]*)\$?(\d*)")
_CELL_PATTERN = r"\$?[A-Za-z]{1,3}\$?\d{1,7}"
_REFERENCE_PATTERN = re.compile(
    rf"(?:{SHEET_PATTERN})?"
    rf"(?P<cells>{_CELL_PATTERN}(?::{_CELL_PATTERN})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?\d{{1,7}}:\$?\d{{1,7}})"
)

_RELATIVE_ROW_PATTERN = re.compile(rf"{STRING_PATTERN}|'(?:[^']|'')*'|(?<![\w.])(\$?[A-Z]{{1,3}})(\d+)(?![\w(!])")
_MAX_ROW, _MAX_COLUMN = 1_048_576, 16_384


def get_sheet_name(match: re.Match[str]) -> str:
    """Return the unquoted sheet name in a `match` of `SHEET_PATTERN`, or "" if it has none."""
    return match["quoted"].replace("''", "'") if match["quoted"] else match["bare"] or ""


def parse_column_letters(letters: str) -> int:
    """Return the 1-based column index of the upper-case `letters`."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def parse_range(reference: str, default_sheet: str = "") -> CellRange | None:
    """Return the range that `reference` denotes, or None unless it is exactly one cell or one range.

    A reference without a sheet name is on `default_sheet`.
    """
    match = _REFERENCE_PATTERN.fullmatch(reference)
    if not match:
        return None
    corners = [_CORNER_PATTERN.findall(corner)[0] for corner in match["cells"].upper().split(":")]
    left, right = sorted(
        (parse_column_letters(corners[0][0]) or 1, parse_column_letters(corners[-1][0]) or _MAX_COLUMN)
    )
    top, bottom = sorted((int(corners[0][1] or 1), int(corners[-1][1] or _MAX_ROW)))
    if top < 1 or bottom > _MAX_ROW or right > _MAX_COLUMN:
        return None
    return CellRange(get_sheet_name(match) or default_sheet, top, left, bottom - top + 1, right - left + 1)


def format_top_left_reference(cell_range: CellRange) -> str:
    """Return the relative reference, without a sheet name, of the first cell of `cell_range`."""
    return cell_range.get_cell(0).format_local_reference()


def make_row_translator(formula: str) -> Callable[[int], str]:
    """Return a function that maps a row offset to `formula` with its relative rows shifted down by that offset."""
    rows: list[int] = []

    def to_format_field(match: re.Match[str]) -> str:
        rows.extend([int(match[2])] if match[2] else [])
        return f"{match[1]}{{}}" if match[2] else match[0]

    template = _RELATIVE_ROW_PATTERN.sub(to_format_field, formula.replace("{", "{{").replace("}", "}}"))
    return lambda row_offset: template.format(*[row + row_offset for row in rows])
