"""Value constraints. An input's constraint drives the scenario parser, the cell's data validation and its flag."""

from datetime import datetime
from typing import Literal, NamedTuple

from ledger.expressions.dates import from_serial, to_serial
from ledger.expressions.number_formatting import format_bound

Value = str | float | bool | None
Kind = Literal[
    "count",
    "size",  # a count that is often a power of two, so 4k is ambiguous
    "length",  # in tokens, where 4k is 4,096
    "number",
    "money",
    "price",
    "seconds",
    "minutes",
    "hours",
    "fraction",
    "date",
    "month",
    "moment",
    "choice",
    "text",
]

SECONDS_PER_UNIT = {"seconds": 1, "minutes": 60, "hours": 3600}
MAX_TEXT_LENGTH = 2000
CURRENT_KEYWORD = "current"  # keyword for a model or accelerator name: the plan's current one


class ValueConstraint(NamedTuple):
    """The values that an input accepts."""

    kind: Kind  # selects how a value is parsed and described
    minimum: float = 0  # inclusive, in the unit of `kind`; a serial number for a date
    maximum: float = 0  # inclusive, like `minimum`
    choices: tuple[str, ...] = ()  # the accepted strings, if `kind` is "choice"
    max_without_percent_sign: float = 1  # a larger fraction requires a % sign, since 2 could be 2% or 200%
    keyword: str = ""  # a string that is accepted instead of a number

    @property
    def is_integer(self) -> bool:
        return self.kind in ("count", "size", "length", "date", "month")

    @property
    def is_date(self) -> bool:
        return self.kind in ("date", "month", "moment")

    def describe(self) -> str:
        """Return the accepted values as a noun phrase, to follow "must be"."""
        if self.kind == "text":
            return "text"
        if self.kind == "choice":
            return f"{', '.join(self.choices[:-1])} or {self.choices[-1]}"
        if self.is_date:
            return f"a date from {from_serial(self.minimum):%Y} to {from_serial(self.maximum):%Y}"
        if self.kind == "fraction":
            return f"a percentage from {self.minimum:.0%} to {self.maximum:.0%}" + f", or {self.keyword}" * bool(
                self.keyword
            )
        unit_suffix = f" of {self.kind}" * (self.kind in SECONDS_PER_UNIT)
        return (
            f"a {'whole ' if self.is_integer else ''}number{unit_suffix} "
            f"from {format_bound(self.minimum)} to {format_bound(self.maximum)}"
        )

    def build_violation_formula(self, cell: str) -> str:
        """Return a formula that is true if the non-blank `cell` is invalid, and never returns an error value."""
        if self.kind == "text":
            return f"ISERROR({cell})"
        if self.kind == "choice":
            choice_tests = ",".join(f'{cell}="{choice}"' for choice in self.choices)
            return f"IF(ISTEXT({cell}),NOT(OR({choice_tests})),TRUE)"
        integer_test = f",{cell}<>INT({cell})" if self.is_integer else ""
        non_numeric_test = f'IF(ISTEXT({cell}),{cell}<>"{self.keyword}",TRUE)' if self.keyword else "TRUE"
        return (
            f"IF(ISNUMBER({cell}),"
            f"OR({cell}<{self.minimum:.10G},{cell}>{self.maximum:.10G}{integer_test}),{non_numeric_test})"
        )


def accept_count(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("count", minimum, maximum)


def accept_size(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("size", minimum, maximum)


def accept_price(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("price", minimum, maximum)


def accept_hours(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("hours", minimum, maximum)


def accept_number(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("number", minimum, maximum)


def accept_money(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("money", minimum, maximum)


def accept_fraction(minimum: float, maximum: float) -> ValueConstraint:
    return ValueConstraint("fraction", minimum, maximum)


def accept_factor(minimum: float, maximum: float) -> ValueConstraint:
    """Return a fraction constraint for values near 100%, where 1.05 without a % sign unambiguously means 105%."""
    return ValueConstraint("fraction", minimum, maximum, max_without_percent_sign=maximum)


def accept_choice(*choices: str) -> ValueConstraint:
    return ValueConstraint("choice", choices=choices)


TEXT_CONSTRAINT = ValueConstraint("text")
BOOLEAN_CONSTRAINT = accept_choice("yes", "no")
LENGTH_CONSTRAINT = ValueConstraint("length", 16, 1e9)
DATE_CONSTRAINT = ValueConstraint("date", to_serial(datetime(2000, 1, 1)), to_serial(datetime(2100, 12, 31)))
MONTH_CONSTRAINT = DATE_CONSTRAINT._replace(kind="month")
DATETIME_CONSTRAINT = DATE_CONSTRAINT._replace(kind="moment")
