"""Checks a user's formula statically, before the engine evaluates it.

Where the engine differs from a spreadsheet program it may still return a number, and IFERROR would mask its errors.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError

from ledger.evaluation.engine import parse_formula, supports_function
from ledger.expressions.cell_ranges import CellRange
from ledger.workbook.addresses import SHEET_PATTERN, get_sheet_name, parse_range
from ledger.workbook.reader.dependencies import CellSet
from ledger.workbook.reader.snapshot import WorkbookSnapshot

_MAX_TOKEN_COUNT = 8192  # Excel's limit on a formula's characters
_MAX_NAME_DEPTH = 16
# These have dynamic precedents, or depend on state other than cell values.
_UNTRACEABLE_FUNCTIONS = {
    "INDIRECT",
    "OFFSET",
    "ISFORMULA",
    "FORMULATEXT",
    "CELL",
    "INFO",
    "SUBTOTAL",
    "AGGREGATE",
    "LET",
}
_RANDOM_FUNCTIONS = {"RAND", "RANDBETWEEN", "RANDARRAY"}
_ALL_ARGUMENTS = range(256)
# The 0-based argument indices at which each function accepts a range and returns a scalar.
_RANGE_ARGUMENTS = {
    **dict.fromkeys(
        ("SUM", "SUMPRODUCT", "SUMSQ", "PRODUCT", "MIN", "MAX", "AVERAGE", "MEDIAN", "GEOMEAN"), _ALL_ARGUMENTS
    ),
    **dict.fromkeys(
        ("HARMEAN", "STDEV", "STDEV.S", "STDEV.P", "COUNT", "COUNTA", "COUNTBLANK", "AND", "OR"), _ALL_ARGUMENTS
    ),
    **dict.fromkeys(("ROWS", "COLUMNS", "SLOPE", "INTERCEPT", "CONCAT", "TEXTJOIN", "NPV"), _ALL_ARGUMENTS),
    **dict.fromkeys(("INDEX", "COUNTIF", "LARGE", "SMALL", "PERCENTILE", "PERCENTILE.INC", "QUARTILE"), (0,)),
    **dict.fromkeys(("MATCH", "XMATCH", "VLOOKUP", "HLOOKUP", "RANK"), (1,)),
    **dict.fromkeys(("LOOKUP", "XLOOKUP", "FORECAST", "FORECAST.LINEAR"), (1, 2)),
    **dict.fromkeys(("SUMIF", "AVERAGEIF"), (0, 2)),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MINIFS", "MAXIFS"), (0, *_ALL_ARGUMENTS[1::2])),
    **dict.fromkeys(("WORKDAY", "NETWORKDAYS"), (2,)),
    "COUNTIFS": _ALL_ARGUMENTS[::2],
}
# These also accept arithmetic on ranges, inside SUMPRODUCT or an array formula.
_ARRAY_FUNCTIONS = {"SUM", "SUMPRODUCT", "MIN", "MAX", "AVERAGE", "MEDIAN", "PERCENTILE", "PERCENTILE.INC"}
_OPERATOR_TYPES = (Token.OP_IN, Token.OP_PRE, Token.OP_POST)


class Failure(NamedTuple):
    """The reason that a cell has no usable value, and its diagnostic code."""

    reason: str  # the part of a message that follows the cell's address
    code: str


INVALID_SYNTAX = Failure("has a formula that cannot be read", code="invalid_syntax")
DELETED_REFERENCE = Failure("refers to a deleted cell", code="deleted_reference")
MULTI_CELL_FORMULA = Failure("has a formula that fills several cells", code="multi_cell_formula")


class UserFormula(NamedTuple):
    """A user's formula as the engine receives it, with its precedents or the reason that it is rejected."""

    text: str = "NA()"  # defined names are replaced by addresses
    precedents: tuple[CellRange, ...] = ()
    failure: Failure | None = None


