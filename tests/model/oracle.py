"""Test oracle: a day-by-day simulation of a plan in plain Python. It shares no code or algorithm with the formulas.

It accepts scenarios whose model is a parameter count and whose quantities are plain numbers.
"""

from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

# ROUND_SCENARIO runs at 10,000 tokens/s per GPU and uses 2,400 GPU-hours per day.
TOKENS_PER_DAY = 10_000 * 0.8 * 100 * 86_400


def make_phase(name, days, **overrides):
    """Return a phase that lasts `days` days at the speed and cluster size of `ROUND_SCENARIO`, with `overrides`."""
    return {"name": name, "tokens": round(days * TOKENS_PER_DAY), "sequence_length": 4096, **overrides}


ROUND_SCENARIO = {
    "model": {"parameters": 5e9},
    "hardware": {"peak_tflops": 1000, "gpus": 100, "gpus_per_node": 4},
    "mfu": 0.3,
    "goodput": 0.8,
    "phases": [make_phase("Main", 30)],
    "contingency": {"share": 0},
    "start": "2027-03-01",
    "price": {"per_gpu_hour": 3},
}


class ScheduledLine(NamedTuple):
    """A phase, an overhead or the contingency, with its GPU-hours and its duration in days."""

    name: str
    gpu_hours: float
    days: float


def expand_range(value):
    """Return `value`, a range or a scalar, as (low, base, high)."""
    return (value["low"], value["base"], value["high"]) if isinstance(value, dict) else (value,) * 3


def get_mfu_range(scenario, line):
    """Return the (low, base, high) MFU of `line`. Its scalar MFU spans 85 to 105% if `scenario`'s MFU is a range."""
    if not isinstance(line.get("mfu", {}), dict) and isinstance(scenario["mfu"], dict):
        return tuple(line["mfu"] * factor for factor in (0.85, 1, 1.05))
    return expand_range(line.get("mfu", scenario["mfu"]))


def get_goodput_range(scenario, line):
    """Return the (low, base, high) goodput of `line`. Its scalar spans 85 to 100% if `scenario`'s is a range."""
    if "goodput" in line and isinstance(scenario["goodput"], dict):
        return tuple(line["goodput"] * factor for factor in (0.85, 1, 1))
    return expand_range(line.get("goodput", scenario["goodput"]))


def compute_line_hours(scenario, select_mfu=lambda triple: triple[1], select_goodput=lambda triple: triple[1]):
    """Return (line, GPU-hours) for each included line of `scenario`, in execution order.

    `select_mfu` and `select_goodput` map a (low, base, high) tuple to the value to use.
    """

    def compute_gpu_hours(tokens, parameters, phase):
        flops_per_second = scenario["hardware"]["peak_tflops"] * 1e12 * select_mfu(get_mfu_range(scenario, phase))
        return 6 * parameters * tokens / flops_per_second / 3600 / select_goodput(get_goodput_range(scenario, phase))

    def list_included_lines(key):
        return [line for line in scenario.get(key, []) if line.get("include", True)]

    parameter_count = scenario["model"]["parameters"]
    phases = [
        (line, compute_gpu_hours(line["tokens"], parameter_count, line)) for line in list_included_lines("phases")
    ]
    overheads_by_position = {"before": [], "after": []}
    for line in list_included_lines("overheads"):
        if "share" in line:
            gpu_hours = line["share"] * sum(gpu_hours for _, gpu_hours in phases)
        elif "hours" in line:
            gpu_hours = line["runs"] * line["gpus"] * line["hours"]
        else:
            same_length_phases = (
                phase for phase, _ in phases if phase["sequence_length"] == line.get("sequence_length")
            )
            gpu_hours = line["runs"] * compute_gpu_hours(
                line["tokens"], line.get("parameters", parameter_count), next(same_length_phases, {})
            )
        overheads_by_position[line.get("when", "before" if line["kind"] == "ablation" else "after")].append(
            (line, gpu_hours)
        )
    return overheads_by_position["before"] + phases + overheads_by_position["after"]


