"""Read a job's printed output or JSON Lines: lines of labelled values, parsed into named columns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from ledger.importers.logs.cells import set_clock, to_unix_seconds
from ledger.importers.logs.columns import Column, choose_columns, format_column_names, infer_column_roles
from ledger.importers.logs.labelled_fields import (
    TIMESTAMP_PATTERNS,
    YEARLESS_TIMESTAMP,
    Field,
    is_training_text,
    parse_fields,
)
from ledger.importers.logs.log import (
    COUNTER_COLUMNS,
    SETTING_COLUMNS,
    FloatArray,
    Log,
    TextSource,
    compute_median_increment,
    get_column,
    make_input_error,
)
from ledger.importers.logs.records import LogNote, LogOptions

# Incomplete lines beyond both limits indicate an unknown format instead of interrupted writes.
_MAX_SKIPPED_LINE_COUNT, _MAX_SKIPPED_FRACTION = 5, 0.2
_MAX_LINE_LENGTH = 20_000
_VARIABLE_BYTES = b"0123456789abcdef .,+"  # lines that differ only in these have the same signature
_ANSI_COLOUR_PATTERN = re.compile(r"\x1b\[[\d;]*m")
_HEADING_PATTERN = r"\[(?:step|batch|token)=\d+/"  # OLMo and Composer indent a step's values under it
_RECORD_PATTERN = re.compile(rf"{_HEADING_PATTERN}.*(?:\n(?:\d+:|\[\w+\]:)?(?:  | ?\t).*)+")
_KEYWORD_PATTERN = re.compile("step|iter|tok|sample|seq|length|batch|world", re.IGNORECASE)


class LineGroup:
    """The lines that have the same set of known labels, with their parsed values."""

    def __init__(self, labels: list[str], is_training: bool, options: LogOptions) -> None:
        self.labels, self.is_training = labels, is_training
        self.known_names = {name for name in labels if infer_column_roles(name, options)}
        self.roles = {role for name in labels for role in infer_column_roles(name, options)}
        self.chunks: list[pd.DataFrame] = []  # indexed by 0-based line index
        self.rounded_names: set[str] = set()

    def compute_score(self) -> int:
        """Return a score that is highest for the step lines, which are numerous and have the most known labels."""
        return sum(map(len, self.chunks)) * len(self.known_names) ** 2 if self.roles & {*COUNTER_COLUMNS} else 0


def read_text_log(source: TextSource, options: LogOptions, notes: list[LogNote]) -> Log | None:
    """Return the log in the text file `source`, or None if no line counts steps or tokens. Append to `notes`."""
    groups, location = _read_line_groups(source, options), str(source.path)
    main_group = max(groups, key=LineGroup.compute_score, default=None)
    if main_group is None or main_group.compute_score() < 2:
        return None
    columns = choose_columns(main_group.labels, options, location)
    role_by_name = {column.name: role for role, column in columns.items()}
    counter_name = next(columns[role].name for role in reversed(COUNTER_COLUMNS) if role in columns)
    step_groups = [
        group
        for group in groups
        if counter_name in group.known_names and (group.is_training or {*role_by_name} <= group.known_names)
    ]
    other_groups = [
        group for group in groups if group not in step_groups and (group.is_training or not main_group.is_training)
    ]
    rows = pd.concat([group.chunks.pop() for group in step_groups for _ in range(len(group.chunks))]).sort_index()
    rows = _normalize_time_column(rows.reindex(columns=[*role_by_name]).rename(columns=role_by_name), columns, location)
    _check_single_format(rows, other_groups, location)
    _normalize_first_step(rows)
    rows = _attach_settings(_drop_incomplete_rows(rows, source, notes), other_groups, options)
    if any(role_by_name.get(name) == "tokens" for group in step_groups for name in group.rounded_names):
        _replace_rounded_tokens(rows, options, location)
    return set_clock(
        Log(location, rows, "none", f"Its step lines have {format_column_names(main_group.labels)}."), columns
    )


def _iter_normalized_blocks(source: TextSource) -> Iterator[str]:
    """Yield blocks of `source` without ANSI colours, and with each multi-line step record joined into one line."""
    pending_text = ""
    for block in chain(source.iter_blocks(), [""]):
        text, pending_text = pending_text + (_ANSI_COLOUR_PATTERN.sub("", block) if "\x1b" in block else block), ""
        # The last record may continue in the next block.
        if block and (headings := [*re.finditer(_HEADING_PATTERN, text[-_MAX_LINE_LENGTH:])]):
            split_offset = text.rfind("\n", 0, text.rfind(headings[-1][0])) + 1
            text, pending_text = text[:split_offset], text[split_offset:]
        text = _RECORD_PATTERN.sub(lambda match: match[0].replace("\n", " | "), text)
        yield text[:-1] if text.endswith("\n") else text + "\0"


def _read_line_groups(source: TextSource, options: LogOptions) -> list[LineGroup]:
    """Return the line groups of `source`.

    Only one line of each signature is fully parsed. Its field patterns extract the values of the others.
    """
    groups: dict[tuple[frozenset[str], bool], LineGroup] = {}
    line_offset, has_explicit_counter = 0, options.step_column or options.tokens_column
    for block in _iter_normalized_blocks(source):
        lines, indices_by_signature = block.split("\n"), defaultdict(list)
        indices_by_layout: dict[tuple[tuple[Field, ...], LineGroup], list[int]] = defaultdict(list)
        for index, signature in enumerate(block.encode().translate(None, _VARIABLE_BYTES).split(b"\n")):
            indices_by_signature[signature].append(index)
        for indices in indices_by_signature.values():
            line = lines[indices[0]]
            if (
                line.startswith("#")
                or len(line) > _MAX_LINE_LENGTH
                or not (has_explicit_counter or _KEYWORD_PATTERN.search(line))
            ):
                continue
            fields = parse_fields(line)
            if known_fields := tuple(field for field in fields if infer_column_roles(field.name, options)):
                group = LineGroup([field.name for field in fields], is_training_text(line), options)
                group = groups.setdefault((frozenset(group.known_names), group.is_training), group)
                indices_by_layout[known_fields, group] += indices
        for (known_fields, group), indices in indices_by_layout.items():
            layout_lines = [lines[index] for index in indices]
            values = {field.name: _read_field(field, layout_lines, options) for field in known_fields}
            group.chunks.append(pd.DataFrame(values, index=np.add(indices, line_offset)))
            group.rounded_names |= {field.name for field in known_fields if field.unit}
        line_offset += len(lines)
    return list(groups.values())


def _read_field(field: Field, lines: list[str], options: LogOptions) -> FloatArray:
    """Return the value of `field` in each of `lines`, scaled to seconds or tokens, or NaN where it is missing."""
    texts = [match[1] if match else "nan" for match in map(re.compile(field.pattern).search, lines)]
    if field.name == YEARLESS_TIMESTAMP:
        return to_unix_seconds(["1972" + text for text in texts], "%Y" + field.unit)  # a leap year
    if field.unit in TIMESTAMP_PATTERNS:
        return to_unix_seconds([text.replace(",", ".") for text in texts], field.unit)
    values = np.array("\n".join(texts).replace(",", "").split("\n"), dtype=float)
    return np.where(values < 1e20, values, np.nan) * field.get_scale(
        max(infer_column_roles(field.name, options).values())
    )


def _check_single_format(rows: pd.DataFrame, other_groups: list[LineGroup], location: str) -> None:
    """Raise InputError if `other_groups` has step lines of a second format before or after `rows`."""
    for group in other_groups:
        if group.roles & {*COUNTER_COLUMNS} and group.roles & {"step_seconds", "speed"}:
            outside_count = sum(
                ((chunk.index < rows.index[0]) | (chunk.index > rows.index[-1])).sum() for chunk in group.chunks
            )
            if outside_count > _MAX_SKIPPED_LINE_COUNT:
                message = f"has step lines in two formats, one with the labels {format_column_names(group.labels)}."
                raise make_input_error(
                    location, f"{message} Split it into one file per format.", code="mixed_log_formats"
                )


def _normalize_first_step(rows: pd.DataFrame) -> None:
    """Make the steps of `rows` 1-based, in place, if step 0 did work. Fill in the first step's sample count."""
    first_row = rows.iloc[0]
    if (
        first_row.get("step") == 0
        and first_row.reindex(["step_seconds", "speed", "tokens_per_step", "samples"]).max() > 0
    ):
        rows["step"] += 1
    if {"step", "samples", "batch"} <= {*rows}:  # NeMo omits the sample count from its first line
        rows["samples"] = rows["samples"].fillna(rows["batch"].where(rows["step"] == 1))


