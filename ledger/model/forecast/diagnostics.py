"""Diagnostic rules for the actuals and the forecast of a running job."""

from typing import Literal

from ledger.compiler import BlockingRule, ConditionalText, DiagnosticRule, ModelModule, build_text_formula
from ledger.model.forecast.completion import lookup_current_phase
from ledger.model.lines.line_items import ACHIEVED_RANGE
from ledger.model.throughput.efficiency import EXCEEDS_PEAK_MESSAGE

_TOLERANCE = 0.005  # half a percentage point, so that a zero-width range does not always fail


def _declare_range_rule(label: str, value: str, low: str, high: str, *, code: str) -> DiagnosticRule:
    """Return the rule that fails if `value` is more than `_TOLERANCE` outside the range from `low` to `high`."""
    message = (
        f'{label} is [{value}:percent1], [IF({value}<{low},"below","above")] the planned range of '
        f"[{low}:percent1] to [{high}:percent1]."
    )
    failure_condition = f"OR({value}<{low}-{_TOLERANCE},{value}>{high}+{_TOLERANCE})"
    return DiagnosticRule(
        f"{label} is within the planned range",
        failure_condition=failure_condition,
        message=build_text_formula(message),
        code=code,
        condition="tracking",
    )


def _build_goodput_bound(bound: str) -> str:
    """Return the formula for the current phase's planned goodput at `bound`, which is "down" or "up"."""
    has_line_goodput = f"INDEX(phase_goodput_from,{lookup_current_phase('row')})={ACHIEVED_RANGE}"
    return f"(IF({has_line_goodput},goodput_achieved_{bound},goodput_{bound})*planned_goodput)"


def _declare_early_start_rule(level: Literal["Warning", "Note"], condition: str, *, code: str) -> DiagnosticRule:
    """Return the rule that fails, under `condition`, if training started over a day before its predecessors' end."""
    return DiagnosticRule(
        f"The earlier lines had time{', within the commitment' * (level == 'Warning')}",
        failure_condition="AND(schedule_slip<-1,MATCH(1,line_followed,0)>1,NOT(staged))",
        message=build_text_formula(
            "Training began [-schedule_slip:tenths] days before the lines ahead of it were to end. They are taken to "
            "have run that much earlier",
            ConditionalText("committed", ", at the full price where that is before the commitment"),
            ". If they are still to come, set their When to after.",
        ),
        code=code,
        level=level,
        condition=f"AND(tracking,{condition})",
    )


