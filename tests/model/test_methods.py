"""Each training method's FLOPs, compared with PyTorch's count, and its required inputs."""

import json
from pathlib import Path

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic, assert_problem
from tests.support import SIMPLE_SCENARIO, get_codes, get_problems, load_plan, parse_problems, run_command

PYTORCH_COUNTS = json.loads((Path(__file__).parent / "data/methods.json").read_text())  # from count_methods.py
TWO_MODEL_SCENARIO = SIMPLE_SCENARIO | {
    "model": PYTORCH_COUNTS["student"],
    "models": [PYTORCH_COUNTS["teacher"] | {"name": "large"}],
}


def make_line(method, **overrides):
    """Return a phase or overhead with the inputs that `method` requires, and `overrides`."""
    required_inputs = {"distill": {"teacher": "large"}, "generate": {"tokens_per_gpu_second": 2000}}.get(method, {})
    return {"method": method, "tokens": 1e10, "sequence_length": PYTORCH_COUNTS["length"]} | required_inputs | overrides


@pytest.mark.parametrize("method", PYTORCH_COUNTS["flops"])
def test_phase_overhead_and_estimate_flops_match_pytorch(method):
    # PyTorch also counts the adapters, and needs no gradient below the first of them.
    expected = approx(PYTORCH_COUNTS["flops"][method], rel=1e-3 if method == "lora" else 1e-12)
    plan = load_plan(TWO_MODEL_SCENARIO | {"phases": [make_line(method)], "overheads": [make_line(method)]})
    assert plan.phases.flops_per_token[0] == expected and plan.results["overhead_flops_per_token"][0] == expected
    teacher = {"teacher": PYTORCH_COUNTS["teacher"]} if method == "distill" else {}
    options = {"method": method, "tokens": "1T", "sequence_length": PYTORCH_COUNTS["length"]} | teacher
    assert ledger.estimate(model=PYTORCH_COUNTS["student"], **options)["flops_per_token"] == expected


def test_runs_multiply_hours_and_are_scheduled_in_whole_batches():
    one_run, five_runs = (
        load_plan(SIMPLE_SCENARIO | {"phases": [make_line("sft", runs=run_count, gpus=200)]}).phases.iloc[0]
        for run_count in (1, 5)
    )
    assert [five_runs.gpu_hours, five_runs.flops, five_runs.days] == approx(
        [5 * one_run.gpu_hours, 5 * one_run.flops, 3 * one_run.days]
    )
    assert five_runs.tokens == one_run.tokens


@pytest.mark.parametrize(("method", "min_gpus"), [("lora", 2), ("sft", 15), ("dpo", 16)])
def test_minimum_gpus_for_memory_depends_on_method(method, min_gpus):
    """70.6 billion parameters at 2, 16 and 18 bytes, on 80 GB."""
    for gpu_count, has_enough_memory in ((min_gpus, True), (min_gpus - 1, False)):
        plan = load_plan(SIMPLE_SCENARIO | {"model": "llama-3.1-70b", "phases": [make_line(method, gpus=gpu_count)]})
        assert ("insufficient_gpu_memory" in get_codes(plan, "warning")) != has_enough_memory and plan.results[
            "gpus_for_memory"
        ] == min_gpus


def test_fixed_gpu_hours_are_independent_of_mfu_range():
    scenario = SIMPLE_SCENARIO | {"mfu": {"low": 0.2, "base": 0.4, "high": 0.5}}
    base_totals, overhead_totals = (
        load_plan(scenario | {"overheads": lines}).totals for lines in ([], [{"gpu_hours": 8000}])
    )
    assert [overhead_totals[key] - base_totals[key] for key in ("subtotal_hours", "pessimistic_hours")] == approx(
        [8000] * 2
    )


@pytest.mark.parametrize("list_key", ["phases", "overheads"])
@pytest.mark.parametrize(
    ("line", "code", "key", "values"),
    [
        (make_line("distill", teacher=None), "missing_value", "teacher", []),
        (make_line("distill", teacher="larg"), "unknown_name", "teacher", ["larg", "large"]),
        (make_line("generate", tokens_per_gpu_second=None), "generation_speed_required", "tokens_per_gpu_second", []),
        (
            make_line("generate", tokens_per_gpu_second=None, mfu=0.4),
            "generation_speed_required",
            "tokens_per_gpu_second",
            [],
        ),
        (make_line("ppo"), "invalid_value", "method", ["ppo", "train", "sft"]),
        (make_line("sft", tokens=None), "missing_value", "tokens", []),
    ],
)
def test_missing_or_invalid_method_input_is_rejected_with_location(list_key, line, code, key, values):
    [problem] = get_problems(TWO_MODEL_SCENARIO | {list_key: [line]})
    assert_problem([problem], code, f"{list_key}.0.{key}", *values)
    assert "plan.yaml:" in str(problem.place)


def test_training_speed_is_not_transferred_to_generation():
    scenario = SIMPLE_SCENARIO | {"phases": [make_line("sft", tokens_per_gpu_second=5000)]}
    assert_problem(get_problems(scenario, {"phases.0.method": "generate"}), "generation_speed_required")


def test_inputs_of_other_methods_are_reported_as_unused():
    plan = load_plan(TWO_MODEL_SCENARIO | {"phases": [make_line("sft", teacher="large", steps=100)]})
    assert_diagnostic(plan, "note", "unused_input", "teacher", "distill")
    assert_diagnostic(plan, "note", "unused_input", "rl")


@pytest.mark.parametrize(
    ("arguments", "option", "expected"),
    [
        ("--method distill", "--teacher", ("missing_value", "distill")),
        ("--method distill --teacher lama", "--teacher", ("unknown_name", "lama")),
        ("--method generate --accelerator h100 --mfu 40%", "--mfu", ("conflicting_values", "generate")),
        ("--method lora --forward-only", "--forward-only", ("conflicting_values", "--method")),
    ],
)
def test_estimate_error_names_invalid_option(arguments, option, expected):
    problems = parse_problems(run_command("estimate", "--model", "gpt2", "--tokens", "1B", *arguments.split()))
    assert_problem([problem for problem in problems if problem.place == option], *expected)
