"""`mfu: typical`, compared with hand-calculated values and scored on the catalog of published speeds."""

from functools import cache
from statistics import median

import pytest
from pytest import approx

import ledger
from ledger.catalog.speeds import load_published_speeds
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
    write_scenario,
)

pytestmark = pytest.mark.slow

TYPICAL_MFU_SCENARIO = SIMPLE_SCENARIO | {"mfu": "typical", "goodput": "100%"}
DENSE_MODEL, MOE_MODEL = "llama-3.1-8b", "qwen3-30b-a3b"
VENDOR_SPEEDUP = 1.2  # applied when scoring vendor benchmarks, never in a plan


def compute_causal_tflops(plan):
    """Return the TFLOP/s per GPU of the first phase of `plan`, under the causal convention."""
    phase = plan.to_dict()["phases"][0]
    return phase["mfu_causal"] * phase["peak_tflops"]


@pytest.mark.parametrize(
    ("model", "accelerator", "precision", "expected_tflops"),
    [
        (DENSE_MODEL, "h100", "bf16", 0.37 * 989.5),
        (DENSE_MODEL, "h100", "fp8", 0.37 * 1.4 * 989.5),
        (DENSE_MODEL, "b200", "fp4", 0.37 * 2 * 2250),
        (DENSE_MODEL, "a100-pcie-40", "fp16", 0.37 * 1.13 * 312),
        (MOE_MODEL, "h100", "bf16", 0.37 * 0.62 * 989.5),
        (MOE_MODEL, "h100", "fp8", 0.37 * 0.62 * 1.25 * 989.5),
        (MOE_MODEL, "b200", "fp4", 0.37 * 0.62 * 2 * 2250),
        ("qwen3.5-35b-a3b", "h100", "bf16", 0.37 * 0.62 * 989.5),
        ("gemma-4-e2b", "h100", "bf16", 0.37 * 989.5),  # lookup parts do not count as experts
        (DENSE_MODEL, "tpu-v6e", "fp8", 0.37 * 918),  # its FP8 peak equals its BF16 peak
        (DENSE_MODEL, "h100", "tf32", 0.37 * 494.5),
    ],
)
def test_typical_mfu_depends_on_architecture_accelerator_and_precision(model, accelerator, precision, expected_tflops):
    plan = load_plan(
        TYPICAL_MFU_SCENARIO, {"model": model, "hardware.accelerator": accelerator, "hardware.precision": precision}
    )
    assert compute_causal_tflops(plan) == approx(expected_tflops)
    assert not has_diagnostic(plan, "stated_hardware_mismatch") and not has_diagnostic(plan, "low_precision_peak")
    totals = plan.totals
    assert [totals["pessimistic_hours"], totals["optimistic_hours"]] == approx(
        [totals["subtotal_hours"] / factor for factor in (0.4, 1.35)]
    )


def test_typical_mfu_is_per_line_and_hours_are_independent_of_attention_convention():
    line = {"tokens": "1T", "sequence_length": "64k"}
    scenario = TYPICAL_MFU_SCENARIO | {"phases": [line, line | {"model": MOE_MODEL}, line | {"precision": "fp8"}]}
    assert list(load_plan(scenario).phases.mfu_causal) == approx([0.37, 0.37 * 0.62, 0.37 * 1.4 / 2])
    hours = [
        load_plan(scenario, {"attention": attention}).totals["request_hours"]
        for attention in ("full", "causal", "none")
    ]
    assert hours == approx([hours[0]] * 3)
    assert_diagnostic(load_plan(scenario), "note", "long_context_typical_mfu")


@cache
def compute_typical_mfu(accelerator, precision, has_experts):
    """Return the typical MFU in the catalog's convention: causal FLOPs over the 16-bit peak."""
    model = {"parameters": "8B", "active_parameters": "2B" if has_experts else None}
    hardware = {"accelerator": accelerator, "precision": precision, "gpus": 512}
    plan = load_plan(TYPICAL_MFU_SCENARIO | {"model": model, "hardware": hardware})
    return compute_causal_tflops(plan) / plan.results["peak_16_tflops"]


def predict_mfu(speed):
    """Return the typical MFU for the published `speed`, times `VENDOR_SPEEDUP` for a vendor benchmark."""
    speedup = VENDOR_SPEEDUP if speed.kind == "vendor_benchmark" else 1
    return speedup * compute_typical_mfu(speed.run.accelerator, speed.run.precision, speed.run.has_experts)


def test_documented_typical_mfu_accuracy_matches_catalog():
    page = (ROOT / "docs/validation.md").read_text(encoding="utf-8")
    production_runs = [speed for speed in load_published_speeds() if speed.kind == "production_run"]
    groups = {
        "All": load_published_speeds(),
        "Production runs": production_runs,
        "Dense, in FP8 or FP4": [
            speed
            for speed in load_published_speeds()
            if not speed.run.has_experts and speed.run.precision in ("fp8", "fp4")
        ],
        "With experts": [speed for speed in load_published_speeds() if speed.run.has_experts],
    }
    for name, rows in groups.items():
        constant_mfu_error, typical_mfu_error = (
            median(abs(predict(row) / row.mfu - 1) for row in rows) for predict in (lambda _: 0.4, predict_mfu)
        )
        assert f"| {name} | {len(rows)} | {constant_mfu_error:.0%} | {typical_mfu_error:.0%} |" in page
    totals = load_plan(TYPICAL_MFU_SCENARIO).totals
    covered_count = sum(
        predict_mfu(row) / row.mfu <= totals["p80_hours"] / totals["subtotal_hours"] for row in production_runs
    )
    assert (len(load_published_speeds()), len(production_runs), covered_count) == (560, 48, 38)
    vendor_ratio = median(
        row.mfu / predict_mfu(row) * VENDOR_SPEEDUP for row in load_published_speeds() if row.kind == "vendor_benchmark"
    )
    assert f"a median {vendor_ratio:.1f} times the rule" in page
    assert "P80 covered 38 of the 48" in page
    assert f"a 15% contingency covered {sum(0.4 / row.mfu <= 1.15 for row in production_runs)}" in page


