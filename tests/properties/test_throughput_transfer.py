"""Law 4 of docs/method.md: a measured speed transfers to another model or accelerator at the MFU that it implies."""

import html

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic, assert_problem, has_diagnostic
from tests.properties.plans import list_included_lines
from tests.support import (
    ROOT,
    SIMPLE_SCENARIO,
    get_codes,
    get_message,
    get_problems,
    load_plan,
    run_command,
    run_json_command,
    write_scenario,
)

pytestmark = pytest.mark.slow

STALE_SPEED_CODE = "stale_speed_measurement"
COMPANY_PATH = ROOT / "scenarios/company-budget.yaml"
MEASURED_SCENARIO = SIMPLE_SCENARIO | {"phases": [SIMPLE_SCENARIO["phases"][0] | {"tokens_per_gpu_second": 8000}]}


def with_measured_phase(scenario):
    """Return `scenario` with an extra phase that has a measured speed, and with at most one benchmark.

    Interpolation between two benchmarks would not preserve the MFU on another model.
    """
    phase = {"name": "Measured", "tokens": 1e12, "sequence_length": 8192, "tokens_per_gpu_second": 1000}
    phases = [{key: value for key, value in line.items() if key != "precision"} for line in scenario["phases"]]
    phase |= {"stage": phases[0].get("stage")}
    return scenario | {"phases": [*phases, phase], "benchmarks": scenario.get("benchmarks", [])[:1], "actuals": None}


def list_transferable_mfus(plan):
    """Return the MFUs of the phases of `plan`, except typical MFUs and RL estimates, whose wait time has no MFU."""
    estimated_sources = ("RL", "MFU") if plan.results["mfu_is_typical"] else ("RL",)
    return [line["mfu"] for line in plan.results.get_rows("phase") if line["speed_from"] not in estimated_sources]


def has_measurement_context(line):
    return "measured_on" in line and bool(line.keys() & {"tokens_per_gpu_second", "step_time"})


@pytest.mark.parametrize(
    "change", [{"model": "qwen3-32b"}, {"hardware": {"accelerator": "b200", "gpus": 512}}], ids=str
)
def test_changing_model_or_accelerator_preserves_mfu_and_warns(random_scenario, change):
    before, after = (load_plan(with_measured_phase(random_scenario), changes) for changes in (None, change))
    assert list_transferable_mfus(after) == approx(list_transferable_mfus(before))
    assert STALE_SPEED_CODE in get_codes(after, "warning")
    lines = [line for key in ("phases", "overheads") for _, line in list_included_lines(random_scenario, key)]
    assert has_diagnostic(before, STALE_SPEED_CODE) == any(map(has_measurement_context, lines))


def test_changing_line_model_teacher_or_method_preserves_mfu_and_warns(random_scenario):
    line = {"model": "llama-3.2-1b", "method": "distill", "teacher": "llama-2-70b", "tokens_per_gpu_second": 900}
    phase = {
        "name": "Taught",
        "tokens": 1e11,
        "sequence_length": 8192,
        "stage": random_scenario["phases"][0].get("stage"),
    }
    random_scenario = random_scenario | {"phases": [*random_scenario["phases"], phase | line]}
    mfu = load_plan(random_scenario).phases.mfu.iloc[-1]
    for key, value in {"model": "qwen3-0.6b", "teacher": "llama-2-7b", "method": "lora"}.items():
        after = load_plan(random_scenario, {f"phases.taught.{key}": value})
        assert after.phases.mfu.iloc[-1] == approx(mfu) and STALE_SPEED_CODE in get_codes(after, "warning")


def test_model_sweep_scales_hours_with_flops():
    table = ledger.sweep(COMPANY_PATH, {"model": ["llama-3.1-8b", "llama-3.1-70b"]})
    assert table["training_hours"][1] == approx(2_139_593, abs=1)
    assert table["training_hours"][0] / table["training_hours"][1] == approx(
        table["flops"][0] / table["flops"][1], rel=0.01
    )


def test_measured_on_sets_measurement_context():
    measurement_changes = {
        "phases.0.measured_on": {"model": "llama-2-70b", "accelerator": "a100"},
        "phases.0.tokens_per_gpu_second": 300,
    }
    measured_plan = load_plan(
        MEASURED_SCENARIO | {"model": "llama-2-70b", "hardware": {"accelerator": "a100", "gpus": 512}},
        {"phases.0.tokens_per_gpu_second": 300},
    )
    assert load_plan(MEASURED_SCENARIO, measurement_changes).phases.mfu[0] == approx(measured_plan.phases.mfu[0])


