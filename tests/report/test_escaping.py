"""HTML and template escaping of user-supplied text on both pages."""

import ledger
from tests.report.pages import Page, render_comparison_page, render_plan_page
from tests.support import EXAMPLE_SCENARIO, load_plan

MARKUP = """<u x="1">'&amp;{{7*7}}{gpus}"""
TEXT_KEYS = (
    *("name", "purpose", "author", "note", "model.name", "hardware.source", "price.currency", "allocation.unit"),
    *("phases.0.name", "phases.0.note", "overheads.0.name", "overheads.0.source", "costs.0.name", "actuals.note"),
)
FULL_SCENARIO = EXAMPLE_SCENARIO | {
    "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 8},
    "costs": [{"name": "Storage", "amount": 5000}],
    "limits": {"budget": "1M"},
    "actuals": {"tokens_done": "1T", "gpu_hours": 50_000},
}


def get_tag_structure(page):
    return [(tag, sorted(attributes)) for tag, attributes in page.tags]


def render_pages_with_text(text):
    plan = load_plan(FULL_SCENARIO, dict.fromkeys(TEXT_KEYS, text))
    old_plan = load_plan(FULL_SCENARIO, dict.fromkeys(TEXT_KEYS, text) | {"phases.0.tokens": "3T"})
    return Page(render_plan_page(plan)), Page(render_comparison_page(ledger.compare(old_plan, plan)))


def test_markup_in_user_text_is_escaped():
    for markup_page, plain_page in zip(render_pages_with_text(MARKUP), render_pages_with_text("zebra"), strict=True):
        assert get_tag_structure(markup_page) == get_tag_structure(plain_page)
        assert markup_page.text == plain_page.text.replace("zebra", MARKUP)
        assert markup_page.alt_texts == [text.replace("zebra", MARKUP) for text in plain_page.alt_texts]
        assert MARKUP in markup_page.text
        assert any(MARKUP in text for text in markup_page.alt_texts)
