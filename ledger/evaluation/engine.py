"""The adapter for formualizer, the spreadsheet engine. No other module imports it."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple

import formualizer

from ledger.expressions.cell_ranges import CellRange


class CellError(str):
    """An error value in a cell. The string is the engine's error kind, such as `Name`."""


def _convert_value(value: Any) -> Any:
    """Return the engine's `value` with an error as a `CellError` and an empty string as None."""
    if isinstance(value, dict):
        return CellError(value["kind"])
    return None if value == "" else value


class Engine:
    """An in-memory workbook. It has no defined names, so formulas must use addresses. Cell lists are row-major."""

    def __init__(self, sheet_names: Iterable[str]) -> None:
        evaluation_config = formualizer.EvaluationConfig()
        evaluation_config.enable_parallel = False  # threads cost more than they save on a few thousand formulas
        self._workbook = formualizer.Workbook(
            config=formualizer.WorkbookConfig(eval_config=evaluation_config, enable_changelog=False)
        )
        self._workbook.set_temporal_egress("serial")
        for sheet_name in sheet_names:
            self._workbook.add_sheet(sheet_name)

    def set_values(self, cell_range: CellRange, values: list[Any]) -> None:
        self._workbook.set_values(
            cell_range.sheet, cell_range.row, cell_range.column, _split_into_rows(values, cell_range)
        )

    def set_formulas(self, cell_range: CellRange, formulas: list[str]) -> None:
        self._workbook.set_formulas_batch(
            cell_range.sheet, cell_range.row, cell_range.column, _split_into_rows(formulas, cell_range)
        )

    def evaluate_all(self) -> None:
        self._workbook.evaluate_all()

    def evaluate_cell(self, cell: CellRange) -> Any:
        """Evaluate `cell` without evaluating the whole workbook, and return its value."""
        return _convert_value(self._workbook.evaluate_cell(cell.sheet, cell.row, cell.column))

    def read_range(self, cell_range: CellRange) -> list[Any]:
        """Return the current values of `cell_range`, without evaluating it. A blank or an empty string is None."""
        if cell_range.cell_count == 1:
            return [_convert_value(self._workbook.get_value(cell_range.sheet, cell_range.row, cell_range.column))]
        bottom_right = (cell_range.row + cell_range.height - 1, cell_range.column + cell_range.width - 1)
        rows = self._workbook.sheet(cell_range.sheet).get_values(
            formualizer.RangeAddress(cell_range.sheet, cell_range.row, cell_range.column, *bottom_right)
        )
        return [_convert_value(value) for row in rows for value in row]


def _split_into_rows(cells: list[Any], cell_range: CellRange) -> list[list[Any]]:
    return [cells[start : start + cell_range.width] for start in range(0, len(cells), cell_range.width)]


class Node(NamedTuple):
    """A node of a formula's syntax tree, which omits whitespace and redundant parentheses."""

    kind: Literal["literal", "reference", "operator", "function"]
    value: Any  # the literal, reference text, operator or upper-case function name
    children: tuple[Node, ...] = ()  # the operands or arguments


def _convert_node(raw_node: dict[str, Any]) -> Node:
    match raw_node["node_type"]:
        case "Literal":
            return Node("literal", raw_node["value"])
        case "Reference":
            return Node("reference", raw_node["reference"])
        case "UnaryOp":
            return Node("operator", raw_node["operator"], (_convert_node(raw_node["operand"]),))
        case "BinaryOp":
            return Node(
                "operator", raw_node["operator"], (_convert_node(raw_node["left"]), _convert_node(raw_node["right"]))
            )
        case "Function":
            return Node("function", raw_node["name"].upper(), tuple(map(_convert_node, raw_node["args"])))
    return Node("literal", repr(raw_node))  # an array literal or an omitted argument


def parse_formula(formula: str) -> Node | None:
    """Return the syntax tree of `formula`, which has no leading `=`, or None if it cannot be parsed."""
    try:
        return _convert_node(formualizer.parse(f"={formula}").to_dict())
    except formualizer.ParserError, formualizer.TokenizerError, RecursionError:
        return None


@cache
def supports_function(name: str) -> bool:
    """Return whether the engine implements the spreadsheet function `name`."""
    engine, cell = Engine(["Test"]), CellRange("Test", 1, 1)
    engine.set_formulas(cell, [f"{name}(1)"])
    engine.evaluate_all()
    result = engine.read_range(cell)[0]
    return not (isinstance(result, CellError) and result in ("Name", "NImpl"))
