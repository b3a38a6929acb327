"""Tokens per parameter, compared with the Chinchilla ratio."""

from pytest import approx

from tests.model.oracle import ROUND_SCENARIO
from tests.support import SIMPLE_SCENARIO, load_plan


def test_chinchilla_totals_for_7b_model_on_2t_tokens():
    totals = load_plan(SIMPLE_SCENARIO).totals
    assert totals["chinchilla_tokens"] == approx(132e9, abs=0.5e9)
    assert [totals["tokens_per_parameter"], totals["chinchilla_multiple"]] == approx([302.7, 15.135], rel=1e-3)


def test_chinchilla_totals_use_included_phases_and_configured_ratio():
    phases = [
        {"tokens": "150B", "sequence_length": 4096, "include": is_included} for is_included in (True, False, True)
    ]
    overrides = {"phases": phases, "overheads": [{"share": 0.5}], "settings": {"chinchilla_ratio": 30}}
    totals = load_plan(ROUND_SCENARIO | overrides).totals
    assert [totals[key] for key in ("tokens_per_parameter", "chinchilla_tokens", "chinchilla_multiple")] == [
        60,
        150e9,
        2,
    ]


def test_compute_optimal_size_for_gopher_flops_is_chinchilla():
    results = load_plan(SIMPLE_SCENARIO | {"model": {"parameters": "280B"}}, {"phases.0.tokens": "350B"}).results
    assert [results["optimal_parameters"], results["optimal_tokens"]] == approx([70e9, 1.4e12])


def test_moe_model_reports_active_and_total_ratios_without_verdict():
    results = load_plan(SIMPLE_SCENARIO | {"model": {"parameters": "100B", "active_parameters": "10B"}}).results
    assert [results["tokens_per_parameter"], results["tokens_per_total_parameter"]] == [200, 20]
    assert "neither" in results["chinchilla_verdict"]
