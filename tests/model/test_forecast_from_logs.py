"""Forecasts from training logs, with the measured speeds used as benchmarks."""

from datetime import datetime, timedelta
from itertools import accumulate

import pytest
from pytest import approx

import ledger
from ledger.errors import InputError
from tests.model.diagnostics import assert_diagnostic, assert_problem, has_diagnostic
from tests.model.h100_measurements import H100_MODEL, H100_SPEEDS
from tests.model.oracle import ROUND_SCENARIO, TOKENS_PER_DAY, make_phase
from tests.support import ROOT, load_plan
from tests.workbook.workbook_files import WorkbookFile

pytestmark = pytest.mark.slow

TOKENS_PER_STEP = 65536
SINGLE_H100_SCENARIO = {
    "model": H100_MODEL,
    "hardware": {"accelerator": "h100-sxm", "gpus": 1},
    "mfu": "40%",
    "goodput": "90%",
    "phases": [
        {"name": "Short", "tokens": 200 * TOKENS_PER_STEP, "sequence_length": 2048},
        {"name": "Long", "tokens": 1000 * TOKENS_PER_STEP, "sequence_length": 32768},
        {"name": "Longer", "tokens": 50_000 * TOKENS_PER_STEP, "sequence_length": 65536},
    ],
}


def test_log_of_two_phases_predicts_third_phase():
    forecast = ledger.forecast(
        load_plan(SINGLE_H100_SCENARIO), ROOT / "tests/importers/logs/data/two_phase_run.csv"
    ).to_dict()["forecast"]
    assert forecast["tokens_done"] == 17_039_360
    assert forecast["tokens_per_gpu_second"] == approx(62_400, rel=0.001)
    assert forecast["goodput"] == approx(0.66, abs=0.005)
    matmul_parameters = 10 * (2 * 2048 * 2048 + 2 * 2048 * 1024 + 3 * 2048 * 8192) + 32000 * 2048
    assert forecast["mfu"] == approx(62_400 * (6 * matmul_parameters + 12 * 10 * 2048 * 32768) / 989.5e12, rel=0.001)
    assert forecast["gpu_hours_spent"] * 3600 == approx(255, abs=0.5)
    # The speed at 64k comes from a separate measurement.
    remaining_seconds = TOKENS_PER_STEP * (940 / 62_400 + 50_000 / H100_SPEEDS[65536]) / forecast["goodput"]
    assert forecast["training_hours_at_completion"] * 3600 == approx(255 + remaining_seconds, rel=0.01)
    assert forecast["end_date"] == "2027-01-03"


@pytest.mark.parametrize("attention", ["full", "causal"])
@pytest.mark.parametrize("measured_lengths", [[2048], [2048, 32768]])
def test_measured_speeds_act_as_benchmarks(attention, measured_lengths):
    scenario = SINGLE_H100_SCENARIO | {"attention": attention}
    benchmarks = [
        {"sequence_length": length, "tokens_per_gpu_second": H100_SPEEDS[length]} for length in measured_lengths
    ]
    benchmarked_plan = load_plan(scenario | {"benchmarks": benchmarks, "goodput": "60%"})
    completed_phases = benchmarked_plan.phases[: len(measured_lengths)]
    speeds = [
        {"phase": row.name, "tokens_per_gpu_second": row.tokens_per_gpu_second} for row in completed_phases.itertuples()
    ]
    actuals = {
        "tokens_done": int(completed_phases.tokens.sum()),
        "gpu_hours": completed_phases.gpu_hours.sum(),
        "speeds": speeds,
    }
    forecast = load_plan(scenario | {"actuals": actuals}).to_dict()["forecast"]
    assert [forecast["goodput"], forecast["training_hours_at_completion"]] == approx(
        [0.6, benchmarked_plan.totals["training_hours"]]
    )