class _UnsupportedFormulaError(Exception):
    """The engine cannot evaluate the formula reliably, for the reason in `failure`."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


def _tokenize_formula(formula: str) -> list[Token]:
    try:
        return Tokenizer(f"={formula}").items
    except TokenizerError, IndexError:  # IndexError is for an unmatched closing parenthesis
        raise _UnsupportedFormulaError(INVALID_SYNTAX) from None


def _parse_function_name(token: Token) -> str:
    """Return the upper-case name in the function `token`. Raise `_UnsupportedFormulaError` for an unsupported one."""
    name = re.sub(r"_XL\w+\.", "", token.value[:-1].upper())
    if ":" in name:
        raise _UnsupportedFormulaError(Failure("has a range that ends in a function", code="unsupported_formula"))
    if name in _UNTRACEABLE_FUNCTIONS | _RANDOM_FUNCTIONS or not supports_function(name):
        raise _UnsupportedFormulaError(
            Failure(f"uses {name[:40]}, which flops-ledger cannot calculate", code="unsupported_function")
        )
    return name


def _map_array_anchors(snapshot: WorkbookSnapshot) -> dict[CellRange, CellRange]:
    """Map each output cell of an array formula or data table to the anchor cell that has the formula.

    The file stores output cells as constants, which would become stale.
    """
    non_anchor_cells = CellSet(snapshot.cells.keys() - snapshot.array_ranges.keys() if snapshot.array_ranges else ())
    ranges = {
        anchor: cell_range
        for anchor, reference in snapshot.array_ranges.items()
        if (cell_range := parse_range(reference, anchor.sheet))
    }
    return {
        output_cell: anchor
        for anchor, cell_range in ranges.items()
        for output_cell in non_anchor_cells.pop_range(cell_range)
    }


class FormulaInspector:
    """Checks the user formulas of a snapshot. `inspect(cell)` returns the cell's `UserFormula`, and is cached."""

    def __init__(self, snapshot: WorkbookSnapshot) -> None:
        self._snapshot, self._sheets_by_lowercase_name = snapshot, {sheet.lower(): sheet for sheet in snapshot.sheets}
        self.array_anchors, self.inspect = _map_array_anchors(snapshot), cache(self._parse_cell_formula)

    def _parse_cell_formula(self, cell: CellRange) -> UserFormula:
        try:
            if cell in self.array_anchors:
                reason = f"is filled by the formula in {self.array_anchors[cell].format_address()}, among several cells"
                raise _UnsupportedFormulaError(Failure(reason, code="multi_cell_formula"))
            array_range = parse_range(self._snapshot.array_ranges.get(cell, ""))
            if array_range and array_range.cell_count > 1:
                raise _UnsupportedFormulaError(MULTI_CELL_FORMULA)
            tokens = []
            for token in self._expand_names(self._snapshot.cells[cell], cell.sheet):
                tokens.append(token)
                if len(tokens) > _MAX_TOKEN_COUNT:
                    raise _UnsupportedFormulaError(INVALID_SYNTAX)
            precedents = tuple(self._iter_precedents([token for token in tokens if token.type != Token.WSPACE], cell))
            text = "".join(token.value for token in tokens)
            return UserFormula(text, precedents) if parse_formula(text) else UserFormula(failure=INVALID_SYNTAX)
        except _UnsupportedFormulaError as error:
            return UserFormula(failure=error.failure)

    def _expand_names(self, formula: str, sheet: str, depth: int = 0) -> Iterator[Token]:
        """Yield the tokens of `formula` on `sheet`, with defined names expanded recursively. `depth` is the nesting
        level.
        """
        for token in _tokenize_formula(formula):
            if token.subtype != Token.RANGE or token.value.upper() in ("TRUE", "FALSE"):
                yield token
            elif "[" in token.value:
                raise _UnsupportedFormulaError(
                    Failure("refers to another file, or to a table by name", code="external_reference")
                )
            elif token.value.endswith("#REF!"):
                raise _UnsupportedFormulaError(DELETED_REFERENCE)
            elif parse_range(token.value):
                if depth and re.search(r"[!:][^$]|[A-Za-z]\d", "!" + token.value.rpartition("!")[2]):
                    raise _UnsupportedFormulaError(
                        Failure("uses a name whose cells depend on where it is used", code="unsupported_formula")
                    )
                yield token
            else:
                definition = self._resolve_name(token.value, sheet)
                if definition is None or depth > _MAX_NAME_DEPTH:
                    reason = f"uses {token.value[:40]}, which is not a cell or a name that can be followed"
                    raise _UnsupportedFormulaError(Failure(reason, code="unknown_name"))
                yield from self._expand_names(
                    definition if parse_range(definition) else f"({definition})", sheet, depth + 1
                )

    def _resolve_name(self, name: str, sheet: str) -> str | None:
        """Return the definition of `name` in the scope of `sheet` or of its own sheet prefix, or None if undefined."""
        if sheet_match := re.match(SHEET_PATTERN, name):
            sheet, name = (
                self._sheets_by_lowercase_name.get(get_sheet_name(sheet_match).lower(), ""),
                name[sheet_match.end() :],
            )
        return self._snapshot.names[sheet].get(name.lower())

    def _iter_precedents(self, tokens: list[Token], cell: CellRange) -> Iterator[CellRange]:
        """Yield the ranges that the `tokens` of `cell` refer to. Raise `_UnsupportedFormulaError` for unsupported
        usage.
        """
        call_stack: list[tuple[str, int]] = []  # (function or "" for a parenthesis, 0-based argument index)
        for index, token in enumerate(tokens):
            if token.subtype == Token.OPEN:
                call_stack.append((_parse_function_name(token) if token.type == Token.FUNC else "", 0))
            elif token.subtype == Token.CLOSE:
                del call_stack[-1:]
            elif token.type == Token.SEP and call_stack:
                call_stack[-1] = (call_stack[-1][0], call_stack[-1][1] + 1)
            elif token.subtype == Token.RANGE and (cell_range := parse_range(token.value, cell.sheet)):
                if cell_range.sheet.lower() not in self._sheets_by_lowercase_name:
                    raise _UnsupportedFormulaError(
                        Failure("refers to a sheet that does not exist", code="unknown_sheet")
                    )
                if index and tokens[index - 1].type == Token.OPERAND:
                    raise _UnsupportedFormulaError(Failure("intersects two ranges", code="unsupported_formula"))
                is_operand = any(adjacent.type in _OPERATOR_TYPES for adjacent in tokens[max(0, index - 1) : index + 2])
                if cell_range.cell_count > 1 and not _allows_range_argument(
                    call_stack, is_operand, cell in self._snapshot.array_ranges
                ):
                    raise _UnsupportedFormulaError(
                        Failure("uses a range where programs disagree on the result", code="implicit_intersection")
                    )
                yield cell_range._replace(sheet=self._sheets_by_lowercase_name[cell_range.sheet.lower()])


def _allows_range_argument(call_stack: list[tuple[str, int]], is_operand: bool, is_array_formula: bool) -> bool:
    """Return whether Excel and the engine agree on a multi-cell range at the top of `call_stack`.

    `is_operand` is true if an operator is adjacent to the range. Where they disagree, Excel applies implicit
    intersection, and the engine takes the first cell or all of them.
    """
    function, argument_index = call_stack[-1] if call_stack else ("", 0)
    if not is_operand and argument_index in _RANGE_ARGUMENTS.get(function, ()):
        return True
    functions = [function for function, _ in call_stack if function]
    if is_array_formula:
        functions = [function for function in functions if function != "IF"]
    is_array_context = is_array_formula or "SUMPRODUCT" in functions
    return is_array_context and bool(functions) and functions[-1] in _ARRAY_FUNCTIONS