DIAGNOSTIC_RULES: list[DiagnosticRule | BlockingRule] = [
    BlockingRule(
        "The actuals are possible",
        input_name="tokens_done",
        failure_condition="MAX(outlook_causal_mfu)>1",
        message=f"this many tokens in the hours spent {EXCEEDS_PEAK_MESSAGE}.",
        code="actuals_exceed_peak",
        condition="tracking",
    ),
    _declare_range_rule(
        "Measured MFU",
        "actual_mfu",
        f"INDEX(phase_mfu_floor,{lookup_current_phase('row')})",
        f"INDEX(phase_mfu_ceiling,{lookup_current_phase('row')})",
        code="measured_mfu_outside_range",
    ),
    _declare_range_rule(
        "Measured goodput",
        "actual_goodput",
        _build_goodput_bound("down"),
        _build_goodput_bound("up"),
        code="measured_goodput_outside_range",
    ),
    DiagnosticRule(
        "The job has kept its speed",
        failure_condition="has_slowed",
        message=build_text_formula(
            "The job has slowed: the log ends at [closing_speed:whole] tokens/s/GPU, too briefly to move the forecast "
            "from [actual_speed:whole]. If that lasts, this phase takes about "
            "[hours_if_slowed:about] GPU-hours more."
        ),
        code="throughput_dropped",
        condition="tracking",
    ),
    DiagnosticRule(
        "The plan has the log's GPUs",
        failure_condition="ABS(gpus_then-1)>0.1",
        message=build_text_formula(
            "The log ran on about [gpu_hours_logged/log_hours:whole] GPUs. What is left runs on the plan's, at the "
            "same speed for each and the same goodput. More GPUs usually lower both."
        ),
        code="log_gpu_count_mismatch",
        level="Note",
        condition="tracking",
    ),
    _declare_early_start_rule("Warning", "committed", code="early_start_before_commitment"),
    _declare_early_start_rule("Note", "NOT(committed)", code="early_start"),
    DiagnosticRule(
        "The request will suffice",
        failure_condition="shortfall>0",
        message=build_text_formula(
            "The request will not suffice: at the measured rates the plan needs about [shortfall:about] "
            "GPU-hours more, with all contingency spent."
        ),
        code="forecast_over_requested_hours",
        condition="tracking",
    ),
    DiagnosticRule(
        "The money requested will suffice",
        failure_condition="overspend>0",
        message=build_text_formula(
            "The forecast costs [overspend:money] more than the [request_cost:money] requested."
        ),
        code="forecast_over_requested_cost",
        condition="forecast_priced",
    ),
    DiagnosticRule(
        "Training began on schedule",
        failure_condition="schedule_slip>1",
        message=build_text_formula(
            "Training began, or has waited, [schedule_slip:tenths] days later than planned.",
            ConditionalText("committed", " Committed hours were lost meanwhile."),
        ),
        code="late_start",
        level="Note",
        condition="tracking",
    ),
    DiagnosticRule(
        "The forecast ends by the deadline",
        failure_condition="forecast_end_date>deadline",
        message=build_text_formula(
            "At the measured rates the plan ends on [forecast_end_date:date], after the deadline."
        ),
        code="forecast_deadline_missed",
        condition="AND(forecast_dated,has_deadline)",
    ),
    DiagnosticRule(
        "The forecast is within the cap",
        failure_condition="hours_at_completion>cap_hours",
        message=build_text_formula(
            "At the measured rates the plan takes [hours_at_completion:about] GPU-hours, over the cap."
        ),
        code="forecast_over_cap",
        condition="AND(tracking,has_cap)",
    ),
    DiagnosticRule(
        "The actuals cover every phase",
        failure_condition="followed_count<phase_count",
        message=build_text_formula(
            "The actuals follow the phases that train [followed_name] on tokens. The other "
            "[phase_count-followed_count] stay as planned, whatever they have spent."
        ),
        code="untracked_phases",
        level="Note",
        condition="tracking",
    ),
    DiagnosticRule(
        "The forecast is within the budget",
        failure_condition="cost_at_completion>budget",
        message=build_text_formula("At the measured rates the bill is [cost_at_completion:money], over the budget."),
        code="forecast_over_budget",
        condition="AND(tracking,has_budget)",
    ),
    DiagnosticRule(
        "The actuals fit the calendar",
        failure_condition="as_of_day+1<SUM(outlook_spent_days)",
        message=build_text_formula(
            "The hours spent take [SUM(outlook_spent_days):tenths] days on the planned GPUs, but [actual_date:date] "
            "is not that many days after the start. Check the date, the start and the GPUs."
        ),
        code="actuals_exceed_elapsed_time",
        condition="tracking",
    ),
    DiagnosticRule(
        "The log is long enough",
        failure_condition="AND(ISNUMBER(log_hours),log_hours<trusted_log_hours)",
        message=build_text_formula(
            "The log spans only [log_hours:about] hours, too short to trust its goodput: failures are rarer than "
            "that, and start-up weighs too much."
        ),
        code="log_too_short",
        condition="tracking",
    ),
    DiagnosticRule(
        "The log shows all lost time",
        failure_condition='log_shows_pauses="no"',
        message=build_text_formula(
            "The log cannot show pauses or downtime, so the forecast takes a goodput no higher than planned, and the "
            "hours spent may be too few."
        ),
        code="downtime_not_logged",
        condition="tracking",
    ),
    DiagnosticRule(
        "The tokens done are within the plan",
        failure_condition="tokens_done>followed_tokens*1.001",
        message=build_text_formula(
            "The job has done [tokens_done:billions] tokens, more than the plan's [followed_tokens:billions]."
        ),
        code="tokens_done_exceed_plan",
        condition="tracking",
    ),
    DiagnosticRule(
        "The hours before the log are known",
        failure_condition="AND(ISBLANK(gpu_hours_before_log),earlier_hours>0)",
        message=build_text_formula(
            "The log begins mid-run. The [earlier_hours:about] GPU-hours before it are estimated at the measured rates."
        ),
        code="pre_log_hours_estimated",
        level="Note",
        condition="tracking",
    ),
    DiagnosticRule(
        "The log needed no remarks",
        failure_condition="AND(ISNUMBER(log_hours),ISTEXT(actuals_note))",
        message="actuals_note",
        code="actuals_note",
        level="Note",
        condition="tracking",
    ),
]

MODULE = ModelModule(diagnostic_rules=DIAGNOSTIC_RULES)
