"""The plan's variants: optimistic and pessimistic, the best and worst case of each input, and other cluster sizes."""

from typing import NamedTuple

from ledger.compiler.text_formulas import quote_text
from ledger.model.lines.line_items import ACHIEVED_RANGE, LINE_SPECIFIC_RANGE, PLAN_MFU_RANGE, RL_ESTIMATE_RANGE
from ledger.model.risk.percentiles import OutcomeGrid

CLUSTER_SIZE_COUNT = 5
_SPEED_SOURCES = {
    "mfu": PLAN_MFU_RANGE,
    "speed_achieved": ACHIEVED_RANGE,
    "own_range": LINE_SPECIFIC_RANGE,
    "rl_speed": RL_ESTIMATE_RANGE,
}
ALL_RANGES = "every"


class WhatIf(NamedTuple):
    """A variant of the plan, as modified inputs. The defaults give the plan itself."""

    label: str
    varied_range: str = ""  # the range whose base is set to `bound`; ALL_RANGES sets all, and drops the contingency
    bound: str = "low"
    token_factor: str = "1"  # the factors are formulas, relative to the plan
    overhead_factor: str = "1"
    price_factor: str = "1"
    cluster_size_row: int = 0  # 1-based row of the table `size`; 0 for the plan's cluster

    @property
    def gpus(self) -> str:
        return f"INDEX(size_gpus,{self.cluster_size_row})" if self.cluster_size_row else "gpus"

    @property
    def varied_speed_source(self) -> str:
        return (
            quote_text(ALL_RANGES)
            if self.varied_range == ALL_RANGES
            else _SPEED_SOURCES.get(self.varied_range, '"nothing"')
        )

    def build_goodput_factor(self, name: str) -> str:
        """Return the formula for the ratio of the variant's goodput to the plan's, for the range `name`."""
        if self.cluster_size_row and name == "goodput":
            return f"1/INDEX(size_stretch,{self.cluster_size_row})"
        return f"{name}_{'down' if self.bound == 'low' else 'up'}" if self.varied_range in (name, ALL_RANGES) else "1"

    @property
    def outcomes(self) -> OutcomeGrid:
        """The grid for the variant's percentile. Unmodified parameters are omitted from its formulas."""
        shifted_column = f"{self.varied_range}_at_{self.bound}"
        if self.varied_range in _SPEED_SOURCES:
            return OutcomeGrid(
                f"(slow_hours+@moved*slow_{shifted_column})", f"(slow_own_hours+@own_moved*slow_{shifted_column})"
            )
        if self.varied_range:
            return (
                OutcomeGrid(goodput_factor=f"lost_{shifted_column}")
                if self.varied_range == "goodput"
                else OutcomeGrid(line_goodput_factor=f"lost_{shifted_column}")
            )
        hours, line_goodput_hours = (
            f"(@overheads*slow_{prefix}hours+@more_phases*slow_{prefix}phase_hours)" for prefix in ("", "own_")
        )
        return OutcomeGrid(hours, line_goodput_hours, fixed_hours="@overheads*fixed_hours")

    @property
    def percentile_hours(self) -> str:
        if self.cluster_size_row:
            return f"IF(goodput_by_cluster,INDEX(size_confident,{self.cluster_size_row}),confident_hours)"
        if (self.varied_range, self.token_factor, self.overhead_factor) == ("", "1", "1"):
            return "confident_hours"
        return "0" if self.varied_range == ALL_RANGES else self.outcomes.build_percentile("confidence_asked")


def _make_bound_variants(label: str, range_name: str) -> tuple[WhatIf, WhatIf]:
    return WhatIf(f"{label}, high", varied_range=range_name, bound="high"), WhatIf(
        f"{label}, low", varied_range=range_name, bound="low"
    )


OPTIMISTIC = WhatIf("Optimistic", varied_range=ALL_RANGES, bound="high")
PESSIMISTIC = WhatIf("Pessimistic", varied_range=ALL_RANGES, bound="low")
# The best and the worst case of each input.
SENSITIVITIES = {
    "MFU": _make_bound_variants("MFU", "mfu"),
    "Goodput": _make_bound_variants("Goodput", "goodput"),
    "Tokens": (WhatIf("Fewer tokens", token_factor="1-what_if"), WhatIf("More tokens", token_factor="1+what_if")),
    "Overheads": (
        WhatIf("Fewer overheads", overhead_factor="1-what_if"),
        WhatIf("More overheads", overhead_factor="1+what_if"),
    ),
    "Speed achieved": _make_bound_variants("Speed achieved", "speed_achieved"),
    "Own speeds": _make_bound_variants("Own speeds", "own_range"),
    "RL speed": _make_bound_variants("RL speed", "rl_speed"),
    "Goodput achieved": _make_bound_variants("Goodput achieved", "goodput_achieved"),
    "Price": (WhatIf("Lower prices", price_factor="1-what_if"), WhatIf("Higher prices", price_factor="1+what_if")),
}

CLUSTER_SIZE_VARIANTS = [
    WhatIf(f"Cluster size {size}", cluster_size_row=size) for size in range(1, CLUSTER_SIZE_COUNT + 1)
]
ALL_VARIANTS = [
    OPTIMISTIC,
    PESSIMISTIC,
    *(case for cases in SENSITIVITIES.values() for case in cases),
    *CLUSTER_SIZE_VARIANTS,
]


def get_variant_column(what_if: WhatIf) -> int:
    """Return the column number (1-based) of `what_if` in the table `what_if`."""
    return ALL_VARIANTS.index(what_if) + 1


def lookup_variant_total(what_if: WhatIf, total: str) -> str:
    """Return the formula for a `total` of `what_if`: "gpu_hours", "days" or "cost"."""
    return f"INDEX(what_if_{total},{get_variant_column(what_if)})"
