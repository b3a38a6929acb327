"""User-supplied text remains literal text through `build`, LibreOffice, `report` and `export`."""

import pytest

import ledger
from tests.support import SIMPLE_SCENARIO, load_plan, run_command
from tests.workbook.workbook_files import assert_same_totals, build_workbook, run_report

pytestmark = pytest.mark.slow

SPECIAL_TEXTS = [
    *("=cmd|'/c calc'!A1", "+1", "-2", "@SUM(A1)", "#N/A", "TRUE", "1e3", "2027-01-01", "no", "null"),
    *('"quoted" & <b>bold</b>', "'single", "*", "Ph?se~", ">0", "{tokens} [a:b] #c", "事前学習", "تدريب", "🚀 Zoë"),
]


def make_named_scenario(names):
    """Return a scenario with one phase and one overhead for each of `names`, which also fill other text fields."""
    phases = [{"name": name, "tokens": 1e11 * (index + 1), "sequence_length": 4096} for index, name in enumerate(names)]
    return SIMPLE_SCENARIO | {
        "name": names[0],
        "purpose": names[1],
        "price": {"per_gpu_hour": 2, "note": names[0]},
        "phases": [phase | {"note": phase["name"]} for phase in phases],
        "overheads": [{"name": name, "share": "1%"} for name in names],
        "limits": {"budget": "9M", "phase": names[12]},
    }


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    return build_workbook(make_named_scenario(SPECIAL_TEXTS), tmp_path_factory.mktemp("text") / "text.xlsx")


def test_special_text_is_stored_in_string_cells(workbook):
    for name in ("phase_name", "phase_note", "overhead_name"):
        cells = [workbook.get_cell((name, index)) for index in range(len(SPECIAL_TEXTS))]
        assert [(cell.data_type, cell.value) for cell in cells] == [("s", text) for text in SPECIAL_TEXTS]
    assert [workbook.get_value(("entry_name", index)) for index in range(len(SPECIAL_TEXTS))] == SPECIAL_TEXTS


def test_special_text_preserves_totals_and_round_trips(office, workbook, edited_path):
    office.open_document(workbook.path_without_values)
    assert office.find_error_cells() == [] and office.get_column("entry_name")[: len(SPECIAL_TEXTS)] == SPECIAL_TEXTS
    office.save_document(edited_path)
    results = run_report(edited_path)
    assert_same_totals(
        results["totals"],
        load_plan(make_named_scenario([f"Line {index}" for index in range(len(SPECIAL_TEXTS))])).totals,
    )
    assert office["affordable_tokens"] == results["totals"]["affordable_tokens"]
    assert [phase["name"] for phase in results["phases"]] == SPECIAL_TEXTS
    assert "<b>bold" not in edited_path.with_suffix(".html").read_text(encoding="utf-8")
    assert run_command("export", edited_path, "-o", edited_path.with_suffix(".yaml")).exit_code == 0
    assert ledger.load(edited_path.with_suffix(".yaml")).inputs["phase_note"] == SPECIAL_TEXTS


def test_control_characters_are_removed_from_cells_and_terminal_output(edited_path):
    workbook = build_workbook(SIMPLE_SCENARIO | {"name": "Red\x1b[31m\x00alert\x07"}, edited_path)
    assert workbook.get_value("plan_name").split() == ["Red", "[31m", "alert"]
    copy_path = workbook.write_edited_copy(edited_path.with_stem("typed"), {("phase_name", 0): "Red\x9b31m"})
    for command in ("report", "export"):
        output = run_command(command, copy_path).stdout
        assert "31m" in output and "\x9b" not in output
