"""Migrations between formats: the inputs that older workbooks lack, and the formula fixes that change their totals."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ledger.catalog.presets import load_presets
from ledger.compiler import FormulaGraph
from ledger.compiler.input_values import Inputs
from ledger.evaluation.results import Diagnostic, Results
from ledger.inputs.default_ranges import apply_default_ranges
from ledger.inputs.measurement_context import fill_measurement_context

_NO_DOWNSIDE_THRESHOLD = 0.97


class Fix(NamedTuple):
    """A formula correction that can change a migrated workbook's totals."""

    condition: str  # a formula over the current names; true if the fix affects the plan
    reason: str


class Upgrade(NamedTuple):
    """The migration from the preceding format to one format."""

    migrate_inputs: Callable[[FormulaGraph, Inputs], Inputs]
    fixes: Sequence[Fix]
    find_warnings: Callable[[Results], Iterator[Diagnostic]]  # for edits that the older format did not record


def _migrate_inputs_to_format_2(graph: FormulaGraph, inputs: Inputs) -> Inputs:
    """Return `inputs` with `speed_achieved`, `goodput_achieved` and the measurement context filled in.

    In format 1, a line's own speed or goodput implicitly had the plan's relative range. Format 2 states that range.
    """
    line_columns = {"speed": ("phase_own_mfu", "phase_own_speed", "benchmark_speed"), "goodput": ("phase_own_goodput",)}
    range_inputs: Inputs = {}
    for quantity, plan_quantity in (("speed", "mfu"), ("goodput", "goodput")):
        low, base, high = (inputs[f"{plan_quantity}_{suffix}"] for suffix in ("low", "base", "high"))
        is_valid = all(isinstance(value, float) and 0 < value <= 1 for value in (low, base, high))
        if is_valid and any(any(inputs[column]) for column in line_columns[quantity]):
            maximum = graph.inputs[f"{quantity}_achieved_high"].constraint.maximum
            range_inputs[f"{quantity}_achieved_low"] = min(low, base) / base
            range_inputs[f"{quantity}_achieved_high"] = min(maximum, max(high, base) / base)
    return fill_measurement_context(graph, apply_default_ranges(inputs | range_inputs), inputs)


def _find_measured_speed_warnings(results: Results) -> Iterator[Diagnostic]:
    """Yield a warning for each edit to a format-1 workbook that makes the migrated `results` unreliable."""
    for quantity, plan_quantity in (("speed", "MFU"), ("goodput", "goodput")):
        low_factor, high_factor = (results[f"{quantity}_achieved_{suffix}"] for suffix in ("down", "up"))
        if (
            results[f"hours_by_{quantity}_achieved"]
            and low_factor > _NO_DOWNSIDE_THRESHOLD
            and high_factor > low_factor
        ):
            message = (
                f"In format 1, a line's own {quantity} borrows the spread of the plan's {plan_quantity}, whose base is "
                f"now at the bottom of its range. That leaves those lines no downside, so the request is too low. "
                f"Export the plan, remove {quantity}_achieved, and build it again."
            )
            yield Diagnostic("warning", message, code="migrated_range_no_downside")
    preset = load_presets().get(str(results["model_name"]), {})
    is_edited = any(key in preset and results[key] != preset[key] for key in ("layers", "width", "ffn_width", "vocab"))
    if is_edited and any([*results["phase_carried_speed"], *results["benchmark_carried_speed"]]):
        message = (
            f"The shape is not that of {results['model_name']}, and format 1 does not say which of the two its speeds "
            "were measured on. They are taken as measured on this shape. If they were not, export the plan and add "
            f"measured_on: {{model: {results['model_name']}}}."
        )
        yield Diagnostic("warning", message, code="measured_model_ambiguous")


# Keyed by target format number.
UPGRADES = {
    2: Upgrade(
        _migrate_inputs_to_format_2,
        [
            Fix(
                'SUMPRODUCT((overhead_form="tokens")*((overhead_speed_from<>"MFU")+(overhead_goodput_from<>"plan")))>0',
                "An overhead in tokens now runs as fast as the same work does as a phase, not at the plan's MFU.",
            ),
            Fix(
                "OR(mfu_base<mfu_low,goodput_base<goodput_low,SUM(phase_widened)>0)",
                "A base below its range now takes the range down with it.",
            ),
            Fix("carried_speeds>0", "A speed that was stated for another accelerator is now carried as its MFU."),
            Fix(
                "SUMPRODUCT((line_jobs*line_job_gpus>gpus)*(line_jobs>1)*(line_rate<gpus*(1-1E-9)))>0",
                "Runs now go in whole waves, which lengthens the schedule.",
            ),
            Fix("MAX(line_job_gpus)>gpus", "A run that is larger than the cluster now takes its hours on the cluster."),
            Fix(
                "IF(has_deadline,N(gpus_for_deadline)<fewest_gpus+node_size,FALSE)",
                "The GPUs for a deadline now include what the largest run and the model need.",
            ),
        ],
        _find_measured_speed_warnings,
    ),
}


def get_upgrades_after(format_number: int) -> list[Upgrade]:
    """Return the upgrades from `format_number` to the current format, in order."""
    return [upgrade for target_number, upgrade in UPGRADES.items() if target_number > format_number]
