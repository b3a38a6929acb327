"""Time the log readers on generated logs: python benchmarks/logs.py [--lines N]... [FORMAT]..."""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from ledger.importers.logs.records import LogOptions, PlannedPhase
lazy from ledger.importers.logs.measurement import measure_run

BATCH_SIZE, SEQUENCE_LENGTH, GPU_COUNT, STEP_SECONDS = 1024, 4096, 512, 1.25
TOKENS_PER_STEP = BATCH_SIZE * SEQUENCE_LENGTH
TOKENS_PER_GPU_SECOND = TOKENS_PER_STEP / STEP_SECONDS / GPU_COUNT
MAX_SECONDS, MAX_MEGABYTES = 10, 500  # for logs of up to a million lines


def format_megatron_line(step: int, timestamp: datetime) -> str:
    return (
        f" [{timestamp:%Y-%m-%d %H:%M:%S}] iteration {step:8d}/ 9000000 | consumed samples: {step * BATCH_SIZE:12d} | "
        "elapsed time per iteration (ms): 1250.0 | throughput per GPU (TFLOP/s/GPU): 402.1 | "
        "learning rate: 3.000000E-04 | global batch size:  1024 | lm loss: 2.104417E+00 | loss scale: 1.0 | "
        "grad norm: 0.412 | num zeros: 0.0 | params norm: 1841.220 | number of skipped iterations:   0 | "
        "number of nan iterations:   0 |"
    )


def format_torchtitan_line(step: int, timestamp: datetime) -> str:
    return (
        f"[rank0]:[titan] {timestamp:%Y-%m-%d %H:%M:%S},{timestamp.microsecond // 1000:03d} - root - INFO - "
        f"\x1b[31mstep: {step:2}  \x1b[32mloss:  2.10441  \x1b[33mgrad_norm:  0.4120  \x1b[36mmemory: 61.20GiB(77.40%)"
        f"  \x1b[34mtps: {TOKENS_PER_GPU_SECOND:,.0f}  \x1b[36mtflops: 402.10  \x1b[35mmfu: 40.64%\x1b[39m"
    )


def format_nemo_dllogger_line(step: int, timestamp: datetime) -> str:
    return (
        f'DLLL {{"timestamp": "{timestamp.timestamp():.6f}", "datetime": "{timestamp:%Y-%m-%d %H:%M:%S.%f}", '
        f'"elapsedtime": "{step * STEP_SECONDS}", "type": "LOG", "step": {step - 1}, "data": {{'
        f'"reduced_train_loss": 2.1044170856475830, "lr": 0.00030000001424923539, "global_step": {step - 1}.0, '
        f'"consumed_samples": {step * BATCH_SIZE}.0, "train_backward_timing in s": 5.1498413085937500e-05, '
        '"grad_norm": 0.41200000047683716, "train_step_timing in s": 1.2500000000000000, "epoch": 0}}'
    )


def format_nemo_stdout_line(step: int, timestamp: datetime) -> str:
    return (
        f"Training epoch 0, iteration {step - 1}/8999999 | lr: 0.0003 | global_batch_size: 1024 | global_step: "
        f"{step - 1} | reduced_train_loss: 2.104 | train_step_timing in s: 1.25 | consumed_samples: {step * BATCH_SIZE}"
    )


def format_csv_line(step: int, timestamp: datetime) -> str:
    """Return the CSV row for the 1-based `step`, preceded by the header at step 1."""
    header = "timestamp,step,tokens_seen,sequence_length,step_time,loss\n" if step == 1 else ""
    return (
        f"{header}{timestamp.isoformat(timespec='milliseconds')},{step},{step * TOKENS_PER_STEP},"
        f"{SEQUENCE_LENGTH},1.25,2.1044"
    )


LINE_FORMATTERS = {
    "megatron": format_megatron_line,
    "torchtitan": format_torchtitan_line,
    "nemo_dllogger": format_nemo_dllogger_line,
    "nemo_stdout": format_nemo_stdout_line,
    "csv": format_csv_line,
}


def write_log(path: Path, format_line: Callable[[int, datetime], str], line_count: int) -> None:
    """Write `line_count` steps to `path`. `format_line` takes the 1-based step and its timestamp."""
    with path.open("w") as file:
        for step in range(1, line_count + 1):
            seconds = step * STEP_SECONDS + step // 1000 * 40  # a checkpoint every 1,000 steps
            print(format_line(step, datetime.fromtimestamp(1.8e9 + seconds, UTC)), file=file)


def measure_log_read(path: Path, line_count: int) -> tuple[float, float]:
    """Return the seconds and peak megabytes to read the log at `path`, including the import of pandas."""
    start = time.perf_counter()
    phases = [PlannedPhase("Pre-training", 1e14, SEQUENCE_LENGTH, GPU_COUNT)]
    run = measure_run([path], phases, LogOptions(tokens_per_step=TOKENS_PER_STEP))
    seconds = time.perf_counter() - start
    assert run.tokens_done == line_count * TOKENS_PER_STEP and abs(run.speeds[0] / TOKENS_PER_GPU_SECOND - 1) < 1e-3, (
        run
    )
    peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak_rss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> int:
    """Print the time and memory for each log. Return 1 if any exceeds `MAX_SECONDS` or `MAX_MEGABYTES`, else 0."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(LINE_FORMATTERS))
    parser.add_argument("--lines", type=int, action="append", help="default: 250000 and 1000000")
    arguments = parser.parse_args()
    is_over_limit = False
    print(f"{'format':<14}{'lines':>10}{'file MB':>9}{'seconds':>9}{'peak MB':>9}")
    for format_name in arguments.formats or LINE_FORMATTERS:
        for line_count in arguments.lines or (250_000, 1_000_000):
            # Peak RSS never decreases, so each log is read in a new process.
            with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1) as executor:
                path = Path(directory, "run.csv" if format_name == "csv" else "run.log")
                write_log(path, LINE_FORMATTERS[format_name], line_count)
                seconds, megabytes = executor.submit(measure_log_read, path, line_count).result()
                print(
                    f"{format_name:<14}{line_count:>10,}{path.stat().st_size / 1e6:>9.0f}"
                    f"{seconds:>9.1f}{megabytes:>9.0f}"
                )
            is_over_limit |= line_count <= 1_000_000 and (seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES)
    return int(is_over_limit)


if __name__ == "__main__":
    sys.exit(main())