@pytest.mark.parametrize(("stated_hours", "pre_log_hours"), [(None, 30_000), (26_000, 26_000)])
def test_mid_run_log_uses_stated_or_estimated_pre_log_hours(tmp_path, stated_hours, pre_log_hours):
    # A day on 100 GPUs at 10,000 tokens/s, 36% of it one outage: 0.8 planned days of work after the first ten.
    rows, timestamp = ["timestamp,tokens_seen"], datetime(2027, 3, 20)
    for step in range(97):
        rows.append(f"{timestamp.isoformat()},{10 * TOKENS_PER_DAY + step * 576e6:.0f}")
        timestamp += timedelta(seconds=576 + 31_104 * (step == 50))
    log_path = tmp_path / "log.csv"
    log_path.write_text("\n".join(rows) + "\n")
    forecast = ledger.forecast(load_plan(ROUND_SCENARIO), log_path, gpu_hours_before_log=stated_hours).to_dict()[
        "forecast"
    ]
    assert [forecast["tokens_per_gpu_second"], forecast["goodput"]] == approx([10_000, 0.64])
    assert forecast["gpu_hours_spent"] == approx(pre_log_hours + 2400)
    assert forecast["training_hours_at_completion"] == approx(pre_log_hours + 2400 + 19.2 * 3000)
    # 24 days are left at midnight on the 21st, so the last of them is 13 April.
    assert forecast["end_date"] == "2027-04-13"


def write_mid_run_log(path, step_seconds=(576,) * 96, days_before=10):
    """Write a CSV log that starts after `days_before` planned days of tokens, and return `path`.

    `step_seconds` has each step's duration. A step is 576 million tokens, so 576 s is 10,000 tokens/s per GPU.
    """
    timestamps = accumulate(step_seconds, initial=1.8053e9)
    rows = (
        f"{timestamp},{days_before * TOKENS_PER_DAY + step * 576e6:.0f}\n" for step, timestamp in enumerate(timestamps)
    )
    path.write_text("timestamp,tokens_seen\n" + "".join(rows))
    return path


def test_slowdown_is_not_double_counted_in_goodput(tmp_path):
    log_path = write_mid_run_log(tmp_path / "log.csv", [576] * 64 + [720] * 32)
    forecast = ledger.forecast(load_plan(ROUND_SCENARIO), log_path, gpu_hours_before_log=26_000).to_dict()["forecast"]
    assert [forecast["tokens_per_gpu_second"], forecast["goodput"]] == approx([8000, 1])
    assert forecast["training_hours_at_completion"] == approx(26_000 + 1664 + 19.2 * TOKENS_PER_DAY / 8000 / 3600)


def test_stated_pre_log_hours_are_not_silently_discarded(tmp_path):
    log_path = write_mid_run_log(tmp_path / "log.csv")
    workbook_path = ledger.forecast(load_plan(ROUND_SCENARIO), log_path, gpu_hours_before_log=40_000).write_workbook(
        tmp_path / "first.xlsx"
    )

    def forecast_spent_hours(log_path, **options):
        return ledger.forecast(workbook_path, log_path, **options).results["gpu_hours_spent"]

    assert [forecast_spent_hours(log_path), forecast_spent_hours(log_path, gpu_hours_before_log=30_000)] == approx(
        [40_000 + 1536, 30_000 + 1536]
    )
    with pytest.raises(InputError) as error:
        forecast_spent_hours(write_mid_run_log(tmp_path / "later.csv", days_before=12))
    assert_problem(error.value.problems, "missing_pre_log_hours", "40,000")
    assert [problem.place for problem in error.value.problems] == ["--gpu-hours-before-log"]
    full_log_results = ledger.forecast(workbook_path, write_mid_run_log(tmp_path / "whole.csv", days_before=0)).results
    assert (
        full_log_results["gpu_hours_spent"] == approx(1536) and "40,000 GPU-hours" in full_log_results["actuals_note"]
    )


def test_repeated_forecast_reuses_log_options(tmp_path):
    def write_log(step_count):
        (tmp_path / "log.csv").write_text(
            "n,elapsed\n" + "".join(f"{step},{3600 * step}\n" for step in range(1, step_count + 1))
        )
        return tmp_path / "log.csv"

    log_options = {"step_column": "n", "tokens_per_step": "1e8", "token_offset": "1B", "real_token_share": "50%"}
    first_plan = ledger.forecast(load_plan(ROUND_SCENARIO), write_log(24), date="2027-06-01", **log_options)
    workbook_path = first_plan.write_workbook(tmp_path / "first.xlsx")
    second_plan = ledger.forecast(workbook_path, write_log(24))
    assert second_plan.to_dict()["forecast"] == first_plan.to_dict()["forecast"]
    assert "tokens-per-step" in second_plan.results["actuals_note"] and "tokens-per-step" not in str(
        first_plan.results["actuals_note"]
    )
    third_inputs = ledger.forecast(second_plan, write_log(48), real_token_share="").inputs
    assert (third_inputs["tokens_done"], third_inputs["actual_date"]) == (5.8e9, first_plan.inputs["actual_date"] + 1)