def _drop_incomplete_rows(rows: pd.DataFrame, source: TextSource, notes: list[LogNote]) -> pd.DataFrame:
    """Return the `rows` that have a time and every counter. Raise InputError if too many are incomplete."""
    time_columns = [role for role in ("time", "step_seconds", "speed") if role in rows][:1]
    is_complete = rows.filter([*time_columns, *COUNTER_COLUMNS]).notna().all(axis="columns")
    if (~is_complete).sum() > max(
        _MAX_SKIPPED_LINE_COUNT, _MAX_SKIPPED_FRACTION * len(is_complete)
    ) or not is_complete.any():
        message = (
            f"has {len(is_complete):,} step lines, and {(~is_complete).sum():,} of them "
            "are truncated or in an unknown format."
        )
        raise make_input_error(
            source.path,
            f"{message} The others may not be representative. Give its steps as a CSV file.",
            code="too_many_incomplete_lines",
        )
    if not is_complete.all():
        notes.append(
            LogNote(
                f"Incomplete step lines skipped in {source.path.name}: {(~is_complete).sum():,}.",
                code="incomplete_lines_skipped",
            )
        )
    return rows[is_complete].drop(columns="batch", errors="ignore")


def _attach_settings(rows: pd.DataFrame, other_groups: list[LineGroup], options: LogOptions) -> pd.DataFrame:
    """Return `rows` with each startup setting from `other_groups` attached to the step line that follows it."""
    setting_chunks = []
    for group in other_groups:
        if group.roles & {*SETTING_COLUMNS} and not group.roles & {"speed", "step_seconds"}:
            chunk = pd.concat(group.chunks)
            chunk = pd.DataFrame(
                {role: chunk[name] for name in chunk for role in infer_column_roles(str(name), options)}
            )
            if {"batch", "sequence_length"} <= {*chunk} and "tokens_per_step" not in chunk:
                chunk["tokens_per_step"] = chunk["batch"] * chunk["sequence_length"]
            setting_chunks.append(chunk.filter(SETTING_COLUMNS))
    if setting_chunks:
        settings = pd.concat(setting_chunks).sort_index()
        settings = settings.groupby(rows.index.searchsorted(settings.index)).last().assign(launch=1.0)
        new_settings = settings.drop(columns=[*rows], errors="ignore")
        return rows.reset_index(drop=True).join(new_settings).dropna(axis="columns", how="all")
    return rows.reset_index(drop=True)


