"""Schedule lines, months, quarters and years, compared with the oracle's daily simulation."""

import calendar
import math
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from pytest import approx

from tests.model.diagnostics import assert_diagnostic, has_diagnostic
from tests.model.oracle import (
    ROUND_SCENARIO,
    compute_schedule,
    get_fiscal_quarter,
    group_by_period,
    make_phase,
    simulate_daily_usage,
)
from tests.model.strategies import generate_scenarios
from tests.support import load_plan

pytestmark = pytest.mark.slow


def make_approx(expected):
    return approx(expected, rel=1e-7, abs=0.01)


def assert_matches_oracle(scenario):
    """Assert that the schedule, period totals, costs and end dates of `scenario` equal the oracle's."""
    plan = load_plan(scenario)
    results, totals = plan.to_dict(), plan.totals
    lines = compute_schedule(scenario, totals["contingency_hours"])
    assert [line["name"] for line in results["schedule"]] == [line.name for line in lines]
    assert [line["days"] for line in results["schedule"]] == make_approx([line.days for line in lines])
    entries = plan.results.get_rows("entry")[:-1]  # the last row is the total
    assert [line["gpu_hours"] for line in entries[: len(lines)]] == make_approx([line.gpu_hours for line in lines])

    daily_usage = simulate_daily_usage(scenario, lines)
    assert [totals["request_hours"], totals["request_cost"]] == make_approx(list(sum(daily_usage.values())))
    first_month = list(calendar.month_name).index(scenario.get("fiscal_year_start", "January"))
    period_formatters = {
        "month": lambda day: f"{day:%Y-%m}",
        "quarter": lambda day: "FY{} Q{}".format(*get_fiscal_quarter(day, first_month)),
        "year": lambda day: f"FY{get_fiscal_quarter(day, first_month)[0]}",
    }
    for period, format_period in period_formatters.items():
        expected, rows = group_by_period(daily_usage, format_period), results[f"{period}s"]
        assert [row[period] for row in rows] == list(expected)
        for row in rows:
            assert [row["gpu_hours"], row["cost"]] == make_approx(list(expected[row[period]])), row

    idle_cost = (
        results["commitment"]["idle_hours"] * scenario["commitment"]["per_gpu_hour"] if results["commitment"] else 0
    )
    other_costs = sum(cost["amount"] for cost in scenario.get("costs", []))
    assert sum(line["cost"] for line in entries[len(lines) :]) == make_approx(idle_cost + other_costs)
    assert sum(line["cost"] for line in entries) == make_approx(totals["request_cost"])
    for key, included_lines in (("end_date", lines[:-1]), ("request_end_date", lines)):
        whole_days = math.ceil(round(sum(line.days for line in included_lines), 6))
        assert totals[key] == str(date.fromisoformat(scenario["start"]) + timedelta(whole_days - 1))
    assert not any(has_diagnostic(plan, f"{total}_unreconciled") for total in ("hours", "costs", "baseline"))


@settings(max_examples=50)
@given(generate_scenarios())
def test_period_totals_match_oracle(scenario):
    assert_matches_oracle(scenario)


@settings(max_examples=6)
@given(generate_scenarios(phase_days=(1200, 1250)).filter(lambda scenario: estimate_max_years(scenario) < 18))
def test_multi_year_plan_matches_oracle(scenario):
    assert_matches_oracle(scenario)


def estimate_max_years(scenario):
    """Return `scenario`'s duration in years with the largest contingency. The calendar is limited to 20 years."""
    return 1.6 * sum(line.days for line in compute_schedule(scenario, 0)) / 365


COMMITMENT_TERMS = {
    "ends before the start": ("2027-11-10", "2028-01-05"),
    "ends the day before the start": ("2028-01-01", "2028-01-16"),
    "begins before the start": ("2027-12-20", "2028-02-10"),
    "inside one phase": ("2028-01-20", "2028-02-03"),
    "leap day only": ("2028-02-29", "2028-02-29"),
    "ends after the plan": ("2028-02-15", "2029-05-31"),
    "begins after the end": ("2028-09-10", "2028-11-20"),
    "multi-year term containing the plan": ("2026-06-15", "2031-06-14"),
}


