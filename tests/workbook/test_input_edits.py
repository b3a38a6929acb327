"""Input edits in LibreOffice give correct results or an error that names the cell, in the workbook and in `report`."""

import re
from datetime import date

import pytest
from openpyxl.utils.datetime import to_excel
from pytest import approx

import ledger
from tests.support import EXAMPLE_SCENARIO, get_codes, get_message, load_plan, run_command
from tests.workbook.edit_assertions import assert_input_error_at, assert_matches_fresh_build
from tests.workbook.workbook_files import KEY_TOTALS, assert_same_totals, get_reported_cells, run_report

pytestmark = pytest.mark.slow


def to_serial_date(*year_month_day):
    return to_excel(date(*year_month_day))


def test_editing_core_inputs_matches_fresh_build(example_office, edited_path):
    cells = {"layers": 40, "ffn_width": 16384, "mfu_base": 0.37, "gpus": 768, "price_per_gpu_hour": 2.45}
    for name, value in (cells | {"start": to_serial_date(2027, 12, 20), "attention": "Causal"}).items():
        example_office.set_cell(name, 0, value)
    example_office.fill_row("phase", 0, tokens=5.5e12, sequence_length=4096)
    changes = {"model.layers": 40, "model.ffn_width": 16384, "mfu.base": 0.37, "hardware.gpus": 768}
    changes |= {"price.per_gpu_hour": 2.45, "start": "2027-12-20", "attention": "causal"}
    assert_matches_fresh_build(
        example_office,
        edited_path,
        EXAMPLE_SCENARIO,
        changes | {"phases.0.tokens": "5.5T", "phases.0.sequence_length": 4096},
    )


def test_adding_budget_deadline_and_commitment_matches_fresh_build(example_office, edited_path):
    limits = {"budget": 800_000, "deadline": to_serial_date(2027, 3, 20), "commitment_gpus": 256, "commitment_price": 2}
    for name, value in (
        limits | {"commitment_start": to_serial_date(2027, 2, 1), "commitment_end": to_serial_date(2027, 4, 30)}
    ).items():
        example_office.set_cell(name, 0, value)
    commitment = {"gpus": 256, "per_gpu_hour": 2, "start": "2027-02-01", "end": "2027-04-30"}
    expected_scenario = EXAMPLE_SCENARIO | {
        "limits": {"budget": 800_000, "deadline": "2027-03-20"},
        "commitment": commitment,
    }
    assert (
        assert_matches_fresh_build(example_office, edited_path, expected_scenario)["totals"]["gpus_for_deadline"] > 512
    )


def test_changing_accelerator_and_precision_updates_peak_and_warns(example_office, edited_path):
    example_office.set_cell("accelerator", 0, "B200")
    example_office.set_cell("precision", 0, "fp8")
    assert example_office.get_values(["peak_tflops", "node_size"]) == {"peak_tflops": 4500, "node_size": 8}
    results = assert_matches_fresh_build(
        example_office, edited_path, EXAMPLE_SCENARIO, {"hardware.accelerator": "b200", "hardware.precision": "fp8"}
    )
    assert example_office["status"] == "WARNINGS" and "h100-sxm" in get_message(results, "stated_hardware_mismatch")


def test_device_added_to_catalog_is_used_and_exported(example_office, edited_path):
    example_office.insert_row("device_id", 1)
    example_office.copy_row("device_id", 0, 1)
    example_office.fill_row("device", 1, id="next-gen", bf16=3000, node_size=4)
    example_office.set_cell("accelerator", 0, "next-gen")
    expected_scenario = EXAMPLE_SCENARIO | {"hardware": {"accelerator": "next-gen", "peak_tflops": 3000, "gpus": 512}}
    results = assert_matches_fresh_build(example_office, edited_path, expected_scenario)
    assert run_command("export", edited_path, "-o", edited_path.with_suffix(".yaml")).exit_code == 0
    assert_same_totals(ledger.load(edited_path.with_suffix(".yaml")).totals, results["totals"])


