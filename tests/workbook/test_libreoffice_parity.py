"""Every cached value of a built workbook matches a full recalculation in LibreOffice."""

import pytest

import ledger
from tests.support import SCENARIO_PATHS
from tests.workbook.plans import CUSTOM_DEVICE_SCENARIO
from tests.workbook.workbook_files import (
    WorkbookFile,
    accept_tied_label,
    assert_same_totals,
    build_workbook,
    is_same_value,
    read_cached_values,
    run_report,
)


def assert_matches_cached_values(office, workbook, path):
    """Assert that `office` reproduces the cached values of `workbook`. `path` receives the recalculated copy."""
    office.open_document(workbook.path_without_values)
    assert office.find_error_cells() == []
    office.save_document(path)
    cached_values, recalculated_values = read_cached_values(workbook.path), read_cached_values(path)
    assert len(cached_values) > 3000
    accept_tied_label(workbook, cached_values, recalculated_values)
    pairs = {
        address: (cached_values.get(address), recalculated_values.get(address))
        for address in cached_values.keys() | recalculated_values.keys()
    }
    assert {address: pair for address, pair in pairs.items() if not is_same_value(*pair)} == {}


@pytest.mark.parametrize("scenario_path", SCENARIO_PATHS, ids=lambda path: path.stem)
def test_libreoffice_matches_shipped_scenario(office, scenario_path, tmp_path, edited_path):
    assert_matches_cached_values(
        office, WorkbookFile(ledger.load(scenario_path).write_workbook(tmp_path / "built.xlsx")), edited_path
    )


@pytest.mark.parametrize("fixture_name", ["every_feature_workbook", "logged_workbook"])
def test_libreoffice_matches_tracking_workbook_and_preserves_its_report(office, fixture_name, request, edited_path):
    workbook = request.getfixturevalue(fixture_name)
    assert workbook.get_value("tracking") is True
    assert_matches_cached_values(office, workbook, edited_path)
    before, after = ledger.load(workbook.path).to_dict(), run_report(edited_path)
    assert_same_totals(after["totals"], before["totals"])
    assert after["checks"] == before["checks"]


def test_libreoffice_matches_plan_without_ranges_price_date_or_shape(office, tmp_path, edited_path):
    assert_matches_cached_values(office, build_workbook(CUSTOM_DEVICE_SCENARIO, tmp_path / "built.xlsx"), edited_path)
