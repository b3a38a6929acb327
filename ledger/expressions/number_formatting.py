"""Number formatting for the terminal, the HTML reports and the workbook's text formulas."""

import math
import re
from collections.abc import Callable
from typing import Any

from ledger.expressions import units
from ledger.expressions.dates import from_serial

_MAGNITUDES = ((1e12, "T", "trillion"), (1e9, "B", "billion"), (1e6, "M", "million"))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SCIENTIFIC_THRESHOLD = 1e13


def _build_three_digit_formula(min_magnitude: int) -> str:
    """Return a formula that formats # to three significant digits, with no more decimals than `min_magnitude` gets."""
    return (
        f"IF(#<1E6,FIXED(#,2-INT(LOG10(MAX(#,{min_magnitude})))),"
        "FIXED(#/IF(#<1E9,1E6,IF(#<1E12,1E9,1E12)),2-MOD(INT(LOG10(#)),3))"
        '&IF(#<1E9," million",IF(#<1E12," billion"," trillion")))'
    )


# The field styles of text templates. A workbook cannot call Python, so each is a formula, with # for the value.
# They use FIXED and MID, because TEXT's format codes depend on the reader's locale.
FORMAT_FORMULAS = {
    "text": "#",
    "whole": "FIXED(#,0)",
    "tenths": "FIXED(#,1)",
    "about": _build_three_digit_formula(min_magnitude=1),
    "money": f'currency&" "&{_build_three_digit_formula(min_magnitude=100)}',
    "percent": 'FIXED(100*#,0)&"%"',
    "percent1": 'ROUND(100*#,1)&"%"',
    "billions": 'IF(#<1E9,ROUND(#/1E6,1)&" M",IF(#<1E12,ROUND(#/1E9,2)&" B",ROUND(#/1E12,3)&" T"))',
    "date": 'DAY(#)&" "&MID("JanFebMarAprMayJunJulAugSepOctNovDec",3*MONTH(#)-2,3)&" "&YEAR(#)',
}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _format_trimmed(number: float, decimals: int) -> str:
    """Return `number` with thousands separators and at most `decimals` decimals, without trailing zeros."""
    text = f"{number:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _format_with_suffix(number: float, decimals: int = 3) -> str:
    candidates = (
        f"{_format_trimmed(number / magnitude, decimals)} {suffix}"
        for magnitude, suffix, _ in _MAGNITUDES
        if abs(number) >= magnitude
    )
    return next(candidates, f"{number:,.0f}")


def format_bound(number: float) -> str:
    """Return the constraint bound `number` with its magnitude as a word, such as "100 million"."""
    return next(
        (
            f"{number / magnitude:,g} {magnitude_name}"
            for magnitude, _, magnitude_name in _MAGNITUDES
            if number >= magnitude
        ),
        f"{number:,g}",
    )


