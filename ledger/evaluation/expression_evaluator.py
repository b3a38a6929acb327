"""Evaluates formulas that have no cell in the layout: dynamic labels and subexpressions."""

from typing import Any

from ledger.compiler import Formula
from ledger.evaluation.engine import Engine
from ledger.evaluation.results import Results
from ledger.expressions.cell_ranges import CellRange
from ledger.expressions.references import split_formula

_SHEET = "Scratch"


class ExpressionEvaluator:
    """Evaluates formulas on a scratch sheet, to which each referenced symbol of `results` is copied as one column."""

    def __init__(self, results: Results) -> None:
        self._results, self._engine = results, Engine([_SHEET])
        self._ranges: dict[str, CellRange] = {}
        self._values_by_formula: dict[str, Any] = {}

    def load_symbol(self, name: str) -> CellRange:
        """Copy the values of the symbol `name` to the scratch sheet on first use, and return their range."""
        if name not in self._ranges:
            item, _, table = self._results.model[name]
            values = self._results[name] if table else [self._results[name]]
            blank_value = "" if isinstance(item, Formula) else None
            self._ranges[name] = CellRange(_SHEET, 1, len(self._ranges) + 2, len(values))
            self._engine.set_values(self._ranges[name], [blank_value if value is None else value for value in values])
        return self._ranges[name]

    def evaluate(self, formula: str) -> Any:
        """Return the value of `formula`, which may use unprefixed symbol names and addresses from `load_symbol`."""
        if formula not in self._values_by_formula:
            parts = (
                part if isinstance(part, str) else self.load_symbol(part[1]).format_absolute_reference()
                for part in split_formula(formula)
            )
            cell = CellRange(_SHEET, len(self._values_by_formula) + 1, 1)
            self._engine.set_formulas(cell, ["".join(parts)])
            self._values_by_formula[formula] = self._engine.evaluate_cell(cell)
        return self._values_by_formula[formula]
