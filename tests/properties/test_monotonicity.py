"""Law 1 of docs/method.md: a lower speed or goodput, or a larger workload, never lowers the request."""

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic
from tests.properties.plans import compute_request_hours, list_included_lines
from tests.support import ROOT, load_plan

pytestmark = pytest.mark.slow

COMPANY_PATH, STARTER_PATH = (ROOT / "scenarios" / f"{name}.yaml" for name in ("company-budget", "starter"))


_WORKLOAD_KEYS = {"tokens", "runs", "steps", "samples_per_step", "response_length", "step_time", "gpu_hours"}


def list_lowering_changes(key, value):
    """Return changes that each lower `value` at `key`, or one part of it if it is a range.

    The base of a range is lowered both towards the low bound and below it.
    """
    if not isinstance(value, dict):
        return [{key: value * 0.93}]
    low, base, high = value["low"], value["base"], value["high"]
    changes = [("low", low * 0.9), ("high", (low + high) / 2), ("base", (low + base) / 2), ("base", low * 0.97)]
    return [{f"{key}.{part}": lowered_value} for part, lowered_value in changes]


def iter_adverse_typical_changes(key, results):
    """Yield changes that each lower the `typical` value of `key`, which is "mfu" or "goodput"."""
    setting_prefix = {"mfu": "mfu_of_typical", "goodput": "goodput_of_ceiling"}[key]
    yield from (
        {f"settings.{setting_prefix}_{part}": results[f"{setting_prefix}_{part}"] * 0.99}
        for part in ("low", "base", "high")
    )
    if key == "goodput":
        yield {"hardware.reliability.restart_minutes": 90}
    typical_mfus = [
        line["mfu"] for name in ("phase", "overhead") for line in results.get_rows(name) if line["speed_from"] == "MFU"
    ]
    level = min(typical_mfus, default=0.3) if key == "mfu" else results["goodput_level"]
    yield from ({key: level * factor} for factor in (0.99, 0.8, 0.3))


def iter_adverse_changes(scenario):
    """Yield changes to `scenario` that each lower a speed or goodput, or increase a workload."""
    for key in ("mfu", "goodput", "speed_achieved", "goodput_achieved", "rl_speed"):
        if "typical" in str(scenario.get(key)):
            yield from iter_adverse_typical_changes(key, load_plan(scenario).results)
        elif key in scenario:
            yield from list_lowering_changes(key, scenario[key])
    for key, line in (*list_included_lines(scenario, "phases"), *list_included_lines(scenario, "overheads")):
        for speed_key in line.keys() & {"mfu", "goodput", "tokens_per_gpu_second"}:
            yield from list_lowering_changes(f"{key}.{speed_key}", line[speed_key])
        yield from (
            {f"{key}.{workload_key}": line[workload_key] * 2} for workload_key in sorted(line.keys() & _WORKLOAD_KEYS)
        )
    if benchmarks := list_included_lines(scenario, "benchmarks"):
        yield {f"{key}.tokens_per_gpu_second": line["tokens_per_gpu_second"] * 0.9 for key, line in benchmarks}


def test_request_hours_is_monotonic_in_speed_goodput_and_workload(random_scenario):
    random_scenario.pop("actuals", None)
    before = compute_request_hours(random_scenario)
    assert [
        change
        for change in iter_adverse_changes(random_scenario)
        if compute_request_hours(random_scenario, change) < before * (1 - 1e-9)
    ] == []


def test_lower_mfu_does_not_reduce_cost_of_benchmarked_plan():
    before, after = (ledger.load(COMPANY_PATH, {"mfu.base": mfu}).totals["request_cost"] for mfu in ("38%", "33%"))
    assert before < after < before * 1.01  # mfu affects only the "Scaling ladder" overhead


def test_base_below_range_rescales_range_and_keeps_contingency():
    plan = ledger.load(STARTER_PATH, {"goodput.base": "60%"})
    # The stated range, 70% to 90%, is ±12.5% around its midpoint.
    explicit_range_plan = ledger.load(STARTER_PATH, {"goodput": {"low": "52.5%", "base": "60%", "high": "67.5%"}})
    assert plan.totals | {"status": "OK"} == approx(explicit_range_plan.totals)
    assert plan.totals["contingency_hours"] > 0.08 * plan.totals["subtotal_hours"]
    assert_diagnostic(plan, "warning", "goodput_outside_range", "52.5%", "67.5%")


@pytest.mark.parametrize(
    ("mfu", "goodput", "max_speed_factor", "min_speed_factor"),
    [
        ({"low": 0.2, "base": 0.4, "high": 0.5}, {"low": 0.5, "base": 0.9, "high": 0.95}, 1.05, 0.85 * 0.85),
        (None, 0.9, 1.05, 0.85),
        (0.4, 0.9, 1, 1),
    ],
    ids=["ranges", "no MFU", "one number each"],
)
def test_per_line_speed_and_goodput_use_separate_ranges(mfu, goodput, max_speed_factor, min_speed_factor):
    phase = {"tokens": 3.6e12, "sequence_length": 4096, "tokens_per_gpu_second": 5000, "goodput": 0.8}
    scenario = {"model": "llama-2-7b", "hardware": {"accelerator": "h100", "gpus": 512}, "phases": [phase]}
    totals = load_plan(scenario | {"mfu": mfu, "goodput": goodput}).totals
    assert [totals["optimistic_hours"], totals["pessimistic_hours"]] == approx(
        [250_000 / max_speed_factor, 250_000 / min_speed_factor]
    )
