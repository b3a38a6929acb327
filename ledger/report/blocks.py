"""The block types of a report page. Every string is plain text, which the templates escape."""

from collections.abc import Sequence
from typing import NamedTuple


class Text(NamedTuple):
    """A paragraph."""

    text: str
    style: str = ""  # CSS class: lead, note, caption or empty


class Tile(NamedTuple):
    """One headline metric, with a line of detail."""

    label: str
    value: str
    detail: str


class Tiles(NamedTuple):
    """A row of headline metrics."""

    tiles: Sequence[Tile]


class Notice(NamedTuple):
    """A highlighted status box."""

    style: str  # CSS class: ok or warning
    title: str
    messages: Sequence[str]


class Cell(NamedTuple):
    """A table cell."""

    text: str
    style: str = ""  # CSS class: `words` is left-aligned and wraps; the default is right-aligned and does not
    footnotes: Sequence[str] = ()  # rendered in a smaller font under `text`


class Row(NamedTuple):
    """A table row."""

    cells: Sequence[Cell]
    style: str = ""  # CSS class: total, subtotal, marked or empty


class DataTable(NamedTuple):
    """A table. The first cell of each row is its header."""

    title: str
    headers: Sequence[Cell]
    rows: Sequence[Row]
    notes: Sequence[str] = ()


class SvgElement(NamedTuple):
    """One SVG element."""

    tag: str
    attributes: dict[str, str | float]
    text: str = ""


class Chart(NamedTuple):
    """An SVG chart. x is in percent and y in pixels, so that text keeps its size at any width."""

    title: str
    alt_text: str
    height: int
    elements: Sequence[SvgElement]
    paths: Sequence[SvgElement] = ()  # in a viewBox of width 100, stretched to the chart width
    row_labels: Sequence[str] = ()  # left of each row of bars
    value_labels: Sequence[str] = ()  # right of each row of bars
    legend: Sequence[tuple[str, str]] = ()  # (CSS class, label) pairs


class Group(NamedTuple):
    """A layout container. Entries of `blocks` that are None are skipped."""

    style: str  # CSS class: beside, stacked or flowing
    blocks: Sequence[Block | None]


Block = Text | Tiles | Notice | DataTable | Chart | Group


class ReportSection(NamedTuple):
    """A numbered section of the page. `anchor` is its HTML id."""

    anchor: str
    title: str
    blocks: Sequence[Block | None]  # None is a block that does not apply to this plan


def group_horizontally(*blocks: Block | None) -> Group:
    """Return a Group that lays out `blocks` side by side."""
    return Group("beside", blocks)


def group_vertically(*blocks: Block | None) -> Group | None:
    """Return a Group that stacks `blocks`, or None if all of them are None."""
    return Group("stacked", blocks) if any(blocks) else None
