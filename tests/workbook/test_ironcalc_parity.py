"""Every cached value of a built workbook matches IronCalc, which, like Excel, distinguishes TRUE from 1."""

import re

import ironcalc
import pytest

import ledger
from tests.support import SCENARIO_PATHS
from tests.workbook.workbook_files import (
    WorkbookFile,
    accept_tied_label,
    is_same_value,
    read_cached_values,
    write_parts,
)

pytestmark = pytest.mark.slow


def write_copy_with_countif_ranges(workbook, path):
    """Write `workbook` to `path` without cached values, expanding single-cell COUNTIF arguments to ranges (A1:A1).

    Excel treats a single cell there as a range, but IronCalc rejects it.
    """
    addresses_by_name = dict(re.findall(r'<definedName name="(\w+)">([^<]+)', workbook.parts["xl/workbook.xml"]))

    def as_range(match):
        address = addresses_by_name.get(match[0], match[0])
        return address if ":" in address else f"{address}:{address.rpartition('!')[2]}"

    parts_without_values = WorkbookFile(workbook.path_without_values).parts
    return write_parts(
        path,
        {
            name: re.sub(r"(?<=COUNTIF\()[\w$!]+(?=,)", as_range, parts_without_values[name])
            for name in parts_without_values
        },
    )


def assert_matches_cached_values(workbook, path):
    """Assert that IronCalc reproduces the cached values of `workbook`. `path` receives the copy that it loads."""
    engine = ironcalc.load_from_xlsx(str(write_copy_with_countif_ranges(workbook, path)), "en", "UTC", "en")
    engine.evaluate()
    sheets = [sheet["name"] for sheet in engine.get_worksheets_properties()]
    recalculated_values = {
        f"{sheets[sheet]}!{ironcalc.column_name_from_number(column)}{row}": value
        for sheet, row, column in engine.get_all_cells()
        if (value := engine.get_cell_value(sheet, row, column)) not in (None, "")
    }
    cached_values = read_cached_values(workbook.path)
    assert len(cached_values) > 3000
    accept_tied_label(workbook, cached_values, recalculated_values)
    # IronCalc lacks ISFORMULA over a range. The workbook detects that and disables its count of overwritten cells.
    unsupported_addresses = {
        address
        for address in cached_values
        if cached_values[address] is True and recalculated_values.get(address) is False
    }
    assert unsupported_addresses == {
        f"{workbook.get_cell('can_watch').parent.title}!{workbook.get_cell('can_watch').coordinate}"
    }
    pairs = {
        address: (cached_values.get(address), recalculated_values.get(address))
        for address in (cached_values.keys() | recalculated_values.keys()) - unsupported_addresses
    }
    assert [pair for pair in pairs.values() if not is_same_value(*pair) or (pair[0] is True) != (pair[1] is True)] == [
        ("OK", "n/a")
    ]


@pytest.mark.parametrize("scenario_path", SCENARIO_PATHS, ids=lambda path: path.stem)
def test_ironcalc_matches_shipped_scenario(scenario_path, tmp_path, edited_path):
    assert_matches_cached_values(
        WorkbookFile(ledger.load(scenario_path).write_workbook(tmp_path / "built.xlsx")), edited_path
    )


@pytest.mark.parametrize("fixture_name", ["every_feature_workbook", "logged_workbook"])
def test_ironcalc_matches_every_feature_and_forecast_workbooks(fixture_name, request, edited_path):
    assert_matches_cached_values(request.getfixturevalue(fixture_name), edited_path)
