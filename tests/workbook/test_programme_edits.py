"""Edits to a programme in LibreOffice, and the rows and columns that are collapsed in a single-model plan."""

from datetime import date

import pytest
from openpyxl.utils.datetime import to_excel

from tests.support import EXAMPLE_SCENARIO, PROGRAMME_SCENARIO
from tests.workbook.edit_assertions import assert_input_error_at, assert_matches_fresh_build
from tests.workbook.plans import with_appended_lines
from tests.workbook.test_libreoffice_parity import assert_matches_cached_values
from tests.workbook.workbook_files import build_workbook

pytestmark = pytest.mark.slow

LIMITED_SCENARIO = PROGRAMME_SCENARIO | {
    "price": 3,
    "commitment": {"gpus": 200, "per_gpu_hour": 2, "start": "2027-03-01", "end": "2027-05-05"},
    "limits": {"budget": 1_300_000, "gpu_hours": 280_000, "phase": "all", "deadline": "2027-05-31"},
    "actuals": {"date": "2027-04-22", "tokens_done": "1T", "gpu_hours": 50_000},
}
RL_WORKLOAD = {
    "steps": 300,
    "samples_per_step": 512,
    "prompt_length": 300,
    "response_length": 900,
    "max_response_length": 4000,
}


@pytest.fixture(scope="module")
def programme_workbook(tmp_path_factory):
    return build_workbook(LIMITED_SCENARIO, tmp_path_factory.mktemp("programme") / "programme.xlsx")


@pytest.fixture
def programme_office(office, programme_workbook):
    office.open_document(programme_workbook.path_without_values)
    return office


def test_libreoffice_matches_cached_values(office, programme_workbook, edited_path):
    assert_matches_cached_values(office, programme_workbook, edited_path)


def test_editing_second_model_rl_phase_and_stage_start_matches_fresh_build(programme_office, edited_path):
    programme_office.fill_row("other_model", 0, layers=24)
    programme_office.fill_row("phase", 4, steps=2500, max_response_length=32768)
    programme_office.fill_row("stage", 1, start=to_excel(date(2027, 4, 8)))
    changes = {"models.small.layers": 24, "phases.rl.steps": 2500, "phases.rl.max_response_length": "32k"}
    assert_matches_fresh_build(
        programme_office, edited_path, LIMITED_SCENARIO, changes | {"stages.1.start": "2027-04-08"}
    )


def test_adding_model_stage_and_lines_matches_fresh_build(programme_office, edited_path):
    shape = {
        "layers": 12,
        "width": 1024,
        "ffn_width": 4096,
        "vocab": 50000,
    }
    lora_phase = {
        "name": "Adapters",
        "stage": "Release",
        "model": "tiny",
        "method": "lora",
        "tokens": 1e11,
        "sequence_length": 2048,
    }
    rl_overhead = {
        "name": "Trial",
        "kind": "other",
        "stage": "release",
        "method": "rl",
        "runs": 3,
        "gpus": 200,
    } | RL_WORKLOAD
    programme_office.fill_row("other_model", 3, name="tiny", **shape)
    programme_office.fill_row("stage", 4, name="Release")
    programme_office.fill_row("phase", 7, **lora_phase)
    programme_office.fill_row("overhead", 2, **rl_overhead)
    scenario = LIMITED_SCENARIO
    for key, line in {"models": shape | {"name": "tiny"}, "stages": {"name": "Release"}, "phases": lora_phase}.items():
        scenario = with_appended_lines(scenario, key, line)
    assert_matches_fresh_build(programme_office, edited_path, with_appended_lines(scenario, "overheads", rl_overhead))


def test_remeasured_step_time_is_not_rescaled(office, tmp_path, edited_path):
    timed_scenario = PROGRAMME_SCENARIO | {
        "phases": [PROGRAMME_SCENARIO["phases"][-1] | {"step_time": 300}],
        "price": 2,
    }
    office.open_document(build_workbook(timed_scenario, tmp_path / "timed.xlsx").path_without_values)
    office.fill_row("phase", 0, gpus=256)
    assert_matches_fresh_build(office, edited_path, timed_scenario, {"phases.0.gpus": 256})
    office.fill_row("phase", 0, step_time=170)
    assert office.get_column("phase_gpu_hours")[0] == pytest.approx(1000 * 170 * 256 / 3600 / 0.84)


def test_filling_collapsed_cells_converts_plan_to_programme(example_office, edited_path):
    example_office.fill_row("stage", 0, name="All")
    for row_index in range(3):
        example_office.fill_row("phase", row_index, stage="All")
        example_office.fill_row("overhead", row_index, stage="All")
    example_office.fill_row("phase", 2, method="dpo")
    example_office.set_cell("hours_cap", 0, 300_000)
    changes = {f"{key}.{row_index}.stage": "All" for key in ("phases", "overheads") for row_index in range(3)}
    changes |= {"stages": [{"name": "All"}], "phases.2.method": "dpo", "limits.gpu_hours": 300_000}
    assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO, changes)


@pytest.mark.parametrize(
    ("cell", "content", "reported_cell"),
    [
        (("phase_model", 1), "smal*", None),
        (("phase_stage", 2), "Later", None),
        (("phase_teacher", 1), None, None),
        (("phase_steps", 4), None, None),
        (("other_model_name", 1), "huge", ("phase_teacher", 1)),
        (("other_model_width", 0), -1, None),
        (("stage_end", 0), "soon", None),
    ],
)
def test_invalid_programme_cell_is_reported(
    programme_office, programme_workbook, edited_path, cell, content, reported_cell
):
    programme_office.set_cell(*cell, content)
    assert_input_error_at(programme_office, edited_path, programme_workbook.format_address(reported_cell or cell))


def is_collapsed(workbook, name):
    """Return whether the first cell of range `name` is in a hidden row or column."""
    cell = workbook.get_cell(name)
    hidden_dimensions = [dimension for dimension in cell.parent.column_dimensions.values() if dimension.hidden]
    is_column_hidden = any(dimension.min <= cell.column <= dimension.max for dimension in hidden_dimensions)
    return cell.parent.row_dimensions[cell.row].hidden or is_column_hidden


def test_unused_rows_and_columns_are_collapsed(example_workbook, programme_workbook):
    programme_names = [
        "phase_stage",
        "phase_model",
        "phase_method",
        "phase_steps",
        "overhead_flat_hours",
        "stage_name",
        "hours_cap",
    ]
    assert [
        name for name in [*programme_names, "by_model_name", "actual_model"] if not is_collapsed(example_workbook, name)
    ] == []
    assert [name for name in programme_names if is_collapsed(programme_workbook, name)] == []
    assert is_collapsed(programme_workbook, "overhead_steps") and not is_collapsed(example_workbook, "phase_own_speed")
    assert [workbook.formulas.sheetnames.index("Models") for workbook in (programme_workbook, example_workbook)] == [
        3,
        12,
    ]
    assert len(programme_workbook.formulas.sheetnames) == 15
