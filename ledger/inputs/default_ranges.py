"""Default ranges that depend on other inputs. They are written to the inputs so that the workbook shows them."""

from collections.abc import Mapping
from typing import Any

from ledger.compiler.input_values import Inputs


def compute_default_ranges(inputs: Mapping[str, Any]) -> Inputs:
    """Return the default low and high bounds of `speed_achieved` and `goodput_achieved`, by input name.

    A range is omitted if the plan's MFU or goodput, respectively, is a single number without a low bound.
    """
    bounds: Inputs = {}
    for name, plan_input, high_bound in (
        ("speed", "mfu", inputs["default_achieved_high"]),
        ("goodput", "goodput", 1.0),
    ):
        if not isinstance(inputs[f"{plan_input}_base"], float) or inputs[f"{plan_input}_low"] is not None:
            bounds |= {f"{name}_achieved_low": inputs["default_achieved_low"], f"{name}_achieved_high": high_bound}
    return {name: bound for name, bound in bounds.items() if isinstance(bound, int | float)}


def apply_default_ranges(inputs: Inputs) -> Inputs:
    """Return `inputs` with the default of each range whose bounds are both blank.

    If one bound is supplied, the formulas keep the other on the correct side of it.
    """
    supplied_ranges = {name.rpartition("_")[0] for name in compute_default_ranges(inputs) if inputs[name] is not None}
    return inputs | {
        name: bound
        for name, bound in compute_default_ranges(inputs).items()
        if name.rpartition("_")[0] not in supplied_ranges
    }