def test_precision_without_peak_is_rejected(example_office, edited_path):
    example_office.set_cell("precision", 0, "fp4")
    assert_input_error_at(example_office, edited_path, example_office.format_address("precision"))


def test_base_above_range_widens_it_and_base_below_range_rescales_it(example_office, edited_path):
    example_office.set_cell("mfu_base", 0, 0.5)
    example_office.set_cell("goodput_base", 0, 0.7)
    # The stated range, 75% to 93%, has its midpoint at 84%.
    changes = {"mfu.base": 0.5, "mfu.high": 0.5, "goodput": {"low": 0.7 * 75 / 84, "base": 0.7, "high": 0.7 * 93 / 84}}
    results = assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO, changes)
    range_codes = [code for code in get_codes(results) if code.endswith("_outside_range")]
    assert range_codes == ["mfu_outside_range", "goodput_outside_range"]
    # The base, the stated range, and the adjusted range.
    assert [re.findall(r"([\d.]+)%", get_message(results, code)) for code in range_codes] == [
        ["50", "33", "43", "33", "50"],
        ["70", "75", "93", "62.5", "77.5"],
    ]


def test_measured_speed_overrides_mfu(example_office, edited_path):
    example_office.fill_row("phase", 1, own_speed=1500)
    # FLOPs per token: 6 × 7,504,658,432 for weights, and 12 × 32 layers × 4,096 × 131,072 for attention.
    assert example_office.get_column("phase_mfu")[1] == approx(1500 * (45_027_950_592 + 206_158_430_208) / 989.5e12)
    assert_matches_fresh_build(
        example_office, edited_path, EXAMPLE_SCENARIO, {"phases.1.mfu": None, "phases.1.tokens_per_gpu_second": 1500}
    )


def test_inputs_accept_formulas_that_reference_user_sheet(example_office, edited_path):
    example_office.add_sheet("Our mix", {"A1": 3e12, "A2": 1.5e12, "A3": "=SUM(A1:A2)", "B1": "=request_hours/1000"})
    example_office.set_cell("phase_tokens", 0, "=$'Our mix'.A3")
    example_office.set_cell("gpus", 0, "=layers*20")
    example_office.set_cell("start", 0, "=DATE(2027;6;1)+14")
    changes = {"phases.0.tokens": "4.5T", "hardware.gpus": 640, "start": "2027-06-15"}
    assert (
        assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO, changes)["checks"]
        == load_plan(EXAMPLE_SCENARIO, changes).checks
    )


def test_overwritten_formula_is_used_and_reported(example_office, edited_path):
    example_office.set_cell("phase_gpu_hours", 0, 200_000)
    assert example_office["training_hours"] == approx(200_000 + 25_040.6 + 9_237.3, abs=0.1)
    example_office.save_document(edited_path)
    results = run_report(edited_path)
    assert {key: results["totals"][key] for key in KEY_TOTALS} == approx(
        example_office.get_values(KEY_TOTALS), rel=1e-9
    )
    assert get_reported_cells(results, "formula_overwritten") == [example_office.format_address("phase_gpu_hours")]


@pytest.mark.parametrize(
    ("name", "index", "content"),
    [("mfu_base", 0, 40), ("phase_tokens", 1, 2500), ("phase_tokens", 2, "200 zillion"), ("overhead_share", 0, None)],
)
def test_invalid_input_is_reported_at_its_cell(example_office, edited_path, name, index, content):
    example_office.set_cell(name, index, content)
    assert_input_error_at(example_office, edited_path, example_office.format_address(name, index))


def test_plan_longer_than_calendar_still_reconciles(example_office, edited_path):
    example_office.set_cell("gpus", 0, 4)
    results = assert_matches_fresh_build(example_office, edited_path, EXAMPLE_SCENARIO, {"hardware.gpus": 4})
    assert sum(example_office.get_column("month_gpu_hours")) == approx(example_office["request_hours"])
    assert sum(month["cost"] for month in results["months"]) == approx(example_office["request_cost"])
    assert "calendar_too_short" in get_codes(results)
