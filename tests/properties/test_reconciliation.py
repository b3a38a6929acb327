"""Law 6 of docs/method.md: every table sums to its total.

test_libreoffice_properties.py tests the status after a formula is overwritten.
"""

import re

from pytest import approx

from tests.report.pages import Page, render_plan_page
from tests.support import load_plan


def sum_column(rows, column):
    return sum(row[column] or 0 for row in rows)


def test_workbook_tables_sum_to_request(random_scenario):
    results = load_plan(random_scenario).results
    breakdown = {row["label"]: row for row in results.get_rows("rung")}
    before_subtotal = [row for row in results.get_rows("rung") if row["index"] < breakdown["Subtotal"]["index"]]
    component_rows = [row for label, row in breakdown.items() if label not in ("Subtotal", "Request")]
    for column, request in (("gpu_hours", results["request_hours"]), ("cost", results["request_cost"] or 0)):
        tables = [
            component_rows,
            results.get_rows("entry")[:-1],
            *(results.get_rows(name) for name in ("month", "quarter", "year")),
        ]
        tables += [results.get_rows("owner")[:-1]] * bool(results["has_owners"])
        assert [sum_column(rows, column) for rows in tables] == approx([request] * len(tables))
        assert sum_column(before_subtotal, column) == approx(breakdown["Subtotal"][column] or 0)
    assert [results["all_entries_hours"], results["all_entries_cost"]] == approx(
        [results["request_hours"], results["request_cost"]]
    )


def test_periods_sum_to_breakdown_rows_and_cash_sums_to_cost(random_scenario):
    results = load_plan(random_scenario).results
    plan_totals, amount = results.get_rows("whole")[0], "cost" if results["priced"] else "amount"
    for category in ("training", "ablation", "evaluation", "other", "contingency"):
        assert sum_column(results.get_rows("month"), category) == approx(results[f"{category}_{amount}"], abs=1e-3)
    assert plan_totals["cash"] == approx(results["request_cost"])
    for column in ("amount", "cash", "baseline", "variance", "outlook", "hours_outlook"):
        assert [sum_column(results.get_rows(name), column) for name in ("quarter", "year")] == approx(
            [plan_totals[column] or 0] * 2
        )


def test_report_tables_sum_to_their_last_row(random_scenario):
    checked_count = 0
    for table in Page(render_plan_page(load_plan(random_scenario))).tables:
        headers, *rows = table["rows"] or [[]]
        if len(rows) > 2 and rows[-1][0] in ("Request", "Total", "Training") and headers[0] != "Case":
            for column_index in (
                column_index
                for column_index, header in enumerate(headers)
                if re.match("GPU-hours|Cost|Amount|Days", header) and column_index
            ):
                *summands, total = (
                    float(row[column_index].replace(",", "") or 0) for row in rows if row[0] != "Subtotal"
                )
                assert not total or sum(summands) == approx(total, abs=len(summands)), table["caption"]
                checked_count += 1
    assert checked_count >= 2
