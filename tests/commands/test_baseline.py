"""`build --baseline`, and the baseline's behaviour under export and workbook edits."""

import pytest
from pytest import approx

import ledger
from tests.support import (
    EXAMPLE_SCENARIO,
    SIMPLE_SCENARIO,
    get_codes,
    load_plan,
    parse_problems,
    run_command,
    run_json_command,
    write_scenario,
)
from tests.workbook.workbook_files import WorkbookFile, run_report

pytestmark = pytest.mark.slow


def test_default_baseline_equals_built_plan_and_is_not_exported(working_directory):
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    built = run_json_command("build", "plan.yaml", "--set", "phases.0.tokens=1T")
    assert built["baseline"]["request_cost"] == built["totals"]["request_cost"]
    assert "baseline" not in run_command("export", "plan.xlsx").stdout
    assert "What has changed" not in (working_directory / "plan.html").read_text(encoding="utf-8")


def test_explicit_baseline_round_trips_through_export(working_directory):
    write_scenario(working_directory / "approved.yaml", EXAMPLE_SCENARIO)
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO | {"start": "2027-07-01", "price": 3.5})
    approved = run_json_command("build", "approved.yaml")
    assert (
        "Change from the baseline, in USD: +" in run_command("build", "plan.yaml", "--baseline", "approved.xlsx").stdout
    )
    assert run_command("export", "plan.xlsx", "-o", "back.yaml").exit_code == 0
    for plan in map(ledger.load, ("plan.xlsx", "back.yaml")):
        assert plan.to_dict()["baseline"]["request_cost"] == approx(approved["totals"]["request_cost"])
        assert plan.months.month[0] == "2027-07" and plan.totals["status"] == "OK"
        baseline_costs = [month["baseline"] for month in plan.results.get_rows("month")]
        assert baseline_costs[: len(approved["months"])] == approx([month["cost"] for month in approved["months"]])


def test_monthly_baseline_sums_to_total_for_any_start_dates(working_directory):
    undated, dated, far_future = (
        SIMPLE_SCENARIO | {"hardware": {"accelerator": "h100", "gpus": 32}, "start": start}
        for start in (None, "2027-01-15", "2035-01-01")
    )
    for baseline_scenario, scenario in (
        (undated, dated),
        (dated, undated),
        (dated, far_future),
        (far_future, dated),
        (undated, SIMPLE_SCENARIO),
    ):
        write_scenario(working_directory / "plan.yaml", scenario)
        results = ledger.load("plan.yaml", baseline=load_plan(baseline_scenario)).results
        assert results["whole_baseline"] == approx([load_plan(baseline_scenario).totals["request_hours"]])
        assert results["whole_amount"] == approx([results["request_hours"]])


def test_baseline_is_rejected_as_output_path_or_in_another_currency(working_directory):
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    write_scenario(working_directory / "euros.yaml", EXAMPLE_SCENARIO | {"price": "3 EUR"})
    run_command("build", "plan.yaml")
    (problem,) = parse_problems(run_command("build", "plan.yaml", "--baseline", "plan.xlsx", "--force"))
    assert (problem.place, problem.code) == ("plan.xlsx", "output_is_input")
    (problem,) = parse_problems(run_command("build", "plan.yaml", "--baseline", "euros.yaml"))
    assert (problem.place, problem.code) == ("euros.yaml", "currency_mismatch")
    assert "EUR" in problem.message and "USD" in problem.message


def test_edited_baseline_value_triggers_reconciliation_warning(tmp_path):
    workbook = WorkbookFile(load_plan(EXAMPLE_SCENARIO).write_workbook(tmp_path / "plan.xlsx"))
    results = run_report(workbook.write_edited_copy(tmp_path / "edited.xlsx", {("baseline_cost", 8): 5}))
    assert "baseline_unreconciled" in get_codes(results, "warning")
