"""Content of the plan page. Expected values come from the specification's worked example or are derived manually."""

import re

import openpyxl
import pytest

import ledger
from tests.report.pages import (
    HUGE_SCENARIO,
    THIRTY_PHASE_SCENARIO,
    TINY_SCENARIO,
    Page,
    build_starter_forecast,
    copy_without_keys,
    parse_amount,
    render_plan_page,
)
from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO, get_message, load_plan


def parse_plan_page(scenario, changes=None):
    return Page(render_plan_page(load_plan(scenario, changes)))


@pytest.fixture(scope="module")
def example():
    return parse_plan_page(
        EXAMPLE_SCENARIO | {"speed_achieved": {"low": 33 / 40, "high": 43 / 40}}
    )  # same range as the MFU


def test_first_screen_shows_request_range_end_date_and_risk(example):
    first_screen = example.text.partition("From training to the request")[0]
    for expected in ("about 322,000 GPU-hours", "251,000 to 402,000", "27 Mar 2027", "Low MFU", "Status: OK"):
        assert expected in first_screen
    assert re.search(r"USD 96[67],000", first_screen)


def test_page_has_generator_meta_tag():
    assert '<meta name="generator" content="flops-ledger">' in render_plan_page(load_plan(SIMPLE_SCENARIO))


def test_breakdown_and_line_item_tables_match_worked_example(example):
    breakdown, lines = example.get_table("The request"), example.get_table("Line by line")
    assert breakdown["Subtotal"] == ["284,133", "88.2%", "852,399"]
    assert [lines[name][0] for name in ("Long context", "Data ablations", "Scaling ladder")] == [
        "25,041",
        "54,756",
        "4,594",
    ]


def test_outcomes_table_distinguishes_extreme_cases_from_percentiles(example):
    cases = example.get_table("From best to worst")
    assert parse_amount(cases["Optimistic"][0]) == pytest.approx(250_789.5, abs=1)
    assert cases["Pessimistic"] == ["401,668", "1,205,005", ""]
    assert parse_amount(cases["P50"][0]) == pytest.approx(302_000, rel=0.003)
    assert "Percentiles cover MFU and goodput only" in example.text
    assert "Optimistic and pessimistic are corners" in example.text


def test_mfu_goodput_table_marks_subtotals_above_request(example):
    table = example.get_table("Subtotal by MFU and goodput")
    # The long-context phase and its share of the ablations use a per-phase MFU: 31,301 hours at 88% goodput.
    assert parse_amount(table["33% (low)"][0].removeprefix("▲ ")) == pytest.approx(
        401_668 - 31_301 * 88 / 75 * 7 / 33, abs=1
    )
    assert table["40% (base)"][2] == "284,133"


def test_training_tables_match_published_model():
    page = parse_plan_page(SIMPLE_SCENARIO, {"recompute": "full"})
    assert page.get_table("FLOPs per token")["Main"][4:6] == ["46.085 G", "14.0%"]
    assert page.get_table("From tokens to FLOPs")["Main"][2:4] == ["9.217 × 10²²", "1,067"]
    assert page.get_table("From FLOPs to GPU-hours")["Main"][:5] == ["989.5", "40.0%", "64,686", "90.0%", "71,873"]
    # Attention is 14% of the full count: subtracting half of it gives 37.2%, and all of it 34.4%.
    assert page.get_table("The same speed")["Main"][1:] == ["40.0%", "37.2%", "34.4%", "53.3%"]
    assert [page.get_table("MFU bands")[mfu][0] for mfu in ("35%", "45%")] == ["73,927", "57,499"]


