"""Parse the labelled values of one line, such as `key: value`, `key=value` or a printed dictionary's items."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ledger.importers.logs.columns import NON_TRAINING_WORDS, SECONDS_PER_UNIT, UNIT_MULTIPLIERS, normalize_column_name

LINE_TIMESTAMP = "line timestamp"
YEARLESS_TIMESTAMP = "line timestamp without a year"
TIMESTAMP_PATTERNS = {  # keyed by date format
    "ISO8601": r"(\d\d\d\d[-/]?\d\d[-/]?\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?)",
    "%m/%d/%Y %H:%M:%S": r"(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d)(?= \[\w+\|DP)",  # nanotron's; others may put the day first
    "%m%d %H:%M:%S.%f": r"I(\d{4} \d\d:\d\d:\d\d\.\d+)",  # glog's
}

_NUMBER_PATTERN = r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.?\d*(?:[eE][-+]?\d+)?)"
_NUMBER_END_PATTERN = r"(?![^\s,;|/(){}\]'\":]|[:,]\d)"  # a truncated line's last number may lack digits
_UNIT_PATTERN = rf"( ?(?:{'|'.join(SECONDS_PER_UNIT)})|[kKMBTm])?"
_SEPARATOR_PATTERN = r"['\"]? *(?:[:=]|\.{3,}| ) *['\"]?"
_VALUE_PATTERN = re.compile(
    rf"(?<=[\s:='\"]){_NUMBER_PATTERN}(?:{_UNIT_PATTERN}{_NUMBER_END_PATTERN}(?: ?/ *[\d.]+)?|([^\s,|]*))"
)
_DELIMITER_PATTERN = re.compile(r"[|,;{\[\]:=\t'\"]|  | - ")
_LABEL_PREFIX_PATTERN = re.compile(r"^.*\b(?:INFO|DEBUG|WARNING|nan|inf|[GM]i?B|Train(?:ing)?(?= \S+/)) ")
_TRAILING_LABEL_PATTERN = re.compile(r" ?([A-Za-z][A-Za-z/ ]{,30}?) *(?=[,|]|$)")
_TORCHTITAN_PATTERN = re.compile(r"titan|memory: .* tps: ")


class Field(NamedTuple):
    """A labelled value, and the pattern that extracts it from every line with the same layout."""

    name: str
    pattern: str  # its only capture group is the value
    unit: str = ""  # the value's unit suffix, or a timestamp's date format

    def get_scale(self, name_scale: float) -> float:
        """Return the factor to seconds or tokens. `name_scale` is that of a unit in the name, as in `time_ms: 8K`."""
        seconds = (SECONDS_PER_UNIT | {"m": 60.0}).get(self.unit)
        return seconds or name_scale * UNIT_MULTIPLIERS.get(self.unit.lower(), 1)


def is_training_text(text: str) -> bool:
    """Return whether `text` has none of `NON_TRAINING_WORDS`, such as eval."""
    return not NON_TRAINING_WORDS & set(normalize_column_name(text.replace(" - ", " ")).split("_"))


def parse_fields(line: str) -> list[Field]:
    """Return the fields of `line`: its timestamp, if it has one, and the first value of each label."""
    fields: dict[str, Field] = {}
    masked_line = line
    for date_format, pattern in TIMESTAMP_PATTERNS.items():
        if not fields and re.search(pattern, line):
            name = YEARLESS_TIMESTAMP if date_format.startswith("%m%d") else LINE_TIMESTAMP
            fields[name] = Field(name, pattern, date_format)
            masked_line = re.sub(pattern, lambda match: "|" * len(match[0]), line)
    for name, prefix, suffix, unit, end in _iter_labelled_values(masked_line):
        # An earlier label may have this one as a suffix: global_step and step.
        earlier_match_count = len(re.findall(prefix + _NUMBER_PATTERN + suffix, line[:end])) - 1
        skip_pattern = (
            rf"(?:{prefix}\d[\d,.eE+-]*{suffix}.*?){{{earlier_match_count}}}" if earlier_match_count > 0 else ""
        )
        name = "tps/gpu" if name == "tps" and _TORCHTITAN_PATTERN.search(line) else name
        fields.setdefault(
            name, Field(name, skip_pattern + prefix + _NUMBER_PATTERN + suffix + _NUMBER_END_PATTERN, unit)
        )
    return list(fields.values())


def _iter_labelled_values(line: str) -> Iterator[tuple[str, str, str, str, int]]:
    """Yield the name, prefix pattern, suffix pattern, unit and end offset of each value in `line`."""
    start = 0
    for match in _VALUE_PATTERN.finditer(line):
        text, start = line[max(start, match.start() - 200) : match.start()], match.end()
        stem = re.sub(_SEPARATOR_PATTERN + "$", "", text)
        separator, label = text[len(stem) :], _DELIMITER_PATTERN.split(stem)[-1].strip()
        if match[3] is not None or label.startswith("-"):
            continue
        if label and separator:
            last_word = label.split()[-1]
            label = (
                last_word
                if is_training_text(label) and ("=" in separator or "_" in last_word)
                else _LABEL_PREFIX_PATTERN.sub("", label)
            )
            # world_size is the GPU count only in Megatron-LM's argument list. DeepSpeed's is the data-parallel size.
            if label != "world_size" or (".." in separator and "config.py" not in line):
                yield (
                    label,
                    re.escape(label) + _SEPARATOR_PATTERN,
                    re.escape(match[2] or ""),
                    (match[2] or "").strip(),
                    start,
                )
        elif stem.endswith(("|", ",")) and (label_match := _TRAILING_LABEL_PATTERN.match(line, match.end(1))):
            yield label_match[1], "[|,] *", re.escape(label_match[0]), "", label_match.end()
