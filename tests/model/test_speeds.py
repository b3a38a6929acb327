"""Precedence of a phase's speed sources, and the linear fit of seconds per token to the benchmarks."""

import numpy as np
import pytest
from pytest import approx

from ledger import InputError
from tests.model.diagnostics import assert_problem
from tests.model.h100_measurements import H100_MODEL, H100_SPEEDS
from tests.model.oracle import ROUND_SCENARIO, make_phase
from tests.support import SIMPLE_SCENARIO, load_plan

MPT_7B = {"layers": 32, "width": 4096, "heads": 32, "ffn_width": 16384, "gated_mlp": False, "vocab": 50368}
# Eight H100s: mosaicml/llm-foundry@8c8dd48, scripts/train/benchmarking/README.md.
MPT_SPEEDS = {8192: 55_481 / 8, 32768: 26_550 / 8, 65536: 15_654 / 8}


def compute_relative_errors(model, speeds, benchmark_lengths, phase_lengths, attention="full"):
    """Return the relative error in GPU-hours at each of `phase_lengths`, with benchmarks at `benchmark_lengths`.

    `speeds` maps sequence length to measured tokens/s per GPU.
    """
    scenario = SIMPLE_SCENARIO | {
        "model": model,
        "attention": attention,
        "benchmarks": [
            {"sequence_length": length, "tokens_per_gpu_second": speeds[length]} for length in benchmark_lengths
        ],
        "phases": [{"tokens": 1e12, "sequence_length": length} for length in phase_lengths],
    }
    hours = load_plan(scenario).phases.compute_hours
    return [
        phase_hours / (1e12 / speeds[length] / 3600) - 1
        for phase_hours, length in zip(hours, phase_lengths, strict=True)
    ]


@pytest.mark.parametrize(("attention", "expected_error_percent"), [("full", 42), ("causal", -9)])
def test_single_benchmark_transfers_mfu_under_attention_convention(attention, expected_error_percent):
    same_length_error, long_context_error = compute_relative_errors(
        H100_MODEL, H100_SPEEDS, [2048], [2048, 65536], attention
    )
    assert (same_length_error, round(100 * long_context_error)) == (approx(0), expected_error_percent)


def test_single_benchmark_without_attention_keeps_speed_until_it_exceeds_peak():
    [error] = compute_relative_errors(H100_MODEL, H100_SPEEDS, [2048], [16384], "none")
    assert error == approx(H100_SPEEDS[16384] / H100_SPEEDS[2048] - 1)
    # At 64k the hours would be underestimated by 67%.
    with pytest.raises(InputError) as rejection:
        compute_relative_errors(H100_MODEL, H100_SPEEDS, [2048], [65536], "none")
    assert_problem(rejection.value.problems, "speed_exceeds_peak", "phases.0.sequence_length")


@pytest.mark.parametrize("attention", ["none", "full", "causal"])
def test_two_benchmarks_predict_64k_under_any_convention(attention):
    [error] = compute_relative_errors(H100_MODEL, H100_SPEEDS, [8192, 2048], [65536], attention)
    assert round(100 * error, 1) == 0.6


def test_two_mpt_benchmarks_predict_the_third():
    assert compute_relative_errors(MPT_7B, MPT_SPEEDS, [8192, 32768], [65536]) == approx([0], abs=0.001)


def test_more_benchmarks_are_fitted_by_least_squares():
    lengths, seconds = list(H100_SPEEDS), 1 / np.array(list(H100_SPEEDS.values()))
    fitted = np.polyval(np.polyfit(lengths[:5], seconds[:5], 1), lengths)
    assert compute_relative_errors(H100_MODEL, H100_SPEEDS, lengths[:5], lengths) == approx(list(fitted / seconds - 1))


def test_packed_phase_uses_speed_at_document_length():
    scenario = SIMPLE_SCENARIO | {
        "model": MPT_7B,
        "benchmarks": [
            {"sequence_length": length, "tokens_per_gpu_second": MPT_SPEEDS[length]} for length in (8192, 32768)
        ],
        "phases": [{"tokens": "1T", "sequence_length": 65536, "document_length": 8192}],
    }
    assert load_plan(scenario).phases.tokens_per_gpu_second[0] == approx(MPT_SPEEDS[8192])


def test_phase_speed_overrides_benchmarks_and_other_model_uses_plan_mfu():
    plan = load_plan(
        ROUND_SCENARIO
        | {
            "benchmarks": [{"sequence_length": 4096, "tokens_per_gpu_second": 5000}],
            "phases": [
                make_phase("A", 10),
                make_phase("B", 10, mfu=0.6),
                make_phase("C", 10, tokens_per_gpu_second=4000),
            ],
            "overheads": [make_phase("D", 10, runs=1), make_phase("E", 10, parameters=2.5e9)],
        }
    )
    assert [*plan.phases.days, *plan.overheads.days] == approx([20, 5, 25, 20, 5])


def test_fp8_phase_mfu_is_relative_to_fp8_peak():
    plan = load_plan(SIMPLE_SCENARIO, {"phases.0.precision": "fp8", "phases.0.mfu": "20%"})
    assert round(plan.totals["training_hours"]) == 71_873


def test_phase_gpus_change_days_and_phase_goodput_changes_hours():
    plan = load_plan(ROUND_SCENARIO | {"phases": [make_phase("A", 10, gpus=25), make_phase("B", 10, goodput=0.4)]})
    assert [*plan.phases.gpu_hours, *plan.phases.days] == approx([24_000, 48_000, 40, 20])
