"""CSV logs from loggers and spreadsheets. 8,000 tokens take 2 s on 4 GPUs: 1,000 tokens/s/GPU."""

from datetime import datetime

import pytest
from pytest import approx

from ledger.errors import InputError
from ledger.importers.logs import log
from ledger.importers.logs.measurement import measure_run
from ledger.importers.logs.records import LogOptions, PlannedPhase
from tests.importers.logs.diagnostics import expect_problem, get_note_codes, get_note_message


def format_csv(header, format_row):
    return header + "\n" + "".join(format_row(step) + "\n" for step in range(100, 1001, 100))


def format_time(step):
    return f"14:{step // 30:02d}:{2 * step % 60:02d}"


CSV_FORMATS = {
    "wandb history": ("_step,_runtime,_timestamp,train/total_tokens", lambda n: f"7,1,{1.8e9 + 2 * n},{8000 * n}"),
    "wandb chart": (
        '"Relative Time (Process)","a - tokens","a - tokens__MIN","a - tokens__MAX"',
        lambda n: f'"{2 * n}","{8000 * n}","1","1"',
    ),
    "sparse rows": ("time,tokens,eval/tokens", lambda n: f"{2 * n},{8000 * n},\n{2 * n + 1},,5"),
    "unix milliseconds": ("timestamp\ttokens_seen", lambda n: f"{1_800_000_000_000 + 2000 * n}\t{8000 * n}"),
    "units": ("Elapsed (h)|Tokens (B)", lambda n: f"{n / 1800}|{8e-6 * n}"),
    "durations": ("elapsed,tokensSeen", lambda n: f"{format_time(n).replace('14', '0', 1)},{8000 * n}"),
    "european": ("Timestamp;Tokens", lambda n: f"01.03.2027 {format_time(n)},5;" + f"{8000 * n:,}".replace(",", ".")),
    "american": ("\ufeffRun 7\n\ntime,tokens", lambda n: f'3/25/2027 {format_time(n)},"{8000 * n:,}"'),
    "spaces": ("seconds  tokens", lambda n: f"{2 * n:7}  {8000 * n}"),
    "step times alone": ("iteration,tokens,step_time_ms", lambda n: f"{n},{8000 * n},2000"),
    "speed per gpu alone": ("tokens,tokens/s/GPU", lambda n: f"{8000 * n},1000"),
    "step size column": ("time,step,batch_size_in_tokens", lambda n: f"{2 * n},{n},8000"),
    "date and time": ("date,time,tokens", lambda n: f"2027-03-01,{format_time(n)},{8000 * n}"),
    "european date and time": ("Date;Time;Tokens", lambda n: f"01.03.2027;{format_time(n)};{8000 * n}"),
    "repeated header": ("time,tokens", lambda n: f"{2 * n},{8000 * n}\ntime,tokens"),
}


@pytest.mark.parametrize("block_characters", [100, 10**6])
@pytest.mark.parametrize("format_name", CSV_FORMATS)
def test_every_csv_format_gives_the_same_measurements(measure, monkeypatch, format_name, block_characters):
    monkeypatch.setattr(log, "BLOCK_CHARACTERS", block_characters)
    run = measure(format_csv(*CSV_FORMATS[format_name]))
    assert (run.tokens_done, run.speeds[0]) == approx((8e6, 1000))
    assert run.hours * 3600 == approx((8e6 - run.tokens_before) / 4000)


def test_timestamps_with_offsets_are_converted_to_utc(measure):
    run = measure("time,tokens\n2027-03-01T14:00:00+02:00,8000\n2027-03-01T12:00:02Z,16000\n")
    assert (run.end_time, run.speeds) == (datetime(2027, 3, 1, 12, 0, 2), {0: 1000})


def test_reverse_chronological_rows_are_accepted(measure):
    assert measure("runtime,tokens\n6,24000\n4,16000\n2,8000\n").speeds == {0: 1000}


def test_tensorboard_value_column_is_ignored_unless_selected(measure):
    text = format_csv("Wall time,Step,Value", lambda n: f"{1.8e9 + 2 * n},{n},{8000 * n}")
    assert measure(text, tokens_column="value").speeds == {0: 1000}
    assert measure(text, tokens_per_step=4000).speeds == {0: 500}


