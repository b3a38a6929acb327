"""Evaluate a scenario document."""

from collections.abc import Mapping
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.errors import InputError
from ledger.evaluation.evaluator import Evaluator, evaluate_plan
from ledger.evaluation.incremental import IncrementalEvaluator
from ledger.evaluation.results import Results
from ledger.results.serialization import TOTAL_KEYS
from ledger.scenario.document import Document
from ledger.scenario.measurement_context import read_with_measurement_context
from ledger.scenario.problems import find_scenario_problems
from ledger.scenario.reader import Scenario


def evaluate_document(graph: FormulaGraph, document: Document, changes: Mapping[str, Any] | None = None) -> Results:
    """Return the results of `document`, with the dotted keys of `changes` set as `--set` sets them.

    Raise InputError with every problem in the scenario.
    """
    scenario = read_with_measurement_context(
        graph, document, changes or {}, "--set", Scenario(graph, document) if changes else None
    )
    results = evaluate_plan(graph, scenario.inputs)
    if problems := find_scenario_problems(scenario, results):
        raise InputError(*problems)
    return results


def evaluate_totals(graph: FormulaGraph, document: Document) -> Evaluator:
    """Return an evaluator with only the totals and diagnostics of `document`. Raise InputError if it is invalid."""
    scenario = read_with_measurement_context(graph, document, {}, "--set", None)
    evaluator = IncrementalEvaluator(graph, TOTAL_KEYS).evaluate(scenario.inputs)
    if problems := find_scenario_problems(scenario, evaluator):
        raise InputError(*problems)
    return evaluator
