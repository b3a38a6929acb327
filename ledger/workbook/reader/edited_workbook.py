"""Recalculates and validates the results of an edited workbook, and reports every manual edit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.compiler.layout import Layout
from ledger.compiler.validation import STRAY_ROW_ADVICE
from ledger.errors import Problem
from ledger.evaluation.engine import CellError
from ledger.evaluation.results import Diagnostic, ManualEdits, Results
from ledger.expressions.cell_ranges import CellRange, SymbolCell
from ledger.expressions.dates import is_valid_date
from ledger.expressions.units import TEXT
from ledger.workbook.formats.manifest import describe_format
from ledger.workbook.reader.migration import find_migration_warnings, migrate_cell, report_changed_totals
from ledger.workbook.reader.parsed_workbook import MAX_REPORTED_CELLS, raise_problems
from ledger.workbook.reader.recalculation import describe_cell_error, get_failure
from ledger.workbook.reader.workbook_inputs import WorkbookInputs


def _get_cell_value(values: Any, index: int) -> Any:
    """Return `values` if it is a scalar, else its item at 0-based `index`, or None past the end."""
    return values if not isinstance(values, list) else values[index] if index < len(values) else None


def _truncate_diagnostics(diagnostics: list[Diagnostic], description: str) -> Iterator[Diagnostic]:
    """Yield the first `MAX_REPORTED_CELLS` of `diagnostics`, then "N more cells `description`" for any others."""
    yield from diagnostics[:MAX_REPORTED_CELLS]
    if omitted := diagnostics[MAX_REPORTED_CELLS:]:
        yield Diagnostic("warning", f"{len(omitted):,} more cells {description}.", code="diagnostics_truncated")


class EditedWorkbook(WorkbookInputs):
    """A workbook with validated `results`. The constructor raises InputError, naming the cells, if any is invalid.

    The current format is evaluated from the file's own formulas. An older format is evaluated by `graph`, with the
    values of its overwritten cells as overrides.
    """

    def __init__(self, path: Path, graph: FormulaGraph) -> None:
        super().__init__(path, graph)
        workbook = self.workbook
        raise_problems(workbook.structural_problems)
        raise_problems(workbook.find_unsupported_formulas())
        self._applied_overrides = dict(workbook.edits.overwritten)
        if self.is_migrated:
            migrated_cells = {
                cell: migrate_cell(symbol_cell, workbook.format, describe_format(graph))
                for cell, symbol_cell in self._applied_overrides.items()
            }
            self._applied_overrides = {cell: symbol_cell for cell, symbol_cell in migrated_cells.items() if symbol_cell}
        overrides = {symbol_cell: workbook.get_value(cell) for cell, symbol_cell in self._applied_overrides.items()}
        self._values, layout = workbook.values, Layout(graph, workbook.ranges, [])
        if self.is_migrated:
            evaluator = self.evaluate(overrides) if overrides else self.without_overrides
            self._values, layout = evaluator.get_values(), evaluator.layout._replace(sheets=[])
        self._raw_results = Results(graph, self.input_cells, self._values, layout)
        raise_problems(self._find_input_problems())
        raise_problems(self._find_result_problems())
        addresses = [cell.format_address() for cell in workbook.edits.overwritten]
        manual_edits = ManualEdits(
            overrides,
            addresses,
            self._collect_edit_warnings(),
            self._collect_migration_warnings() if self.is_migrated else [],
        )
        self.results = Results(graph, self.get_inputs(), self._values, layout, manual_edits)

    @property
    def _is_blocked(self) -> bool:
        return self._values["plan_ok"] is not True or self._values["status"] == "CHECK INPUTS"

    def _find_input_problems(self) -> list[Problem]:
        """Return the problems of inputs that violate a rule, or that are outside the calculated rows of their table."""
        if not self._applied_overrides:
            problems = self.find_rule_violations(self._raw_results)
        elif self.without_overrides["inputs_ok"] and self._values["plan_ok"] is True:
            problems = self.find_error_values()
        else:  # the workbook's validation formulas may themselves be overwritten
            problems = self.find_rule_violations(self.without_overrides)
        message = f"is in a row that has no formulas, so it is not counted. {STRAY_ROW_ADVICE}"
        first_cell_by_row = {cell[:2]: cell for cell in reversed(self.workbook.edits.orphaned_inputs)}
        problems += [
            Problem(cell.format_address(), message, code="row_without_formulas") for cell in first_cell_by_row.values()
        ]
        return [*problems, *self.workbook.find_stray_inputs()]

    def _is_valid_result(self, name: str, value: Any) -> bool:
        if isinstance(value, float) and self.model[name].item.unit.is_date:
            return is_valid_date(value)
        return not isinstance(value, CellError)

    def _find_result_problems(self) -> list[Problem]:
        """Return the problems of results that are errors or have the wrong type. With valid inputs, overrides cause
        these.
        """
        invalid_results = [
            Problem(self.get_location(name, index), f"{describe_cell_error(value)}.", code=get_failure(value).code)
            for name, values in self._values.items()
            for index, value in enumerate(values if isinstance(values, list) else [values])
            if not self._is_valid_result(name, value)
        ]
        invalid_overrides = [
            cell for cell, symbol_cell in self._applied_overrides.items() if not self._has_expected_type(symbol_cell)
        ]
        if not invalid_overrides and (invalid_results or self._is_blocked):
            invalid_overrides = list(self._applied_overrides)
        advice = "so the plan cannot be calculated. Restore it, or keep the inputs with `flops-ledger export`."
        problems = [
            Problem(
                cell.format_address(), f"{self.workbook.describe_overwrite(cell)}, {advice}", code="invalid_override"
            )
            for cell in invalid_overrides
        ]
        if self._is_blocked and not invalid_overrides[1:]:
            problems += self.find_rule_violations(self._raw_results)
        if self._is_blocked and not (problems or invalid_results):
            problems.append(Problem(str(self.path), str(self._values["status_detail"]), code="input_check_failed"))
        return problems or invalid_results[:1]

    def _has_expected_type(self, symbol_cell: SymbolCell) -> bool:
        """Return whether the overridden `symbol_cell` has a value of the type that its formula returns."""
        value, original_value = (
            _get_cell_value(self._values[symbol_cell.name], symbol_cell.cell_index),
            _get_cell_value(self.without_overrides[symbol_cell.name], symbol_cell.cell_index),
        )
        if isinstance(original_value, bool):  # a changed condition would enable formulas whose inputs are missing
            return value is original_value
        if self.model[symbol_cell.name].item.unit == TEXT:
            return type(value) is str or type(value) is type(original_value)
        return isinstance(value, float) or (type(value) is type(original_value) and not isinstance(value, CellError))

    def _describe_override(self, cell: CellRange) -> Diagnostic:
        message = f"{cell.format_address()} {self.workbook.describe_overwrite(cell)}."
        if cell in self._applied_overrides:
            return Diagnostic("warning", f"{message} This report uses that.", code="formula_overwritten")
        return Diagnostic(
            "warning", f"{message} That figure no longer exists, so it is not used.", code="obsolete_override"
        )

    def _collect_edit_warnings(self) -> list[Diagnostic]:
        """Return warnings about the edits that the workbook's own diagnostic rules cannot detect."""
        workbook = self.workbook
        override_warnings = [self._describe_override(cell) for cell in workbook.edits.overwritten]
        unreferenced_warnings = [
            Diagnostic(
                "warning",
                f"{cell.format_address()} {failure.reason}. The plan's figures do not depend on it.",
                code="unused_formula_error",
            )
            for cell, failure in workbook.recalculation.find_unreferenced_failures().items()
        ]
        return [
            *_truncate_diagnostics(override_warnings, "were overwritten"),
            *_truncate_diagnostics(list(workbook.find_cached_value_mismatches()), "were saved with other values"),
            *_truncate_diagnostics(unreferenced_warnings, "cannot be calculated"),
        ]

    def _collect_migration_warnings(self) -> list[Diagnostic]:
        has_obsolete_overrides = len(self._applied_overrides) < len(self.workbook.edits.overwritten)
        reasons = ["Some of the figures that were typed over no longer exist."] * has_obsolete_overrides
        return [
            *report_changed_totals(self.workbook, self._raw_results, reasons),
            *find_migration_warnings(self.workbook, self._raw_results),
        ]
