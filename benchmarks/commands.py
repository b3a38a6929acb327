"""Time every command and the Python interface, and print each target as a ratio within this run.

    python benchmarks/commands.py [--peer PYTHON] [--released COMMAND] [--seed N]

`--peer` is an interpreter with PyPI's llm-analysis installed, and `--released` the flops-ledger command of
the last release.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from openpyxl import load_workbook
from plans import generate_programme, generate_scenario

import ledger

COMMAND = str(Path(sys.executable).with_name("flops-ledger"))
REPEAT_COUNT = 7
PLAN_NAMES = ("4", "200", "programme-4", "programme-200")  # the number is the phase count


def make_process_job(*command):
    """Return a function that runs `command` and returns its peak memory in MB."""

    def run_process():
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        return usage.ru_maxrss / 1024

    return run_process


def measure_median_seconds(jobs):
    """Return the median seconds of each of `jobs`, by name.

    Jobs run round-robin, so that a load spike affects all of them. The first round is a discarded cache warm-up.
    """
    seconds = {name: [] for name in jobs}
    for _ in range(REPEAT_COUNT + 1):
        for name, job in jobs.items():
            start_time = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start_time)
    return {name: statistics.median(durations[1:]) for name, durations in seconds.items()}


def make_jobs(working_directory, peer_python, released_command):
    """Build the input workbooks, and return the functions to time, by name.

    `working_directory` is the current directory. `peer_python` and `released_command` add baseline jobs unless None.
    """
    office_command = ("soffice", "--headless", f"-env:UserInstallation={(working_directory / 'office').as_uri()}")
    sweep_values = {
        "mfu.base": [f"{32 + index}%" for index in range(10)],
        "phases.0.tokens": [f"{index + 1}T" for index in range(10)],
        "hardware.gpus": [str(1024 + 128 * index) for index in range(10)],
    }
    vary_arguments = [
        argument for key, values in sweep_values.items() for argument in ("--vary", f"{key}={','.join(values)}")
    ]
    # The programme's MFU is `typical`, so its sweep varies the price instead.
    price_arguments = ("--vary", f"price={','.join(f'3.{index}' for index in range(10))}")
    estimate_arguments = ("--model", "llama-2-7b", "--tokens", "2T", "--sequence-length", "4k", "--accelerator", "a100")
    jobs = {
        f"build {plan_name}": make_process_job(COMMAND, "build", f"{plan_name}.yaml", "--force")
        for plan_name in (*PLAN_NAMES, "20")
    }
    for plan_name in PLAN_NAMES:
        jobs[f"build {plan_name}"]()
        # Strip the cached values, or LibreOffice would not recalculate.
        load_workbook(f"{plan_name}.xlsx").save(f"stripped-{plan_name}.xlsx")
        if shutil.which("soffice"):
            convert_arguments = ("--convert-to", "xlsx", "--outdir", "converted", f"stripped-{plan_name}.xlsx")
            jobs[f"LibreOffice {plan_name}"] = make_process_job(*office_command, *convert_arguments)
        if released_command and plan_name.isdigit():
            jobs[f"released build {plan_name}"] = make_process_job(
                released_command, "build", f"{plan_name}.yaml", "-o", "released"
            )
        jobs[f"report {plan_name}"] = make_process_job(COMMAND, "report", f"{plan_name}.xlsx")
        jobs[f"export {plan_name}"] = make_process_job(COMMAND, "export", f"{plan_name}.xlsx")
        jobs[f"compare {plan_name}"] = make_process_job(
            COMMAND, "compare", f"{plan_name}.xlsx", f"stripped-{plan_name}.xlsx"
        )
    if peer_python:
        jobs["llm-analysis"] = make_process_job(
            peer_python, "-m", "llm_analysis.analysis", "train", "--total_num_tokens", "2e12"
        )
    return jobs | {
        "estimate": make_process_job(COMMAND, "estimate", *estimate_arguments, "--mfu", "40%"),
        "sweep 1,000": make_process_job(COMMAND, "sweep", "4.yaml", *vary_arguments, "-o", "sweep.csv"),
        "sweep programme": make_process_job(
            COMMAND, "sweep", "programme-4.yaml", *vary_arguments[2:], *price_arguments, "-o", "other.csv"
        ),
        "forecast": make_process_job(COMMAND, "forecast", "4.yaml", "--log", "log.csv"),
        "init": make_process_job(COMMAND, "init", "--force"),
        "list": make_process_job(COMMAND, "list", "models"),
        "Python load 4": lambda: ledger.load("4.yaml"),
        "Python load 200": lambda: ledger.load("200.yaml"),
        "Python load workbook 4": lambda: ledger.load("4.xlsx"),
        "Python write 4": lambda: ledger.load("4.yaml").write(Path("api.xlsx"), Path("api.html")),
        "Python estimate": lambda: ledger.estimate(parameters="70B", tokens="1.4T"),
    }


# (job, baseline job, maximum ratio of their median times)
TARGETS = [
    *((f"build {plan}", f"LibreOffice {plan}", 0.75 if plan.endswith("200") else 0.4) for plan in PLAN_NAMES),
    ("build 4", "released build 4", 0.8),
    ("build 200", "released build 200", 0.67),
    ("estimate", "llm-analysis", 0.3),
    *((f"{name} {plan}", f"build {plan}", 1.5) for plan in PLAN_NAMES for name in ("report", "export", "compare")),
    ("sweep 1,000", "build 4", 10),
    ("sweep programme", "build programme-4", 10),
    ("build 200", "build 20", 4),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer")
    parser.add_argument("--released")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # cache bytecode, as an installed package does
    with TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        for phase_count in (4, 20, 200):
            Path(f"{phase_count}.yaml").write_text(json.dumps(generate_scenario(phase_count, rng)))
        for phase_count in (4, 200):
            Path(f"programme-{phase_count}.yaml").write_text(json.dumps(generate_programme(phase_count, rng)))
        rows = (f"{1_811_000_000 + 12 * step},{step * 16_000_000},11\n" for step in range(1, 10_001))
        Path("log.csv").write_text("timestamp,tokens_seen,step_time\n" + "".join(rows))
        peak_megabytes = max(make_process_job(COMMAND, "build", f"{plan_name}.yaml")() for plan_name in PLAN_NAMES)
        seconds = measure_median_seconds(make_jobs(Path(working_directory), options.peer, options.released))
    for job, duration in seconds.items():
        print(f"{job:<28}{duration:7.3f} s")
    print()
    for job, baseline_job, max_ratio in TARGETS:
        if baseline_job in seconds:
            ratio = seconds[job] / seconds[baseline_job]
            print(
                f"{job + ' / ' + baseline_job:<52}{ratio:6.2f}  target {max_ratio:<4} "
                f"{'met' if ratio <= max_ratio else 'MISSED'}"
            )
    print(f"{'build, peak MB':<52}{peak_megabytes:6.0f}  target 500  {'met' if peak_megabytes < 500 else 'MISSED'}")


if __name__ == "__main__":
    main()
