"""The same job in each framework's log format: steps of 262,144 tokens, 8 s each, on 8 GPUs."""

from pathlib import Path

import pytest
from pytest import approx

import ledger
from tests.importers.logs.diagnostics import expect_problem

pytestmark = pytest.mark.slow

CASES_DIRECTORY = Path(__file__).parent / "cases"
TOKENS_PER_STEP = 262_144
STEP_SIZE_OPTIONS = {"tokens_per_step": TOKENS_PER_STEP}


def run_forecast(log_name, scenario_name="plan.yaml", **options):
    return ledger.forecast(CASES_DIRECTORY / scenario_name, CASES_DIRECTORY / log_name, **options)


@pytest.mark.parametrize(
    ("log_name", "options", "step_count", "seconds", "note_value"),
    [
        ("primus.log", {}, 30, 60 + 20 + 28 * 8, ""),
        ("primus-clock.log", {}, 30, 3600 + 60 + 20 + 28 * 8, ""),
        ("megatron-deepspeed.log", {}, 30, 240, ""),
        ("torchtitan-current-32k.log", {}, 30, 240, "32,768"),
        ("torchtitan-older-32k.log", {}, 30, 240, "32,768"),
        ("megatron-wandb-ramp.csv", {}, 15, 120, ""),
        ("composer-hours.csv", {}, 30, 240, ""),
        ("trainer_state-tp2.json", STEP_SIZE_OPTIONS, 30, 240, "524,288"),
        ("torchtitan-wandb-cp2.csv", STEP_SIZE_OPTIONS, 30, 240, "524,288"),
        ("wandb-chart-step-is-log-count.csv", STEP_SIZE_OPTIONS, 30, 240, "--step-column"),
        ("modded-nanogpt.log", STEP_SIZE_OPTIONS, 10, 80, ""),
        *((f"{name}.log", {}, 10, 80, "") for name in ("nanotron", "maxtext", "automodel", "olmo", "hf-stdout")),
    ],
)
def test_every_log_format_gives_expected_speed_tokens_and_hours(log_name, options, step_count, seconds, note_value):
    inputs = run_forecast(log_name, **options).inputs
    actual = [inputs["measured_speed"][0], inputs["tokens_done"], inputs["gpu_hours_logged"]]
    assert actual == approx(
        [4096, step_count * TOKENS_PER_STEP, 8 * seconds / 3600], rel=1e-3 if "nanotron" in log_name else 1e-6
    )
    assert note_value in (inputs["actuals_note"] or "")


def test_logged_length_of_twice_the_plan_doubles_tokens_with_note():
    inputs = run_forecast("bridge-8k.log").inputs
    assert (inputs["measured_speed"], inputs["tokens_done"]) == ([8192], 60 * TOKENS_PER_STEP)
    assert "8,192" in inputs["actuals_note"]


def test_counter_doubled_by_context_parallelism_is_rejected():
    with expect_problem("throughput_mismatch", "torchtitan-wandb-cp2.csv", "--tokens-per-step"):
        run_forecast("torchtitan-wandb-cp2.csv")


def test_tokens_per_step_is_rejected_for_batch_ramp():
    with expect_problem("batch_ramp_conflict", "--tokens-per-step", "megatron-wandb-ramp.csv"):
        run_forecast("megatron-wandb-ramp.csv", **STEP_SIZE_OPTIONS)


def test_sacct_export_gives_gpu_hours():
    assert ledger.forecast(CASES_DIRECTORY / "plan.yaml", usage=CASES_DIRECTORY / "sacct.txt").inputs[
        "invoice_gpu_hours"
    ] == [36 * 8]


def test_throughput_drop_exhausts_contingency():
    plan = run_forecast("slowed.csv", "small.yaml")
    assert plan.inputs["measured_speed"] == approx([5251], rel=0.005)
    assert plan.to_dict()["forecast"]["contingency_left"] < 0


def test_forecast_is_idempotent(tmp_path):
    first_forecast = run_forecast("mid-run.csv", "small.yaml", gpu_hours_before_log=60_000)
    second_forecast = ledger.forecast(
        first_forecast.write_workbook(tmp_path / "first.xlsx"), CASES_DIRECTORY / "mid-run.csv"
    )
    assert second_forecast.to_dict()["forecast"] == approx(first_forecast.to_dict()["forecast"])
