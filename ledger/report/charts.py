"""Chart builders: horizontal bar, waterfall, column and line charts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ledger.expressions.number_formatting import format_compact
from ledger.report.axes import (
    Axis,
    build_numeric_axis,
    draw_circle,
    draw_line,
    draw_polyline,
    draw_rectangle,
    draw_text,
    draw_x_labels,
)
from ledger.report.blocks import Chart, SvgElement
from ledger.text import get_display_width

Legend = Sequence[tuple[str, str]]
Point = tuple[float, float]

_ROW_HEIGHT = 22  # pixels; must equal the height of `.names span` and `.values span` in report.css
_BAR_HEIGHT = 14  # pixels
_MIN_BAR_WIDTH = 0.5  # percent, so that a small amount stays visible
_MAX_LABEL_WIDTH = 32  # character cells
_X_LABEL_HEIGHT = 22  # pixels
_PLOT_TOP, _PLOT_BOTTOM = 16, 186  # pixels from the top
_MAX_X_LABEL_COUNT = 6


class Bar(NamedTuple):
    """A horizontal bar from `start` to `end`, in axis units."""

    start: float
    end: float
    style: str = "main"


class BarRow(NamedTuple):
    """One row of a bar chart, with `name` on its left and `value` on its right."""

    name: str
    bars: Sequence[Bar]
    value: str = ""


def _truncate_label(label: str) -> str:
    """Return `label`, elided in the middle if wider than _MAX_LABEL_WIDTH. Long labels often differ only at the end."""
    if get_display_width(label) <= _MAX_LABEL_WIDTH:
        return label
    end_length = _MAX_LABEL_WIDTH // 2 - 1
    while get_display_width(label[:end_length] + label[-end_length:]) >= _MAX_LABEL_WIDTH:
        end_length -= 1
    head, tail = label[: end_length + 1].rpartition(" ")[0], label[-end_length - 1 :].partition(" ")[2]
    return f"{head or label[:end_length]} … {tail if len(tail) > 3 else label[-end_length:]}"


def build_bar_chart(
    title: str, alt_text: str, bar_rows: Sequence[BarRow], axis: Axis | None = None, legend: Legend = (),
    has_connectors: bool = False,
) -> Chart:  # fmt: skip
    """Return a horizontal bar chart of `bar_rows`. Without `axis`, the bars are scaled to the full width.

    `has_connectors` draws a line from the end of each bar to the next row.
    """
    endpoints = [0.0, *(end for row in bar_rows for bar in row.bars for end in bar[:2])]
    axis = axis or Axis(min(endpoints), max(endpoints))
    bottom, margin = _ROW_HEIGHT * len(bar_rows), (_ROW_HEIGHT - _BAR_HEIGHT) / 2
    elements = [draw_line(axis.to_percent(value), 0, axis.to_percent(value), bottom) for value, _ in axis.ticks]
    for index, row in enumerate(bar_rows):
        for bar in row.bars:
            left, right = sorted((axis.to_percent(bar.start), axis.to_percent(bar.end)))
            if bar.start != bar.end:
                elements.append(
                    draw_rectangle(
                        left, max(right, left + _MIN_BAR_WIDTH), index * _ROW_HEIGHT + margin, _BAR_HEIGHT, bar.style
                    )
                )
            if has_connectors and index + 1 < len(bar_rows):
                end = axis.to_percent(bar.end)
                elements.append(
                    draw_line(end, (index + 1) * _ROW_HEIGHT - margin, end, (index + 1) * _ROW_HEIGHT + margin, "axis")
                )
    elements += [
        draw_line(axis.to_percent(0), 0, axis.to_percent(0), bottom, "axis"),
        *draw_x_labels(axis, bottom + 15, 180),
    ]
    row_labels = [_truncate_label(row.name) for row in bar_rows]
    value_labels = [row.value for row in bar_rows] if any(row.value for row in bar_rows) else []
    return Chart(
        title, alt_text, bottom + _X_LABEL_HEIGHT * bool(axis.ticks), elements, (), row_labels, value_labels, legend
    )


def build_waterfall_chart(title: str, steps: Sequence[tuple[str, float, str]], show_plus_sign: bool = False) -> Chart:
    """Return a waterfall chart of `steps`, each (name, amount, style).

    A step with the style `total` starts at zero, and any other at the running total.
    """
    bar_rows, running_total = [], 0.0
    for name, amount, style in steps:
        start = 0.0 if style == "total" else running_total
        running_total = start + amount
        sign = "+" if show_plus_sign and style != "total" and amount > 0 else ""
        bar_rows.append(BarRow(name, [Bar(start, running_total, style)], sign + format_compact(amount)))
    alt_text = f"{title}. {'; '.join(f'{row.name} {row.value}' for row in bar_rows)}."
    return build_bar_chart(title, alt_text, bar_rows, has_connectors=True)


class Plot:
    """Builder for a chart with x and y axes. Its `add_*` methods take points in axis units."""

    def __init__(self, x_axis: Axis, y_axis: Axis) -> None:
        self._x_axis, self._y_axis = x_axis, y_axis
        self._paths: list[SvgElement] = []
        self._elements = draw_x_labels(x_axis, _PLOT_BOTTOM + 17, 250)
        for index, (value, label) in enumerate(y_axis.ticks):
            y = self._to_y_pixels(value)
            self._paths.append(draw_polyline([(0, y), (100, y)], "grid" if index else "axis"))
            self._elements.append(draw_text(0, y + 4, label, "end", -7))

    def _to_y_pixels(self, value: float) -> float:
        return _PLOT_BOTTOM - (_PLOT_BOTTOM - _PLOT_TOP) * self._y_axis.to_fraction(value)

    def _to_svg_point(self, point: Point) -> Point:
        """Return `point` as (x in percent, y in pixels from the top)."""
        return self._x_axis.to_percent(point[0]), self._to_y_pixels(point[1])

    def add_line(self, points: Sequence[Point], style: str = "curve") -> None:
        """Add a polyline of CSS class `style` through `points`."""
        self._paths.append(draw_polyline(map(self._to_svg_point, points), style))

    def add_band(self, corner: Point, opposite_corner: Point) -> None:
        """Add a shaded rectangle between `corner` and `opposite_corner`."""
        (left, low), (right, high) = corner, opposite_corner
        self.add_line([corner, (left, high), opposite_corner, (right, low), corner], "band")

    def add_column(self, x_center: float, value: float, label: str) -> None:
        """Add a column of height `value` at `x_center`, with `label`, if any, above it."""
        (left, top), (right, _) = (
            self._to_svg_point((x_center - 0.34, value)),
            self._to_svg_point((x_center + 0.34, value)),
        )
        self._elements.append(draw_rectangle(left, right, top, _PLOT_BOTTOM - top, "main"))
        if label:
            self._elements.append(draw_text((left + right) / 2, top - 5, label, "middle strong"))

    def add_point(
        self,
        point: Point,
        style: str = "main",
        label: str = "",
        is_label_above: bool = True,
        is_label_left: bool = True,
    ) -> None:
        """Add a marker at `point`. `label` goes on the requested side, unless it would overflow the chart there."""
        x, y = self._to_svg_point(point)
        self._elements.append(draw_circle(x, y, style, 4.5 if label else 2.5))
        if label:
            is_label_left = x > 70 or (is_label_left and x > 30)
            y = y - 9 if is_label_above or y > _PLOT_BOTTOM - 20 else y + 18
            self._elements.append(
                draw_text(x, y, label, f"{'end' if is_label_left else 'start'} strong", -6 if is_label_left else 6)
            )

    def build_chart(self, title: str, alt_text: str, x_title: str = "", legend: Legend = ()) -> Chart:
        """Return the chart, with `x_title`, if any, under the x axis."""
        elements = [*self._elements, draw_text(50, _PLOT_BOTTOM + 35, x_title)] if x_title else self._elements
        return Chart(
            title, alt_text, _PLOT_BOTTOM + _X_LABEL_HEIGHT + 18 * bool(x_title), elements, self._paths, legend=legend
        )


def build_column_chart(title: str, labels: Sequence[str], values: Sequence[float]) -> Chart:
    """Return a chart with one column for each entry of `values`, labelled by `labels`."""
    label_stride = math.ceil(len(labels) / _MAX_X_LABEL_COUNT)
    padding = max(0.0, (3 - len(labels)) / 2)  # keeps one or two columns from filling the chart
    x_axis = Axis(-0.5 - padding, len(labels) - 0.5 + padding, list(enumerate(labels))[::label_stride])
    plot = Plot(x_axis, build_numeric_axis([0, *values]))
    for index, value in enumerate(values):
        plot.add_column(index, value, format_compact(value) if label_stride == 1 else "")
    max_index = values.index(max(values))
    alt_text = (
        f"{title}, from {labels[0]} to {labels[-1]}. "
        f"The most is {format_compact(values[max_index])}, in {labels[max_index]}."
    )
    return plot.build_chart(title, alt_text)
