"""Percentiles of the plan's GPU-hours.

Speed and goodput have triangular distributions, independent of each other and shared by all lines. A column holds the
hours at each quantile of speed, and a row holds the hours factor at each quantile of goodput. Their outer product is
the grid of outcomes, which needs no cells. Lines with a line-specific goodput have a second column and row.
"""

from typing import NamedTuple

from ledger.compiler import ALWAYS, POSITION, Formula, ModelModule, Section, Table, TableExtension
from ledger.expressions.units import COST_LABEL, GPU_HOURS, MONEY, NUMBER, PERCENT, PROBABILITY, YES_NO
from ledger.model.cost.prices import build_cost_with_contingency
from ledger.model.lines.line_items import ACHIEVED_RANGE, PLAN_GOODPUT_RANGE, RL_ESTIMATE_RANGE, declare_numeric_column
from ledger.model.risk.distributions import (
    build_hours_factor,
    build_triangular_quantile,
    declare_distribution_parameters,
)
from ledger.model.throughput.attainment import GOODPUT_ACHIEVED
from ledger.model.throughput.efficiency import GOODPUT

QUANTILE_COUNT = 50
HAS_LINE_GOODPUT = "N(hours_by_goodput_achieved)>0"
_SCOPE_NOTE = "Covers MFU and goodput only."
# The ratio of each line's speed to its base speed, at the current row's quantile.
LINE_SPEED_QUANTILE = build_triangular_quantile("line_slowest", "line_fastest", "line_below", "line_rise", "line_fall")


def _build_percentile_rank(confidence: str, point_count: int) -> str:
    """Return the formula for PERCENTILE's rank argument (0 to 1) at `confidence`, over `point_count` values."""
    # PERCENTILE ranks its first and last value at 0 and 1, whereas these quantiles are interval midpoints.
    return f"({confidence}*{point_count}-0.5)/{point_count - 1}"


def _build_array_percentile(values: str, rank: str) -> str:
    """Return the formula for the percentile at `rank` of `values`, a defined name or an array expression."""
    # SUMPRODUCT forces array evaluation of an expression.
    return f"PERCENTILE({values},{rank})" if values.isidentifier() else f"SUMPRODUCT(PERCENTILE({values},{rank}))"


class OutcomeGrid(NamedTuple):
    """The grid of outcomes, as formulas: two columns of GPU-hours, each with a row of goodput factors.

    `hours` covers the lines at the plan's goodput, and `line_goodput_hours` those with a line-specific goodput.
    `fixed_hours` is added to every outcome.
    """

    hours: str = "slow_hours"
    line_goodput_hours: str = "slow_own_hours"
    goodput_factor: str = "lost_stretch"
    line_goodput_factor: str = "lost_own_stretch"
    fixed_hours: str = "fixed_hours"

    @property
    def grid(self) -> str:
        """The array expression for all outcomes, in GPU-hours, without `fixed_hours`."""
        return f"{self.hours}*{self.goodput_factor}+{self.line_goodput_hours}*{self.line_goodput_factor}"

    def _build_joint_percentile(self, confidence: str) -> str:
        """Return the formula for the percentile of the whole grid at `confidence`, without `fixed_hours`."""
        # Most plans have no second term, and omitting it halves the evaluation time.
        grids = (self.grid, f"{self.hours}*{self.goodput_factor}")
        two_terms, one_term = (
            _build_array_percentile(grid, _build_percentile_rank(confidence, QUANTILE_COUNT**2)) for grid in grids
        )
        return f"IF(hours_by_goodput_achieved>0,{two_terms},{one_term})"

    def _build_marginal_percentile(self, confidence: str) -> str:
        """Return the formula for the product of the column's and the row's percentiles at `confidence`.

        If only speed or only goodput varies, the grid has runs of tied values, so its percentile is a step function.
        """
        return "+".join(
            "*".join(
                _build_array_percentile(marginal, _build_percentile_rank(confidence, QUANTILE_COUNT))
                for marginal in marginals
            )
            for marginals in ((self.hours, self.goodput_factor), (self.line_goodput_hours, self.line_goodput_factor))
        )

    def build_percentile(self, confidence: str) -> str:
        """Return the formula for the GPU-hours at `confidence`, a formula for a probability (0 to 1)."""
        return (
            f"IF(both_vary,{self._build_joint_percentile(confidence)},{self._build_marginal_percentile(confidence)})"
            f"+{self.fixed_hours}"
        )

    def declare_percentile_formulas(self, name: str, conditions: str) -> list[Formula]:
        """Return `name`, the GPU-hours at the requested confidence, preceded by a helper that shortens its formula.

        `name` starts with @ for table columns. `conditions` holds comma-separated arguments of AND.
        """
        condition, bare_name = f"AND({conditions},ISNUMBER(confident_hours))", name.removeprefix("@")
        hours = f"IF(both_vary,{name}_in_grid,{self._build_marginal_percentile('confidence_asked')})+{self.fixed_hours}"
        return [
            Formula(
                f"{bare_name}_in_grid",
                "Percentile of the grid",
                self._build_joint_percentile("confidence_asked"),
                GPU_HOURS,
                condition=f"AND({conditions},ISNUMBER(confident_hours),both_vary=TRUE)",
            ),
            Formula(bare_name, "Hours at the confidence asked", hours, GPU_HOURS, condition=condition),
        ]