@pytest.mark.parametrize(
    "remeasurement",
    [{"phases.0.measured_on.accelerator": "b200"}, {"phases.0.tokens_per_gpu_second": 8000}, {"measured_on": "b200"}],
    ids=["on its line", "set with the hardware", "for the whole plan"],
)
def test_remeasured_speed_is_not_transferred(remeasurement):
    plan = load_plan(MEASURED_SCENARIO, {"hardware.accelerator": "b200"} | remeasurement)
    assert plan.phases.tokens_per_gpu_second[0] == approx(8000) and not has_diagnostic(plan, STALE_SPEED_CODE)


def test_changing_precision_or_attention_convention_preserves_speed():
    plan = load_plan(MEASURED_SCENARIO, {"hardware.precision": "fp8", "attention": "causal"})
    assert plan.phases.tokens_per_gpu_second[0] == approx(8000) and not has_diagnostic(plan, STALE_SPEED_CODE)


def test_fp8_speed_preserves_mfu_on_device_without_fp8():
    fp8_scenario = MEASURED_SCENARIO | {"hardware": SIMPLE_SCENARIO["hardware"] | {"precision": "fp8"}}
    transferred_plan = load_plan(fp8_scenario, {"hardware.accelerator": "a100", "hardware.precision": "bf16"})
    assert transferred_plan.phases.mfu[0] == approx(load_plan(fp8_scenario).phases.mfu[0])


def test_changing_sequence_length_of_measured_speed_warns():
    length_change = {"phases.0.sequence_length": "16k"}
    assert_diagnostic(load_plan(MEASURED_SCENARIO, length_change), "warning", "measured_length_mismatch", "4,096")
    remeasured_plan = load_plan(MEASURED_SCENARIO, length_change | {"phases.0.tokens_per_gpu_second": 6000})
    assert not has_diagnostic(remeasured_plan, "measured_length_mismatch")


def test_changing_configuration_with_actuals_warns():
    running_scenario = MEASURED_SCENARIO | {"actuals": {"tokens_done": "1T", "gpu_hours": 40_000}}
    assert [
        "actuals_configuration_mismatch" in get_codes(load_plan(running_scenario, change), "warning")
        for change in (None, {"hardware": "b200"}, {"model.layers": 36})
    ] == [False, True, True]


def test_transfer_uses_16_bit_peaks_when_device_lacks_precision():
    plan = load_plan(
        MEASURED_SCENARIO,
        {"hardware.precision": "fp8", "phases.0.measured_on": "a100", "phases.0.tokens_per_gpu_second": 3000},
    )
    assert plan.phases.tokens_per_gpu_second[0] == approx(3000 * 989.5 / 312)


@pytest.mark.parametrize(
    ("measured_on", "expected_values"),
    [({"accelerator": "h900"}, ["phases.0.measured_on.accelerator", "h900"]), ({"model": "lama-2-7b"}, ["llama-2-7b"])],
)
def test_unknown_measured_on_name_is_rejected_with_line_number(measured_on, expected_values):
    problems = get_problems(
        MEASURED_SCENARIO | {"phases": [MEASURED_SCENARIO["phases"][0] | {"measured_on": measured_on}]}
    )
    assert_problem(problems, "unknown_name", *expected_values)
    assert all("plan.yaml:" in str(problem.place) for problem in problems)


def test_compare_warns_about_unchanged_assumptions(working_directory):
    priced_scenario = SIMPLE_SCENARIO | {"price": 3}
    write_scenario(working_directory / "old.yaml", priced_scenario)
    b200_scenario = priced_scenario | {"hardware": {"accelerator": "b200", "gpus": 512}}
    write_scenario(working_directory / "new.yaml", b200_scenario)
    comparison = run_json_command("compare", "old.yaml", "new.yaml")
    assert_diagnostic(comparison, "warning", "assumptions_carried_over", "hardware", "MFU", "price")
    message = get_message(comparison, "assumptions_carried_over")
    assert message in " ".join(run_command("compare", "old.yaml", "new.yaml").stdout.split())
    assert message in html.unescape((working_directory / "old-vs-new.html").read_text(encoding="utf-8"))
    write_scenario(working_directory / "new.yaml", b200_scenario | {"mfu": "33%", "price": 6})
    assert "assumptions_carried_over" not in get_codes(run_json_command("compare", "old.yaml", "new.yaml"))
