"""MFU calculated from published speeds, compared with the MFU that their authors state."""

import csv
from pathlib import Path

import pytest
from pytest import approx

import ledger

SOURCES = {
    "llm-foundry": "mosaicml/llm-foundry@8c8dd48, scripts/train/benchmarking/README.md",
    "dgxc": "NVIDIA/dgxc-benchmarking@v25.01, the READMEs of llama3.1 and nemo_megatron",
    "torchtitan": "pytorch/torchtitan@b5bcd76, benchmarks/llama3_h100_202412_torchtitan.md",
    "tinyllama": "jzhang38/TinyLlama@bf12224, README.md",
    # These values come from secondary copies of the papers, or notes on them.
    "palm": "arXiv 2204.02311",
    "megascale": "arXiv 2402.15627",
    "nemotron": "arXiv 2406.11704",
    "deepseek": "arXiv 2505.09343",
    "olmo": "arXiv 2512.13961",
}
# Relative tolerances. A "loose" row has a rounded value, or does not state its FLOP convention.
TOLERANCES = {"close": 0.005, "loose": 0.025}
ROWS = list(csv.DictReader((Path(__file__).parent / "data/throughput.csv").read_text().splitlines()))


def make_gpt_shape(layers, width, heads, vocab, **overrides):
    """Return a model shape with an ungated MLP of 4 × `width`, and `overrides`."""
    dimensions = {"layers": layers, "width": width, "heads": heads, "vocab": vocab, "ffn_width": 4 * width}
    return dimensions | {"gated_mlp": False} | overrides


MODELS = {
    "mpt-1b": make_gpt_shape(24, 2048, 16, 50368),
    "mpt-3b": make_gpt_shape(32, 2560, 20, 50368),
    "mpt-7b": make_gpt_shape(32, 4096, 32, 50368),
    "mpt-13b": make_gpt_shape(40, 5120, 40, 50368),
    "mpt-30b": make_gpt_shape(48, 7168, 56, 50368),
    "mpt-70b": make_gpt_shape(80, 8192, 64, 50368),
    "gpt-3-175b-nemo": make_gpt_shape(96, 12288, 96, 51200),
    "gpt-175b-megascale": make_gpt_shape(96, 12288, 128, 64000),
    "palm-540b": make_gpt_shape(118, 18432, 48, 256000, kv_heads=1, head_dim=256, gated_mlp=True),
    "mt-nlg-530b": make_gpt_shape(105, 20480, 128, 51200),  # the vocabulary is assumed; it is 0.2% of the weights
    "nemotron4-340b": make_gpt_shape(96, 18432, 96, 256000, kv_heads=8),
    "olmo3-7b": make_gpt_shape(32, 4096, 32, 100352, ffn_width=11008, gated_mlp=True),  # without its windows
    "tinyllama-1.1b": make_gpt_shape(22, 2048, 32, 32000, kv_heads=4, ffn_width=5632, gated_mlp=True),
    "deepseek-v3": {"preset": "deepseek-v3", "mtp_layers": 0},
}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: "-".join(list(row.values())[:7]))
def test_calculated_mfu_matches_published_mfu(row):
    model, length = MODELS.get(row["model"], row["model"]), int(row["sequence_length"])
    result = ledger.estimate(
        model=model,
        **{key: row[key] for key in ("sequence_length", "accelerator", "attention", "gpus")},
        precision=row["peak"],
        tokens="1T",
        tokens_per_step=row["tokens_per_second"] or int(row["sequences_per_step"]) * length,
        step_time=row["step_seconds"] or 1,
    )
    mfu, tolerance = result["mfu"], TOLERANCES[row["match"]]
    if row["source"] == "llm-foundry":
        # llm-foundry also counts 6 FLOPs per position embedding weight: up to 1.1% at 64k.
        mfu, tolerance = mfu * (1 + 6 * length * model["width"] / result["flops_per_token"]), 0.001
    assert 100 * mfu == approx(float(row["stated_mfu"]), rel=tolerance), SOURCES[row["source"]]
