"""The grid of outcomes with a base set to a bound of its range. That moves the distribution's mode, not its bounds."""

from ledger.compiler import Formula, ModelModule, TableExtension
from ledger.expressions.units import GPU_HOURS, NUMBER
from ledger.model.lines.line_items import LINE_SPECIFIC_RANGE, declare_numeric_column
from ledger.model.risk.distributions import BOUND_NAMES, GOODPUT_RANGES, SPEED_RANGES, build_hours_factor
from ledger.model.risk.percentiles import HAS_LINE_GOODPUT, LINE_SPEED_QUANTILE

# Each line's speed at the current row's quantile, with its base at the given bound.
_SHIFTED_SPEED_QUANTILES = {
    "low": "line_fastest-SQRT(1-@chance)*(line_fastest-line_slowest)",
    "high": "line_slowest+SQRT(@chance)*(line_fastest-line_slowest)",
}


def _build_in_use_condition(name: str) -> str:
    return f"N(hours_by_{name})>0"


def _declare_shifted_column(name: str, label: str, bound: str, formula: str) -> Formula:
    return Formula(
        f"{name}_at_{bound}",
        f"{label} at its {bound} end",
        formula,
        NUMBER,
        condition=_build_in_use_condition(name),
        fallback="0",
    )


def _build_line_range_change(bound: str) -> str:
    change = f"1/({_SHIFTED_SPEED_QUANTILES[bound]})-1/({LINE_SPEED_QUANTILE})"
    return f"SUMPRODUCT(line_own_range_share*({change}))"


_PHASE_WEIGHTS = "(line_phase_row>0)/training_markup"
SPEED_COLUMNS = TableExtension(
    "slow",
    [
        Formula(
            "phase_hours",
            "Phases alone",
            f"SUMPRODUCT({_PHASE_WEIGHTS}*line_plans_weight/({LINE_SPEED_QUANTILE}))",
            GPU_HOURS,
        ),
        Formula(
            "own_phase_hours",
            "Those with a goodput of their own",
            f"SUMPRODUCT({_PHASE_WEIGHTS}*line_own_weight/({LINE_SPEED_QUANTILE}))",
            GPU_HOURS,
            condition=HAS_LINE_GOODPUT,
            fallback="0",
        ),
        *(
            Formula(
                f"{input_range.name}_stretch",
                f"{input_range.label}: hours over base",
                build_hours_factor(input_range),
                NUMBER,
                condition=f"OR({_build_in_use_condition(input_range.name)},mfu_is_typical)",
            )
            for input_range in SPEED_RANGES
        ),
        # The change in hours per base hour of the affected lines.
        *(
            _declare_shifted_column(
                input_range.name,
                input_range.label,
                bound,
                f"{build_hours_factor(input_range, BOUND_NAMES[bound])}-@{input_range.name}_stretch",
            )
            for input_range in SPEED_RANGES
            for bound in BOUND_NAMES
        ),
        *(
            _declare_shifted_column("own_range", "Each own range", bound, _build_line_range_change(bound))
            for bound in BOUND_NAMES
        ),
    ],
)

GOODPUT_COLUMNS = TableExtension(
    "lost",
    [
        _declare_shifted_column(
            input_range.name, input_range.label, bound, build_hours_factor(input_range, BOUND_NAMES[bound])
        )
        for input_range in GOODPUT_RANGES
        for bound in BOUND_NAMES
    ],
)

_SHARE = f"IF(@speed_from={LINE_SPECIFIC_RANGE},@weight/hours_by_own_range,0)"
LINE_RANGE_SHARES = TableExtension(
    "line", [declare_numeric_column("own_range_share", "Share of the hours that own ranges set", _SHARE, NUMBER)]
)

MODULE = ModelModule([LINE_RANGE_SHARES, SPEED_COLUMNS, GOODPUT_COLUMNS])