def test_page_shows_commitment_other_costs_and_allocation_unit():
    page = parse_plan_page(
        EXAMPLE_SCENARIO
        | {
            "commitment": {"gpus": 100, "per_gpu_hour": 2, "start": "2027-03-01", "end": "2027-03-10"},
            "costs": [{"name": "Storage", "amount": 5000}],
            "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 4},
        }
    )
    assert page.get_table("Use of the commitment")["Cost of the commitment"] == ["USD 48,000"]
    assert page.get_table("Other costs")["Storage"] == ["Spread", "5,000"]
    assert page.get_table("The request")["Subtotal"][:2] == ["284,133", "71,033"]
    assert page.get_table("By fiscal quarter")["Quarter"] == ["GPU-hours", "node-hours", "Cost (USD)"]


def test_limits_section_shows_affordable_tokens_and_required_gpus():
    # 71,873 GPU-hours and 15% more, in ten days, are 344.4 GPUs: 44 nodes of 8.
    page = parse_plan_page(
        SIMPLE_SCENARIO | {"start": "2027-03-01", "price": 1, "limits": {"budget": 41_400, "deadline": "2027-03-10"}}
    )
    assert "at least 352 GPUs" in page.text
    assert "at constant MFU" in page.text
    assert float(re.search(r"pays for up to ([\d.]+) T tokens", page.text)[1]) == pytest.approx(1, abs=0.003)
    text = parse_plan_page(HUGE_SCENARIO).text
    assert "Nothing fits the budget" in text
    assert "is out of reach" in text


@pytest.mark.parametrize(
    "scenario", [copy_without_keys(EXAMPLE_SCENARIO, "price"), TINY_SCENARIO], ids=["example", "tiny"]
)
def test_unpriced_plan_has_no_cost_terms(scenario):
    page = parse_plan_page(scenario)
    all_text = " ".join([page.text, *page.alt_texts])
    assert not re.findall(r"USD|\$|\b(?:price|currency|bill|money|costs?|spend)\b", all_text, flags=re.I)


@pytest.mark.parametrize(
    "scenario",
    [SIMPLE_SCENARIO, TINY_SCENARIO, HUGE_SCENARIO, THIRTY_PHASE_SCENARIO],
    ids=["simple", "tiny", "huge", "thirty"],
)
def test_page_has_no_empty_elements_or_unformatted_values(scenario):
    html = render_plan_page(load_plan(scenario))
    page = Page(html)
    assert not re.findall(r"\b(?:None(?! given)|nan|inf|True|False)\b|\de[+-]\d|[{}]", page.text)
    assert not re.search(r"</h2>\s*</section>|<tbody>\s*</tbody>", html)


def test_unpriced_plan_has_no_fiscal_periods():
    captions = [table["caption"] for table in parse_plan_page(copy_without_keys(EXAMPLE_SCENARIO, "price")).tables]
    assert "By month" in captions and not any("fiscal" in caption for caption in captions)


def test_plan_without_ranges_or_start_omits_percentiles_and_dates():
    text = parse_plan_page(SIMPLE_SCENARIO).text
    assert not re.findall(r"P50|P80|Optimistic|20(?:2[7-9]|3\d)\b(?!\.)", text)  # published runs have earlier years
    assert "Day 0" in text


def test_every_note_and_source_is_shown():
    scenario = copy_without_keys(EXAMPLE_SCENARIO) | {
        "model": EXAMPLE_SCENARIO["model"] | {"local_attention": {"window": 1024, "layers": 16}},
        "benchmarks": [{"sequence_length": 8192, "tokens_per_gpu_second": 6800}],
        "costs": [{"name": "Storage", "amount": 5000}],
        "commitment": {"gpus": 100, "per_gpu_hour": 2, "start": "2027-03-01", "end": "2027-03-10"},
        "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 8},
        "limits": {"budget": "2M"},
        "actuals": {"tokens_done": "1T", "gpu_hours": 50_000},
    }
    scenario["phases"][2]["include"] = False
    key_prefixes = [
        *("", "model.", "model.local_attention.", "hardware.", "mfu.", "goodput.", "contingency.", "price."),
        *("commitment.", "allocation.", "limits.", "actuals.", "phases.0.", "phases.2.", "overheads.1."),
        *("benchmarks.0.", "costs.0."),
    ]
    annotations = {prefix + kind: f"the {prefix}{kind} here" for prefix in key_prefixes for kind in ("note", "source")}
    page = parse_plan_page(scenario, annotations)
    assert [text for text in annotations.values() if text not in page.text] == []
    assert "Switched off, and not counted." in page.text
    assert "Annealing" not in page.get_table("Line by line")


