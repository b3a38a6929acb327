"""Read an invoice CSV file: months with their hours and costs."""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from ledger.evaluation.results import Diagnostic
from ledger.importers.logs.cells import make_cell_error, read_dates, read_numbers
from ledger.importers.logs.columns import Column, format_column_names, normalize_column_name
from ledger.importers.logs.csv_logs import Header, find_header, parse_csv_block
from ledger.importers.logs.log import make_input_error
from ledger.text import CURRENCY_SIGNS

_COLUMN_PATTERNS = {
    "month": r"((billing|usage|invoice)_)?(month|period)|(usage_)?(start_)?date",
    "gpu_hours": r"(total_)?(gpu|tpu|chip|accelerator)_?(hours|hrs|h)",
    "node_hours": r"(total_)?node_?(hours|hrs|h)",
    "hours": r"hours",
    "cost": r"((total|net)_)?(costs?|amount|spend)(_due|_net)?(_(in_)?(?P<currency>[a-z]{3}))?",
    "currency": r"currency",
}
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%Y%m", "%m/%Y", "%m.%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%B-%y")
_TOTAL_PATTERN = r"(?:grand |sub-?)?total"


def read_invoices(
    lines: list[str], location: str, currency: str, gpus_per_node: float, diagnostics: list[Diagnostic]
) -> pd.DataFrame:
    """Return the columns gpu_hours and cost of the CSV `lines`, summed by month, and append warnings to `diagnostics`.

    Costs must be in `currency`. Node-hours are multiplied by `gpus_per_node`. `location` names the file.
    """
    header = find_header(
        lines,
        lambda name: any(re.fullmatch(pattern, normalize_column_name(name)) for pattern in _COLUMN_PATTERNS.values()),
    )
    names = header.names if header else []
    columns: dict[str, Column] = {}
    for role, pattern in _COLUMN_PATTERNS.items():
        matching_names = [name for name in names if re.fullmatch(pattern, normalize_column_name(name))]
        matching_names = [
            name for name in matching_names if "date" not in normalize_column_name(name)
        ] or matching_names
        if len(matching_names) > 1:
            raise make_input_error(
                location,
                f"has multiple columns for {role}: {format_column_names(matching_names)}. Keep one.",
                code="ambiguous_column",
            )
        if matching_names:
            columns[role] = Column(names.index(matching_names[0]), matching_names[0], 1)
    if not header or "month" not in columns or not columns.keys() - {"month", "currency"}:
        advice = "Give UTF-8 text: sacct's output with its header, or CSV with the columns month, gpu_hours and cost."
        raise make_input_error(location, f"is not a supported usage file. {advice}", code="unsupported_file")
    body = "\n".join(lines[header.line_number :])
    cells = parse_csv_block(body, header, columns, header.line_number + 1, location)
    cells = cells.apply(lambda column: column.astype("str").str.strip()).mask(lambda text: cells.isna() | (text == ""))
    cells = cells[~cells["month"].fillna("").str.match(rf"(?i){_TOTAL_PATTERN}|sum")].dropna(how="all")
    if cells.empty:
        raise make_input_error(location, "has a header but no data rows.", code="no_data_rows")
    cells_by_role = {role: cells[role].rename(column.name) for role, column in columns.items()}
    usage = pd.DataFrame(index=cells.index, columns=["gpu_hours", "cost"], dtype=float)
    if hours_role := next((role for role in ("gpu_hours", "node_hours", "hours") if role in columns), None):
        gpu_hours_per_unit = gpus_per_node if hours_role == "node_hours" else 1
        usage["gpu_hours"] = (
            _parse_signed_numbers(cells_by_role[hours_role], location, header.separator) * gpu_hours_per_unit
        )
        if hours_role != "gpu_hours":
            diagnostics.append(
                Diagnostic(
                    "warning",
                    f"Each of the {columns[hours_role].name} in {location} "
                    f"was taken as {gpu_hours_per_unit:g} GPU-hours.",
                    code="hours_unit_assumed",
                )
            )
    if "cost" in columns:
        _check_currency(cells_by_role, currency, location)
        amounts = cells_by_role["cost"].str.replace(
            rf"[{''.join(CURRENCY_SIGNS)}]|{re.escape(currency)}", "", regex=True
        )
        usage["cost"] = _parse_signed_numbers(amounts, location, header.separator)
    ignored_names = [
        name for name in names if re.search("hour|hrs|cost|amount|total|price|charge", normalize_column_name(name))
    ]
    if ignored_names := [name for name in ignored_names if name not in {column.name for column in columns.values()}]:
        diagnostics.append(
            Diagnostic(
                "warning",
                f"Not read from {location}: {format_column_names(ignored_names)}. "
                "The columns read are month, gpu_hours and cost.",
                code="columns_ignored",
            )
        )
    months = _parse_months(cells_by_role["month"].fillna(""), location)
    if usage.isna().all(axis=None):
        raise make_input_error(location, "has months, but no hours or costs.", code="no_usage_values")
    labelled_lines = pd.Index(_find_total_lines(body, header, location), dtype=int)
    usage_by_month = usage.groupby(months)
    total_lines = [
        line_number
        for _, rows in usage_by_month
        for line_number in _validate_total_lines(rows, rows.index.intersection(labelled_lines), location)
    ]
    return usage.drop(total_lines).groupby(months).sum(min_count=1)


