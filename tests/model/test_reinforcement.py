"""The reinforcement learning estimate, compared with hand-calculated values and published runs."""

import csv
from pathlib import Path
from statistics import median

import numpy as np
import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic, assert_problem, has_diagnostic
from tests.support import (
    ROOT,
    SIMPLE_SCENARIO,
    get_codes,
    get_problems,
    load_plan,
    parse_problems,
    run_command,
    run_json_command,
)

pytestmark = pytest.mark.slow

SOURCES = {
    "nemo-rl": "NVIDIA-NeMo/RL@7ea279abf and @9dbd9adc9, docs/about/performance-summary.md",
    "amd": "yushengsu-thu/verl_training_log@deb1507ca, gsm8k/",
    "verl": "volcengine/verl@b178a3cd5, docs/perf/dpsk.md",
    "deepspeed": "deepspeedai/DeepSpeed@edaa72212, blogs/deepspeed-chat/README.md",
    # These values come from secondary copies or notes. Most prompt lengths are assumed.
    "nemo-rl-blog": "NVIDIA's blog on NeMo RL v0.3",
    "nemo-rl-rerun": "A user's rerun of that blog, reported on the tracker of NVIDIA-NeMo/RL",
    "verl-user": "A veRL benchmark report on Qwen2.5-7B",
    "olmo": "arXiv 2512.13961",
    "agentica": "The blogs on DeepCoder and DeepScaleR",
}
# Parameters, layers and width of the models that have no preset.
MODEL_DIMENSIONS = {
    **{"opt-13b": (12.84e9, 40, 5120), "opt-30b": (29.96e9, 48, 7168), "opt-66b": (65.69e9, 64, 9216)},
    **{"opt-175b": (174.57e9, 96, 12288), "olmo3-7b": (7.3e9, 32, 4096), "olmo3-32b": (32.23e9, 64, 5120)},
    **{"qwen2.5-14b": (14.77e9, 48, 5120), "qwen2.5-1.5b": (1.54e9, 28, 1536)},
}
PUBLISHED_RUNS = list(csv.DictReader((Path(__file__).parent / "data/rl_runs.csv").read_text().splitlines()))
ROLLOUT_KEYS = ("samples_per_step", "prompt_length", "response_length", "max_response_length", "extra_forward_passes")

RL_PHASE = {"name": "RL", "method": "rl", "gpus": 64, "steps": 500, "samples_per_step": 1024}
RL_PHASE |= {"prompt_length": 200, "response_length": 1800, "max_response_length": 8000}
RL_SCENARIO = SIMPLE_SCENARIO | {
    "model": {"parameters": 1e10, "layers": 40, "width": 5000},
    "hardware": {"peak_tflops": 1000, "gpus": 512},
    "phases": [RL_PHASE],
}
CAUSAL_FLOPS_PER_TOKEN = 6 * 1e10 + 6 * 40 * 5000 * 2000
STEP_SECONDS = 1024 * 2000 * CAUSAL_FLOPS_PER_TOKEN * 2 / (64 * 1e15 * 0.15) + 8000 * 40 * 0.0005


@pytest.mark.parametrize("attention", ["full", "causal", "none"])
def test_step_time_is_compute_time_plus_longest_response_latency(attention):
    phase = load_plan(RL_SCENARIO | {"attention": attention}).phases.iloc[0]
    assert [phase.step_seconds, phase.gpu_hours] == approx([STEP_SECONDS, 500 * STEP_SECONDS * 64 / 3600 / 0.9])


def test_rl_estimate_uses_16_bit_peak_at_any_precision():
    bf16_scenario = RL_SCENARIO | {"hardware": SIMPLE_SCENARIO["hardware"]}
    assert (
        load_plan(bf16_scenario, {"hardware.precision": "fp8"}).phases.gpu_hours[0]
        == load_plan(bf16_scenario).phases.gpu_hours[0]
    )


def test_rl_speed_range_sets_percentiles_and_is_largest_risk():
    plan = load_plan(RL_SCENARIO)
    base_hours, samples = plan.totals["subtotal_hours"], np.random.default_rng(1).triangular(0.25, 1, 2, 1_000_000)
    assert [plan.totals["optimistic_hours"], plan.totals["pessimistic_hours"]] == approx(
        [base_hours / 2, base_hours * 4]
    )
    assert plan.totals["request_hours"] == approx(np.quantile(base_hours / samples, 0.8), rel=0.002)
    assert plan.results["risk_figure"] == "Low RL speed"
    assert_diagnostic(plan, "note", "rl_speed_estimated")


def test_small_rl_phase_keeps_default_contingency_of_plan_without_ranges():
    totals = load_plan(SIMPLE_SCENARIO | {"phases": [*SIMPLE_SCENARIO["phases"], RL_PHASE]}).totals
    assert totals["contingency_hours"] == approx(0.15 * totals["subtotal_hours"])


MEASURED_STEP_SCENARIO = RL_SCENARIO | {
    "mfu": None,
    "phases": [RL_PHASE | {"step_time": "5m", "max_response_length": None}],
}


def test_measured_step_time_replaces_estimate_and_uses_speed_achieved_range():
    totals = load_plan(MEASURED_STEP_SCENARIO).totals
    assert [totals["subtotal_hours"], totals["pessimistic_hours"] * 0.85] == approx([500 * 300 * 64 / 3600 / 0.9] * 2)


