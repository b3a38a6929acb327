"""Parameter and FLOP counts, compared with PyTorch's FLOP counter and with explicit attention masks."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

import ledger
from tests.support import ROOT, SIMPLE_SCENARIO, load_plan

PYTORCH_COUNTS = json.loads((ROOT / "tests/catalog/counted.json").read_bytes())["cases"]


def run_estimate(model, sequence_length, **options):
    return ledger.estimate(model=model, tokens="1B", sequence_length=sequence_length, **options)


@pytest.mark.parametrize("name", PYTORCH_COUNTS)
def test_config_counts_match_pytorch(tmp_path, name):
    case, path = PYTORCH_COUNTS[name], tmp_path / "config.json"
    path.write_text(json.dumps(case["config"]))
    # The PyTorch model classes do not build multi-token-prediction layers.
    result = run_estimate({"config": str(path), "mtp_layers": 0}, case["sequence_length"])
    assert result["model"]["parameters"] == approx(case["parameters"], rel=0.001)
    assert result["flops_per_token"] == case["flops_per_token"] - 6 * case["unmodelled_weights"]


# PyTorch's count, with each layer's mask applied. It includes the diagonal, which the formula halves.
CAUSAL_CASES = [
    ("deepseek-v3", 32768, 465_373_519_872),
    ("glm-4.5-air", 32768, 187_949_629_440),
    ("gemma-3-1b", 512, 6_080_458_752),
    ("gemma-3-1b", 32768, 6_941_173_824),
    ("llama-4-scout", 4096, 102_868_746_240),
    ("llama-4-scout", 32768, 117_968_240_640),
]


@pytest.mark.parametrize(("preset", "length", "expected_flops"), CAUSAL_CASES)
def test_causal_flops_of_presets_match_pytorch(preset, length, expected_flops):
    result = run_estimate({"preset": preset, "mtp_layers": 0}, length, attention="causal")
    assert result["flops_per_token"] == approx(expected_flops, rel=2e-4)


MTP_CASES = [
    ("deepseek-v3", 4096, 10_695_081_984),
    ("deepseek-v3", 32768, 17_741_512_704),
    ("glm-4.5-air", 512, 5_593_104_384),
]


@pytest.mark.parametrize(("preset", "length", "flops_per_layer"), MTP_CASES)
def test_multi_token_prediction_adds_flops_and_no_parameters(preset, length, flops_per_layer):
    baseline, *mtp_results = (run_estimate({"preset": preset, "mtp_layers": layers}, length) for layers in range(3))
    assert [result["flops_per_token"] - baseline["flops_per_token"] for result in mtp_results] == [
        flops_per_layer,
        2 * flops_per_layer,
    ]
    assert all(result["model"] == baseline["model"] for result in mtp_results)


SMALL_MODEL = {"layers": 5, "width": 256, "heads": 4, "kv_heads": 2, "head_dim": 48, "ffn_width": 512, "vocab": 1000}
FLOPS_PER_KEY = 3 * 2 * 2 * 4 * 48  # forward and backward, scores and values, multiply and add, in every head


def compute_attention_flops(model, sequence_length, **options):
    """Return the causal attention FLOPs per token of `model` at `sequence_length`."""
    with_attention, without_attention = (
        run_estimate(model, sequence_length, attention=kind, **options) for kind in ("causal", "none")
    )
    return with_attention["flops_per_token"] - without_attention["flops_per_token"]


def compute_mean_key_count(document_lengths, kind=None, window=0):
    """Return the mean number of keys per query in the causal mask of documents packed with `document_lengths`.

    `kind` is "sliding", "chunked" or None, and `window` is in tokens. Cells on a diagonal edge count half, which gives
    the mask's continuous area.
    """
    position = np.concatenate([np.arange(length) for length in document_lengths])
    document_index = np.repeat(np.arange(len(document_lengths)), document_lengths)
    distance = position[:, None] - position
    mask = (document_index[:, None] == document_index) * ((distance > 0) + 0.5 * (distance == 0))
    if kind == "sliding":
        mask *= (distance < window) + 0.5 * (distance == window)
    if kind == "chunked":
        mask *= position[:, None] // window == position // window
    return mask.sum() / len(position)


@settings(max_examples=25)
@given(st.integers(16, 300), st.sampled_from(["sliding", "chunked"]), st.integers(1, 200), st.integers(1, 5))
@example(250, "chunked", 100, 3)
@example(250, "sliding", 100, 3)
def test_local_attention_flops_match_mask(length, kind, window, layers):
    model = SMALL_MODEL | {"local_attention": {"kind": kind, "window": window, "layers": layers}}
    key_count = layers * compute_mean_key_count([length], kind, window) + (5 - layers) * compute_mean_key_count(
        [length]
    )
    assert compute_attention_flops(model, length) == approx(FLOPS_PER_KEY * key_count)


@pytest.mark.parametrize("document_lengths", [[64] * 4, [10, 10, 30, 50, 100], [200]])
def test_packed_document_flops_match_mask(document_lengths):
    weighted_mean = sum(length**2 for length in document_lengths) // sum(document_lengths)
    actual_flops = compute_attention_flops(SMALL_MODEL, sum(document_lengths), document_length=weighted_mean)
    assert actual_flops == approx(FLOPS_PER_KEY * 5 * compute_mean_key_count(document_lengths))


@pytest.mark.parametrize("kind", ["sliding", "chunked"])
def test_window_applies_within_packed_documents_and_mtp_layer_is_global(kind):
    model = SMALL_MODEL | {"mtp_layers": 1, "local_attention": {"kind": kind, "window": 30}}
    key_count = 5 * compute_mean_key_count([80] * 3, kind, 30) + compute_mean_key_count([80] * 3)
    assert compute_attention_flops(model, 240, document_length=80) == approx(FLOPS_PER_KEY * key_count)


def test_document_length_above_sequence_length_has_no_effect():
    assert compute_attention_flops(SMALL_MODEL, 128, document_length=999) == compute_attention_flops(SMALL_MODEL, 128)


@pytest.mark.parametrize(("length", "key_count"), [(256, 3 * 100 + 2 * 256), (64, 5 * 64)])
def test_full_convention_counts_entire_window(length, key_count):
    result = run_estimate(SMALL_MODEL | {"local_attention": {"window": 100, "layers": 3}}, length)
    assert result["flops_per_token"] == 6 * result["model"]["matmul_parameters"] + FLOPS_PER_KEY * key_count


def test_parameter_count_model_uses_active_parameters_layers_and_width():
    model = {"parameters": "100B", "active_parameters": "10B", "layers": 40, "width": 5000}
    results = load_plan(SIMPLE_SCENARIO | {"model": model}).to_dict()
    assert results["phases"][0]["flops_per_token"] == 6e10 + 12 * 40 * 5000 * 4096
    assert (results["model"]["parameters"], results["totals"]["flops_6nd"]) == (1e11, approx(6e10 * 2e12))
