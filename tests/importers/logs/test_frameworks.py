"""Framework-specific log formats. By default, 8,000 tokens take 2 s on 4 GPUs: 1,000 tokens/s/GPU."""

import json
from datetime import datetime, timedelta

import pytest
from pytest import approx

from ledger.importers.logs import log
from tests.importers.logs.diagnostics import expect_problem, get_note_codes, get_note_message

TWO_PHASES = (("Short", 80_000, 1000, 4), ("Long", 1e9, 4000, 4))


def make_timestamp(seconds):
    return datetime(2027, 3, 1) + timedelta(seconds=seconds)


def format_megatron_line(step, seconds, samples=None, milliseconds=2000.0):
    return (
        f"3: [{make_timestamp(seconds)}] iteration {step:8d}/    9000 | consumed samples: {samples or step * 8:12d} | "
        f"elapsed time per iteration (ms): {milliseconds} | throughput per GPU (TFLOP/s/GPU): 999.9 |\n"
    )


def format_titan_line(step, seconds, tps="1,000", prefix=""):
    return (
        f"[titan] {make_timestamp(seconds)},250 - root - INFO - "
        f"\x1b[31m{prefix}step: {step:2}  loss: 2.1  \x1b[34mtps: {tps}  x\n"
    )


def format_titan_startup(batch_size=8, sequence_length=1000):
    return (
        f"Trainer is initialized with local batch size 2, global batch size {batch_size}, "
        f"sequence length {sequence_length}, x\n"
    )


def format_trainer_state(*rows):
    """Return a trainer_state.json with `rows` of cumulative tokens and elapsed seconds."""
    history = [{"num_input_tokens_seen": tokens, "train_runtime": seconds} for tokens, seconds in rows]
    return json.dumps({"log_history": [row | {"train_tokens_per_second": 10_010_000} for row in history]})


def test_megatron_warm_up_and_evaluation_count_as_lost_time(measure):
    text = (
        format_megatron_line(10, 50, milliseconds=5000.0)
        + "saving checkpoint\n"
        + format_megatron_line(20, 70)
        + format_megatron_line(30, 120)
    )
    run = measure(text + format_megatron_line(40, 140) + format_megatron_line(50, 160))
    assert (run.tokens_before, run.tokens_done, run.speeds, run.end_time) == (
        0,
        400_000,
        {0: 1000},
        make_timestamp(160),
    )
    assert (run.hours, run.gpu_hours) == approx((160 / 3600, 640 / 3600))
    assert run.lost_hours == approx({"warm_up": 30 / 3600, "pauses": 30 / 3600, "redone": 0, "restarts": 0})


def test_megatron_batch_ramp_gives_constant_speed(measure):
    run = measure(
        format_megatron_line(1, 1, 4, 1000.0) + format_megatron_line(2, 3, 12) + format_megatron_line(3, 7, 28, 4000.0)
    )
    assert (run.tokens_done, run.speeds) == (28_000, {0: 1000})


def test_samples_use_sequence_length_of_each_phase(measure):
    lines = [format_megatron_line(step, 2 * step) for step in range(1, 11)]
    lines += [format_megatron_line(10 + step, 20 + 4 * step, 80 + 2 * step, 4000.0) for step in range(1, 6)]
    run = measure("".join(lines), phases=TWO_PHASES)
    assert (run.tokens_done, run.speeds) == (120_000, {0: 1000, 1: 500})
    partial_run = measure("  seq_length ........ 4000\n" + "".join(lines[11:]), phases=TWO_PHASES)
    assert (partial_run.tokens_before, partial_run.tokens_done, partial_run.speeds) == (96_000, 120_000, {1: 500})


def test_logged_sequence_length_overrides_plan_with_note(measure):
    run = measure(
        "  seq_length ........ 2000\n  encoder_seq_length ... 7\n"
        + format_megatron_line(1, 2)
        + format_megatron_line(2, 4)
    )
    assert run.tokens_done == 32_000
    assert "2,000" in get_note_message(run, "unplanned_sequence_length")


def test_megatron_gpu_count_mismatch_is_rejected(measure):
    with expect_problem("gpu_count_mismatch", "0.log", "16 GPUs"):
        measure("  world_size ........ 16\n" + format_megatron_line(1, 2) + format_megatron_line(2, 4))


