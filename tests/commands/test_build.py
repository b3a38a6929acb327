"""The `init`, `build` and `list` commands, and `ledger.load`."""

import subprocess
import sys
from pathlib import Path

import pytest

import ledger
from ledger.evaluation.evaluator import Evaluator
from tests.support import (
    EXAMPLE_SCENARIO,
    ROOT,
    SCENARIO_PATHS,
    SIMPLE_SCENARIO,
    parse_problems,
    run_command,
    run_json_command,
    write_scenario,
)


def test_init_writes_a_scenario_that_builds_without_warnings(working_directory):
    assert run_command("init").exit_code == 0
    result = run_command("build", "plan.yaml", "-o", "out/new")
    assert "Status: OK" in result.stdout and "Pre-training" in result.stdout
    assert sorted(path.name for path in (working_directory / "out/new").iterdir()) == ["plan.html", "plan.xlsx"]


def test_init_keeps_an_existing_file_unless_forced(working_directory):
    (working_directory / "plan.yaml").write_text("mine")
    (problem,) = parse_problems(run_command("init"))
    assert problem.code == "output_modified" and "--force" in problem.message
    assert (working_directory / "plan.yaml").read_text() == "mine"
    run_command("init", "--example", "company-budget", "--force")
    assert (working_directory / "plan.yaml").read_text() == (ROOT / "scenarios/company-budget.yaml").read_text()
    (problem,) = parse_problems(run_command("init", "other.yaml", "--example", "strater"))
    assert (problem.place, problem.code) == ("--example", "unknown_name")
    assert "starter" in problem.message and "company-budget" not in problem.message


def test_json_has_the_public_keys(working_directory):
    result = run_json_command(
        "build",
        write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO),
        "--set",
        "limits.deadline=2027-03-31",
    )
    totals = result["totals"]
    assert [phase["gpu_hours"] for phase in result["phases"]] == pytest.approx([184_745.5, 25_040.6, 9_237.3], abs=0.1)
    assert result["model"]["parameters"] == 8_030_261_248
    assert (totals["tokens"], totals["end_date"], totals["affordable_tokens"]) == (
        4_300_000_000_000,
        "2027-03-24",
        None,
    )
    assert totals["gpus_for_deadline"] == 440  # 322,100 hours in 31 days need 433 GPUs
    assert [month["month"] for month in result["months"]] == ["2027-03"]
    assert (result["checks"], result["forecast"], totals["status"]) == ([], None, "OK")


def test_invalid_input_exits_2_and_writes_nothing(working_directory):
    write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO | {"mfu": 40, "goodput": "lots"})
    result = run_command("build", "plan.yaml", "-o", "out", "--json")
    assert [problem.code for problem in parse_problems(result)] == ["invalid_value"] * 2
    assert result.stdout == ""
    assert [path.name for path in working_directory.iterdir()] == ["plan.yaml"]


@pytest.mark.parametrize(
    ("arguments", "location", "code"),
    [
        (["missing.yaml"], "missing.yaml", "file_unreadable"),
        (["."], ".", "file_unreadable"),
        (["plan.xlsx"], "plan.xlsx", "unsupported_file"),
        (["plan.yaml", "--set", "mfu"], "--set mfu", "invalid_syntax"),
        (["plan.yaml", "--set", "mfu=30%", "--set", "mfu=31%"], "--set mfu", "duplicate_key"),
        (["plan.yaml", "-o", "plan.yaml"], str(Path("plan.yaml/plan.xlsx")), "file_unwritable"),
        (["plan.html", "--force"], "plan.html", "output_is_input"),
        (["plan.yaml"], "plan.html", "output_modified"),
    ],
)
def test_invalid_build_arguments_report_location_and_code(working_directory, arguments, location, code):
    for name in ("plan.yaml", "plan.html"):
        write_scenario(working_directory / name, SIMPLE_SCENARIO)
    (problem,) = parse_problems(run_command("build", *arguments))
    assert (problem.place, problem.code) == (location, code)


def test_control_characters_in_names_are_removed_from_stdout(working_directory):
    phases = [{"name": "[red]\x1b[2J\x9b", "tokens": "1T", "sequence_length": 4096}]
    output = run_command(
        "build", write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO | {"phases": phases})
    ).stdout
    assert "[red] [2J" in output and "\x1b" not in output and "\x9b" not in output


def test_python_api_returns_dataframes_and_writes_report_and_workbook(working_directory):
    plan = ledger.load(write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO))
    assert plan.overheads["gpu_hours"].tolist() == pytest.approx([54_755.9, 4_593.7, 5_760], abs=0.1)
    assert plan.months["cost"].sum() == pytest.approx(3 * 322_200, rel=0.005)
    assert "322,000" in plan.write_report("a.html").read_text(encoding="utf-8")
    assert ledger.load(plan.write_workbook("a.xlsx")).totals == pytest.approx(plan.totals)


def test_empty_overheads_dataframe_keeps_its_columns(working_directory):
    overheads = ledger.load(write_scenario(working_directory / "plan.yaml", SIMPLE_SCENARIO)).overheads
    assert overheads.empty and {"name", "kind", "gpu_hours"} <= set(overheads.columns)


@pytest.mark.parametrize(
    ("catalog", "entries"),
    [
        ("accelerators", ["h100-sxm", "989.5", "mi250x-gcd"]),
        ("models", ["gpt-3-175b", "deepseek-v3"]),
        ("examples", [path.stem for path in SCENARIO_PATHS]),
    ],
)
def test_list_shows_each_catalog(catalog, entries):
    output = run_command("list", catalog).stdout
    assert [entry for entry in entries if entry not in output] == []


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("'estimate', '--parameters', '7B', '--tokens', '1T'", {"openpyxl", "pandas", "jinja2", "tabulate", "ruamel"}),
        (f"'build', {str(SCENARIO_PATHS[0])!r}", {"pandas"}),
    ],
)
def test_commands_do_not_import_unused_dependencies(working_directory, command, unused):
    code = f"import sys; from ledger.cli import main; main([{command}], standalone_mode=False); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "formualizer" in imported and not unused & set(imported)


def test_build_uses_one_evaluator_for_the_request(working_directory, monkeypatch):
    evaluators, original_evaluate = [], Evaluator.evaluate
    monkeypatch.setattr(
        Evaluator, "evaluate", lambda *arguments: (original_evaluate(*arguments), evaluators.append(arguments[0]))
    )
    assert run_command("build", SCENARIO_PATHS[0]).exit_code == 0
    assert len({id(evaluator) for evaluator in evaluators if "request_hours" in evaluator.get_values()}) == 1
