"""Law 5 of docs/method.md: each sensitivity, band, cluster size and solved value matches the equivalent input edit."""

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import has_diagnostic
from tests.properties.plans import list_included_lines
from tests.support import ROOT, SIMPLE_SCENARIO, load_plan

pytestmark = pytest.mark.slow

# The scenario key of each range, by sensitivity label.
RANGE_KEYS = {
    "MFU": "mfu",
    "Goodput": "goodput",
    "Speed achieved": "speed_achieved",
    "Goodput achieved": "goodput_achieved",
    "RL speed": "rl_speed",
}


def build_sensitivity_changes(label, is_best, scenario, results):
    """Return the input changes that reproduce the best or the worst case of the sensitivity named `label`."""
    factor, bound = 1 + results["what_if"] * (-1 if is_best else 1), "high" if is_best else "low"
    if label == "MFU" and scenario["mfu"] == "typical":
        share = results["mfu_of_typical_base"] * results["mfu_up" if is_best else "mfu_down"]
        return {"settings.mfu_of_typical_base": round(share, 12)}
    if label in RANGE_KEYS:
        return {
            f"{RANGE_KEYS[label]}.base": f"{results[RANGE_KEYS[label] + ('_ceiling' if is_best else '_floor')]:.12%}"
        }
    if label == "Own speeds":
        speeds = (
            (f"{key}.{name}", line.get(name))
            for key, line in (*list_included_lines(scenario, "phases"), *list_included_lines(scenario, "overheads"))
            for name in ("mfu", "tokens_per_gpu_second")
        )
        return {f"{key}.base": value_range[bound] for key, value_range in speeds if isinstance(value_range, dict)}
    if label == "Price":
        return {
            f"{key}.per_gpu_hour": scenario[key]["per_gpu_hour"] * factor
            for key in ("price", "commitment")
            if key in scenario
        }
    lines = list_included_lines(scenario, "phases" if label == "Tokens" else "overheads")
    return {
        f"{key}.{name}": round(line[name] * factor, 9)
        for key, line in lines
        for name in line.keys() & {"share", "hours", "tokens", "steps", "gpu_hours"}
    }


def assert_sensitivities_match_edits(scenario):
    plan = load_plan(scenario)
    for row in plan.to_dict()["swings"]:
        for outcome in ("best", "worst"):
            expected = load_plan(
                scenario,
                build_sensitivity_changes(row["label"].partition(",")[0], outcome == "best", scenario, plan.results),
            ).totals
            for amount in ("hours", "cost")[: 1 + plan.results["priced"]]:
                total_key, tolerance = f"request_{amount}", 1e-3 if row["label"].startswith("Own") else 1e-9
                if scenario["goodput"] == "typical" and row["label"].startswith("Goodput,"):
                    tolerance = 3e-3  # the low bound is rounded when the base is a number
                actual = plan.totals[total_key] + row[f"{outcome}_{amount}"]  # deltas are rounded to 4 decimals
                assert actual == approx(expected[total_key], rel=tolerance, abs=1e-4), row["label"]
                assert row[f"{outcome}_{total_key}"] == approx(expected[total_key], rel=tolerance)


def test_sensitivities_match_equivalent_edits(random_scenario):
    assert_sensitivities_match_edits(random_scenario | {"actuals": None, "limits": None})


@pytest.mark.parametrize("base", [0.25, 0.5])
def test_sensitivities_match_edits_when_base_is_outside_range(base):
    assert_sensitivities_match_edits(
        SIMPLE_SCENARIO
        | {"mfu": {"low": 0.3, "base": base, "high": 0.45}, "phases": [{"tokens": 2e12, "sequence_length": 4096}]}
    )


def test_bands_and_grid_match_equivalent_edits(random_scenario):
    plan = load_plan(random_scenario)
    for band in plan.to_dict()["mfu_bands"][::3]:
        expected = load_plan(random_scenario, {"mfu.base": band["mfu"]}).totals
        assert [band["compute_hours"], band["subtotal_hours"]] == approx(
            [expected["compute_hours"], expected["subtotal_hours"]]
        )
    for band in plan.to_dict()["speed_bands"][:1]:
        assert band["subtotal_hours"] == approx(
            load_plan(random_scenario, {"speed_achieved.base": band["speed_achieved"]}).totals["subtotal_hours"]
        )
    first_grid_row = plan.results.get_rows("cross")[0]
    speeds = {"mfu.base": first_grid_row["mfu"], "speed_achieved.base": first_grid_row["share"]}
    expected = {"goodput.base": plan.results["grid_goodput"][0]} | {
        key: value for key, value in speeds.items() if value
    }
    assert first_grid_row["at_1"] == approx(load_plan(random_scenario, expected).totals["subtotal_hours"])


