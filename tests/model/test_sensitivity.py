"""Optimistic and pessimistic cases, sensitivities and cluster sizes, compared with the oracle's daily simulation."""

import math
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from pytest import approx

from tests.model.oracle import (
    ROUND_SCENARIO,
    compute_line_hours,
    compute_schedule,
    expand_range,
    get_mfu_range,
    make_phase,
    simulate_daily_usage,
)
from tests.model.strategies import generate_scenarios
from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO, load_plan

pytestmark = pytest.mark.slow

LOW, BASE, HIGH = range(3)
CONTINGENCY_SHARE = 0.2


def apply_range_bound(scenario, range_index):
    """Return `scenario` with every MFU and goodput at `range_index` (`LOW`, `BASE` or `HIGH`) of its range."""
    phases = [line | {"mfu": get_mfu_range(scenario, line)[range_index]} for line in scenario["phases"]]
    return scenario | {
        "mfu": expand_range(scenario["mfu"])[range_index],
        "goodput": expand_range(scenario["goodput"])[range_index],
        "phases": phases,
    }


def simulate_totals(scenario, contingency_share=CONTINGENCY_SHARE):
    """Return the oracle's [GPU-hours, cost, days] for `scenario` with `contingency_share`."""
    lines = compute_schedule(scenario, contingency_share * sum(hours for _, hours in compute_line_hours(scenario)))
    return [*sum(simulate_daily_usage(scenario, lines).values()), sum(line.days for line in lines)]


def make_sensitivity_scenarios(scenario, range_index):
    """Return, by label, `scenario` with one input at its worst (`range_index` is `LOW`) or best (`HIGH`) value."""
    factor = 1.1 if range_index == LOW else 0.9

    def scale_values(block, *keys):
        return block | {key: block[key] * factor for key in keys if key in block}

    return {
        **{
            name: scenario | {name.lower(): expand_range(scenario[name.lower()])[range_index]}
            for name in ("MFU", "Goodput")
        },
        "Tokens": scenario | {"phases": [scale_values(line, "tokens") for line in scenario["phases"]]},
        "Overheads": scenario
        | {"overheads": [scale_values(line, "share", "hours", "tokens") for line in scenario["overheads"]]},
        "Price": scenario
        | {key: scale_values(scenario[key], "per_gpu_hour") for key in scenario.keys() & {"price", "commitment"}},
    }


# A slow first phase delays the large one into the commitment term, so the lowest MFU gives the lower cost.
NON_MONOTONIC_COST_SCENARIO = ROUND_SCENARIO | {
    "mfu": {"low": 0.2, "base": 0.3, "high": 0.4},
    "phases": [make_phase("Small", 1, gpus=5), make_phase("Large", 30, mfu=0.3)],
    "overheads": [],
    "commitment": {"gpus": 100, "per_gpu_hour": 2, "start": "2027-04-01", "end": "2027-05-31"},
}


@settings(max_examples=15)
@given(generate_scenarios())
@example(NON_MONOTONIC_COST_SCENARIO)
def test_sensitivity_equals_effect_of_changing_one_input(scenario):
    sensitivities = load_plan(scenario | {"contingency": {"share": CONTINGENCY_SHARE}}).to_dict()["swings"]
    rows, (hours, cost, _) = {row["label"].split(",")[0]: row for row in sensitivities}, simulate_totals(scenario)
    for case, range_index in (("best", HIGH), ("worst", LOW)):
        for name, changed_scenario in make_sensitivity_scenarios(scenario, range_index).items():
            changed_hours, changed_cost, _ = simulate_totals(changed_scenario)
            actual = [rows[name][f"{case}_hours"], rows[name][f"{case}_cost"]] if name in rows else [0, 0]
            assert actual == approx([changed_hours - hours, changed_cost - cost], abs=0.01), (name, case)
    cost_spreads = [round(abs(row["worst_cost"] - row["best_cost"])) for row in rows.values()]
    assert all(wider >= narrower - 1 for wider, narrower in pairwise(cost_spreads))


@settings(max_examples=12)
@given(generate_scenarios(has_commitment=True))
def test_optimistic_and_pessimistic_cases_use_all_range_bounds(scenario):
    results = load_plan(scenario).results
    days = dict(zip(results["what_if_label"], results["what_if_days"], strict=True))
    for case, range_index in (("optimistic", HIGH), ("pessimistic", LOW)):
        expected = simulate_totals(apply_range_bound(scenario, range_index), contingency_share=0)
        assert [results[f"{case}_hours"], results[f"{case}_cost"], days[case.capitalize()]] == approx(expected)


@settings(max_examples=8)
@given(generate_scenarios(has_commitment=True))
def test_cluster_size_rows_match_resized_scenarios(scenario):
    rows = load_plan(scenario | {"contingency": {"share": CONTINGENCY_SHARE}}).to_dict()["cluster_sizes"]
    assert [row["gpus"] for row in rows] == [24, 52, 100, 200, 400]
    for row in rows:
        resized_scenario = scenario | {"hardware": scenario["hardware"] | {"gpus": row["gpus"]}}
        assert [row["gpu_hours"], row["cost"], row["days"]] == approx(simulate_totals(resized_scenario))
        efficiency = 0.97 ** math.log2(row["gpus"] / 100)
        scaled_hours = sum(
            hours
            for _, hours in compute_line_hours(
                resized_scenario, select_mfu=lambda mfu_range, efficiency=efficiency: mfu_range[BASE] * efficiency
            )
        )
        assert row["scaled_gpu_hours"] == approx((1 + CONTINGENCY_SHARE) * scaled_hours)


def test_mfu_bands_are_distinct_and_positive():
    assert list(load_plan(EXAMPLE_SCENARIO).table("mfu_bands").mfu) == approx([0.3, 0.33, 0.35, 0.4, 0.43, 0.45, 0.5])
    assert list(
        load_plan(SIMPLE_SCENARIO, {"mfu": {"low": 0.35, "base": 0.4, "high": 0.5}}).table("mfu_bands").mfu
    ) == approx([0.3, 0.35, 0.4, 0.45, 0.5])
    assert list(load_plan(ROUND_SCENARIO, {"mfu": 0.1}).table("mfu_bands").mfu) == approx([0.05, 0.1, 0.15, 0.2])


def test_mfu_goodput_grid_matches_overridden_plans():
    results = load_plan(EXAMPLE_SCENARIO).results
    goodputs, rows = results["grid_goodput"], results.get_rows("cross")
    assert goodputs == approx([0.75, 0.815, 0.88, 0.905, 0.93])
    for column_index, goodput in enumerate(goodputs):
        row = rows[(3 * column_index) % len(rows)]
        overridden_plan = load_plan(EXAMPLE_SCENARIO, {"mfu": row["mfu"], "goodput": goodput})
        assert row[f"at_{column_index + 1}"] == approx(overridden_plan.totals["subtotal_hours"])


def test_scaling_efficiency_excludes_fixed_hours_and_keeps_minimum_contingency():
    rl_inputs = {
        "method": "rl",
        "steps": 10,
        "samples_per_step": 64,
        "gpus": 8,
        "prompt_length": 100,
        "response_length": 500,
    }
    phases = [*SIMPLE_SCENARIO["phases"], {"name": "RL", "max_response_length": 1000, **rl_inputs}]
    results = load_plan(
        SIMPLE_SCENARIO | {"phases": phases, "overheads": [{"kind": "other", "gpu_hours": 200_000}]}
    ).results
    # With only RL's range, the contingency is still the default 15%.
    expected = 1.15 * (results["training_hours"] / 0.97 + 200_000)
    assert results["size_scaled_hours"][3] == approx(expected)
