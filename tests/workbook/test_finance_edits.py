"""Edits to cases, baselines, cash, invoices and owners in LibreOffice, each compared with a fresh build."""

from datetime import date

import pytest
from openpyxl.utils.datetime import to_excel
from pytest import approx

import ledger
from tests.support import ROOT, run_command
from tests.workbook.workbook_files import WorkbookFile, assert_same_totals, get_errors, run_report

pytestmark = pytest.mark.slow

COMPANY_PATH = ROOT / "scenarios/company-budget.yaml"
TOKEN_CUT_CHANGES = {
    f"phases.{index}.tokens": 0.7 * tokens for index, tokens in enumerate((11e12, 700e9, 200e9, 100e9))
}
H100_QUOTE_CHANGES = {"hardware.accelerator": "h100", "hardware.gpus": 4096, "price": 3, "commitment": None}


def load_company_plan(changes=None):
    """Return the company-budget plan without its cases, with `changes` applied."""
    return ledger.load(COMPANY_PATH, {"cases": None} | (changes or {}))


def to_serial_date(iso_date):
    return to_excel(date.fromisoformat(iso_date))


@pytest.fixture(scope="module")
def company_workbook(tmp_path_factory):
    return WorkbookFile(load_company_plan().write_workbook(tmp_path_factory.mktemp("company") / "company.xlsx"))


@pytest.fixture
def company_office(office, company_workbook):
    office.open_document(company_workbook.path_without_values)
    return office


def get_filled_values(office, name):
    """Return the non-empty values of range `name` in the document open in `office`."""
    return [cell for cell in office.get_column(name) if cell != ""]


def test_case_comparison_matches_fresh_builds(company_office):
    company_office.fill_row("case", 0, name="30% cut", tokens=0.7)
    company_office.fill_row("case", 2, name="H100 quote", accelerator="h100-sxm", gpus=4096, price=3, commitment="no")
    expected_totals = [load_company_plan(changes).totals for changes in ({}, TOKEN_CUT_CHANGES, H100_QUOTE_CHANGES)]
    assert get_filled_values(company_office, "side_label") == ["The plan", "30% cut", "H100 quote"]
    assert get_filled_values(company_office, "side_cost") == approx(
        [totals["request_cost"] for totals in expected_totals]
    )
    assert get_filled_values(company_office, "side_headroom") == approx(
        [28e6 - totals["request_cost"] for totals in expected_totals]
    )
    assert get_filled_values(company_office, "side_end_date") == [
        to_serial_date(totals["request_end_date"]) for totals in expected_totals
    ]
    assert company_office.get_column("case_request_cost") == [
        approx(expected_totals[1]["request_cost"]),
        "",
        approx(expected_totals[2]["request_cost"]),
    ]
    company_office.fill_row("case", 2, speed=get_filled_values(company_office, "side_break_even")[0])
    assert get_filled_values(company_office, "side_cost_change")[2] == approx(0, abs=1)
    assert company_office["status"] == "OK" and company_office.find_error_cells() == []


def test_delayed_start_updates_variance_to_baseline(company_office, edited_path):
    baseline_plan, delayed_plan = load_company_plan(), load_company_plan({"start": "2027-10-16"})
    assert company_office["change_fact"] == 0
    company_office.set_cell("start", 0, to_serial_date("2027-10-16"))
    assert company_office["request_cost"] == approx(delayed_plan.totals["request_cost"])
    assert company_office["change_fact"] == approx(
        delayed_plan.totals["request_cost"] - baseline_plan.totals["request_cost"]
    )
    assert "ends 61 days later" in company_office["change_told"]
    assert get_filled_values(company_office, "month_amount") == approx(list(delayed_plan.months.cost))
    assert get_filled_values(company_office, "month_baseline") == approx([*baseline_plan.months.cost, 0, 0])
    company_office.save_document(edited_path)
    assert run_report(edited_path)["baseline"]["request_cost"] == approx(baseline_plan.totals["request_cost"])
    assert "What has changed" in edited_path.with_suffix(".html").read_text(encoding="utf-8")


def test_prepayment_shifts_cash_between_quarters(company_office):
    company_office.set_cell("prepaid", 0, 0.4)
    quarters = load_company_plan({"commitment.prepaid": "40%"}).table("quarters")
    assert get_filled_values(company_office, "quarter_amount") == approx(list(quarters.cost))
    assert get_filled_values(company_office, "quarter_cash") == approx(list(quarters.cash))
    prepaid_amount = 0.4 * 1536 * 24 * 5.6 * 24  # the term's days in October were prepaid in August
    assert list(quarters.cash - quarters.cost) == approx([prepaid_amount, -prepaid_amount])


