"""One plan for each kind of workbook that flops-ledger writes."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ledger
from tests.support import EXAMPLE_SCENARIO, PROGRAMME_SCENARIO, ROOT, SCENARIO_PATHS, SIMPLE_SCENARIO, load_plan
from tests.workbook.plans import CUSTOM_DEVICE_SCENARIO, EVERY_FEATURE_SCENARIO, LOGGED_SCENARIO

LOG = ROOT / "tests/importers/logs/data/two_phase_run.csv"
STORED = ROOT / "tests/formats"
LONG_CALENDAR = {
    "model": "llama-3.1-70b",
    "hardware": {"accelerator": "h100", "gpus": 256},
    "mfu": "40%",
    "goodput": "82%",
    "start": "2027-01-01",
    "price": 3,
    "phases": [{"name": "Main", "tokens": "12T", "sequence_length": "8k"}],
}
CASES = [{"name": f"Case {index}", "tokens": f"{60 + index}%"} for index in range(20)]


def make_longest_text(index):
    """Return a distinct text at the limit of 2,000 UTF-16 code units, of which each emoji takes two."""
    return f'{index:03} <&"_x000D_> {"🚀" * 200}'.ljust(1800, "x")


def make_limit_scenario():
    """Return a scenario with every list, and the calendar, at its documented limit."""
    indices = range(200)
    stages = [{"name": f"Stage {index}"} for index in range(50)]

    def make_line(index):
        return {
            "stage": stages[index // 4]["name"],
            "owner": f"Team {index}",
            "tokens": "900B",
            "sequence_length": "8k",
        }

    parts = [{"name": f"MLP {index}", "kind": "mlp", "count": 1, "width": 1024} for index in indices[1:]]
    parts.append({"name": "Attention", "kind": "attention", "count": 32, "heads": 16, "key_dim": 128})
    months = [f"{2027 + index // 12}-{index % 12 + 1:02}" for index in indices]
    return LONG_CALENDAR | {
        "model": {"layers": 32, "width": 2048, "vocab": 32000, "parts": parts},
        "models": [{"name": f"Model {index}", "preset": "llama-3.2-1b"} for index in indices],
        "hardware": {"accelerator": "h100", "gpus": 8},
        "benchmarks": [{"sequence_length": 1024 + index, "tokens_per_gpu_second": 30000 - index} for index in indices],
        "stages": stages,
        "phases": [{"name": f"Phase {index}"} | make_line(index) for index in indices],
        "overheads": [{"name": f"Trial {index}", "model": f"Model {index}"} | make_line(index) for index in indices],
        "costs": [{"name": f"Cost {index}", "amount": 1000, "month": months[index]} for index in indices],
        "actuals": {"months": [{"month": month, "cost": 17_000} for month in months]},
        "cases": CASES,
    }


def make_long_text_scenario():
    """Return a scenario with the longest text wherever a sentence or a table repeats it."""
    names = [make_longest_text(index) for index in range(20)]
    line = {"tokens": "1B", "sequence_length": "8k", "mfu": "90%", "note": names[0]}
    return EXAMPLE_SCENARIO | {
        **dict.fromkeys(("name", "purpose", "author", "note", "source"), names[0]),
        "stages": [{"name": name} for name in names],
        "phases": [line | {"name": name, "stage": name, "owner": name} for name in names],
        "overheads": [{"name": name, "stage": name, "share": "1%"} for name in names],
        "cases": [case | {"name": name} for case, name in zip(CASES, names, strict=True)],
        "limits": {"budget": 1000, "phase": names[1]},
    }


def forecast_from_usage(plan):
    with TemporaryDirectory() as directory:
        usage_path = Path(directory) / "invoices.csv"
        usage_path.write_text("date,amount\n2027-03-31,900000\n2027-04-30,250000\n")
        return ledger.forecast(plan, usage=usage_path)


def load_with_baseline():
    scenario_path = ROOT / "scenarios/starter.yaml"
    return ledger.load(scenario_path, {"hardware.gpus": 32}, baseline=scenario_path)


PLAN_LOADERS = {
    **{path.stem: partial(ledger.load, path) for path in SCENARIO_PATHS},
    "minimal": partial(load_plan, SIMPLE_SCENARIO),
    "custom-accelerator": partial(load_plan, CUSTOM_DEVICE_SCENARIO),
    "every-feature": partial(load_plan, EVERY_FEATURE_SCENARIO),
    "programme": partial(load_plan, PROGRAMME_SCENARIO),
    "long-calendar": partial(load_plan, LONG_CALENDAR),
    "20-cases": partial(load_plan, EXAMPLE_SCENARIO | {"cases": CASES}),
    "long-text": lambda: load_plan(make_long_text_scenario()),
    "every-limit": lambda: load_plan(make_limit_scenario()),
    "baseline": load_with_baseline,
    "forecast-from-log": lambda: ledger.forecast(load_plan(LOGGED_SCENARIO), LOG),
    "forecast-from-usage": lambda: forecast_from_usage(load_plan(EXAMPLE_SCENARIO)),
    "format-1-migrated": partial(ledger.load, STORED / "1/experts.xlsx"),
    "format-2-rewritten": partial(ledger.load, STORED / "2/finance.xlsx"),
    "forecast-with-overrides": lambda: forecast_from_usage(STORED / "1/typed-over.xlsx"),
}
