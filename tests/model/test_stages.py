"""Stage scheduling, compared with a discrete-time simulation of the cluster."""

import random
from collections import defaultdict
from datetime import date, timedelta

import pytest
from pytest import approx

from tests.model.diagnostics import assert_diagnostic, has_diagnostic
from tests.model.oracle import ROUND_SCENARIO, make_phase
from tests.support import load_plan

START_DATE, CLUSTER_GPUS, STEPS_PER_DAY = date(2027, 3, 1), 100, 48
PARAMETER_COUNTS = {"main": 5e9, "half": 2.5e9}


def generate_staged_scenario(seed):
    """Return a random scenario with stages, two models and a commitment, determined by `seed`."""
    rng = random.Random(seed)
    stages = [{"name": f"Stage {index}"} for index in range(rng.randint(1, 4))]
    for index, stage in enumerate(stages):
        start_date = START_DATE + timedelta(40 * index + rng.randint(0, 30))
        dates = {"start": str(start_date), "end": str(start_date + timedelta(rng.randint(5, 90)))}
        stage |= {key: day for key, day in dates.items() if rng.random() < 0.5}

    def make_staged_line(**overrides):
        return {"stage": rng.choice(stages)["name"], "runs": rng.choice([1, 1, 3, 5])} | overrides

    phases = [
        make_phase(
            f"Phase {index}",
            rng.randint(1, 8),
            **make_staged_line(model=rng.choice([*PARAMETER_COUNTS]), gpus=rng.choice([20, 60, 100])),
        )
        for index in range(rng.randint(1, 6))
    ]
    overheads = [
        make_staged_line(gpus=rng.choice([8, 30, 70]), hours=rng.randint(20, 300)) for _ in range(rng.randint(0, 4))
    ]
    term = {
        "start": str(START_DATE + timedelta(rng.randint(0, 30))),
        "end": str(START_DATE + timedelta(rng.randint(31, 200))),
    }
    return ROUND_SCENARIO | {
        "model": {"name": "main", "parameters": PARAMETER_COUNTS["main"]},
        "models": [{"name": "half", "parameters": PARAMETER_COUNTS["half"]}],
        **{"stages": stages, "phases": phases, "overheads": overheads},
        "contingency": {"share": rng.choice([0, 0.1, 0.4])},
        "commitment": {"gpus": rng.randint(10, 90), "per_gpu_hour": 2} | term,
    }


def compute_gpu_hours(line):
    if "hours" in line:
        return line["runs"] * line["gpus"] * line["hours"]
    return line["runs"] * 6 * PARAMETER_COUNTS[line["model"]] * line["tokens"] / 3e14 / 3600 / 0.8