def test_reported_released_hours_match_effect_of_adding_benchmark(tmp_path):
    scenario = TYPICAL_MFU_SCENARIO | {"goodput": "typical", "overheads": [{"share": "20%"}]}
    plan = load_plan(scenario)
    benchmark = {"sequence_length": 4096, "tokens_per_gpu_second": plan.phases.tokens_per_gpu_second[0]}
    released_hours = (
        plan.totals["request_hours"] - load_plan(scenario | {"benchmarks": [benchmark]}).totals["request_hours"]
    )
    expected_text = f"would release about {round(released_hours, -2):,.0f} GPU-hours"
    assert (
        expected_text in plan.results["basis_sentence"]
        and "the time lost are typical" in plan.results["basis_sentence"]
    )
    assert expected_text in plan.write_report(tmp_path / "plan.html").read_text(encoding="utf-8").partition("<h2")[0]
    fixed_share_plan = load_plan(scenario | {"contingency": "15%"})
    assert fixed_share_plan.results["released_hours"] == approx(0)
    assert_diagnostic(
        fixed_share_plan, "note", "typical_values_assumed", f"{fixed_share_plan.results['request_confidence']:.0%}"
    )
    assert "typical" not in load_plan(SIMPLE_SCENARIO).results["basis_sentence"]


def test_numeric_override_of_typical_mfu_keeps_typical_range():
    totals = load_plan(TYPICAL_MFU_SCENARIO | {"attention": "causal"}, {"mfu": "30%"}).totals
    assert totals["pessimistic_hours"] / totals["subtotal_hours"] == approx(0.30 / (0.4 * 0.37))


def test_typical_replaces_mfu_range_and_reports_remaining_bounds_as_unused():
    scenario = TYPICAL_MFU_SCENARIO | {"mfu": {"low": "33%", "base": "40%", "high": "43%"}}
    range_override_plan, base_override_plan = (load_plan(scenario, {key: "Typical"}) for key in ("mfu", "mfu.base"))
    assert range_override_plan.totals == base_override_plan.totals == load_plan(TYPICAL_MFU_SCENARIO).totals
    assert has_diagnostic(base_override_plan, "unused_input") and not has_diagnostic(
        range_override_plan, "unused_input"
    )


def test_typical_round_trips_through_workbook_export_compare_and_sweep(working_directory):
    write_scenario(working_directory / "plan.yaml", TYPICAL_MFU_SCENARIO | {"goodput": "typical"})
    assert run_command("build", "plan.yaml").exit_code == 0
    assert "mfu: typical\ngoodput: typical\n" in run_command("export", "plan.xlsx").stdout
    b200_plan = ledger.load("plan.yaml", {"hardware.accelerator": "b200", "goodput": "70%"})
    comparison = ledger.compare("plan.xlsx", b200_plan).to_dict()
    assert ("typical", "70%") in [(change["old"], change["new"].replace(".0", "")) for change in comparison["changes"]]
    assert "assumptions_carried_over" not in get_codes(comparison)
    sweep_hours = ledger.sweep("plan.yaml", {"mfu": ["typical", "20%"]})["request_hours"]
    assert (
        sweep_hours[0] == approx(ledger.load("plan.yaml").totals["request_hours"]) and sweep_hours[1] > sweep_hours[0]
    )


def test_estimate_with_typical_values_matches_plan_hours():
    options = "--model kimi-k2 --tokens 2T --sequence-length 4k --accelerator h100 --mfu typical --goodput typical"
    result = run_json_command("estimate", *options.split(), "--gpus", "512")
    plan = load_plan(TYPICAL_MFU_SCENARIO | {"model": "kimi-k2", "goodput": "typical"})
    assert result["gpu_hours"] == approx(plan.totals["training_hours"])
    assert_diagnostic(result, "note", "typical_values_assumed", "0.74", "2.50")
    problems = parse_problems(run_command("estimate", *options.split()))
    assert [(problem.place, problem.code) for problem in problems] == [("--gpus", "missing_value")]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"mfu": "usual"}, ("invalid_value", "mfu", "typical", "usual")),
        ({"phases.0.mfu": "typical"}, ("invalid_value", "phases.0.mfu")),
        ({"hardware": {"peak_tflops": 2000, "precision": "fp8", "gpus": 8}}, ("typical_mfu_unavailable",)),
        ({"phases.0.method": "generate"}, ("generation_speed_required",)),
        ({"goodput": "typical", "hardware.gpus": 2_000_000}, ("reliability_too_low", "goodput", "10%")),
    ],
)
def test_unsupported_use_of_typical_is_rejected(changes, expected):
    assert_problem(get_problems(TYPICAL_MFU_SCENARIO, changes), *expected)


def test_case_is_rejected_when_scaled_typical_goodput_exceeds_100_percent():
    scenario = SIMPLE_SCENARIO | {"hardware": {"accelerator": "h100", "gpus": 65_536}, "goodput": "typical"}
    accepted_plan = load_plan(scenario | {"cases": [{"name": "Better", "goodput": "150%"}]})
    assert accepted_plan.results["trial_gpu_hours"][0] > accepted_plan.totals["compute_hours"]
    problems = get_problems(scenario | {"cases": [{"name": "Better", "gpus": 256, "goodput": "150%"}]})
    assert_problem(problems, "goodput_exceeds_maximum", "cases.0.goodput", "150%")
