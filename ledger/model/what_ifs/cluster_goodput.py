"""Columns for a typical goodput, which depends on the cluster size, in tables that have a `gpus` column."""

from dataclasses import replace

from ledger.compiler import Formula, ModelModule, TableExtension
from ledger.expressions.units import GPU_HOURS, NUMBER, PERCENT
from ledger.model.lines.line_items import PLAN_GOODPUT_RANGE, declare_numeric_column
from ledger.model.ranges import build_lower_bound, build_upper_bound
from ledger.model.risk.distributions import build_triangular_quantile, declare_distribution_parameters
from ledger.model.risk.percentiles import OutcomeGrid
from ledger.model.throughput.efficiency import GOODPUT
from ledger.model.throughput.reliability import build_goodput_ceiling

GOODPUT_FACTORS = (
    f"goodput_level/({build_triangular_quantile('@low', '@high', '@below', '@rise', '@fall', 'lost_chance')})"
)


def declare_goodput_columns(condition: str) -> list[Formula]:
    """Return the columns for the goodput distribution at `@gpus`, calculated if `condition` holds.

    The last, `stretch`, scales the hours at the plan's goodput. `GOODPUT_FACTORS` is that factor at each quantile.
    """
    level, low, high = GOODPUT.build_numeric_values("@ceiling", "@level")
    columns = [
        Formula("ceiling", "Ceiling on goodput", build_goodput_ceiling("@gpus"), PERCENT),
        Formula("level", "Goodput", level, PERCENT),
        Formula("from", "Its range, from", low, PERCENT),
        Formula("to", "Its range, to", high, PERCENT),
        Formula("low", "Lowest", build_lower_bound("@level", "@from", "@to"), PERCENT),
        Formula("high", "Highest", build_upper_bound("@level", "@from", "@to"), PERCENT),
        *declare_distribution_parameters("@low", "@level", "@high"),
        Formula("stretch", "Hours over the plan's", "goodput_level/@level", NUMBER, fallback="1"),
    ]
    return [replace(column, condition=condition) for column in columns]


def declare_cluster_percentile_columns(conditions: str) -> list[Formula]:
    """Return the goodput columns and `confident`, calculated if `conditions` hold and goodput depends on `@gpus`."""
    all_conditions = f"{conditions},goodput_by_cluster"
    return [
        *declare_goodput_columns(f"AND({all_conditions})"),
        *OutcomeGrid(goodput_factor=GOODPUT_FACTORS).declare_percentile_formulas("@confident", all_conditions),
    ]


_LABEL = "Hours that the plan's goodput sets"
_GOODPUT_DEPENDENT_HOURS = (
    f"IF(@goodput_from={PLAN_GOODPUT_RANGE},@own_hours,"
    f"@share*SUMIF(phase_goodput_from,{PLAN_GOODPUT_RANGE},phase_gpu_hours))"
)

MODULE = ModelModule(
    [
        TableExtension("line", [declare_numeric_column("by_goodput", _LABEL, _GOODPUT_DEPENDENT_HOURS, GPU_HOURS)]),
        TableExtension(
            "span",
            [declare_numeric_column("by_goodput", _LABEL, "SUMIF(line_stage,@position,line_by_goodput)", GPU_HOURS)],
        ),
    ]
)
