"""Text logs with labelled values. 8,000 tokens take 2 s on 4 GPUs: 1,000 tokens/s/GPU."""

import gzip
import json
import random
from datetime import datetime, timedelta

import pytest
from pytest import approx

from ledger.importers.logs import log
from ledger.importers.logs.measurement import measure_run
from ledger.importers.logs.records import LogOptions, PlannedPhase
from tests.importers.logs.diagnostics import expect_problem, get_note_codes, get_note_message


def make_timestamp(step):
    return datetime(2027, 3, 1) + timedelta(seconds=2 * step)


def format_log(format_line, steps=range(1, 21)):
    return "".join(format_line(step) + "\n" for step in steps)


TOKEN_FORMATS = {
    "nanotron": lambda step: (
        f"{make_timestamp(step):%m/%d/%Y %H:%M:%S} [INFO|DP=0|PP=0]: iteration: {step} / 90"
        f" | consumed_tokens: {8 * step}K"
        " | time_per_iteration_ms: 2K | tokens_per_sec: 4K | tokens_per_sec_per_gpu: 1K | global_batch_size: 8K"
    ),
    "MaxText": lambda step: (
        f"I{make_timestamp(step):%m%d %H:%M:%S.%f} 77 logger.py:9] completed step: {step - 1}, seconds: 2.000, "
        "Tokens/s/device: 1000.000, total_weights: 8000, loss: 2.1"
    ),
    "MaxText without a prefix": lambda step: (
        f"completed step: {step - 1}, seconds: 2.000, total_weights: 8000, loss: 2.1"
    ),
    "AutoModel": lambda step: (
        f"{make_timestamp(step)} | INFO | root | step {step - 1} | epoch 0 | mem 6.00 GiB | tps 4000.00(1000.00/gpu)"
        " | num_label_tokens 8000"
    ),
    "OLMo": lambda step: (
        f"[{make_timestamp(step)}] INFO     [olmo.train:8, rank=0] [step={step}/90]\n    train/loss=2.1\n"
        f"    throughput/total_tokens={8000 * step:,}\n    throughput/device/tokens_per_second=1,000"
    ),
    "Composer": lambda step: (
        f"[batch={step}/90]:\n\t Train time/batch: {step}\n\t Train time/token: {8000 * step}\n"
        f"\t Train time/val: 0.0\n\t Train time/total: {step / 1800}"
    ),
    "Trainer": lambda step: (
        f" 3%|#  | {step}/90 [00:02<02:58,  2.00s/it]\r"
        + str({"loss": "2.1", "num_input_tokens_seen": 8000 * step, "train_runtime": str(2 * step)})
        + "\n"
        + str({"eval_loss": 2.2, "eval_runtime": 9, "num_input_tokens_seen": 8000 * step})
    ),
    "JSON Lines": lambda step: json.dumps(
        {"time": make_timestamp(step).isoformat(), "train": {"step": step, "tokens_seen": 8000 * step}}
    ),
    "key=value": lambda step: f"node-{step}a trainer step={step} loss=nan elapsed={step / 30}min tokens={8000 * step}",
    "a label that ends another": lambda step: (
        f"{make_timestamp(step)} warmup step: 5 | val tokens: 7 | step: {step} | tokens: {8000 * step}"
    ),
    "among checkpoints": lambda step: (
        f"{make_timestamp(step)} step {step} | tokens {8000 * step}\n"
        f"{make_timestamp(step)} saved at step {step}, time 9.5s"
    ),
}
STEP_ONLY_FORMATS = {
    "modded-nanogpt": lambda step: (
        f"x = f(a, step, time)\nstep:{step}/90 train_time:{2000 * step}ms step_avg:2000.00ms"
    ),
    "llm.c": lambda step: f"step {step:4}/90 | loss 2.1 (+nanz)| 2000.00 ms | 40.1% bf16 MFU | 4000 tok/s",
    "nanoGPT": lambda step: f"iter {step - 1}: loss 2.1, time 2000.00ms, mfu -100.00%",
    "nanochat": lambda step: f"step {step - 1:05} (1.00%) | loss: 2.1 | dt: 2000.00ms | tok/sec: 4,000",
}


@pytest.mark.parametrize("block_characters", [100, 10**6])
@pytest.mark.parametrize("format_name", TOKEN_FORMATS | STEP_ONLY_FORMATS)
def test_every_line_format_gives_the_same_measurements(measure, monkeypatch, format_name, block_characters):
    monkeypatch.setattr(log, "BLOCK_CHARACTERS", block_characters)
    run = measure(
        format_log((TOKEN_FORMATS | STEP_ONLY_FORMATS)[format_name]),
        tokens_per_step=8000 if format_name in STEP_ONLY_FORMATS else None,
    )
    assert (run.tokens_before, run.tokens_done, run.speeds[0], run.hours * 3600) == approx((0, 160_000, 1000, 40))
    assert "incomplete_lines_skipped" not in get_note_codes(run)