def test_invoice_updates_variance_and_estimate_at_completion(company_office, edited_path):
    months = load_company_plan().months
    company_office.fill_row("invoice", 0, month=to_serial_date("2027-08-31"), gpu_hours=801_000, cost=7.7e6)
    assert get_filled_values(company_office, "month_variance") == approx([7.7e6 - months.cost[0]])
    assert get_filled_values(company_office, "month_hours_variance") == approx([801_000 - months.gpu_hours[0]])
    assert company_office["whole_outlook"] == approx(7.7e6 + months.cost[1:].sum())
    company_office.save_document(edited_path)
    invoiced_plan = load_company_plan({"actuals.months": [{"month": "2027-08", "gpu_hours": 801_000, "cost": "7.7M"}]})
    assert run_report(edited_path)["months"] == [approx(month) for month in invoiced_plan.to_dict()["months"]]


def test_cost_by_owner_matches_fresh_build(company_office):
    company_office.fill_row("phase", 1, owner="Long context")
    company_office.fill_row("cost", 0, owner="research ")
    owners = load_company_plan({"phases.1.owner": "Long context", "costs.0.owner": "Research"}).table("owners")
    cost_by_owner = dict(
        zip(company_office.get_column("owner_name"), company_office.get_column("owner_cost"), strict=True)
    )
    assert cost_by_owner.pop("Total") == approx(company_office["request_cost"]) and cost_by_owner.pop("") == ""
    assert cost_by_owner == approx(dict(zip(owners.name, owners.cost, strict=True)))


def test_subtotal_cell_keeps_its_address_when_overhead_is_excluded(company_office, company_workbook):
    company_office.fill_row("overhead", 4, include="no")
    assert company_office["other_amount"] == 0 and company_office["work_cost"] < company_workbook.get_value("work_cost")
    assert (
        company_workbook.get_cell("work_cost").parent.cell(company_workbook.get_cell("work_cost").row, 1).value
        == "Subtotal"
    )


def test_cells_accept_scenario_magnitude_suffixes(company_office, edited_path):
    company_office.fill_row("phase", 0, tokens="2.5T", sequence_length="16k")
    company_office.fill_row("phase", 2, tokens="150 b", document_length="1.5K")
    company_office.fill_row("overhead", 1, parameters="7B")
    changes = {"phases.0.tokens": "2.5T", "phases.0.sequence_length": "16k", "phases.2.tokens": "150B"}
    expected = load_company_plan(changes | {"phases.2.document_length": 1536, "overheads.1.parameters": "7B"}).totals
    assert company_office["request_cost"] == approx(expected["request_cost"])
    company_office.save_document(edited_path)
    assert_same_totals(run_report(edited_path)["totals"], expected)
    assert "tokens: 2.5T\n    sequence_length: 16384" in run_command("export", edited_path).stdout


@pytest.mark.parametrize("content", [2500, "2500", "2,5T", "1-2T", "1.2.3T", "T", "2.5X", "50%T", "0.002M"])
def test_malformed_or_too_small_token_count_is_rejected(company_office, company_workbook, edited_path, content):
    company_office.fill_row("phase", 0, tokens=content)
    assert (
        company_workbook.format_address("phase_tokens") in company_office["status_detail"]
        and company_office["request_cost"] == "check inputs"
    )
    assert company_workbook.format_address("phase_tokens") in dict(
        get_errors(company_workbook.write_edited_copy(edited_path, {"phase_tokens": content}))
    )


def test_total_row_below_table_is_ignored(company_office, company_workbook, edited_path):
    for name, content in (
        ("phase_name", "Total"),
        ("phase_tokens", "=SUM(phase_tokens)"),
        ("phase_cost", "=SUM(phase_cost)"),
    ):
        company_office.set_cell(name, company_office.count_rows(name), content)
    assert company_office["status"] == "OK"
    company_office.save_document(edited_path)
    assert_same_totals(run_report(edited_path)["totals"], load_company_plan().totals)
    company_office.set_cell("phase_sequence_length", company_office.count_rows("phase_name"), 8192)
    assert company_office["status"] == "CHECK INPUTS"
