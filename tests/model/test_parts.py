"""Models defined as a list of parts. tests/catalog compares each part kind's formulas with PyTorch."""

import re

import pytest
from pytest import approx

import ledger
from tests.model.diagnostics import assert_diagnostic, assert_problem, has_diagnostic
from tests.support import LLAMA_7B, SIMPLE_SCENARIO, get_message, get_problems, load_plan, run_command, write_scenario

pytestmark = pytest.mark.slow

ATTENTION = {"kind": "attention", "count": 32, "heads": 32, "key_dim": 128}
MLP = {"kind": "mlp", "count": 32, "width": 11008}
DELTA = {"kind": "recurrent", "count": 8, "rule": "delta", "heads": 32, "key_dim": 128}
MODEL_DIMENSIONS = {"layers": 32, "width": 4096, "vocab": 32000}
LONG_CONTEXT_CHANGES = {"phases.0.sequence_length": "128k", "attention": "causal"}


def make_parts_scenario(*parts, **model_overrides):
    """Return a scenario whose main model consists of `parts`, with `model_overrides`."""
    return SIMPLE_SCENARIO | {"model": MODEL_DIMENSIONS | {"parts": list(parts)} | model_overrides}


def estimate_flops_per_token(model, **options):
    options = {"tokens": "1T", "sequence_length": 32768, "attention": "causal"} | options
    return ledger.estimate(model=model, **options)["flops_per_token"]


@pytest.mark.parametrize("attention", ["full", "causal", "none"])
@pytest.mark.parametrize("kind", ["sliding", "chunked"])
def test_simple_shape_matches_equivalent_parts(attention, kind):
    experts = {"count": 16, "active": 2, "width": 2048, "shared_width": 1024, "layers": 30}
    local_attention = {"kind": kind, "window": 3000, "layers": 20}
    simple_shape = LLAMA_7B | {"kv_heads": 8, "experts": experts, "local_attention": local_attention, "mtp_layers": 2}
    parts = [
        ATTENTION | {"count": 12, "kv_heads": 8, "mtp_count": 1},
        ATTENTION | {"count": 20, "kv_heads": 8, "window": 3000, "window_kind": kind},
        MLP | {"count": 2},
        MLP | {"count": 30, "width": 2048, "experts": 16, "active": 2, "mtp_count": 1},
        MLP | {"count": 30, "width": 1024, "mtp_count": 1},
    ]
    expected = load_plan(SIMPLE_SCENARIO | {"model": simple_shape}, {"attention": attention}).to_dict()
    actual = load_plan(make_parts_scenario(*parts, mtp_layers=2), {"attention": attention}).to_dict()
    assert actual["totals"] == approx(expected["totals"]) and actual["model"] == expected["model"]


def test_stride_divides_key_count_and_lookup_adds_only_parameters():
    scores = {"kind": "scores", "count": 3, "heads": 4, "key_dim": 64, "value_dim": 1, "stride": 4, "window": 512}
    base_model, extended_model = (
        MODEL_DIMENSIONS | {"parts": [MLP, *extra_parts]}
        for extra_parts in ([], [scores, {"kind": "lookup", "count": 2}])
    )
    assert estimate_flops_per_token(extended_model) - estimate_flops_per_token(base_model) == approx(
        6 * 3 * 4 * 65 * (512 - 512**2 / (2 * 32768 / 4))
    )
    parameter_counts = [
        load_plan(SIMPLE_SCENARIO | {"model": model}).to_dict()["model"]["parameters"]
        for model in (base_model, extended_model)
    ]
    assert parameter_counts[1] - parameter_counts[0] == 2 * 4096**2


def test_attention_none_excludes_scan_flops():
    model = MODEL_DIMENSIONS | {"parts": [DELTA]}
    assert (
        estimate_flops_per_token(model) - estimate_flops_per_token(model, attention="none") == 8 * 24 * 32 * 128 * 128
    )


def test_each_model_uses_only_its_parts():
    models = [{"name": name, "preset": name} for name in ("glm-5", "qwen3.5-4b")]
    lines = [{"tokens": "1T", "sequence_length": 32768, "model": name} for name in (None, "qwen3.5-4b", "glm-5")]
    plan = load_plan(make_parts_scenario(ATTENTION, MLP) | {"models": models, "phases": lines, "attention": "causal"})
    assert list(plan.phases.flops_per_token) == [
        estimate_flops_per_token(LLAMA_7B),
        estimate_flops_per_token("qwen3.5-4b"),
        estimate_flops_per_token("glm-5"),
    ]


def test_preset_part_is_overridden_by_name():
    scenario = SIMPLE_SCENARIO | {"model": "nemotron-3-nano-30b-a3b"}
    before, after = (
        load_plan(scenario, changes).phases.flops_per_token[0] for changes in ({}, {"model.parts.experts.active": 8})
    )
    assert after - before == 6 * 23 * 2 * (2 * 2688 * 1856)


def test_measured_speed_is_transferred_when_part_changes():
    scenario = make_parts_scenario(ATTENTION, MLP, DELTA) | {
        "phases": [SIMPLE_SCENARIO["phases"][0] | {"tokens_per_gpu_second": 5000}]
    }
    before, after = load_plan(scenario), load_plan(scenario, {"model.parts.2.count": 24})
    assert after.phases.gpu_hours[0] / before.phases.gpu_hours[0] == approx(
        after.phases.flops[0] / before.phases.flops[0]
    )
    assert_diagnostic(after, "warning", "stale_speed_measurement")
    assert not has_diagnostic(before, "stale_speed_measurement")