@pytest.mark.parametrize(
    "phase_overrides", [{"gpus": 512}, {"samples_per_step": 64}, {"max_response_length": 32000}], ids=str
)
def test_measured_step_time_scales_with_workload_like_estimate(phase_overrides):
    measured_scenario, changes = (
        RL_SCENARIO | {"phases": [RL_PHASE | {"step_time": 300}]},
        {f"phases.0.{key}": phase_overrides[key] for key in phase_overrides},
    )
    expected = approx(300 * load_plan(RL_SCENARIO, changes).phases.step_seconds[0] / STEP_SECONDS)
    changed_plan = load_plan(measured_scenario, changes)
    assert changed_plan.phases.step_seconds[0] == expected
    assert_diagnostic(changed_plan, "warning", "stale_speed_measurement", "RL", "samples")
    assert (
        load_plan(measured_scenario | {"overheads": [RL_PHASE | phase_overrides]}).overheads.step_seconds[0] == expected
    )
    remeasured_plan = load_plan(measured_scenario, changes | {"phases.0.step_time": 400})
    assert remeasured_plan.phases.step_seconds[0] == approx(400)
    assert not any(
        has_diagnostic(remeasured_plan, code) for code in ("stale_speed_measurement", "measured_length_mismatch")
    )


def test_rl_speed_accepts_scalar():
    assert load_plan(RL_SCENARIO | {"rl_speed": "50%"}).phases.step_seconds[0] == approx(2 * STEP_SECONDS)


@pytest.mark.parametrize("key", [key for key in RL_PHASE if key not in ("name", "method")])
@pytest.mark.parametrize("list_key", ["phases", "overheads"])
def test_missing_rl_input_is_rejected_with_location(list_key, key):
    problems = get_problems(SIMPLE_SCENARIO | {list_key: [RL_PHASE | {key: None}]})
    assert_problem(problems, "missing_value", f"{list_key}.0.{key}")
    assert all(str(problem.place).startswith("/") and "plan.yaml:" in str(problem.place) for problem in problems)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"model": {"parameters": "7B"}}, ("step_time_required", "phases.0.step_time")),
        ({"phases.0.max_response_length": 1000}, ("max_length_below_mean", "phases.0.max_response_length", "1,000")),
        ({"phases.0.mfu": "40%"}, ("inapplicable_input", "phases.0.method", "rl")),
        ({"phases.0.step_time": "1s"}, ("speed_exceeds_peak", "phases.0.step_time")),
    ],
)
def test_invalid_rl_inputs_are_rejected(changes, expected):
    assert_problem(get_problems(RL_SCENARIO, changes), *expected)


def test_estimate_command_supports_rl():
    options = {"parameters": "10B", "layers": 40, "width": 5000} | {
        key: RL_PHASE[key] for key in RL_PHASE if key != "name"
    }
    arguments = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    result = run_json_command("estimate", *arguments, "--peak-tflops=1000")
    assert result["step_seconds"] == approx(STEP_SECONDS) and get_codes(result)[0] == "rl_speed_estimated"
    assert run_json_command("estimate", *arguments, "--peak-tflops=1000", "--step-time=2m")["gpu_hours"] == approx(
        500 * 64 / 30
    )
    without_hardware = run_json_command("estimate", *(argument for argument in arguments if "gpus" not in argument))
    assert (without_hardware["flops"], without_hardware["gpu_hours"]) == (
        approx(500 * 1024 * 2000 * CAUSAL_FLOPS_PER_TOKEN * 2),
        None,
    )
    problems = parse_problems(
        run_command("estimate", *(argument for argument in arguments if "--steps" not in argument))
    )
    assert ("--steps", "missing_value") in [(problem.place, problem.code) for problem in problems]


def compute_step_time_ratios(row):
    """Return the published step time in `row` divided by the RL estimate, and by the 6ND time at 40% MFU."""
    model = row["model"]
    if model in MODEL_DIMENSIONS:
        model = dict(zip(("parameters", "layers", "width"), MODEL_DIMENSIONS[model], strict=True))
    options = {key: row[key] for key in ("accelerator", "gpus", *ROLLOUT_KEYS)}
    estimate = ledger.estimate(model=model, method="rl", steps=1, **options)
    seconds_by_6nd = estimate["flops_6nd"] / (int(row["gpus"]) * estimate["peak_tflops"] * 1e12 * 0.4)
    return float(row["seconds"]) / estimate["step_seconds"], float(row["seconds"]) / seconds_by_6nd


def test_documented_rl_accuracy_matches_published_runs():
    page = (ROOT / "docs/validation.md").read_text(encoding="utf-8")
    ratios = [compute_step_time_ratios(row) for row in PUBLISHED_RUNS]
    p80 = 1 / np.quantile(np.random.default_rng(1).triangular(0.25, 1, 2, 1_000_000), 0.2)
    rows = []
    for label, method_ratios in zip(("Our estimate", "6ND at 40% MFU"), zip(*ratios, strict=True), strict=True):
        within_2x_count, covered_count = (
            sum(0.5 <= ratio <= 2 for ratio in method_ratios),
            sum(ratio <= p80 for ratio in method_ratios),
        )
        rows.append(
            f"| {label} | {median(method_ratios):.2f} | {min(method_ratios):.2f} to {max(method_ratios):.1f} | "
            f"{within_2x_count} | {covered_count} |"
        )
    for row, (ratio, _) in zip(PUBLISHED_RUNS, ratios, strict=True):
        mode = "asynchronous" if row["asynchronous"] == "1" else "synchronous"
        outlier_row = (
            f"| {row['model']} | {row['gpus']} × {row['accelerator']}, {mode} | {row['source']} | {ratio:.2f} |"
        )
        rows += [outlier_row] * (not 0.5 <= ratio <= 2)
    assert {row["source"] for row in PUBLISHED_RUNS} == SOURCES.keys()
    assert [row for row in rows if row not in page] == []
