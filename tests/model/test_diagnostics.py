"""Each warning, note and validation error, paired with a similar scenario that does not trigger it."""

import re

import pytest
from pytest import approx

from tests.model.diagnostics import assert_diagnostic, assert_problem, has_diagnostic
from tests.support import LLAMA_7B, SIMPLE_SCENARIO, get_codes, get_message, get_problems, load_plan

pytestmark = pytest.mark.slow

OVERHEADS = [{"kind": "ablation", "share": "20%"}, {"kind": "evaluation", "share": "5%"}]
VALID_SCENARIO = SIMPLE_SCENARIO | {"overheads": OVERHEADS, "contingency": {"share": "10%"}}
PARAMETER_COUNT_ONLY = {"model": {"parameters": "7B"}}
GOODPUT_RANGE = {"goodput": {"low": 0.7, "base": 0.8, "high": 0.9}}
SMALL_MODEL_OVERHEADS = {"overheads": [*OVERHEADS, {"tokens": "1T", "parameters": "1B"}]}
PRICE = {"price": {"per_gpu_hour": 3}}


def make_line(sequence_length=4096, **overrides):
    return {"tokens": "1T", "sequence_length": sequence_length} | overrides


def make_phases(*lines):
    return {"phases": list(lines)}


def make_benchmarks(*points):
    """Return a scenario fragment with a benchmark for each (sequence length, tokens/s per GPU) in `points`."""
    return {"benchmarks": [{"sequence_length": length, "tokens_per_gpu_second": speed} for length, speed in points]}


def make_contingency(confidence):
    return {"contingency": {"confidence": confidence}}


DISTANT_LENGTH_PHASES = make_phases(make_line(4096), make_line(16385))
# At length 4,096, 60% MFU (causal convention) is 64.5% (full convention), and 100% is 23,084 tokens/s.
# ((code, *message values), overrides that trigger the warning, overrides that do not)
WARNING_CASES = [
    (("phase_exceeds_cluster", "513", "512"), make_phases(make_line(gpus=513)), make_phases(make_line(gpus=512))),
    (
        ("overhead_exceeds_cluster", "513", "512"),
        *({"overheads": [*VALID_SCENARIO["overheads"], {"runs": 1, "gpus": gpus, "hours": 5}]} for gpus in (513, 512)),
    ),
    (
        ("speed_shared_across_lengths", "MFU", "4,096", "16,385"),
        DISTANT_LENGTH_PHASES,
        make_phases(make_line(4096), make_line(16384)),
    ),
    (
        ("speed_shared_across_lengths", "MFU", "4,096", "16,385"),
        DISTANT_LENGTH_PHASES,
        make_phases(make_line(4096), make_line(65536, mfu="30%")),
    ),
    (
        ("speed_shared_across_lengths", "MFU", "4,096", "16,385"),
        DISTANT_LENGTH_PHASES,
        make_phases(make_line(4096), make_line(65536, include=False)),
    ),
    (
        ("speed_shared_across_lengths", "benchmark", "4,096", "16,385"),
        DISTANT_LENGTH_PHASES | make_benchmarks((4096, 9000)),
        DISTANT_LENGTH_PHASES | make_benchmarks((4096, 9000), (8192, 8000)),
    ),
    (
        ("speed_shared_across_lengths", "benchmark", "1,000", "4,096"),
        make_benchmarks((1000, 9000)),
        make_benchmarks((1024, 9000)),
    ),
    (
        ("benchmarks_too_close", "32,768"),
        *(make_phases(make_line("32k")) | make_benchmarks((4096, 9000), (length, 8400)) for length in (5000, 8192)),
    ),
    (("atypical_assumed_mfu", "HFU", "54%"), {"mfu": "54%"}, {"mfu": "53%"}),
    (
        ("goodput_above_reliability_ceiling", "100%"),
        *(
            make_phases(make_line(goodput=goodput)) | {"settings": {"goodput_margin": "1%"}}
            for goodput in ("100%", "99%")
        ),
    ),
    (
        ("atypical_measured_speed", "41.9%"),
        *(
            make_phases(make_line(tokens_per_gpu_second=9000)) | {"settings": {"measured_high": max_factor}}
            for max_factor in (1.0, 1.1)
        ),
    ),
    (
        ("atypical_measured_speed", "18.6%"),
        *(
            make_phases(make_line(tokens_per_gpu_second=4000)) | {"settings": {"measured_low": min_factor}}
            for min_factor in (0.5, 0.4)
        ),
    ),
    (
        ("goodput_range_exceeds_maximum", "90%"),
        *(
            {"goodput_achieved": {"high": "112%"}} | make_phases(make_line(goodput=goodput))
            for goodput in ("90%", "89%")
        ),
    ),
    (
        ("sequence_exceeds_positions", "4,095"),
        *({"model": LLAMA_7B | {"learned_positions": position_count}} for position_count in (4095, 4096)),
    ),
    (("confidence_without_ranges",), make_contingency("80%"), make_contingency("80%") | GOODPUT_RANGE),
    (("undertrained_model",), make_phases(make_line(tokens="50B")), make_phases(make_line(tokens="120B"))),
    (("no_ablations",), {"overheads": OVERHEADS[1:]}, {}),
    (("no_evaluation",), {"overheads": [OVERHEADS[0], OVERHEADS[1] | {"include": False}]}, {}),
    (("sparse_peak", "1,979"), *({"hardware": {"peak_tflops": peak, "gpus": 512}} for peak in (1979, 989.5))),
    (
        ("insufficient_gpu_memory", "80 GB"),
        *({"hardware": {"accelerator": "h100-sxm", "gpus": gpus}} for gpus in (1, 2)),
    ),
    (("over_budget", "296,000"), *(PRICE | {"limits": {"budget": budget}} for budget in (296_000, 297_000))),
]


