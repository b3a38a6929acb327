"""Merging of monthly actuals from usage files into a plan's inputs."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ledger.compiler.constraints import MAX_TEXT_LENGTH
from ledger.compiler.input_values import Inputs, get_input_rows, to_input_columns
from ledger.evaluation.results import Diagnostic, Results
from ledger.expressions.dates import from_serial, to_serial
from ledger.text import sanitize_text
lazy from ledger.importers.billing.usage import read_usage


def merge_monthly_usage(plan: Results, paths: Sequence[Path], diagnostics: list[Diagnostic]) -> Inputs:
    """Return the `invoice` columns and `start` of `plan`, updated from `paths`. Append warnings to `diagnostics`.

    A file's amount replaces the plan's amount for that month, so importing a file twice is idempotent.
    """
    table = plan.model.get_table("invoice")
    rows: list[dict[str, Any]] = get_input_rows(plan.inputs, table)
    for month, metric, amount, source, is_spillover, cutoff_date in read_usage(
        paths, plan["currency"], plan["node_size"], diagnostics
    ):
        month_rows = [row for row in rows if from_serial(row["month"]).timetuple()[:2] == month.timetuple()[:2]]
        previous_amounts = [row[metric] for row in month_rows if row.get(metric) is not None]
        if is_spillover and sum(previous_amounts) > amount:
            continue
        if previous_amounts and not math.isclose(sum(previous_amounts), amount, abs_tol=0.01):
            diagnostics.append(
                Diagnostic(
                    "warning",
                    f"{source} replaces the {metric} of {month:%B %Y}: "
                    f"{sum(previous_amounts):,.0f} with {amount:,.0f}.",
                    code="monthly_actual_replaced",
                )
            )
        for row in month_rows:
            row |= {metric: None, "until": None if metric == "gpu_hours" else row.get("until")}
        rows = [row for row in rows if row.get("gpu_hours") is not None or row.get("cost") is not None]
        note = " ".join(row["note"] for row in month_rows if row.get("note") and row not in rows)
        source = sanitize_text(source)[:MAX_TEXT_LENGTH]
        rows.append({"month": to_serial(month), metric: round(amount, 6), "source": source, "note": note or None})
        rows[-1]["until"] = to_serial(cutoff_date) if cutoff_date else None
    rows = _merge_adjacent_rows(sorted(rows, key=lambda row: row["month"]))
    if plan.inputs["start"] is None:
        diagnostics.append(
            Diagnostic(
                "warning",
                f"The plan has no start, so it is taken to begin on {from_serial(rows[0]['month']):%Y-%m-%d}.",
                code="start_date_assumed",
            )
        )
    return to_input_columns(rows, table) | {"start": plan.inputs["start"] or rows[0]["month"]}


def _merge_adjacent_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `rows` with each month's GPU-hours and cost merged into one row, unless their annotations differ."""
    merged_rows: list[dict[str, Any]] = []
    for row in ({name: value for name, value in row.items() if value is not None} for row in rows):
        previous = merged_rows[-1] if merged_rows else {}
        common_keys = previous.keys() & row.keys()
        if (
            common_keys
            and not common_keys & {"gpu_hours", "cost"}
            and all(previous[name] == row[name] for name in common_keys)
        ):
            previous |= row
        else:
            merged_rows.append(row)
    return merged_rows
