"""The reliability ceiling on goodput, compared with a Monte Carlo simulation of failures."""

import random

import pytest
from pytest import approx

from tests.support import SIMPLE_SCENARIO, load_plan

pytestmark = pytest.mark.slow

TYPICAL_GOODPUT_SCENARIO = SIMPLE_SCENARIO | {
    "goodput": "typical",
    "phases": [{"tokens": "60T", "sequence_length": 4096}],
}


def simulate_goodput(gpus, failure_rate, restart_minutes, checkpoint_seconds, interval_minutes, failure_count=20_000):
    """Return the fraction of elapsed time whose work was checkpointed, over `failure_count` failures.

    `failure_rate` is per million GPU-hours. A failure can also occur during a restart or a checkpoint.
    """
    rng, interval_hours = random.Random(1), interval_minutes / 60
    checkpointed_hours = elapsed_hours = 0
    for _ in range(failure_count):
        hours_to_failure = rng.expovariate(gpus * failure_rate / 1e6)
        checkpointed_hours += (
            max(0, hours_to_failure - restart_minutes / 60)
            // (interval_hours + checkpoint_seconds / 3600)
            * interval_hours
        )
        elapsed_hours += hours_to_failure
    return checkpointed_hours / elapsed_hours


@pytest.mark.parametrize("case", [(1024, 20, 15, 30), (16_384, 20, 15, 30), (100_000, 20, 5, 2), (2048, 124, 45, 200)])
def test_goodput_ceiling_and_optimal_checkpoint_interval_match_simulation(case):
    keys = ("failures_per_million_gpu_hours", "restart_minutes", "checkpoint_seconds")
    changes = {"hardware.gpus": case[0], "hardware.reliability": dict(zip(keys, case[1:], strict=True))}
    hardware = load_plan(SIMPLE_SCENARIO, changes).to_dict()["hardware"]
    half_interval_goodput, optimal_goodput, double_interval_goodput = (
        simulate_goodput(*case, hardware["checkpoint_minutes"] * factor) for factor in (0.5, 1, 2)
    )
    assert hardware["goodput_ceiling"] == approx(optimal_goodput, abs=0.004)
    assert half_interval_goodput < optimal_goodput > double_interval_goodput


@pytest.mark.parametrize(("gpus", "ceiling"), [(1024, 0.977), (4096, 0.944), (16_384, 0.855)])
def test_typical_goodput_is_fraction_of_ceiling(gpus, ceiling):
    totals = load_plan(TYPICAL_GOODPUT_SCENARIO, {"hardware.gpus": gpus}).totals
    goodputs = [totals["compute_hours"] / totals[f"{case}_hours"] for case in ("pessimistic", "subtotal", "optimistic")]
    assert goodputs == approx([0.56 * ceiling, 0.82 * ceiling, ceiling], abs=6e-4)


def test_reliability_durations_accept_unit_suffixes():
    def compute_ceiling(restart_time, checkpoint_time):
        changes = {"hardware.reliability": {"restart_minutes": restart_time, "checkpoint_seconds": checkpoint_time}}
        return load_plan(SIMPLE_SCENARIO, changes).to_dict()["hardware"]["goodput_ceiling"]

    assert compute_ceiling("1.5h", "2m") == compute_ceiling(90, 120) < compute_ceiling(15, 30)


@pytest.mark.parametrize("deadline", ["2027-01-08", "2027-01-20", "2027-06-30"])
@pytest.mark.parametrize("overheads", [[], [{"tokens": "50B", "sequence_length": 4096, "gpus": 256, "when": "after"}]])
def test_gpus_for_deadline_accounts_for_failures_at_that_cluster_size(deadline, overheads):
    scenario = TYPICAL_GOODPUT_SCENARIO | {
        "start": "2027-01-01",
        "limits": {"deadline": deadline},
        "overheads": overheads,
    }
    gpus = load_plan(scenario).totals["gpus_for_deadline"]
    end_dates = [
        load_plan(scenario, {"hardware.gpus": gpu_count}).totals["request_end_date"] for gpu_count in (gpus, gpus - 8)
    ]
    assert end_dates[0] <= deadline < end_dates[1]


def test_gpus_for_deadline_is_none_when_failures_outweigh_added_gpus():
    scenario = TYPICAL_GOODPUT_SCENARIO | {"start": "2027-01-01", "limits": {"deadline": "2027-01-02"}}
    assert load_plan(scenario).totals["gpus_for_deadline"] is None
    assert load_plan(scenario | {"goodput": "80%"}).totals["gpus_for_deadline"] > 0
