"""Each line's start and end, in days from the plan's start. Lines run sequentially, or concurrently in stages."""

from ledger.compiler import (
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    TableExtension,
    UnusedInputRule,
    build_text_formula,
)
from ledger.compiler.constraints import DATE_CONSTRAINT, accept_choice
from ledger.expressions.units import COUNT, DATE, DAYS, GPUS, YES_NO
from ledger.model.lines.line_items import declare_numeric_column, lookup_source_column
from ledger.model.schedule.dates import MAX_DATED_PLAN_DAYS, build_end_date

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

DATE_INPUTS = Section(
    "Calendar",
    [
        Input(
            "start",
            "Start",
            key="start",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="Blank counts from day 0. Every other date needs it.",
            required="COUNTA(commitment_start,commitment_end,deadline,cost_month,invoice_month,stage_start,stage_end)>0",
        ),
        Input(
            "fiscal_year_start",
            "Fiscal year starts in",
            key="fiscal_year_start",
            constraint=accept_choice(*MONTH_NAMES),
            note="A fiscal year is named for the calendar year in which it ends.",
            required=True,
            default="January",
        ),
    ],
)


def build_cumulative_days(previous_total: str, days: str, row_prefix: str = "@") -> str:
    """Return the formula for a line's `days`, plus `previous_total` if it waits for the previous line.

    A line waits for all earlier lines or, with stages, for those of its chain. `row_prefix` is "@" or "line.".
    """
    return f"{row_prefix}follows*N({previous_total})+{days}"


def lookup_stage_column(column: str, fallback: str) -> str:
    """Return the formula for `column` of the current line's stage, or `fallback` if the line has no stage."""
    return f"IF(@stage>0,INDEX(span_{column},@stage),{fallback})"


TIMELINE = TableExtension(
    "line",
    [
        declare_numeric_column("stage", "Its stage", lookup_source_column("stage_number", "0"), COUNT),
        declare_numeric_column("chain", "Its chain in that stage", lookup_source_column("chain", "0"), COUNT),
        declare_numeric_column(
            "follows",
            "Waits for the line above",
            "IF(OR(NOT(staged),AND(@chain>0,@chain=N(previous.chain),@stage=N(previous.stage))),1,0)",
            COUNT,
        ),
        declare_numeric_column(
            "days", "Days by itself", lookup_source_column("days", "contingency_hours/gpus/24"), DAYS
        ),
        declare_numeric_column(
            "base_end",
            "With those that it waits for, and no contingency",
            build_cumulative_days("previous.base_end", "IF(@is_contingency=1,0,@days)"),
            DAYS,
        ),
        declare_numeric_column(
            "begin",
            "Begins on day",
            lookup_stage_column("begin", "IF(@is_contingency=1,contingency_begin,N(previous.base_end))"),
            DAYS,
        ),
        declare_numeric_column("end", "Ends on day", lookup_stage_column("lines_end", "@begin+@days"), DAYS),
        declare_numeric_column(
            "rate", "GPUs busy", "IF(@days>0,@gpu_hours/MAX(@days,IF(@stage>0,@end-@begin,0))/24,0)", GPUS
        ),
    ],
)

PLAN_DURATION = Section(
    "Length of the plan",
    [
        Formula(
            "contingency_begin", "The contingency begins on day", "IF(staged,MAX(span_lines_end),subtotal_days)", DAYS
        ),
        Formula(
            "dated",
            "There are dates",
            f"AND(ISNUMBER(start),request_days<{MAX_DATED_PLAN_DAYS})",
            YES_NO,
            fallback="FALSE",
        ),
    ],
)

END_DATES = Section(
    "When it ends",
    [
        Formula(
            "subtotal_days",
            "Length without contingency",
            "IF(staged,MAX(span_end),MAX(line_base_end))",
            DAYS,
            condition="plan_ok",
        ),
        Formula("request_days", "Length with contingency", "MAX(line_end)", DAYS, condition="plan_ok"),
        Formula("end_date", "End without contingency", build_end_date("subtotal_days"), DATE, is_headline=True),
        Formula("request_end_date", "End with contingency", build_end_date("request_days"), DATE, is_headline=True),
    ],
    condition="dated",
    hint='=IF(dated,"","Type a start date on the Assumptions sheet to see dates.")',
)


DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "No phase needs more GPUs than the cluster",
        failure_condition="MAX(phase_cluster)>gpus",
        message=build_text_formula(
            "[INDEX(phase_label,MATCH(MAX(phase_cluster),phase_cluster,0))] runs on [MAX(phase_cluster):whole] GPUs, "
            "more than the cluster's [gpus:whole]. The dates take its hours on the GPUs that there are."
        ),
        code="phase_exceeds_cluster",
    ),
    DiagnosticRule(
        "No overhead needs more GPUs than the cluster",
        failure_condition="MAX(overhead_job_gpus)>gpus",
        message=build_text_formula(
            "One run of [INDEX(overhead_label,MATCH(MAX(overhead_job_gpus),overhead_job_gpus,0))] needs "
            "[MAX(overhead_job_gpus):whole] GPUs, more than the cluster's [gpus:whole]."
        ),
        code="overhead_exceeds_cluster",
    ),
    DiagnosticRule(
        "The plan's dates can be shown",
        failure_condition="NOT(dated)",
        message=build_text_formula(
            "The plan would take [request_days/365.25:about] years, so it has no dates. Check the GPUs and tokens."
        ),
        code="schedule_too_long",
        condition="AND(plan_ok,ISNUMBER(start))",
    ),
]

UNUSED_INPUT_RULES = [
    UnusedInputRule(["fiscal_year_start"], condition="NOT(dated)", reason="the plan has no start date")
]

MODULE = ModelModule([DATE_INPUTS, TIMELINE, PLAN_DURATION, END_DATES], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
