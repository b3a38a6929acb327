"""`report` on formulas that a user entered, and on generated formulas that a user overwrote."""

import pytest
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula
from pytest import approx

import ledger
from ledger.compiler import Formula
from ledger.model import MODEL
from ledger.workbook.formats.manifest import FORMAT_SYMBOL
from ledger.workbook.reader.parsed_workbook import MAX_REPORTED_CELLS
from tests.support import EXAMPLE_SCENARIO, get_codes, get_message, load_plan, run_command
from tests.workbook.plans import EVERY_FEATURE_SCENARIO
from tests.workbook.workbook_files import (
    assert_report_matches,
    assert_same_totals,
    contains_address,
    get_errors,
    get_reported_cells,
    get_workbook_problems,
    parse_export_warnings,
    run_report,
)

pytestmark = pytest.mark.slow


def write_copy_with_user_sheet(workbook, path, cells, gpus=512, defined_names=None):
    """Save `workbook` to `path` with `cells` on a new sheet "Our sums", the input `gpus` set, and `defined_names`
    added.

    Return `path`. openpyxl saves the file, so it has no cached values.
    """
    edited_workbook = workbook.load()
    user_sheet = edited_workbook.create_sheet("Our sums", 0)
    for address, content in cells.items():
        user_sheet[address] = content
    for name, definition in (defined_names or {}).items():
        edited_workbook.defined_names[name] = DefinedName(name, attr_text=definition)
    workbook.get_cell("gpus", edited_workbook).value = gpus
    edited_workbook.save(path)
    return path


def test_user_sheet_with_names_lookups_and_arrays_is_evaluated(example_workbook, edited_path):
    cells = {
        **{"A1": "east", "B1": 10, "C1": 8, "A2": "west", "B2": 30, "C2": 4},
        "D1": "=SUMPRODUCT(B1:B2*C1:C2)",  # 200
        "D2": '=VLOOKUP("west",A:C,2,FALSE)+_xlfn.XLOOKUP("east",A1:A2,B1:B2)',  # 40
        "D3": ArrayFormula("D3", "=SUM(IF(B1:B2>20,C1:C2))"),  # 4
        "D4": "=IFERROR(1/0,6)",
        "XFD1048576": 50,
    }
    names = {"Nodes": "'Our sums'!$D$1:$D$4", "Spare": "'Our sums'!$XFD$1048576*2"}
    write_copy_with_user_sheet(example_workbook, edited_path, cells, "=sum(nodes)+SPARE+'our sums'!B1", names)
    assert_report_matches(edited_path, EXAMPLE_SCENARIO, {"hardware.gpus": 250 + 100 + 10})


def test_long_dependency_chain_is_evaluated(example_workbook, edited_path):
    cells = {f"A{row}": 0.125 for row in range(1, 4001)} | {f"B{row}": f"=B{row - 1}+A{row}" for row in range(2, 4001)}
    write_copy_with_user_sheet(example_workbook, edited_path, cells | {"B1": "=A1"}, "='Our sums'!B4000")
    assert_report_matches(edited_path, EXAMPLE_SCENARIO, {"hardware.gpus": 500})


@pytest.mark.parametrize(
    ("formula", "code", "expected_values"),
    [
        ("=request_hours/1000", "circular_reference", []),
        ("=IFERROR(request_hours/1000,512)", "circular_reference", []),
        ("=CLUSTERSIZE()", "unsupported_function", ["CLUSTERSIZE"]),
        ("=IFERROR(_xll.QUOTA(1),512)", "unsupported_function", ["QUOTA"]),
        ("=IFERROR(Table1,512)", "unknown_name", ["Table1"]),
        ("=IFERROR([1]Fleet!A1,512)", "external_reference", []),
        ("=IFERROR('[fleet.xlsx]Q3 fleet'!$A$1,512)", "external_reference", []),
        ("=IFERROR(SUM(Phases:Ledger!A1),512)", "unknown_name", ["Phases:Ledger"]),
        ('=IFERROR(INDIRECT("layers")*16,512)', "unsupported_function", ["INDIRECT"]),
        ("=RANDBETWEEN(500,600)", "unsupported_function", ["RANDBETWEEN"]),
        ("=phase_sequence_length/16", "implicit_intersection", []),
        ("=512+SUMPRODUCT(--ISNUMBER(phase_tokens))", "implicit_intersection", []),
        ("=IFERROR(Gone!A1,512)", "unknown_sheet", []),
        ("=#REF!*2", "deleted_reference", []),
        ("=1/0", "division_by_zero", []),
        ("=(512))", "invalid_syntax", []),
    ],
)
def test_unsupported_or_failing_formula_is_reported(example_workbook, edited_path, formula, code, expected_values):
    problem = get_workbook_problems(example_workbook.write_edited_copy(edited_path, {"gpus": formula}))[0]
    assert (problem.place, problem.code) == (example_workbook.format_address("gpus"), code)
    assert all(value in problem.message for value in expected_values)


