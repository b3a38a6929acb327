"""The estimate at completion: GPU-hours, cost and end date, from a running job's actuals."""

from ledger.compiler import ConditionalText, Formula, ModelModule, Section, build_conditional_label
from ledger.expressions.units import COUNT, DATE, DATETIME, DAYS, GPU_HOURS, MONEY, NUMBER, PERCENT, SPEED, YES_NO
from ledger.model.cost.prices import build_total_cost
from ledger.model.schedule.dates import MAX_DATED_PLAN_DAYS
from ledger.model.throughput.benchmarks import declare_linear_fit


def lookup_current_phase(column: str) -> str:
    """Return the formula for `column` of the table `outlook`, at the phase in progress."""
    return f"INDEX(outlook_{column},current_phase)"


def _build_completion_date(remaining_days: str) -> str:
    """Return the formula for the last date, inclusive, of `remaining_days` from `as_of`."""
    return f"MAX(INT(as_of),ROUNDUP(ROUND(as_of+{remaining_days},6),0)-1)"


def _build_untracked_line_days(operator: str) -> str:
    """Return the formula for the planned days of the untracked lines, without the contingency.

    `operator` is "<" for the lines before the current phase, and ">" for those after it.
    """
    return (
        f"SUMPRODUCT((line_position{operator}{lookup_current_phase('line')})"
        "*(line_followed=0)*(1-line_is_contingency)*line_days)"
    )


def _build_current_stage_sum(column: str) -> str:
    """Return the formula for the sum of `column` over the tracked phases of the current stage."""
    return f"SUMIF(outlook_stage,current_stage,outlook_{column})"


_LAST_STAGE = "MAX(outlook_stage)"
# A stage spreads its lines evenly, so on schedule the fraction of hours spent equals the fraction of days elapsed.
_PHASE_START_DAY, _PHASE_END_DAY = lookup_current_phase("first_day"), lookup_current_phase("last_day")
_STAGED_ON_TIME_DAY = (
    f"{_PHASE_START_DAY}+({_PHASE_END_DAY}-{_PHASE_START_DAY})"
    f"*{_build_current_stage_sum('spent')}/{_build_current_stage_sum('gpu_hours')}"
)

MEASURED_RATES = Section(
    "Measured rates",
    [
        Formula(
            "tracking", "There are actuals", "ISNUMBER(tokens_done)", YES_NO, condition="plan_ok", fallback="FALSE"
        ),
        *declare_linear_fit("refit", "(outlook_fit_seconds>0)", "outlook_attention", "outlook_fit_seconds"),
        Formula(
            "measured_over_carried",
            "Latest measured speed over the plan's shared one",
            "INDEX(outlook_measured,MAX(outlook_benchmarks))/INDEX(outlook_carried,MAX(outlook_benchmarks))",
            NUMBER,
            condition="MAX(outlook_benchmarks)>0",
        ),
        Formula("current_phase", "Current phase", 'COUNTIF(outlook_done,">0")', COUNT),
        Formula(
            "useful_share",
            "Time that the tokens gained need, over the time taken",
            "(SUM(outlook_ideal)-SUM(outlook_ideal_before))/gpu_hours_logged",
            PERCENT,
        ),
        Formula(
            "gpus_then",
            "GPUs in the log, over those that the plan has now",
            "IF(ISBLANK(log_hours),1,SUM(outlook_ideal_logged)/log_hours/useful_share)",
            NUMBER,
        ),
        Formula("samples", "Points of the log", "COUNT(sample_hours)", COUNT),
        Formula(
            "closing_speed",
            "The faster of its last two",
            "MAX(INDEX(sample_speed,samples-1),INDEX(sample_speed,samples))",
            SPEED,
            condition="AND(tracking,COUNT(sample_speed)>2)",
            fallback="0",
        ),
        Formula(
            "has_slowed", "The job has just slowed", "AND(closing_speed>0,closing_speed<0.85*actual_speed)", YES_NO
        ),
        Formula(
            "hours_if_slowed",
            "What that adds, if it lasts",
            f"{lookup_current_phase('remaining')}*(actual_speed/closing_speed-1)",
            GPU_HOURS,
            condition="AND(tracking,has_slowed=TRUE)",
        ),
        Formula(
            "planned_goodput",
            "Goodput planned for those tokens",
            "(SUM(outlook_ideal)-SUM(outlook_ideal_before))/SUM(outlook_allowed)",
            PERCENT,
        ),
        Formula(
            "pace",
            "The same, for the remaining work",
            'IF(log_shows_pauses="no",MIN(planned_goodput,useful_share),'
            "IF(COUNT(measured_speed)>0,MIN(1,useful_share),useful_share))",
            PERCENT,
            note="Without a measured speed, more than 100% means a higher MFU than planned.",
        ),
        Formula("speed_up", "Speed over the plan's, when none was measured", "pace/actual_goodput", NUMBER),
        Formula(
            "earlier_hours",
            "Spent before the log",
            "IF(ISBLANK(gpu_hours_before_log),SUM(outlook_ideal_before)/pace,gpu_hours_before_log)",
            GPU_HOURS,
        ),
        Formula("current_stage", "Its stage", lookup_current_phase("stage"), COUNT),
        Formula(
            "stage_days_left",
            "Days that the followed phases have left in it",
            _build_current_stage_sum("remaining_days"),
            DAYS,
        ),
        Formula(
            "on_time_day",
            "Today, had training begun on schedule",
            f"IF(staged,{_STAGED_ON_TIME_DAY},SUM(outlook_spent_days)+{_build_untracked_line_days('<')})",
            DAYS,
        ),
        Formula("as_of_day", "Today", "IF(COUNT(actual_date,start)=2,actual_date-start,on_time_day)", DAYS),
        Formula("schedule_slip", "Days that training began late", "as_of_day-on_time_day", DAYS),
        Formula("planned_day_of_log", "Day of the plan on which the log begins", "as_of_day-log_hours/24", DAYS),
        Formula(
            "days_left",
            "Days left, later lines included",
            f"IF(staged,MAX(span_forecast_end)-as_of_day,SUM(outlook_remaining_days)+{_build_untracked_line_days('>')})",
            DAYS,
        ),
        Formula(
            "training_days_left",
            "Days until the followed phases end",
            f"IF(AND(staged,{_LAST_STAGE}=current_stage),stage_days_left,INDEX(line_forecast_end,MAX(outlook_line))-as_of_day)",
            DAYS,
        ),
        Formula(
            "as_of", "Today's date", 'IF(ISNUMBER(actual_date),actual_date,IF(dated,start+as_of_day,""))', DATETIME
        ),
        Formula(
            "forecast_dated",
            "The forecast has dates",
            f"AND(ISNUMBER(as_of),days_left<{MAX_DATED_PLAN_DAYS})",
            YES_NO,
            fallback="FALSE",
        ),
        Formula("shortfall", "Hours over the request", "MAX(0,ROUND(-contingency_left,4))", GPU_HOURS),
        Formula(
            "overspend",
            "Money over the request",
            "MAX(0,ROUND(cost_at_completion-request_cost,2))",
            MONEY,
            condition="forecast_priced",
        ),
        Formula("forecast_priced", "The forecast has money", "priced", YES_NO, fallback="FALSE"),
    ],
    condition="tracking",
)

