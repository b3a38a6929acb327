"""Shorthand syntax: a scalar sets a block's primary key and preserves its other keys."""

import pytest
from pytest import approx

import ledger
from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO, get_problems, load_plan, run_json_command, write_scenario

pytestmark = pytest.mark.slow

EUR_SCENARIO = EXAMPLE_SCENARIO | {"price": {"per_gpu_hour": 2, "currency": "EUR", "note": "A quote"}}


@pytest.mark.parametrize(
    ("shorthand", "expanded"),
    [
        *(
            ({"price": price}, {"price": {"per_gpu_hour": 3, "currency": "EUR"}})
            for price in ("3 EUR", "eur 3.00", "€3")
        ),
        ({"contingency": "15%"}, {"contingency": {"share": 0.15}}),
        ({"contingency": "P90"}, {"contingency": {"confidence": 0.9}}),
        ({"limits": "2M"}, {"limits": {"budget": 2e6}}),
    ],
    ids=str,
)
def test_shorthand_in_file_equals_expanded_form(shorthand, expanded):
    assert load_plan(EXAMPLE_SCENARIO | shorthand).inputs == load_plan(EXAMPLE_SCENARIO | expanded).inputs


@pytest.mark.parametrize(
    ("shorthand", "expanded"),
    [
        ({"price": "3.00"}, {"price.per_gpu_hour": 3}),
        ({"price": "3 GBP"}, {"price.per_gpu_hour": 3, "price.currency": "GBP"}),
        ({"mfu": "38%"}, {"mfu.base": 0.38}),
        ({"hardware": "b200"}, {"hardware.accelerator": "b200"}),
        ({"contingency": "15%"}, {"contingency": {"share": 0.15}}),
    ],
    ids=str,
)
def test_shorthand_override_equals_expanded_form(shorthand, expanded):
    assert load_plan(EUR_SCENARIO, shorthand).inputs == load_plan(EUR_SCENARIO, expanded).inputs


def test_price_override_preserves_shorthand_currency(working_directory):
    scenario_path = write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO | {"price": "2 EUR"})
    results = run_json_command("build", scenario_path, "--set", "price=3.00")
    assert (results["currency"], results["totals"]["request_cost"]) == (
        "EUR",
        approx(3 * results["totals"]["request_hours"]),
    )


def test_currency_override_is_rejected_when_plan_has_other_amounts():
    (problem,) = get_problems(EUR_SCENARIO | {"limits": "2M"}, {"price": "3 USD"})
    assert (problem.place, problem.code) == ("--set price", "currency_mismatch")
    assert "EUR" in problem.message and "USD" in problem.message


def test_sweep_at_base_mfu_equals_plan_totals(working_directory):
    table = ledger.sweep(write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO), {"mfu": ["38%", "40%"]})
    assert table["request_hours"][1] == approx(load_plan(EXAMPLE_SCENARIO).totals["request_hours"])


def test_invalid_shorthand_override_is_located_at_its_option():
    (problem,) = get_problems(EXAMPLE_SCENARIO, {"mfu": "40"})
    assert (problem.place, problem.code) == ("--set mfu", "invalid_value")


def test_durations_accept_unit_suffixes():
    assert (
        load_plan(SIMPLE_SCENARIO | {"overheads": [{"runs": 2, "gpus": 8, "hours": "90m"}]}).overheads.gpu_hours[0]
        == 24
    )
    options = {"parameters": "7B", "accelerator": "h100", "gpus": 8, "tokens_per_step": 9600}
    speeds = [ledger.estimate(**options, step_time=step_time)["tokens_per_gpu_second"] for step_time in ("2m", "800ms")]
    assert speeds == approx([10, 1500])


def test_top_level_list_reports_not_a_scenario_with_advice():
    (problem,) = get_problems("- model: llama-3.1-8b")
    assert problem.code == "not_a_scenario"
    assert "flops-ledger init" in problem.message and problem.message.endswith(".")


@pytest.mark.parametrize(
    ("preset", "shorthand"),
    [
        ("gemma-3-27b", {"local_attention": 1024}),
        ("deepseek-v3", {"experts": 256}),
        ("deepseek-v3", {"latent_attention": 512}),
    ],
    ids=str,
)
def test_shorthand_preserves_other_keys_of_preset_block(preset, shorthand):
    preset_plan = load_plan(SIMPLE_SCENARIO | {"model": preset})
    assert load_plan(SIMPLE_SCENARIO | {"model": {"preset": preset, **shorthand}}).inputs == preset_plan.inputs
    assert (
        load_plan(SIMPLE_SCENARIO | {"model": preset}, {f"model.{key}": shorthand[key] for key in shorthand}).totals
        == preset_plan.totals
    )


def test_expert_count_shorthand_does_not_set_expert_layers():
    (problem,) = get_problems(SIMPLE_SCENARIO | {"model": "deepseek-v3"}, {"model.layers": 30, "model.experts": 64})
    assert problem.code == "missing_value" and "model.experts.layers" in problem.message
