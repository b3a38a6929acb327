"""Affordable tokens and GPUs for a deadline, verified by substituting each result into the scenario."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.model.diagnostics import assert_diagnostic
from tests.model.oracle import ROUND_SCENARIO, TOKENS_PER_DAY, compute_schedule, make_phase, simulate_daily_usage
from tests.model.strategies import generate_fractions, generate_scenarios
from tests.support import EXAMPLE_SCENARIO, get_codes, load_plan

pytestmark = pytest.mark.slow


def compute_budget_utilization(scenario, phase_index=0):
    """Return cost / budget with the affordable tokens in phase `phase_index` (0-based), or None if infeasible."""
    tokens = load_plan(scenario).totals["affordable_tokens"]
    cost = load_plan(scenario, {f"phases.{phase_index}.tokens": tokens or 100_000}).totals["request_cost"]
    assert (tokens is None) == (cost > scenario["limits"]["budget"])
    return tokens and cost / scenario["limits"]["budget"]


@settings(max_examples=40)
@given(generate_scenarios(), generate_fractions(60, 400), st.integers(-1, 2))
def test_affordable_tokens_use_99_to_100_percent_of_budget(scenario, scale, phase_choice):
    included_indices = [phase_index for phase_index, line in enumerate(scenario["phases"]) if line.get("include", True)]
    phase_index = included_indices[max(phase_choice, 0) % len(included_indices)]
    limits = {"budget": round(scale * sum(simulate_daily_usage(scenario, compute_schedule(scenario, 0)).values())[1])}
    if phase_choice >= 0:
        limits["phase"] = scenario["phases"][phase_index]["name"]
    utilization = compute_budget_utilization(scenario | {"limits": limits}, phase_index)
    assert utilization is None or 0.99 <= utilization <= 1


def make_annual_commitment(gpus, per_gpu_hour):
    return {"commitment": {"gpus": gpus, "per_gpu_hour": per_gpu_hour, "start": "2027-03-01", "end": "2028-02-29"}}


EXTREME_BUDGET_CASES = {
    "a thousand times the request": EXAMPLE_SCENARIO | {"limits": {"budget": 1e9}},
    "slightly above the fixed lines": EXAMPLE_SCENARIO | {"limits": {"budget": 200_000}},
    "slightly above the commitment": EXAMPLE_SCENARIO | make_annual_commitment(512, 2) | {"limits": {"budget": 9e6}},
    "a zero-price commitment": EXAMPLE_SCENARIO | make_annual_commitment(512, 0) | {"limits": {"budget": 50_000}},
    "a small part of a large zero-price commitment": EXAMPLE_SCENARIO
    | make_annual_commitment(16_384, 0)
    | {"limits": {"budget": 500_000}},
    "a large contingency": EXAMPLE_SCENARIO | {"contingency": {"share": "300%"}, "limits": {"budget": 2e6}},
}


@pytest.mark.parametrize("name", EXTREME_BUDGET_CASES)
def test_affordable_tokens_converge_for_extreme_budgets(name):
    assert 0.99 <= compute_budget_utilization(EXTREME_BUDGET_CASES[name]) <= 1


def test_affordable_tokens_match_expected_value():
    # After 72,000 for data, the budget covers 40 cluster-days, of which 8 are contingency.
    overrides = {"contingency": {"share": 0.25}, "costs": [{"name": "Data", "amount": 72_000}]}
    tokens = load_plan(ROUND_SCENARIO | overrides | {"limits": {"budget": 360_000}}).totals["affordable_tokens"]
    assert tokens == approx(32 * TOKENS_PER_DAY, rel=0.002)


@pytest.mark.parametrize(
    "overrides",
    [
        make_annual_commitment(100, 2),
        {"costs": [{"name": "Data", "amount": 1e5}]},
        {"phases": [make_phase("A", 1), make_phase("B", 20)]},
    ],
)
def test_affordable_tokens_is_none_when_fixed_costs_exceed_budget(overrides):
    plan = load_plan(ROUND_SCENARIO | overrides | {"limits": {"budget": 99_000}})
    assert plan.totals["affordable_tokens"] is None
    assert_diagnostic(plan, "warning", "over_budget", "99,000")


@settings(max_examples=25)
@given(generate_scenarios(), st.integers(0, 400), st.sampled_from([8, 1, 72]))
def test_gpus_for_deadline_is_minimal_node_multiple(scenario, days, gpus_per_node):
    deadline = str(date.fromisoformat(scenario["start"]) + timedelta(days))
    hardware = scenario["hardware"] | {"gpus_per_node": gpus_per_node}
    scenario = scenario | {"hardware": hardware, "limits": {"deadline": deadline}}

    lines = [line for line in (*scenario["phases"], *scenario["overheads"]) if line.get("include", True)]

    def is_deadline_met(gpus):
        can_fit_every_run = all(line.get("gpus", 0) <= gpus for line in lines)
        return can_fit_every_run and load_plan(scenario, {"hardware.gpus": gpus}).totals["request_end_date"] <= deadline

    gpus = load_plan(scenario).totals["gpus_for_deadline"]
    if gpus is None:
        assert not is_deadline_met(gpus_per_node * 1_000_000)
    else:
        assert gpus % gpus_per_node == 0
        assert is_deadline_met(gpus)
        assert gpus == gpus_per_node or not is_deadline_met(gpus - gpus_per_node)


DEADLINE_CASES = {
    "the deadline is inclusive": ("2027-03-30", {}, 100),
    "a day sooner": ("2027-03-29", {}, 104),
    "the first day": ("2027-03-01", {}, 3000),
    "years away": ("2037-03-01", {}, 4),
    "contingency is included": ("2027-03-30", {"contingency": {"share": 0.2}}, 120),
    "before the start": ("2027-02-28", {}, None),
    "a phase has a fixed GPU count": ("2027-03-29", {"phases": [make_phase("Main", 30, gpus=100)]}, None),
    "one run is too long": ("2027-03-10", {"overheads": [{"runs": 1, "gpus": 4, "hours": 241}]}, None),
}


@pytest.mark.parametrize("name", DEADLINE_CASES)
def test_gpus_for_deadline_matches_expected_value(name):
    deadline, overrides, expected_gpus = DEADLINE_CASES[name]
    plan = load_plan(ROUND_SCENARIO | overrides | {"limits": {"deadline": deadline}})
    assert plan.totals["gpus_for_deadline"] == expected_gpus
    assert ("deadline_missed" in get_codes(plan, "warning")) == (expected_gpus is None or expected_gpus > 100)
