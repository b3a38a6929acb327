"""Read the output of Slurm's sacct."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ledger.importers.logs.cells import make_cell_error, read_dates
from ledger.importers.logs.columns import Column
from ledger.importers.logs.csv_logs import Header, find_header, parse_csv_block
from ledger.importers.logs.log import make_input_error

EXPORT_ADVICE = "Export it with: sacct -X -D -T -P -S <first day> -o JobID,Start,End,Elapsed,AllocTRES"
_COLUMN_NAMES = {
    "job": ("jobid", "jobidraw"),
    "start": ("start",),
    "end": ("end",),
    "elapsed": ("elapsed", "elapsedraw"),
    "resources": ("alloctres",),
    "cluster": ("cluster",),
}
_UNSET_TIMESTAMPS = ["Unknown", "None", ""]


def find_sacct_header(lines: list[str]) -> Header | None:
    """Return the sacct header in `lines`, or None if they are not sacct output."""
    header = find_header(lines, lambda name: any(name.lower() in names for names in _COLUMN_NAMES.values()))
    return (
        header
        if header and any(name.lower() in (*_COLUMN_NAMES["job"], "alloctres") for name in header.names)
        else None
    )


def read_jobs(lines: list[str], header: Header, location: str) -> pd.DataFrame:
    """Return one row for each GPU allocation in `lines`. `location` names the file.

    The columns are job, cluster, start and end (Unix seconds), seconds (running time), gpus and kind (GPU type).
    """
    cells = _parse_cells(lines, header, location)
    cells = cells[cells["job"] != ""]
    is_job_step = cells["job"].str.contains(".", regex=False)  # steps share their job's allocation
    if len(cells) and is_job_step.all():
        raise make_input_error(location, f"has job steps but not their jobs. {EXPORT_ADVICE}", code="job_steps_only")
    cells = cells[~is_job_step & ~cells["start"].isin(_UNSET_TIMESTAMPS)]
    if cells.empty:
        raise make_input_error(location, f"has no job that has started. {EXPORT_ADVICE}", code="no_started_jobs")
    for role in ("job", "resources"):
        is_truncated = cells[role].str.endswith("+") & ~cells[role].str.contains(r"gres/gpu=\d+,")
        if is_truncated.any():
            raise make_cell_error(
                cells[role],
                is_truncated,
                location,
                f"sacct truncated the value. {EXPORT_ADVICE}",
                code="truncated_field",
            )
    start = read_dates(cells["start"], location)
    end_cells = cells["end"][~cells["end"].isin(_UNSET_TIMESTAMPS)]
    end = (read_dates(end_cells, location) if len(end_cells) else start.iloc[:0]).reindex(cells.index)
    seconds = (
        _parse_elapsed_seconds(cells["elapsed"][cells["elapsed"] != ""], location)
        .reindex(cells.index)
        .fillna(end - start)
    )
    if (has_invalid_duration := ~seconds.between(0, 1e9)).any():
        raise make_cell_error(
            cells["end"],
            has_invalid_duration,
            location,
            f"The job's duration cannot be derived from it. {EXPORT_ADVICE}",
            code="unknown_job_duration",
        )
    jobs = _parse_gpu_resources(cells["resources"]).assign(
        job=cells["job"], cluster=cells["cluster"], start=start, seconds=seconds
    )
    if not jobs["gpus"].any():
        raise make_input_error(
            location,
            "has no gres/gpu in AllocTRES. The cluster's AccountingStorageTRES may exclude GPUs.",
            code="missing_gpu_accounting",
        )
    if not (has_run := (jobs["gpus"] > 0) & (seconds > 0)).any():
        raise make_input_error(location, "has no job that has run on GPUs.", code="no_gpu_jobs")
    return jobs.assign(end=end.where(end > start, start + seconds))[has_run]


def _parse_cells(lines: list[str], header: Header, location: str) -> pd.DataFrame:
    """Return the stripped cells below `header`, with a column for each role, indexed by 1-based line number."""
    names = [name.lower() for name in header.names]
    index_by_role = {
        role: next((names.index(name) for name in candidate_names if name in names), -1)
        for role, candidate_names in _COLUMN_NAMES.items()
    }
    if (
        min(
            index_by_role["job"],
            index_by_role["start"],
            index_by_role["resources"],
            max(index_by_role["end"], index_by_role["elapsed"]),
        )
        < 0
    ):
        raise make_input_error(
            location,
            f"requires the columns JobID, Start, AllocTRES, and End or Elapsed. {EXPORT_ADVICE}",
            code="missing_column",
        )
    body = lines[header.line_number :]
    if header.separator == " ":  # cells may be blank, so the dashes under the header give the column spans
        spans = [dashes.span() for dashes in re.finditer("-+", body[0] if body else "")]
        if len(spans) != len([*filter(None, names)]):
            raise make_input_error(
                location, f"has no line of dashes under its header. {EXPORT_ADVICE}", code="invalid_syntax"
            )
        data_lines = ("" if line == body[0] else line.replace("|", " ") for line in body)
        body = ["|".join(line[start:stop].strip() for start, stop in spans) for line in data_lines]
    if header.separator in " |":  # sacct does not quote
        body, header = [line.replace('"', "") for line in body], header._replace(separator="|")
    columns = {role: Column(index, header.names[index], 1) for role, index in index_by_role.items() if index >= 0}
    cells = parse_csv_block("\n".join(body), header, columns, header.line_number + 1, location)
    return pd.DataFrame(
        {
            role: candidate_names.str.strip()
            for role, candidate_names in cells.fillna("").reindex(columns=[*_COLUMN_NAMES], fill_value="").items()
        }
    )


def _parse_elapsed_seconds(cells: pd.Series[str], location: str) -> pd.Series[float]:
    """Return `cells` in seconds. They have the format [DD-[HH:]]MM:SS, or are the seconds of ElapsedRaw."""
    components = cells.str.extract(r"^(?:(\d+)-)?(?:(?:(\d+):)?(\d+):)?(\d+)$").astype(float)
    if (is_invalid := components[3].isna()).any():
        raise make_cell_error(
            cells, is_invalid, location, "It must be a duration such as 1-02:30:00.", code="invalid_timestamp"
        )
    return pd.Series(components.fillna(0).to_numpy() @ [86400, 3600, 60, 1], cells.index)


def _parse_gpu_resources(resources: pd.Series[str]) -> pd.DataFrame:
    """Return the GPU count and type of each AllocTRES value in `resources`, which may list a total and each type."""
    parsed = {}
    for text in resources.unique():
        counts = {gpu_type: int(count) for gpu_type, count in re.findall(r"gres/gpu(?::([^=,]+))?=(\d+)", text)}
        total = counts.pop("", sum(counts.values()))
        parsed[text] = (total, " and ".join(counts))
    return pd.DataFrame([parsed[text] for text in resources], resources.index, ["gpus", "kind"])


def sum_monthly_hours(jobs: pd.DataFrame) -> dict[pd.Period, float]:
    """Return the GPU-hours of `jobs` by month, with each job's running time spread evenly from its start to its end.

    Time that overlapping exports repeat counts once.
    """
    jobs = jobs.sort_values(["start", "end"], ascending=[True, False], ignore_index=True)
    job_key = [jobs["cluster"], jobs["job"]]
    previous_end = jobs["end"].groupby(job_key).cummax().groupby(job_key).shift()
    start, end = np.fmax(jobs["start"], previous_end), jobs["end"]
    gpu_hours_per_second = jobs["gpus"] * jobs["seconds"] / (end - jobs["start"]) / 3600
    hours_by_month = {}
    for month in pd.period_range(pd.Timestamp(start.min(), unit="s"), pd.Timestamp(end.max(), unit="s"), freq="M"):
        month_start, month_end = (period.start_time.timestamp() for period in (month, month + 1))
        overlap_seconds = (end.clip(upper=month_end) - np.maximum(start, month_start)).clip(lower=0)
        hours_by_month[month] = float((overlap_seconds * gpu_hours_per_second).sum())
    return {month: gpu_hours for month, gpu_hours in hours_by_month.items() if gpu_hours}
