"""Reference values from the literature, and one complete worked example."""

import pytest
from pytest import approx

import ledger
from tests.support import EXAMPLE_SCENARIO, LLAMA_7B, SIMPLE_SCENARIO, load_plan

LLAMA_2 = {"model": LLAMA_7B, "tokens": "2T", "sequence_length": 4096}
LLAMA_2_ON_H100 = LLAMA_2 | {"accelerator": "h100-sxm"}
GPT_3 = {
    "model": {"layers": 96, "width": 12288, "ffn_width": 49152, "gated_mlp": False, "vocab": 50257}
    | {"tied_embeddings": True, "learned_positions": 2048},
    "tokens": "300B",
    "sequence_length": 2048,
}
LLAMA_3 = {"model": "llama-3.1-8b", "tokens": "15T", "sequence_length": 8192}
LLAMA_3_405B = {"parameters": "405B", "tokens": "15.6T", "accelerator": "h100-sxm", "mfu": "40%", "gpus": 16_000}
CHINCHILLA = {"parameters": "70B", "tokens": "1.4T"}

# (options, result key, published value). The result must round to the published digits.
CASES = [
    (LLAMA_2, "matmul_parameters", "6.607e9"),
    (LLAMA_2, "flops_per_token", "4.6085e10"),
    (LLAMA_2, "flops", "9.2170e22"),
    (LLAMA_2_ON_H100 | {"mfu": "35%"}, "compute_hours", "7.3927e4"),
    (LLAMA_2_ON_H100 | {"mfu": "40%"}, "compute_hours", "6.4686e4"),
    (LLAMA_2_ON_H100 | {"mfu": "45%"}, "compute_hours", "5.7499e4"),
    (LLAMA_2_ON_H100 | {"mfu": "40%", "goodput": "90%"}, "gpu_hours", "7.1873e4"),
    (LLAMA_2 | {"sequence_length": 2048}, "attention_share", "7.5e-2"),
    (LLAMA_2, "attention_share", "1.40e-1"),
    (LLAMA_2 | {"sequence_length": 8192}, "attention_share", "2.45e-1"),
    (LLAMA_2 | {"sequence_length": 32768}, "attention_share", "5.65e-1"),
    (LLAMA_2_ON_H100 | {"tokens_per_step": 1024 * 4096, "step_time": 1.0, "gpus": 512}, "mfu", "3.82e-1"),
    (LLAMA_2_ON_H100 | {"mfu": "40%", "recompute": "full"}, "hfu", "5.3e-1"),
    (GPT_3, "forward_flops_per_token", "3.59e11"),
    (GPT_3, "forward_over_2n", "1.028e0"),
    (GPT_3, "flops_6nd", "3.14e23"),
    (LLAMA_3, "forward_over_2n", "1.202e0"),
    (LLAMA_3, "attention_share", "2.2e-1"),
    (LLAMA_3 | {"sequence_length": 131072}, "attention_share", "8.2e-1"),
    (LLAMA_3, "flops_6nd", "7.23e23"),
    (LLAMA_3 | {"accelerator": "h100-sxm", "mfu": "40%", "attention": "causal"}, "mfu_full", "4.5e-1"),
    (
        LLAMA_3 | {"accelerator": "h100-sxm", "mfu": "40%", "attention": "causal", "sequence_length": "128k"},
        *("mfu_full", "6.8e-1"),
    ),
    (LLAMA_3_405B, "flops", "3.79e25"),
    (LLAMA_3_405B, "days", "7e1"),
    (CHINCHILLA, "flops", "5.88e23"),
    (CHINCHILLA, "petaflop_days", "6.806e3"),
    (CHINCHILLA | {"forward_only": True}, "flops", "1.96e23"),
]


@pytest.mark.parametrize(("options", "key", "published"), CASES, ids=[f"{key}={value}" for _, key, value in CASES])
def test_estimate_rounds_to_published_value(options, key, published):
    result = ledger.estimate(**options)
    result |= result["model"] | {
        "forward_over_2n": result["forward_flops_per_token"] / 2 / result["model"]["parameters"]
    }
    decimal_count = len(published.partition("e")[0].partition(".")[2])
    assert float(f"{result[key]:.{decimal_count}e}") == float(published)


def test_plan_hours_and_mfu_bands_match_published_values():
    plan = load_plan(SIMPLE_SCENARIO)
    assert round(plan.totals["training_hours"]) == 71_873
    bands = {round(100 * band["mfu"]): round(band["compute_hours"]) for band in plan.to_dict()["mfu_bands"]}
    assert [bands[35], bands[40], bands[45]] == [73_927, 64_686, 57_499]


def test_worked_example_matches_expected_totals():
    plan = load_plan(
        EXAMPLE_SCENARIO | {"speed_achieved": {"low": 33 / 40, "high": 43 / 40}}
    )  # the worked example uses one relative range for all phases
    totals = plan.totals
    assert list(plan.phases.gpu_hours) == approx([184_745.5, 25_040.6, 9_237.3], abs=0.05)
    assert list(plan.overheads.gpu_hours) == approx([54_755.9, 4_593.7, 5_760], abs=0.05)
    assert [totals[f"{case}_hours"] for case in ("subtotal", "optimistic", "pessimistic")] == approx(
        [284_133.0, 250_789.5, 401_668.3], abs=0.05
    )
    assert [totals["p50_hours"], totals["request_hours"]] == approx([302_000, 322_200], rel=0.001)
    assert totals["request_cost"] == approx(3 * totals["request_hours"])
    assert totals["status"] == "OK"