PLAN_OUTCOMES = OutcomeGrid()


def _build_cumulative_probability(hours: str) -> str:
    """Return the formula for the probability that the plan needs at most `hours` GPU-hours."""
    return f"SUMPRODUCT(({PLAN_OUTCOMES.grid}<={hours}-fixed_hours)*1)/{QUANTILE_COUNT**2}"


def _build_extreme_hours(speed_bound: str, goodput_bound: str) -> str:
    """Return the formula for the subtotal in GPU-hours with every speed and goodput at a bound of its range.

    `speed_bound` is "slowest" or "fastest", and `goodput_bound` is "down" or "up".
    """
    weights = f"line_plans_weight/goodput_{goodput_bound}+line_own_weight/goodput_achieved_{goodput_bound}"
    return f"SUMPRODUCT(({weights})/line_{speed_bound})+fixed_hours"


LINE_DISTRIBUTIONS = TableExtension(
    "line",
    [
        declare_numeric_column(
            "plans_weight", "At the plan's goodput", f"IF(@goodput_from={PLAN_GOODPUT_RANGE},@weight,0)", GPU_HOURS
        ),
        declare_numeric_column(
            "own_weight", "At a goodput of its own", f"IF(@goodput_from={ACHIEVED_RANGE},@weight,0)", GPU_HOURS
        ),
        *declare_distribution_parameters("@slowest", "1", "@fastest"),
    ],
)

SPEED_QUANTILES = Table(
    "slow",
    "Hours at each quantile of speed",
    [
        Formula("chance", "Quantile", f"(ROW()-ROW(header.chance)-0.5)/{QUANTILE_COUNT}", PERCENT, condition=ALWAYS),
        Formula("hours", "At the plan's goodput", f"SUMPRODUCT(line_plans_weight/({LINE_SPEED_QUANTILE}))", GPU_HOURS),
        Formula(
            "own_hours",
            "At a goodput of their own",
            f"SUMPRODUCT(line_own_weight/({LINE_SPEED_QUANTILE}))",
            GPU_HOURS,
            condition=HAS_LINE_GOODPUT,
            fallback="0",
        ),
    ],
    row_count=QUANTILE_COUNT,
)