@pytest.mark.parametrize("format_name", TOKEN_FORMATS)
def test_truncated_last_step_preserves_speed(measure, format_name):
    complete_text, last_record = format_log(TOKEN_FORMATS[format_name]), format_log(TOKEN_FORMATS[format_name], [21])
    for length in random.Random(format_name).sample(range(len(last_record)), 25):
        run = measure(complete_text + last_record[:length])
        assert run.tokens_done in (160_000, 168_000) and run.speeds[0] == approx(1000), last_record[:length]


def test_nanotron_dates_are_parsed_month_first(measure):
    assert measure(format_log(TOKEN_FORMATS["nanotron"])).end_time == make_timestamp(20)


def test_rounded_token_count_requires_constant_step_size(measure):
    def make_formatter(count_tokens):
        return lambda step: f"{make_timestamp(step)} step: {step} | consumed_tokens: {count_tokens(step) / 1e9:.3g}B"

    run = measure(format_log(make_formatter(lambda step: 8000 * step), range(200_000, 200_100)))
    assert run.speeds[0] == approx(1000, rel=0.005) and run.hours * 3600 == approx(198)
    with expect_problem("rounded_token_count", "0.log", "--tokens-per-step"):
        measure(format_log(make_formatter(lambda step: 8000 * step * step)))


def test_runtime_with_four_significant_digits_preserves_speed(measure):
    text = format_log(
        lambda step: f"{{'num_input_tokens_seen': {8000 * step}, 'train_runtime': '{2 * step:.4g}'}}",
        range(60_000, 90_000, 35),
    )
    assert measure(text).speeds[0] == approx(1000, rel=0.005)


@pytest.mark.parametrize("year", [2027, 2028])
def test_yearless_timestamps_span_end_of_february(measure, year):
    def format_line(hour):
        return f"I{datetime(year, 2, 28) + timedelta(hours=hour):%m%d %H:%M:%S.%f} step: {hour}, total_weights: 9"

    run = measure(format_log(format_line, range(1, 61)))
    assert (run.hours, run.end_time) == (59, None)


def test_ambiguous_step_time_requires_step_time_column(measure):
    text = format_log(
        lambda step: f"iter {step}: loss 2.1, time {2000 + step / 10 if step else 9000}ms", range(0, 70, 10)
    )
    with expect_problem("ambiguous_step_time", "0.log", "--step-time-column time"):
        measure(text, tokens_per_step=8000)
    assert measure(text, tokens_per_step=8000, step_time_column="time").speeds[0] == approx(1000, rel=0.006)


def test_column_options_select_custom_labels(measure):
    text = format_log(lambda step: f"update {step} | wall_s={2 * step} | words={8000 * step}")
    assert measure(text, tokens_column="words").speeds == {0: 1000}
    with expect_problem("unknown_column", "--tokens-column", "'word'", " words"):
        measure(text, step_column="update", tokens_column="word")


def test_mixed_line_formats_are_rejected(measure):
    with expect_problem("mixed_log_formats", "0.log"):
        measure(format_log(TOKEN_FORMATS["MaxText"]) + format_log(STEP_ONLY_FORMATS["nanochat"], range(21, 31)))


def test_tokens_per_step_overrides_logged_step_size(measure):
    run = measure(format_log(TOKEN_FORMATS["MaxText without a prefix"]), tokens_per_step=16_000)
    assert run.speeds == {0: 2000} and "8,000" in get_note_message(run, "token_count_rescaled")


def test_logged_speed_detects_gpu_or_step_size_mismatch_without_timestamps(measure):
    text = format_log(lambda step: TOKEN_FORMATS["MaxText"](step).partition("]")[2])
    with expect_problem("throughput_mismatch", "0.log", "step times", "4,000", "4.0 GPUs"):
        measure(text, phases=[("Main", 1e9, 1000, 8)])
    run = measure(format_log(STEP_ONLY_FORMATS["llm.c"]), tokens_per_step=4000)
    assert "logged_throughput_ignored" in get_note_codes(run)


def test_gzip_logs_are_read_and_truncated_gzip_is_rejected(tmp_path):
    def measure_file(file_name, compressed):
        (tmp_path / file_name).write_bytes(compressed)
        return measure_run([tmp_path / file_name], [PlannedPhase("Main", 1e9, 1000, 4)], LogOptions())

    compressed = gzip.compress(format_log(TOKEN_FORMATS["OLMo"]).encode())
    assert measure_file("run.log.gz", compressed).tokens_done == 160_000
    assert measure_file("run.csv.gz", gzip.compress(b"time,tokens\n2,8000\n4,16000\n")).speeds == {0: 1000}
    with expect_problem("file_unreadable", "cut.log.gz", "Compressed file ended"):
        measure_file("cut.log.gz", compressed[:-20])
