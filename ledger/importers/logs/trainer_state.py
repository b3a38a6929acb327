"""Read the trainer_state.json of Hugging Face's Trainer."""

import json

import pandas as pd

from ledger.importers.logs.log import Log, TextSource, make_input_error
from ledger.importers.logs.records import LogNote

LOGGING_ADVICE = "Set include_num_input_tokens_seen in TrainingArguments, so that log_history records tokens and time."

# train_tokens_per_second is ignored: it is a running mean, and some versions divide all tokens by the time since
# the last resume.
COLUMN_BY_KEY = {"step": "step", "num_input_tokens_seen": "tokens", "train_runtime": "time"}


def read_trainer_state(source: TextSource, notes: list[LogNote]) -> Log:
    """Return the log in the `log_history` list of the JSON file `source`, and append to `notes`."""
    try:
        state = json.loads("".join(source.iter_blocks()))
    except json.JSONDecodeError as error:
        raise make_input_error(
            f"{source.path}:{error.lineno}",
            f"is not one complete JSON document ({error.msg}). Give a complete trainer_state.json, or a CSV file.",
            code="invalid_syntax",
        ) from None
    except RecursionError, ValueError:
        state = None
    history = state.get("log_history") if isinstance(state, dict) else None
    if not isinstance(history, list) or not all(isinstance(entry, dict) for entry in history):
        raise make_input_error(
            source.path,
            "has no log_history list. Give JSON Lines, or Hugging Face's trainer_state.json.",
            code="missing_log_history",
        )
    timed_entries = [entry for entry in history if entry.get("train_runtime") is not None]
    rows = pd.DataFrame()
    for key, column_name in COLUMN_BY_KEY.items():
        values = [entry.get(key) for entry in timed_entries or history]
        for value in values:
            if value is not None and not (type(value) in (int, float) and 0 <= value < 1e20):
                raise make_input_error(
                    source.path,
                    f"log_history has {key} {value!r:.40}. It must be a number, 0 or more.",
                    code="invalid_value",
                )
        if any(values):
            rows[column_name] = pd.Series(values, dtype=float)
    if len(timed_entries) == 1 and "train_loss" in timed_entries[0]:  # only the summary at the end of training
        rows = pd.concat([rows * 0, rows], ignore_index=True)
        notes.append(
            LogNote(
                f"{source.path.name} has only a total time, so its speed includes start-up and pauses. "
                "It is too high if the run was ever resumed, because that time restarts on a resume.",
                code="total_runtime_only",
            )
        )
    return Log(str(source.path), rows, "elapsed" if "time" in rows else "none", LOGGING_ADVICE)
