"""Short digests of cell contents, independent of the cell's address and of the program that saved the file."""

import hashlib
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache

from ledger.evaluation.engine import Node, parse_formula
from ledger.expressions.cell_ranges import CellRange
from ledger.workbook.addresses import SHEET_PATTERN, STRING_PATTERN, get_sheet_name, parse_column_letters

_CELL_PATTERN = r"\$?[A-Z]{1,3}\$?\d+"
_ADDRESS_PATTERN = re.compile(
    rf"{STRING_PATTERN}|(?<![\w.#$])(?:{SHEET_PATTERN})?(?P<first>{_CELL_PATTERN})(?::(?P<last>{_CELL_PATTERN}))?(?![\w(!])"
)
_ADDRESS_PARTS_PATTERN = re.compile(r"(\$?)([A-Z]+)(\$?)(\d+)")
_FUNCTION_AFFIX_PATTERN = re.compile(r"_XL\w+\.|\.INC$")  # newer programs add these to function names


def hash_text(text: str) -> str:
    """Return the first 10 hexadecimal digits of the SHA-256 of `text`."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def _serialize_node(node: Node) -> str:
    """Return the canonical text of the syntax tree `node`, with operators in prefix notation."""
    if node.kind == "function" and node.value not in ("TRUE", "FALSE"):
        return f"{_FUNCTION_AFFIX_PATTERN.sub('', node.value)}({','.join(map(_serialize_node, node.children))})"
    if node.kind == "operator":
        return f"({node.value} {' '.join(map(_serialize_node, node.children))})"
    if node.kind == "literal" and not isinstance(node.value, bool):
        return json.dumps(node.value if not isinstance(node.value, int) else float(node.value))
    return str(node.value).upper()


@lru_cache(maxsize=8192)
def hash_formula(formula: str) -> str:
    """Return the digest of the canonical form of `formula` (no leading =), or of its text if it does not parse."""
    tree = parse_formula(formula)
    return hash_text(f"={_serialize_node(tree) if tree else formula}")


@cache
def _parse_address(address: str) -> tuple[bool, int, bool, int]:
    """Return (is_absolute_column, column, is_absolute_row, row) of `address`. Indices are 1-based."""
    is_absolute_column, letters, is_absolute_row, row = _ADDRESS_PARTS_PATTERN.findall(address)[0]
    return bool(is_absolute_column), parse_column_letters(letters), bool(is_absolute_row), int(row)


class NormalizedFormula(str):
    """A formula without cell addresses. It acts as a lazy digest, since hashing needs a parse and is rarely needed."""


def resolve_digest(digest: str) -> str:
    """Return `digest`, computing it first if it is a `NormalizedFormula`."""
    return hash_formula(digest) if isinstance(digest, NormalizedFormula) else digest


class FormulaNormalizer:
    """Rewrites each address as the name of the table column that it refers to, plus row and column offsets."""

    def __init__(self, column_ranges: Mapping[str, CellRange]) -> None:
        self._ranges = column_ranges
        # By (sheet, column): (last referable row, name) of each range. A `next` reference is one cell past the end.
        self._last_rows: dict[tuple[str, int], list[tuple[int, str]]] = defaultdict(list)
        for name, cell_range in sorted(column_ranges.items(), key=lambda item: item[1].row):
            is_transposed = cell_range.width > 1
            for column in range(
                cell_range.column - is_transposed, cell_range.column + cell_range.width + is_transposed
            ):
                self._last_rows[cell_range.sheet.lower(), column].append(
                    (cell_range.row + cell_range.height - is_transposed, name)
                )

    def normalize(self, formula: str, name: str, index: int) -> NormalizedFormula:
        """Return `formula`, from the cell at 0-based `index` of the defined name `name`, without cell addresses."""
        formula_range = self._ranges.get(name)
        if formula_range is None:  # a scalar formula refers only to defined names
            return NormalizedFormula(formula)
        row_index, column_index = divmod(index, formula_range.width)

        def to_relative_reference(sheet: str, address: str, is_range_end: bool) -> str:
            is_absolute_column, column, is_absolute_row, row = _parse_address(address)
            last_rows = self._last_rows.get((sheet, column), [])
            match_index = bisect_left(last_rows, (row, ""))
            if match_index == len(last_rows):
                return address
            cell_range = self._ranges[last_rows[match_index][1]]
            # Any absolute row above the range is its header, at offset -1.
            row_offset = max(-1, row - cell_range.row) if is_absolute_row else row - cell_range.row - row_index
            if is_range_end and (formula_range.height == 1 or (is_absolute_row and row_offset >= 0)):
                # Measure from the last row, so that the digest is independent of the column's length.
                row_offset -= cell_range.height - 1
            column_offset = column - cell_range.column - (0 if is_absolute_column else column_index)
            return (
                f"{last_rows[match_index][1]}.{'F' * is_absolute_row}R{row_offset}"
                f".{'F' * is_absolute_column}C{column_offset}"
            ).replace("-", "M")

        def replace_reference(match: re.Match[str]) -> str:
            if not match["first"]:
                return match[0]
            sheet = (get_sheet_name(match) or formula_range.sheet).lower()
            first = to_relative_reference(sheet, match["first"], False)
            return f"RANGE({first},{to_relative_reference(sheet, match['last'], True)})" if match["last"] else first

        return NormalizedFormula(_ADDRESS_PATTERN.sub(replace_reference, formula))
