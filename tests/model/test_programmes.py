"""Plans with several models."""

import pytest
from pytest import approx

from tests.model.diagnostics import assert_diagnostic, assert_problem
from tests.support import PROGRAMME_SCENARIO, SIMPLE_SCENARIO, get_codes, get_problems, load_plan

pytestmark = pytest.mark.slow

PHASE = {"tokens": 1e12, "sequence_length": 8192}


def test_worked_example_matches_expected_totals():
    """The expected values were calculated independently of the formulas."""
    results = load_plan(PROGRAMME_SCENARIO).to_dict()
    lines = [*results["phases"], *results["overheads"]]
    expected_hours = [181_065.8, 27_925.8, 3_785.7, 183.5, 13_090.5, 28_916.1, 8_000]
    assert [line["gpu_hours"] for line in lines] == approx(expected_hours, abs=0.05)
    assert results["phases"][-1]["step_seconds"] == approx(309.26, abs=0.005)
    assert (round(results["totals"]["request_hours"]), results["totals"]["request_end_date"]) == (302_412, "2027-05-10")
    assert [stage["end_date"] for stage in results["stages"]] == ["2027-03-31", "2027-05-02", "2027-05-07"]
    assert [model["gpu_hours"] for model in results["models"]] == approx([198_125.5, 56_841.9, 0], abs=0.1)
    assert [lines[1][key] for key in ("model", "method", "stage")] == ["small", "distill", "Main runs"]


@pytest.mark.parametrize(
    "model",
    ["deepseek-v3", "llama-4-scout", "gpt-oss-20b", "gpt2", {"parameters": "30B", "layers": 40, "width": 6144}],
    ids=str,
)
def test_listed_model_has_same_hours_as_main_model(model):
    listed_model = (model if isinstance(model, dict) else {"preset": model}) | {"name": "other"}
    scenario = SIMPLE_SCENARIO | {"attention": "causal", "phases": [PHASE | {"sequence_length": 32768}]}
    main_results = load_plan(scenario | {"model": model}).to_dict()
    listed_results = load_plan(scenario | {"models": [listed_model]}, {"phases.0.model": "other"}).to_dict()
    assert listed_results["phases"][0] == main_results["phases"][0] | {"model": "other"}
    assert listed_results["models"][1] == main_results["models"][0] | {"name": "other"}


def test_preset_reference_is_normalized():
    lines = [PHASE | {"model": name} for name in ("Llama 3.2 1B", "llama-3.2-1b")]
    assert list(load_plan(SIMPLE_SCENARIO | {"phases": lines}).table("models").name) == ["Main model", "llama-3.2-1b"]


@pytest.mark.parametrize(("changes", "model_count"), [({"trained_tokens": "15T"}, 1), ({"layers": 16}, 2)])
def test_preset_reference_resolves_to_main_model_only_if_shapes_match(changes, model_count):
    line = PHASE | {"method": "distill", "teacher": "llama-3.1-8b"}
    parameter_counts = (
        load_plan(SIMPLE_SCENARIO | {"model": {"preset": "llama-3.1-8b"} | changes, "phases": [line]})
        .table("models")
        .parameters
    )
    assert len(parameter_counts) == model_count and parameter_counts.iloc[-1] == approx(8.03e9, rel=1e-3)


def test_benchmarks_apply_only_to_their_model():
    benchmarks = [
        {"model": "small", "sequence_length": length, "tokens_per_gpu_second": speed}
        for length, speed in ((8192, 40_000), (32768, 20_000))
    ] + [{"sequence_length": 8192, "tokens_per_gpu_second": 7000}]
    phases = [PHASE | {"model": model} for model in ("small", None, "qwen3-32b")]
    phases.append(phases[0] | {"sequence_length": 57344})
    models = [{"name": "small", "preset": "llama-3.2-1b"}]
    phase_table = load_plan(SIMPLE_SCENARIO | {"models": models, "benchmarks": benchmarks, "phases": phases}).phases
    assert (
        list(phase_table.tokens_per_gpu_second[[0, 1, 3]]) == approx([40_000, 7000, 40_000 / 3])
        and phase_table.mfu[2] == 0.4
    )