def test_hardware_table_shows_accelerator_unit_and_source():
    page = parse_plan_page(SIMPLE_SCENARIO, {"hardware.accelerator": "mi250x"})
    assert "GCD" in page.get_table("Hardware")["What counts as one GPU"][0]
    assert re.search(r"Source of the peak: \w", page.text)


def test_warnings_are_on_the_first_screen():
    plan = load_plan(SIMPLE_SCENARIO)
    first_screen = Page(render_plan_page(plan)).text.partition("From training to the request")[0]
    assert "Status: 2 warnings." in first_screen
    assert get_message(plan, "no_ablations") in first_screen


def test_overwritten_cell_warning_is_listed_first(tmp_path):
    workbook = openpyxl.load_workbook(load_plan(SIMPLE_SCENARIO).write_workbook(tmp_path / "plan.xlsx"))
    sheet, cell = next(workbook.defined_names["contingency_hours"].destinations)
    workbook[sheet][cell] = 10_000
    workbook.save(tmp_path / "edited.xlsx")
    plan = ledger.load(tmp_path / "edited.xlsx")
    page, warning = Page(render_plan_page(plan)), get_message(plan, "formula_overwritten").splitlines()[0]
    assert f"{sheet}!{cell.replace('$', '')}" in warning and "10,000" in warning
    notice = rf"1 formula overwritten in the workbook\.\s+{re.escape(warning)}"
    assert re.search(notice, page.text.partition("From training to the request")[0])
    assert page.get_table("The request")["Request"][0] == "81,873"


def test_forecast_precedes_request(tmp_path):
    page = Page(render_plan_page(build_starter_forecast(tmp_path)))
    assert page.text.index("forecast to take") < page.text.index("We request")
    # 6,000 tokens/s of 57.9 GFLOPs on 989.5 TFLOP/s; 226.6 useful hours of 242.5.
    to_date = page.get_table("So far")
    assert (to_date["MFU"], to_date["Goodput"]) == (["40.0%", "35.1%"], ["82.0%", "93.4%"])
    assert parse_amount(to_date["Training, USD"][1]) == pytest.approx(242.5 * 512 * 3, rel=0.001)
    assert parse_amount(page.get_table("Where the lost time went")["Downtime"][0]) == pytest.approx(15, abs=0.2)
    assert "against a planned 33% to 43%" in page.alt_texts[0]
    assert "Source: run.csv" in page.text


def test_manual_actuals_render_without_log_dates_or_price():
    page = parse_plan_page(SIMPLE_SCENARIO | {"actuals": {"tokens_done": "1T", "gpu_hours": 50_000}})
    completion = page.get_table("At completion")
    assert completion["Training, GPU-hours"] == ["71,873", "100,000"]
    assert completion["Contingency left"] == ["10,781", "−17,346"]
    assert "Short by" in page.text
    assert "MFU over time" not in page.text


def test_forecast_warnings_take_priority_on_first_screen():
    # The plan itself has three warnings: no ablations, no evaluation, and a goodput of 99%.
    plan = load_plan(SIMPLE_SCENARIO | {"goodput": "99%", "actuals": {"tokens_done": "1T", "gpu_hours": 50_000}})
    first_screen = Page(render_plan_page(plan)).text.partition("Plan against actual")[0]
    assert get_message(plan, "measured_goodput_outside_range") in first_screen
    assert get_message(plan, "forecast_over_requested_hours") in first_screen
    assert "more, under “More warnings”" in first_screen
