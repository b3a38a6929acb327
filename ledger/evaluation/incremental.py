"""Evaluates the totals and diagnostics of a sequence of plans, recalculating only what differs between them."""

from collections.abc import Sequence

from ledger.compiler import FormulaGraph
from ledger.compiler.inactive_formulas import find_disabled_switches, find_inactive_formulas
from ledger.compiler.input_values import Inputs
from ledger.compiler.layout import DEFAULT_MONTH_COUNT, compute_table_sizes, get_calendar_length
from ledger.evaluation.evaluator import Evaluator

# Through these, every formula depends on every input. They are assumed TRUE, unless a plan fails them.
_VALIDITY_CONDITIONS = ("inputs_ok", "plan_ok")
# Only an overwritten formula makes these non-zero, so the calendar need not be evaluated for them.
_RECONCILIATION_CONSTANTS = {"hours_gap": 0, "cost_gap": 0}


class IncrementalEvaluator:
    """Caches one `Evaluator` per combination of table sizes and disabled switches. Not thread-safe."""

    def __init__(self, graph: FormulaGraph, output_names: Sequence[str]) -> None:
        self._output_names = (*output_names, "check_message")
        self._graph, self._month_count = graph, DEFAULT_MONTH_COUNT
        self._evaluators: dict[tuple[object, ...], Evaluator] = {}

    def evaluate(self, inputs: Inputs) -> Evaluator:
        """Return an evaluator with `output_names` and `check_message` for `inputs`, valid until the next call."""
        evaluator = self._evaluate_assuming(inputs, _VALIDITY_CONDITIONS)
        if not evaluator.assumptions_hold:
            return self._evaluate_assuming(inputs, ())
        if (month_count := get_calendar_length(evaluator["months_needed"])) > self._month_count:
            self._month_count = month_count
            return self.evaluate(inputs)
        return evaluator

    def _evaluate_assuming(self, inputs: Inputs, assumed_names: Sequence[str]) -> Evaluator:
        """Return the cached evaluator that treats `assumed_names` as TRUE, evaluated for `inputs`."""
        sizes, disabled_switches = (
            compute_table_sizes(self._graph, inputs, self._month_count, max_spare_rows=0),
            find_disabled_switches(self._graph, inputs),
        )
        cache_key = (assumed_names, disabled_switches, *sizes.values())
        if cache_key not in self._evaluators:
            constants = {**find_inactive_formulas(self._graph, disabled_switches), **_RECONCILIATION_CONSTANTS}
            self._evaluators[cache_key] = Evaluator(self._graph, sizes, self._output_names, constants, assumed_names)
        self._evaluators[cache_key].evaluate(inputs)
        return self._evaluators[cache_key]
