"""Law 3 of docs/method.md: a workload takes the same GPU-hours as a phase, as an overhead and in `estimate`."""

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_problem
from tests.properties.plans import SEQUENCE_LENGTHS, list_included_lines
from tests.support import SIMPLE_SCENARIO, get_problems, load_plan, run_json_command

pytestmark = pytest.mark.slow


def with_line(scenario, key, line):
    """Return a copy of `scenario` with `line` appended to the list at `key`, and without actuals."""
    return scenario | {key: [*scenario[key], line], "actuals": None}


WORKLOAD_KEYS = ("model", "method", "teacher", "tokens", "sequence_length", "runs", "gpus", "stage", "precision")
RL_KEYS = (
    "steps",
    "samples_per_step",
    "prompt_length",
    "response_length",
    "max_response_length",
    "extra_forward_passes",
)


def pick_keys(line, *keys):
    return {key: line[key] for key in keys if key in line}


def select_distinct_phases(scenario):
    """Group the included phases by model, method, lengths and precision; return the first of the last two groups."""
    phases_by_signature = {}
    for _, line in list_included_lines(scenario, "phases"):
        signature = [line.get(key) for key in ("model", "method", "sequence_length", "response_length", "precision")]
        phases_by_signature.setdefault(tuple(signature), line)
    return list(phases_by_signature.values())[-2:]


def test_overhead_duplicating_phase_has_same_hours_and_request(random_scenario):
    random_scenario["overheads"] = [line for line in random_scenario["overheads"] if "share" not in line]
    for phase in select_distinct_phases(random_scenario):
        as_phase = load_plan(with_line(random_scenario, "phases", phase | {"name": "Again"})).to_dict()
        for line in (pick_keys(phase, *WORKLOAD_KEYS, *RL_KEYS), phase):
            as_overhead = load_plan(with_line(random_scenario, "overheads", line)).to_dict()
            assert as_overhead["overheads"][-1]["gpu_hours"] == approx(as_phase["phases"][-1]["gpu_hours"])
            assert as_overhead["totals"]["request_hours"] == approx(as_phase["totals"]["request_hours"])


def test_overhead_at_new_sequence_length_matches_phase_hours(random_scenario):
    line = {"name": "New", "tokens": 2e11, "sequence_length": SEQUENCE_LENGTHS[1] * 2} | pick_keys(
        random_scenario["phases"][0], "stage"
    )
    as_overhead, as_phase = (
        load_plan(with_line(random_scenario, key, line)).to_dict()[key][-1] for key in ("overheads", "phases")
    )
    assert as_overhead["gpu_hours"] == approx(as_phase["gpu_hours"])


def test_estimate_matches_phase_hours_at_same_speed(random_scenario):
    results = load_plan(random_scenario).to_dict()
    for (_, line), phase in zip(list_included_lines(random_scenario, "phases"), results["phases"], strict=True):
        shapes = {model["name"]: model for model in random_scenario.get("models", [])} | {
            None: random_scenario["model"]
        }
        workload = pick_keys(
            line, "tokens", "sequence_length", "document_length", "method", "runs", "step_time", *RL_KEYS
        )
        workload |= {key: shapes.get(line.get(key), line.get(key)) for key in ("model", *pick_keys(line, "teacher"))}
        workload |= pick_keys(phase, "goodput", "peak_tflops", "gpus" if "steps" in line else "tokens_per_gpu_second")
        estimate = ledger.estimate(attention=random_scenario["attention"], **workload)
        if "steps" not in line or not (
            random_scenario.keys() & {"rl_speed", "speed_achieved"} or "measured_on" in line
        ):
            assert estimate["gpu_hours"] == approx(phase["gpu_hours"])


def test_estimate_accepts_token_count_below_cell_minimum():
    options = "--model llama-2-7b --sequence-length 8192 --tokens 32768 --attention causal"
    estimate = run_json_command("estimate", *options.split())
    assert (estimate["tokens"], estimate["flops"]) == (32768, approx(1.51011e15, rel=1e-5))


def test_plan_mfu_is_required_only_when_a_line_uses_it():
    benchmarked_scenario = SIMPLE_SCENARIO | {
        "mfu": None,
        "benchmarks": [{"sequence_length": 4096, "tokens_per_gpu_second": 8000}],
    }
    assert load_plan(benchmarked_scenario).totals["compute_hours"] == approx(2e12 / 8000 / 3600)
    problems = get_problems(benchmarked_scenario | {"overheads": [{"tokens": "1T", "parameters": "1B"}]})
    assert_problem(problems, "missing_value", "mfu")