@pytest.mark.parametrize(
    ("cells", "failing_coordinate", "code"),
    [
        ({"A1": "=IFERROR(B1,512)", "B1": "=MYSTERY(2)"}, "B1", "unsupported_function"),
        ({"A1": "=IFERROR(B1,512)", "B1": "=C1", "C1": "=B1"}, "C1", "circular_reference"),
        (
            {"A1": "=SUM(B:B)", "B1": ArrayFormula("B1:B2", "=C1:C2*2"), "B2": 500, "C1": 1, "C2": 2},
            "B1",
            "multi_cell_formula",
        ),
        (
            {"A1": "=B2", "B1": ArrayFormula("B1:B2", "=C1:C2*2"), "B2": 500, "C1": 1, "C2": 2},
            "B2",
            "multi_cell_formula",
        ),
    ],
    ids=["unknown function", "circular reference", "array", "stale part of an array"],
)
def test_failure_in_input_dependency_is_reported_at_failing_cell(
    example_workbook, edited_path, cells, failing_coordinate, code
):
    assert (f"Our sums!{failing_coordinate}", code) in get_errors(
        write_copy_with_user_sheet(example_workbook, edited_path, cells, "='Our sums'!A1")
    )


def test_failure_in_unreferenced_formula_is_only_a_warning(example_workbook, edited_path):
    cells = {"A1": "=SUM(A1:A5)", "B1": "=MYSTERY()", "C1": "=[1]Other!A1", "D1": "=D2", "D2": "=1/0", "E1": "=D1+D2"}
    warnings = get_message(
        assert_report_matches(write_copy_with_user_sheet(example_workbook, edited_path, cells), EXAMPLE_SCENARIO),
        "unused_formula_error",
    )
    assert [cell for cell in cells if contains_address(warnings, f"Our sums!{cell}")] == ["A1", "B1", "C1"]


def test_stale_cached_value_is_ignored_and_reported(example_workbook, edited_path):
    example_workbook.write_edited_copy(edited_path, {"gpus": "<f>layers*20</f><v>512</v>"}, is_raw_xml=True)
    message = get_message(
        assert_report_matches(edited_path, EXAMPLE_SCENARIO, {"hardware.gpus": 640}), "cached_value_mismatch"
    )
    assert contains_address(message, example_workbook.format_address("gpus")) and "512" in message and "640" in message


@pytest.mark.parametrize("content", [50_000, "=training_hours*0+50000"])
def test_overwritten_formula_is_used_and_reported(example_workbook, edited_path, content):
    results = run_report(example_workbook.write_edited_copy(edited_path, {"contingency_hours": content}))
    assert results["totals"]["request_hours"] == approx(284_133.0 + 50_000, abs=0.1)
    assert results["totals"]["status"] == "WARNINGS"
    assert get_reported_cells(results, "formula_overwritten") == [example_workbook.format_address("contingency_hours")]
    assert example_workbook.format_address("contingency_hours") in edited_path.with_suffix(".html").read_text(
        encoding="utf-8"
    )


