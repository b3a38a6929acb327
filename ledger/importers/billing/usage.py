"""Merge several usage files into one list of monthly records."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ledger.evaluation.results import Diagnostic
from ledger.importers.billing.invoices import read_invoices
from ledger.importers.billing.slurm import find_sacct_header, read_jobs, sum_monthly_hours
from ledger.importers.logs.log import TextSource, make_input_error

MAX_CHARACTER_COUNT = 100_000_000
_INVOICE_TOLERANCE = 0.02  # maximum relative difference between invoiced and sacct GPU-hours


class MonthlyUsage(NamedTuple):
    """The `amount` of one `metric` in one `month`, read from the files named in `source`."""

    month: datetime
    metric: str  # gpu_hours or cost
    amount: float
    source: str
    is_spillover: bool = False  # covers only jobs that continued into a later month, and are in its export
    cutoff_date: datetime | None = None  # the last day with a job, if the month may be incomplete


def read_usage(
    paths: Sequence[Path], currency: str, gpus_per_node: float, diagnostics: list[Diagnostic]
) -> list[MonthlyUsage]:
    """Return one record for each month and metric in the sacct exports and invoices at `paths`, sorted by month.

    Costs must be in `currency`, and node-hours are multiplied by `gpus_per_node`. Warnings are appended to
    `diagnostics`. Raise InputError if two sources conflict.
    """
    records: list[MonthlyUsage] = []
    jobs_by_path: dict[Path, pd.DataFrame] = {}
    for path in sorted(set(paths)):
        lines = _read_lines(path)
        if header := find_sacct_header(lines):
            jobs_by_path[path] = read_jobs(lines, header, str(path))
            continue
        invoice_totals = read_invoices(lines, str(path), currency, gpus_per_node, diagnostics)
        for metric in ("gpu_hours", "cost"):
            records += _make_usage_records(invoice_totals[metric].dropna().to_dict(), metric, path.name)
    if jobs_by_path:
        records += _summarize_jobs(
            pd.concat(jobs_by_path.values()), ", ".join(path.name for path in jobs_by_path), diagnostics
        )
    unique_records: dict[tuple[datetime, str], MonthlyUsage] = {}
    for record in records:
        first_record = unique_records.setdefault((record.month, record.metric), record)
        comparison = (
            f"gives {record.amount:,.0f} for {record.month:%B %Y}, "
            f"and {first_record.source} gives {first_record.amount:,.0f}"
        )
        if not math.isclose(
            first_record.amount,
            record.amount,
            rel_tol=_INVOICE_TOLERANCE if jobs_by_path and record.metric == "gpu_hours" else 1e-9,
        ):
            advice = "Remove one source. If they cover different work, put both in one CSV file to sum them."
            raise make_input_error(
                record.source, f"{comparison} as its {record.metric}. {advice}", code="conflicting_values"
            )
        if first_record.amount != record.amount:
            diagnostics.append(
                Diagnostic(
                    "warning",
                    f"{record.source} {comparison}. They are taken as the same hours, and the latter is used.",
                    code="usage_sources_differ",
                )
            )
    return sorted(unique_records.values())


def _read_lines(path: Path) -> list[str]:
    text = ""
    for block in TextSource(path, None).iter_blocks():
        text += block
        if len(text) > MAX_CHARACTER_COUNT:
            raise make_input_error(
                path,
                f"exceeds {MAX_CHARACTER_COUNT / 1e6:.0f} MB. Exclude job steps (sacct -X), or split the file.",
                code="limit_exceeded",
            )
    return text.split("\n")


def _make_usage_records(amount_by_month: dict[Any, float], metric: str, source: str) -> list[MonthlyUsage]:
    return [
        MonthlyUsage(datetime(month.year, month.month, 1), metric, amount, source)
        for month, amount in amount_by_month.items()
    ]


def _summarize_jobs(jobs: pd.DataFrame, source: str, diagnostics: list[Diagnostic]) -> list[MonthlyUsage]:
    """Return the monthly GPU-hours of `jobs`, with spillover months and an incomplete last month marked."""
    first_end_day, last_end_day = (
        pd.Timestamp(end - 1, unit="s").normalize() for end in (jobs["end"].min(), jobs["end"].max())
    )
    records = _make_usage_records(sum_monthly_hours(jobs), "gpu_hours", source)
    records = [record._replace(is_spillover=record.month < first_end_day.replace(day=1)) for record in records]
    if len(gpu_types := sorted(set(jobs["kind"]) - {""})) > 1:
        diagnostics.append(
            Diagnostic(
                "warning",
                f"The hours of different GPUs were added up as equal: {', '.join(gpu_types[:6])}.",
                code="mixed_gpu_types",
            )
        )
    return [
        *records[:-1],
        *(
            record._replace(cutoff_date=None if last_end_day.is_month_end else last_end_day.to_pydatetime())
            for record in records[-1:]
        ),
    ]
