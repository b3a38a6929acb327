"""Shared fixtures, pytest hooks and the Hypothesis profile."""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.workbook import office as libreoffice

pytest.register_assert_rewrite("tests.support", "tests.workbook.workbook_files", "tests.workbook.edit_assertions")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking a plan takes minutes
)
settings.load_profile("seeded")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to an empty temporary directory, and return its path."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """Yield a LibreOffice instance shared by the session. Skip the test if LibreOffice is not installed."""
    if not libreoffice.is_installed():
        pytest.skip("needs LibreOffice Calc and python3-uno")
    instance = libreoffice.Office(tmp_path_factory.mktemp("office-profile"))
    yield instance
    instance.quit()


@pytest.hookimpl(tryfirst=True)  # before -m selects by marker
def pytest_collection_modifyitems(items):
    """Mark tests that use the `office` fixture as `libreoffice`, and all LibreOffice and browser tests as `slow`."""
    for item in items:
        if "office" in item.fixturenames:
            item.add_marker(pytest.mark.libreoffice)
        if item.get_closest_marker("libreoffice") or item.get_closest_marker("browser"):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed in CI, where LibreOffice and Chromium are installed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Tests may not skip in CI: {report.longrepr}"
    return report
