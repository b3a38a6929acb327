"""Read CSV logs from Weights & Biases, TensorBoard or a custom logger."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import pandas as pd

from ledger.importers.logs.cells import ISO_ADVICE, read_dates, read_durations, read_numbers, set_clock
from ledger.importers.logs.columns import (
    Column,
    choose_columns,
    format_column_names,
    infer_column_roles,
    normalize_column_name,
)
from ledger.importers.logs.log import COUNTER_COLUMNS, SETTING_COLUMNS, Log, TextSource, make_input_error
from ledger.importers.logs.records import LogNote, LogOptions

SEPARATORS = ",;\t| "
MAX_HEADER_LINE_NUMBER = 50
UNKNOWN_FORMAT_MESSAGE = (
    "is not a supported log format. Give UTF-8 text whose lines or CSV header have names such as timestamp, step and "
    "tokens_seen, or a trainer_state.json. Progress bars are not read. Give other names with --time-column, "
    "--step-column and --tokens-column."
)


class Header(NamedTuple):
    """A table's header row. `line_number` is 1-based."""

    line_number: int
    separator: str
    names: list[str]


def read_csv_log(source: TextSource, options: LogOptions, notes: list[LogNote]) -> Log:
    """Return the log in the CSV file `source`, with the columns that `options` select, and append to `notes`."""
    location, blocks = str(source.path), source.iter_blocks()
    lines = next(blocks, "").split("\n", MAX_HEADER_LINE_NUMBER)
    header = find_header(lines, lambda name: bool(infer_column_roles(name, options)))
    if header is None:
        raise make_input_error(location, UNKNOWN_FORMAT_MESSAGE, code="unsupported_file")
    chosen_columns = choose_columns(header.names, options, location)
    columns = {role: column for role, column in chosen_columns.items() if role not in ("batch", "gpus")}
    column_by_name = {
        normalize_column_name(name): Column(position, name, 1) for position, name in enumerate(header.names)
    }
    if "date" in column_by_name and "time" in columns and columns["time"].name != column_by_name["date"].name:
        columns["date"] = column_by_name["date"]
    body = chain(["\n".join(lines[header.line_number :])], blocks)
    chunks, time_chunks, line_number = [], [], header.line_number + 1
    for block in _drop_truncated_line(body, header, columns, source.path.name, notes):
        cells = parse_csv_block(block, header, columns, line_number, location)
        line_number += block.count("\n")
        if "date" in cells and cells["time"].str.match(r"\d\d?:\d\d").any() and not columns["time"].is_elapsed:
            cells["time"] = cells["date"].str.strip() + " " + cells["time"]
        chunk = pd.DataFrame(index=cells.index)
        for role, column in (item for item in columns.items() if item[0] != "date"):
            texts = cells[role].dropna().rename(column.name)
            first_time = texts.iloc[0] if role == "time" and len(texts) else ""
            if re.match(r"\d{4}-\d", first_time):
                chunk[role] = read_dates(texts, location)
            elif re.search(r"\d[-/:]\d|\.\d+\.\d{4}|[a-z]{3}", first_time):
                time_chunks.append(texts)  # inferring the order of day and month requires the whole column
            else:
                is_integer = role in (*COUNTER_COLUMNS, *SETTING_COLUMNS) and column.scale == 1
                chunk[role] = (
                    read_numbers(texts, location, is_integer=is_integer, is_semicolon_separated=header.separator == ";")
                    * column.scale
                )
        chunks.append(chunk)
    rows = pd.concat(chunks).dropna(axis="columns", how="all")
    if time_chunks:
        rows["time"] = _parse_time_strings(pd.concat(time_chunks), "time" in rows, columns["time"], location)
    if rows.columns.empty:
        raise make_input_error(
            location,
            f"has a header but no data rows. Its columns are {format_column_names(header.names)}.",
            code="no_data_rows",
        )
    step_name = columns["step"].name.split(" - ")[-1] if "step" in rows else ""
    is_chart_export = any(" - " in name for name in header.names)
    if (step_name == "_step" or (is_chart_export and step_name == "Step")) and not {"tokens", "samples"} & {*rows}:
        notes.append(
            LogNote(
                f"W&B's {step_name} is taken as the training step. If it counts logging calls, give --step-column.",
                code="wandb_step_assumed",
            )
        )
    advice = f"Its columns are {format_column_names(header.names)}. Log a timestamp and the tokens so far on every row."
    return set_clock(Log(location, rows, "none", advice), columns)


