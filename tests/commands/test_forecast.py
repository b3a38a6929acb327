"""The `forecast` command and `ledger.forecast`."""

import pytest

import ledger
from tests.support import (
    SIMPLE_SCENARIO,
    get_message,
    load_plan,
    parse_problems,
    run_command,
    run_json_command,
    write_scenario,
)

pytestmark = pytest.mark.slow

PRICED_SCENARIO = SIMPLE_SCENARIO | {"start": "2027-03-01", "price": 2}
TOKENS_PER_STEP = 512 * 8000 * 36  # a step of 36 s at 8,000 tokens/s/GPU


def write_log(path, steps):
    """Write a CSV log of `steps` to `path`. Each step is 36 s of compute and 9 s idle, from 2027-03-01 00:00 UTC."""
    rows = (f"{1_803_859_200 + 45 * step},{step},{step * TOKENS_PER_STEP},36\n" for step in steps)
    path.write_text("timestamp,step,tokens_seen,step_time\n" + "".join(rows))
    return path


@pytest.mark.parametrize("name", ["plan.yaml", "plan.xlsx"])
def test_multiple_logs_write_new_workbook_without_modifying_plan(working_directory, name):
    plan = (
        load_plan(PRICED_SCENARIO).write_workbook(name)
        if name.endswith("xlsx")
        else write_scenario(working_directory / name, PRICED_SCENARIO)
    )
    original_bytes = plan.read_bytes()
    logs = (
        write_log(working_directory / "b.csv", range(1001, 2001)),
        write_log(working_directory / "a.csv", range(1, 1001)),
    )
    forecast = run_json_command("forecast", plan, "--log", *logs)["forecast"]
    assert (forecast["tokens_done"], forecast["tokens_per_gpu_second"]) == (2000 * TOKENS_PER_STEP, pytest.approx(8000))
    assert forecast["goodput"] == pytest.approx(0.8, abs=0.001)
    assert forecast["training_hours_at_completion"] == pytest.approx(2e12 / 8000 / 3600 / 0.8, rel=0.001)
    assert forecast["end_date"] == "2027-03-08"  # 86,806 hours on 512 GPUs are 7.06 days
    assert plan.read_bytes() == original_bytes
    assert ledger.load("plan-forecast.xlsx").to_dict()["forecast"] == pytest.approx(forecast)


def test_forecast_round_trips_through_export(working_directory):
    write_scenario(working_directory / "plan.yaml", PRICED_SCENARIO)
    log = write_log(working_directory / "a.csv", range(501, 600))
    result = run_command("forecast", "plan.yaml", "--log", log)
    assert get_message(ledger.load("plan-forecast.xlsx"), "pre_log_hours_estimated") in " ".join(result.stdout.split())
    assert run_command("export", "plan-forecast.xlsx", "-o", "back.yaml").stderr == ""
    expected = ledger.load("plan-forecast.xlsx").to_dict()["forecast"]
    assert ledger.load("back.yaml").to_dict()["forecast"] == pytest.approx(expected)


def test_gpu_hours_before_log_is_added_to_spent_hours(working_directory):
    log = write_log(working_directory / "a.csv", range(501, 602))
    forecast = ledger.forecast(load_plan(PRICED_SCENARIO), log, gpu_hours_before_log="10k").to_dict()["forecast"]
    assert forecast["gpu_hours_spent"] == pytest.approx(10_000 + 100 * 45 * 512 / 3600, rel=0.001)


@pytest.mark.parametrize(
    ("changes", "options", "code", "location", "value"),
    [
        ({"hardware": {"accelerator": "h100", "gpus": 64}}, [], "speed_exceeds_peak", "a.csv", "100% MFU"),
        ({}, ["--tokens-per-step", "many"], "invalid_value", "--tokens-per-step", "'many'"),
        ({}, ["--date", "2027-04-01"], "unused_input", "--date", "2027-03-01"),
        ({}, ["more.csv.xz"], "unsupported_compression", "more.csv.xz", "gzip"),
        ({}, ["missing.csv"], "file_unreadable", "missing.csv", "No such file"),
    ],
)
def test_invalid_log_or_option_is_rejected_and_writes_nothing(
    working_directory, changes, options, code, location, value
):
    write_scenario(working_directory / "plan.yaml", PRICED_SCENARIO | changes)
    result = run_command(
        "forecast", "plan.yaml", "--log", write_log(working_directory / "a.csv", range(1, 50)), *options
    )
    problem = parse_problems(result)[0]
    assert problem.code == code and problem.place.endswith(location) and value in problem.message
    assert not list(working_directory.glob("*forecast*"))


def test_step_times_in_wrong_unit_are_reported_and_do_not_affect_forecast(working_directory):
    log = write_log(working_directory / "a.csv", range(1, 200))
    log.write_text(log.read_text().replace(",36\n", ",36000\n"))
    result = ledger.forecast(load_plan(PRICED_SCENARIO), log).to_dict()
    assert result["forecast"]["training_hours_at_completion"] == pytest.approx(2e12 / 8000 / 3600 / 0.8, rel=0.001)
    message = get_message(result, "actuals_note")
    assert "step time" in message and "Main" in message and "0.00125" in message


def test_start_after_commitment_ends_reports_cost_shortfall(working_directory):
    commitment = {"gpus": 512, "per_gpu_hour": 1, "start": "2027-02-01", "end": "2027-02-28"}
    plan = load_plan(
        PRICED_SCENARIO | {"start": "2027-02-01", "commitment": commitment, "contingency": {"share": "50%"}}
    )
    forecast = ledger.forecast(plan, write_log(working_directory / "a.csv", range(1, 2001)))
    assert "the money falls short by USD 174,000" in forecast.results["opening_sentence"]  # 86,806 hours at 2
    assert "28.0 days" in get_message(forecast, "late_start")
