"""The calendar's range of months, and the plan's day offsets in each month."""

from ledger.compiler import ALWAYS, DiagnosticRule, Formula, ModelModule, Section, build_text_formula
from ledger.expressions.units import COUNT, DATE, DAYS, MONTH, YES_NO
from ledger.model.schedule.dates import build_end_date
from ledger.model.schedule.line_schedule import MONTH_NAMES

MEAN_DAYS_PER_MONTH = "(365.25/12)"
COLUMN_POSITION = Formula("position", "Entry", "COLUMN()-COLUMN(header.position)", COUNT, condition=ALWAYS)
_MONTH_ABBREVIATIONS = "".join(name[:3] for name in MONTH_NAMES).lower()
_HAS_DATED_BASELINE = "AND(dated,COUNT(baseline_month)>0)"

CALENDAR_RANGE = Section(
    "Range of the calendar",
    [
        Formula("own_first_day", "First day with hours or money", "MIN(0,commit_from,cost_day,invoice_day)", DAYS),
        Formula(
            "own_last_day",
            "Last day with hours or money",
            "MAX(request_days,commit_to,MAX(cost_day,invoice_day)+1)",
            DAYS,
        ),
        Formula(
            "both_first_day",
            "The first, with the baseline's months",
            f"IF({_HAS_DATED_BASELINE},MIN(own_first_day,MIN(baseline_month)-start),own_first_day)",
            DAYS,
            fallback="0",
        ),
        Formula(
            "both_last_day",
            "The last, likewise",
            f"MAX(own_last_day,IF({_HAS_DATED_BASELINE},MAX(baseline_month)-start+1,(MAX(baseline_number)-1)*{MEAN_DAYS_PER_MONTH}+1))",
            DAYS,
            fallback="0",
        ),
        Formula(
            "both_fit",
            "The calendar has room for both",
            f"(both_last_day-both_first_day)/{MEAN_DAYS_PER_MONTH}<COLUMNS(month_position)-2",
            YES_NO,
        ),
        Formula("first_day", "Its first day", "IF(both_fit,both_first_day,own_first_day)", DAYS),
        Formula("last_day", "Its last day", "IF(both_fit,both_last_day,own_last_day)", DAYS),
        Formula("first_month", "First month", "EOMONTH(start+first_day,-1)+1", MONTH, condition="dated"),
        Formula("final_date", "Last date", build_end_date("last_day"), DATE, condition="dated"),
        Formula(
            "months_needed",
            "Months",
            "IF(dated,12*(YEAR(final_date)-YEAR(first_month))+MONTH(final_date)-MONTH(first_month)+1,"
            f"ROUNDUP(ROUND(last_day/{MEAN_DAYS_PER_MONTH},9),0))",
            COUNT,
            fallback="0",
        ),
        Formula(
            "fiscal_start",
            "Fiscal year starts in month",
            f'(FIND(LOWER(LEFT(fiscal_year_start,3)),"{_MONTH_ABBREVIATIONS}")+2)/3',
            COUNT,
        ),
        Formula(
            "first_fiscal_month",
            "First month, as 12 × fiscal year + months into it",
            "IF(dated,12*YEAR(first_month)+MONTH(first_month)-1+MOD(13-fiscal_start,12),0)",
            COUNT,
        ),
    ],
)


def _build_month_start_day(month_index: str) -> str:
    """Return the formula for the day offset at which the month at `month_index` (0-based) starts."""
    return f"IF(dated,EDATE(first_month,{month_index})-start,{month_index}*{MEAN_DAYS_PER_MONTH})"


# The last month includes all remaining days, so totals reconcile even if the plan is longer than the calendar.
MONTH_WORKING_COLUMNS = [
    COLUMN_POSITION,
    Formula("is_last", "Is the last", "@position=MIN(months_needed,COLUMNS(month_position))", YES_NO),
    Formula("day", "Ends on day", f"IF(@is_last,last_day,{_build_month_start_day('@position')})", DAYS),
    Formula(
        "in_plan",
        "Is not only the baseline's",
        "IF(AND(@day>own_first_day,OR(@position=1,ROUND(own_last_day-N(previous.day),6)>0)),1,0)",
        COUNT,
    ),
    Formula("run_day", "Days run", "MEDIAN(0,@day,request_days)", DAYS),
    Formula("quarter", "Quarter", "INT((MOD(first_fiscal_month,3)+@position-1)/3)+1", COUNT),
    Formula("year", "Year", "INT((MOD(first_fiscal_month,12)+@position-1)/12)+1", COUNT),
]

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The calendar covers the plan",
        failure_condition="months_needed>COLUMNS(month_position)",
        message=build_text_formula(
            "The plan spans [months_needed:whole] months, past the calendar's last month. That month, its quarter "
            "and its year hold everything later, so the totals stay whole."
        ),
        code="calendar_too_short",
    ),
]

MODULE = ModelModule([CALENDAR_RANGE], DIAGNOSTIC_RULES)
