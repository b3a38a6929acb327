"""Laws 1, 4 and 6 of docs/method.md, tested by editing cells in LibreOffice."""

import re

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import CHECK_INDEX_BY_CODE, contains_values
from tests.properties.plans import generate_scenario
from tests.properties.test_throughput_transfer import COMPANY_PATH, STALE_SPEED_CODE, with_measured_phase
from tests.support import get_message, load_plan, run_command
from tests.workbook.workbook_files import WorkbookFile, build_workbook, run_report


@pytest.fixture(scope="module")
def company_workbook(tmp_path_factory):
    return WorkbookFile(ledger.load(COMPANY_PATH).write_workbook(tmp_path_factory.mktemp("company") / "company.xlsx"))


@pytest.fixture(params=[1, 2, 7, 9])
def opened_scenario(request, office, tmp_path):
    """Return a random scenario whose workbook is open in `office`."""
    scenario = with_measured_phase(generate_scenario(request.param))
    office.open_document(build_workbook(scenario, tmp_path / "plan.xlsx").path_without_values)
    return scenario


def get_check_message(office, code):
    """Return the message in the row of the check with `code`, which is empty while the check passes."""
    return office.get_column("check_message")[CHECK_INDEX_BY_CODE[code]]


def test_request_hours_is_monotonic_in_speed_and_goodput(office, opened_scenario):
    names = [
        f"{name}_{part}"
        for name in ("mfu", "goodput", "speed_achieved", "goodput_achieved", "mfu_of_typical", "goodput_of_ceiling")
        for part in ("low", "base")
    ]
    cells = [(name, 0) for name in names]
    cells += [
        (name, row_index)
        for name in ("phase_own_mfu", "phase_own_speed", "phase_own_goodput")
        for row_index in range(5)
    ]
    before, tested_count = office["request_hours"], 0
    for name, row_index in cells:
        if (value := office.get_column(name)[row_index]) and value != "typical":
            for factor in (0.97, 0.7):
                office.set_cell(name, row_index, value * factor)
                assert office["request_hours"] >= before * (1 - 1e-9), (name, row_index, factor)
            office.set_cell(name, row_index, value)
            tested_count += 1
    assert tested_count >= 5


def test_editing_model_shape_preserves_mfus(office, opened_scenario, tmp_path):
    def list_measured_mfus():
        lines = zip(office.get_column("phase_training_mfu"), office.get_column("phase_speed_from"), strict=True)
        return [mfu for mfu, source in lines if opened_scenario["mfu"] != "typical" or source != "MFU"]

    before = list_measured_mfus()
    office.set_cell("layers", 0, 64)
    assert list_measured_mfus() == approx(before) and get_check_message(office, STALE_SPEED_CODE)
    assert office["request_hours"] == approx(load_plan(opened_scenario, {"model.layers": 64}).totals["request_hours"])
    office.save_document(tmp_path / "edited.xlsx")
    assert run_command("export", tmp_path / "edited.xlsx", "-o", tmp_path / "edited.yaml").exit_code == 0
    assert ledger.load(tmp_path / "edited.yaml").totals["request_hours"] == approx(office["request_hours"])


def test_changing_accelerator_transfers_speed_until_remeasured(office, company_workbook):
    office.open_document(company_workbook.path_without_values)
    training_hours = office["training_hours"]
    for name in ("accelerator", "stated_accelerator"):
        office.set_cell(name, 0, "h100-sxm")
    assert office["training_hours"] == approx(training_hours * 2250 / 989.5)
    assert office["status"] == "WARNINGS" and get_check_message(office, STALE_SPEED_CODE)
    for row_index, speed in enumerate((950, 740)):
        office.fill_row("benchmark", row_index, speed=speed, measured_on_accelerator="h100-sxm")
    assert office["training_hours"] == approx(training_hours * 2) and not get_check_message(office, STALE_SPEED_CODE)


def test_speed_measured_on_edited_model_transfers_from_that_model(office, company_workbook):
    office.open_document(company_workbook.path_without_values)
    office.set_cell("layers", 0, 90)
    current_model = office.get_values(
        [f"model_now_{name}" for name in ("name", "weight_flops", "global_flops", "local_flops", "window", "kind")]
    )
    office.fill_row(
        "measured_model", 1, **{name.removeprefix("model_now_"): value for name, value in current_model.items()}
    )
    for row_index, speed in enumerate((1690, 1320)):
        office.fill_row("benchmark", row_index, speed=speed, measured_on_model=current_model["model_now_name"])
    assert office.get_column("phase_speed")[0] == approx(1690) and not get_check_message(office, STALE_SPEED_CODE)
    mfu = office.get_column("phase_mfu")[0]
    office.set_cell("layers", 0, 120)
    assert office.get_column("phase_mfu")[0] == approx(mfu) and get_check_message(office, STALE_SPEED_CODE)


@pytest.mark.parametrize("name", ["contingency_hours", "phase_gpu_hours", "overhead_gpu_hours", "peak_tflops"])
def test_replacing_formula_upstream_of_request_is_detected(office, company_workbook, name):
    office.open_document(company_workbook.path_without_values)
    office.set_cell(name, 0, f"={office[name]}*1.02")
    assert office["status"] != "OK"
    assert contains_values(get_check_message(office, "formula_overwritten"), company_workbook.get_address(name)[0])


def test_speed_entered_after_build_uses_build_time_measurement_context(office, company_workbook):
    office.open_document(company_workbook.path_without_values)
    office.fill_row("phase", 0, own_speed=2000)
    office.set_cell("accelerator", 0, "h100-sxm")
    assert office.get_column("phase_speed")[0] == approx(2000 * 989.5 / 2250)


@pytest.mark.parametrize(
    "name", ["phase_gpu_hours", "overhead_gpu_hours", "subtotal_hours", "weight_flops", "slow_hours", "rung_cost"]
)
@pytest.mark.parametrize("content", ["its value", None])
def test_overwritten_or_cleared_formula_is_reported_with_its_sheet(office, company_workbook, name, content):
    office.open_document(company_workbook.path_without_values)
    assert office["status"] == "OK"
    office.set_cell(name, 0, content and office[name])
    assert office["status"] != "OK"
    assert contains_values(get_check_message(office, "formula_overwritten"), company_workbook.get_address(name)[0])


def test_phases_pasted_as_values_set_status_to_warnings(office, company_workbook, tmp_path):
    office.open_document(company_workbook.path_without_values)
    office.paste_as_values("phase_name", "phase_source")
    office.fill_row("phase", 0, tokens=5.5e12)
    message = get_check_message(office, "formula_overwritten")
    assert office["status"] == "WARNINGS" and contains_values(message, "Phases") and message in office["status_detail"]
    office.save_document(tmp_path / "pasted.xlsx")
    assert re.search(r"Phases![A-Z]+\d+", get_message(run_report(tmp_path / "pasted.xlsx"), "formula_overwritten"))


def test_ledger_lines_sum_to_request_after_edits(office, opened_scenario):
    for name, value in {"price_per_gpu_hour": 2.5, "gpus": 300, "goodput_base": 0.7}.items():
        office.set_cell(name, 0, value)
    office.fill_row("cost", 2, name="People", amount=250_000)
    for amount, column in (("hours", "entry_gpu_hours"), ("cost", "entry_cost")):
        *lines, total = (value for value in office.get_column(column) if value != "")
        assert [sum(lines), total] == approx([office[f"request_{amount}"]] * 2)