def compute_schedule(scenario, contingency_hours):
    """Return the `ScheduledLine`s of `scenario` in execution order, ending with `contingency_hours` GPU-hours."""
    cluster_gpus, lines = scenario["hardware"]["gpus"], []
    for line, gpu_hours in compute_line_hours(scenario):
        run_count, gpus = line["runs"] if "hours" in line else 1, min(cluster_gpus, line.get("gpus", cluster_gpus))
        pending_run_count, days = run_count, 0
        while pending_run_count > 0:  # each batch has as many concurrent runs as fit in the cluster
            pending_run_count, days = pending_run_count - cluster_gpus // gpus, days + gpu_hours / run_count / gpus / 24
        lines.append(ScheduledLine(line["name"], gpu_hours, days))
    return [*lines, ScheduledLine("Contingency", contingency_hours, contingency_hours / cluster_gpus / 24)]


def simulate_daily_usage(scenario, lines):
    """Return a mapping from date to [GPU-hours, cost], for `scenario` with the schedule `lines`."""
    start, daily_usage = date.fromisoformat(scenario["start"]), defaultdict(lambda: np.zeros(2))
    commitment, committed_gpus = scenario.get("commitment"), defaultdict(int)
    if commitment:
        day = date.fromisoformat(commitment["start"])
        while day <= date.fromisoformat(commitment["end"]):
            committed_gpus[day] = commitment["gpus"]
            daily_usage[day] += (0, 24 * commitment["gpus"] * commitment["per_gpu_hour"])
            day += timedelta(1)
    undated_cost = sum(cost["amount"] for cost in scenario.get("costs", []) if "month" not in cost)
    for cost in scenario.get("costs", []):
        if "month" in cost:
            daily_usage[date.fromisoformat(cost["month"] + "-01")] += (0, cost["amount"])
    elapsed_days, total_days = 0.0, sum(line.days for line in lines)
    for line in lines:
        end_day = elapsed_days + line.days
        while elapsed_days < end_day - 1e-9:
            step_days, day = min(int(elapsed_days) + 1, end_day) - elapsed_days, start + timedelta(int(elapsed_days))
            gpus = line.gpu_hours / line.days / 24
            on_demand_hours = 24 * step_days * max(0, gpus - committed_gpus[day])
            daily_usage[day] += (
                24 * step_days * gpus,
                on_demand_hours * scenario["price"]["per_gpu_hour"] + undated_cost * step_days / total_days,
            )
            elapsed_days = min(int(elapsed_days) + 1, end_day)
    return daily_usage


def group_by_period(daily_usage, format_period):
    """Sum `daily_usage` by the label `format_period(date)`, in date order, including empty periods in between."""
    periods, first_date = defaultdict(lambda: np.zeros(2)), min(daily_usage)
    for offset in range((max(daily_usage) - first_date).days + 1):
        periods[format_period(first_date + timedelta(offset))] += daily_usage.get(first_date + timedelta(offset), 0)
    return periods


def get_fiscal_quarter(day, first_month):
    """Return the year in which `day`'s fiscal year ends, and its quarter (1 to 4). `first_month` is 1-based."""
    year_start = date(day.year - (day.month < first_month), first_month, 1)
    year_end = year_start.replace(year=year_start.year + 1) - timedelta(1)
    return year_end.year, (day.month - first_month) % 12 // 3 + 1


def sample_subtotals(scenario, sample_count=1_000_000):
    """Return `sample_count` Monte Carlo subtotals in GPU-hours, sorted.

    Lines are perfectly correlated: each one samples with the same seed.
    """

    def make_sampler(seed):
        return lambda value_range: (
            np.random.default_rng(seed).triangular(*value_range, sample_count)
            if value_range[0] < value_range[2]
            else value_range[1]
        )

    return np.sort(sum(hours for _, hours in compute_line_hours(scenario, make_sampler(1), make_sampler(2))))
