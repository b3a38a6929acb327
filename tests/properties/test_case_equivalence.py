"""Law 5 of docs/method.md, for cases: a case gives the same totals as applying its parameters to the plan."""

from copy import deepcopy

import pytest
from pytest import approx

from tests.properties.plans import generate_scenario
from tests.support import load_plan

pytestmark = pytest.mark.slow

SEEDS_WITH_CASES = [seed for seed in range(20) if "cases" in generate_scenario(seed)]


def scale_to_percent(value, factor):
    """Return `value` times `factor` as a percentage string. If `value` is a range, scale each of its parts."""
    if isinstance(value, dict):
        return {part: scale_to_percent(part_value, factor) for part, part_value in value.items()}
    return f"{value * factor:.12%}"


def build_scaling_changes(plan, scenario, case):
    """Return the changes that scale every speed and goodput of `plan` by the factors in `case`.

    Per-line ranges of `tokens_per_gpu_second` are scaled in `scenario`, in place.
    """
    results, changes = plan.results, {}
    range_names = {"speed": ("mfu", "speed_achieved", "rl_speed"), "goodput": ("goodput", "goodput_achieved")}
    for parameter in range_names.keys() & case.keys():
        for name in range_names[parameter]:
            value_range = {
                "low": results[f"{name}_from"],
                "base": results[f"{name}_base"],
                "high": results[f"{name}_to"],
            }
            if "typical" in str(scenario.get(name)):
                setting_prefix = {"mfu": "mfu_of_typical", "goodput": "goodput_of_ceiling"}[name]
                changes |= {
                    f"settings.{setting_prefix}_{part}": scale_to_percent(
                        results[f"{setting_prefix}_{part}"], case[parameter]
                    )
                    for part in value_range
                }
                changes |= (
                    {f"{name}.base": scale_to_percent(value_range["base"], case[parameter])}
                    if value_range["base"] != "typical"
                    else {}
                )
            else:
                changes[name] = scale_to_percent(value_range, case[parameter])
    for key in ("phases", "overheads") if "speed" in case else ():
        for index, line in enumerate(scenario[key]):
            if isinstance(line.get("mfu"), dict):
                changes[f"{key}.{index}.mfu"] = scale_to_percent(line["mfu"], case["speed"])
            if isinstance(speed := line.get("tokens_per_gpu_second"), dict):
                # Set in the scenario: a speed overridden along with the accelerator counts as measured on it.
                line["tokens_per_gpu_second"] = {part: part_value * case["speed"] for part, part_value in speed.items()}
    return changes


def evaluate_case_as_edit(scenario, case):
    """Return the totals of `scenario` with the parameters of `case` applied as ordinary input changes."""
    scenario = deepcopy(scenario) | {"cases": None, "actuals": None, "limits": None}
    scenario |= {"commitment": None} if case.get("commitment") == "no" else {}
    for line in scenario["phases"]:
        for workload_key in line.keys() & {"tokens", "steps"}:
            line[workload_key] = round(line[workload_key] * case.get("tokens", 1))
    key_paths = {
        "accelerator": "hardware.accelerator",
        "gpus": "hardware.gpus",
        "price": "price.per_gpu_hour",
        "start": "start",
    }
    changes = {key: case[parameter] for parameter, key in key_paths.items() if parameter in case}
    changes |= {"hardware.peak_tflops": None} if "accelerator" in case else {}
    changes |= build_scaling_changes(load_plan(scenario), scenario, case)
    return load_plan(scenario, changes).totals


@pytest.mark.parametrize("seed", SEEDS_WITH_CASES)
def test_case_totals_match_equivalent_edit(seed):
    scenario = generate_scenario(seed)
    for case in scenario["cases"]:
        case |= {"goodput": 0.9} if "goodput" in case else {}  # a scaled range must not exceed 100%
    for case, actual in zip(scenario["cases"], load_plan(scenario).to_dict()["cases"], strict=True):
        expected = evaluate_case_as_edit(scenario, case)
        for total_key in ("request_hours", "request_cost"):
            assert (actual[total_key] or 0) == approx(expected[total_key] or 0, rel=2e-3), case
        assert actual["request_end_date"] == expected["request_end_date"], case


@pytest.mark.parametrize("seed", [seed for seed in SEEDS_WITH_CASES if "start" in generate_scenario(seed)])
def test_quote_at_break_even_speed_matches_plan_cost(seed):
    scenario = generate_scenario(seed)
    quote = scenario["cases"][1] | {"accelerator": "h200", "price": 2.9}
    results = load_plan(scenario | {"cases": [quote]}).to_dict()
    break_even_case = quote | {"speed": f"{results['cases'][0]['break_even_speed']:.12%}"}
    cost = load_plan(scenario | {"cases": [break_even_case]}).to_dict()["cases"][0]["request_cost"]
    assert cost == approx(results["totals"]["request_cost"])
