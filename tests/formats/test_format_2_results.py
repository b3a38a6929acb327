"""Edited format-2 workbooks must give the results and export the inputs that release 0.2.0 did.

2/edited/README.md lists the edits and the origin of expected.json. These tests use only the public interface, and
compare only the keys in expected.json, so a later format may add keys.
"""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from pytest import approx
from ruamel.yaml import YAML

import ledger
from tests.support import run_command

DIRECTORY = Path(__file__).with_name("2") / "edited"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))
BLOCKS = ("totals", "phases", "overheads", "models", "stages", "owners", "cases", "baseline", "commitment", "forecast")
PERIOD_KEYS = {"months": "month", "quarters": "quarter", "years": "year"}
SUFFIX_EXPONENTS = {"": 0, "%": -2, "M": 6, "B": 9, "T": 12}


def parse_scalar(value):
    """Convert a numeric string, such as `38%` or `2.5T`, to a float. Return any other `value` unchanged."""
    match = isinstance(value, str) and re.fullmatch(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)([%MBT]?)", value)
    return float(Decimal(match[1]).scaleb(SUFFIX_EXPONENTS[match[2]])) if match else value


def flatten_keys(node, path=()):
    """Map each dotted key under `node` to its value. A list of rows gives one list per key, padded with None."""
    if isinstance(node, dict):
        return {key: value for name, child in node.items() for key, value in flatten_keys(child, (*path, name)).items()}
    if isinstance(node, list):
        rows = [flatten_keys(row, path) for row in node]
        return {key: [row.get(key) for row in rows] for row in rows for key in row}
    return {".".join(path): parse_scalar(node)}


def wrap_numbers_in_approx(value, absolute_tolerance):
    """Wrap each number in `value` in `approx`. The numbers in expected.json have 10 significant digits."""
    if isinstance(value, list):
        return [wrap_numbers_in_approx(item, absolute_tolerance) for item in value]
    return approx(value, rel=1e-8, abs=absolute_tolerance) if isinstance(value, int | float) else value


def assert_matches(actual, expected, absolute_tolerance=1e-9):
    """Assert that `actual` has each dotted key of `expected`, with the expected value."""
    values = flatten_keys(actual)
    assert {key: values[key] for key in expected if key in values} == {
        key: wrap_numbers_in_approx(value, absolute_tolerance) for key, value in expected.items()
    }


@pytest.fixture(scope="module", params=EXPECTED)
def workbook(request):
    return DIRECTORY / request.param


@pytest.fixture(scope="module")
def expected(workbook):
    return EXPECTED[workbook.name]


@pytest.fixture(scope="module")
def plan(workbook):
    return ledger.load(workbook)


@pytest.fixture(scope="module")
def results(plan):
    return plan.to_dict()


def test_every_stored_workbook_has_expected_values():
    assert {path.name for path in DIRECTORY.glob("*.xlsx")} == set(EXPECTED)


@pytest.mark.parametrize("block", BLOCKS)
def test_result_block_matches_the_release(results, expected, block):
    if expected[block]:
        assert_matches(results[block], expected[block])
    else:
        assert results[block] == expected[block]


@pytest.mark.parametrize("table", PERIOD_KEYS)
def test_calendar_matches_the_release(results, expected, table):
    # Release 0.2.0 omits periods that only the baseline covers. That omission is not pinned.
    key = PERIOD_KEYS[table]
    rows = [row for row in results[table] if row["gpu_hours"] or row["cost"] or row[key] in expected[table][key]]
    assert_matches(rows, expected[table], absolute_tolerance=1e-3)  # format 2 rounds `baseline` to 4 decimals


def test_overwritten_cells_are_listed_by_their_stored_addresses(plan, expected):
    assert sorted(plan.overwritten) == sorted(expected["overwritten"])


def test_export_contains_every_input(workbook, expected):
    result = run_command("export", workbook)
    assert result.exit_code == 0, result.stderr
    assert_matches(YAML(typ="base").load(result.stdout), expected["scenario"])
    assert set(expected["overwritten"]) <= set(re.findall(r"\w+![A-Z]+\d+", result.stderr))