def test_real_token_share_scales_tokens_and_speed(measure):
    run = measure(format_csv("time,tokens,tps", lambda n: f"{2 * n},{8000 * n},4000"), real_token_share=0.5)
    assert (run.tokens_done, run.speeds) == (4e6, {0: 500})


@pytest.mark.parametrize("logged_speed", [1100, 4400])
def test_speed_scope_is_inferred_from_timestamps(measure, logged_speed):
    assert measure(format_csv("time,tokens,tokens_per_sec", lambda n: f"{2 * n},{8000 * n},{logged_speed}")).speeds == {
        0: 1100
    }


def test_speed_per_is_required_without_timestamps(measure):
    text = format_csv("tokens,tokens_per_sec", lambda n: f"{8000 * n},4000")
    with expect_problem("ambiguous_throughput_scope", "0.log", "4,000", "--speed-per"):
        measure(text)
    assert measure(text, speed_per="cluster").speeds == {0: 1000}


@pytest.mark.parametrize(("name", "value"), [("step_time", 2000), ("step_time", 0.25), ("tokens_per_sec", 250)])
def test_column_inconsistent_with_timestamps_is_ignored(measure, name, value):
    run = measure(format_csv(f"time,step,tokens,{name}", lambda n: f"{2 * n},{n},{8000 * n},{value}"))
    assert run.speeds == {0: 1000}
    assert "logged_throughput_ignored" in get_note_codes(run)


@pytest.mark.parametrize("last_line", ["2200,8800000", '"2200","8800000"'])
def test_truncated_last_line_is_not_a_rollback(measure, last_line):
    text = format_csv("time,tokens", lambda n: f"{2 * n},{8000 * n}")
    assert {measure(text + last_line[:length]).tokens_done for length in range(len(last_line))} == {8e6}
    assert measure(text + last_line).tokens_done == 8.8e6


@pytest.mark.parametrize(
    ("text", "code", "location", "values"),
    [
        ("time,loss\n1,2.9\n2,2.8\n", "missing_counter_column", "0.log", ["--tokens-column", "--step-column"]),
        ("time,tokens\n", "no_data_rows", "0.log", ["'time'", "'tokens'"]),
        ("time,tokens\n1,8000\n2,8000\n3,8000\n", "log_too_short", "0.log", []),
        ("time,tokens\n1,8000\n\n2,many\n", "invalid_value", "0.log:4", ["'tokens'", "'many'"]),
        ("time,tokens\n1,8000\n2,16,000\n", "too_many_cells", "0.log:3", []),
        ("time,tokens\n1,1.234\n2,2.468\n", "fractional_count", "0.log:2", ["'1.234'"]),
        ('time,tokens\n"1,250",8000\n"2,500",16000\n', "ambiguous_value", "0.log:2", ["'1,250'"]),
        ("time,tokens\n01/02/2027 10:00,8000\n01/03/2027 10:00,16000\n", "ambiguous_value", "0.log:2", ["01/02/2027"]),
        ("time,tokens\n10:00:00,8000\n10:00:02,16000\n", "invalid_timestamp", "0.log:2", ["10:00:00"]),
        ("timestamp,tokens\n46447.5,8000\n46447.6,16000\n", "ambiguous_time_unit", "0.log", ["'timestamp'"]),
        (
            "time,a - tokens,b - tokens\n1,8,9\n2,16,18\n",
            "ambiguous_column",
            "0.log",
            ["a - tokens", "--tokens-column"],
        ),
        (
            "time,tokens\n" + "".join(f"{2 + n % 2 / 10},{n}\n" for n in range(20)),
            "time_not_monotonic",
            "0.log",
            ["--step-time-column"],
        ),
    ],
)
def test_invalid_csv_is_rejected_with_code_and_location(measure, text, code, location, values):
    with expect_problem(code, location, *values):
        measure(text)


def test_missing_time_and_step_size_are_reported_together(measure):
    with pytest.raises(InputError) as error:
        measure("Step,run - loss\n1,2.9\n2,2.8\n")
    assert [problem.code for problem in error.value.problems] == ["missing_time_column", "missing_step_size"]
    assert "--tokens-per-step" in error.value.problems[1].message