def test_unknown_part_name_error_lists_preset_parts():
    problems = get_problems(SIMPLE_SCENARIO | {"model": {"preset": "qwen3.5-4b", "parts": {"experts": {"active": 8}}}})
    assert_problem(problems, "unknown_list_entry", "experts", "MLP")


def test_changing_layers_without_parts_is_reported():
    problems = get_problems(SIMPLE_SCENARIO | {"model": {"preset": "qwen3.5-4b", "layers": 16}})
    assert_problem(problems, "missing_value", "parts")
    scenario = make_parts_scenario(ATTENTION, MLP)
    assert_diagnostic(load_plan(scenario, {"model.layers": 16}), "warning", "part_layer_mismatch")
    assert not has_diagnostic(
        load_plan(scenario, {"model.layers": 16, "model.parts.0.count": 12}), "part_layer_mismatch"
    )


def test_sparse_attention_mfu_warns_at_long_context_without_measured_speed():
    scenario = SIMPLE_SCENARIO | {"model": {"preset": "deepseek-v3.2", "mtp_layers": 0}}
    long_context = load_plan(scenario, LONG_CONTEXT_CHANGES)
    assert_diagnostic(long_context, "warning", "sparse_attention_mfu")
    [discrepancy_percent] = re.findall(r"(\d+)%", get_message(long_context, "sparse_attention_mfu"))
    assert int(discrepancy_percent) == approx(165, abs=1)  # by Megatron-LM's own formula
    assert not has_diagnostic(
        load_plan(scenario, LONG_CONTEXT_CHANGES | {"phases.0.sequence_length": "4k"}), "sparse_attention_mfu"
    )
    assert not has_diagnostic(
        load_plan(scenario, LONG_CONTEXT_CHANGES | {"phases.0.tokens_per_gpu_second": 300}), "sparse_attention_mfu"
    )


@pytest.mark.parametrize(
    ("model", "expected_terms"), [("qwen3.5-4b", ["Scan"]), ("glm-5", ["Indexer"]), ("llama-2-7b", [])]
)
def test_report_shows_scan_and_indexer_terms_only_when_model_has_them(tmp_path, model, expected_terms):
    plan = load_plan(SIMPLE_SCENARIO | {"model": model})
    plan.write_report(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert [name for name in ("Scan", "Indexer") if f"+\u00a0{name}<" in page] == expected_terms
    assert has_diagnostic(plan, "recurrent_layer_mfu") == (expected_terms == ["Scan"])


def test_parts_round_trip_through_workbook_export_and_compare(working_directory):
    overrides = {"models": [{"name": "other", "preset": "gemma-4-e2b"}]}
    write_scenario(working_directory / "plan.yaml", make_parts_scenario(ATTENTION, MLP, DELTA) | overrides)
    assert (
        run_command("build", "plan.yaml").exit_code
        == run_command("export", "plan.xlsx", "-o", "back.yaml").exit_code
        == 0
    )
    assert ledger.load("back.yaml").to_dict() == ledger.load("plan.yaml").to_dict()
    changed_plan = ledger.load("plan.yaml", {"model.parts.2.count": 16})
    comparison = ledger.compare("plan.xlsx", changed_plan).to_dict()
    assert comparison["changes"] == [{"step": "Model", "what": "Parts 3: Count", "old": "8", "new": "16"}]


@pytest.mark.parametrize(
    ("scenario", "key", "code", "values"),
    [
        (
            make_parts_scenario(ATTENTION, MLP | {"heads": 4}),
            "model.parts.1.kind",
            "inapplicable_input",
            ["mlp", "width"],
        ),
        (
            make_parts_scenario({"kind": "attention", "count": 2, "heads": 4}),
            "model.parts.0.key_dim",
            "missing_value",
            [],
        ),
        (make_parts_scenario(DELTA | {"rule": "kda"}), "model.parts.0.rank", "missing_value", []),
        (
            make_parts_scenario(MLP | {"experts": 4, "active": 5}),
            "model.parts.0.active",
            "exceeds_related_input",
            ["experts", "5"],
        ),
        (make_parts_scenario(MLP | {"kind": "conv"}), "model.parts.0.kind", "invalid_value", ["conv", "attention"]),
        (
            make_parts_scenario(ATTENTION | {"window": 512}, ATTENTION | {"window": 99}),
            "model.parts.1.window",
            "inconsistent_attention_windows",
            ["99"],
        ),
        (make_parts_scenario(ATTENTION, MLP, mtp_layers=1), "model.mtp_layers", "missing_mtp_parts", ["mtp_count"]),
        (
            SIMPLE_SCENARIO | {"models": [MODEL_DIMENSIONS | {"name": "b", "parts": [MLP, {"kind": "mlp"}]}]},
            "models.0.parts.1",
            "missing_value",
            [],
        ),
        (make_parts_scenario(*[MLP] * 201), "model.parts", "limit_exceeded", ["200"]),
    ],
)
def test_invalid_part_is_rejected_with_key_path(scenario, key, code, values):
    assert_problem(get_problems(scenario), code, key, *values)