def _split_fields(line: str, separator: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def find_header(lines: list[str], is_known: Callable[[str], bool]) -> Header | None:
    """Return the header among the leading `lines` with the most names that satisfy `is_known`, or None."""
    best_header, max_known_count = None, 0
    for line_number, line in enumerate(lines[:MAX_HEADER_LINE_NUMBER], 1):
        for separator in SEPARATORS:
            names = _split_fields(line, separator)
            if len(names) < 2 or (separator == " " and re.search(r"[,;\t|:=]|\b\d", line)):
                continue
            if (known_count := sum(map(is_known, names))) > max_known_count:
                best_header, max_known_count = Header(line_number, separator, names), known_count
        if max_known_count > 2:
            break
    return best_header


def _drop_truncated_line(
    blocks: Iterator[str], header: Header, columns: dict[str, Column], file_name: str, notes: list[LogNote]
) -> Iterator[str]:
    """Yield the text of `blocks` without a truncated last line, which is reported in `notes`.

    A job that is still writing leaves a partial line, and a truncated token count would be read as a rollback.
    """
    buffer = ""
    for block in blocks:
        if buffer and block.count("\n") > 1:
            yield buffer
            buffer = ""
        buffer += block
    complete_text, newline, last_line = buffer.rpartition("\n")
    fields, previous_fields = (
        _split_fields(last_line, header.separator),
        _split_fields(complete_text.rpartition("\n")[2], header.separator),
    )
    is_truncated = len(fields) < min(len(previous_fields), len(header.names)) or last_line.count('"') % 2 == 1
    if (
        fields
        and len(fields) == len(previous_fields)
        and any(column.position == len(fields) - 1 for column in columns.values())
    ):
        last_value, previous_value = (
            text if ":" in text else text.partition(".")[0] for text in (fields[-1], previous_fields[-1])
        )
        is_truncated = is_truncated or len(last_value) < len(previous_value)
    if is_truncated and last_line.strip():
        notes.append(
            LogNote(f"The last line of {file_name} is cut short and was skipped.", code="incomplete_lines_skipped")
        )
    yield complete_text + newline if is_truncated else buffer


def parse_csv_block(
    block: str, header: Header, columns: dict[str, Column], first_line_number: int, location: str
) -> pd.DataFrame:
    """Return the text of `columns` in `block` by role, indexed by line number from the 1-based `first_line_number`."""
    extra_index = len(header.names)  # a value in this column means that the row has too many cells
    positions = {role: str(column.position) for role, column in columns.items()}
    try:
        cells = pd.read_csv(
            io.StringIO(
                header.separator.join(map(str, range(extra_index + 1))) + "\n" + re.sub(r"(?m)^#.*", "", block)
            ),
            sep=header.separator,
            usecols=list({*positions.values(), str(extra_index)}),
            dtype=object,
            index_col=False,
            na_values=["-"],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise make_input_error(
            location, f"cannot be read as CSV after line {first_line_number - 1}: {error}", code="invalid_syntax"
        ) from None
    cells.index += first_line_number
    if (has_extra_cell := cells[str(extra_index)].notna()).any():
        raise make_input_error(
            f"{location}:{has_extra_cell.idxmax()}",
            f"has more cells than the header's {extra_index}. Correct or delete the line.",
            code="too_many_cells",
        )
    for column in columns.values():  # a resumed logger writes its header again
        cells = cells[cells[str(column.position)] != column.name]
    return pd.DataFrame({role: cells[position] for role, position in positions.items()}, index=cells.index)


def _parse_time_strings(
    texts: pd.Series[str], has_parsed_times: bool, column: Column, location: str
) -> pd.Series[float]:
    """Return the dates or durations in `texts` in seconds.

    Raise InputError if `has_parsed_times`, which means that other rows of `column` had another format.
    """
    if has_parsed_times:
        raise make_input_error(
            f"{location}:{texts.index[0]}",
            f"has more than one time format in column {column.name!r}. {ISO_ADVICE}",
            code="mixed_time_formats",
        )
    is_duration = column.is_elapsed and re.fullmatch(r"(\d+ days?,? )?\d+:\d\d:[\d.]+ *", texts.iloc[0])
    return read_durations(texts, location) if is_duration else read_dates(texts, location)
