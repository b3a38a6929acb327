"""Fixtures for the workbook tests: prebuilt workbooks, and LibreOffice with one of them open."""

import pytest

import ledger
from tests.support import EXAMPLE_SCENARIO, ROOT, load_plan
from tests.workbook.plans import EVERY_FEATURE_SCENARIO, LOGGED_SCENARIO
from tests.workbook.workbook_files import WorkbookFile, build_workbook


@pytest.fixture(scope="session")
def example_workbook(tmp_path_factory):
    return build_workbook(EXAMPLE_SCENARIO, tmp_path_factory.mktemp("example") / "example.xlsx")


@pytest.fixture(scope="session")
def every_feature_workbook(tmp_path_factory):
    return build_workbook(EVERY_FEATURE_SCENARIO, tmp_path_factory.mktemp("every-feature") / "every-feature.xlsx")


@pytest.fixture(scope="session")
def logged_workbook(tmp_path_factory):
    """Return a workbook whose actuals come from a forecast on a training log."""
    plan = ledger.forecast(load_plan(LOGGED_SCENARIO), ROOT / "tests/importers/logs/data/two_phase_run.csv")
    return WorkbookFile(plan.write_workbook(tmp_path_factory.mktemp("logged") / "logged.xlsx"))


@pytest.fixture
def example_office(office, example_workbook):
    """Return the `office` client with `example_workbook` open and recalculated."""
    office.open_document(example_workbook.path_without_values)
    return office


@pytest.fixture
def edited_path(tmp_path):
    """Return the path at which a test saves its edited workbook."""
    return tmp_path / "edited.xlsx"
