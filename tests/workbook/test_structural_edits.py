"""Rows, columns and sheets filled, inserted, deleted and sorted in LibreOffice, and `report` on the saved file."""

import pytest
from openpyxl.utils import absolute_coordinate
from pytest import approx

import ledger
from tests.support import EXAMPLE_SCENARIO, load_plan, run_command
from tests.workbook.edit_assertions import assert_input_error_at, assert_matches_fresh_build
from tests.workbook.plans import with_appended_lines
from tests.workbook.workbook_files import assert_same_totals, get_errors, get_workbook_problems, parse_export_warnings

pytestmark = pytest.mark.slow

EXTRA_PHASE = {"name": "Code", "tokens": 3e11, "sequence_length": 16384}
EXTRA_OVERHEAD = {"name": "Red team", "kind": "evaluation", "share": 0.05}
EXTRA_LINES = {"phase": EXTRA_PHASE, "overhead": EXTRA_OVERHEAD}
parametrize_tables = pytest.mark.parametrize("table", ["phase", "overhead"])


def remove_example_lines(key, *indexes):
    """Return a copy of `EXAMPLE_SCENARIO` without the lines at the 0-based `indexes` of the list at `key`."""
    return EXAMPLE_SCENARIO | {key: [line for index, line in enumerate(EXAMPLE_SCENARIO[key]) if index not in indexes]}


def test_filling_eight_spare_rows_matches_fresh_build(example_office, edited_path):
    for index in range(3, 11):
        example_office.fill_row("phase", index, **EXTRA_PHASE)
        example_office.fill_row("overhead", index, **EXTRA_OVERHEAD)
    expected_scenario = with_appended_lines(
        with_appended_lines(EXAMPLE_SCENARIO, "phases", *[EXTRA_PHASE] * 8), "overheads", *[EXTRA_OVERHEAD] * 8
    )
    assert_matches_fresh_build(example_office, edited_path, expected_scenario)
    *lines, total = filter(None, example_office.get_column("entry_gpu_hours"))
    assert sum(lines) == approx(total) == example_office["request_hours"]


def test_excluded_lines_and_blank_rows_are_skipped(example_office, edited_path):
    example_office.fill_row("phase", 0, include="No")
    example_office.fill_row("overhead", 1, include="no")
    example_office.fill_row("phase", 7, **EXTRA_PHASE)
    assert_matches_fresh_build(
        example_office,
        edited_path,
        with_appended_lines(remove_example_lines("phases", 0), "phases", EXTRA_PHASE),
        {"overheads.1.include": "no"},
    )


@pytest.mark.parametrize("index", [0, 1])
def test_deleting_filled_row_and_last_spare_row_matches_fresh_build(example_office, edited_path, index):
    for name in ("phase_name", "overhead_name"):
        example_office.delete_row(name, index)
        example_office.delete_row(name, example_office.count_rows(name) - 1)
    assert_matches_fresh_build(
        example_office,
        edited_path,
        remove_example_lines("phases", index) | {"overheads": remove_example_lines("overheads", index)["overheads"]},
    )


def test_deleting_all_but_one_phase_matches_fresh_build(example_office, edited_path):
    for _ in range(example_office.count_rows("phase_name") - 1):
        example_office.delete_row("phase_name", 1)
    assert_matches_fresh_build(example_office, edited_path, remove_example_lines("phases", 1, 2))


def test_cleared_and_inserted_empty_rows_are_skipped(example_office, edited_path):
    example_office.clear_row("phase_name", 1)
    for name in ("phase_name", "overhead_name"):
        example_office.insert_row(name, 1)
        example_office.insert_row(name, 0)
    assert_matches_fresh_build(example_office, edited_path, remove_example_lines("phases", 1))


@pytest.mark.parametrize("last_column", ["source", "blamed"], ids=["visible columns", "working columns too"])
def test_sorting_tables_matches_fresh_build(example_office, edited_path, last_column):
    example_office.sort_rows("phase_name", f"phase_{last_column}")
    example_office.sort_rows("overhead_name", f"overhead_{last_column}")
    assert example_office.get_column("phase_name")[:3] == ["Annealing", "Long context", "Pre-training"]
    sorted_lines = {
        key: sorted(EXAMPLE_SCENARIO[key], key=lambda line: line["name"]) for key in ("phases", "overheads")
    }
    results = assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO | sorted_lines)
    assert [phase["name"] for phase in results["phases"]] == ["Annealing", "Long context", "Pre-training"]


def test_inserted_copy_of_row_is_counted(example_office, edited_path):
    for name in ("phase_name", "overhead_name"):
        example_office.insert_row(name, 1)
        example_office.copy_row(name, 0, 1)
    assert_matches_fresh_build(
        example_office,
        edited_path,
        EXAMPLE_SCENARIO | {key: [EXAMPLE_SCENARIO[key][0], *EXAMPLE_SCENARIO[key]] for key in ("phases", "overheads")},
    )


@parametrize_tables
@pytest.mark.parametrize("position", ["first", "between", "under the last"])
def test_row_without_formulas_is_reported(example_office, edited_path, table, position):
    index = {"first": -1, "between": 1, "under the last": example_office.count_rows(f"{table}_name")}[position]
    if position != "under the last":
        example_office.insert_row(f"{table}_name", max(0, index))
    example_office.fill_row(table, index, **EXTRA_LINES[table])
    assert_input_error_at(example_office, edited_path, example_office.format_address(f"{table}_name", index))
    expected_error = (
        example_office.format_address(f"{table}_name", index),
        "row_without_formulas" if position == "between" else "entry_outside_table",
    )
    assert expected_error in get_errors(edited_path, "report" if position == "between" else "export")


