"""Parsing and formatting of scenario values."""

from datetime import date

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ledger.compiler import constraints
from ledger.scenario.quantities import SEPARATOR_ADVICE, ParseError, parse_value
from ledger.scenario.writer import format_scenario_value
from tests.support import SIMPLE_SCENARIO, get_problems

AMOUNT, SHARE, LENGTH = (
    constraints.accept_number(0, 1e17),
    constraints.accept_fraction(0, 10),
    constraints.LENGTH_CONSTRAINT,
)
PRICE, MONEY, WIDTH = (
    constraints.accept_price(0, 1e6),
    constraints.accept_money(0, 1e15),
    constraints.accept_size(1, 1e7),
)
HOURS, SECONDS = constraints.accept_hours(0, 1e6), constraints.ValueConstraint("seconds", 0, 1e9)


def to_excel_serial(day):
    return (day - date(2000, 1, 1)).days + 36526  # Excel's serial number for 1 January 2000


@pytest.mark.parametrize(
    ("text", "constraint", "expected"),
    [
        *((text, AMOUNT, 2e12) for text in ("2T", "2 t", "2e12", "2E+12", "2,000B", "2 000 bn", "2T tokens", " 2T ")),
        ("1.5 trillion", AMOUNT, 1.5e12),
        ("1.1T", AMOUNT, 1_100_000_000_000),
        ("8k", AMOUNT, 8000),
        ("11_008", AMOUNT, 11008),
        *((text, LENGTH, 4096) for text in ("4,096", "4k", "4K", "4096.0", "4\u00a0096", "4’096", "\uff14\uff4b")),
        ("1M", LENGTH, 1_048_576),
        *((text, SHARE, 0.4) for text in ("40%", "40 %", "0.4", ".4", "40 percent", "40.0%", "4e-1")),
        ("170%", SHARE, 1.7),
        ("1.05", constraints.accept_factor(0, 3), 1.05),
        *zip(("800ms", "2m", "1.5h", "3 seconds", "1.250"), [SECONDS] * 5, (0.8, 120, 5400, 3, 1.25), strict=True),
        *zip(("90m", "2d", "6 hours", "1.5"), [HOURS] * 4, (1.5, 48, 6, 1.5), strict=True),
        *(("2.125", PRICE, 2.125), ("420,000", MONEY, 420_000), ("1.250M", MONEY, 1_250_000), ("4ki", WIDTH, 4096)),
        *(
            (text, constraints.DATE_CONSTRAINT, to_excel_serial(date(2027, 3, 21)))
            for text in ("2027-03-21", "2027/3/21", "21 March 2027", "Mar 21st, 2027", "21.03.2027", "3/21/2027")
        ),
        ("2027-03-21T09:00:00Z", constraints.DATE_CONSTRAINT, to_excel_serial(date(2027, 3, 21))),
        ("2027-03-21T14:00:00+02:00", constraints.DATETIME_CONSTRAINT, to_excel_serial(date(2027, 3, 21)) + 0.5),
        *(
            (text, constraints.MONTH_CONSTRAINT, to_excel_serial(date(2027, 3, 1)))
            for text in ("2027-03", "March 2027", "mar-2027")
        ),
        *((text, constraints.BOOLEAN_CONSTRAINT, "no") for text in ("No", "FALSE", "off")),
        ("BF-16", constraints.accept_choice("bf16", "fp8"), "bf16"),
        ("a\x1b[2Jb\x00", constraints.TEXT_CONSTRAINT, "a [2Jb"),
    ],
)
def test_parse_value_accepts_human_readable_formats(text, constraint, expected):
    assert parse_value(text, constraint) == expected


@pytest.mark.parametrize(
    ("text", "constraint", "code", "values"),
    [
        ("40", SHARE, "invalid_value", ["40%"]),
        ("2", SHARE, "invalid_value", ["2%", "200%"]),
        ("1,5T", AMOUNT, "invalid_value", [SEPARATOR_ADVICE]),
        ("0,400", SHARE, "invalid_value", [SEPARATOR_ADVICE]),
        ("4.096", LENGTH, "ambiguous_value", ["4096"]),
        ("420.000", MONEY, "ambiguous_value", ["420000", "420.0000"]),
        ("2,125", PRICE, "ambiguous_value", ["2125", "2.1250"]),
        ("1,500", SECONDS, "ambiguous_value", ["1500", "1.5000"]),
        ("13.750", AMOUNT, "ambiguous_value", ["13750", "13.7500"]),
        ("4k", WIDTH, "ambiguous_value", ["4000", "4096"]),
        ("4M", WIDTH, "ambiguous_value", ["4000000", "4194304"]),
        ("01/03/2027", constraints.DATE_CONSTRAINT, "ambiguous_value", ["2027-01-03", "2027-03-01"]),
        ("2027-02-30", constraints.DATE_CONSTRAINT, "invalid_value", ["2027-03-01"]),
        ("2027-03", constraints.DATE_CONSTRAINT, "invalid_value", ["2027-03-01"]),
        ("casual", constraints.accept_choice("full", "causal"), "invalid_value", ["causal"]),
        *(
            (text, AMOUNT, "invalid_value", [text])
            for text in ("nan", ".inf", "1e999", "2X", "40%", "yes", "0x10", "1:30")
        ),
        ("x" * 2001, constraints.TEXT_CONSTRAINT, "limit_exceeded", ["2,001", "2,000"]),
    ],
)
def test_parse_value_rejects_ambiguous_or_invalid_text_with_advice(text, constraint, code, values):
    with pytest.raises(ParseError) as error:
        parse_value(text, constraint)
    assert error.value.code == code
    message = str(error.value)
    assert code == "limit_exceeded" or constraint.describe() in message
    advice = message.replace(constraint.describe(), "")  # the description lists choices and examples too
    assert [value for value in values if value not in advice] == []


def test_currency_sign_must_match_plan_currency():
    constraint = constraints.accept_money(0, 100)
    assert [parse_value(text, constraint, "EUR") for text in ("€2.50", "2.50 EUR", "EUR 2.5")] == [2.5] * 3
    with pytest.raises(ParseError, match="USD") as error:
        parse_value("€2.50", constraint, "USD")
    assert error.value.code == "currency_mismatch"


@given(st.floats(1e-9, 1e17), st.sampled_from([AMOUNT, SHARE, constraints.accept_money(0, 1e17)]))
@example(420.125, MONEY)
def test_formatted_number_round_trips_exactly(number, constraint):
    assert parse_value(format_scenario_value(number, constraint), constraint, "USD") == number


def test_timestamp_out_of_range_after_utc_offset_is_rejected():
    actuals = {"date": "0001-01-01T00:00+05:00", "tokens_done": "1T", "gpu_hours": 1000}
    (problem,) = get_problems(SIMPLE_SCENARIO | {"actuals": actuals})
    assert problem.code == "invalid_value" and "actuals.date" in problem.message
