"""Caps in GPU-hours or allocation units, and the affordable scale under a cap."""

import pytest
from pytest import approx

from tests.model.diagnostics import assert_diagnostic, has_diagnostic
from tests.model.oracle import ROUND_SCENARIO, TOKENS_PER_DAY, make_phase
from tests.model.test_reinforcement import RL_PHASE
from tests.support import SIMPLE_SCENARIO, load_plan

# Phases of 72,000 and 24,000 GPU-hours, overheads of 10% and 4,400, and 25% contingency: 137,500 in total.
ALLOCATION_SCENARIO = ROUND_SCENARIO | {
    "phases": [make_phase("Main", 30), make_phase("Long", 10)],
    "overheads": [{"kind": "ablation", "share": 0.1}, {"kind": "evaluation", "gpu_hours": 4400}],
    "contingency": {"share": 0.25},
    "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 4},
}
HALF_SCALE_HOURS = 1.25 * (48_000 * 1.1 + 4400)


@pytest.mark.parametrize(
    "limits",
    [
        {"gpu_hours": HALF_SCALE_HOURS},
        {"units": HALF_SCALE_HOURS / 4},
        {"budget": HALF_SCALE_HOURS * 3},
        {"gpu_hours": HALF_SCALE_HOURS, "units": HALF_SCALE_HOURS, "budget": HALF_SCALE_HOURS * 4},
        {"gpu_hours": HALF_SCALE_HOURS * 2, "units": HALF_SCALE_HOURS / 4},
        {"units": HALF_SCALE_HOURS, "budget": HALF_SCALE_HOURS * 3},
    ],
    ids=str,
)
def test_tightest_limit_scales_all_phases_equally(limits):
    totals = load_plan(ALLOCATION_SCENARIO | {"limits": limits | {"phase": "all"}}).totals
    assert totals["affordable_scale"] == approx(0.5, abs=2e-4) and totals["affordable_scale"] <= 0.5
    assert totals["affordable_tokens"] == approx(20 * TOKENS_PER_DAY, rel=1e-3)


def test_cap_requires_no_price_and_scales_one_phase_by_default():
    plan = load_plan(ALLOCATION_SCENARIO | {"price": None, "limits": {"units": HALF_SCALE_HOURS / 4}})
    assert plan.totals["affordable_tokens"] == approx(10 * TOKENS_PER_DAY, rel=1e-3)
    assert_diagnostic(plan, "warning", "over_cap", "16,500", "17,875 node-hours", "691.1")


def test_cap_above_request_gives_scale_above_one_without_warning():
    plan = load_plan(ALLOCATION_SCENARIO | {"limits": {"gpu_hours": 1.25 * (192_000 * 1.1 + 4400), "phase": "all"}})
    assert plan.totals["affordable_scale"] == approx(2, abs=2e-3) and not has_diagnostic(plan, "over_cap")


def test_over_cap_warning_reports_rl_phase_in_steps():
    scenario = SIMPLE_SCENARIO | {"phases": [RL_PHASE], "contingency": "0%"}
    cap_hours = load_plan(scenario).totals["request_hours"] * 0.501
    assert_diagnostic(
        load_plan(scenario | {"limits": {"gpu_hours": cap_hours}}), "warning", "over_cap", "250 steps", "RL"
    )


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"limits": {"gpu_hours": 5000, "phase": "all"}}, ("over_cap", "overheads", "5,500 GPU-hours")),
        ({"limits": {"gpu_hours": 30_000}}, ("over_cap", "phases", "overheads", "38,500 GPU-hours")),
        (
            {"limits": 50_000, "costs": [{"name": "Data", "amount": 60_000}]},
            ("over_budget", "USD 60,000", "other costs"),
        ),
    ],
)
def test_infeasible_limit_warning_names_fixed_costs(overrides, expected):
    plan = load_plan(ALLOCATION_SCENARIO | overrides)
    assert plan.totals["affordable_scale"] is None
    assert_diagnostic(plan, "warning", *expected)


@pytest.mark.parametrize("scale", [0.1, 0.4, 1.5])
def test_affordable_scale_keeps_relative_precision_for_small_phase(scale):
    # A cluster-day is 2,400 GPU-hours, so the small phase takes 24.
    scenario = ROUND_SCENARIO | {
        "phases": [make_phase("Main", 300), make_phase("Small", 0.01)],
        "contingency": {"share": 0},
    }
    totals = load_plan(scenario | {"limits": {"gpu_hours": 720_000 + 24 * scale, "phase": "Small"}}).totals
    assert totals["affordable_scale"] == approx(scale, rel=2e-3)


def test_over_cap_warning_does_not_round_small_scale_to_zero():
    plan = load_plan(ROUND_SCENARIO | {"contingency": {"share": 0}, "limits": {"gpu_hours": 40, "phase": "all"}})
    assert_diagnostic(plan, "warning", "over_cap", "0.055%")  # of 72,000 hours
