"""Dispatch each log file to its reader, and reject files that lack time or tokens."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ledger.errors import InputError, Problem
from ledger.importers.logs.csv_logs import read_csv_log
from ledger.importers.logs.log import COUNTER_COLUMNS, Log, TextSource, make_input_error
from ledger.importers.logs.records import LogNote, LogOptions
from ledger.importers.logs.text_logs import read_text_log
from ledger.importers.logs.trainer_state import read_trainer_state


def read_logs(
    paths: Sequence[Path], options: LogOptions, on_progress: Callable[[int], None] | None, notes: list[LogNote]
) -> list[Log]:
    """Return one log for each distinct file in `paths`, and append to `notes`.

    `on_progress` is called with the count of newly read bytes. Raise InputError with the problems of all files.
    """
    logs: list[Log] = []
    problems: list[Problem] = []
    for path in sorted(set(paths)):
        try:
            log = _read_log(TextSource(path, on_progress), options, notes)
            _check_tokens_cumulative(log, options)
            check_required_columns(log, options, is_whole_run=len(set(paths)) == 1)
            logs.append(log)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return logs


def _read_log(source: TextSource, options: LogOptions, notes: list[LogNote]) -> Log:
    if re.match(r'\s*\{\s*"(?!.*\}\s*\n\s*\{)', next(source.iter_blocks(), "")):  # one document, and not JSON Lines
        return read_trainer_state(source, notes)
    is_csv = source.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    return (None if is_csv else read_text_log(source, options, notes)) or read_csv_log(source, options, notes)


def _check_tokens_cumulative(log: Log, options: LogOptions) -> None:
    """Reject a `tokens` column that counts per step or per line, or drop it if `options` has `tokens_per_step`."""
    deltas = log.rows.filter(["step", "tokens"]).dropna().diff().iloc[1:]
    is_step_increasing = len(deltas.columns) == 2 and len(deltas) > 1 and (deltas["step"] > 0).mean() > 0.9
    if is_step_increasing and ((deltas["tokens"] == 0).all() or (deltas["tokens"] < 0).mean() > 0.3):
        if not options.tokens_per_step:
            raise make_input_error(
                log.location,
                "has a tokens column that is not cumulative. Give --tokens-per-step.",
                code="tokens_not_cumulative",
            )
        del log.rows["tokens"]


def check_required_columns(log: Log, options: LogOptions, *, is_whole_run: bool) -> None:
    """Raise InputError if `log` lacks time or tokens.

    The step size is required only if `is_whole_run`, because one file of several may take it from another.
    """
    column_names = set(log.rows)
    problems = []
    if log.clock == "none" and not (column_names & {"speed", "gpu_speed"} or column_names >= {"step", "step_seconds"}):
        message = (
            "has no timestamps, elapsed time, or steps with step times, so the speed cannot be measured. "
            "Name them with --time-column or --step-time-column."
        )
        problems.append(Problem(log.location, message, code="missing_time_column"))
    if not column_names & set(COUNTER_COLUMNS):
        message = "has no token or step counter column. Name one with --tokens-column or --step-column."
        problems.append(Problem(log.location, message, code="missing_counter_column"))
    elif is_whole_run and not (column_names & {"tokens", "samples", "tokens_per_step"} or options.tokens_per_step):
        message = "counts steps but not tokens. Give --tokens-per-step (global batch × sequence length)."
        problems.append(Problem(log.location, message, code="missing_step_size"))
    if problems:
        problems[-1] = problems[-1]._replace(message=f"{problems[-1].message} {log.advice}")
        raise InputError(*problems)