def _replace_rounded_tokens(rows: pd.DataFrame, options: LogOptions, location: str) -> None:
    """Replace the rounded `tokens` column of `rows` with a constant `tokens_per_step`, or raise InputError.

    A count such as 1.05M changes in discrete jumps, so only a constant step size gives a speed.
    """
    step_sizes = (rows.pop("tokens") / get_column(rows, "step")).loc[lambda step_sizes: np.isfinite(step_sizes)]
    if len(step_sizes) and step_sizes.max() <= 1.011 * step_sizes.min():
        rows["tokens_per_step"] = round(step_sizes.median())
    elif not (options.tokens_per_step and "step" in rows):
        raise make_input_error(
            location,
            "has rounded token counts that fit no constant step size. Give --tokens-per-step, or CSV.",
            code="rounded_token_count",
        )


def _is_stationary(times: FloatArray) -> bool:
    """Return whether `times` fluctuate around one value, as step durations do, instead of increasing like a clock."""
    deltas, (lower_quartile, upper_quartile) = np.diff(times), np.quantile(times, [0.25, 0.75])
    return bool(
        upper_quartile < 2 * lower_quartile
        and (deltas <= 0).sum() > len(times) / 10
        and (deltas.min() < 0 or not deltas.any())
    )


def _normalize_time_column(rows: pd.DataFrame, columns: dict[str, Column], location: str) -> pd.DataFrame:
    """Return `rows` with yearless timestamps rebased, and a per-step `time` renamed to `step_seconds`."""
    name = columns["time"].name if "time" in columns else ""
    if name == YEARLESS_TIMESTAMP:
        day_index = (rows["time"] // 86400 - 730).to_numpy()
        # Rebase from 1972 to 1970, removing February 29 unless the log has it.
        rows["time"] -= 86400 * (730 + (day_index > 59) * (day_index != 59).all())
    if name in ("time", "seconds") and "step_seconds" not in rows and _is_stationary(rows["time"].dropna().to_numpy()):
        if compute_median_increment(get_column(rows, "step")) != 1:
            message = (
                f"has a field {name!r} that may be the duration of one step or of all steps since the previous line."
            )
            raise make_input_error(
                location, f"{message} If it is per step, give --step-time-column {name}.", code="ambiguous_step_time"
            )
        return rows.rename(columns={"time": "step_seconds"})
    return rows
