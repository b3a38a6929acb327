"""The fixed quantile grid, compared with a million Monte Carlo samples."""

import numpy as np
import pytest
from pytest import approx

from tests.model.oracle import ROUND_SCENARIO, make_phase, sample_subtotals
from tests.support import load_plan

pytestmark = pytest.mark.slow


def make_range(low, base, high):
    """Return a range of fractions from `low`, `base` and `high` in percent."""
    return {"low": low / 100, "base": base / 100, "high": high / 100}


MIXED_SCENARIO = ROUND_SCENARIO | {
    "phases": [make_phase("Main", 30), make_phase("Long", 6, mfu=0.25)],
    "overheads": [
        {"name": "Ablations", "kind": "ablation", "share": 0.25},
        {"name": "Ladder", "kind": "ablation", "runs": 20, "parameters": 1e9, "tokens": 5e10},
        {"name": "Evaluation", "kind": "evaluation", "runs": 30, "gpus": 16, "hours": 6},
    ],
}
PHASES_WITH_MFU_RANGES = [
    make_phase("Main", 20),
    make_phase("Long", 15, mfu=make_range(18, 30, 32)),
    make_phase("Last", 10, mfu=make_range(34, 35, 48)),
]
PHASES_WITH_GOODPUT = [make_phase("Main", 20), make_phase("Long", 15, mfu=0.25, goodput=0.7)]
CASES = {
    "ordinary": MIXED_SCENARIO | {"mfu": make_range(33, 40, 43), "goodput": make_range(75, 88, 93)},
    "skewed up": MIXED_SCENARIO | {"mfu": make_range(38, 39, 50), "goodput": make_range(70, 72, 95)},
    "base at the high end": MIXED_SCENARIO | {"mfu": make_range(30, 42, 42), "goodput": make_range(70, 92, 92)},
    "base at the low end": MIXED_SCENARIO | {"mfu": make_range(30, 30, 42), "goodput": make_range(70, 70, 92)},
    "only MFU": MIXED_SCENARIO | {"mfu": make_range(30, 40, 43)},
    "only goodput": MIXED_SCENARIO | {"goodput": make_range(66, 85, 92)},
    "per phase": MIXED_SCENARIO
    | {"mfu": make_range(33, 40, 43), "goodput": make_range(75, 88, 93), "phases": PHASES_WITH_MFU_RANGES},
    "only per phase": MIXED_SCENARIO | {"phases": PHASES_WITH_MFU_RANGES},
    "per-phase goodput": MIXED_SCENARIO
    | {"mfu": make_range(33, 40, 43), "goodput": make_range(75, 88, 93), "phases": PHASES_WITH_GOODPUT},
    "only goodputs": MIXED_SCENARIO | {"goodput": make_range(75, 88, 93), "phases": PHASES_WITH_GOODPUT},
    "wide": MIXED_SCENARIO | {"mfu": make_range(20, 40, 50), "goodput": make_range(75, 88, 93)},
    "wide, only MFU": MIXED_SCENARIO | {"mfu": make_range(20, 40, 50)},
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """Return a scenario and its sorted Monte Carlo subtotals."""
    return CASES[request.param], sample_subtotals(CASES[request.param])


def compute_confidence(samples, hours):
    """Return the fraction of the sorted `samples` that is below `hours`."""
    return np.searchsorted(samples, hours) / len(samples)


def get_confidence_tolerance(scenario):
    """Return the absolute tolerance for `scenario`. With one range the grid has 50 values, 2 points apart."""
    return 0.005 if all(isinstance(scenario[key], dict) for key in ("mfu", "goodput")) else 0.011


def test_percentiles_and_confidence_curve_match_simulation(case):
    scenario, samples = case
    results = load_plan(scenario).to_dict()
    points = {row["confidence"]: row["gpu_hours"] for row in results["confidence_curve"]}
    assert len(points) == 11
    assert list(points.values()) == approx(list(np.quantile(samples, list(points))), rel=0.005)
    assert [results["totals"]["p50_hours"], results["totals"]["p80_hours"]] == approx(
        list(np.quantile(samples, [0.5, 0.8])), rel=0.005
    )


@pytest.mark.parametrize("confidence", [0.5, 0.75, 0.921, 0.941])
def test_request_hours_is_quantile_at_confidence_level(case, confidence):
    scenario, samples = case
    results = load_plan(scenario | {"contingency": {"confidence": confidence}}).to_dict()
    expected_hours = max(results["totals"]["subtotal_hours"], np.quantile(samples, confidence))
    assert results["totals"]["request_hours"] == approx(expected_hours, rel=0.005)
    assert results["confidence"]["request"] == approx(
        compute_confidence(samples, expected_hours), abs=get_confidence_tolerance(scenario)
    )


def test_confidence_of_subtotal_and_fixed_share_matches_simulation(case):
    scenario, samples = case
    results = load_plan(scenario | {"contingency": {"share": 0.1}}).to_dict()
    subtotal = results["totals"]["subtotal_hours"]
    expected = {
        "subtotal": compute_confidence(samples, subtotal),
        "request": compute_confidence(samples, 1.1 * subtotal),
    }
    assert results["confidence"] == approx(expected, abs=get_confidence_tolerance(scenario))


def test_speed_range_is_equivalent_to_mfu_range():
    speeds = {"low": 7000, "base": 10_000, "high": 11_000}
    totals = load_plan(ROUND_SCENARIO | {"phases": [make_phase("Main", 30, tokens_per_gpu_second=speeds)]}).totals
    samples = sample_subtotals(ROUND_SCENARIO | {"mfu": make_range(21, 30, 33)})
    assert totals["p80_hours"] == approx(np.quantile(samples, 0.8), rel=0.005)
    assert [totals["optimistic_hours"], totals["pessimistic_hours"]] == approx([72_000 / 1.1, 72_000 / 0.7])


def test_splitting_phase_does_not_change_p80():
    single_phase_scenario = ROUND_SCENARIO | {"mfu": make_range(20, 30, 35)}
    split_scenario = single_phase_scenario | {"phases": [make_phase(f"Part {index}", 3) for index in range(10)]}
    assert load_plan(split_scenario).totals["p80_hours"] == approx(load_plan(single_phase_scenario).totals["p80_hours"])