def test_unknown_column_error_suggests_closest_name(measure):
    with expect_problem("unknown_column", "--tokens-column", "'sen'", " seen"):
        measure("time,seen\n1,2\n", tokens_column="sen")


def test_unreadable_files_are_reported_together(tmp_path):
    with pytest.raises(InputError) as error:
        measure_run([tmp_path, tmp_path / "absent.csv"], [PlannedPhase("Main", 1e9, 1000, 4)], LogOptions())
    assert [problem.code for problem in error.value.problems] == ["file_unreadable", "file_unreadable"]


def test_composer_total_time_is_parsed_as_hours(measure):
    rows = "".join(f"{step},{8000 * step},{step / 1800}\n" for step in range(1, 21))
    assert measure("time/batch,time/token,Time/Total\n" + rows).speeds == approx({0: 1000})


def test_megatron_samples_in_wandb_export_support_batch_ramp(measure):
    rows = "".join(f"{step},{1.8e9 + step * (step + 1)},{4 * step * (step + 1)}\n" for step in range(1, 21))
    run = measure("_step,_timestamp,samples vs steps\n" + rows)
    assert (run.tokens_done, run.speeds) == (1_680_000, {0: 1000})


def test_wandb_chart_step_is_assumed_with_note(measure):
    rows = "".join(f"{step},2\n" for step in range(1, 21))
    run = measure("Step,run 1 - train/dt\n" + rows, tokens_per_step=8000)
    assert "Step" in get_note_message(run, "wandb_step_assumed")


def test_tokens_per_step_overrides_counter_inflated_by_ranks(measure):
    text = format_csv("time,step,tokens,tokens/s/gpu", lambda n: f"{2 * n},{n},{16_000 * n},1000")
    with expect_problem("throughput_mismatch", "0.log", "8.0 GPUs", "--tokens-per-step"):
        measure(text)
    run = measure(text, tokens_per_step=8000)
    assert (run.tokens_done, run.speeds) == (8e6, {0: 1000})
    assert "16,000" in get_note_message(run, "token_count_rescaled")


def test_tokens_per_step_is_rejected_for_variable_step_size(measure):
    with expect_problem("variable_step_size", "--tokens-per-step", "300", "1,900"):
        measure(format_csv("time,step,tokens", lambda n: f"{2 * n},{n},{n * n}"), tokens_per_step=8000)


def test_per_launch_token_count_excludes_steps_redone_after_resume(measure):
    rows = [(2 * n, n, 8000 * n) for n in range(10, 1001, 10)]
    rows += [(2100 + 2 * n, 950 + n, 8000 * n) for n in range(10, 551, 10)]
    run = measure("time,step,tokens\n" + "".join(f"{1.8e9 + time},{step},{tokens}\n" for time, step, tokens in rows))
    assert (run.tokens_done, run.speeds) == (12e6, {0: 1000})


def test_non_cumulative_tokens_require_tokens_per_step(measure):
    text = format_csv("time,step,tokens", lambda n: f"{2 * n},{n},8000")
    with expect_problem("tokens_not_cumulative", "0.log", "--tokens-per-step"):
        measure(text)
    assert measure(text, tokens_per_step=8000).speeds == {0: 1000}


@pytest.mark.parametrize("slow_row_count", [49, 50, 51])
def test_speed_change_is_not_reported_as_pauses(measure, slow_row_count):
    step_seconds = [2.0] * (100 - slow_row_count) + [2.7] * slow_row_count
    rows = (
        f"{1.8e9 + 0.5 + sum(step_seconds[:n]) + 60 * (n > 20)},{n},{8000 * n},{step_seconds[n - 1]}\n"
        for n in range(1, 101)
    )
    codes = get_note_codes(measure("time,step,tokens,step_time\n" + "".join(rows)))
    assert codes == ["throughput_changed"]


def test_date_column_can_be_selected_for_another_role(measure):
    text = format_csv("date,step_time", lambda n: f"{n},2")
    assert measure(text, step_column="date", tokens_per_step=8000).speeds == {0: 1000}