@pytest.mark.parametrize("term", COMMITMENT_TERMS)
def test_commitment_term_matches_oracle(term):
    start_date, end_date = COMMITMENT_TERMS[term]
    assert_matches_oracle(
        ROUND_SCENARIO
        | {
            "start": "2028-01-17",
            "fiscal_year_start": "February",
            "phases": [make_phase("Main", 40), make_phase("Small", 5, gpus=25), make_phase("Large", 20, gpus=160)],
            "overheads": [{"name": "Slow evaluation", "kind": "evaluation", "runs": 2, "gpus": 8, "hours": 100}],
            "contingency": {"share": 0.1},
            "costs": [{"name": "Data", "amount": 7000, "month": "2028-01"}, {"name": "Storage", "amount": 9000}],
            "commitment": {"gpus": 60, "per_gpu_hour": 2, "start": start_date, "end": end_date},
        }
    )


def test_leap_year_february_has_29_days_of_usage():
    plan = load_plan(
        ROUND_SCENARIO | {"start": "2028-01-22", "phases": [make_phase("Main", 44)], "fiscal_year_start": "March"}
    )
    assert dict(zip(plan.months.month, plan.months.gpu_hours, strict=True)) == approx(
        {"2028-01": 10 * 2400, "2028-02": 29 * 2400, "2028-03": 5 * 2400}
    )
    assert list(plan.table("quarters").quarter) == ["FY2028 Q4", "FY2029 Q1"]
    assert plan.totals["end_date"] == "2028-03-05"


def test_plan_ending_on_month_boundary_adds_no_extra_month():
    plan = load_plan(ROUND_SCENARIO | {"phases": [make_phase(f"Part {index}", 3.1) for index in range(10)]})
    assert (list(plan.months.month), plan.totals["end_date"]) == (["2027-03"], "2027-03-31")


@settings(max_examples=10)
@given(generate_scenarios(has_commitment=False))
def test_calendar_starts_at_day_0_without_start_date(scenario):
    scenario = {key: value for key, value in scenario.items() if key != "start"}
    scenario["costs"] = [cost for cost in scenario["costs"] if "month" not in cost]
    results = load_plan(scenario).to_dict()
    totals = results["totals"]
    lines = compute_schedule(scenario, totals["contingency_hours"])
    hours = sum(line.gpu_hours for line in lines)
    assert (totals["end_date"], totals["request_end_date"]) == (None, None)
    assert len(results["months"]) == math.ceil(sum(line.days for line in lines) / (365.25 / 12))
    for period in ("months", "quarters", "years"):
        assert sum(row["gpu_hours"] for row in results[period]) == make_approx(hours)
        assert sum(row["cost"] for row in results[period]) == make_approx(
            3 * hours + sum(cost["amount"] for cost in scenario["costs"])
        )


def test_plan_exceeding_max_calendar_length_keeps_totals_and_warns():
    plan = load_plan(ROUND_SCENARIO | {"phases": [make_phase("Main", 9000)]})
    assert [plan.months.gpu_hours.sum(), plan.table("years").cost.sum()] == make_approx([9000 * 2400, 9000 * 7200])
    assert_diagnostic(plan, "warning", "calendar_too_short")


def test_costs_are_none_without_price():
    results = load_plan({key: value for key, value in ROUND_SCENARIO.items() if key != "price"}).to_dict()
    rows = [row for key in ("months", "quarters", "years", "confidence_curve", "cluster_sizes") for row in results[key]]
    assert {results["totals"]["request_cost"], results["currency"], *(row["cost"] for row in rows)} == {None}


def test_gpu_hours_convert_to_allocation_units():
    results = load_plan(ROUND_SCENARIO | {"allocation": {"unit": "node-hours", "gpu_hours_per_unit": 4}}).to_dict()
    assert [results["allocation"]["request"], results["quarters"][0]["units"]] == approx([18_000, 18_000])
