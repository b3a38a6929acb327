"""Reads and validates an edited workbook's inputs with the current formula graph, even if its results are invalid."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ledger.compiler import FormulaGraph, Input
from ledger.compiler.input_values import Inputs
from ledger.compiler.layout import DEFAULT_MONTH_COUNT, Layout, compute_table_sizes
from ledger.errors import Problem
from ledger.evaluation.engine import CellError
from ledger.evaluation.evaluator import Evaluator
from ledger.evaluation.results import EvaluatedValues, Results
from ledger.evaluation.violations import find_failed_blocking_rules, find_violations
from ledger.expressions.cell_ranges import SymbolCell
from ledger.expressions.number_formatting import format_input_value
from ledger.workbook.formats.manifest import get_format_number
from ledger.workbook.reader.migration import map_input_names, migrate_inputs
from ledger.workbook.reader.parsed_workbook import ParsedWorkbook
from ledger.workbook.reader.recalculation import describe_cell_error, get_failure


def _format_input_advice(item: Input, value: Any) -> str:
    """Return the suffix of the message about an invalid `value` of `item`: its note, example numbers, or ""."""
    if value is None:
        return f" {item.note}"
    is_numeric = item.constraint.kind not in ("text", "choice") and not item.constraint.is_date
    examples = "8192, 8k or 2.5T, without commas" if item.allows_suffix else "8192 or 2.5E12"
    examples = "70% or 0.7" if item.constraint.kind == "fraction" else examples
    return f" This cell takes numbers such as {examples}." * (is_numeric and isinstance(value, str))


class WorkbookInputs:
    """The inputs of a workbook file, migrated to the names of the current formula graph."""

    def __init__(self, path: Path, graph: FormulaGraph) -> None:
        self.path, self.model, self.workbook = path, graph, ParsedWorkbook(path, graph)
        self.is_migrated = self.workbook.format.number != get_format_number(graph)
        self.input_cells = migrate_inputs(self.workbook, graph)
        self._input_ranges = {
            name: self.workbook.ranges[old_name]
            for name, old_name in map_input_names(self.workbook.format, graph).items()
        }

    def get_inputs(self) -> Inputs:
        """Return the inputs without the trailing empty rows of each table."""
        inputs = dict(self.input_cells)
        for table in self.model.tables.values():
            names = [table.qualify_name(item.name) for item in table.inputs]
            filled_row_numbers = [
                row_number for name in names for row_number, value in enumerate(inputs[name], 1) if value is not None
            ]
            inputs |= {name: inputs[name][: max(filled_row_numbers, default=0)] for name in names}
        return inputs

    def evaluate(self, overrides: Mapping[SymbolCell, Any]) -> Evaluator:
        """Evaluate the current formulas on `input_cells` with `overrides`, keeping the file's row indices."""
        month_count = (
            DEFAULT_MONTH_COUNT if self.workbook.structural_problems else self.workbook.ranges["month_label"].cell_count
        )
        evaluator = Evaluator(
            self.model, compute_table_sizes(self.model, self.input_cells, month_count, max_spare_rows=0)
        )
        evaluator.apply_overrides(overrides)
        evaluator.evaluate(self.input_cells)
        return evaluator

    @cached_property
    def without_overrides(self) -> Evaluator:
        """The evaluation of the current formulas, ignoring overwritten cells."""
        return self.evaluate({})

    @cached_property
    def model_values(self) -> EvaluatedValues:
        """The values of the current formulas. The file's own values are reused if they must be the same."""
        workbook = self.workbook
        if (
            self.is_migrated
            or workbook.structural_problems
            or workbook.edits.overwritten
            or workbook.values["plan_ok"] is not True
        ):
            return self.without_overrides
        return Results(self.model, self.input_cells, workbook.values, Layout(self.model, workbook.ranges, []))

    def get_location(self, name: str, index: int = 0) -> str:
        """Return the file's address for 0-based `index` of the current `name`, or its path if it has no such cell."""
        cell_range = self._input_ranges.get(name) or (None if self.is_migrated else self.workbook.ranges.get(name))
        return cell_range.format_address(index) if cell_range else str(self.path)

    def find_error_values(self) -> list[Problem]:
        """Return a problem for each input cell that evaluates to an error."""
        return [
            Problem(
                self.get_location(name, index),
                f"{self.model[name].item.label} {describe_cell_error(value)}.",
                code=get_failure(value).code,
            )
            for name, values in self.input_cells.items()
            for index, value in enumerate(values if isinstance(values, list) else [values])
            if isinstance(value, CellError)
        ]

    def find_rule_violations(self, values: EvaluatedValues) -> list[Problem]:
        """Return the error values, and the rule violations flagged in `values`: at most one problem per input cell."""
        problems = self.find_error_values()
        for violation in find_violations(values):
            value = violation.get_value(self.input_cells)
            message = (
                f"{violation.item.label} {violation.message}; "
                f"found {format_input_value(value)}.{_format_input_advice(violation.item, value)}"
            )
            problems.append(
                Problem(self.get_location(violation.name, violation.row_index), message, code=violation.code)
            )
        problems += [
            Problem(self.get_location(blocking_rule.input_name), blocking_rule.message, code=blocking_rule.code)
            for blocking_rule in find_failed_blocking_rules(values)
        ]
        first_by_location: dict[str, Problem] = {}
        for problem in problems:
            first_by_location.setdefault(problem.place, problem)
        return list(first_by_location.values())
