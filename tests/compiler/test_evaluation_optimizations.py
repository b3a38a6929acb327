"""Skipping spare rows and inactive formulas, and assuming the validity conditions, must change no cell value."""

import random

import pytest

from ledger.compiler.layout import compute_table_sizes
from ledger.evaluation.evaluator import Evaluator, evaluate_plan
from ledger.evaluation.incremental import IncrementalEvaluator
from ledger.model import MODEL
from ledger.results.serialization import TOTAL_KEYS
from tests.properties.plans import generate_scenario
from tests.support import SIMPLE_SCENARIO, load_plan

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_evaluate_plan_matches_unoptimized_evaluation(seed):
    results = load_plan(SIMPLE_SCENARIO if seed is None else generate_scenario(seed)).results
    full_evaluator = Evaluator(MODEL, compute_table_sizes(MODEL, results.inputs, len(results["month_label"])))
    full_evaluator.evaluate(results.inputs)
    assert [name for name, value in full_evaluator.get_values().items() if results.cell_values[name] != value] == []


@pytest.mark.parametrize("seed", range(4))
def test_incremental_totals_match_evaluate_plan_in_any_input_order(seed):
    inputs = load_plan(generate_scenario(seed)).inputs
    scaled_tokens = [tokens and 30 * tokens for tokens in inputs["phase_tokens"]]
    changes = [{}, {"gpus": 2 * inputs["gpus"]}, {"gpus": -1.0}, {"gpus": "many"}, {"phase_tokens": scaled_tokens}]
    changes.append({"sized_phase": "No such phase"})  # passes `inputs_ok` but fails `plan_ok`
    incremental_evaluator, statuses = IncrementalEvaluator(MODEL, TOTAL_KEYS), set()
    for change in random.Random(seed).sample(changes, len(changes)):
        actual, expected = incremental_evaluator.evaluate(inputs | change), evaluate_plan(MODEL, inputs | change)
        for name in (*TOTAL_KEYS, "plan_ok", "check_message"):
            assert actual[name] == expected[name], (name, change)
        statuses.add(expected["status"])
    assert "CHECK INPUTS" in statuses and len(statuses) > 1
