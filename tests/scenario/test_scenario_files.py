"""Loading scenario files: encodings, syntax variants, overrides and error reporting."""

import json
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ledger
from ledger.scenario.document import TAB_ADVICE
from ledger.scenario.quantities import SEPARATOR_ADVICE
from ledger.scenario.reader import QUOTE_ADVICE
from tests.support import EXAMPLE_SCENARIO, LLAMA_7B, SIMPLE_SCENARIO, get_codes, get_problems, load_plan

VALID_YAML = """\
name: Modèle 7B
model: {layers: 32, width: 4096, heads: 32, ffn_width: 11008, vocab: 32000}
hardware: {accelerator: h100-sxm, gpus: 512}
mfu: 40%
goodput: 90%
phases:
  - name: Main
    tokens: 2T
    sequence_length: 4096
"""
EXPECTED_HOURS = pytest.approx(71_873, abs=1)


def assert_problem(problem, code, *values):
    """Assert that `problem` has `code`, and that its message contains each of `values`."""
    assert problem.code == code
    assert [value for value in values if value not in problem.message] == []


@pytest.mark.parametrize(
    "data",
    [
        VALID_YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        VALID_YAML.encode("utf-16"),
        VALID_YAML.replace("\n", "  \n\n").encode(),
        VALID_YAML.replace("\n", "\r").encode(),
        VALID_YAML.rstrip().encode(),
        VALID_YAML.replace(": ", ":\u00a0").encode(),
        f"---\n{VALID_YAML}...\n".encode(),
        VALID_YAML.replace("sequence_length", "Sequence Length").replace("mfu", "MFU").encode(),
        VALID_YAML.replace("h100-sxm", "NVIDIA H100").encode(),
        VALID_YAML.replace("4096", "4,096").replace("11008", "11,008").encode(),
        VALID_YAML.replace("2T", '" 2,000,000,000,000 "').encode(),
        VALID_YAML.replace("- name: Main", "- <<: {name: Main, tokens: 1T}").encode(),
        json.dumps(SIMPLE_SCENARIO | {"name": "Modèle 7B"}, indent="\t").encode(),
    ],
)
@pytest.mark.slow
def test_encoding_and_syntax_variants_load_the_same_plan(working_directory, data):
    (working_directory / "plan.yaml").write_bytes(data)
    plan = ledger.load("plan.yaml")
    assert (plan.totals["training_hours"], plan.to_dict()["name"]) == (EXPECTED_HOURS, "Modèle 7B")


def test_all_problems_are_reported_with_line_numbers():
    invalid_yaml = (
        VALID_YAML.replace("heads: 32", "heads: 32, kv_heads: 64")
        .replace("h100-sxm", "h900")
        .replace("40%", "40")
        .replace("90%", "120%")
        .replace("2T", "2500")
        .replace("sequence_length", "seq_len")
    )
    expected = [
        (2, "exceeds_related_input", "model.kv_heads", "64"),
        (3, "unknown_name", "hardware.accelerator", "h900"),
        (4, "invalid_value", "mfu", "40%"),
        (5, "invalid_value", "goodput", "120%"),
        (7, "missing_value", "phases.0.sequence_length"),
        (8, "invalid_value", "phases.0.tokens", "2,500"),
        (9, "unknown_key", "phases.0.seq_len", "sequence_length"),
    ]
    for problem, (line_number, code, *values) in zip(get_problems(invalid_yaml), expected, strict=True):
        assert problem.place.endswith(f"plan.yaml:{line_number}")
        assert_problem(problem, code, *values)