def test_truncated_last_line_is_not_a_rollback(measure):
    complete_text, last_line = (
        format_megatron_line(100, 200) + format_megatron_line(110, 220),
        format_megatron_line(120, 240),
    )
    for length in range(len(last_line)):
        run = measure(complete_text + last_line[:length])
        assert (run.tokens_done, run.speeds) in [(880_000, {0: 1000}), (960_000, {0: 1000})]


def test_end_of_daylight_saving_time_preserves_duration(measure):
    run = measure(
        "".join(format_megatron_line(step, 2 * step - 3600 * (step > 3000)) for step in range(100, 6001, 100))
    )
    assert (run.hours * 3600, run.tokens_done) == approx((12_000, 48e6))


def test_torchtitan_validation_counts_as_pause(measure):
    lines = [
        format_titan_line(step, 2.5 * step // 1) + format_titan_line(step, 2.5 * step + 1, "0", "validate ")
        for step in (50, 52, 54)
    ]
    run = measure("".join(lines), tokens_per_step=8000)
    assert (run.tokens_before, run.tokens_done, run.speeds) == (400_000, 432_000, {0: 1000})
    assert (run.hours, run.lost_hours["pauses"]) == approx((10 / 3600, 2 / 3600))


@pytest.mark.parametrize("block_characters", [1, 300, 10**6])
@pytest.mark.parametrize("first_step", [11, 1], ids=["counting on", "counting from zero"])
def test_torchtitan_relaunch_continues_into_second_phase(measure, monkeypatch, block_characters, first_step):
    monkeypatch.setattr(log, "BLOCK_CHARACTERS", block_characters)
    short_phase_log = format_titan_startup() + "".join(format_titan_line(step, 2 * step) for step in range(1, 11))
    long_phase_log = format_titan_startup(4, 4000) + "".join(
        format_titan_line(first_step + n, 128 + 8 * n, "500") for n in range(5)
    )
    run = measure(long_phase_log, short_phase_log, phases=TWO_PHASES)
    assert (run.tokens_done, run.speeds) == (160_000, {0: 1000, 1: 500})
    assert run.lost_hours["restarts"] == approx(100 / 3600)


def test_torchtitan_per_gpu_speed_detects_gpu_count_mismatch(measure):
    with expect_problem("throughput_mismatch", "0.log", "4.0 GPUs", "Main", " 8"):
        measure(
            format_titan_startup() + format_titan_line(10, 20) + format_titan_line(20, 40),
            phases=[("Main", 1e9, 1000, 8)],
        )


def test_torchtitan_without_startup_line_requires_tokens_per_step(measure):
    with expect_problem("missing_step_size", "0.log", "--tokens-per-step"):
        measure(format_titan_line(10, 20) + format_titan_line(20, 40))


def test_nemo_rolling_mean_step_time_does_not_bias_speed(measure):
    durations = [12 if step % 6 == 5 else 2 for step in range(30)]
    lines = []
    for step in range(30):
        window = durations[max(step - 4, 0) : step + 1]
        data = {"global_step": step, "consumed_samples": 8.0 * (step + 1)}
        data["train_step_timing in s"] = sum(window) / len(window)
        lines.append("DLLL " + json.dumps({"timestamp": str(1.8e9 + 0.5 + sum(durations[: step + 1])), "data": data}))
    run = measure("\n".join(lines))
    assert (run.tokens_before, run.tokens_done, run.speeds) == (0, 240_000, {0: 1000})
    assert run.lost_hours["pauses"] == approx(50 / 3600)


def test_nemo_stdout_reports_missing_timestamps(measure):
    lines = [
        f"Training epoch 0, iteration {step}/9 | global_batch_size: 8 | global_step: {step} | train_step_timing in s: 2"
        + (f" | consumed_samples: {8 * step + 8}\n" if step else "\n")
        for step in range(5)
    ]
    run = measure("".join(lines))
    assert (run.tokens_before, run.tokens_done, run.speeds, run.end_time) == (0, 40_000, {0: 1000}, None)
    assert run.hours == approx(10 / 3600)
    assert run.is_goodput_overstated and run.notes[0].code == "no_timestamps"


@pytest.mark.parametrize("resume", [(1e9, 0), (1e9, 100_000)], ids=["log begins at it", "log goes through it"])
def test_speed_after_resume_uses_token_delta(measure, resume):
    run = measure(format_trainer_state(resume, (1.001e9, 100)), phases=[("Main", 1e12, 1000, 1)])
    assert run.speeds == {0: 10_000}
    assert (run.tokens_before, run.tokens_done, run.hours * 3600) == approx((1e9, 1.001e9, 100))


def test_trainer_states_of_multiple_checkpoints_are_deduplicated(measure):
    rows = [(8000, 2), (16_000, 4), (24_000, 6), (32_000, 3), (40_000, 5)]
    run = measure(format_trainer_state(*rows), format_trainer_state(*rows[:2]))
    assert (run.tokens_done, run.hours * 3600, run.speeds[0]) == approx((40_000, 11, 1000))
    assert run.is_goodput_overstated


def test_trainer_state_with_only_total_runtime_gives_speed_with_note(measure):
    text = json.dumps({"log_history": [{"step": 5, "loss": 2}, {"step": 10, "train_loss": 2, "train_runtime": 20}]})
    with expect_problem("missing_step_size", "0.log", "include_num_input_tokens_seen"):
        measure(text)
    run = measure(text, tokens_per_step=8000)
    assert run.speeds == {0: 1000}
    assert "total_runtime_only" in get_note_codes(run)


@pytest.mark.parametrize(
    ("text", "code", "location", "values"),
    [
        ('{"log_history": [\n{"step": 1', "invalid_syntax", "0.log:2", []),
        ('{"hidden_size": 8}', "missing_log_history", "0.log", ["log_history"]),
        ('{"log_history": [{"step": "5"}]}', "invalid_value", "0.log", ["step", "'5'"]),
        (format_trainer_state((1.001e9, 100)), "log_too_short", "0.log", []),
        ("", "unsupported_file", "0.log", []),
    ],
)
def test_invalid_log_is_rejected_with_code_and_location(measure, text, code, location, values):
    with expect_problem(code, location, *values):
        measure(text)


def test_primus_paired_step_times_and_compact_dates_are_parsed(measure):
    def format_line(step):
        timestamp = f"[\x1b[32m{make_timestamp(2 * step + 3600 * (step > 10)):%Y%m%d %H:%M:%S}\x1b[0m][rank-3/4]"
        return (
            timestamp
            + format_megatron_line(step, 0, milliseconds="2000.0/2400.0" if step > 2 else 2000.0).partition("]")[2]
        )

    run = measure("".join(map(format_line, range(1, 21))))
    assert (run.tokens_done, run.speeds, run.end_time) == (160_000, {0: 1000}, make_timestamp(3640))


def test_log_with_too_many_incomplete_lines_is_rejected(measure):
    lines = [
        format_megatron_line(step, 2 * step, milliseconds="~2000" if step > 12 else 2000.0) for step in range(1, 21)
    ]
    assert measure("".join(lines)).tokens_done == 160_000
    with expect_problem("too_many_incomplete_lines", "0.log", "20 ", " 8 "):
        measure("".join(line.partition("]")[2] for line in lines))


def test_deepspeed_world_size_is_not_used_as_gpu_count(measure):
    startup_text = (
        "  world_size ...... 4\n[2027-03-01 00:00:00,000] [INFO] [config.py:1003:print]   world_size ...... 2\n"
    )
    assert measure(startup_text + "".join(format_megatron_line(step, 2 * step) for step in range(1, 11))).speeds == {
        0: 1000
    }


@pytest.mark.parametrize(
    ("startup_text", "format_line"),
    [
        ("  seq_length: 2000\n", lambda step: format_megatron_line(step, 2 * step, samples=4 * step)),
        (
            "Trainer is initialized with 2000 tokens per DP rank, 8000 tokens per train step, "
            "maximum context length 2000, x\n",
            lambda step: format_titan_line(step, 2 * step),
        ),
    ],
    ids=["Megatron-Bridge", "torchtitan"],
)
def test_sequence_length_is_parsed_from_newer_startup_formats(measure, startup_text, format_line):
    run = measure(startup_text + "".join(map(format_line, range(1, 11))))
    assert run.tokens_done == 80_000 and "2,000" in get_note_message(run, "unplanned_sequence_length")
