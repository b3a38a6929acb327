"""The two-page brief."""

import random
import re

import pytest

import ledger
from tests.properties.plans import generate_scenario
from tests.report.pages import THIRTY_PHASE_SCENARIO, Page, parse_amount
from tests.support import (
    EXAMPLE_SCENARIO,
    SCENARIO_PATHS,
    SIMPLE_SCENARIO,
    get_checks,
    load_plan,
    run_command,
    write_scenario,
)

pytestmark = pytest.mark.slow

SUFFIX_MULTIPLIERS = {"k": 1e3, "M": 1e6, "B": 1e9, "G": 1e9, "T": 1e12, "%": 0.01, "": 1}


def render_brief_page(plan, working_directory):
    return Page(plan.write_report(working_directory / "brief.html", brief=True).read_text(encoding="utf-8"))


def parse_quantity(text):
    digits, suffix = re.fullmatch(r"([\d,.]+)\s?(\D?)", text).groups()
    return parse_amount(digits) * SUFFIX_MULTIPLIERS[suffix]


@pytest.mark.parametrize("source", [*SCENARIO_PATHS, *random.Random(1).sample(range(500), 4)], ids=str)
def test_displayed_phase_factors_reproduce_gpu_hours_and_total(source, tmp_path):
    plan = load_plan(generate_scenario(source)) if isinstance(source, int) else ledger.load(source)
    page = Page(plan.write_report(tmp_path / "plan.html").read_text(encoding="utf-8"))
    _, *rows = next(table["rows"] for table in page.tables if table["caption"] == "From tokens to GPU-hours")
    runs = [row for row in rows if all(row)]
    for *_, tokens, flops, peak, mfu, goodput, hours in (map(parse_quantity, row[1:]) for row in runs):
        assert tokens * flops / (peak * 1e12) / mfu / goodput / 3600 == pytest.approx(hours, rel=0.002, abs=0.5)
    assert runs
    assert sum(parse_amount(row[-1]) for row in rows[:-1] or rows) == pytest.approx(
        parse_amount(rows[-1][-1]), abs=len(rows)
    )


def test_brief_has_all_request_sections_and_no_appendix(tmp_path):
    text = render_brief_page(load_plan(EXAMPLE_SCENARIO), tmp_path).text
    for expected in (
        "We request",
        "Subtotal",
        "From tokens to GPU-hours",
        "Timeline",
        "P80",
        "Where the speeds come from",
    ):
        assert expected in text
    assert "Appendix" not in text and "Chinchilla" not in text


def test_brief_includes_every_warning(tmp_path):
    plan = load_plan(SIMPLE_SCENARIO | {"goodput": "99.9%", "mfu": "90%", "price": 1, "limits": {"budget": 1000}})
    warnings = [check["message"] for check in get_checks(plan, "warning")]
    assert len(warnings) > 3
    text = render_brief_page(plan, tmp_path).text
    assert [warning for warning in warnings if warning not in text] == []


def test_brief_truncates_phase_table_to_largest_phases(tmp_path):
    rows = render_brief_page(load_plan(THIRTY_PHASE_SCENARIO), tmp_path).get_table("From tokens to GPU-hours")
    assert [name[-2:] for name in rows if name[-1].isdigit()] == ["24", "25", "26", "27", "28", "29"]
    assert "24 more phases" in rows


def test_brief_reports_monthly_actual_hours_without_cost(tmp_path):
    # The whole request, 82,654 GPU-hours, falls in March.
    actuals = {"months": [{"month": "2027-03", "gpu_hours": 90_000}]}
    text = render_brief_page(
        load_plan(SIMPLE_SCENARIO | {"start": "2027-03-01", "price": 2, "actuals": actuals}), tmp_path
    ).text
    assert "took 90,000 GPU-hours, which is 7,350 more" in text


def test_build_and_report_accept_brief_option(tmp_path):
    scenario = write_scenario(tmp_path / "plan.yaml", SIMPLE_SCENARIO)
    for command, has_appendix in [
        (("build", scenario, "-o", tmp_path, "--brief"), False),
        (("report", tmp_path / "plan.xlsx"), True),
        (("report", tmp_path / "plan.xlsx", "--brief"), False),
    ]:
        assert run_command(*command).exit_code == 0
        assert ("Appendix" in (tmp_path / "plan.html").read_text(encoding="utf-8")) is has_appendix
