"""Chart axes, tick generation and SVG primitives. x is in percent of the width, and y in pixels from the top."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from ledger.expressions.dates import from_serial, to_serial
from ledger.expressions.number_formatting import format_compact, format_percent
from ledger.report.blocks import SvgElement

Tick = tuple[float, str]
_MAX_TICK_COUNT = 7
_MEAN_DAYS_PER_MONTH = 30.44
_CHARACTER_WIDTH = 6.6  # pixels, in the page's widest font


class Axis(NamedTuple):
    """A linear scale from `minimum` to `maximum`. Each of `ticks` is a (value, label) pair."""

    minimum: float
    maximum: float
    ticks: Sequence[Tick] = ()

    def to_fraction(self, value: float) -> float:
        """Return the position of `value` on the axis, clamped to [0, 1]."""
        return (
            min(1.0, max(0.0, (value - self.minimum) / (self.maximum - self.minimum)))
            if self.maximum > self.minimum
            else 0.0
        )

    def to_percent(self, value: float) -> float:
        """Return the position of `value` on the axis, clamped to [0, 100]."""
        return 100 * self.to_fraction(value)


def _compute_tick_interval(span: float, interval_count: int) -> float:
    """Return the smallest interval of 1, 2 or 5 × 10ⁿ that covers `span` in `interval_count` intervals."""
    power = 10.0 ** math.floor(math.log10(span / interval_count))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * interval_count >= span * (1 - 1e-9))


def build_numeric_axis(values: Iterable[float], is_percent: bool = False, interval_count: int = 5) -> Axis:
    """Return an axis with round bounds that contains `values`, in about `interval_count` intervals.

    If `is_percent`, `values` are fractions and the ticks are labelled as percentages.
    """
    low, high = min(values := list(values)), max(values)
    if high - low <= 1e-6 * abs(high):
        low, high = (low - abs(low) / 10, high + abs(high) / 10) if high else (0, 1)
    interval = _compute_tick_interval(high - low, interval_count)
    ticks = [
        interval * tick for tick in range(math.floor(low / interval + 1e-9), math.ceil(high / interval - 1e-9) + 1)
    ]
    scale = max(-ticks[0], ticks[-1])
    return Axis(
        ticks[0],
        ticks[-1],
        [(tick, format_percent(tick, 3) if is_percent else format_compact(tick, 7, scale)) for tick in ticks],
    )


def build_calendar_axis(days: float, start_date: float | None) -> Axis:
    """Return an axis from day 0 to `days`, labelled with dates if `start_date`, a serial date, is set."""
    if start_date is None or days < 2:
        ticks = build_numeric_axis([0, days]).ticks
        return Axis(0, days, [(day, label if day else "Day 0") for day, label in ticks if day <= days])
    if days <= 14 * _MAX_TICK_COUNT:
        interval = next(interval for interval in (1, 2, 7, 14) if days <= interval * _MAX_TICK_COUNT)
        tick_days = range(0, math.ceil(days), interval)
        return Axis(0, days, [(day, f"{from_serial(start_date + day):%d %b}".lstrip("0")) for day in tick_days])
    min_interval = days / _MEAN_DAYS_PER_MONTH / (_MAX_TICK_COUNT - 1)
    interval = next(
        (interval for interval in (1, 2, 3, 6) if interval >= min_interval), 12 * math.ceil(min_interval / 12)
    )
    first_month, last_month = (
        12 * date.year + date.month - 1 for date in (from_serial(start_date), from_serial(start_date + days))
    )
    dates = [
        datetime(month // 12, month % 12 + 1, 1)
        for month in range(first_month, last_month + 1)
        if month % interval == 0
    ]
    ticks = [(to_serial(date) - start_date, f"{date:%b %Y}" if interval < 12 else str(date.year)) for date in dates]
    return Axis(0, days, [tick for tick in ticks if tick[0] >= 0])


def _format_x(x: float) -> str:
    return f"{x:.2f}%"


def draw_rectangle(left: float, right: float, top: float, height: float, style: str) -> SvgElement:
    """Return a `rect` of CSS class `style`. `left` and `right` are in percent, `top` and `height` in pixels."""
    horizontal_attributes = {"x": _format_x(min(left, right)), "width": _format_x(abs(right - left))}
    return SvgElement("rect", {"class": style, **horizontal_attributes, "y": round(top, 1), "height": round(height, 1)})


def draw_line(x1: float, y1: float, x2: float, y2: float, style: str = "grid") -> SvgElement:
    """Return a `line` of CSS class `style`. `x1` and `x2` are in percent, `y1` and `y2` in pixels."""
    return SvgElement(
        "line", {"class": style, "x1": _format_x(x1), "y1": round(y1, 1), "x2": _format_x(x2), "y2": round(y2, 1)}
    )


def draw_circle(x: float, y: float, style: str, radius: float = 4) -> SvgElement:
    """Return a `circle` of CSS class `style`. `x` is in percent, `y` and `radius` in pixels."""
    return SvgElement("circle", {"class": style, "cx": _format_x(x), "cy": round(y, 1), "r": radius})


def draw_text(x: float, y: float, text: str, style: str = "middle", x_offset: int = 0) -> SvgElement:
    """Return a `text` element of CSS class `style`. `x` is in percent, `y` and `x_offset` in pixels."""
    return SvgElement("text", {"class": style, "x": _format_x(x), "y": round(y, 1), "dx": x_offset}, text)


def draw_polyline(points: Iterable[tuple[float, float]], style: str) -> SvgElement:
    """Return a `polyline` of CSS class `style` through `points`, each (x in percent, y in pixels)."""
    return SvgElement("polyline", {"class": style, "points": " ".join(f"{x:.2f},{y:.1f}" for x, y in points)})


def draw_x_labels(axis: Axis, y: float, min_axis_width: int) -> list[SvgElement]:
    """Return the tick labels of `axis`, with their baseline at `y` pixels.

    Labels that would overlap at `min_axis_width` pixels get the class `spare`, which narrow screens hide.
    """
    positions = [axis.to_percent(value) for value, _ in axis.ticks]
    gap = min((right - left for left, right in pairwise(positions)), default=100) / 100 * min_axis_width
    label_width = _CHARACTER_WIDTH * max((len(label) + 1 for _, label in axis.ticks), default=0)
    stride = math.ceil(label_width / gap) if gap else 1
    zero_index = next((index for index, (value, _) in enumerate(axis.ticks) if value == 0), 0)
    return [
        draw_text(x, y, label, "middle spare" if (index - zero_index) % stride else "middle")
        for index, (x, (_, label)) in enumerate(zip(positions, axis.ticks, strict=True))
    ]
