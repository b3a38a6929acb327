"""Forecasts against hand-calculated values. The plan is 30 days of 2,400 GPU-hours at 10,000 tokens/s, 80% goodput."""

import pytest
from pytest import approx

from tests.model.diagnostics import assert_problem, contains_values, has_diagnostic
from tests.model.oracle import ROUND_SCENARIO, TOKENS_PER_DAY, make_phase
from tests.support import get_message, get_problems, load_plan

pytestmark = pytest.mark.slow

BASE_SCENARIO = ROUND_SCENARIO | {
    "mfu": {"low": 0.25, "base": 0.3, "high": 0.35},
    "goodput": {"low": 0.7, "base": 0.8, "high": 0.9},
    "contingency": {"share": 0.2},
}


def make_actuals(days_done, days_spent, **overrides):
    """Return a scenario fragment with `days_done` planned days of tokens and `days_spent` cluster-days of GPU-hours."""
    return {"actuals": {"tokens_done": round(days_done * TOKENS_PER_DAY), "gpu_hours": 2400 * days_spent, **overrides}}


def make_speeds(**speeds_by_phase):
    return [{"phase": name, "tokens_per_gpu_second": speed} for name, speed in speeds_by_phase.items()]


def make_commitment(start_date, end_date, gpus=100):
    return {"commitment": {"gpus": gpus, "per_gpu_hour": 2, "start": start_date, "end": end_date}}


def make_fixed_overhead(kind, days):
    """Return an overhead of `kind` that occupies the whole cluster for `days` days."""
    return {"kind": kind, "runs": 1, "gpus": 100, "hours": 24 * days}