@pytest.mark.parametrize(
    ("expected", "triggering_overrides", "passing_overrides"), WARNING_CASES, ids=[case[0][0] for case in WARNING_CASES]
)
def test_warning_is_reported_only_when_triggered(expected, triggering_overrides, passing_overrides):
    plan = load_plan(VALID_SCENARIO | triggering_overrides)
    assert_diagnostic(plan, "warning", *expected)
    assert (plan.totals["status"], plan.totals["request_hours"] > 0) == ("WARNINGS", True)
    plan = load_plan(VALID_SCENARIO | passing_overrides)
    assert (plan.totals["status"], get_codes(plan, "warning")) == ("OK", [])


NOTE_CASES = [
    (
        ("benchmark_mfu_mismatch", "40%"),
        *(make_benchmarks((4096, speed)) | SMALL_MODEL_OVERHEADS for speed in (7000, 8500)),
    ),
    (
        ("low_precision_peak", "fp8"),
        *({"hardware": VALID_SCENARIO["hardware"] | {"precision": precision}} for precision in ("fp8", "fp16")),
    ),
]


@pytest.mark.parametrize(
    ("expected", "triggering_overrides", "passing_overrides"), NOTE_CASES, ids=[case[0][0] for case in NOTE_CASES]
)
def test_note_is_reported_only_when_triggered(expected, triggering_overrides, passing_overrides):
    assert_diagnostic(load_plan(VALID_SCENARIO | triggering_overrides), "note", *expected)
    assert not has_diagnostic(load_plan(VALID_SCENARIO | passing_overrides), expected[0])


@pytest.mark.parametrize(
    ("attention", "other_attention", "direction"), [("full", "causal", "less"), ("causal", "full", "more")]
)
@pytest.mark.parametrize("benchmarks", [{}, make_benchmarks((2048, 9000))])
def test_shared_speed_warning_quantifies_other_attention_convention(attention, other_attention, direction, benchmarks):
    scenario = (
        VALID_SCENARIO
        | benchmarks
        | make_phases(make_line(4096), make_line(65536), make_line(8192, tokens_per_gpu_second=5000))
    )
    plan = load_plan(scenario | {"attention": attention})
    equivalent_mfu = {} if benchmarks else {"mfu": plan.phases[f"mfu_{other_attention}"][0]}
    other_plan = load_plan(scenario | {"attention": other_attention} | equivalent_mfu)
    assert_diagnostic(plan, "warning", "speed_shared_across_lengths", other_attention, direction)
    [percent] = re.findall(r"([\d.]+)%", get_message(plan, "speed_shared_across_lengths"))
    relative_change = other_plan.totals["training_hours"] / plan.totals["training_hours"] - 1
    assert float(percent) == approx(100 * abs(relative_change), abs=0.05)


