"""Check that the documented commands run, the example scenarios load, and the generated pages are up to date."""

import re
import runpy
import shlex

import pytest
from openpyxl import load_workbook
from ruamel.yaml import YAML

from ledger.cli import main
from ledger.model import MODEL
from tests.support import EXAMPLE_SCENARIO, ROOT, load_plan, run_command
from tests.workbook.workbook_files import WorkbookFile

PAGE_PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_page(file_name):
    return (ROOT / "docs" / file_name).read_text(encoding="utf-8")


def collect_code_blocks(language):
    """Return a pytest parameter for each fenced code block of `language` in `PAGE_PATHS`."""
    return [
        pytest.param(block, id=f"{path.stem}-{index}")
        for path in PAGE_PATHS
        for index, block in enumerate(re.findall(rf"```{language}\n(.*?)```", path.read_text(encoding="utf-8"), re.S))
    ]


@pytest.mark.parametrize("console_block", collect_code_blocks("console"))
@pytest.mark.slow
def test_console_examples_exit_with_status_0(working_directory, console_block):
    for line in console_block.splitlines():
        result = run_command(*shlex.split(line, comments=True)[2:])
        assert result.exit_code == 0, f"{line}\n{result.stderr}"


@pytest.mark.parametrize("fragment", collect_code_blocks("yaml"))
@pytest.mark.slow
def test_yaml_examples_load(fragment):
    plan = load_plan(EXAMPLE_SCENARIO | {"phases": EXAMPLE_SCENARIO["phases"][:1]}, YAML(typ="base").load(fragment))
    assert plan.totals["request_hours"] > 0


@pytest.mark.parametrize("code", collect_code_blocks("python"))
def test_python_examples_run(working_directory, code, capsys):
    run_command("init")
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda page: page.stem)
def test_relative_link_targets_exist(page_path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page_path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page_path.parent / target).exists()] == []


def test_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["generate_pages"]()
    assert [name for name, text in pages.items() if read_page(name) != text] == [], "run python docs/generate.py"


def test_documented_diagnostic_codes_match_source():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "ledger").rglob("*.py"))
    source_codes = set(re.findall(r'\bcode ?= ?"(\w+)"', source))
    documented_codes, generated_codes = (
        set(re.findall(r"(?m)^\| `(\w+)`", read_page(name))) for name in ("diagnostics.md", "checks.md")
    )
    assert source_codes - documented_codes - generated_codes - {rule.code for rule in MODEL.diagnostic_rules} == set()
    assert [code for code in documented_codes if not re.search(rf'["[]{code}["\]]', source)] == []


def test_every_command_and_result_key_is_documented():
    results, page = load_plan(EXAMPLE_SCENARIO).to_dict(), read_page("commands.md")
    assert [name for name in (*main.commands, *results, *results["totals"]) if f"`{name}" not in page] == []


def test_documented_defined_names_exist_in_workbook(working_directory):
    plan = load_plan(EXAMPLE_SCENARIO)
    documented_names = re.findall(r"`(\w+)`(?!\])", read_page("workbook.md").partition("## Names")[2])
    defined_names = load_workbook(plan.write_workbook("plan.xlsx")).defined_names
    assert (
        len(documented_names) > 20
        and [name for name in (*documented_names, *plan.totals) if name not in defined_names] == []
    )


@pytest.mark.slow
def test_walkthrough_output_matches_documented_values(working_directory):
    page = read_page("walkthrough.md")
    (working_directory / "plan.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    build_command, *later_commands = (shlex.split(line)[1:] for line in re.findall(r"(?m)^flops-ledger .*", page))
    build_output = run_command(*build_command).output
    assert re.search(r"```text\n(.*?)```", page, re.S)[1] in build_output
    rows = re.findall(r"(?m)^\| (\w+) \| ([\d,]+) \|", page)
    assert len(rows) == 4 and all(re.search(rf"{label} +{hours} ", build_output) for label, hours in rows)
    WorkbookFile(working_directory / "plan.xlsx").write_edited_copy(
        working_directory / "plan.xlsx", {("phase_tokens", 0): "1.8T"}
    )
    report_result, *other_results = (run_command(*command) for command in later_commands)
    hours, cost = re.search(r"shows ([\d,]+) GPU-hours and USD ([\d,]+\d)", page).groups()
    assert re.search(rf"Request +{hours} +{cost}\n", report_result.output) and "Status: OK" in report_result.output
    assert [result.exit_code for result in other_results] == [0, 0]
