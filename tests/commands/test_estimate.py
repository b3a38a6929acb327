"""The `estimate` command."""

import pytest

from tests.support import get_codes, parse_problems, run_command, run_json_command

_STEP_OPTIONS = "--parameters 7B --accelerator h100 --tokens-per-step 1e6 --gpus 8"


def run_estimate(options):
    return run_json_command("estimate", *options.split())


def test_parameter_count_returns_6nd_flops_and_no_hours():
    result = run_estimate("--parameters 70B --tokens 1.4T")
    assert (result["flops"], result["petaflop_days"]) == pytest.approx((5.88e23, 6806), rel=1e-4)
    assert (result["gpu_hours"], result["mfu"], result["attention"]) == (None, None, "none")
    assert run_estimate("--parameters 70B --tokens 1.4T --forward-only")["totals"]["flops"] == pytest.approx(1.96e23)


def test_hardware_options_return_hours_and_days():
    options = (
        "--model llama-2-7b --tokens 2T --sequence-length 4k --accelerator H100 --mfu 40% --goodput 90% --gpus 512"
    )
    result = run_estimate(options)
    assert (result["compute_hours"], result["gpu_hours"]) == pytest.approx((64_686, 71_873), abs=1)
    assert result["days"] == pytest.approx(71_873 / 512 / 24, rel=1e-4)
    assert "71,873" in run_command("estimate", *options.split()).stdout


@pytest.mark.parametrize(
    ("extra", "mfu"), [("", 0.3815), ("--real-token-share 50%", 0.3815 / 2), ("--forward-only", 0.3815 / 3)]
)
def test_mfu_is_derived_from_step_time(extra, mfu):
    step_options = "--step-time 1.0s --tokens-per-step 4,194,304 --gpus 512"
    result = run_estimate(f"--model llama-2-7b --sequence-length 4096 --accelerator h100 {step_options} {extra}")
    assert (result["mfu"], result["flops"]) == (pytest.approx(mfu, abs=1e-4), None)


def test_missing_sequence_length_excludes_attention_and_adds_note():
    result = run_estimate("--model llama-2-7b --tokens 1T")
    assert result["flops_per_token"] == 6 * 6_607_077_376
    assert get_codes(result) == ["attention_not_counted"]


@pytest.mark.parametrize(
    ("options", "location", "code", "value"),
    [
        ("--tokens 1T", "--model", "missing_value", "--parameters"),
        ("--model llama-2-7b --parameters 7B --tokens 1T", "--model", "conflicting_values", "--parameters"),
        ("--parameters 7B", "--tokens", "missing_value", ""),
        ("--parameters 7B --tokens 1T --mfu 40%", "--accelerator", "missing_value", "--peak-tflops"),
        ("--parameters 7B --tokens 1T --accelerator h100", "--mfu", "missing_value", "--step-time"),
        ("--parameters 7B --tokens 1T --accelerator h100 --mfu 40", "--mfu", "invalid_value", "40%"),
        ("--parameters 7B --tokens 1T --accelerator h900 --mfu 40%", "--accelerator", "unknown_name", "h900"),
        ("--parameters 7B --tokens 1T --sequence-length 32k", "--sequence-length", "model_shape_required", "32,768"),
        ("--model llama-2-7b --tokens 1T --attention causal", "--sequence-length", "missing_value", ""),
        ("--model kimi-k3 --tokens 1T", "--model", "unknown_name", "kimi-k2"),
        ("--model missing.json --tokens 1T", "missing.json", "file_unreadable", "--model"),
        (f"{_STEP_OPTIONS} --step-time 0", "--step-time", "invalid_value", "'0'"),
        (f"{_STEP_OPTIONS} --step-time 1", "--step-time", "speed_exceeds_peak", "100%"),
    ],
)
def test_missing_or_invalid_option_reports_location_and_code(options, location, code, value):
    (problem,) = parse_problems(run_command("estimate", *options.split()))
    assert (problem.place, problem.code) == (location, code)
    assert value in problem.message