def test_cluster_sizes_match_equivalent_edits(random_scenario):
    for row in load_plan(random_scenario).to_dict()["cluster_sizes"][::4]:
        edited_plan = load_plan(random_scenario, {"hardware.gpus": row["gpus"]})
        assert [row["gpu_hours"], row["cost"], row["days"]] == approx(
            [edited_plan.results[f"request_{name}"] for name in ("hours", "cost", "days")]
        )
        assert row["end_date"] == edited_plan.totals["request_end_date"]


def test_solved_tokens_and_gpus_satisfy_budget_and_deadline(random_scenario):
    random_scenario = {"start": "2027-03-01"} | random_scenario | {"price": 3, "actuals": None}
    plan = load_plan(random_scenario | {"limits": None})
    limits = {"budget": round(plan.totals["request_cost"] * 1.3), "deadline": plan.totals["request_end_date"]}
    solved_totals = load_plan(random_scenario | {"limits": limits}).totals
    assert (
        0.99
        <= load_plan(random_scenario, {"phases.0.tokens": solved_totals["affordable_tokens"]}).totals["request_cost"]
        / limits["budget"]
        <= 1
    )
    edited_plan = load_plan(random_scenario, {"hardware.gpus": solved_totals["gpus_for_deadline"]})
    assert edited_plan.totals["request_end_date"] <= limits["deadline"]
    assert not has_diagnostic(edited_plan, "phase_exceeds_cluster") and not has_diagnostic(
        edited_plan, "overhead_exceeds_cluster"
    )


def test_affordable_scale_satisfies_budget_or_hours_limit(random_scenario):
    random_scenario = {"start": "2027-03-01"} | random_scenario | {"price": 3, "actuals": None, "limits": None}
    totals = load_plan(random_scenario).totals
    for limit_key, total_key, factor in (("budget", "request_cost", 1.2), ("gpu_hours", "request_hours", 0.9)):
        limit = round(totals[total_key] * factor)
        scale = load_plan(random_scenario | {"limits": {limit_key: limit, "phase": "all"}}).totals["affordable_scale"]
        scaled_changes = {
            f"{key}.{name}": int(line[name] * (scale or 0)) or 1 if scale or name == "steps" else 1e5
            for key, line in list_included_lines(random_scenario, "phases")
            for name in line.keys() & {"tokens", "steps"}
        }
        utilization = load_plan(random_scenario, scaled_changes).totals[total_key] / limit
        assert 0.99 <= utilization <= 1 if scale else utilization > 0.99


def test_gpus_for_deadline_is_bounded_below_by_largest_run_and_memory():
    company_plan = ledger.load(ROOT / "scenarios/company-budget.yaml", {"limits.deadline": "2028-06-30"})
    assert company_plan.totals["gpus_for_deadline"] == 1024
    small_run_changes = {
        "model": "llama-3.1-405b",
        "phases.0.tokens": "1B",
        "start": "2027-01-01",
        "limits.deadline": "2028-01-01",
    }
    assert (
        load_plan(SIMPLE_SCENARIO, small_run_changes).totals["gpus_for_deadline"] == 88
    )  # 16 bytes for each parameter fill 81.2 H100s


def test_overhead_duration_rounds_up_to_whole_batches_of_runs():
    assert load_plan(SIMPLE_SCENARIO | {"overheads": [{"runs": 3, "gpus": 300, "hours": 240}]}).overheads.days[
        0
    ] == approx(30)


def test_largest_risk_reports_request_of_equivalent_edit():
    starter_path = ROOT / "scenarios/starter.yaml"
    results = ledger.load(starter_path).results
    worst_cost = max(
        ledger.load(starter_path, change).totals["request_cost"] for change in ({"mfu": "33%"}, {"goodput": "70%"})
    )
    assert f"the request would be USD {worst_cost / 1e6:.2f} million" in results["risk_detail"]