def test_changed_constant_and_formula_replaced_by_its_value_are_reported(example_workbook, edited_path):
    changed_formula = example_workbook.get_cell(("phase_compute_hours", 0)).value.replace("3600", "3000")
    edits = {("phase_compute_hours", 0): changed_formula, "peak_tflops": 989.5}
    results = run_report(example_workbook.write_edited_copy(edited_path, edits))
    assert results["phases"][0]["gpu_hours"] == approx(184_745.5 * 1.2, abs=0.1)
    assert set(get_reported_cells(results, "formula_overwritten")) == set(map(example_workbook.format_address, edits))


def test_every_generated_formula_evaluates_as_user_formula(every_feature_workbook, edited_path):
    """A partial edit of a generated formula takes effect only if the rest of it can be evaluated too."""
    names = [name for name, symbol in MODEL.symbols.items() if isinstance(symbol.item, Formula)]
    edits = {
        name: f"=IF(TRUE,{every_feature_workbook.get_cell(name).value[1:]})"
        for name in names
        if name not in (FORMAT_SYMBOL, "can_watch", "watch_count") and not name.endswith("_strays")
    }
    results = run_report(every_feature_workbook.write_edited_copy(edited_path, edits))
    assert_same_totals(results["totals"], load_plan(EVERY_FEATURE_SCENARIO).totals)
    codes = get_codes(results)
    assert codes[: MAX_REPORTED_CELLS + 1] == ["formula_overwritten"] * MAX_REPORTED_CELLS + ["diagnostics_truncated"]
    assert "cached_value_mismatch" not in codes


def test_overwritten_peak_allows_speed_above_catalog_limit(example_workbook, edited_path):
    results = run_report(
        example_workbook.write_edited_copy(edited_path, {"peak_tflops": 4000, ("phase_own_speed", 0): 30_000})
    )
    assert results["phases"][0]["compute_hours"] == approx(4e12 / 30_000 / 3600)


def test_clearing_spare_row_formulas_preserves_request_hours(example_workbook, edited_path):
    results = run_report(
        example_workbook.write_edited_copy(edited_path, {("phase_gpu_hours", 6): None, ("phase_days", 6): None})
    )
    assert results["totals"]["request_hours"] == approx(example_workbook.get_value("request_hours"))


@pytest.mark.parametrize(
    ("cell", "content"),
    [
        (("phase_gpu_hours", 1), "about 25k"),
        (("phase_gpu_hours", 1), None),
        (("overhead_gpu_hours", 0), "#N/A"),
        (("phase_on", 1), None),
        ("request_hours", "TBD"),
        ("request_cost", None),
        ("request_end_date", 1e12),
        ("subtotal_hours", 0),
        ("tracking", "=TRUE"),
        ("plan_ok", "=FALSE"),
        ("peak_tflops", "=NOSUCH(1)"),
    ],
)
def test_invalid_override_is_reported_and_export_succeeds(example_workbook, edited_path, cell, content):
    code = "unsupported_function" if content == "=NOSUCH(1)" else "invalid_override"
    assert get_errors(example_workbook.write_edited_copy(edited_path, {cell: content}))[0] == (
        example_workbook.format_address(cell),
        code,
    )
    assert contains_address(
        parse_export_warnings(run_command("export", edited_path))["formula_overwritten"],
        example_workbook.format_address(cell),
    )


def test_overwriting_validity_conditions_does_not_bypass_validation(example_workbook, edited_path):
    example_workbook.write_edited_copy(edited_path, {"inputs_ok": "=TRUE", "plan_ok": "=TRUE", "goodput_high": 93})
    assert get_errors(edited_path)[0] == (example_workbook.format_address("goodput_high"), "invalid_value")


def test_write_workbook_rejects_plan_with_overwritten_formula(example_workbook, edited_path):
    plan = ledger.load(example_workbook.write_edited_copy(edited_path, {"contingency_hours": 50_000}))
    with pytest.raises(ledger.InputError) as error:
        plan.write_workbook(edited_path.with_stem("copy"))
    (problem,) = error.value.problems
    assert (problem.place, problem.code) == (
        example_workbook.format_address("contingency_hours"),
        "formula_overwritten",
    )
