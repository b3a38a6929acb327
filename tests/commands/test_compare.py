"""The `compare` command and `ledger.compare`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

import ledger
from tests.support import (
    EXAMPLE_SCENARIO,
    SIMPLE_SCENARIO,
    get_codes,
    get_message,
    load_plan,
    run_command,
    run_json_command,
    write_scenario,
)

pytestmark = pytest.mark.slow

BASE_SCENARIO = SIMPLE_SCENARIO | {"contingency": {"share": "10%"}, "price": 2}
REQUEST_HOURS = 71_873.4 * 1.1


def get_nonzero_steps(comparison, column="gpu_hours"):
    return {step.label: getattr(step, column) for step in comparison.steps if abs(getattr(step, column)) > 1e-6}


@pytest.mark.parametrize(
    ("changes", "step", "hours"),
    [
        ({"phases.0.tokens": "3T"}, "Scope", REQUEST_HOURS / 2),
        ({"model.vocab": 64000}, "Model", REQUEST_HOURS * 6 * 32000 * 4096 / 46_084_915_200),
        ({"mfu": "50%"}, "MFU", -REQUEST_HOURS / 5),
        ({"phases.0.mfu": "50%"}, "MFU", -REQUEST_HOURS / 5),
        ({"goodput": "60%"}, "Goodput", REQUEST_HOURS / 2),
        ({"hardware.accelerator": "b200"}, "Hardware", REQUEST_HOURS * (989.5 / 2250 - 1)),
        ({"overheads": [{"share": "20%"}]}, "Overheads", REQUEST_HOURS / 5),
        ({"contingency.share": "21%"}, "Contingency", REQUEST_HOURS / 10),
    ],
)
def test_single_change_is_attributed_to_its_step(changes, step, hours):
    comparison = ledger.compare(load_plan(BASE_SCENARIO), load_plan(BASE_SCENARIO, changes))
    assert get_nonzero_steps(comparison) == {step: pytest.approx(hours, rel=1e-4)}
    assert get_nonzero_steps(comparison, "cost") == {step: pytest.approx(2 * hours, rel=1e-4)}
    assert {change.step for change in comparison.changes} == {step}


def test_price_change_affects_cost_only():
    comparison = ledger.compare(load_plan(BASE_SCENARIO), load_plan(BASE_SCENARIO, {"price": 3}))
    assert (get_nonzero_steps(comparison), get_nonzero_steps(comparison, "cost")) == (
        {},
        {"Price": pytest.approx(REQUEST_HOURS, rel=1e-4)},
    )


def test_added_removed_and_renamed_lines_are_distinguished():
    main, long_context, _ = EXAMPLE_SCENARIO["phases"]
    phases = [main, long_context | {"name": "128k"}, {"name": "Code", "tokens": "1T", "sequence_length": "4k"}]
    changes = ledger.compare(load_plan(EXAMPLE_SCENARIO), load_plan(EXAMPLE_SCENARIO | {"phases": phases})).changes
    assert [change[1:] for change in changes] == [
        ("128k: renamed", "Long context", "128k"),
        ("Code", "", "added"),
        ("Annealing", "", "removed"),
    ]


def test_different_currencies_are_compared_in_hours_only():
    comparison = ledger.compare(
        load_plan(BASE_SCENARIO), load_plan(BASE_SCENARIO, {"price.currency": "EUR", "mfu": "50%"})
    )
    assert {step.cost for step in comparison.steps} == {None}
    assert get_codes(comparison, "note") == ["bridge_step_order", "cost_not_compared"]


def test_steps_merge_when_intermediate_plan_is_invalid():
    fp8_changes = {
        "phases.0.precision": "fp8",
        "phases.0.mfu": "25%",
        "phases.0.name": "Another",
        "phases.0.sequence_length": 2048,
    }
    old, new = (
        load_plan(BASE_SCENARIO, {"hardware.accelerator": "a100"}),
        load_plan(BASE_SCENARIO, fp8_changes),
    )  # an A100 has no FP8
    hours_delta = new.totals["request_hours"] - old.totals["request_hours"]
    comparison = ledger.compare(old, new)
    assert get_nonzero_steps(comparison) == {"Scope and Hardware": pytest.approx(hours_delta)}
    assert "Scope and Hardware" in get_message(comparison, "bridge_steps_merged")


def test_json_checks_match_notes_and_have_levels_and_codes(working_directory):
    write_scenario(
        working_directory / "old.yaml", BASE_SCENARIO | {"actuals": {"tokens_done": "1T", "gpu_hours": 50_000}}
    )
    write_scenario(working_directory / "new.yaml", BASE_SCENARIO | {"hardware": {"accelerator": "b200", "gpus": 512}})
    comparison = run_json_command("compare", "old.yaml", "new.yaml")
    assert [(check["level"], check["code"]) for check in comparison["checks"]] == [
        ("warning", "assumptions_carried_over"),
        ("note", "bridge_step_order"),
        ("note", "actuals_not_compared"),
    ]
    assert [check["message"] for check in comparison["checks"]] == comparison["notes"]


_CHANGES = {
    "phases.0.tokens": ["1T", "9T"],
    "phases.1.include": ["no"],
    "phases.2.gpus": [64],
    "phases.3": [{"tokens": "1T", "sequence_length": "4k", "precision": "fp8", "mfu": "25%"}],
    "model": ["mixtral-8x7b", {"parameters": "7B", "layers": 32, "width": 4096}],
    "attention": ["causal"],
    "mfu": ["35%"],
    "goodput.low": ["60%"],
    "hardware": [{"accelerator": "b200", "gpus": 128}],
    "overheads": [[], [{"runs": 3, "gpus": 8, "hours": 100}]],
    "contingency": [{"share": "5%"}, None],
    "commitment": [{"gpus": 256, "per_gpu_hour": 2, "start": "2027-02-10", "end": "2027-03-20"}],
    "costs": [[{"name": "Storage", "amount": 5000}]],
    "limits": [{"budget": "1M", "deadline": "2027-05-01"}],
}
_VARIANTS = st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in _CHANGES.items()})


@settings(max_examples=20)
@given(_VARIANTS, _VARIANTS)
def test_steps_sum_to_total_difference(old_changes, new_changes):
    old, new = load_plan(EXAMPLE_SCENARIO, old_changes), load_plan(EXAMPLE_SCENARIO, new_changes)
    steps = ledger.compare(old, new).steps
    for column, total in (("gpu_hours", "request_hours"), ("cost", "request_cost")):
        assert old.totals[total] + sum(getattr(step, column) for step in steps) == pytest.approx(new.totals[total])


def test_overwritten_workbook_formula_gets_a_separate_step(working_directory):
    load_plan(BASE_SCENARIO).write_workbook("edited.xlsx")
    workbook = load_workbook("edited.xlsx")
    sheet, cell = next(workbook.defined_names["contingency_hours"].destinations)
    workbook[sheet][cell] = 0
    workbook.save("edited.xlsx")
    write_scenario(working_directory / "plan.yaml", BASE_SCENARIO)
    comparison = run_json_command("compare", "plan.yaml", "edited.xlsx")
    assert f"{sheet}!{cell.replace('$', '')}" in get_message(comparison, "formula_overwritten")
    steps = comparison["steps"]
    assert (steps[-1]["label"], steps[-1]["gpu_hours"]) == (
        "Overwritten formulas in the new plan",
        pytest.approx(-7187.3, abs=0.1),
    )
    assert "-7,187" in run_command("compare", "plan.yaml", "edited.xlsx").stdout
    assert (working_directory / "plan-vs-edited.html").exists()
