"""Simplifies a cell's formula to the arithmetic that applies to one plan, so that a reader can verify it manually.

Branches are selected by the engine and zero terms are dropped. This module does no arithmetic itself.
"""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

from ledger.compiler.text_formulas import quote_text
from ledger.evaluation.engine import Node, parse_formula
from ledger.evaluation.expression_evaluator import ExpressionEvaluator
from ledger.evaluation.results import Results
from ledger.expressions.cell_ranges import SymbolCell
from ledger.expressions.references import GLOBAL_PREFIX, ROW_PREFIX, split_formula

_ARITHMETIC_OPERATIONS = {"+", "-", "*", "/", "^", "INT", "MOD", "SQRT"}
_ZERO, _ONE = Node("literal", 0.0), Node("literal", 1.0)
_WHOLE_COLUMN = -1  # the `cell_index` of a reference to an entire column


class ColumnSum(NamedTuple):
    """The sum, `amount`, of the column symbol `name`."""

    name: str
    amount: Any


class _UnsupportedFormulaError(Exception):
    """The formula cannot be reduced to `_ARITHMETIC_OPERATIONS` on single cells."""


def _simplify_operation(operator: str, left: Node, right: Node) -> Node:
    """Return the node `left operator right`, with zero and identity operands eliminated."""
    if (operator in "*/^" and left == _ZERO) or (operator == "*" and right == _ZERO):
        return _ZERO
    if right == (_ZERO if operator in "+-" else _ONE):
        return left
    if (operator, left) in (("+", _ZERO), ("*", _ONE)):
        return right
    return Node("operator", operator, (left, right))


class FormulaExplainer:
    """Builds simplified syntax trees, in which the value of a reference node is a `SymbolCell` or a `ColumnSum`."""

    def __init__(self, results: Results) -> None:
        self._results, self._expression_evaluator = results, ExpressionEvaluator(results)

    def get_value(self, cell: SymbolCell) -> Any:
        value = self._results[cell.name]
        return value[cell.cell_index] if isinstance(value, list) else value

    def explain(self, cell: SymbolCell) -> Node | None:
        """Return the simplified tree of `cell`, or None for an input, an overridden cell or an unsupported formula."""
        symbol, cells_by_placeholder, formula = self._results.model[cell.name], {}, ""
        if not symbol.formulas or cell in self._results.manual_edits.overrides:
            return None
        for index, part in enumerate(split_formula(symbol.formulas[min(cell.cell_index, len(symbol.formulas) - 1)])):
            if not isinstance(part, str):
                prefix, referenced_name = part
                if prefix not in (GLOBAL_PREFIX, ROW_PREFIX):
                    return None
                name = symbol.resolve_reference(prefix, referenced_name)
                global_index = _WHOLE_COLUMN if self._results.model[name].table else 0
                cells_by_placeholder[f"cell_{index}"] = SymbolCell(name, cell.cell_index if prefix else global_index)
            formula += part if isinstance(part, str) else f"cell_{index}"
        tree = parse_formula(formula)
        try:
            return tree and self._simplify_node(_bind_references(tree, cells_by_placeholder))
        except _UnsupportedFormulaError:
            return None

    def _evaluate_node(self, node: Node) -> Any:
        if node.kind == "reference" and node.value.cell_index != _WHOLE_COLUMN:
            return self.get_value(node.value)
        return node.value if node.kind == "literal" else self._expression_evaluator.evaluate(self._render_node(node))

    def _render_node(self, node: Node) -> str:
        """Return `node` as formula text, with addresses on the expression evaluator's sheet."""
        operands = [self._render_node(child) for child in node.children]
        if node.kind == "reference":
            cell_range = self._expression_evaluator.load_symbol(node.value.name)
            return (
                cell_range if node.value.cell_index == _WHOLE_COLUMN else cell_range.get_cell(node.value.cell_index)
            ).format_absolute_reference()
        if node.kind == "literal":
            return quote_text(node.value) if isinstance(node.value, str) else str(node.value).upper()
        if node.kind == "function":
            return f"{node.value}({','.join(operands)})"
        return f"({operands[0]}{node.value}{operands[1]})" if operands[1:] else f"({node.value}{operands[0]})"

    def _simplify_node(self, node: Node) -> Node:
        if node.kind == "literal":
            return node
        if node.kind == "reference":
            return self._simplify_reference(node.value)
        if node.value not in _ARITHMETIC_OPERATIONS:
            return self._simplify_function(node)
        children = tuple(map(self._simplify_node, node.children))
        if node.kind == "operator" and len(children) == 2:
            return _simplify_operation(node.value, *children)
        return node._replace(children=children)

    def _simplify_reference(self, cell: SymbolCell) -> Node:
        """Return a reference node for `cell`, or `_ZERO` if its value is zero or blank."""
        if cell.cell_index == _WHOLE_COLUMN:
            raise _UnsupportedFormulaError
        return Node("reference", cell) if self.get_value(cell) else _ZERO

    def _simplify_function(self, node: Node) -> Node:
        """Return the simplified argument that the function `node` selects, or the terms of a SUM."""
        first_argument, *other_arguments = node.children or (_ZERO,)
        match node.value:
            case "IF":
                return self._simplify_node(other_arguments[0 if self._evaluate_node(first_argument) else 1])
            case "CHOOSE":
                return self._simplify_node(other_arguments[int(self._evaluate_node(first_argument)) - 1])
            case "N":
                return self._simplify_node(first_argument)
            case "INDEX":
                return self._simplify_reference(
                    SymbolCell(first_argument.value.name, int(self._evaluate_node(other_arguments[0])) - 1)
                )
            case "SUM" if first_argument.kind == "reference" and not other_arguments:
                total = self._evaluate_node(node)
                return Node("reference", ColumnSum(first_argument.value.name, total)) if total else _ZERO
            case "SUM" if other_arguments:
                return reduce(partial(_simplify_operation, "+"), map(self._simplify_node, node.children))
            case "MIN" | "MAX" | "MEDIAN":
                result = self._evaluate_node(node)
                for candidate in (cell for child in node.children for cell in self._expand_column(child)):
                    if self._evaluate_node(candidate) == result:
                        return self._simplify_node(candidate)
        raise _UnsupportedFormulaError

    def _expand_column(self, node: Node) -> list[Node]:
        """Return one reference node per cell if `node` refers to a whole column, and otherwise `[node]`."""
        if node.kind != "reference" or node.value.cell_index != _WHOLE_COLUMN:
            return [node]
        name = node.value.name
        return [Node("reference", SymbolCell(name, cell_index)) for cell_index in range(len(self._results[name]))]


def _bind_references(node: Node, cells_by_placeholder: Mapping[str, SymbolCell]) -> Node:
    """Return `node` with each placeholder reference replaced by its `SymbolCell`."""
    if node.kind == "reference":
        return node._replace(value=cells_by_placeholder[node.value])
    return node._replace(children=tuple(_bind_references(child, cells_by_placeholder) for child in node.children))
