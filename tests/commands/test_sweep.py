"""The `sweep` command and `ledger.sweep`."""

import csv

import pytest

import ledger
from tests.support import (
    EXAMPLE_SCENARIO,
    SIMPLE_SCENARIO,
    get_message,
    get_problems,
    load_plan,
    parse_problems,
    run_command,
    write_scenario,
)


def test_rows_follow_cartesian_product_order(working_directory):
    table = ledger.sweep(
        write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO),
        {"mfu": ["35%", "40%", "45%"], "phases.0.tokens": ["2T", "4T"]},
    )
    assert list(table.columns[:3]) == ["mfu", "phases.0.tokens", "status"]
    expected = [hours * factor for hours in (73_927, 64_686, 57_499) for factor in (1, 2)]
    assert table["compute_hours"].tolist() == pytest.approx(expected, abs=2)


def test_each_row_matches_an_independent_build(working_directory):
    plan = EXAMPLE_SCENARIO | {"limits": {"budget": "2M", "deadline": "2027-06-01"}}
    vary = {"model": ["deepseek-v3", "llama-3.1-8b"], "hardware.gpus": [8, 4096], "contingency": [{"share": 0.1}, None]}
    table = ledger.sweep(write_scenario(working_directory / "plan.yaml", plan), vary).astype(object)
    for row in table.where(table.notna(), None).to_dict("records"):
        totals = load_plan(plan, {key: row[key] for key in vary}).totals
        assert {key: row[key] for key in totals} == pytest.approx(totals)


def test_invalid_combination_yields_row_with_problem(working_directory):
    write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO)
    arguments = ("sweep", "plan.yaml", "--vary", "hardware.accelerator=a100,h100", "--vary", "hardware.precision=fp8")
    (problem,) = get_problems(SIMPLE_SCENARIO, {"hardware.accelerator": "a100", "hardware.precision": "fp8"})
    assert problem.message in run_command(*arguments).stdout
    assert [run_command(*arguments, "-o", "rows.csv").exit_code for _ in range(2)] == [0, 0]
    invalid_row, valid_row = csv.DictReader((working_directory / "rows.csv").read_text().splitlines())
    assert (invalid_row["status"], invalid_row["request_hours"], valid_row["problem"]) == ("CHECK INPUTS", "", "")
    assert invalid_row["codes"] == "unsupported_precision"
    assert valid_row["codes"] == "stated_hardware_mismatch atypical_assumed_mfu no_ablations no_evaluation"
    assert list(invalid_row)[-5:] == ["warnings", "unused", "problem", "codes", "flops_ledger_sha256"]
    assert float(valid_row["compute_hours"]) == pytest.approx(64_686 / 2, abs=1)


def test_rows_include_attention_convention_and_warnings(working_directory):
    table = ledger.sweep(
        write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO), {"hardware.accelerator": ["b200", "h100"]}
    )
    assert table["attention"][0] == "full" and "stated_hardware_mismatch" in table["codes"][0].split()
    warning = get_message(load_plan(EXAMPLE_SCENARIO, {"hardware.accelerator": "b200"}), "stated_hardware_mismatch")
    assert warning in table["warnings"][0]
    assert table.loc[1, ["warnings", "codes"]].isna().all()


def test_csv_escapes_formula_prefixes(working_directory):
    run_command(
        "sweep",
        write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO),
        "--vary",
        "name==1+1,@x,-5,plain",
        "-o",
        "rows.csv",
    )
    rows = csv.DictReader((working_directory / "rows.csv").read_text().splitlines())
    assert [row["name"] for row in rows] == ["'=1+1", "'@x", "-5", "plain"]


_VALUES_1_TO_101 = ",".join(map(str, range(1, 102)))


@pytest.mark.parametrize(
    ("arguments", "code", "value"),
    [
        (
            ["--vary", f"hardware.gpus={_VALUES_1_TO_101}", "--vary", f"model.layers={_VALUES_1_TO_101}"],
            "limit_exceeded",
            "10,201",
        ),
        (["--vary", "hardware.gpu=1,2"], "unknown_key", "--vary hardware.gpu:"),
        (["--vary", "phases.7.tokens=1T"], "unknown_list_entry", "--vary phases.7.tokens:"),
        (["--vary", "phases.0.sequence_length=4,096,8,192"], "ambiguous_value", "--vary phases.0.sequence_length:"),
        (["--vary", "mfu=40%", "-o", "plan.yaml", "--force"], "output_is_input", "plan.yaml:"),
        (["--vary", "mfu=40%", "-o", "other.yaml"], "output_modified", "--force"),
    ],
)
def test_invalid_sweep_arguments_are_rejected_before_sweeping(working_directory, arguments, code, value):
    write_scenario(working_directory / "other.yaml", SIMPLE_SCENARIO)
    (problem,) = parse_problems(
        run_command("sweep", write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO), *arguments)
    )
    assert problem.code == code and value in str(problem)


def test_invalid_scenario_is_rejected_before_sweeping(working_directory):
    result = run_command(
        "sweep",
        write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO | {"goodput": 90}),
        "--vary",
        "mfu=30%,40%",
    )
    (problem,) = parse_problems(result)
    assert problem.code == "invalid_value" and "90%" in problem.message


def test_stdout_prefixes_warning_with_its_combination(working_directory):
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO | {"limits": {"budget": "1.2M"}})
    output = " ".join(run_command("sweep", "plan.yaml", "--vary", "phases.0.tokens=4T,8T").stdout.split())
    warning = get_message(ledger.load("plan.yaml", {"phases.0.tokens": "8T"}), "over_budget")
    assert f"With phases.0.tokens=8T: {warning}" in output and "tokens=4T" not in output
