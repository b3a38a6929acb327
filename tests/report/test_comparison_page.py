"""The comparison page. Expected values are derived manually from a base of 71,873 GPU-hours."""

import ledger
from tests.report.pages import Page, render_comparison_page
from tests.support import SIMPLE_SCENARIO, load_plan

NO_CONTINGENCY_SCENARIO = SIMPLE_SCENARIO | {"contingency": {"share": 0}}


def parse_comparison_page(scenario, changes):
    return Page(render_comparison_page(ledger.compare(load_plan(scenario), load_plan(scenario, changes))))


def test_bridge_steps_show_gpu_hours_and_cost():
    page = parse_comparison_page(
        NO_CONTINGENCY_SCENARIO | {"price": {"per_gpu_hour": 2}}, {"phases.0.tokens": "4T", "price.per_gpu_hour": 0.5}
    )
    steps = page.get_table("Step by step")
    assert steps["1. Scope"] == ["+71,873", "+143,747"]
    assert steps["7. Price"] == ["0", "−215,620"]
    assert steps["New request"] == ["143,747", "71,873"]
    assert "rises by about 71,900 GPU-hours, to 144,000. Its cost falls by about USD 71,900" in page.text
    assert "Scope, Model, MFU, Goodput, Hardware, Overheads, Price, Contingency" in page.text
    assert ["Main: Tokens", "Scope", "2 T", "4 T"] in page.tables[1]["rows"]
    assert page.alt_texts[1] == "In USD. Old request 144 k; Scope +144 k; Price −216 k; New request 71.9 k."


def test_unpriced_comparison_has_one_waterfall_and_no_cost():
    page = parse_comparison_page(NO_CONTINGENCY_SCENARIO, {"mfu": "50%"})
    assert page.get_table("Step by step")["3. MFU"] == ["−14,375"]
    assert len(page.alt_texts) == 1
    assert "USD" not in page.text
    assert "Cost" not in page.text


def test_identical_plans_report_no_change():
    text = parse_comparison_page(NO_CONTINGENCY_SCENARIO, None).text
    assert "The request stays at about 71,900 GPU-hours." in text
    assert "No input that moves the request has changed." in text
    assert "Largest step" not in text
