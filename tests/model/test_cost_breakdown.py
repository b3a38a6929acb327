"""The cost breakdown from training to the request: overheads and contingency."""

import pytest
from pytest import approx

from tests.model.diagnostics import has_diagnostic
from tests.model.oracle import ROUND_SCENARIO, make_phase
from tests.support import SIMPLE_SCENARIO, load_plan

MFU_RANGE = {"mfu": {"low": 0.2, "base": 0.3, "high": 0.32}}
DEFAULT_CONTINGENCY_SCENARIO = {key: value for key, value in ROUND_SCENARIO.items() if key != "contingency"}


def test_only_contingency_compounds():
    overheads = [
        {"kind": "ablation", "share": 0.5},
        {"kind": "other", "share": 0.25},
        {"kind": "evaluation", "runs": 10, "gpus": 8, "hours": 50},
        {"kind": "other", "share": 0.9, "include": False},
    ]
    phases = [make_phase("Main", 30), make_phase("Dropped", 30, include=False)]
    totals = load_plan(
        ROUND_SCENARIO | {"phases": phases, "overheads": overheads, "contingency": {"share": 0.1}}
    ).totals
    breakdown_hours = [
        totals[f"{row_name}_hours"] for row_name in ("training", "overhead", "subtotal", "contingency", "request")
    ]
    assert breakdown_hours == approx([72_000, 58_000, 130_000, 13_000, 143_000])


def test_token_overhead_uses_main_model_or_6nd():
    lines = [{"runs": 3, "tokens": "2T", "sequence_length": 4096}, {"runs": 2, "tokens": "1T", "parameters": "1B"}]
    overheads = load_plan(SIMPLE_SCENARIO | {"overheads": lines}).overheads
    assert list(overheads.gpu_hours) == approx([3 * 71_873, 1.2e22 / (989.5e12 * 0.4 * 3600 * 0.9)], rel=1e-5)
    assert ["6ND" in basis for basis in overheads.basis] == [False, True]


def test_default_contingency_is_p80_with_ranges():
    plan = load_plan(DEFAULT_CONTINGENCY_SCENARIO | MFU_RANGE)
    assert plan.totals["request_hours"] == approx(plan.totals["p80_hours"])
    assert plan.totals["request_hours"] > plan.totals["p50_hours"] > 72_000


def test_range_on_single_phase_enables_p80_default():
    totals = load_plan(DEFAULT_CONTINGENCY_SCENARIO | {"phases": [make_phase("Main", 30, **MFU_RANGE)]}).totals
    assert totals["request_hours"] == approx(load_plan(DEFAULT_CONTINGENCY_SCENARIO | MFU_RANGE).totals["p80_hours"])


def test_default_contingency_is_15_percent_without_ranges():
    assert load_plan(DEFAULT_CONTINGENCY_SCENARIO).totals["contingency_hours"] == approx(10_800)


@pytest.mark.parametrize(
    ("scenario", "expects_diagnostic"),
    [(DEFAULT_CONTINGENCY_SCENARIO, True), (DEFAULT_CONTINGENCY_SCENARIO | MFU_RANGE, True), (ROUND_SCENARIO, False)],
)
def test_default_contingency_is_reported_as_diagnostic(scenario, expects_diagnostic):
    assert has_diagnostic(load_plan(scenario), "default_contingency") == expects_diagnostic


def test_confidence_without_ranges_adds_no_contingency():
    totals = load_plan(ROUND_SCENARIO | {"contingency": {"confidence": 0.95}}).totals
    assert [totals["request_hours"], totals["p50_hours"], totals["p80_hours"]] == approx([72_000] * 3)


def test_contingency_is_never_negative():
    totals = load_plan(
        ROUND_SCENARIO | {"mfu": {"low": 0.29, "base": 0.3, "high": 0.5}, "contingency": {"confidence": 0.5}}
    ).totals
    assert totals["p50_hours"] < 72_000
    assert totals["contingency_hours"] == 0
