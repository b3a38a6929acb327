"""Diagnostics that compare a plan with published speeds and failure rates."""

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic, has_diagnostic
from tests.support import SCENARIO_PATHS, SIMPLE_SCENARIO, get_codes, get_message, load_plan, run_command

CAUSAL_SCENARIO = SIMPLE_SCENARIO | {
    "attention": "causal",
    "overheads": [{"kind": kind, "share": 0.1} for kind in ("ablation", "evaluation")],
}
# Tokens/s per GPU of Llama 2 7B at sequence length 4,096 and 37% MFU on an H100.
TYPICAL_SPEED = 0.37 * 989.5e12 / (6 * 6_607_077_376 + 6 * 32 * 4096 * 4096)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"mfu": "14.9%"}, None),
        ({"mfu": "14.7%"}, ("atypical_assumed_mfu", "14.7%", "37%")),
        ({"mfu": "49.9%"}, None),
        ({"mfu": "50.1%"}, ("atypical_assumed_mfu", "50.1%", "37%", "HFU")),
        ({"phases.0.mfu": "4%"}, ("atypical_assumed_mfu", "Main", "4%")),
        ({"phases.0.mfu": "14%", "phases.0.method": "sft"}, None),
        ({"model": "kimi-k2", "phases.0.tokens": "15T", "hardware.gpus": 2048}, ("atypical_assumed_mfu", "23%")),
        ({"phases.0.tokens_per_gpu_second": round(TYPICAL_SPEED * 0.26)}, None),
        ({"phases.0.tokens_per_gpu_second": round(TYPICAL_SPEED * 0.24)}, ("atypical_measured_speed", "8.9%")),
        ({"phases.0.tokens_per_gpu_second": round(TYPICAL_SPEED * 1.98)}, None),
        (
            {"benchmarks": [{"sequence_length": 4096, "tokens_per_gpu_second": round(TYPICAL_SPEED * 2.02)}]},
            ("atypical_measured_speed", "74.7%"),
        ),
        ({"hardware.gpus": 16_384, "goodput": "90%"}, None),
        ({"hardware.gpus": 16_384, "goodput": "91%"}, ("goodput_above_reliability_ceiling", "91%", "85%")),
        ({"hardware.gpus": 16_384, "phases.0.goodput": "97%", "phases.0.gpus": 64}, None),
        ({"hardware.gpus": 16_384, "goodput": "95%", "hardware.reliability.restart_minutes": 1}, None),
        ({"settings.plausible_mfu": "35%"}, ("mfu_above_limit", "35%")),
        ({"settings.plausible_goodput": "85%"}, ("goodput_above_limit", "85%")),
    ],
)
def test_warning_is_reported_only_beyond_threshold(changes, expected):
    plan = load_plan(CAUSAL_SCENARIO, changes)
    assert get_codes(plan, "warning") == ([expected[0]] if expected else [])
    if expected:
        assert_diagnostic(plan, "warning", *expected)


def test_an_mfu_below_the_typical_range_is_not_attributed_to_hfu():
    assert "HFU" not in get_message(load_plan(CAUSAL_SCENARIO, {"mfu": "14.7%"}), "atypical_assumed_mfu")


@pytest.mark.parametrize(("tokens", "expects_warning"), [("1B", False), ("200B", True)])
def test_shared_speed_warning_requires_significant_phase(tokens, expects_warning):
    plan = load_plan(
        CAUSAL_SCENARIO | {"phases": [*SIMPLE_SCENARIO["phases"], {"tokens": tokens, "sequence_length": "128k"}]}
    )
    assert has_diagnostic(plan, "speed_shared_across_lengths") == expects_warning


@pytest.mark.parametrize("path", SCENARIO_PATHS, ids=lambda path: path.stem)
def test_bundled_scenarios_warn_only_about_missing_overheads(path):
    assert set(get_codes(ledger.load(path), "warning")) <= {"no_ablations", "no_evaluation"}


def test_estimate_reports_plausibility_warnings():
    options = {"model": "kimi-k2", "tokens": "1T", "sequence_length": "4k", "accelerator": "h100", "gpus": 16_384}
    assert_diagnostic(ledger.estimate(**options, mfu="40%"), "warning", "atypical_assumed_mfu")
    assert_diagnostic(ledger.estimate(**options, tokens_per_gpu_second=100), "warning", "atypical_measured_speed")
    estimate = ledger.estimate(**options, mfu="22%", goodput="95%")
    assert_diagnostic(estimate, "warning", "goodput_above_reliability_ceiling", "85%")
    assert ledger.estimate(**options, mfu="22%", goodput="80%")["checks"] == []


def test_comparables_include_same_model_and_cite_sources(tmp_path):
    plan = load_plan(SIMPLE_SCENARIO | {"model": "kimi-k2"})
    comparables = plan.to_dict()["comparables"]
    same_model_row = next(row for row in comparables if row["model"] == "kimi-k2")
    assert len(comparables) == 5 and (same_model_row["accelerator"], same_model_row["kind"]) == (
        "h100-sxm",
        "vendor_benchmark",
    )
    plan_at_published_speed = load_plan(
        SIMPLE_SCENARIO | {"model": "kimi-k2"},
        {"phases.0.tokens_per_gpu_second": same_model_row["tokens_per_gpu_second"]},
    )
    assert same_model_row["mfu"] == approx(plan_at_published_speed.phases.mfu_causal[0], rel=1e-3)
    page = plan.write_report(tmp_path / "plan.html").read_text(encoding="utf-8")
    assert all(row["source"] in page for row in comparables) and "Vendor’s benchmark" in page and "second hand" in page


def test_plan_without_training_has_no_comparables():
    generation = {"method": "generate", "tokens": "1T", "sequence_length": 4096, "tokens_per_gpu_second": 900}
    assert load_plan(SIMPLE_SCENARIO | {"phases": [generation]}).to_dict()["comparables"] == []


def test_list_speeds_filters_by_model_and_accelerator():
    def list_speed_rows(*options):
        return run_command("list", "speeds", *options).stdout.splitlines()[2:-1]

    assert len(list_speed_rows()) == 560 and len(list_speed_rows("--accelerator", "H100")) == 221
    assert [line.split()[:2] for line in list_speed_rows("--model", "Kimi K2", "--accelerator", "gb300")] == [
        ["kimi-k2", "gb300"]
    ]
    assert (
        "Some are on gb300, h100-sxm" in run_command("list", "speeds", "--model", "kimi", "--accelerator", "l4").stdout
    )
    for options in (
        ("speeds", "--model", "nothing"),
        ("speeds", "--accelerator", "h900"),
        ("models", "--model", "kimi"),
    ):
        assert run_command("list", *options).exit_code == 2
