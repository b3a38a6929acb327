"""The schedule, recalculated as rows of a transposed table that has a `gpus` row."""

from ledger.compiler import Formula
from ledger.expressions.units import DAYS
from ledger.model.lines.line_items import build_line_days
from ledger.model.schedule.line_schedule import build_cumulative_days
from ledger.model.schedule.stages import build_stage_end, declare_per_stage_formula


def declare_chain_ends(hours: str, condition: str = "line.live=1", fallback: str = "N(previous.end)") -> Formula:
    """Return `end`, each line's cumulative days. `hours` references a line through the prefix `line.`."""
    return Formula(
        "end",
        "Each line, with those that it waits for",
        build_cumulative_days("previous.end", build_line_days(hours, "@gpus", "line."), "line."),
        DAYS,
        row_dimension="line",
        condition=condition,
        fallback=fallback,
    )


def declare_total_days(stage_hours: str, contingency_hours: str, delay_days: str = "") -> list[Formula]:
    """Return `stage_end`, each stage's end as a day offset, and `days`, the duration with contingency."""
    end_day = build_stage_end(
        "span.", "previous.stage_end", stage_hours, "@end", "@gpus", contingency_hours, delay_days
    )
    return [
        declare_per_stage_formula("stage_end", "Each stage's lines end on day", end_day, DAYS, "ISNUMBER(@gpus)"),
        Formula("days", "Days", f"IF(staged,MAX(@stage_end)+{contingency_hours}/@gpus/24,MAX(@end))", DAYS),
    ]
