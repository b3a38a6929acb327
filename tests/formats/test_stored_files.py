"""Files saved by a release must load without loss in every later release. Each directory has those of one format."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

import ledger
from ledger.analysis.exports import export_workbook
from ledger.model import MODEL
from ledger.workbook.formats.manifest import FORMAT_SYMBOL, describe_format, get_format_number, load_released_format
from ledger.workbook.formats.upgrades import UPGRADES
from ledger.workbook.reader.edited_workbook import EditedWorkbook
from tests.modified_models import ADAPTER_INPUTS, build_modified_model
from tests.support import ROOT, get_codes, get_message, run_command, run_json_command
from tests.workbook.workbook_files import (
    WorkbookFile,
    contains_address,
    find_addresses,
    get_errors,
    get_reported_cells,
    parse_export_warnings,
)

pytestmark = pytest.mark.slow

FORMAT_1_DIRECTORY = Path(__file__).with_name("1")
WORKBOOKS = sorted(Path(__file__).parent.glob("*/*.xlsx"))
UNEDITED_WORKBOOKS = [path for path in WORKBOOKS if path.stem != "typed-over"]
CORRECTED_WORKBOOK = FORMAT_1_DIRECTORY / "benchmarks.xlsx"  # its full-size overhead runs now use the benchmarks' speed
TOTAL_NAMES = ("flops", "subtotal_hours", "request_hours", "p50_hours", "pessimistic_hours", "request_cost")
MIGRATION_CODES = {"migration_changed_totals", "migrated_range_no_downside", "measured_model_ambiguous"}
OVERWRITTEN_CELLS = ["Phases!F6", "Ledger!B8", "Workings!B546"]  # of typed-over.xlsx; the last no longer exists
parametrize_unedited_workbooks = pytest.mark.parametrize("workbook", UNEDITED_WORKBOOKS, ids=lambda path: path.stem)
parametrize_stable_workbooks = pytest.mark.parametrize(
    "workbook", [path for path in UNEDITED_WORKBOOKS if path != CORRECTED_WORKBOOK], ids=lambda path: path.stem
)


def read_cached_totals(path):
    """Return the cached values of `TOTAL_NAMES` in the workbook at `path`."""
    workbook_file = WorkbookFile(path)
    return {name: workbook_file.get_value(name) for name in TOTAL_NAMES}


def select_totals(results):
    return {name: results[name] for name in TOTAL_NAMES}


def strip_addresses(workbook_format):
    """Return the JSON of `workbook_format` without cell addresses. A reader finds cells by name, so they may move."""
    names = {name: spec._replace(cell="") for name, spec in workbook_format.names.items()}
    return replace(workbook_format, names=names).to_json()


def test_every_released_format_has_a_matching_manifest_and_workbooks():
    for number in range(1, get_format_number(MODEL)):
        assert load_released_format(number) and [path for path in WORKBOOKS if path.parent.name == str(number)]
    if current_format := load_released_format(get_format_number(MODEL)):
        assert strip_addresses(current_format) == strip_addresses(describe_format(MODEL)), (
            "the manifest of a released format changed: increment WORKBOOK_FORMAT"
        )


@parametrize_stable_workbooks
def test_workbook_and_export_match_cached_totals_without_edits(working_directory, workbook):
    plan = ledger.load(workbook)
    assert select_totals(plan.totals) == approx(read_cached_totals(workbook))
    assert plan.overwritten == [] and not MIGRATION_CODES & set(get_codes(plan))
    warnings = parse_export_warnings(run_command("export", workbook, "-o", "exported.yaml"))
    if workbook.stem == "libreoffice":
        message = warnings.pop("input_formula_not_exported")
        assert contains_address(message, "Our inputs!B12") and len(find_addresses(message)) == 1
    assert warnings == {}
    assert select_totals(ledger.load("exported.yaml").totals) == approx(read_cached_totals(workbook))


@parametrize_unedited_workbooks
def test_rewriting_preserves_inputs_notes_sources_and_actuals(working_directory, workbook):
    original, rewritten = WorkbookFile(workbook), WorkbookFile(ledger.load(workbook).write_workbook("today.xlsx"))
    for name in (name for name, spec in load_released_format(int(workbook.parent.name)).names.items() if spec.key):
        expected, actual = (
            [value for sheet, cell in file.get_addresses(name) if (value := file.values[sheet][cell].value) is not None]
            for file in (original, rewritten)
        )
        assert expected == actual, name


@pytest.mark.parametrize("scenario", sorted(FORMAT_1_DIRECTORY.glob("*.yaml")), ids=lambda path: path.stem)
def test_format_1_scenario_with_explicit_ranges_matches_its_workbook(scenario):
    inputs, range_overrides = ledger.load(scenario).inputs, {}
    for range_key, name in (("speed_achieved", "mfu"), ("goodput_achieved", "goodput"))[
        : 1 + any(inputs["phase_own_goodput"])
    ]:
        range_overrides[range_key] = {
            bound: inputs[f"{name}_{bound}"] / inputs[f"{name}_base"] for bound in ("low", "high")
        }
    comparison = ledger.compare(ledger.load(scenario, range_overrides), scenario.with_suffix(".xlsx"))
    assert (
        comparison.old.totals | {"status": None} == approx(comparison.new.totals | {"status": None})
        and comparison.changes == []
    )


def test_changed_totals_warning_has_both_values_and_the_reason(working_directory):
    cached_totals, results = (
        read_cached_totals(CORRECTED_WORKBOOK),
        run_json_command("report", CORRECTED_WORKBOOK, "-o", "."),
    )
    # 240 B tokens, at the benchmark's 1,900 tokens/s instead of 38% MFU.
    extra_hours = 240e9 / 3600 / 0.84 * (1 / 1900 - 449_222_541_312 / (0.38 * 2250e12))
    assert results["totals"]["subtotal_hours"] == approx(cached_totals["subtotal_hours"] + extra_hours, abs=0.01)
    message = get_message(results, "migration_changed_totals")
    for name in ("request_hours", "request_cost"):
        assert re.search(rf"{cached_totals[name]:,.0f}\D+{results['totals'][name]:,.0f}", message)
    assert UPGRADES[2].fixes[0].reason in message  # the fix for overheads in tokens
    assert message in parse_export_warnings(run_command("export", CORRECTED_WORKBOOK))["migration_changed_totals"]
    assert message in " ".join(run_json_command("compare", CORRECTED_WORKBOOK, CORRECTED_WORKBOOK)["notes"])
    assert message in html.unescape((working_directory / "benchmarks.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("edit", "code", "value"),
    [
        ({"mfu_base": 0.33}, "migrated_range_no_downside", "speed_achieved"),
        ({"layers": 120}, "measured_model_ambiguous", "llama-3.1-70b"),
    ],
)
def test_edit_mishandled_by_format_1_gives_a_migration_warning(tmp_path, edit, code, value):
    edited_path = WorkbookFile(CORRECTED_WORKBOOK).write_edited_copy(tmp_path / "edited.xlsx", edit)
    assert value in get_message(run_json_command("report", edited_path), code)
    assert value in parse_export_warnings(run_command("export", edited_path))[code]
    assert code not in get_codes(ledger.load(CORRECTED_WORKBOOK))


def test_repeating_a_forecast_gives_the_same_hours_at_completion(working_directory):
    results = run_json_command(
        "forecast", FORMAT_1_DIRECTORY / "forecast.xlsx", "--log", ROOT / "tests/importers/logs/data/two_phase_run.csv"
    )
    assert results["forecast"]["hours_at_completion"] == approx(
        WorkbookFile(FORMAT_1_DIRECTORY / "forecast.xlsx").get_value("hours_at_completion")
    )


def assert_overrides_applied(results):
    assert results["phases"][1]["gpu_hours"] == 30_000
    assert results["totals"]["request_hours"] == approx(
        read_cached_totals(FORMAT_1_DIRECTORY / "typed-over.xlsx")["request_hours"]
    )
    assert get_reported_cells(results, "formula_overwritten") == OVERWRITTEN_CELLS[:2]
    assert get_reported_cells(results, "obsolete_override") == OVERWRITTEN_CELLS[2:]


def test_overrides_are_applied_unless_obsolete_and_all_are_reported(working_directory):
    workbook = shutil.copy(FORMAT_1_DIRECTORY / "typed-over.xlsx", working_directory)
    assert_overrides_applied(run_json_command("report", workbook))
    assert (
        find_addresses(parse_export_warnings(run_command("export", workbook))["formula_overwritten"])
        == OVERWRITTEN_CELLS
    )
    comparison = run_json_command("compare", FORMAT_1_DIRECTORY / "dense.xlsx", workbook)
    assert comparison["steps"][-1]["gpu_hours"] == approx(
        comparison["new"]["request_hours"] - comparison["old"]["request_hours"]
    )
    assert find_addresses(" ".join(comparison["notes"])) == OVERWRITTEN_CELLS


def test_forecast_preserves_overrides(working_directory):
    rows = (f"{1_805_000_000 + 45 * step},{step * 512 * 6000 * 36},36\n" for step in range(1, 100))
    (working_directory / "log.csv").write_text("timestamp,tokens_seen,step_time\n" + "".join(rows))
    assert_overrides_applied(run_json_command("forecast", FORMAT_1_DIRECTORY / "typed-over.xlsx", "--log", "log.csv"))
    assert len(ledger.load("typed-over-forecast.xlsx").overwritten) == 2


@pytest.mark.parametrize(
    ("cell", "content", "code"),
    [
        ("mfu_base", 40, "invalid_value"),
        (("phase_tokens", 1), "many", "invalid_value"),
        ("request_hours", "TBD", "invalid_override"),
    ],
    ids=str,
)
def test_invalid_cell_is_reported_at_its_format_1_address(tmp_path, cell, content, code):
    workbook_file = WorkbookFile(FORMAT_1_DIRECTORY / "dense.xlsx")
    assert get_errors(workbook_file.write_edited_copy(tmp_path / "bad.xlsx", {cell: content}))[0] == (
        workbook_file.format_address(cell),
        code,
    )


@parametrize_stable_workbooks
def test_new_input_and_changed_label_are_not_detected_as_edits(workbook):
    graph = build_modified_model(
        {FORMAT_SYMBOL: str(get_format_number(MODEL) + 1)},
        added_items=ADAPTER_INPUTS,
        text_replacement=("The plan", "This plan"),
    )
    results = EditedWorkbook(workbook, graph).results
    assert select_totals(results) == approx(read_cached_totals(workbook)) and results.manual_edits == ({}, [], [], [])
    assert {diagnostic.code for diagnostic in export_workbook(graph, workbook).omissions} <= {
        "input_formula_not_exported"
    }


def test_formula_change_reports_old_and_new_request_hours():
    cached_hours = read_cached_totals(FORMAT_1_DIRECTORY / "dense.xlsx")["request_hours"]
    graph = build_modified_model({"request_hours": "subtotal_hours+contingency_hours+1000"})
    (warning,) = EditedWorkbook(FORMAT_1_DIRECTORY / "dense.xlsx", graph).results.manual_edits.migration_warnings
    assert warning.code == "migration_changed_totals"
    assert re.search(rf"{cached_hours:,.0f}\D+{cached_hours + 1000:,.0f}", warning.message)
    assert export_workbook(graph, FORMAT_1_DIRECTORY / "dense.xlsx").omissions == [warning]


@pytest.mark.parametrize(
    "scenario", sorted(FORMAT_1_DIRECTORY.with_name("2").glob("*.yaml")), ids=lambda path: path.stem
)
def test_format_2_scenario_matches_cached_workbook_totals(scenario):
    assert select_totals(ledger.load(scenario).totals) == approx(read_cached_totals(scenario.with_suffix(".xlsx")))
