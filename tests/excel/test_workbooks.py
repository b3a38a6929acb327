"""Every kind of workbook opens in Excel without repair, and shows its results."""

import re

import pytest

from tests.excel.package import Package, parse_range
from tests.excel.violations import find_violations
from tests.excel.workbooks import PLAN_LOADERS
from tests.excel.worksheets import MAIN
from tests.workbook.workbook_files import read_parts

QUICK_KINDS = ("company-budget", "long-calendar", "20-cases")
MINIMUM_MONTH_COUNTS = {"long-calendar": 30, "every-limit": 240}


@pytest.fixture(
    scope="module",
    params=[pytest.param(kind, marks=() if kind in QUICK_KINDS else pytest.mark.slow) for kind in PLAN_LOADERS],
)
def workbook(request, tmp_path_factory):
    """The plan, and the parts of its workbook."""
    plan = PLAN_LOADERS[request.param]()
    assert len(plan.to_dict()["months"]) >= MINIMUM_MONTH_COUNTS.get(request.param, 0)
    return plan, read_parts(plan.write_workbook(tmp_path_factory.mktemp("excel") / "plan.xlsx"))


def test_excel_has_nothing_to_repair(workbook):
    _, parts = workbook
    assert find_violations(parts) == []


def test_results_are_in_visible_columns_and_cases_are_printed(workbook):
    plan, parts = workbook
    package = Package({path: re.sub("<sheetData>.*</sheetData>", "", text, flags=re.S) for path, text in parts.items()})
    hidden_columns = {
        (sheet_name, column)
        for number, sheet_name in enumerate(package.sheet_names, 1)
        for element in package.trees[f"xl/worksheets/sheet{number}.xml"].iterfind(f"{MAIN}cols/*[@hidden='1']")
        for column in range(int(element.get("min")), int(element.get("max")) + 1)
    }
    references = {(element.get("name"), element.get("localSheetId")): element.text for element in package.defined_names}

    def get_columns(name, sheet_index=None):
        sheet_name, _, address = references[name, sheet_index].partition("!")
        first_column, _, last_column, _ = parse_range(address)
        return {(sheet_name.strip("'"), column) for column in range(first_column, last_column + 1)}

    model = plan.results.model
    working_names = {table.qualify_name(step.name) for table in model.tables.values() for step in table.working_columns}
    result_names = [name for name in model.symbols if model[name].formulas and name not in working_names]
    # A list that the plan leaves empty is collapsed as a whole, with its results.
    empty_lists = [
        table for table in model.input_tables if table.visible_with and not plan.results.get_rows(table.name)
    ]
    assert {"month_amount", "side_amount", "request_hours"} <= set(result_names) and hidden_columns
    assert [
        name for name in result_names if get_columns(name) & hidden_columns and model[name].table not in empty_lists
    ] == []
    assert get_columns("side_amount") <= get_columns("_xlnm.Print_Area", str(package.sheet_names.index("Cases")))