GOODPUT_QUANTILES = Table(
    "lost",
    "Stretch at each quantile of goodput",
    [
        Formula(
            "chance", "Quantile", f"(COLUMN()-COLUMN(header.chance)-0.5)/{QUANTILE_COUNT}", PERCENT, condition=ALWAYS
        ),
        Formula("stretch", "Hours over base", build_hours_factor(GOODPUT), NUMBER),
        Formula("own_stretch", "The same, with a goodput of their own", build_hours_factor(GOODPUT_ACHIEVED), NUMBER),
    ],
    row_count=QUANTILE_COUNT,
    is_transposed=True,
)

_SPEED_SPREAD = "line_weight*(line_fastest-line_slowest)"
_GOODPUT_SPREAD = "+".join(f"hours_by_{name}*({name}_up-{name}_down)" for name in ("goodput", "goodput_achieved"))
VARIATION = Section(
    "What varies",
    [
        Formula(
            "has_ranges",
            "The plan has ranges",
            "pessimistic_hours>optimistic_hours*(1+1E-9)",
            YES_NO,
            fallback="FALSE",
        ),
        Formula(
            "both_vary",
            "Speed and goodput both have one",
            f"AND(SUMPRODUCT({_SPEED_SPREAD})>0,{_GOODPUT_SPREAD}>0)",
            YES_NO,
        ),
        Formula(
            "ranges_given",
            "It has others than that of an RL estimate",
            f"SUMPRODUCT((line_speed_from<>{RL_ESTIMATE_RANGE})*{_SPEED_SPREAD})+{_GOODPUT_SPREAD}>0",
            YES_NO,
        ),
    ],
)

CONFIDENCE = Section(
    "How sure",
    [
        Formula(
            "optimistic_hours",
            "Optimistic",
            _build_extreme_hours("fastest", "up"),
            GPU_HOURS,
            note="MFU and goodput both high. A corner, not a percentile.",
            is_headline=True,
        ),
        Formula(
            "pessimistic_hours",
            "Pessimistic",
            _build_extreme_hours("slowest", "down"),
            GPU_HOURS,
            note="MFU and goodput both low. A corner, not a percentile.",
            is_headline=True,
        ),
        Formula(
            "p50_hours",
            "P50",
            PLAN_OUTCOMES.build_percentile("0.5"),
            GPU_HOURS,
            note=f"Enough half of the time. {_SCOPE_NOTE}",
            is_headline=True,
        ),
        Formula(
            "p80_hours",
            "P80",
            PLAN_OUTCOMES.build_percentile("0.8"),
            GPU_HOURS,
            note=f"Enough four times in five. {_SCOPE_NOTE}",
            is_headline=True,
        ),
        Formula(
            "base_confidence",
            "Chance that the subtotal suffices",
            _build_cumulative_probability("subtotal_hours"),
            PROBABILITY,
            note=_SCOPE_NOTE,
            condition="has_ranges",
        ),
        Formula(
            "request_confidence",
            "Chance that the request suffices",
            f"IF(AND(by_confidence,contingency_hours>least_share*subtotal_hours),confidence_asked,"
            f"{_build_cumulative_probability('request_hours')})",
            PROBABILITY,
            note=f"{_SCOPE_NOTE} Reruns and new scope need lines.",
            condition="has_ranges",
        ),
    ],
)

CONFIDENCE_CURVE = Table(
    "curve",
    "Confidence curve",
    [
        Formula("confidence", "Confidence", "MEDIAN(0.05,(@position-1)/10,0.95)", PROBABILITY, condition=ALWAYS),
        Formula("gpu_hours", "GPU-hours", PLAN_OUTCOMES.build_percentile("@confidence"), GPU_HOURS),
        Formula(
            "cost", COST_LABEL, build_cost_with_contingency("(@gpu_hours-subtotal_hours)"), MONEY, condition="priced"
        ),
    ],
    working_columns=[POSITION],
    row_count=11,
    hint=f"The hours that suffice with each chance. {_SCOPE_NOTE}",
)

MODULE = ModelModule([LINE_DISTRIBUTIONS, SPEED_QUANTILES, GOODPUT_QUANTILES, VARIATION, CONFIDENCE, CONFIDENCE_CURVE])
