"""Edits in LibreOffice to a plan whose MFU and goodput are `typical`."""

import pytest

from tests.support import EXAMPLE_SCENARIO
from tests.workbook.edit_assertions import assert_input_error_at, assert_matches_fresh_build
from tests.workbook.test_libreoffice_parity import assert_matches_cached_values
from tests.workbook.workbook_files import build_workbook

pytestmark = pytest.mark.slow

TYPICAL_SCENARIO = EXAMPLE_SCENARIO | {
    "mfu": "typical",
    "goodput": "typical",
    "limits": {"deadline": "2027-03-20"},
    "contingency": "P80",
}


@pytest.fixture(scope="module")
def typical_workbook(tmp_path_factory):
    return build_workbook(TYPICAL_SCENARIO, tmp_path_factory.mktemp("typical") / "typical.xlsx")


@pytest.fixture
def typical_office(office, typical_workbook):
    office.open_document(typical_workbook.path_without_values)
    return office


def test_libreoffice_matches_cached_values(office, typical_workbook, edited_path):
    assert_matches_cached_values(office, typical_workbook, edited_path)


def test_typical_speeds_track_hardware_and_settings(typical_office, edited_path):
    for name, value in {"accelerator": "b200", "precision": "fp8", "gpus": 16_384, "typical_fp8": 1.2}.items():
        typical_office.set_cell(name, 0, value)
    changes = {"hardware.accelerator": "b200", "hardware.precision": "fp8", "hardware.gpus": 16_384}
    assert_matches_fresh_build(typical_office, edited_path, TYPICAL_SCENARIO, changes | {"settings.typical_fp8": 1.2})


def test_lower_number_replacing_typical_keeps_range_and_raises_request(typical_office, edited_path):
    original_hours = typical_office["request_hours"]
    typical_office.set_cell("mfu_base", 0, 0.36)
    typical_office.set_cell("goodput_base", 0, 0.79)
    assert typical_office["request_hours"] > original_hours
    assert_matches_fresh_build(typical_office, edited_path, TYPICAL_SCENARIO, {"mfu": "36%", "goodput": "79%"})


def test_typical_replacing_number_matches_fresh_build(example_office, edited_path):
    example_office.set_cell("mfu_base", 0, "Typical")
    example_office.set_cell("goodput_base", 0, "typical")
    assert_matches_fresh_build(
        example_office, edited_path, EXAMPLE_SCENARIO, {"mfu.base": "typical", "goodput.base": "typical"}
    )


def test_unknown_keyword_is_reported(typical_office, typical_workbook, edited_path):
    typical_office.set_cell("mfu_base", 0, "usual")
    assert_input_error_at(typical_office, edited_path, typical_workbook.format_address("mfu_base"))
