"""Shared test scenarios, and helpers that load them through the Python interface or run the CLI."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner

import ledger
from ledger.cli import main
from ledger.errors import Problem

ROOT = Path(__file__).parent.parent
SCENARIO_PATHS = sorted((ROOT / "scenarios").glob("*.yaml"))

LLAMA_7B = {"layers": 32, "width": 4096, "heads": 32, "ffn_width": 11008, "vocab": 32000}

SIMPLE_SCENARIO = {
    "model": LLAMA_7B,
    "hardware": {"accelerator": "h100-sxm", "gpus": 512},
    "mfu": "40%",
    "goodput": "90%",
    "phases": [{"name": "Main", "tokens": "2T", "sequence_length": 4096}],
}

EXAMPLE_SCENARIO = {
    "name": "8B base model",
    "model": {"layers": 32, "width": 4096, "heads": 32, "kv_heads": 8, "ffn_width": 14336, "vocab": 128256},
    "attention": "full",
    "hardware": {"accelerator": "h100-sxm", "precision": "bf16", "gpus": 512},
    "mfu": {"low": "33%", "base": "40%", "high": "43%"},
    "goodput": {"low": "75%", "base": "88%", "high": "93%"},
    "phases": [
        {"name": "Pre-training", "tokens": "4T", "sequence_length": "8k"},
        {"name": "Long context", "tokens": "100B", "sequence_length": "128k", "mfu": "32%"},
        {"name": "Annealing", "tokens": "200B", "sequence_length": "8k"},
    ],
    "overheads": [
        {"name": "Data ablations", "kind": "ablation", "share": "25%"},
        {"name": "Scaling ladder", "kind": "ablation", "runs": 24, "parameters": "1B", "tokens": "40B"},
        {"name": "Checkpoint evaluations", "kind": "evaluation", "runs": 60, "gpus": 16, "hours": 6},
    ],
    "contingency": {"confidence": "80%"},
    "start": "2027-03-01",
    "price": {"per_gpu_hour": 3.0, "currency": "USD"},
}

_MAIN_STAGE_KEYS, _POST_TRAINING_KEYS = (
    {"stage": "Main runs", "sequence_length": "8k"},
    {"stage": "Post-training", "gpus": 64, "mfu": "25%"},
)
PROGRAMME_SCENARIO = {
    "name": "Two models and their post-training",
    "model": "llama-3.1-8b",
    "models": [{"name": "small", "preset": "llama-3.2-1b"}, {"name": "large", "preset": "llama-3.1-70b"}],
    "attention": "causal",
    "hardware": {"accelerator": "h100", "gpus": 512},
    "mfu": {"low": "32%", "base": "38%", "high": "42%"},
    "goodput": {"low": "72%", "base": "84%", "high": "90%"},
    "start": "2027-01-01",
    "stages": [
        {"name": "Experiments", "end": "2027-03-31"},
        {"name": "Main runs", "start": "2027-04-15"},
        {"name": "Post-training"},
    ],
    "phases": [
        {"name": "8B", "tokens": "4T"} | _MAIN_STAGE_KEYS,
        {"name": "1B", "model": "small", "method": "distill", "teacher": "large", "tokens": "200B", "gpus": 256}
        | _MAIN_STAGE_KEYS,
        {"name": "SFT", "method": "sft", "runs": 4, "tokens": "10B", "sequence_length": "32k"} | _POST_TRAINING_KEYS,
        {"name": "DPO", "method": "dpo", "tokens": "2B", "sequence_length": "8k"} | _POST_TRAINING_KEYS,
        {"name": "RL", "stage": "Post-training", "method": "rl", "gpus": 128, "steps": 1000, "samples_per_step": 2048}
        | {"prompt_length": 500, "response_length": 4000, "max_response_length": "16k"},
    ],
    "overheads": [
        {"name": "Data ablations", "stage": "Experiments", "kind": "ablation", "model": "small", "runs": 40, "gpus": 32}
        | {"tokens": "100B", "sequence_length": "4k"},
        {"name": "Evaluations", "stage": "Main runs", "kind": "evaluation", "gpu_hours": 8000},
    ],
    "contingency": {"share": "15%"},
}


def write_scenario(path, scenario):
    """Write `scenario` to `path` and return `path`. A dict is written as JSON (valid YAML), and a string verbatim."""
    path.write_text(scenario if isinstance(scenario, str) else json.dumps(scenario, indent=1), encoding="utf-8")
    return path


def load_plan(scenario, changes=None):
    """Return the evaluated `Plan` for `scenario`. `changes` maps dotted keys to override values."""
    with TemporaryDirectory() as directory:
        return ledger.load(write_scenario(Path(directory) / "plan.yaml", scenario), changes)


def get_problems(scenario, changes=None):
    """Return the `Problem`s for which `scenario`, with `changes`, is rejected."""
    with pytest.raises(ledger.InputError) as error:
        load_plan(scenario, changes)
    return list(error.value.problems)


def parse_problems(result):
    """Return the `Problem`s on the stderr of `result`, a `run_command` result that must have exit status 2."""
    assert result.exit_code == 2, result.output
    matches = [re.fullmatch(r"(.*?): (.*) \[(\w+)\]", line) for line in result.stderr.splitlines()]
    assert matches and all(matches), result.stderr
    return [Problem(*match.groups()) for match in matches]


def get_checks(results, level=None):
    """Return the diagnostics of a `Plan` or of its JSON `results`, optionally only those of one `level`."""
    diagnostics = results["checks"] if isinstance(results, dict) else results.checks
    return [diagnostic for diagnostic in diagnostics if level in (None, diagnostic["level"])]


def get_codes(results, level=None):
    """Return the codes of `get_checks(results, level)`, in order."""
    return [diagnostic["code"] for diagnostic in get_checks(results, level)]


def get_message(results, code):
    """Return the messages with `code`, one per line, to assert on their values. There must be at least one."""
    messages = [diagnostic["message"] for diagnostic in get_checks(results) if diagnostic["code"] == code]
    assert messages, f"no diagnostic {code!r} among {get_codes(results)}"
    return "\n".join(messages)


def run_command(*arguments):
    """Run the CLI with `arguments` and return click's `Result`. An uncaught exception propagates and fails the test."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def run_json_command(*arguments):
    """Run the CLI with `arguments` and `--json`, assert exit status 0, and return the parsed stdout."""
    result = run_command(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