def test_invalid_log_options_are_reported_together():
    with pytest.raises(InputError) as error:
        ledger.forecast(
            load_plan(ROUND_SCENARIO), "a", tokens_per_step=0, real_token_share=80, speed_per="node", token_offset=-1
        )
    locations = [problem.place for problem in error.value.problems]
    assert locations == ["--real-token-share", "--speed-per", "--token-offset", "--tokens-per-step"]


@pytest.mark.parametrize("gpus", [50, 100, 200])
def test_changing_gpus_changes_remaining_days_but_not_measurements(tmp_path, gpus):
    # 96 steps, with 3,840 GPU-seconds lost in each 19,200: a goodput of 80%, and 19.2 planned days left.
    log_path = write_mid_run_log(tmp_path / "log.csv", [576, 576, 576, 1152] * 24)
    workbook = WorkbookFile(
        ledger.forecast(load_plan(ROUND_SCENARIO), log_path).write_workbook(tmp_path / "saved.xlsx")
    )
    edited_plan = ledger.load(workbook.write_edited_copy(tmp_path / "edited.xlsx", {"gpus": gpus}))
    actual = [
        edited_plan.results[name] for name in ("actual_goodput", "hours_at_completion", "days_left", "on_time_day")
    ]
    assert actual == approx([0.8, 72_000, 19.2 * 100 / gpus, 10.8])
    assert has_diagnostic(edited_plan, "log_gpu_count_mismatch") is (gpus != 100)
    if gpus != 100:
        assert_diagnostic(edited_plan, "note", "log_gpu_count_mismatch", "100")


@pytest.mark.parametrize("slow_step_count", [0, 1, 40])
def test_brief_slowdown_warns_without_changing_measured_speed(tmp_path, slow_step_count):
    plan = ledger.forecast(
        load_plan(ROUND_SCENARIO), write_mid_run_log(tmp_path / "log.csv", [576] * 1000 + [1152] * slow_step_count)
    )
    assert plan.results["actual_speed"] == approx(10_000)
    assert has_diagnostic(plan, "throughput_dropped") is (slow_step_count == 40)
    if slow_step_count == 40:
        assert_diagnostic(plan, "warning", "throughput_dropped", "5,000", "10,000")


def test_consecutive_log_continues_from_previous_forecast_hours(tmp_path):
    first_plan = ledger.forecast(
        load_plan(ROUND_SCENARIO), write_mid_run_log(tmp_path / "log.csv"), gpu_hours_before_log=40_000
    )
    second_plan = ledger.forecast(first_plan, write_mid_run_log(tmp_path / "later.csv", days_before=10.8))
    assert second_plan.results["gpu_hours_spent"] == approx(40_000 + 2 * 1536)


def test_log_for_other_model_conflicts_with_existing_actuals(tmp_path):
    overrides = {
        "models": [{"name": "small", "parameters": "1B"}],
        "phases": [make_phase("Main", 30), make_phase("B", 30, model="small")],
    }
    plan = load_plan(ROUND_SCENARIO | overrides | {"actuals": {"tokens_done": 5 * TOKENS_PER_DAY, "gpu_hours": 20_000}})
    with pytest.raises(InputError) as error:
        ledger.forecast(plan, write_mid_run_log(tmp_path / "log.csv"), model="small")
    assert [(problem.place, problem.code) for problem in error.value.problems] == [("--model", "conflicting_values")]


@pytest.mark.parametrize(("date", "expects_note"), [("2027-03-06", True), ("2027-03-21", False)])
def test_training_start_before_ablations_end_reports_early_start(date, expects_note):
    actuals = {"date": date, "tokens_done": 5 * TOKENS_PER_DAY, "gpu_hours": 12_000}
    plan = load_plan(ROUND_SCENARIO | {"overheads": [{"kind": "ablation", "share": "50%"}], "actuals": actuals})
    assert has_diagnostic(plan, "early_start") is expects_note
    assert not has_diagnostic(plan, "early_start_before_commitment")
    if expects_note:
        assert_diagnostic(plan, "note", "early_start", "15.0")
