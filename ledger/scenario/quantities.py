"""Parse human-readable values: 2T, 1.5 trillion, 4,096, 40 %, 128k, 1 March 2027."""

import math
import re
import unicodedata
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ledger.compiler.constraints import MAX_TEXT_LENGTH, SECONDS_PER_UNIT, Value, ValueConstraint
from ledger.errors import format_suggestion
from ledger.expressions.dates import to_serial
from ledger.text import CURRENCY_SIGNS, normalize_name, sanitize_text

_DECIMAL_MULTIPLIERS = {
    **dict.fromkeys(("k", "thousand"), 10**3),
    **dict.fromkeys(("m", "mn", "million"), 10**6),
    **dict.fromkeys(("b", "bn", "g", "billion"), 10**9),
    **dict.fromkeys(("t", "tn", "trillion"), 10**12),
}
_LENGTH_MULTIPLIERS = {**_DECIMAL_MULTIPLIERS, "k": 1024, "ki": 1024, "m": 1024**2, "mi": 1024**2}
_SECONDS_PER_SUFFIX = {
    **dict.fromkeys(("ms", "msec", "millisecond"), Decimal("0.001")),
    **dict.fromkeys(("s", "sec", "second"), Decimal(1)),
    **dict.fromkeys(("m", "min", "minute"), Decimal(60)),
    **dict.fromkeys(("h", "hr", "hour"), Decimal(3600)),
    **dict.fromkeys(("d", "day"), Decimal(86_400)),
    **dict.fromkeys(("w", "week"), Decimal(604_800)),
}
BATCH_SIZE_CONSTRAINT = ValueConstraint("size", 1, 1e17)  # tokens per step, where 4M is often meant as 4,194,304
SEPARATOR_ADVICE = " Write decimals with a point, and thousands in groups of three."
_GROUPED_DIGITS_PATTERN = r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:[ '’]\d{3})+)"
_NUMBER_PATTERN = re.compile(
    rf"([+-]?(?:(?:{_GROUPED_DIGITS_PATTERN}|\d+(?:_\d+)*)(?:\.\d*)?|\.\d+)(?:e[+-]?\d{{1,3}})?)"
    r" ?(%|percent|[a-z]+?)?(?: tokens)?",
    re.ASCII,
)
_SYNONYMS = {
    **{"true": "yes", "y": "yes", "on": "yes", "false": "no", "n": "no", "off": "no"},
    **{"bfloat16": "bf16", "float16": "fp16", "float8": "fp8", "ablations": "ablation"},
    **dict.fromkeys(("eval", "evals", "evaluations"), "evaluation"),
}
_DAY_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_MONTH_FORMATS = ("%Y %m", "%B %Y", "%b %Y", "%m %Y")


class ParseError(ValueError):
    """A rejected value. The caller knows its location, and reports it as a `Problem` with this `code`."""

    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


def parse_value(raw: Any, constraint: ValueConstraint, currency: str = "") -> Value:
    """Return `raw` as a cell value of the kind that `constraint` accepts. Amounts may be marked with `currency`.

    Raise ParseError with a message that the caller prefixes with the key. Bounds are not checked.
    """
    if isinstance(raw, dict | list | tuple | set):
        message = f"must be {constraint.describe()}, not a {'mapping' if isinstance(raw, dict) else 'list'}"
        raise ParseError(message, code="invalid_value")
    return _parse_scalar(str(raw), constraint, currency)


@lru_cache(maxsize=4096)  # a sweep reads the same values again for every combination
def _parse_scalar(raw: str, constraint: ValueConstraint, currency: str) -> Value:
    if constraint.kind == "text":
        return _parse_text(raw)
    text = " ".join(unicodedata.normalize("NFKC", raw).lower().replace("−", "-").split())
    if constraint.keyword and text == constraint.keyword:
        return text
    try:
        if constraint.kind == "choice":
            return _parse_choice(text, constraint)
        if constraint.is_date:
            return to_serial(_parse_date(text, constraint))
        return _parse_number(
            _strip_currency(text, currency) if constraint.kind in ("money", "price") else text, constraint
        )
    except ValueError as error:
        code = error.code if isinstance(error, ParseError) else "invalid_value"
        raise ParseError(f"must be {constraint.describe()}; found {raw[:60]!r}.{error}", code=code) from None


def parse_bounded_number(text: str, constraint: ValueConstraint) -> float:
    """Return `text` as a number within the bounds of `constraint`, or raise ParseError.

    This is for options that have no cell, and so no formula that checks their bounds.
    """
    value = parse_value(text, constraint)
    if not isinstance(value, float) or not constraint.minimum <= value <= constraint.maximum:
        raise ParseError(f"must be {constraint.describe()}; found {text[:60]!r}.", code="invalid_value")
    return value


def _parse_text(text: str) -> str | None:
    if len(text) > MAX_TEXT_LENGTH:
        raise ParseError(f"has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}", code="limit_exceeded")
    return sanitize_text(text).strip() or None


def _parse_choice(text: str, constraint: ValueConstraint) -> str:
    choice_by_spelling = {normalize_name(choice): choice for choice in constraint.choices}
    if "january" in choice_by_spelling:
        for month_number, month in enumerate(constraint.choices, 1):
            choice_by_spelling |= dict.fromkeys((str(month_number), f"{month_number:02}", month[:3].lower()), month)
    spelling = _SYNONYMS.get(normalize_name(text), normalize_name(text))
    if spelling not in choice_by_spelling:
        raise ValueError(format_suggestion(text, constraint.choices))
    return choice_by_spelling[spelling]


def split_price(raw: Any) -> tuple[Any, str | None]:
    """Return the amount and currency code of `raw`, such as `3 EUR` or `€3`.

    Without a currency, or with a sign that several currencies share, return `raw` and None.
    """
    match = re.fullmatch(r"\s*(?:([A-Za-z]{3}|[€£])\s*)?([\d.,]+)\s*([A-Za-z]{3}|[€£])?\s*", str(raw))
    if not match or bool(match[1]) == bool(match[3]):
        return raw, None
    currency = match[1] or match[3]
    return match[2], CURRENCY_SIGNS[currency][0] if currency in CURRENCY_SIGNS else currency.upper()


def _strip_currency(text: str, currency: str) -> str:
    """Return `text` without the sign or code of `currency`. Raise ParseError for another currency's sign."""
    for sign, currencies in CURRENCY_SIGNS.items():
        if sign in text and currency.upper() not in (sign, *currencies):
            advice = f" The plan's currency is {currency}: set price.currency, or drop the sign."
            raise ParseError(advice, code="currency_mismatch")
        text = text.replace(sign, "")
    return text.removeprefix(currency.lower()).removesuffix(currency.lower()).strip()


def _get_suffix_multiplier(suffix: str, number: Decimal, constraint: ValueConstraint) -> Decimal | int:
    """Return the factor that `suffix` applies to `number`, in the unit of `constraint`."""
    if constraint.kind in SECONDS_PER_UNIT and (
        suffix_seconds := _SECONDS_PER_SUFFIX.get(suffix) or _SECONDS_PER_SUFFIX.get(suffix.removesuffix("s"))
    ):
        return suffix_seconds / SECONDS_PER_UNIT[constraint.kind]
    if constraint.kind == "size" and suffix in ("k", "m"):
        decimal, binary = (
            number * multiplier_by_suffix[suffix]
            for multiplier_by_suffix in (_DECIMAL_MULTIPLIERS, _LENGTH_MULTIPLIERS)
        )
        raise ParseError(f" It could be {decimal:.0f} or {binary:.0f}: write one of those.", code="ambiguous_value")
    multipliers = _LENGTH_MULTIPLIERS if constraint.kind in ("length", "size") else _DECIMAL_MULTIPLIERS
    if suffix not in multipliers:
        raise ValueError("")
    return multipliers[suffix]


def _is_separator_ambiguous(digits: str, suffix: str | None, constraint: ValueConstraint) -> bool:
    """Return whether the only separator in `digits` could mark thousands or decimals, depending on the locale."""
    if not (match := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", digits)) or suffix:
        return False
    if match[1] == ",":
        return constraint.kind in ("price", "seconds")
    return constraint.is_integer or constraint.kind == "money" or (constraint.kind == "number" and digits.endswith("0"))


def _parse_number(text: str, constraint: ValueConstraint) -> float:
    """Return the number in `text`. A ValueError's message is advice for the caller to append, and may be empty."""
    match = _NUMBER_PATTERN.fullmatch(text) if len(text) < 60 else None
    if not match:
        comma_match = re.search(r"\d,\d", text)
        raise ValueError(SEPARATOR_ADVICE if comma_match else "")
    digits, suffix = match.groups()
    number = Decimal(re.sub(r"[,_ '’]", "", digits))
    if constraint.kind == "fraction":
        if suffix in ("%", "percent"):
            number /= 100
        elif suffix:
            raise ValueError("")
        elif number > constraint.max_without_percent_sign:
            raise ValueError(
                f" Did you mean {digits}%?" + (f" Or {number * 100:f}%?" if number <= constraint.maximum else "")
            )
    elif suffix:
        number *= _get_suffix_multiplier(suffix, number, constraint)
    if _is_separator_ambiguous(digits, suffix, constraint):
        as_integer, as_decimal = re.sub(r"[.,]", "", digits), f"{Decimal(digits.replace(',', '.')):.4f}"
        alternative = "" if constraint.is_integer else f" Or {as_decimal}? Write one of those."
        raise ParseError(f" Did you mean {as_integer}?{alternative}", code="ambiguous_value")
    if not math.isfinite(number):
        raise ValueError("")
    return float(number)


def _parse_date(text: str, constraint: ValueConstraint) -> datetime:
    """Return the date in `text` as a naive datetime. Raise ParseError if the order of day and month is ambiguous."""
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d", text):
        timestamp = datetime.fromisoformat(text.upper())
        if timestamp.year in (MINYEAR, MAXYEAR):  # conversion to UTC could overflow
            raise ValueError("")
        if constraint.kind == "moment":
            return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
        return datetime(timestamp.year, timestamp.month, timestamp.day)
    normalized_text = " ".join(re.sub(r"[-/.,]|(?<=\d)(?:st|nd|rd|th)\b", " ", text).split())
    formats = _DAY_FORMATS + (_MONTH_FORMATS if constraint.kind == "month" else ())
    candidates = set()
    for date_format in (*formats, "%d %m %Y", "%m %d %Y"):
        try:
            candidates.add(datetime.strptime(normalized_text, date_format))
        except ValueError:
            continue
    if not candidates:
        raise ValueError(" Write it as 2027-03-01.")
    if len(candidates) > 1:
        alternatives = " or ".join(f"{candidate:%Y-%m-%d}" for candidate in sorted(candidates))
        raise ParseError(f" It could be {alternatives}: write one of those.", code="ambiguous_value")
    return candidates.pop()
