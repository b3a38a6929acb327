"""Formula builders for day offsets from the plan's start, which is day 0."""

MAX_DATED_PLAN_DAYS = 365_000  # spreadsheets have no dates after the year 9999


def build_start_date(day: str) -> str:
    """Return the formula for the date that contains the fractional offset `day`."""
    return f"start+INT(ROUND({day},6))"


def build_end_date(days: str, start: str = "start") -> str:
    """Return the formula for the last date, inclusive, of a duration of `days` from the date `start`.

    `days` is rounded to 6 decimals before it is rounded up, so that 31.0000000001 counts as 31.
    """
    return f"{start}+MAX(1,ROUNDUP(ROUND({days},6),0))-1"


def build_elapsed_days(day: str, start_day: str, end_day: str) -> str:
    """Return the formula for the days of the interval from `start_day` to `end_day` that have elapsed by `day`.

    It avoids MIN and MAX, which are not element-wise inside SUMPRODUCT.
    """
    return f"(({day}>{start_day})*({day}-{start_day})-({day}>{end_day})*({day}-{end_day}))"
