"""Low/base/high input ranges, and the effective bounds that apply when the base is outside its range."""

from typing import NamedTuple

from ledger.compiler import ConditionalText, DiagnosticRule, Formula, ValidationRule, build_text_formula
from ledger.expressions.units import NUMBER, PERCENT

TYPICAL = "typical"


def build_lower_bound(base: str, low: str, high: str) -> str:
    """Return the formula for the effective lower bound of the range from `low` to `high`.

    If `base` is below `low`, the range is rescaled to have `base` as its midpoint, so that downside risk remains.
    """
    return f"IF({base}<{low},{base}*2*{low}/({low}+{high}),{low})"


def build_upper_bound(base: str, low: str, high: str) -> str:
    """Return the formula for the effective upper bound of the range from `low` to `high`.

    A `base` above `high` becomes the bound. A `base` below `low` rescales the range, as in `build_lower_bound`.
    """
    return f"IF({base}<{low},{base}*2*{high}/({low}+{high}),MAX({base},{high}))"


def build_inverted_range_condition(low: str, high: str) -> str:
    """Return the condition that `low` and `high` are both numbers and `low` exceeds `high`."""
    return f"AND(COUNT({low},{high})=2,{low}>{high})"


class InputRange(NamedTuple):
    """A range given by the three inputs `{name}_low`, `{name}_base` and `{name}_high`."""

    name: str
    label: str
    typical_share_range: str = ""  # if the inputs accept `typical`: the name of the range of fractions that it denotes
    typical_reference: str = ""  # the name of the symbol that those fractions multiply

    @property
    def base(self) -> str:
        """The name of the symbol that holds the base as a number."""
        return f"{self.name}_level" if self.typical_share_range else f"{self.name}_base"

    def build_numeric_values(self, reference: str, numeric_base: str) -> tuple[str, str, str]:
        """Return numeric (base, low, high) formulas for a range whose inputs accept `typical`.

        Typical values are fractions of `reference`. `numeric_base` references the result of the first formula. Bounds
        set to `typical` still apply when the base is a number, so that a what-if keeps its range.
        """
        base, low, high = self.input_names
        typical_base, typical_low, typical_high = (
            f"{self.typical_share_range}_{suffix}*{reference}" for suffix in ("base", "low", "high")
        )

        # Round down, so that entering the displayed low bound as the base does not put the base below the range.
        retained_low = f"MEDIAN(0.001,ROUNDDOWN({typical_low}+1E-9,3),MIN(1,{high}))"
        retained_high = f"MAX({typical_high},N({low}))"

        def build_bound(input_name: str, typical_bound: str, retained_bound: str) -> str:
            return (
                f"IF(ISTEXT({base}),{typical_bound},IF(ISTEXT({input_name}),{retained_bound},"
                f"IF(ISBLANK({input_name}),{numeric_base},{input_name})))"
            )

        return (
            f"IF(ISTEXT({base}),{typical_base},{base})",
            build_bound(low, typical_low, retained_low),
            build_bound(high, typical_high, retained_high),
        )

    @property
    def input_names(self) -> list[str]:
        """The input names, in the order base, low, high."""
        return [f"{self.name}_{suffix}" for suffix in ("base", "low", "high")]

    @property
    def order_rule(self) -> ValidationRule:
        """The rule that rejects a low input above the high input."""
        low, high = f"{self.name}_low", f"{self.name}_high"
        return ValidationRule(
            input_name=low,
            violation_condition=build_inverted_range_condition(low, high),
            message="cannot be above the high value",
            code="inverted_range",
        )

    def build_bounds(self, base: str) -> tuple[str, str]:
        """Return the formulas for the effective (lower, upper) bounds, with `base` as the base value."""
        bound_names = (f"{self.name}_from", f"{self.name}_to")
        return build_lower_bound(base, *bound_names), build_upper_bound(base, *bound_names)

    def declare_formulas(self, default_low: str = "", default_high: str = "") -> list[Formula]:
        """Return the formulas for the stated bounds, the effective bounds and their ratios to the base.

        `default_low` and `default_high` replace a blank bound. If they are empty, the base replaces it.
        """
        name, label, base = self.name, self.label, self.base
        lower_bound, upper_bound = self.build_bounds(base)
        has_base = f"AND(inputs_ok,COUNTA({name}_base)=1)"
        low = f"IF(ISBLANK({name}_low),{default_low or base},{name}_low)"
        high = f"IF(ISBLANK({name}_high),{default_high or base},{name}_high)"
        base_formulas = []
        if self.typical_share_range:
            numeric_base, low, high = self.build_numeric_values(self.typical_reference, base)
            base_formulas.append(
                Formula(
                    base,
                    f"{label}, as a number",
                    numeric_base,
                    PERCENT,
                    report_label=f"plan’s {name}",
                    condition=has_base,
                )
            )
        return [
            *base_formulas,
            Formula(f"{name}_from", f"{label}, from", low, PERCENT, condition=has_base),
            Formula(f"{name}_to", f"{label}, to", high, PERCENT, condition=has_base),
            Formula(f"{name}_floor", f"{label}, lowest", lower_bound, PERCENT, condition=has_base),
            Formula(f"{name}_ceiling", f"{label}, highest", upper_bound, PERCENT, condition=has_base),
            Formula(
                f"{name}_down",
                f"{label}, lowest over base",
                f"{name}_floor/{base}",
                NUMBER,
                condition=has_base,
                fallback="1",
            ),
            Formula(
                f"{name}_up",
                f"{label}, highest over base",
                f"{name}_ceiling/{base}",
                NUMBER,
                condition=has_base,
                fallback="1",
            ),
        ]

    def declare_range_diagnostic(self, display_name: str) -> DiagnosticRule:
        """Return the rule that warns of a base outside its range. The message refers to it as `display_name`."""
        name, base = self.name, self.base
        return DiagnosticRule(
            f"The base {display_name} is within its range",
            failure_condition=f"OR({base}<{name}_from,{base}>{name}_to)",
            message=build_text_formula(
                f"The base {display_name} of [{base}:percent1] is outside its range of [{name}_from:percent1] to "
                f"[{name}_to:percent1], so the range ",
                ConditionalText(f"{base}<{name}_from", "was taken down with it", "was widened"),
                f": it is now [{name}_floor:percent1] to [{name}_ceiling:percent1].",
            ),
            code=f"{name}_outside_range",
            condition=f"IF(plan_ok,AND(hours_by_{name}>0,OR(ISNUMBER({name}_low),{name}_to>{name}_from)),FALSE)",
        )