def count_required_steps(lines):
    """Return the number of time steps that `lines` take.

    Each queue runs its lines sequentially, in batches of concurrent runs. All queues share the cluster's GPU-hours.
    """
    queues = defaultdict(list)
    for index, line in enumerate(lines):
        batches = range(0, line["runs"], CLUSTER_GPUS // line["gpus"])
        queues[line.get("model", index)] += [compute_gpu_hours(line) / line["runs"] / line["gpus"] for _ in batches]
    queue_hours, remaining_gpu_hours, step_count = (
        [sum(queue) for queue in queues.values()],
        sum(map(compute_gpu_hours, lines)),
        0,
    )
    while remaining_gpu_hours > 1e-6 or any(hours > 1e-9 for hours in queue_hours):
        queue_hours, remaining_gpu_hours, step_count = (
            [hours - 24 / STEPS_PER_DAY for hours in queue_hours],
            remaining_gpu_hours - CLUSTER_GPUS * 24 / STEPS_PER_DAY,
            step_count + 1,
        )
    return step_count


def simulate_stages(scenario):
    """Return the busy GPUs in each time step, and each stage's (start, end) without contingency.

    The start and end are in days from `START_DATE`.
    """

    def to_step_index(day):
        return (date.fromisoformat(day) - START_DATE).days * STEPS_PER_DAY

    lines, busy_gpus, stage_intervals = scenario["phases"] + scenario["overheads"], [], []
    contingency_hours = scenario["contingency"]["share"] * sum(map(compute_gpu_hours, lines))
    contingency_steps = round(contingency_hours / CLUSTER_GPUS / 24 * STEPS_PER_DAY)
    for stage in scenario["stages"]:
        busy_gpus += [0] * (to_step_index(stage.get("start", str(START_DATE))) - len(busy_gpus))
        stage_lines = [line for line in lines if line["stage"] == stage["name"]]
        available_steps = to_step_index(stage["end"]) + STEPS_PER_DAY - len(busy_gpus) if "end" in stage else 0
        stage_intervals.append(
            (
                len(busy_gpus) / STEPS_PER_DAY,
                (len(busy_gpus) + max(count_required_steps(stage_lines), available_steps)) / STEPS_PER_DAY,
            )
        )
        step_count = max(
            count_required_steps(stage_lines), available_steps - contingency_steps * (stage is scenario["stages"][-1])
        )
        busy_gpus += [
            sum(map(compute_gpu_hours, stage_lines)) / step_count / 24 * STEPS_PER_DAY for _ in range(step_count)
        ]
    return busy_gpus + [
        contingency_hours / contingency_steps / 24 * STEPS_PER_DAY for _ in range(contingency_steps)
    ], stage_intervals


@pytest.mark.parametrize("seed", range(25))
def test_stage_dates_monthly_hours_and_commitment_match_simulation(seed):
    scenario = generate_staged_scenario(seed)
    (busy_gpus, stage_intervals), results = simulate_stages(scenario), load_plan(scenario).results
    tolerance_days = (len(stage_intervals) + 1) / STEPS_PER_DAY  # each stage ends on a whole step
    assert [(stage["begin"], stage["end"]) for stage in results.get_rows("span")] == [
        approx(interval, abs=tolerance_days) for interval in stage_intervals
    ]
    assert results["request_days"] == approx(len(busy_gpus) / STEPS_PER_DAY, abs=tolerance_days)
    assert max(stage["busy"] for stage in results.get_rows("span")) <= CLUSTER_GPUS * (1 + 1e-9)
    monthly_hours, covered_hours, commitment = defaultdict(float), 0, scenario["commitment"]
    for step, gpus in enumerate(busy_gpus):
        day = START_DATE + timedelta(step // STEPS_PER_DAY)
        monthly_hours[day.year, day.month] += gpus * 24 / STEPS_PER_DAY
        covered_hours += (
            min(gpus, commitment["gpus"]) * 24 / STEPS_PER_DAY * (commitment["start"] <= str(day) <= commitment["end"])
        )
    actual_monthly_hours = [month["gpu_hours"] for month in results.get_rows("month")][: len(monthly_hours)]
    assert [*actual_monthly_hours, results["used_hours"]] == approx(
        [*monthly_hours.values(), covered_hours], abs=tolerance_days * 24 * CLUSTER_GPUS
    )


def load_staged_plan(stages, *phases, contingency_share=0):
    """Return the plan with `stages` and one phase for each (0-based stage index, days) in `phases`."""
    lines = [
        make_phase(f"Phase {index}", days, stage=stages[stage_index]["name"])
        for index, (stage_index, days) in enumerate(phases)
    ]
    return load_plan(ROUND_SCENARIO | {"stages": stages, "phases": lines, "contingency": {"share": contingency_share}})


def test_stage_spans_its_start_and_end_dates():
    stages = [{"name": "A", "end": "2027-03-20"}, {"name": "Gap"}, {"name": "B", "start": "2027-04-01"}]
    stage_table = load_staged_plan(stages, (2, 5), (0, 10)).table("stages")
    assert list(stage_table.start_date) == ["2027-03-01", "2027-03-21", "2027-04-01"]
    assert list(stage_table.end_date) == ["2027-03-20", "2027-03-21", "2027-04-05"]


@pytest.mark.parametrize(
    ("share", "request_end_date", "days_late"), [(0.5, "2027-03-20", ""), ("150%", "2027-03-25", "5.00")]
)
def test_contingency_uses_slack_of_last_stage(share, request_end_date, days_late):
    plan = load_staged_plan([{"name": "A", "end": "2027-03-20"}], (0, 10), contingency_share=share)
    assert (plan.totals["end_date"], plan.totals["request_end_date"]) == ("2027-03-20", request_end_date)
    assert has_diagnostic(plan, "stage_deadline_missed") == bool(days_late)
    if days_late:
        assert_diagnostic(plan, "warning", "stage_deadline_missed", "A", days_late)


def test_stage_overrun_warns_and_delays_next_stage():
    plan = load_staged_plan([{"name": "A", "end": "2027-03-05"}, {"name": "B", "start": "2027-03-06"}], (0, 10), (1, 1))
    assert_diagnostic(plan, "warning", "stage_deadline_missed", "A", "5.00")
    assert plan.totals["end_date"] == "2027-03-11"


def test_gpus_for_deadline_is_none_before_stage_start():
    scenario = ROUND_SCENARIO | {
        "stages": [{"name": "A", "start": "2027-06-01"}],
        "phases": [make_phase("Main", 30, stage="A")],
    }
    gpu_counts = [
        load_plan(scenario | {"limits": {"deadline": deadline}}).totals["gpus_for_deadline"]
        for deadline in ("2027-05-31", "2027-06-15")
    ]
    assert gpu_counts == [None, 200]
