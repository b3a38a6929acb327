"""Typed access to a config.json, which collects every problem with its line number."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ledger.errors import InputError, Problem

MAX_BYTES = 1_000_000
USE_PARTS_ADVICE = "Describe the model by its `parts` instead."
MAX_COUNT = 1_000_000_000

Keys = str | tuple[str, ...]  # a key, or a key and its aliases
_LineNumbersByPath = dict[tuple[str, ...], list[int]]


class Config:
    """One object of a config.json. An invalid value is recorded in `problems` and read as 0, so reading continues."""

    def __init__(
        self,
        values: dict[str, Any],
        path: Path,
        line_numbers: _LineNumbersByPath,
        problems: list[Problem],
        key_path: tuple[str, ...] = (),
    ) -> None:
        self.values = values
        self.problems = problems
        self.accessed_keys: set[str] = set()
        self.applied_defaults: dict[str, int | None] = {}  # the default used for each missing count key
        self._path = path
        self._line_numbers = line_numbers
        self._key_path = key_path

    def report_problem(self, keys: Keys, message: str, *, code: str) -> None:
        """Record a problem at the line of the first of `keys` that is present, else of the enclosing object."""
        present_keys = self._find_present_keys(keys)
        line_numbers = self._line_numbers.get((*self._key_path, *present_keys[:1]))
        problem = Problem(f"{self._path}:{line_numbers[-1]}" if line_numbers else str(self._path), message, code=code)
        if problem not in self.problems:
            self.problems.append(problem)

    def get(self, keys: Keys, default: Any = None) -> Any:
        """Return the value of the first of `keys` that is present, else `default`. Report duplicates and conflicts."""
        self.accessed_keys.update(_to_key_tuple(keys))
        present_keys = self._find_present_keys(keys)
        if not present_keys:
            return default
        value = self.values[present_keys[0]]
        for key in present_keys:
            if len(line_numbers := self._line_numbers.get((*self._key_path, key), [])) > 1:
                self.report_problem(
                    key, f"{key} is also given on line {line_numbers[0]}. Keep one.", code="duplicate_key"
                )
            if key != present_keys[0] and self.values[key] != value:
                self.report_problem(
                    key,
                    f"{self.describe_key(key)} but {self.describe_key(present_keys[0])}, "
                    "and they are aliases. Keep one.",
                    code="conflicting_values",
                )
        return value

    def resolve_key(self, keys: Keys) -> str:
        """Return the first of `keys` that is present, else the first of `keys`."""
        return (self._find_present_keys(keys) or _to_key_tuple(keys))[0]

    def require_value(self, key: str, expected: Any) -> None:
        """Report a problem unless `key` is missing, null or `expected`.

        This is for a key that transformers ignores, but that the model's own code may read.
        """
        if self.get(key) not in (None, expected):
            self.report_problem(
                key,
                f"{self.describe_key(key)}, but only {format_json_value(expected)} is supported for this model_type. "
                f"{USE_PARTS_ADVICE}",
                code="unsupported_architecture",
            )

    def count_periodic_layers(self, key_prefix: str, period: int, default_offset: int, layer_count: int) -> int:
        """Return how many of `layer_count` layers the keys `{key_prefix}_period` and `{key_prefix}_offset` select.

        `period` and `default_offset` (0-based) apply if those keys are missing.
        """
        period = self.get_count(f"{key_prefix}_period", period) or 1
        return len(
            range(
                self.get_count(f"{key_prefix}_offset", default_offset, minimum=0, maximum=period - 1),
                layer_count,
                period,
            )
        )

    def describe_key(self, keys: Keys) -> str:
        """Return "KEY is VALUE" or "KEY is missing" for `keys`, as the start of a message."""
        if present_keys := self._find_present_keys(keys):
            return f"{present_keys[0]} is {format_json_value(self.values[present_keys[0]])}"
        key = _to_key_tuple(keys)[0]
        default = self.applied_defaults.get(key)
        return f"{key} is missing" + (f" (this family's default is {default})" if default else "")

    def get_count(self, keys: Keys, default: int | None, minimum: int = 1, maximum: int = MAX_COUNT) -> int:
        """Return the integer at `keys`, or `default` if it is missing.

        Unless it is from `minimum` to `maximum` inclusive, report a problem and return 0.
        """
        value = self._get_or_record_default(keys, default)
        if type(value) in (int, float) and minimum <= value <= maximum and value == int(value):
            return int(value)
        message = f"{self.describe_key(keys)}; it must be an integer from {minimum} to {maximum:,}, without quotes."
        if self._find_present_keys(keys):
            self.report_problem(keys, message, code="invalid_value")
        else:
            self.report_problem(keys, message, code="missing_value")
        return 0

    def get_optional_count(self, keys: Keys, default: int | None = None, minimum: int = 1) -> int | None:
        """Like `get_count`, but return None for null, and for a missing key whose `default` is None."""
        return None if self._get_or_record_default(keys, default) is None else self.get_count(keys, default, minimum)

    def get_boolean(self, key: str, default: bool, null_is_false: bool = False) -> bool:
        """Return the boolean at `key`, or `default` if missing. Report any other value and return False."""
        value = self.get(key, default)
        if not isinstance(value, bool) and not (value is None and null_is_false):
            self.report_problem(
                key, f"{self.describe_key(key)}; it must be true or false, without quotes.", code="invalid_value"
            )
        return value is True

    def get_integer_list(self, key: str) -> list[int] | None:
        """Return the list of non-negative integers at `key`, or None if it is missing, null or reported as invalid."""
        value = self.get(key)
        if value is None or (isinstance(value, list) and all(type(item) is int and item >= 0 for item in value)):
            return value
        self.report_problem(
            key,
            f"{self.describe_key(key)}; it must be a list of non-negative integers, such as [0, 1].",
            code="invalid_value",
        )
        return None

    def get_section(self, key: str) -> Config:
        """Return the nested object at `key`, empty if missing. It shares `problems` with this object."""
        values = self.get(key)
        if not isinstance(values, dict):
            if values is not None:
                self.report_problem(
                    key, f"{self.describe_key(key)}; it must be an object in braces.", code="invalid_value"
                )
            values = {}
        return Config(values, self._path, self._line_numbers, self.problems, (*self._key_path, key))

    def _find_present_keys(self, keys: Keys) -> list[str]:
        return [key for key in _to_key_tuple(keys) if key in self.values]

    def _get_or_record_default(self, keys: Keys, default: int | None) -> Any:
        if not self._find_present_keys(keys):
            self.applied_defaults[_to_key_tuple(keys)[0]] = default
        return self.get(keys, default)


def read_config(path: Path) -> Config:
    """Return the top-level object of the config.json at `path`. Raise InputError if it cannot be read or parsed."""

    def make_input_error(message: str, line_number: int | None = None, *, code: str) -> InputError:
        return InputError(Problem(f"{path}:{line_number}" if line_number else str(path), message, code=code))

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise make_input_error(
            f"cannot be read ({reason}). Give the path of a model's config.json.", code="file_unreadable"
        ) from None
    if len(content) > MAX_BYTES:
        raise make_input_error(
            "is over 1 MB, and a config has a few kB. Give the model's config.json, not its weights.",
            code="limit_exceeded",
        )
    try:
        text = content.decode(json.detect_encoding(content))
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise make_input_error(
            f"is not valid JSON: {error.msg} (column {error.colno}). A config is one object in braces, with no "
            "comments, trailing commas or text around it.",
            error.lineno,
            code="invalid_syntax",
        ) from None
    except UnicodeDecodeError:
        raise make_input_error(
            "is not UTF-8 text. Give the model's config.json, saved as UTF-8.", code="invalid_encoding"
        ) from None
    except RecursionError, ValueError:
        raise make_input_error(
            "is nested too deeply, or contains too long a number, to be a model's config.", code="parser_limit_exceeded"
        ) from None
    if not isinstance(values, dict):
        raise make_input_error(
            f'contains {format_json_value(values)}; a config is an object such as {{"model_type": "llama", ...}}.',
            code="unsupported_file",
        )
    line_numbers: _LineNumbersByPath = {}
    for key_path, line_number in _iter_key_line_numbers(text):
        line_numbers.setdefault(key_path, []).append(line_number)
    return Config(values, path, line_numbers, [])


def format_json_value(value: Any) -> str:
    """Return `value` for a message: a scalar as JSON of at most 60 characters, a container by its type."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    text = json.dumps(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _to_key_tuple(keys: Keys) -> tuple[str, ...]:
    return (keys,) if isinstance(keys, str) else keys


def _iter_key_line_numbers(valid_json: str) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield (key path, 1-based line number) for each key in the top two levels. The json module reports no lines."""
    key_path: list[str] = []
    line_number = 1
    for token in re.finditer(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}\[\]\n]', valid_json):
        if token[2]:
            key_path[-1] = json.loads(token[1])
            if len(key_path) <= 2:
                yield tuple(key_path), line_number
        elif token[0] in "{[":
            key_path.append("")
        elif token[0] in "}]":
            key_path.pop()
        line_number += token[0].count("\n")