# An 11-day log that starts after 10 planned days of tokens and covers 10 more.
MID_RUN_LOG = {"log_hours": 264, "tokens_before_log": 10 * TOKENS_PER_DAY, "speeds": make_speeds(Main=10_000)}
CASES = {
    "25% more hours per token": (
        make_actuals(10, 12.5),
        {"goodput": 0.64, "mfu": 0.3, "gpu_hours_spent": 30_000, "training_hours_at_completion": 90_000}
        | {"contingency_drawn": 18_000, "contingency_left": -3600, "cost_spent": 90_000}
        | {"cost_at_completion": 270_000, "end_date": "2027-04-07"},
    ),
    "within the contingency": (
        make_actuals(10, 11),
        {"contingency_drawn": 7200, "contingency_left": 7200, "hours_at_completion": 79_200},
    ),
    "ahead of the plan": (
        make_actuals(10, 9),
        {"contingency_drawn": 0, "contingency_left": 14_400, "hours_at_completion": 64_800},
    ),
    "implied goodput above 100% raises MFU": (
        make_actuals(10, 6.4),
        {"goodput": 1, "mfu": 0.375, "tokens_per_gpu_second": 12_500, "training_hours_at_completion": 46_080},
    ),
    "measured speed separates MFU from goodput": (
        make_actuals(10, 12.5, speeds=make_speeds(Main=8000)),
        {"goodput": 0.8, "mfu": 0.24, "training_hours_at_completion": 90_000},
    ),
    "a late start moves the date only": (
        make_actuals(10, 10, date="2027-03-16T12:00"),
        {"training_hours_at_completion": 72_000, "end_date": "2027-04-05"},
    ),
    "exactly on schedule": (make_actuals(10, 10), {"end_date": "2027-03-30", "training_end_date": "2027-03-30"}),
    "overheads stay as planned": (
        make_actuals(10, 12.5)
        | {"overheads": [make_fixed_overhead("ablation", 4), {"kind": "evaluation", "share": 0.1}]},
        {"hours_at_completion": 106_800, "training_end_date": "2027-04-11", "end_date": "2027-04-14"},
    ),
    "a later phase on fewer GPUs": (
        make_actuals(10, 12.5)
        | {"phases": [make_phase("Main", 20), make_phase("Off", 9, include=False), make_phase("Small", 10, gpus=50)]}
        | {"overheads": [make_fixed_overhead("other", 0.5)]},
        {"training_hours_at_completion": 90_000, "end_date": "2027-04-20"},
    ),
    "a mid-run log, pre-log hours estimated": (
        make_actuals(20, 11, **MID_RUN_LOG),
        {"goodput": 8 / 11, "gpu_hours_spent": 52_800, "training_hours_at_completion": 79_200},
    ),
    "a mid-run log, pre-log hours stated": (
        make_actuals(20, 11, **MID_RUN_LOG, gpu_hours_before_log=40_000),
        {"goodput": 8 / 11, "gpu_hours_spent": 66_400, "training_hours_at_completion": 92_800},
    ),
    "a log without downtime does not raise goodput": (
        make_actuals(10, 8, log_hours=192, log_shows_pauses=False, speeds=make_speeds(Main=10_000)),
        {"goodput": 0.8, "training_hours_at_completion": 19_200 + 48_000},
    ),
    "per-phase measured speeds": (
        make_actuals(15, 25, log_hours=600, speeds=make_speeds(A=10_000, B=5000))
        | {"phases": [make_phase("A", 10), make_phase("B", 20)]},
        {"goodput": 0.64, "tokens_per_gpu_second": 5000, "mfu": 0.15, "training_hours_at_completion": 150_000},
    ),
    "a phase's MFU override applies until it is measured": (
        make_actuals(5, 10, speeds=make_speeds(A=5000))
        | {"phases": [make_phase("A", 10), make_phase("B", 10), make_phase("C", 10, mfu=0.3)]},
        {"goodput": 0.8, "training_hours_at_completion": 2400 * (20 + 20 + 10)},
    ),
    "tokens done exceed the plan": (
        make_actuals(33, 33),
        {"training_hours_at_completion": 79_200, "gpu_hours_spent": 79_200},
    ),
    "the overrun extends past the commitment": (
        make_actuals(10, 12.5) | make_commitment("2027-03-01", "2027-03-30"),
        {"cost_spent": 60_000, "cost_at_completion": 144_000 + 18_000 * 3},
    ),
    "the commitment covers the overrun": (
        make_actuals(10, 12.5) | make_commitment("2027-03-01", "2027-04-19"),
        {"cost_at_completion": 240_000},
    ),
    "a late start leaves committed days idle": (
        make_actuals(10, 10, date="2027-03-16") | make_commitment("2027-03-01", "2027-03-30", gpus=60),
        {"cost_spent": 14_400 * 2 + 9600 * 3, "cost_at_completion": 86_400 + (72_000 - 36_000) * 3},
    ),
    "cost at completion includes other costs": (
        make_actuals(10, 10) | {"costs": [{"name": "Data", "amount": 5000}]},
        {"cost_at_completion": 221_000},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_forecast_matches_expected_values(name):
    overrides, expected = CASES[name]
    forecast = load_plan(BASE_SCENARIO | overrides).to_dict()["forecast"]
    for key, value in expected.items():
        assert forecast[key] == approx(value, abs=1e-4), key


@pytest.mark.parametrize("phase_overrides", [{"goodput": 0.5}, {"mfu": 0.2}, {"gpus": 40}])
@pytest.mark.parametrize("phase_index", [0, 1])
def test_on_plan_actuals_forecast_planned_totals(phase_overrides, phase_index):
    phases = [make_phase("A", 10.1), make_phase("B", 20)]
    phases[phase_index] |= phase_overrides
    baseline = load_plan(BASE_SCENARIO | {"phases": phases})
    halfway_actuals = {"tokens_done": phases[0]["tokens"] // 2, "gpu_hours": baseline.phases.gpu_hours[0] / 2}
    plan = load_plan(BASE_SCENARIO | {"phases": phases, "actuals": halfway_actuals})
    forecast = plan.to_dict()["forecast"]
    assert forecast["training_hours_at_completion"] == approx(baseline.totals["training_hours"])
    assert forecast["end_date"] == baseline.totals["end_date"]
    assert not has_diagnostic(plan, "measured_mfu_outside_range")
    assert not has_diagnostic(plan, "measured_goodput_outside_range")


def test_actuals_do_not_change_request_totals():
    totals_with_actuals, planned_totals = (
        load_plan(BASE_SCENARIO | make_actuals(10, 20)).totals,
        load_plan(BASE_SCENARIO).totals,
    )
    assert totals_with_actuals | {"status": None} == planned_totals | {"status": None}


def make_logged_actuals(days, **overrides):
    """Return on-plan actuals from a log that covers `days` days."""
    return make_actuals(days, days, log_hours=24 * days, **overrides)


# ((code, *message values), overrides that trigger the diagnostic, overrides that do not)
DIAGNOSTIC_CASES = [
    (
        ("measured_mfu_outside_range", "24%", "below"),
        *(make_actuals(10, 12, speeds=make_speeds(Main=speed)) for speed in (8000, 8400)),
    ),
    (
        ("measured_mfu_outside_range", "36%", "above"),
        *(make_actuals(10, 9, speeds=make_speeds(Main=speed)) for speed in (12_000, 11_600)),
    ),
    (("measured_goodput_outside_range", "66.7%", "below"), make_actuals(10, 12), make_actuals(10, 11.4)),
    (("measured_goodput_outside_range", "94.1%", "above"), make_actuals(10, 8.5), make_actuals(10, 9)),
    (("forecast_over_requested_hours",), make_actuals(10, 12.01), make_actuals(10, 12)),
    (
        ("forecast_deadline_missed",),
        *(make_actuals(10, 12.5) | {"limits": {"deadline": f"2027-04-0{day}"}} for day in (6, 7)),
    ),
    (
        ("forecast_deadline_missed",),
        *(make_actuals(10, 10) | {"limits": {"deadline": f"2027-03-{day}"}} for day in (29, 30)),
    ),
    (
        ("forecast_over_budget", "270,000"),
        *(make_actuals(10, 12.5) | {"limits": {"budget": budget}} for budget in (269_000, 271_000)),
    ),
    (
        ("actuals_exceed_elapsed_time",),
        make_actuals(10, 10, date="2027-03-02"),
        make_actuals(10, 10, date="2027-03-10"),
    ),
    (("log_too_short",), make_logged_actuals(0.9), make_logged_actuals(1)),
    (("downtime_not_logged",), make_logged_actuals(5, log_shows_pauses=False), make_logged_actuals(5)),
    (("tokens_done_exceed_plan",), make_actuals(31, 31), make_actuals(30, 30)),
    (
        ("pre_log_hours_estimated", "26,400"),
        make_actuals(20, 11, **MID_RUN_LOG),
        make_actuals(20, 11, **MID_RUN_LOG, gpu_hours_before_log=24_000),
    ),
]


@pytest.mark.parametrize(
    ("expected", "triggering_overrides", "passing_overrides"),
    DIAGNOSTIC_CASES,
    ids=[case[0][0] for case in DIAGNOSTIC_CASES],
)
def test_diagnostic_is_reported_only_when_triggered(expected, triggering_overrides, passing_overrides):
    code, *values = expected
    message = get_message(load_plan(BASE_SCENARIO | triggering_overrides), code)
    assert contains_values(message, *values), message
    assert not has_diagnostic(load_plan(BASE_SCENARIO | passing_overrides), code)


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        (make_actuals(10, 2), "actuals_exceed_peak"),
        (make_actuals(10, 10, speeds=make_speeds(Main=34_000)), "speed_exceeds_peak"),
    ],
)
def test_actuals_above_peak_throughput_are_rejected(overrides, code):
    assert_problem(get_problems(BASE_SCENARIO | overrides), code, "100%")