ESTIMATE_AT_COMPLETION = Section(
    "Forecast",
    [
        Formula("progress", "Share of the tokens done", "tokens_done/followed_tokens", PERCENT),
        Formula("actual_speed", "Speed of the current phase", f"{lookup_current_phase('speed')}*speed_up", SPEED),
        Formula(
            "actual_mfu",
            "MFU of the current phase",
            lookup_current_phase("mfu"),
            PERCENT,
            note=build_conditional_label("tracking", f"Planned: [{lookup_current_phase('planned_mfu')}:percent1]."),
        ),
        Formula(
            "actual_goodput",
            "Goodput",
            "MIN(1,pace)",
            PERCENT,
            note=build_conditional_label(
                "tracking",
                [
                    "Planned: [planned_goodput:percent1].",
                    ConditionalText(
                        "COUNT(measured_speed)=0", " With no measured speed, it holds any loss of MFU too."
                    ),
                ],
            ),
        ),
        Formula("gpu_hours_spent", "Spent on training", "gpu_hours_logged+earlier_hours", GPU_HOURS),
        Formula(
            "training_hours_at_completion",
            "Training at completion",
            "SUM(outlook_gpu_hours)+training_hours-followed_hours",
            GPU_HOURS,
            note=build_conditional_label("tracking", "Planned: [training_hours:whole]."),
        ),
        Formula(
            "hours_at_completion",
            "Whole plan at completion",
            "training_hours_at_completion+overhead_hours",
            GPU_HOURS,
            note="Overheads stay as planned.",
        ),
        Formula("contingency_drawn", "Contingency drawn", "MAX(0,hours_at_completion-subtotal_hours)", GPU_HOURS),
        Formula(
            "contingency_left",
            "Contingency left",
            "request_hours-MAX(subtotal_hours,hours_at_completion)",
            GPU_HOURS._replace(number_format="#,##0"),
            note="Negative when the request will not suffice.",
        ),
        Formula(
            "cost_spent",
            "Money spent on training",
            "gpu_hours_spent*price_per_gpu_hour+MIN(gpu_hours_spent,SUM(line_spent_covered))*(commitment_price-price_per_gpu_hour)",
            MONEY,
            condition="forecast_priced",
        ),
        Formula(
            "cost_at_completion",
            "Bill at completion",
            build_total_cost("hours_at_completion", "SUM(line_forecast_covered)"),
            MONEY,
            note=build_conditional_label("forecast_priced", "Requested: [request_cost:whole]."),
            condition="forecast_priced",
        ),
        Formula(
            "forecast_training_end",
            "Training ends",
            _build_completion_date("training_days_left"),
            DATE,
            condition="forecast_dated",
        ),
        Formula(
            "forecast_end_date",
            "The plan ends",
            _build_completion_date("days_left"),
            DATE,
            note=build_conditional_label(
                "AND(tracking,dated)", "Planned: [end_date:date], or [request_end_date:date] with contingency."
            ),
            condition="forecast_dated",
        ),
    ],
    condition="tracking",
    hint='=IF(tracking,"","It appears when the actuals above are filled.")',
)

MODULE = ModelModule([MEASURED_RATES, ESTIMATE_AT_COMPLETION])
