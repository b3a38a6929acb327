"""Commitments against hand-calculated values: 100 GPUs until 30 March, at 3 per on-demand hour and 2 per committed."""

import pytest
from pytest import approx

from tests.model.diagnostics import has_diagnostic
from tests.model.oracle import ROUND_SCENARIO, make_phase
from tests.support import load_plan

# (committed GPUs, start, end, scenario overrides, used GPU-days, idle GPU-days, on-demand GPU-days, effective price)
CASES = {
    "exact fit": (100, "2027-03-01", "2027-03-30", {}, 3000, 0, 0, 2),
    "too few GPUs": (60, "2027-03-01", "2027-03-30", {}, 1800, 0, 1200, 2),
    "too many GPUs": (125, "2027-03-01", "2027-03-30", {}, 3000, 750, 0, 2.5),
    "idle hours do not roll over": (50, "2027-03-01", "2027-04-29", {}, 1500, 1500, 1500, 4),
    "begins mid-phase": (100, "2027-03-21", "2027-04-09", {}, 1000, 1000, 2000, 4),
    "begins early and ends mid-phase": (80, "2027-02-24", "2027-03-20", {}, 1600, 400, 1400, 2.5),
    "one day": (100, "2027-03-30", "2027-03-30", {}, 100, 0, 2900, 2),
    "never used": (100, "2027-03-31", "2027-04-09", {}, 0, 1000, 3000, None),
    "contingency uses committed hours": (
        100,
        "2027-03-01",
        "2027-04-09",
        {"contingency": {"share": 0.2}},
        3600,
        400,
        0,
        20 / 9,
    ),
    "small phase leaves committed GPUs idle": (
        *(80, "2027-03-01", "2027-03-30"),
        {"phases": [make_phase("Main", 10), make_phase("Small", 10, gpus=50)]},
        *(1800, 600, 200, 8 / 3),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_utilization_and_cost_match_expected_values(name):
    gpus, start_date, end_date, overrides, used_gpu_days, idle_gpu_days, on_demand_gpu_days, effective_price = CASES[
        name
    ]
    plan = load_plan(
        ROUND_SCENARIO
        | overrides
        | {"commitment": {"gpus": gpus, "per_gpu_hour": 2, "start": start_date, "end": end_date}}
    )
    assert plan.to_dict()["commitment"] == approx(
        {
            "committed_hours": 24 * (used_gpu_days + idle_gpu_days),
            "used_hours": 24 * used_gpu_days,
            "idle_hours": 24 * idle_gpu_days,
            "overflow_hours": 24 * on_demand_gpu_days,
            "cost": 48 * (used_gpu_days + idle_gpu_days),
            "use": used_gpu_days / (used_gpu_days + idle_gpu_days),
            "effective_price": effective_price,
            "break_even_use": 2 / 3,
        },
        abs=1e-6,
    )
    assert plan.totals["request_cost"] == approx(48 * (used_gpu_days + idle_gpu_days) + 72 * on_demand_gpu_days)
    assert has_diagnostic(plan, "commitment_below_break_even") == (
        used_gpu_days / (used_gpu_days + idle_gpu_days) < 2 / 3
    )


def test_cost_at_break_even_equals_on_demand_cost():
    commitment = {"gpus": 100, "per_gpu_hour": 2, "start": "2027-03-01", "end": "2027-04-14"}
    assert load_plan(ROUND_SCENARIO | {"commitment": commitment}).totals["request_cost"] == approx(72_000 * 3)


def test_contingency_excludes_other_costs():
    plan = load_plan(ROUND_SCENARIO | {"contingency": {"share": 0.5}, "costs": [{"name": "Data", "amount": 10_000}]})
    assert plan.totals["request_cost"] == approx(108_000 * 3 + 10_000)