@pytest.mark.parametrize(
    ("text", "code", "values"),
    [
        ("", "not_a_scenario", ["plan.yaml:1:"]),
        ("- 1\n", "not_a_scenario", ["plan.yaml:1:"]),
        (VALID_YAML + "mfu: 50%\n", "duplicate_key", ["plan.yaml:10:", "mfu", "plan.yaml:4"]),
        (VALID_YAML.replace("    tokens", "\ttokens"), "invalid_syntax", ["plan.yaml:8:", TAB_ADVICE]),
        (VALID_YAML.replace("goodput: 90%\n", ""), "missing_value", ["goodput"]),
        (VALID_YAML.replace("  - name", "    name"), "expected_list", ["plan.yaml:6:", "phases"]),
        (VALID_YAML + "  -\n", "expected_mapping", ["phases.1"]),
        (VALID_YAML + "    include: no\n", "no_phases", ["plan.yaml:6:"]),
        (
            VALID_YAML + "    mfu: 30%\n    tokens_per_gpu_second: 9000\n",
            "conflicting_values",
            ["phases.0.mfu", "tokens_per_gpu_second"],
        ),
        (VALID_YAML + "actuals: 15%\n", "expected_mapping", ["actuals", "{date: …}", "{tokens_done: …}"]),
        (
            VALID_YAML + "price: {per_gpu_hour: 2,50}\n",
            "invalid_value",
            ["price.per_gpu_hour", "2,50", SEPARATOR_ADVICE],
        ),
        (VALID_YAML.replace("gpus: 512", "gpus: 8, 512"), "unknown_key", ["hardware.512"]),
        (
            VALID_YAML.replace("gpus: 512", "gpus: 512, note: rented, monthly"),
            "unknown_key",
            ["hardware.monthly", QUOTE_ADVICE],
        ),
        (VALID_YAML + "budget: 1M\n", "unknown_key", ["plan.yaml:10:", "limits.budget"]),
        ('{"model_type": "llama"}', "unsupported_file", ["model: {config: FILE}"]),
        (VALID_YAML + "limits: {budget: 1M}\n", "missing_value", ["price.per_gpu_hour"]),
        (VALID_YAML + "---\n" + VALID_YAML, "invalid_syntax", ["plan.yaml:10:"]),
        (VALID_YAML + "x: " + "[" * 5000 + "]" * 5000, "parser_limit_exceeded", ["plan.yaml: "]),
        (VALID_YAML + "x: &x [*x]\n", "limit_exceeded", ["plan.yaml:10:", "50,000", "12"]),
        (
            VALID_YAML + "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "limit_exceeded",
            ["50,000", "12"],
        ),
        (VALID_YAML + "#" * 1_000_000, "limit_exceeded", ["1 MB"]),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "values",
)
@pytest.mark.slow
def test_invalid_file_is_rejected_with_code_and_values(text, code, values):
    problem = get_problems(text)[0]
    assert problem.code == code
    assert [value for value in values if value not in str(problem)] == []


def test_cp1252_file_reports_invalid_encoding(working_directory):
    (working_directory / "plan.yaml").write_bytes(VALID_YAML.encode("cp1252"))
    with pytest.raises(ledger.InputError) as error:
        ledger.load("plan.yaml")
    (problem,) = error.value.problems
    assert problem.place == "plan.yaml"
    assert_problem(problem, "invalid_encoding", "UTF-8")


@pytest.mark.parametrize(("key", "max_entry_count"), [("cases", 20), ("stages", 50), ("models", 200)])
def test_list_over_max_entry_count_is_rejected(key, max_entry_count):
    (problem,) = get_problems(SIMPLE_SCENARIO | {key: [{"name": "a"}] * (max_entry_count + 1)})
    assert_problem(problem, "limit_exceeded", key, str(max_entry_count + 1), str(max_entry_count))


@pytest.mark.parametrize("key", ["phases", "overheads"])
@pytest.mark.slow
def test_list_accepts_at_most_200_entries(key):
    entry = {"phases": {"tokens": "10B", "sequence_length": 4096}, "overheads": {"kind": "other", "share": "1%"}}[key]
    total_key = {"phases": "training_hours", "overheads": "overhead_hours"}[key]
    assert load_plan(SIMPLE_SCENARIO | {key: [entry] * 200}).totals[total_key] == pytest.approx(
        71_873 * (1 + (key != "phases")), abs=2
    )
    (problem,) = get_problems(SIMPLE_SCENARIO | {key: [entry] * 201})
    assert_problem(problem, "limit_exceeded", key, "201", "200")


def test_names_are_not_coerced_to_booleans_or_numbers():
    phases = "".join(f"  - {{name: {name}, tokens: 1T, sequence_length: 4k}}\n" for name in ("no", "1e3", "007"))
    assert list(load_plan(VALID_YAML + phases).phases["name"]) == ["Main", "no", "1e3", "007"]


def test_explicit_keys_override_preset_or_config(working_directory):
    config = {"model_type": "llama", "hidden_size": 4096, "num_attention_heads": 32, "intermediate_size": 11008}
    (working_directory / "sub").mkdir()
    (working_directory / "sub/config.json").write_text(
        json.dumps(config | {"num_hidden_layers": 2, "vocab_size": 32000})
    )
    (working_directory / "sub/plan.yaml").write_text(
        json.dumps(SIMPLE_SCENARIO | {"model": {"config": "config.json", "layers": 32}})
    )
    assert ledger.load("sub/plan.yaml").totals["training_hours"] == EXPECTED_HOURS
    halved = load_plan(SIMPLE_SCENARIO | {"model": {"preset": "Llama 2 7B", "layers": 16}})
    assert halved.totals["flops"] == load_plan(SIMPLE_SCENARIO | {"model": LLAMA_7B | {"layers": 16}}).totals["flops"]


def test_layer_override_scales_expert_layers_or_requires_their_count():
    parameter_counts = [
        load_plan(SIMPLE_SCENARIO, {"model": "mixtral-8x7b", "model.layers": layer_count}).results["parameters"]
        for layer_count in (32, 64)
    ]
    assert parameter_counts[1] / parameter_counts[0] == pytest.approx(2, rel=0.005)
    (problem,) = get_problems(SIMPLE_SCENARIO, {"model": "deepseek-v3", "model.layers": 70})
    assert_problem(problem, "missing_value", "model.experts.layers")


def test_overrides_address_shorthands_and_list_entries_by_index_or_name():
    plan = load_plan(SIMPLE_SCENARIO, {"mfu.base": "20%", "phases.main.tokens": "1T", "phases.0.gpus": 64})
    assert (plan.totals["training_hours"], plan.phases["gpus"][0]) == (EXPECTED_HOURS, 64)
    (index_problem,) = get_problems(SIMPLE_SCENARIO, {"phases.5.tokens": "1T"})
    (key_problem,) = get_problems(SIMPLE_SCENARIO, {"mfu.bsae": 0.3})
    assert (index_problem.place, key_problem.place) == ("--set phases.5.tokens", "--set mfu.bsae")
    assert_problem(index_problem, "unknown_list_entry", "phases", "1", "5")
    assert_problem(key_problem, "unknown_key", "mfu.bsae", "base")
    assert "high" not in key_problem.message  # the closest key is suggested, not every key


def test_overrides_accept_dates_and_numpy_numbers():
    totals = load_plan(SIMPLE_SCENARIO, {"start": date(2027, 4, 1), "hardware.gpus": np.int64(256)}).totals
    assert totals["end_date"] == "2027-04-12"  # 71,873 hours on 256 GPUs are 11.7 days


def test_accelerator_override_warns_of_stated_hardware_mismatch():
    assert "stated_hardware_mismatch" in get_codes(
        load_plan(EXAMPLE_SCENARIO, {"hardware.accelerator": "b200"}), "warning"
    )
    assert not get_codes(load_plan(EXAMPLE_SCENARIO, {"hardware.accelerator": "H100"}), "warning")


_KEYS = [
    *("model", "model.layers", "model.heads", "model.experts", "model.preset", "model.config", "model.local_attention"),
    *("hardware", "hardware.gpus", "hardware.accelerator", "mfu", "mfu.low", "goodput.base", "attention", "name"),
    *("phases", "phases.0", "phases.1.mfu", "phases.2.tokens", "overheads.0", "overheads.2.hours", "contingency"),
    *("start", "price", "price.currency", "limits.budget", "limits.phase", "costs", "actuals.tokens_done"),
]
_SCALARS = st.sampled_from(
    [None, True, 0, -1, 1, 0.5, 1e30, 1e9, "", "x", "8k", "50%", "2027-01-01", "deepseek-v3", "\0"]
)
_ARBITRARY_VALUES = (
    _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.sampled_from(["base", "layers", "name"]), _SCALARS)
)


@settings(max_examples=120)
@given(st.dictionaries(st.sampled_from(_KEYS), _ARBITRARY_VALUES, min_size=1, max_size=3))
@pytest.mark.slow
def test_arbitrary_overrides_return_plan_or_located_problems(changes):
    try:
        totals = load_plan(EXAMPLE_SCENARIO, changes).totals
    except ledger.InputError as error:
        assert error.problems and all(place and message and code for place, message, code in error.problems)
    else:
        assert totals["status"] != "CHECK INPUTS" and totals["request_hours"] >= totals["training_hours"] > 0