def _find_total_lines(body: str, header: Header, location: str) -> list[int]:
    """Return the 1-based line numbers of the rows in `body` in which a cell starts with a label such as Total."""
    all_columns = {str(index): Column(index, name, 1) for index, name in enumerate(header.names)}
    cells = parse_csv_block(body, header, all_columns, header.line_number + 1, location).astype("str")
    is_total_label = cells.apply(lambda column: column.str.match(rf"(?i)\s*{_TOTAL_PATTERN}\b", na=False))
    return [*cells.index[is_total_label.any(axis=1)]]


def _validate_total_lines(month_rows: pd.DataFrame, labelled_lines: pd.Index[int], location: str) -> list[int]:
    """Return those of `labelled_lines` to drop from `month_rows` as totals. A month's only row is never dropped.

    Raise InputError unless each is the sum of all item rows, or of those since the previous total.
    """
    if len(month_rows) == 1:
        return []
    item_rows = month_rows.drop(labelled_lines)
    for previous_line_number, line_number in pairwise([0, *labelled_lines]):
        stated_total = month_rows.loc[line_number:line_number].dropna(axis="columns")
        sums = (
            rows[stated_total.columns].sum() for rows in (item_rows, item_rows.loc[previous_line_number:line_number])
        )
        if not any(np.allclose(computed_total, stated_total, rtol=1e-3) for computed_total in sums):
            message = "is labelled as a total, but does not equal the sum of its month's other rows."
            raise make_input_error(
                f"{location}:{line_number}",
                f"{message} Delete either it or those rows, or relabel it if it is a charge.",
                code="invoice_total_mismatch",
            )
    return [*labelled_lines]


def _parse_months(cells: pd.Series[str], location: str) -> pd.Series[pd.Period]:
    if (cells == "").any():
        raise make_cell_error(
            cells,
            cells == "",
            location,
            "Each row requires a month. Label a row of totals as Total.",
            code="missing_value",
        )
    dates = pd.to_datetime(cells, format=_MONTH_FORMATS[0], errors="coerce")
    for date_format in _MONTH_FORMATS[1:]:
        dates = dates.fillna(pd.to_datetime(cells, format=date_format, errors="coerce"))
    if dates.isna().any():
        days = cells[dates.isna()].str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True)  # ignore UTC offsets
        dates = dates.fillna(pd.to_datetime(read_dates(days, location), unit="s"))
    # A spreadsheet's date serial number parses as a year and a month.
    if (is_out_of_range := ~dates.dt.year.between(2000, 2100)).any():
        raise make_cell_error(cells, is_out_of_range, location, "Write months as 2027-03.", code="invalid_month")
    return dates.dt.to_period("M")


def _parse_signed_numbers(cells: pd.Series[str], location: str, separator: str) -> pd.Series[float]:
    """Return the numbers in `cells`. A minus sign or parentheses mark a credit. `separator` is the CSV delimiter."""
    cells = cells.dropna().str.strip()
    is_credit = cells.str.match(r"[-−(]")
    unsigned = cells.str.replace(r"^[-−]|^\((.*)\)$", r"\1", regex=True)
    if (
        separator == ";"
        and (is_ambiguous := unsigned.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")).any()
        and "," not in "".join(unsigned)
    ):
        raise make_cell_error(
            cells,
            is_ambiguous,
            location,
            "The point may be a decimal or a thousands separator: write the value without it.",
            code="ambiguous_value",
        )
    is_integer = separator != ";" and bool(unsigned.str.fullmatch(r"\d{1,3}(,\d{3})*").all())
    values = read_numbers(unsigned, location, is_integer=is_integer, is_semicolon_separated=separator == ";")
    return values.mask(is_credit, -values)


def _check_currency(cells_by_role: dict[str, pd.Series[str]], currency: str, location: str) -> None:
    """Raise InputError if the cost header, a cost cell or the currency column has a currency other than `currency`."""
    cost_cells = cells_by_role["cost"].dropna()
    header_match = re.fullmatch(_COLUMN_PATTERNS["cost"], normalize_column_name(str(cost_cells.name)))
    stated_currencies = {
        *cells_by_role.get("currency", cost_cells.iloc[:0]).dropna(),
        header_match["currency"] or "" if header_match else "",
    } - {""}
    stated_currencies |= {sign for sign in CURRENCY_SIGNS if sign in str(cost_cells.name) + "".join(cost_cells)}
    plan_currencies = {currency.upper(), *CURRENCY_SIGNS.get(currency, ())}
    for stated_currency in sorted(stated_currencies):
        if not plan_currencies & {stated_currency.upper(), *CURRENCY_SIGNS.get(stated_currency, ())}:
            raise make_input_error(
                location,
                f"has costs in {stated_currency.upper():.20}, and the plan is in {currency}. Convert them first.",
                code="currency_mismatch",
            )
