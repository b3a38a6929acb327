"""The forecast start and end of each line and stage, as day offsets from the plan's start."""

from ledger.compiler import ModelModule, TableExtension
from ledger.expressions.units import COUNT, DAYS, GPU_HOURS
from ledger.model.cost.commitment import build_committed_days
from ledger.model.lines.line_items import build_line_days, declare_numeric_column
from ledger.model.schedule.line_schedule import build_cumulative_days, lookup_stage_column
from ledger.model.schedule.stages import build_stage_end, build_stage_start

_IS_ACTIVE = "AND(tracking,@live=1)"


def _build_covered_hours_until(end_day: str) -> str:
    """Return the formula for the committed GPU-hours that a line uses from its forecast start to `end_day`."""
    return f"@forecast_cover*{build_committed_days('@forecast_begin', end_day)}"


_DURATION_DAYS = "(@forecast_end-@forecast_begin)"
_STAGE_OR_LINE_HOURS = lookup_stage_column("forecast_hours", "@forecast_hours")
LINE_FORECASTS = TableExtension(
    "line",
    [
        declare_numeric_column(
            "followed",
            "Its number among the followed",
            "IF(@phase_row>0,INDEX(phase_followed,@phase_row),0)",
            COUNT,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_hours",
            "Forecast",
            "IF(@followed>0,INDEX(outlook_gpu_hours,@followed),@base_hours)",
            GPU_HOURS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_chain",
            "Forecast days, with those that it waits for",
            build_cumulative_days(
                "previous.forecast_chain",
                f"IF(@followed>0,INDEX(outlook_days,@followed),{build_line_days('@forecast_hours')})",
            ),
            DAYS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_begin",
            "Forecast to begin",
            lookup_stage_column("forecast_begin", "schedule_slip+N(previous.forecast_chain)"),
            DAYS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_end",
            "Forecast to end",
            lookup_stage_column("forecast_end", "schedule_slip+@forecast_chain"),
            DAYS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_cover",
            "Committed hours a day",
            f"@forecast_hours*MIN(1/{_DURATION_DAYS},24*committed_gpus/{_STAGE_OR_LINE_HOURS})",
            GPU_HOURS,
            condition="AND(tracking,committed,@forecast_hours>0,@forecast_end>@forecast_begin)",
        ),
        declare_numeric_column(
            "spent_covered",
            "Committed hours used by the followed phases so far",
            _build_covered_hours_until("MIN(@forecast_end,as_of_day)"),
            GPU_HOURS,
            condition="AND(tracking,@followed>0,@forecast_cover>0)",
        ),
        declare_numeric_column(
            "forecast_covered",
            "Committed hours forecast",
            _build_covered_hours_until("@forecast_end"),
            GPU_HOURS,
            condition="AND(tracking,@forecast_cover>0)",
        ),
    ],
)

_SCHEDULED_STAGE_END = build_stage_end("@", "previous.forecast_end", "@forecast_hours", "line_forecast_chain", "gpus")
STAGE_FORECASTS = TableExtension(
    "span",
    [
        declare_numeric_column(
            "forecast_hours",
            "Forecast",
            "SUMIF(line_stage,@position,line_forecast_hours)",
            GPU_HOURS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_begin",
            "Forecast to begin",
            build_stage_start("@", "previous.forecast_end"),
            DAYS,
            condition=_IS_ACTIVE,
        ),
        declare_numeric_column(
            "forecast_end",
            "Forecast to end",
            f"MAX({_SCHEDULED_STAGE_END},IF(@position=current_stage,as_of_day+stage_days_left,0))",
            DAYS,
            condition=_IS_ACTIVE,
        ),
    ],
)

MODULE = ModelModule([LINE_FORECASTS, STAGE_FORECASTS])
