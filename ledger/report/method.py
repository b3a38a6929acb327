"""Report section that shows the workbook's formulas, with labels and with this plan's values substituted."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ledger.compiler import Formula, Input, Section
from ledger.evaluation.engine import Node
from ledger.evaluation.explainer import ColumnSum, FormulaExplainer
from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.cell_ranges import SymbolCell
from ledger.expressions.number_formatting import format_precise, is_number
from ledger.model.architecture.weights import MODEL_SIZE
from ledger.model.risk.percentiles import QUANTILE_COUNT
from ledger.model.summary.cost_breakdown import REQUEST
from ledger.model.throughput.reliability import RELIABILITY
from ledger.model.workload.training_totals import TRAINING_TOTALS
from ledger.report.blocks import Cell, DataTable, ReportSection, Row, Text
from ledger.report.tables import Record

_HEADERS = [Cell("Quantity", "words"), Cell("Working", "words"), Cell("Result")]
_OPERATORS = {"+": ("+", 1), "-": ("−", 1), "*": ("×", 2), "/": ("÷", 2)}  # (display symbol, precedence)
_FUNCTION_DISPLAY_NAMES = {"INT": "floor", "SQRT": "√", "-": "−"}
_MAX_PRECEDENCE = 3


def _format_expression(node: Node, format_operand: Callable[[Any], str], parent_precedence: int = 0) -> str:
    """Return `node` as infix text, in parentheses only if `parent_precedence` requires them.

    `format_operand` formats the value of each reference node.
    """
    if not node.children:
        text = format_operand(node.value) if node.kind == "reference" else format_precise(node.value, units.NUMBER)
        return (
            f"({text})"
            if (parent_precedence >= _MAX_PRECEDENCE and " × 10" in text) or (parent_precedence and text[0] == "−")
            else text
        )
    if node.value == "^":
        base, exponent = (_format_expression(child, format_operand, _MAX_PRECEDENCE) for child in node.children)
        return f"{base}²" if exponent == "2" else f"{base}^{exponent}"
    if node.value == "MOD":
        return (
            f"({' mod '.join(_format_expression(child, format_operand, _MAX_PRECEDENCE) for child in node.children)})"
        )
    if node.kind == "function" or len(node.children) == 1:
        return (
            f"{_FUNCTION_DISPLAY_NAMES.get(node.value, node.value)}"
            f"({_format_expression(node.children[0], format_operand)})"
        )
    operator, precedence = _OPERATORS[node.value]
    left, right = node.children
    text = (
        f"{_format_expression(left, format_operand, precedence)} {operator} "
        f"{_format_expression(right, format_operand, precedence + (node.value in '-/'))}"
    )
    return f"({text})" if precedence < parent_precedence else text


def _iter_operand_cells(node: Node) -> Iterator[SymbolCell]:
    """Yield each SymbolCell in the tree under `node`, in pre-order."""
    if isinstance(node.value, SymbolCell):
        yield node.value
    for child in node.children:
        yield from _iter_operand_cells(child)


class _DerivationBuilder:
    """Builds one derivation row per cell, after the rows of its dependencies."""

    def __init__(self, results: Results) -> None:
        self._results, self._explainer = results, FormulaExplainer(results)
        self._visited_cells: set[SymbolCell] = set()
        self._emitted_rows: list[Row] = []

    def iter_rows(self, cell: SymbolCell, is_root: bool = True) -> Iterator[tuple[SymbolCell, Row]]:
        """Yield (cell, row) for the unvisited dependencies of `cell`, then for `cell` itself.

        A formula that is only a reference to another cell gets a row only if `is_root`.
        """
        item, value = self._results.model[cell.name].item, self._explainer.get_value(cell)
        if cell in self._visited_cells or not (isinstance(item, Formula) and item.is_explained and is_number(value)):
            return
        self._visited_cells.add(cell)
        expression = self._explainer.explain(cell)
        for operand in _iter_operand_cells(expression) if expression else ():
            yield from self.iter_rows(operand, is_root=False)
        if expression and (expression.children or (is_root and isinstance(expression.value, SymbolCell))):
            derivation = Cell(
                _format_expression(expression, self._format_value),
                "words",
                [_format_expression(expression, self._format_label)],
            )
        elif cell in self._results.manual_edits.overrides:
            derivation = Cell("", "words", ["Typed over in the workbook."])
        elif not expression and item.note and not item.note.startswith("="):
            derivation = Cell("", "words", [item.note])
        else:
            return
        label = self._format_label(cell)
        row = Row([Cell(label[0].upper() + label[1:], "words"), derivation, Cell(format_precise(value, item.unit))])
        if row not in self._emitted_rows:
            self._emitted_rows.append(row)
            yield cell, row

    def mark_visited(self, cells: Iterable[SymbolCell]) -> None:
        """Exclude `cells` from later derivations."""
        self._visited_cells.update(cells)

    def _format_value(self, operand: SymbolCell | ColumnSum) -> str:
        value = operand.amount if isinstance(operand, ColumnSum) else self._explainer.get_value(operand)
        return format_precise(value, self._results.model[operand.name].item.unit)

    def _format_label(self, operand: SymbolCell | ColumnSum) -> str:
        item = self._results.model[operand.name].item
        label = operand.name.replace("_", " ") if item.label.startswith("=") else item.label
        lowered = label[0].lower() + label[1:] if label[1:2].islower() else label
        display_label = (isinstance(item, Formula) and item.report_label) or lowered.removesuffix(", as a number")
        return (
            f"the sum of {display_label}"
            if isinstance(operand, ColumnSum)
            else re.sub(r"(.*), base$", r"base \1", display_label)
        )


def _deduplicate_lines(lines: Iterable[Record], key: Callable[[Record], object]) -> list[Record]:
    """Return the first of `lines` for each distinct value of `key`, in order."""
    first_by_key: dict[object, Record] = {}
    for line in lines:
        first_by_key.setdefault(key(line), line)
    return list(first_by_key.values())


def build_method_section(results: Results) -> ReportSection:
    """Return the section of derivations: model and hardware, one line item of each kind, then the request."""
    builder = _DerivationBuilder(results)

    def build_rows(*sections: Section) -> list[Row]:
        return [
            row for section in sections for item in section.items for _, row in builder.iter_rows(SymbolCell(item.name))
        ]

    shared_rows, line_tables = build_rows(MODEL_SIZE), []
    for index in range(len(results["other_model_on"])):  # their derivations repeat the main model's
        builder.mark_visited(
            SymbolCell(name, index) for name in results.model.symbols if name.startswith("other_model_")
        )
    phases = _deduplicate_lines(
        results.get_rows("phase"),
        lambda phase: (phase["speed_basis"].replace("own", "plan"), phase["method_name"].replace("sft", "train")),
    )
    overheads = _deduplicate_lines(
        results.get_rows("overhead"), lambda record: (record["form"], record["model_row"] > 0, record["method_name"])
    )
    for title_prefix, table_name, records in (("A phase", "phase", phases), ("An overhead", "overhead", overheads)):
        for record in records:
            result_columns = ("gpu_hours", "days") if table_name == "phase" else ("gpu_hours",)
            cell_rows = [
                row
                for column in result_columns
                for row in builder.iter_rows(SymbolCell(f"{table_name}_{column}", record["index"]))
            ]
            shared_rows += [row for cell, row in cell_rows if not results.model[cell.name].table]
            line_rows = [row for cell, row in cell_rows if results.model[cell.name].table]
            line_tables += [DataTable(f"{title_prefix}: {record['label']}", _HEADERS, line_rows)] if line_rows else []
    input_sections = [
        section for section in results.model.sections if any(isinstance(item, Input) for item in section.items)
    ]
    # A typical goodput pulls in the FAILURES rows as its dependencies.
    input_sections = [section for section in input_sections if section.title != RELIABILITY.title]
    request_rows = build_rows(REQUEST, TRAINING_TOTALS, *input_sections) + [
        row for _, row in builder.iter_rows(SymbolCell("tokens_per_parameter"))
    ]
    percentile_note = (
        "For percentiles, MFU and goodput are triangular on their low, base and high values, independent of each "
        "other, and shared by all lines. "
        f"They are read from a fixed grid of {QUANTILE_COUNT} × {QUANTILE_COUNT} quantiles."
    )
    introduction = (
        "Each working is the workbook’s own formula, without the terms that this plan does not use. Where several "
        "models, phases or overheads are worked out in the same way, the first is shown."
    )
    flops_note = "Each weight takes 6 FLOPs per token: 2 forward and 4 backward."
    blocks: list[Text | DataTable] = [
        Text(introduction),
        DataTable("The model and the hardware", _HEADERS, shared_rows, [flops_note]),
        *line_tables,
        DataTable("The request", _HEADERS, request_rows, [percentile_note] * bool(results["has_ranges"])),
    ]
    return ReportSection("method", "Method", blocks)
