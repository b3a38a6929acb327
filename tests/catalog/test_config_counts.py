"""Compares shapes read from configs with the counts of the models that transformers builds in PyTorch."""

import json
from pathlib import Path

import pytest

import ledger
from ledger.catalog.families import FAMILIES, WRAPPERS
from ledger.catalog.huggingface import read_model_shape
from tests.catalog.oracle import count_weights_and_flops

SHAPE_COUNTS = json.loads(Path(__file__).with_name("counted.json").read_bytes())
PARTS_COUNTS = json.loads(Path(__file__).with_name("counted_parts.json").read_bytes())


@pytest.fixture
def read_shape(tmp_path):
    def read_shape(config):
        path = tmp_path / "config.json"
        path.write_text(json.dumps(config))
        return read_model_shape(path)

    return read_shape


@pytest.mark.parametrize("name", SHAPE_COUNTS["cases"])
def test_small_config_matches_pytorch(read_shape, name):
    case = SHAPE_COUNTS["cases"][name]
    shape = read_shape(case["config"])
    weights, flops = count_weights_and_flops(shape, case["sequence_length"])
    assert weights == case["matrix_parameters"] - case["unmodelled_weights"]
    assert flops == case["flops_per_token"] - 6 * case["unmodelled_weights"]
    assert shape.get("local_attention") == case["local_attention"]


@pytest.mark.parametrize("model_type", SHAPE_COUNTS["defaults"])
def test_missing_keys_use_family_defaults(read_shape, model_type):
    case = SHAPE_COUNTS["defaults"][model_type]
    shape = read_shape(
        {"vocab_size": FAMILIES[model_type].vocab} | case["config"]
    )  # a config must have at least one size key
    assert count_weights_and_flops(shape, 1)[0] == case["matrix_parameters"] - case["unmodelled_weights"]
    assert shape["heads"] == case["heads"]
    assert shape.get("experts", {}).get("active") == case["active_experts"]
    assert shape.get("local_attention", {}).get("window") == case["window"]


def estimate_and_assert_weights(shape, case):
    """Return the estimate for `shape`, after asserting that its weight counts equal those of `case`."""
    estimate = ledger.estimate(
        model=shape, tokens="1B", sequence_length=PARTS_COUNTS["about"]["length"], attention="causal"
    )
    norms = (2 * shape["layers"] + 1) * shape["width"]
    assert estimate["model"]["parameters"] - norms == case["matrix_weights"]
    assert estimate["model"]["matmul_parameters"] == case["active_weights"]
    return estimate


@pytest.mark.parametrize("name", PARTS_COUNTS["cases"])
def test_small_config_with_parts_matches_pytorch(read_shape, name):
    case = PARTS_COUNTS["cases"][name]
    estimate = estimate_and_assert_weights(read_shape(case["config"]), case)
    assert estimate["scan_flops_per_token"] == case["scan_flops"]
    assert estimate["indexer_flops_per_token"] == pytest.approx(case["indexer_flops"])
    mixing_flops = case["attention_flops"] + case["scan_flops"] + case["indexer_flops"]
    assert estimate["flops_per_token"] == pytest.approx(6 * case["active_weights"] + mixing_flops, rel=1e-12)


@pytest.mark.parametrize("model_type", PARTS_COUNTS["defaults"])
def test_missing_keys_use_defaults_of_family_with_parts(read_shape, model_type):
    case = PARTS_COUNTS["defaults"][model_type]
    estimate_and_assert_weights(read_shape(case["config"]), case)


def test_every_family_has_reference_counts_and_defaults():
    cases = [*SHAPE_COUNTS["cases"].values(), *PARTS_COUNTS["cases"].values()]
    assert {case["config"]["model_type"] for case in cases} == {*FAMILIES, *WRAPPERS}
    assert {*SHAPE_COUNTS["defaults"], *PARTS_COUNTS["defaults"]} == {*FAMILIES}


def test_derivable_head_sizes_are_omitted(read_shape):
    assert read_shape({"model_type": "llama", "head_dim": 128, "num_key_value_heads": 32}) == {
        "layers": 32,
        "width": 4096,
        "heads": 32,
        "ffn_width": 11008,
        "vocab": 32000,
        "gated_mlp": True,
        "tied_embeddings": False,
    }


def test_family_default_head_dim_is_kept_when_equal_to_width_over_heads(read_shape):
    assert read_shape({"model_type": "qwen3", "hidden_size": 4096, "num_attention_heads": 32})["head_dim"] == 128


@pytest.mark.parametrize("model_type", ["deepseek_v3", "glm4_moe"])
def test_mtp_layers_require_an_explicit_key(read_shape, model_type):
    assert read_shape({"model_type": model_type, "num_nextn_predict_layers": 2})["mtp_layers"] == 2
    assert "mtp_layers" not in read_shape({"model_type": model_type, "vocab_size": 1000})


def test_latent_attention_ignores_head_dim_and_kv_heads(read_shape):
    shape = read_shape({"model_type": "deepseek_v3", "vocab_size": 1000, "num_key_value_heads": 8, "head_dim": 64})
    assert shape["head_dim"] == 192
    assert "kv_heads" not in shape