def evaluate_chinchilla_check(model_overrides, *phase_overrides):
    """Return the tokens per parameter of a 10B model, and whether `undertrained_model` is reported."""
    plan = load_plan(
        SIMPLE_SCENARIO
        | {"model": {"parameters": 1e10} | model_overrides, "phases": [PHASE | phase for phase in phase_overrides]}
    )
    return plan.totals["tokens_per_parameter"], "undertrained_model" in get_codes(plan, "warning")


def test_chinchilla_ratio_counts_checkpoint_tokens_and_one_run_per_pretraining_phase():
    short_phase, distillation_phase = {"tokens": 2e10}, {"method": "distill", "teacher": "gpt2", "runs": 3}
    assert evaluate_chinchilla_check({}, short_phase) == (2, True)
    assert evaluate_chinchilla_check({"trained_tokens": "15T"}, short_phase) == (1502, False)
    assert evaluate_chinchilla_check({}, short_phase, distillation_phase, {"method": "sft"}) == (102, False)
    assert evaluate_chinchilla_check({}, short_phase | {"method": "lora"}) == (None, False)


def test_chinchilla_check_applies_to_each_model():
    plan = load_plan(
        SIMPLE_SCENARIO | {"phases": [PHASE, {"tokens": "100B", "sequence_length": 4096, "model": "llama-2-70b"}]}
    )
    assert_diagnostic(plan, "warning", "undertrained_model", "llama-2-70b", "1.46")


def test_listed_model_preset_is_overridden_by_name():
    assert load_plan(PROGRAMME_SCENARIO, {"models.large": "llama-3.1-405b"}).table("models").parameters[2] == approx(
        406e9, rel=1e-3
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"models.large.trained_tokens": "15T"}, ("note", "unused_input", "large", "trained_tokens")),
        ({f"phases.{index}.model": "small" for index in range(5)}, ("note", "unused_input", "main model")),
        ({"stages.3": {"name": "Release", "start": "2027-09-01"}}, ("note", "empty_stage", "Release")),
        ({"phases.sft.mfu": None}, ("note", "fine_tuning_shared_mfu")),
        ({"phases.sft.gpus": 1, "phases.dpo.gpus": 1}, ("warning", "insufficient_gpu_memory", "DPO", "80 GB", "1")),
    ],
)
def test_programme_diagnostics_are_reported(changes, expected):
    assert_diagnostic(load_plan(PROGRAMME_SCENARIO, changes), *expected)


def test_unreferenced_model_is_reported_as_unused():
    assert_diagnostic(load_plan(SIMPLE_SCENARIO | {"models": ["gpt2"]}), "note", "unused_input", "gpt2")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"phases.1.model": "smal"},
            ("unknown_name", "phases.1.model", "smal", "small"),
        ),
        (
            {"benchmarks": [{"model": "x", "sequence_length": 16, "tokens_per_gpu_second": 9}]},
            ("unknown_name", "benchmarks.0.model", "x"),
        ),
        ({"models.1.name": "Small", "phases.1.teacher": "small"}, ("duplicate_name", "models.1.name")),
        ({"models.0.preset": "lama"}, ("unknown_name", "lama")),
        ({"models.0.kv_heads": 64}, ("exceeds_related_input", "models.0.kv_heads", "heads", "64")),
        ({"models.0": {"name": "small", "layers": 4}}, ("missing_value", "models.0.width")),
        ({"overheads.0.parameters": "1B"}, ("conflicting_values", "overheads.0.parameters")),
        ({"overheads.1.runs": 2}, ("conflicting_values", "overheads.1.gpu_hours")),
        ({"phases.0.stage": "Main"}, ("unknown_name", "phases.0.stage")),
        ({"overheads.1.stage": None}, ("missing_value", "overheads.1.stage")),
        ({"stages": None}, ("unknown_name", "phases.0.stage")),
        ({"stages.1.end": "2027-04-01"}, ("end_before_start", "stages.1.end", "2027-04-01")),
        ({"start": None}, ("missing_value", "start")),
        ({"limits.units": 1000}, ("missing_value", "allocation.unit")),
    ],
)
def test_invalid_programme_is_rejected_with_key_path(changes, expected):
    assert_problem(get_problems(PROGRAMME_SCENARIO, changes), *expected)
