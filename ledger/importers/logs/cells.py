"""Parse numbers and times from cells. Each series is indexed by 1-based line number and named after its column."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ledger.errors import InputError
from ledger.importers.logs.columns import Column, normalize_column_name
from ledger.importers.logs.log import FloatArray, Log, make_input_error

MIN_UNIX_SECONDS = 5e8  # 1985; no job has run for this many seconds
ISO_ADVICE = "Write times as 2027-03-01 14:30:00, or as Unix seconds."


def read_numbers(
    cells: pd.Series[str], location: str, *, is_integer: bool, is_semicolon_separated: bool
) -> pd.Series[float]:
    """Return the finite numbers in `cells`, or raise InputError in the file `location`.

    `is_integer` marks a column of counts, where 1,234 has a thousands separator. Otherwise `is_semicolon_separated`
    makes that comma a decimal mark.
    """
    cells = cells.dropna()
    text = "".join(cells.to_numpy(dtype=object))
    normalized = cells
    if any(separator in text for separator in " '’_\u202f"):
        normalized = normalized.str.replace("[ '’_\u202f]", "", regex=True)
        normalized = normalized[normalized != ""]
    if "," in text:
        normalized = _normalize_commas(
            normalized, location, is_integer=is_integer, is_semicolon_separated=is_semicolon_separated
        )
    elif is_integer and "." in text:
        dot_counts = normalized.str.count(r"\.")
        if dot_counts.ne(1).any() and normalized.str.fullmatch(r"\d{1,3}(\.\d{3})*").all():
            normalized = normalized.str.replace(".", "")
    try:
        values = normalized.astype(float)
    except ValueError:
        raise make_cell_error(
            cells,
            pd.to_numeric(normalized, errors="coerce").isna(),
            location,
            "It must be a number.",
            code="invalid_value",
        ) from None
    values = values.replace([np.inf, -np.inf], np.nan).dropna()
    if not values.between(0, 1e20).all():
        raise make_cell_error(
            cells, ~values.between(0, 1e20), location, "It must be between 0 and 1e20.", code="invalid_value"
        )
    if is_integer and (values % 1 > 0).any() and values.max() < 1e5:
        advice = "It must be an integer: omit thousands separators, or name the unit, as in `tokens (B)`."
        raise make_cell_error(cells, values % 1 > 0, location, advice, code="fractional_count")
    return values


def _normalize_commas(
    cells: pd.Series[str], location: str, *, is_integer: bool, is_semicolon_separated: bool
) -> pd.Series[str]:
    """Return `cells` with thousands separators removed and decimal commas replaced by points."""
    has_comma = cells.str.contains(",")
    if cells[has_comma].str.fullmatch(r"[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d*)?").all():
        if is_integer or cells.str.contains(r",.*,|\.").any():
            return cells.str.replace(",", "")
        if not is_semicolon_separated:
            raise make_cell_error(
                cells,
                has_comma,
                location,
                "The comma may be a decimal or a thousands separator: write the value without it.",
                code="ambiguous_value",
            )
    is_invalid = ~cells.str.fullmatch(r"(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?")
    if is_invalid.any():
        raise make_cell_error(
            cells,
            is_invalid,
            location,
            "It must be a number, with the same decimal separator as the other rows.",
            code="invalid_value",
        )
    return cells.str.replace(".", "").str.replace(",", ".")


def read_durations(cells: pd.Series[str], location: str) -> pd.Series[float]:
    """Return the durations in `cells`, such as 26:05:30, in seconds."""
    seconds = pd.to_timedelta(cells, errors="coerce").dt.total_seconds()
    if seconds.isna().any():
        raise make_cell_error(
            cells, seconds.isna(), location, "Write elapsed time as seconds, or as 26:05:30.", code="invalid_timestamp"
        )
    return seconds


def read_dates(cells: pd.Series[str], location: str) -> pd.Series[float]:
    """Return `cells` in Unix seconds. Day and month may be in either order, if only one order fits every row."""
    first_cell = cells.iloc[0].strip()
    if "," in first_cell or first_cell != cells.iloc[0]:
        cells = cells.str.strip().str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it overrules dayfirst
        guessed_formats = {
            guess_datetime_format(cells.iloc[0], dayfirst=is_day_first) for is_day_first in (False, True)
        }
    if first_cell[:4].isdigit():
        formats = [
            "ISO8601",
            *(
                date_format
                for date_format in guessed_formats
                if date_format and "%d" not in date_format.partition("%m")[0]
            ),
        ]
    else:
        formats = sorted(
            date_format for date_format in guessed_formats if date_format and not date_format.startswith("%m.")
        )
    candidates, is_unparsed = [], cells.notna()
    for date_format in formats:
        times = pd.Series(to_unix_seconds(cells, date_format), cells.index)
        if times.notna().all():
            candidates.append(times)
            if date_format == "ISO8601":
                break
        elif times.isna().sum() < is_unparsed.sum():
            is_unparsed = times.isna()
    if not candidates:
        raise make_cell_error(
            cells,
            is_unparsed,
            location,
            f"It cannot be parsed as a date and time. {ISO_ADVICE}",
            code="invalid_timestamp",
        )
    if not candidates[0].equals(candidates[-1]):
        raise make_cell_error(
            cells,
            candidates[0] != candidates[-1],
            location,
            f"The order of day and month is ambiguous. {ISO_ADVICE}",
            code="ambiguous_value",
        )
    return candidates[0]


def to_unix_seconds(texts: list[str] | pd.Series[str], date_format: str) -> FloatArray:
    """Return `texts` in Unix seconds, with NaN where `date_format` does not match. Times without an offset are UTC."""
    times = pd.DatetimeIndex(pd.to_datetime(texts, format=date_format, utc=True, errors="coerce"))
    return np.asarray((times - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds(), dtype=float)


def set_clock(log: Log, columns: dict[str, Column]) -> Log:
    """Return `log` with its clock type inferred from the names of `columns` and the magnitude of its times.

    In place, Unix times are scaled to seconds and a per-GPU speed column is renamed to gpu_speed.
    """
    rows = log.rows
    if "speed" in rows and columns["speed"].is_per_gpu:
        rows["gpu_speed"] = rows.pop("speed")
    if "time" not in rows:
        return log
    median_time, name = rows["time"].median(), columns["time"].name
    if median_time >= MIN_UNIX_SECONDS:
        for units_per_second in (1, 1e3, 1e6, 1e9):
            if 1 <= median_time / units_per_second / MIN_UNIX_SECONDS < 10:
                rows["time"] /= units_per_second
                return log._replace(clock="calendar")
        raise make_input_error(
            log.location,
            f"column {name!r} has {median_time:.0f}, which is not a valid Unix time. {ISO_ADVICE}",
            code="invalid_timestamp",
        )
    if (
        re.search("date|stamp(?!_without)|^time$", normalize_column_name(name))
        and rows["time"].dropna().between(43_000, 50_000).all()
    ):
        raise make_input_error(
            log.location,
            f"column {name!r} may hold seconds or spreadsheet date serial numbers. {ISO_ADVICE}",
            code="ambiguous_time_unit",
        )
    return log._replace(clock="elapsed" if columns["time"].is_elapsed else "relative")


def make_cell_error(
    cells: pd.Series[str], is_invalid: pd.Series[bool], location: str, advice: str, *, code: str
) -> InputError:
    """Return an error, ending with `advice`, for the first of `cells` where `is_invalid`. `location` names the file."""
    line_number = int(is_invalid.index[int(is_invalid.argmax())])
    return make_input_error(
        f"{location}:{line_number}", f"column {cells.name!r} has {cells.loc[line_number]!r:.50}. {advice}", code=code
    )
