"""Check the tables of published runs in docs/validation.md against the calculated GPU-hours."""

import pytest

import ledger
from tests.support import ROOT, load_plan


def make_bundled_estimator(scenario_name, phase_slice):
    """Return a function that sums the ideal GPU-hours of `phase_slice` in the bundled scenario `scenario_name`."""
    return lambda: ledger.load(ROOT / f"scenarios/{scenario_name}.yaml").phases.compute_hours[phase_slice].sum()


def make_single_phase_estimator(model, accelerator, tokens, sequence_length, **speed_inputs):
    """Return a function that computes the ideal GPU-hours of one phase with `speed_inputs`."""
    scenario = {"model": model, "hardware": {"accelerator": accelerator, "gpus": 1024}, "mfu": "40%", "goodput": "90%"}
    return lambda: load_plan(
        scenario | {"phases": [{"tokens": tokens, "sequence_length": sequence_length} | speed_inputs]}
    ).totals["compute_hours"]


PALM = {"layers": 118, "width": 18432, "heads": 48, "kv_heads": 1, "head_dim": 256, "ffn_width": 73728, "vocab": 256000}
# (reported GPU-hours, estimator of ideal GPU-hours). docs/validation.md cites the sources.
PUBLISHED_RUNS = {
    "Llama 3.1 405B": (30_840_000, make_bundled_estimator("llama-3.1-405b", slice(0, 3))),
    "DeepSeek-V3, context extension": (119_000, make_bundled_estimator("deepseek-v3", slice(1, 3))),
    "SmolLM3 3B, stages 1 to 3": (276_480, make_bundled_estimator("smollm3", slice(0, 3))),
    "BLOOM 176B": (
        1_082_990,
        make_single_phase_estimator({"parameters": "176B"}, "a100-sxm-80", "366B", 2048, tokens_per_gpu_second=103.8),
    ),
    "Olmo 3 32B, stage 1": (
        976_896,
        make_single_phase_estimator({"parameters": "32B"}, "h100-sxm", "5.5T", 8192, tokens_per_gpu_second=1960),
    ),
    "PaLM 540B": (8_404_992, make_single_phase_estimator(PALM, "tpu-v4", "780B", 2048, mfu="46.2%")),
}


@pytest.mark.parametrize("name", PUBLISHED_RUNS)
def test_documented_run_hours_match_estimate(name):
    reported_hours, estimate_hours = PUBLISHED_RUNS[name]
    ideal_hours = estimate_hours()
    cells = [
        f"{round(estimated_hours, -3):,.0f} | {estimated_hours / reported_hours - 1:+.0%}"
        for estimated_hours in (ideal_hours, ideal_hours / 0.9)
    ]
    row = f"| {name} | {reported_hours:,} | {' | '.join(cells)} |".replace("| -", "| −")
    assert row in (ROOT / "docs/validation.md").read_text(encoding="utf-8").splitlines()


# GPUs × hours, from section 2.4 of the Olmo 3 report.
OLMO_REPORTED_HOURS = [976_896, 1024 * 36, 1024 * 24, 4 * 256 * 36, 64 * 18, 224 * 5 * 24, 224 * 21 * 24]


def test_documented_olmo_3_phase_hours_match_estimate():
    page = (ROOT / "docs/validation.md").read_text(encoding="utf-8").replace("−", "-")
    phases = ledger.load(ROOT / "scenarios/olmo-3-32b.yaml").phases
    for name, estimated_hours, reported_hours in zip(phases.name, phases.gpu_hours, OLMO_REPORTED_HOURS, strict=True):
        assert (
            f"| {name} | {reported_hours:,} | {estimated_hours:,.0f} | {estimated_hours / reported_hours - 1:+.0%} |"
            in page
        )
