"""Constructs that Excel opens without repair but calculates or draws incorrectly. tests/excel covers repairs."""

import html
import re

import pytest


@pytest.fixture(scope="module", params=["every_feature_workbook", "logged_workbook"])
def workbook(request):
    return request.getfixturevalue(request.param)


def find_in_parts(workbook, pattern, part_prefix="xl/worksheets/sheet"):
    """Return the unescaped matches of `pattern` in parts whose names start with `part_prefix`; assert at least one."""
    texts = (text for name, text in workbook.parts.items() if name.startswith(part_prefix))
    matches = [html.unescape(match) for text in texts for match in re.findall(pattern, text, re.DOTALL)]
    assert matches
    return matches


def get_formulas(workbook):
    """Return the distinct formulas of all cells, data validations and conditional formats in `workbook`."""
    return set(find_in_parts(workbook, r"<(?:f|formula[12]?)>([^<]*)<"))


def get_formula_text_without_strings(workbook):
    return re.sub(r'"[^"]*"', '""', "\n".join(get_formulas(workbook)))


def test_formulas_use_no_locale_dependent_format_codes(workbook):
    assert not re.search(r"\bTEXT\(", get_formula_text_without_strings(workbook))


def test_lookups_do_not_use_free_text_keys(workbook):
    free_text_names = r"accelerator|sized_phase|currency|allocation_unit|\w*_name|phase_label|overhead_label|device_id"
    assert not re.search(
        rf"(MATCH|LOOKUP|COUNTIFS?|SUMIFS?)\(([^(),]*,)?({free_text_names})[,)]",
        get_formula_text_without_strings(workbook),
    )


def test_chart_axes_are_not_deleted(workbook):
    for axis in find_in_parts(workbook, r"<(?:cat|val)Ax>.*?</(?:cat|val)Ax>", "xl/charts/chart"):
        assert re.search(r'<delete val="(0|false)"', axis)
