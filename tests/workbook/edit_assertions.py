"""Assertions for the two valid outcomes of an edit in LibreOffice: correct results, or an error that names the cell."""

from datetime import date

from openpyxl.utils.datetime import to_excel
from pytest import approx

from tests.support import load_plan
from tests.workbook.workbook_files import KEY_TOTALS, assert_report_matches, contains_address, get_errors


def assert_matches_fresh_build(office, path, scenario, changes=None):
    """Assert that the document open in `office` matches a fresh build of `scenario` with `changes`.

    Also save the document to `path`, check the output of `report` on it, and return that output as JSON results.
    """
    plan = load_plan(scenario, changes)
    expected = {
        key: to_excel(date.fromisoformat(value)) if key.endswith("_date") and value else value
        for key, value in plan.totals.items()
        if value is not None and key != "status"
    }
    assert office.get_values(list(expected)) == approx(expected, rel=1e-9)
    results = plan.to_dict()
    band_hours = [value for value in office.get_column("band_subtotal_hours") if value != ""]
    assert band_hours == approx([row["subtotal_hours"] for row in results["mfu_bands"]], rel=1e-9)
    months = zip(office.get_column("month_cost"), office.get_column("month_in_plan"), strict=True)
    costs = [cost for cost, is_in_plan in months if is_in_plan == 1 and cost != ""]
    # If the calendar is too short, its last month aggregates all later months, so compare only the first 20.
    assert costs[:20] == approx([row["cost"] for row in results["months"] if row["cost"] is not None][:20], rel=1e-9)
    assert office.find_error_cells() == []
    office.save_document(path)
    return assert_report_matches(path, scenario, changes)


def assert_input_error_at(office, path, address):
    """Assert that the document open in `office`, and `report` on its copy saved at `path`, both reject `address`."""
    assert office["status"] == "CHECK INPUTS"
    assert set(office.get_values(KEY_TOTALS).values()) == {"check inputs"}
    assert contains_address(office["status_detail"], address), office["status_detail"]
    office.save_document(path)
    locations, codes = zip(*get_errors(path), strict=True)
    assert address in locations and "invalid_override" not in codes, (locations, codes)
