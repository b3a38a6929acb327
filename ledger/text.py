"""Sanitizes, normalizes and measures user-supplied text."""

import re

lazy import wcwidth

SEPARATORS = r"[\s_\-\u2010-\u2015]+"
CURRENCY_SIGNS = {"$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD"), "€": ("EUR",), "£": ("GBP",), "¥": ("JPY", "CNY")}


def sanitize_text(text: str) -> str:
    """Return `text` with control characters other than newline replaced by spaces, and surrogate pairs combined.

    A cell cannot store control characters, and a terminal would interpret them.
    """
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes emoji as surrogates
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without whitespace, hyphens or underscores."""
    return re.sub(SEPARATORS, "", name.lower())


def get_display_width(text: str) -> int:
    """Return the display width of `text` in columns: 2 for a wide character, 0 for a combining one."""
    return len(text) if text.isascii() else wcwidth.width(text, control_codes="ignore")
