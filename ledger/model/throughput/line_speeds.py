"""A line-specific MFU or measured speed, and the selection of the range that applies to the line's speed."""

from collections.abc import Callable
from dataclasses import replace

from ledger.compiler import Formula, Input, ValidationRule
from ledger.compiler.constraints import accept_fraction
from ledger.expressions.units import COUNT, NUMBER, PERCENT, SPEED
from ledger.model.lines.line_items import (
    ACHIEVED_RANGE,
    LINE_SPECIFIC_RANGE,
    PLAN_GOODPUT_RANGE,
    PLAN_MFU_RANGE,
    RL_ESTIMATE_RANGE,
    LineItemAttributes,
)
from ledger.model.ranges import build_inverted_range_condition, build_lower_bound, build_upper_bound
from ledger.model.throughput.efficiency import SPEED_CONSTRAINT
from ledger.model.throughput.reinforcement_learning import IS_RL

_MFU_CONSTRAINT = accept_fraction(0.01, 2)  # by the full convention, a long-context MFU can exceed 100%
_HAS_LINE_RANGE = "ISNUMBER(@own_low)"


def _declare_bound_inputs(name: str, key: str, base_input: Input) -> list[Input]:
    """Return the low and high inputs for `base_input`, with names prefixed by `name` and scenario keys under `key`."""
    note = "Blank takes the range of the speed achieved, on the Options sheet."
    return [
        replace(
            base_input,
            name=f"{name}_{bound}",
            key=f"{key}.{bound}",
            label=f"{base_input.label}, {bound}",
            note=note,
            required=f"COUNTA(@{name}_{opposite_bound})>0",
            visible_with=[f"{name}_{bound}"],
        )
        for bound, opposite_bound in (("low", "high"), ("high", "low"))
    ]


def _build_stated_bound(bound: str) -> str:
    """Return the formula for the row's "low" or "high" `bound`: in tokens per GPU-second if measured, else an MFU."""
    return f"IF(ISNUMBER(@own_speed),@speed_{bound},@mfu_{bound})"


def _build_line_bound_ratio(build_bound: Callable[[str, str, str], str]) -> str:
    """Return the formula for the row's effective bound, `build_bound(base, low, high)`, divided by its base."""
    return f"{build_bound('@own_base', '@own_low', '@own_high')}/@own_base"


LINE_MFU_INPUT = Input(
    "own_mfu",
    "Own MFU",
    key="mfu.base",
    constraint=_MFU_CONSTRAINT,
    unit=PERCENT,
    note="Blank takes the benchmarks or the plan's MFU.",
    required="COUNTA(@mfu_low,@mfu_high)>0",
    width=9,
)

LINE_SPEED_INPUT = Input(
    "own_speed",
    "Measured speed",
    key="tokens_per_gpu_second.base",
    constraint=SPEED_CONSTRAINT,
    unit=SPEED,
    note="Real tokens, not padding. It replaces any MFU.",
    required="COUNTA(@speed_low,@speed_high)>0",
    width=15,
)


def _build_speed_ratio(line_ratio: str, direction: str) -> str:
    """Return a formula for `line_ratio` if the row has a range, else the shared range's "down" or "up" `direction`."""
    shared_ratio = (
        f"IF(@speed_from={ACHIEVED_RANGE},speed_achieved_{direction},"
        f"IF(@speed_from={RL_ESTIMATE_RANGE},rl_speed_{direction},mfu_{direction}))"
    )
    return f"IF({_HAS_LINE_RANGE},{line_ratio},{shared_ratio})"


_SHARED_RANGE_SOURCE = (
    f"IF(@has_own_speed=1,{ACHIEVED_RANGE},IF({IS_RL},{RL_ESTIMATE_RANGE},"
    f"IF(@fit_points>0,{ACHIEVED_RANGE},{PLAN_MFU_RANGE})))"
)
RUN_ATTRIBUTES = LineItemAttributes(
    speed_from=f"IF({_HAS_LINE_RANGE},{LINE_SPECIFIC_RANGE},{_SHARED_RANGE_SOURCE})",
    slowest=_build_speed_ratio(_build_line_bound_ratio(build_lower_bound), "down"),
    fastest=_build_speed_ratio(_build_line_bound_ratio(build_upper_bound), "up"),
    goodput_from=f"IF(ISBLANK(@own_goodput),{PLAN_GOODPUT_RANGE},{ACHIEVED_RANGE})",
    jobs="MAX(1,@runs)",
    job_gpus="N(@gpus)",
)

RANGE_BOUND_INPUTS = [
    *_declare_bound_inputs("mfu", "mfu", LINE_MFU_INPUT),
    *_declare_bound_inputs("speed", "tokens_per_gpu_second", LINE_SPEED_INPUT),
]
RANGE_RULES = [
    ValidationRule(
        input_name=f"{name}_low",
        violation_condition=build_inverted_range_condition(f"@{name}_low", f"@{name}_high"),
        message="cannot be above the high value",
        code="inverted_range",
    )
    for name in ("mfu", "speed")
]
RANGE_COLUMNS = [
    Formula(
        "own_low",
        "Own range, from",
        _build_stated_bound("low"),
        NUMBER,
        condition="AND(@on=1,IF(ISNUMBER(@own_speed),ISNUMBER(@speed_low),ISNUMBER(@mfu_low)))",
    ),
    Formula(
        "own_base", "Own range, base", "IF(ISNUMBER(@own_speed),@own_speed,@own_mfu)", NUMBER, condition=_HAS_LINE_RANGE
    ),
    Formula("own_high", "Own range, to", _build_stated_bound("high"), NUMBER, condition=_HAS_LINE_RANGE),
    Formula(
        "widened",
        "Base is outside its range",
        "IF(OR(@own_base<@own_low,@own_base>@own_high),1,0)",
        COUNT,
        condition=_HAS_LINE_RANGE,
        fallback="0",
    ),
]
