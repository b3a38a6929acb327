"""The Summary sheet: its layout and wording, and the traceability of its formulas."""

import re

import pytest
from openpyxl.formula.tokenizer import Tokenizer
from openpyxl.utils.cell import rows_from_range
from pytest import approx

import ledger
from tests.support import ROOT, SIMPLE_SCENARIO, load_plan
from tests.workbook.workbook_files import WorkbookFile


@pytest.fixture(scope="module")
def workbooks(tmp_path_factory):
    working_directory = tmp_path_factory.mktemp("approval")
    plans = {name: ledger.load(ROOT / f"scenarios/{name}.yaml") for name in ("company-budget", "model-family")}
    plans["typical"] = load_plan(
        SIMPLE_SCENARIO
        | {"mfu": "typical", "overheads": [{"kind": kind, "share": 0.1} for kind in ("ablation", "evaluation")]}
    )
    return {name: WorkbookFile(plan.write_workbook(working_directory / f"{name}.xlsx")) for name, plan in plans.items()}


def get_summary_text(workbook):
    return " ".join(str(cell.value) for row in workbook.values["Summary"] for cell in row if cell.value is not None)


def test_summary_fits_one_screen_and_one_page_and_has_no_jargon(workbooks):
    for workbook in workbooks.values():
        sheet = workbook.values["Summary"]
        height = sum(sheet.row_dimensions[row].height or 15 for row in range(1, sheet.max_row + 1)) * 96 / 72
        width = sum(
            (7 * dimension.width + 5) * (dimension.max - dimension.min + 1)
            for dimension in sheet.column_dimensions.values()
        )
        assert height <= 500 and width <= 1250  # the usable pixels of a 1366 × 768 window
        assert (sheet.page_setup.fitToWidth, sheet.page_setup.fitToHeight) == (1, 1)
        assert not re.findall(r"MFU|[Gg]oodput|FLOP|P80|bf16", get_summary_text(workbook))


def test_summary_addresses_are_independent_of_plan(workbooks):
    names = ("request_cost", "work_cost", "contingency_amount", "headroom_fact", "risk_fact")
    assert len({tuple(map(workbook.format_address, names)) for workbook in workbooks.values()}) == 1


def test_summary_shows_headroom_commitment_and_rates(workbooks):
    workbook = workbooks["company-budget"]
    request_cost = workbook.get_value("request_cost")
    assert workbook.get_value("headroom_fact") == approx(28e6 - request_cost)
    assert workbook.get_value("committed_fact") == approx(1536 * 24 * 77 * 5.6)
    committed_hours, committed_price, on_demand_hours, on_demand_price = map(
        float, re.findall(r"\d[\d.]*", workbook.get_value("rate_told").replace(",", ""))
    )
    assert committed_hours * committed_price + on_demand_hours * on_demand_price + 1_620_000 == approx(
        request_cost, abs=10
    )
    assert workbook.get_value(("split_amount", 0)) + workbook.get_value(("split_amount", 1)) == approx(request_cost)
    assert "17 days before the deadline of 15 Nov 2027" in get_summary_text(workbook)


def test_summary_uses_allocation_unit_throughout(workbooks):
    workbook = workbooks["model-family"]
    assert "node-hours" in get_summary_text(workbook) and "GPU-hours" not in get_summary_text(workbook)
    assert workbook.get_value("request_amount") == approx(
        workbook.get_value("request_hours") / workbook.get_value("gpu_hours_per_unit")
    )


def iter_precedents(workbook, cell):
    """Yield the cells of `workbook` that the formula in `cell` references directly."""
    for token in Tokenizer(cell.value).items if cell.data_type == "f" else ():
        if token.subtype == "RANGE":
            sheet, _, cells = token.value.rpartition("!")
            is_name = token.value in workbook.formulas.defined_names
            range_addresses = (
                []
                if is_name
                else [
                    (sheet or cell.parent.title, coordinate)
                    for row in rows_from_range(cells.replace("$", ""))
                    for coordinate in row
                ]
            )
            yield from (
                workbook.formulas[title][coordinate]
                for title, coordinate in (workbook.get_addresses(token.value) if is_name else range_addresses)
            )


def is_visible(cell):
    """Return whether `cell` is outside the Workings sheet and outside every hidden column."""
    hidden_dimensions = [dimension for dimension in cell.parent.column_dimensions.values() if dimension.hidden]
    return cell.parent.title != "Workings" and not any(
        dimension.min <= cell.column <= dimension.max for dimension in hidden_dimensions
    )


def test_request_cost_traces_to_phase_tokens_through_visible_simple_formulas(workbooks):
    workbook = workbooks["company-budget"]
    target_cell, paths = workbook.get_cell("phase_tokens"), [[workbook.get_cell("request_cost")]]
    for path in paths:
        if path[-1] is target_cell:
            break
        visited_ids = {id(known_path[-1]) for known_path in paths}
        paths += [
            [*path, cell]
            for cell in iter_precedents(workbook, path[-1])
            if is_visible(cell) and id(cell) not in visited_ids
        ]
    assert path[-1] is target_cell and len(path) <= 8
    assert list(dict.fromkeys(cell.parent.title for cell in path)) == ["Summary", "Phases"]
    for cell in path[:-1]:
        assert len(cell.value) <= 160 and not re.search("INDEX|MATCH|SUMPRODUCT", cell.value), cell.value


@pytest.mark.parametrize(
    ("total_name", "row_count"), [("work_cost", 4), ("request_cost", 4), ("subtotal_amount", 4), ("request_amount", 2)]
)
def test_total_sums_rows_above_it(workbooks, total_name, row_count):
    workbook = workbooks["company-budget"]
    cell = workbook.get_cell(total_name)
    summands = [workbook.get_cell(name) for name in re.search(r"SUM\(([\w,]+)\)", cell.value)[1].split(",")]
    assert len(summands) == row_count and all(
        summand.column == cell.column and summand.row < cell.row for summand in summands
    )


def test_price_budget_and_commitment_are_in_first_20_rows_of_assumptions(workbooks):
    cells = [workbooks["company-budget"].get_cell(name) for name in ("price_per_gpu_hour", "budget", "commitment_end")]
    assert {cell.parent.title for cell in cells} == {"Assumptions"} and max(cell.row for cell in cells) <= 20


def test_confidence_chart_is_omitted_without_ranges(tmp_path, workbooks):
    def get_chart_xml(workbook):
        return "".join(text for name, text in workbook.parts.items() if name.startswith("xl/charts/"))

    unranged_workbook = WorkbookFile(load_plan(SIMPLE_SCENARIO).write_workbook(tmp_path / "flat.xlsx"))
    assert "GPU-hours that suffice" in get_chart_xml(
        workbooks["typical"]
    ) and "GPU-hours that suffice" not in get_chart_xml(unranged_workbook)
