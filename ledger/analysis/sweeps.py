"""Parameter sweep: evaluation of every combination of values for a set of scenario keys."""

import itertools
import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.errors import InputError, Problem
from ledger.evaluation.evaluator import Evaluator
from ledger.evaluation.incremental import IncrementalEvaluator
from ledger.evaluation.results import collect_diagnostics, describe_unused_inputs
from ledger.results.serialization import TOTAL_KEYS, serialize_totals
from ledger.scenario.document import Document
from ledger.scenario.measurement_context import read_with_measurement_context
from ledger.scenario.problems import find_scenario_problems
from ledger.scenario.reader import Scenario

MAX_COMBINATIONS = 10_000
_MAX_THREADS = 4
_MAX_REPORTED_PROBLEMS = 10
_VARY_OPTION = "--vary"


class Sweep:
    """Iterable of one result row per combination of `values_by_key`.

    The constructor raises InputError for problems that no combination could resolve.
    """

    def __init__(self, graph: FormulaGraph, document: Document, values_by_key: Mapping[str, Sequence[Any]]) -> None:
        self._graph, self._values_by_key, self._document = graph, values_by_key, document
        self.combination_count = math.prod(map(len, values_by_key.values()))
        self.columns = list(
            dict.fromkeys([*values_by_key, *TOTAL_KEYS, "attention", "warnings", "unused", "problem", "codes"])
        )
        if not values_by_key or not 0 < self.combination_count <= MAX_COMBINATIONS:
            message = (
                f"produces {self.combination_count if values_by_key else 0:,} combinations; "
                f"the count must be from 1 to {MAX_COMBINATIONS:,}."
            )
            raise InputError(Problem(_VARY_OPTION, message, code="limit_exceeded"))
        self._base_scenario = Scenario(self._graph, self._document)
        self._evaluator_by_thread: dict[int, IncrementalEvaluator] = defaultdict(
            lambda: IncrementalEvaluator(graph, TOTAL_KEYS)
        )
        first_variant = self._build_variant([values[0] for values in values_by_key.values()])
        problems = self._evaluate_scenario(first_variant)[1]
        fatal_problems = [*first_variant.document.problems, *first_variant.unknown_keys]
        if not fatal_problems and problems:
            base_problems = self._evaluate_scenario(
                read_with_measurement_context(graph, document, {}, _VARY_OPTION, None)
            )[1]
            fatal_problems = [problem for problem in problems if problem in base_problems]
        if fatal_problems:
            raise InputError(*fatal_problems)
        self.sources = [Path(document.origin), *self._document.referenced_files]

    def _build_variant(self, values: Sequence[Any]) -> Scenario:
        """Return the scenario with each varied key set to the corresponding entry of `values`."""
        changes = dict(zip(self._values_by_key, values, strict=True))
        return read_with_measurement_context(self._graph, self._document, changes, _VARY_OPTION, self._base_scenario)

    def _evaluate_scenario(self, scenario: Scenario) -> tuple[Evaluator, list[Problem]]:
        """Evaluate `scenario` with the current thread's evaluator, and return that evaluator and any problems."""
        evaluator = self._evaluator_by_thread[threading.get_ident()].evaluate(scenario.inputs)
        return evaluator, find_scenario_problems(scenario, evaluator)

    def _compute_row(self, values: Sequence[Any]) -> tuple[dict[str, Any], list[Problem]]:
        """Return the result row and the problems for one combination of `values`."""
        row: dict[str, Any] = {"status": "CHECK INPUTS"}
        try:
            evaluator, problems = self._evaluate_scenario(self._build_variant(values))
        except InputError as error:
            problems = list(error.problems)
        if problems:
            row["problem"] = " ".join(problem.message for problem in problems)
            codes = [problem.code for problem in problems]
        else:
            warnings = [diagnostic for diagnostic in collect_diagnostics(evaluator) if diagnostic.level == "warning"]
            codes = [warning.code for warning in warnings]
            row = serialize_totals(evaluator) | {"attention": evaluator["convention"]}
            row["warnings"] = " ".join(warning.message for warning in warnings) or None
            row["unused"] = " ".join(describe_unused_inputs(evaluator)) or None
        row["codes"] = " ".join(dict.fromkeys(codes)) or None
        row |= zip(self._values_by_key, values, strict=True)
        return {column: row.get(column) for column in self.columns}, problems

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield the rows in Cartesian product order, then raise InputError if every combination was invalid."""
        failures: dict[Problem, None] = {}
        has_valid_row = False
        # The engine releases the GIL, so threads with one engine each run in parallel.
        with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as executor:
            for row, problems in executor.map(self._compute_row, itertools.product(*self._values_by_key.values())):
                failures |= dict.fromkeys(problems)
                has_valid_row = has_valid_row or not problems
                yield row
        if not has_valid_row:
            raise InputError(
                Problem(_VARY_OPTION, "every combination has invalid inputs.", code="no_valid_combination"),
                *[*failures][:_MAX_REPORTED_PROBLEMS],
            )
