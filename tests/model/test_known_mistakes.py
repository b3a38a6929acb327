"""Regression cases for errors found in other calculators and training frameworks."""

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_problem
from tests.support import LLAMA_7B, SIMPLE_SCENARIO, get_problems, load_plan

LLAMA_2_OPTIONS = {"model": LLAMA_7B, "tokens": "2T", "sequence_length": 4096}
LLAMA_3_OPTIONS = {"model": "llama-3.1-8b", "tokens": "2T", "sequence_length": 8192}
LLAMA_2_400_SEQUENCES = LLAMA_2_OPTIONS | {"sequence_length": 8192, "tokens": 400 * 8192}
LLAMA_3_MEASURED = LLAMA_3_OPTIONS | {"accelerator": "h100-sxm", "tokens_per_gpu_second": 10_000}
LLAMA_3_CAUSAL = LLAMA_3_OPTIONS | {"sequence_length": 32768, "attention": "causal"}
SMALL_JOB = {"parameters": "70B", "tokens_per_step": 16_384_000, "step_time": 13.5 * 3600, "gpus": 16}

# Error description: (options, result key, expected value, tolerance of half its last digit)
CASES = {
    "sparse peak as dense": (
        LLAMA_2_OPTIONS | {"accelerator": "h100-sxm", "tokens_per_gpu_second": 9600},
        "mfu",
        0.447,
        5e-4,
    ),
    "sparse peak in a catalog": (LLAMA_2_OPTIONS | {"accelerator": "b200", "mfu": "40%"}, "compute_hours", 28_447, 0.5),
    "dense peak halved": (
        LLAMA_2_OPTIONS | {"accelerator": "a100-sxm-80", "mfu": "40%"},
        "compute_hours",
        205_150,
        0.5,
    ),
    "unstated peak, BF16": (LLAMA_3_MEASURED, "mfu", 0.585, 5e-4),
    "unstated peak, FP8": (LLAMA_3_MEASURED | {"precision": "fp8"}, "mfu", 0.293, 5e-4),
    "conventions mixed, causal": (LLAMA_2_400_SEQUENCES | {"attention": "causal"}, "flops", 151.011e15, 5e11),
    "conventions mixed, full": (LLAMA_2_400_SEQUENCES, "flops", 172.122e15, 5e11),
    "packed documents as one": (LLAMA_3_CAUSAL | {"document_length": 4096}, "flops_per_token", 48_249_176_064, 0),
    "plain MLP, KV heads ignored or lookup counted": (LLAMA_3_OPTIONS, "flops_per_token", 57_912_852_480, 0),
    "attention omitted": (LLAMA_3_OPTIONS | {"sequence_length": 131072}, "flops_per_token", 251_186_380_800, 0),
    "all experts counted": (LLAMA_2_OPTIONS | {"model": "mixtral-8x7b"}, "flops_per_token", 82_933_972_992, 0),
    "dense width for experts": (LLAMA_2_OPTIONS | {"model": "qwen3-235b-a22b"}, "flops_per_token", 167_255_212_032, 0),
    "latent attention missed": (
        LLAMA_2_OPTIONS | {"model": {"preset": "deepseek-v3", "mtp_layers": 0}},
        *("flops_per_token", 281_152_192_512, 0),
    ),
    "cluster speed over one GPU's peak": (SMALL_JOB | {"accelerator": "a100-sxm-80"}, "mfu", 0.0284, 5e-5),
}


@pytest.mark.parametrize("name", CASES)
def test_estimate_matches_reference_value(name):
    options, key, expected, tolerance = CASES[name]
    assert ledger.estimate(**options)[key] == approx(expected, abs=tolerance)


def test_attention_window_is_neither_ignored_nor_halved():
    model = {"preset": "llama-3.1-8b", "local_attention": {"window": 4096}}
    result = ledger.estimate(**LLAMA_3_CAUSAL | {"model": model})
    assert result["flops_per_token"] * result["attention_share"] == approx(6.040e9, abs=5e5)


def test_precision_is_reported_and_does_not_change_measured_hours():
    for precision in ("bf16", "fp8"):
        result = ledger.estimate(**LLAMA_3_MEASURED, precision=precision)
        assert (result["precision"], result["compute_hours"]) == (precision, approx(2e12 / 10_000 / 3600))


def test_unknown_accelerator_is_rejected():
    assert_problem(get_problems(SIMPLE_SCENARIO, {"hardware.accelerator": "h900"}), "unknown_name", "h900")


def test_recompute_does_not_change_totals():
    assert load_plan(SIMPLE_SCENARIO, {"recompute": "full"}).totals == load_plan(SIMPLE_SCENARIO).totals