def test_export_includes_inserted_row_without_formulas(example_office, edited_path):
    example_office.insert_row("phase_name", 3)
    example_office.fill_row("phase", 3, **EXTRA_PHASE)
    example_office.save_document(edited_path)
    assert "workbook_totals_unavailable" in parse_export_warnings(
        run_command("export", edited_path, "-o", edited_path.with_suffix(".yaml"))
    )
    expected_scenario = with_appended_lines(EXAMPLE_SCENARIO, "phases", EXTRA_PHASE)
    assert_same_totals(ledger.load(edited_path.with_suffix(".yaml")).totals, load_plan(expected_scenario).totals)


def test_deleting_cell_from_one_column_invalidates_total(example_office):
    """The token counts below the deleted cell shift into the rows of other phases."""
    example_office.delete_cell("phase_tokens", 1)
    assert example_office["status"] != "OK" and not isinstance(example_office["request_hours"], float)


def test_column_shorter_than_table_is_rejected(example_workbook, edited_path):
    edited_workbook = example_workbook.load()
    (sheet, first_coordinate), (_, last_coordinate) = (
        example_workbook.get_address("phase_tokens"),
        example_workbook.get_address(("phase_tokens", -2)),
    )
    edited_workbook.defined_names[
        "phase_tokens"
    ].attr_text = f"{sheet}!{absolute_coordinate(f'{first_coordinate}:{last_coordinate}')}"
    edited_workbook.save(edited_path)
    for command in ("report", "export"):
        assert get_errors(edited_path, command) == [
            (example_workbook.format_address("phase_tokens"), "columns_misaligned")
        ]


def test_renamed_sheets_and_inserted_rows_and_columns_are_supported(example_office, edited_path):
    example_office.rename_sheet("phase_name", 'Bob\'s "2027" {phases}')
    example_office.rename_sheet("mfu_base", "Annahmen für Q3")
    example_office.rename_sheet("plan_ok", "A1")
    example_office.insert_row("mfu_base", 0)
    example_office.insert_column("mfu_base")
    example_office.insert_row("request_hours", 0)
    example_office.insert_column("phase_gpu_hours")
    example_office.set_cell("mfu_base", 0, 0.38)
    assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO, {"mfu.base": 0.38})
    example_office.set_cell("mfu_base", 0, 38)
    example_office.save_document(edited_path.with_stem("bad"))
    assert get_errors(edited_path.with_stem("bad")) == [(example_office.format_address("mfu_base"), "invalid_value")]


def test_empty_column_between_table_inputs_is_ignored(example_office, edited_path):
    example_office.insert_column("phase_tokens")
    assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO)


@pytest.mark.parametrize(
    "edit",
    [
        ("insert_row", "entry_name", 1),
        ("delete_row", "entry_name", 0),
        ("delete_row", "month_label", 1),
        ("delete_row", "check_label", 2),
        ("delete_sheet", "plan_ok"),
    ],
    ids=lambda edit: f"{edit[0]}-{edit[1]}",
)
def test_export_recovers_inputs_after_result_rows_change(example_office, edited_path, edit):
    sheet = example_office.format_address(edit[1]).partition("!")[0]
    example_office.set_cell("gpus", 0, "=2*320")
    getattr(example_office, edit[0])(*edit[1:])
    example_office.save_document(edited_path)
    problems = get_workbook_problems(edited_path)
    assert any(problem.place.startswith(f"{sheet}!") and "export" in problem.message for problem in problems)
    assert {problem.code for problem in problems} <= {"calculated_rows_changed", "named_cell_deleted"}
    assert "only_inputs_exported" in parse_export_warnings(
        run_command("export", edited_path, "-o", edited_path.with_suffix(".yaml"))
    )
    assert_same_totals(
        ledger.load(edited_path.with_suffix(".yaml")).totals, load_plan(EXAMPLE_SCENARIO, {"hardware.gpus": 640}).totals
    )


def test_export_recovers_inputs_after_result_cell_is_deleted(example_workbook, edited_path):
    """Uses openpyxl, because LibreOffice can crash when it saves after this deletion."""
    edited_workbook = example_workbook.load()
    edited_workbook.defined_names[
        "subtotal_hours"
    ].attr_text = f"{example_workbook.get_address('subtotal_hours')[0]}!#REF!"
    edited_workbook.save(edited_path)
    (problem,) = get_workbook_problems(edited_path)
    assert problem.place.startswith(example_workbook.get_address("subtotal_hours")[0] + "!B")
    assert problem.code == "named_cell_deleted" and "subtotal_hours" in problem.message
    assert run_command("export", edited_path, "-o", edited_path.with_suffix(".yaml")).exit_code == 0
    assert_same_totals(ledger.load(edited_path.with_suffix(".yaml")).totals, load_plan(EXAMPLE_SCENARIO).totals)


def test_deleted_input_is_rejected_and_not_read_as_blank(example_office, edited_path):
    address = example_office.format_address("kv_heads")
    example_office.delete_row("kv_heads", 0)
    assert not isinstance(example_office["request_hours"], float)
    example_office.save_document(edited_path)
    assert get_errors(edited_path) == get_errors(edited_path, "export") == [(address, "named_cell_deleted")]