SPEED_EXCEEDS_PEAK = "speed_exceeds_peak"
COSTS = {"costs": [{"name": "Data", "amount": 1000}]}
ERROR_CASES = [
    (
        (SPEED_EXCEEDS_PEAK, "phases.0.tokens_per_gpu_second", "23,100"),
        make_phases(make_line(tokens_per_gpu_second=23_100)),
        make_phases(make_line(tokens_per_gpu_second=23_000)),
    ),
    (
        (SPEED_EXCEEDS_PEAK, "benchmarks.0.tokens_per_gpu_second", "23,100"),
        make_benchmarks((4096, 23_100)),
        make_benchmarks((4096, 23_000)),
    ),
    (
        (SPEED_EXCEEDS_PEAK, "phases.0.mfu", "110%"),
        make_phases(make_line(mfu="110%")),
        make_phases(make_line("128k", mfu="110%")),
    ),
    (
        (SPEED_EXCEEDS_PEAK, "phases.0.sequence_length"),
        make_phases(make_line("128k")) | {"attention": "none"},
        make_phases(make_line("32k")) | {"attention": "none"},
    ),
    (
        (SPEED_EXCEEDS_PEAK, "overheads.0.sequence_length"),
        *({"overheads": [make_line(length, runs=1)], "attention": "none"} for length in ("128k", "32k")),
    ),
    (
        ("duplicate_benchmark", "benchmarks.1.sequence_length"),
        make_benchmarks((4096, 9000), (4096, 8000)),
        make_benchmarks((4096, 9000), (8192, 8000)),
    ),
    (
        ("negative_benchmark_slope", "benchmarks.1.tokens_per_gpu_second"),
        make_benchmarks((4096, 8000), (8192, 8100)),
        make_benchmarks((4096, 8000), (8192, 7900)),
    ),
    (
        ("benchmark_fit_undetermined", "benchmarks.1.sequence_length"),
        PARAMETER_COUNT_ONLY | make_benchmarks((2048, 9000), (4096, 8000)),
        PARAMETER_COUNT_ONLY | make_benchmarks((4096, 8000)),
    ),
    (
        ("precision_requires_speed", "phases.0.precision", "fp8"),
        make_phases(make_line(precision="fp8")),
        make_phases(make_line(precision="fp8", mfu="25%")),
    ),
    (
        ("precision_requires_speed", "phases.0.precision", "fp8"),
        make_phases(make_line(precision="fp8")) | make_benchmarks((4096, 9000)),
        make_phases(make_line(precision="bf16")),
    ),
    (
        ("unsupported_precision", "phases.0.precision", "fp4"),
        *(make_phases(make_line(precision=name, mfu="25%")) for name in ("fp4", "fp8")),
    ),
    (
        ("model_shape_required", "attention", "none"),
        PARAMETER_COUNT_ONLY | {"attention": "full"},
        PARAMETER_COUNT_ONLY | {"attention": "none"},
    ),
    (
        ("model_shape_required", "attention", "none"),
        PARAMETER_COUNT_ONLY | {"attention": "causal"},
        {"model": {"parameters": "7B", "layers": 32, "width": 4096}, "attention": "causal"},
    ),
    (
        ("model_shape_required", "phases.0.sequence_length", "8,192", "8,193"),
        PARAMETER_COUNT_ONLY | make_phases(make_line(8193)),
        PARAMETER_COUNT_ONLY | make_phases(make_line(8192)),
    ),
    (
        ("model_shape_required", "phases.0.sequence_length", "8,192"),
        PARAMETER_COUNT_ONLY | make_phases(make_line("32k")),
        PARAMETER_COUNT_ONLY | make_phases(make_line("32k")) | {"attention": "none"},
    ),
    (
        ("invalid_value", "phases.0.tokens", "99,999"),
        make_phases(make_line(tokens=99_999)),
        make_phases(make_line(tokens=100_000)),
    ),
    (("invalid_value", "mfu", "40%"), {"mfu": 40}, {"mfu": 0.4}),
    (("invalid_value", "contingency.confidence", "49%"), make_contingency("49%"), make_contingency("50%")),
    (("invalid_value", "contingency.confidence", "96%"), make_contingency("96%"), make_contingency("95%")),
    (
        ("conflicting_values", "contingency.share"),
        {"contingency": {"confidence": "80%", "share": "10%"}},
        make_contingency("80%"),
    ),
    (("missing_value", "price.per_gpu_hour"), COSTS, COSTS | PRICE),
    (
        ("conflicting_values", "overheads.0.share"),
        {"overheads": [{"share": "5%", "runs": 2, "gpus": 8, "hours": 1}]},
        {},
    ),
    (("no_phases",), make_phases(make_line(include=False)), make_phases(make_line(include=False), make_line())),
]


@pytest.mark.parametrize(
    ("expected", "invalid_overrides", "valid_overrides"), ERROR_CASES, ids=[case[0][0] for case in ERROR_CASES]
)
def test_invalid_input_is_rejected_and_similar_valid_input_is_accepted(expected, invalid_overrides, valid_overrides):
    assert_problem(get_problems(VALID_SCENARIO | invalid_overrides), *expected)
    assert load_plan(VALID_SCENARIO | valid_overrides).totals["request_hours"] > 0
