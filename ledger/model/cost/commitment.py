"""GPUs under contract, and the GPU-hours that they cover. Days are offsets from the plan's start."""

from typing import NamedTuple

from ledger.compiler import (
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    TableExtension,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import DATE_CONSTRAINT, accept_fraction, accept_price
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import DATE, DAYS, GPU_HOURS, GPUS, MONEY, PERCENT, PRICE, YES_NO
from ledger.model.hardware.cluster import GPU_COUNT_CONSTRAINT
from ledger.model.lines.line_items import declare_numeric_column
from ledger.model.schedule.dates import build_elapsed_days
from ledger.model.schedule.line_schedule import lookup_stage_column
from ledger.model.schedule.stages import build_stage_start, declare_per_stage_formula

HAS_COMMITMENT = "COUNTA(commitment_gpus,commitment_price,commitment_start,commitment_end,prepaid)>0"


class CommitmentTerm(NamedTuple):
    """The commitment's term and GPU count in the plan or in a variant, as formulas."""

    start_day: str = "cover_from"
    end_day: str = "cover_to"
    gpus: str = "committed_gpus"
    delay_days: str = ""  # the variant's start minus the plan's; empty for no delay


PLANNED_TERM = CommitmentTerm()


def build_committed_days(start_day: str, end_day: str, term: CommitmentTerm = PLANNED_TERM) -> str:
    """Return the formula for the days by which the interval from `start_day` to `end_day` overlaps `term`."""
    return f"MAX(0,MIN({end_day},{term.end_day})-MAX({start_day},{term.start_day}))"


def build_elapsed_term_days(days: str, term: CommitmentTerm = PLANNED_TERM) -> str:
    """Return the formula for the days of `term` that have elapsed by each offset in `days`."""
    return build_elapsed_days(days, term.start_day, term.end_day)


def build_covered_hours(end_days: str) -> str:
    """Return the formula for the committed GPU-hours used if the lines keep their GPUs and end at `end_days`.

    It uses summation by parts: each line's end, clamped to the term, times the decrease in committed GPUs there.
    """
    return f"IF(committed,24*SUMPRODUCT(line_cover_drop*{build_elapsed_term_days(end_days)}),0)"


def declare_stage_covered_hours(hours: str, term: CommitmentTerm = PLANNED_TERM) -> Formula:
    """Return `stage_covered`, the part of each stage's `hours` that `term` covers, in GPU-hours.

    The table must be transposed and have `stage_end`.
    """
    start_day = build_stage_start("span.", "previous.stage_end", term.delay_days)
    covered = (
        f"MIN({hours}/(@stage_end-{start_day}),24*{term.gpus})*{build_committed_days(start_day, '@stage_end', term)}"
    )
    numeric_delay = term.delay_days and f"N({term.delay_days})"
    duration_condition = f"committed,@stage_end>{build_stage_start('span.', 'previous.stage_end', numeric_delay)}"
    return declare_per_stage_formula(
        "stage_covered", "Committed hours in each stage", covered, GPU_HOURS, f"{duration_condition},@stage_end>0"
    )


def build_covered_hours_after(
    start_day: str, hours: str, gpu_count: str = "gpus", term: CommitmentTerm = PLANNED_TERM
) -> str:
    """Return the formula for the committed GPU-hours used when `gpu_count` GPUs run `hours` from `start_day`.

    `hours` is in GPU-hours. If it is negative, so is the result.
    """
    end_day = f"MEDIAN({term.start_day},{start_day}+{hours}/{gpu_count}/24,{term.end_day})"
    return f"24*MIN({gpu_count},{term.gpus})*({end_day}-MEDIAN({term.start_day},{start_day},{term.end_day}))"


COMMITMENT = Section(
    "Commitment",
    [
        Input(
            "commitment_gpus",
            "Committed GPUs",
            key="commitment.gpus",
            constraint=GPU_COUNT_CONSTRAINT,
            unit=GPUS,
            note="Paid in full, used or idle. Only GPUs above them are bought at the price.",
            required=HAS_COMMITMENT,
        ),
        *declare_annotations("commitment"),
        Input(
            "commitment_price",
            "Committed price of a GPU-hour",
            key="commitment.per_gpu_hour",
            constraint=accept_price(0, 1e6),
            unit=PRICE,
            note="The contract's rate.",
            required=HAS_COMMITMENT,
        ),
        Input(
            "commitment_start",
            "First day",
            key="commitment.start",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="Included in the term.",
            required=HAS_COMMITMENT,
        ),
        Input(
            "commitment_end",
            "Last day",
            key="commitment.end",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="Included in the term.",
            required=HAS_COMMITMENT,
        ),
        Input(
            "prepaid",
            "Share prepaid",
            key="commitment.prepaid",
            constraint=accept_fraction(0, 1),
            unit=PERCENT,
            note="Cash in its first month; the rest is paid by the day. It changes no cost.",
        ),
    ],
    rules=[
        ValidationRule(
            input_name="commitment_end",
            violation_condition="AND(COUNT(commitment_start,commitment_end)=2,commitment_end<commitment_start)",
            message="cannot be before the first day",
            code="end_before_start",
        ),
    ],
)

TERM = Section(
    "The commitment's term",
    [
        Formula("committed", "There is a commitment", "ISNUMBER(commitment_gpus)", YES_NO, fallback="FALSE"),
        Formula("committed_gpus", "Committed GPUs", "commitment_gpus", GPUS, condition="committed", fallback="0"),
        Formula("commit_from", "The term begins", "commitment_start-start", DAYS, condition="committed", fallback="0"),
        Formula("commit_to", "The term ends", "commitment_end+1-start", DAYS, condition="committed", fallback="0"),
        Formula("commit_days", "Days in the term", "commit_to-commit_from", DAYS, is_explained=False),
        Formula("cover_from", "It begins to cover the plan", "MAX(0,commit_from)", DAYS, fallback="0"),
        Formula("cover_to", "It stops covering the plan", "MAX(0,commit_to)", DAYS, fallback="0"),
        Formula(
            "subtotal_covered",
            "Committed hours used before contingency",
            'SUM(line_covered)-SUMIF(line_kind,"contingency",line_covered)',
            GPU_HOURS,
        ),
    ],
    condition="priced",
)

LINE_COVERAGE = TableExtension(
    "line",
    [
        declare_numeric_column(
            "cover",
            "Committed GPUs busy",
            f"IF(@rate>0,@rate*MIN(1,committed_gpus/MAX(@rate,{lookup_stage_column('busy', '0')})),0)",
            GPUS,
        ),
        *(
            declare_numeric_column(
                f"term_{day}", f"Its {day}, within the term", f"MEDIAN(cover_from,@{day},cover_to)", DAYS
            )
            for day in ("begin", "end")
        ),
        declare_numeric_column("cover_drop", "Drop in them at its end", "@cover-N(next.cover)", GPUS),
        declare_numeric_column("covered", "Committed hours used", "24*@cover*(@term_end-@term_begin)", GPU_HOURS),
    ],
)

COMMITMENT_USE = Section(
    "Use of the commitment",
    [
        Formula(
            "committed_hours", "Committed", "24*committed_gpus*commit_days", GPU_HOURS, report_label="committed hours"
        ),
        Formula("used_hours", "Used by the request", "SUM(line_covered)", GPU_HOURS, note="Contingency included."),
        Formula(
            "idle_hours", "Idle", "MAX(0,committed_hours-used_hours)", GPU_HOURS, note="Paid for, and cannot be banked."
        ),
        Formula(
            "overflow_hours",
            "Overflow",
            "MAX(0,request_hours-used_hours)",
            GPU_HOURS,
            note="Above the commitment or outside its term, bought at the price.",
        ),
        Formula("commitment_cost", "Cost of the commitment", "committed_hours*commitment_price", MONEY),
        Formula("commitment_use", "Share used", "used_hours/committed_hours", PERCENT),
        Formula(
            "break_even_use",
            "Break-even use",
            "commitment_price/price_per_gpu_hour",
            PERCENT,
            note="Below this, buying every hour at the price is cheaper.",
        ),
        Formula(
            "effective_price",
            "Effective price of a used hour",
            'IF(used_hours>0,commitment_cost/used_hours,"")',
            PRICE,
            note="The commitment's cost over its used hours.",
        ),
    ],
    condition="committed",
    hint='=IF(committed,"","None: a commitment goes on the Assumptions sheet.")',
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The commitment pays off",
        failure_condition="commitment_use<break_even_use",
        message=build_text_formula(
            "The request uses [commitment_use:percent] of the commitment, under the break-even of "
            "[break_even_use:percent]: buying every hour at the price would cost less."
        ),
        code="commitment_below_break_even",
        condition="committed",
    ),
]

MODULE = ModelModule([COMMITMENT, TERM, LINE_COVERAGE, COMMITMENT_USE], DIAGNOSTIC_RULES)
