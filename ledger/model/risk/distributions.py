"""Each input range as a triangular distribution, with its mode at the base, the lower bound or the upper bound."""

from collections.abc import Callable

from ledger.compiler import Formula, LabelColumn, ModelModule, Table
from ledger.expressions.units import NUMBER, PERCENT
from ledger.model.lines.line_items import declare_numeric_column
from ledger.model.ranges import InputRange
from ledger.model.throughput.attainment import GOODPUT_ACHIEVED, SPEED_ACHIEVED
from ledger.model.throughput.efficiency import GOODPUT, MFU
from ledger.model.throughput.reinforcement_learning import RL_SPEED

SPEED_RANGES, GOODPUT_RANGES = (MFU, SPEED_ACHIEVED, RL_SPEED), (GOODPUT, GOODPUT_ACHIEVED)
BOUND_NAMES = {"low": "floor", "high": "ceiling"}
_RANGE_MODE_PAIRS = [
    (input_range, mode_name)
    for input_range in (*SPEED_RANGES, *GOODPUT_RANGES)
    for mode_name in ("base", *BOUND_NAMES.values())
]


def declare_distribution_parameters(low: str, mode: str, high: str) -> list[Formula]:
    """Return the columns `below`, `rise` and `fall` that `build_triangular_quantile` reads.

    `low`, `mode` and `high` are formulas for the distribution of the current row.
    """
    width = f"({high}-{low})"
    return [
        declare_numeric_column(
            "below", "Chance of less than the peak", f"IF({high}>{low},({mode}-{low})/{width},0)", PERCENT
        ),
        declare_numeric_column("rise", "Lower slope", f"SQRT(MAX(0,{width}*({mode}-{low})))", NUMBER),
        declare_numeric_column("fall", "Upper slope", f"SQRT(MAX(0,{width}*({high}-{mode})))", NUMBER),
    ]


def build_triangular_quantile(
    low: str, high: str, cdf_at_mode: str, lower_scale: str, upper_scale: str, probability: str = "@chance"
) -> str:
    """Return the formula for the quantile of a triangular distribution at `probability` (0 to 1).

    `cdf_at_mode`, `lower_scale` and `upper_scale` reference the columns of `declare_distribution_parameters`. The
    formula uses only operators, so SUMPRODUCT can apply it to whole columns.
    """
    return (
        f"({probability}<{cdf_at_mode})*({low}+{probability}^0.5*{lower_scale})"
        f"+({probability}>={cdf_at_mode})*({high}-(1-{probability})^0.5*{upper_scale})"
    )


def build_hours_factor(input_range: InputRange, mode_name: str = "base") -> str:
    """Return the formula for the ratio of hours to base hours, with `input_range` at the quantile `@chance`.

    `mode_name` selects the distribution's mode: "base", "floor" or "ceiling".
    """
    row_number = _RANGE_MODE_PAIRS.index((input_range, mode_name)) + 1
    parameters = (f"INDEX(range_{column},{row_number})" for column in ("low", "high", "below", "rise", "fall"))
    return f"1/({build_triangular_quantile(*parameters)})"


def _declare_relative_column(name: str, label: str, build_value: Callable[[InputRange, str], str]) -> Formula:
    """Return a column of `build_value(input_range, mode)` divided by the range's base, or 1 if the base is blank."""
    ratios = (
        f"IF(ISBLANK({input_range.name}_base),1,{build_value(input_range, mode)}/{input_range.base})"
        for input_range, mode_name in _RANGE_MODE_PAIRS
        for mode in [input_range.base if mode_name == "base" else f"{input_range.name}_{mode_name}"]
    )
    return Formula(name, f"{label} over the base", tuple(ratios), NUMBER)


DISTRIBUTIONS = Table(
    "range",
    "Each range, by where its peak is",
    [
        LabelColumn(
            "label",
            "Range",
            tuple(f"{input_range.label}, at its {mode_name}" for input_range, mode_name in _RANGE_MODE_PAIRS),
        ),
        _declare_relative_column("low", "Lowest", lambda input_range, mode: input_range.build_bounds(mode)[0]),
        _declare_relative_column("peak", "Peak", lambda _, mode: mode),
        _declare_relative_column("high", "Highest", lambda input_range, mode: input_range.build_bounds(mode)[1]),
        *declare_distribution_parameters("@low", "@peak", "@high"),
    ],
    row_count=len(_RANGE_MODE_PAIRS),
)

MODULE = ModelModule([DISTRIBUTIONS])