def _format_amount(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else _format_trimmed(number, 1 if abs(number) >= 1 else 3)


def _format_date(serial: float) -> str:
    return f"{from_serial(serial):%d %b %Y}".lstrip("0")


_FORMATTERS: dict[str, Callable[[float], str]] = {
    units.PERCENT.number_format: lambda number: f"{number:.1%}",
    units.SCALE.number_format: lambda number: f"{_format_trimmed(100 * number, 4)}%",
    units.PROBABILITY.number_format: lambda number: f"{number:.0%}",
    units.PERCENT_CHANGE.number_format: lambda number: f"{number:+.1%}",
    units.FLOPS.number_format: lambda number: f"{number:.3e}".replace("e+", "e"),
    units.FLOPS_PER_TOKEN.number_format: lambda number: f"{number / 1e9:,.3f} G",
    units.TOKENS.number_format: _format_with_suffix,
    units.ROUNDED_TOKENS.number_format: lambda number: _format_with_suffix(number, 2),
    units.PARAMETERS.number_format: lambda number: _format_with_suffix(number, 2),
    units.DAYS.number_format: lambda number: f"{number:,.1f}" if abs(number) >= 0.05 else f"{number:.1g}",
    units.HOURS.number_format: lambda number: (
        _format_trimmed(number, 2) if 1 <= number < 100 else _format_amount(number)
    ),
    units.SECONDS.number_format: lambda number: format_significant(number, 5),
    units.MULTIPLE.number_format: lambda number: f"{number:,.{1 if number >= 1 else 3}f}×",
    units.PRICE.number_format: lambda number: (
        f"{number:,.2f}" if round(number, 2) == number else _format_trimmed(number, 4)
    ),
    units.DATE.number_format: _format_date,
    units.DATETIME.number_format: lambda serial: f"{_format_date(serial)} {from_serial(serial):%H:%M}",
    units.MONTH.number_format: lambda serial: f"{from_serial(serial):%b %Y}",
}


def format_for_terminal(value: Any, unit: units.Unit) -> str:
    """Return `value` as plain text in the format of `unit`, without its label. Text is unchanged, and None is empty."""
    if not is_number(value):
        return "" if value is None else str(value)
    return _FORMATTERS.get(unit.number_format, _format_amount)(value)


def format_input_value(value: Any) -> str:
    """Return the input `value` as an error message quotes it. Text is truncated to 60 characters."""
    if value is None:
        return "nothing"
    return f"{value:,.15g}" if isinstance(value, float) else f"the text {str(value)[:60]!r}"


def _format_scientific(value: float, decimals: int = 3) -> str:
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def _format_absolute_value(value: float, unit: units.Unit) -> str:
    """Return `value` without its sign. A money amount below 100 gets two decimals."""
    is_small_money_amount = unit.label == units.MONEY.label and unit != units.PRICE and 0 < abs(value) < 100
    return f"{abs(value):.2f}" if is_small_money_amount else format_for_terminal(abs(value), unit)


def format_for_html(value: Any, unit: units.Unit) -> str:
    """Return `value` in the format of `unit`, with a Unicode minus sign and superscript powers of ten."""
    if not is_number(value):
        return format_for_terminal(value, unit)
    if unit == units.TEXT:
        return f"{value:.15g}"
    if unit.number_format == units.FLOPS.number_format:
        return _format_scientific(value)
    if unit.number_format.startswith("+"):
        return format_signed(value, unit if unit != units.PERCENT_CHANGE else units.PERCENT)
    text = _format_absolute_value(value, unit)
    return f"−{text}" if value < 0 and text.strip("0.%") else text


def format_signed(value: float, unit: units.Unit = units.COUNT) -> str:
    """Return `value` in the format of `unit`, with a plus or minus sign unless it rounds to zero."""
    text = _format_absolute_value(value, unit)
    return f"{'−' if value < 0 else '+'}{text}" if text.strip("0.%") else text


def format_significant(value: Any, digits: int = 3, strip_zeros: bool = True) -> str:
    """Return `value` rounded to `digits` significant digits, such as "322,000"."""
    if not is_number(value) or value == 0:
        return format_for_html(value, units.COUNT)
    value = float(f"{value:.{digits}g}")
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{value:,.{max(0, decimals)}f}"
    return (text.rstrip("0").rstrip(".") if strip_zeros and decimals > 0 else text).replace("-", "−")


def format_approximate(value: Any) -> str:
    """Return `value` as the `about` style of text formulas does, such as "322,000" or "25.4 million"."""
    for magnitude, _, magnitude_name in _MAGNITUDES if is_number(value) else ():
        if abs(float(f"{value:.3g}")) >= magnitude:
            return f"{format_significant(value / magnitude, strip_zeros=False)} {magnitude_name}"
    return format_significant(value)


def format_compact(value: float, digits: int = 3, scale: float | None = None) -> str:
    """Return `value` as a chart label with `digits` significant digits, such as "25.4 M".

    An axis passes its largest value as `scale`, so that all its labels have the same suffix.
    """
    for magnitude, suffix, _ in (*_MAGNITUDES, (1e4, "k", "")):
        if value and abs(scale or float(f"{value:.{digits}g}")) >= magnitude:
            return f"{format_significant(value / (1e3 if suffix == 'k' else magnitude), digits)} {suffix}"
    return format_significant(value, digits)


def format_percent(value: Any, decimals: int = 1) -> str:
    """Return the fraction `value` as a percentage with at most `decimals` decimals."""
    return f"{round(100 * value, decimals):g}%" if is_number(value) else format_for_html(value, units.PERCENT)


def format_precise(value: Any, unit: units.Unit) -> str:
    """Return `value` with enough digits for a reader to reproduce the arithmetic that uses it."""
    if not is_number(value):
        return format_for_html(value, unit) or "0"
    if unit.number_format == units.PERCENT.number_format:
        return format_percent(value, 3)
    if abs(value) >= _SCIENTIFIC_THRESHOLD or 0 < abs(value) < 0.001:
        return re.sub(r"\.?0+ ×", " ×", _format_scientific(value, 4)).replace("-", "−")
    return f"{value:,.0f}".replace("-", "−") if abs(value) >= 10_000 else format_significant(value, 5)
