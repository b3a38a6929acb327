"""Evaluation of the variants, one per column: its parameters, then each line's hours and days, then totals."""

from collections.abc import Callable

from ledger.compiler import Formula, LabelColumn, ModelModule, Table
from ledger.compiler.text_formulas import quote_text
from ledger.expressions.units import GPU_HOURS, GPUS, MONEY, NUMBER, TEXT, Unit
from ledger.model.cost.commitment import (
    PLANNED_TERM,
    CommitmentTerm,
    build_covered_hours_after,
    build_elapsed_term_days,
    declare_stage_covered_hours,
)
from ledger.model.cost.prices import build_total_cost
from ledger.model.lines.line_items import ACHIEVED_RANGE, PLAN_GOODPUT_RANGE
from ledger.model.risk.contingency import build_contingency_hours
from ledger.model.schedule.stages import declare_per_stage_formula
from ledger.model.what_ifs.timelines import declare_chain_ends, declare_total_days
from ledger.model.what_ifs.variants import ALL_RANGES, ALL_VARIANTS, WhatIf


def _declare_per_variant_formula(
    name: str, label: str, build_formula: Callable[[WhatIf], str], unit: Unit = TEXT
) -> Formula:
    return Formula(name, label, tuple(map(build_formula, ALL_VARIANTS)), unit)


def _build_total_line_hours(line_prefix: str) -> str:
    return f"(@own_hours+{line_prefix}share*@shared+{line_prefix}is_contingency*@contingency)"


_SPEED = f'IF(OR(@speed_of=line.speed_from,@speed_of="{ALL_RANGES}"),IF(@end_of="low",line.slowest,line.fastest),1)'
_GOODPUT = f"IF(line.goodput_from={PLAN_GOODPUT_RANGE},@goodput,IF(line.goodput_from={ACHIEVED_RANGE},@own_goodput,1))"
_DIRECT_HOURS = f"line.own_hours*IF(line.phase_row>0,@tokens,@overheads)/{_SPEED}/{_GOODPUT}"
_HOURS, _DAYS = _build_total_line_hours("line_"), "(@end-previous.end)"


def declare_per_line_formula(name: str, label: str, formula: str, unit: Unit, condition_prefix: str = "") -> Formula:
    """Return a formula with one row per line. `condition_prefix` is empty, or a condition and a trailing comma."""
    condition = f"AND({condition_prefix}line.live=1)" if condition_prefix else "line.live=1"
    return Formula(name, label, formula, unit, row_dimension="line", condition=condition, fallback="0")


def declare_subtotal_formulas(overhead_factor: str) -> list[Formula]:
    """Return `shared` and `subtotal`, from each line's `own_hours`. `overhead_factor` scales the lines' shares."""
    return [
        Formula("shared", "What shares are of", f'{overhead_factor}*SUMIF(line_phase_row,">0",@own_hours)', GPU_HOURS),
        Formula("subtotal", "Subtotal", "SUM(@own_hours)+SUM(line_share)*@shared", GPU_HOURS),
    ]


def declare_request_formulas(term: CommitmentTerm = PLANNED_TERM, condition_prefix: str = "") -> list[Formula]:
    """Return the request's GPU-hours, days and committed hours used, from the rows `subtotal` and `contingency`."""
    daily_committed_hours, days_in_term = (
        f"24*{term.gpus}",
        f"{build_elapsed_term_days('@end', term)}-{build_elapsed_term_days('previous.end', term)}",
    )
    # The minimum of each line's and the commitment's GPU-hours per day, times the line's days within the term.
    covered = (
        f"SUMPRODUCT(({daily_committed_hours}-({daily_committed_hours}*{_DAYS}>{_HOURS})"
        f"*({daily_committed_hours}-{_HOURS}/({_DAYS}+({_DAYS}=0))))*({days_in_term}))"
    )
    in_stages = f"SUM(@stage_covered)+{build_covered_hours_after('MAX(@stage_end)', '@contingency', '@gpus', term)}"
    stage_hours = f"SUMPRODUCT((line_stage=span.position)*{_HOURS})"
    return [
        Formula("gpu_hours", "Request", "@subtotal+@contingency", GPU_HOURS),
        declare_chain_ends(
            _build_total_line_hours("line."), *([f"AND({condition_prefix}line.live=1)"] if condition_prefix else [])
        ),
        declare_per_stage_formula("stage_hours", "Each stage", stage_hours, GPU_HOURS, "ISNUMBER(@gpus)"),
        *declare_total_days("@stage_hours", "@contingency", term.delay_days),
        declare_stage_covered_hours("@stage_hours", term),
        Formula(
            "covered",
            "Committed hours used",
            f"IF(staged,{in_stages},{covered})",
            GPU_HOURS,
            condition=f"AND({condition_prefix}committed)",
            fallback="0",
        ),
    ]


WHAT_IFS = Table(
    "what_if",
    "What-ifs",
    [
        LabelColumn("label", "What if", tuple(what_if.label for what_if in ALL_VARIANTS)),
        _declare_per_variant_formula(
            "speed_of", "Lines whose speed moves", lambda what_if: what_if.varied_speed_source
        ),
        _declare_per_variant_formula("end_of", "To this end of its range", lambda what_if: quote_text(what_if.bound)),
        _declare_per_variant_formula(
            "goodput", "Goodput over the plan's", lambda what_if: what_if.build_goodput_factor("goodput"), NUMBER
        ),
        _declare_per_variant_formula(
            "own_goodput",
            "Goodput achieved over the plan's",
            lambda what_if: what_if.build_goodput_factor("goodput_achieved"),
            NUMBER,
        ),
        _declare_per_variant_formula("tokens", "Tokens over the plan's", lambda what_if: what_if.token_factor, NUMBER),
        _declare_per_variant_formula(
            "overheads", "Overheads over the plan's", lambda what_if: what_if.overhead_factor, NUMBER
        ),
        _declare_per_variant_formula("prices", "Prices over the plan's", lambda what_if: what_if.price_factor, NUMBER),
        _declare_per_variant_formula("gpus", "GPUs", lambda what_if: what_if.gpus, GPUS),
        declare_per_line_formula("own_hours", "Each line, without shares", _DIRECT_HOURS, GPU_HOURS),
        *declare_subtotal_formulas("@overheads"),
        Formula("moved", "Hours whose speed moves", "SUMIF(line_speed_from,@speed_of,line_plans_weight)", GPU_HOURS),
        Formula(
            "own_moved",
            "Those with a goodput of their own",
            "SUMIF(line_speed_from,@speed_of,line_own_weight)",
            GPU_HOURS,
        ),
        Formula(
            "more_phases",
            "The phases' weight, less the overheads'",
            "@tokens*(1+@overheads*SUM(line_share))-@overheads*training_markup",
            NUMBER,
        ),
        Formula(
            "confident",
            "Hours at the confidence asked",
            tuple(what_if.percentile_hours for what_if in ALL_VARIANTS),
            GPU_HOURS,
            condition="ISNUMBER(confident_hours)",
        ),
        Formula(
            "contingency",
            "Contingency",
            f'IF(@speed_of="{ALL_RANGES}",0,{build_contingency_hours("@subtotal", "@confident")})',
            GPU_HOURS,
        ),
        *declare_request_formulas(),
        Formula(
            "cost",
            "Bill",
            f"other_costs+@prices*({build_total_cost('@gpu_hours', '@covered')}-other_costs)",
            MONEY,
            condition="priced",
        ),
    ],
    row_count=len(ALL_VARIANTS),
    is_transposed=True,
)

MODULE = ModelModule([WHAT_IFS])
