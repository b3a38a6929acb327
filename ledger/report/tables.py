"""Construction of report tables from evaluated rows, with the labels and units that the formula graph declares."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ledger.compiler import Formula, Input, LabelColumn
from ledger.compiler.declarations import format_header, has_unit_in_label
from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_significant
from ledger.expressions.units import COST_LABEL
from ledger.model.cost.prices import UNITS_LABEL
from ledger.report.blocks import Cell, DataTable, Row
from ledger.report.values import format_with_unit, get_unit_label, to_float

Record = Mapping[str, Any]
_SPACE_AFTER_OPERATOR = re.compile("(?<=[+×÷=]) ")  # made non-breaking, so a header wraps before its operator


class Column(NamedTuple):
    """A report table column, which reads `key` from each record."""

    key: str
    header: str
    unit: units.Unit = units.TEXT
    formatter: Callable[[Any], str] | None = None  # overrides the format of `unit`

    @property
    def style(self) -> str:
        return "words" if self.unit == units.TEXT else ""

    def build_cell(self, record: Record) -> Cell:
        """Return the formatted cell for this column's value in `record`."""
        value = record.get(self.key)
        return Cell(
            self.formatter(value) if self.formatter and value is not None else format_for_html(value, self.unit),
            self.style,
        )


def get_declared_columns(results: Results, table_name: str, *names: str, **headers: str) -> list[Column]:
    """Return the columns `names` of `table_name`, then those in `headers`, which maps a name to a custom header."""
    dynamic_headers = {
        COST_LABEL: f"Cost ({get_unit_label(units.MONEY, results)})",
        UNITS_LABEL: format_for_html(results["allocation_unit"], units.TEXT),
    }
    columns_by_name = {column.name: column for column in results.model.get_table(table_name).all_columns}
    return [
        Column(
            name,
            headers.get(name) or dynamic_headers.get(column.label) or format_header(column),
            column.unit,
        )
        for name in (*names, *headers)
        for column in [columns_by_name[name]]
    ]


def adjust_percent_precision(column: Column, records: Sequence[Record]) -> Column:
    """Return `column` with more digits if one decimal would round its percentages in `records`, or any is below 10%.

    Otherwise a product recomputed from a fitted or measured value would be wrong in its third digit.
    """
    fractions = [to_float(record[column.key]) for record in records]
    if any(fraction < 0.1 for fraction in fractions):
        return column._replace(
            formatter=lambda fraction: f"{format_significant(100 * to_float(fraction), 4, strip_zeros=False)}%"
        )
    if all(round(fraction, 3) == round(fraction, 9) for fraction in fractions):
        return column
    return column._replace(formatter=lambda fraction: f"{to_float(fraction):.2%}")


def format_annotations(note: Any, source: Any) -> list[str]:
    """Return a labelled line for each of `note` and `source` that is not empty."""
    return [
        f"{label}: {format_for_html(text, units.TEXT)}" for label, text in (("Note", note), ("Source", source)) if text
    ]


def build_table(title: str, columns: Sequence[Column], records: Sequence[Record], *notes: str) -> DataTable | None:
    """Return a table of `records`, or None if there are none. Columns that are None in every record are omitted.

    A record's `style` key is the CSS class of its row, and its `small` key holds the footnotes of its first cell.
    """
    if not records:
        return None
    first_column, *other_columns = [
        column for column in columns if any(record.get(column.key) is not None for record in records)
    ]
    rows = [
        Row(
            [
                Cell(first_column.build_cell(record).text, "words", record.get("small", ())),
                *(column.build_cell(record) for column in other_columns),
            ],
            record.get("style", ""),
        )
        for record in records
    ]
    headers = [
        Cell(first_column.header, "words"),
        *(
            Cell(_SPACE_AFTER_OPERATOR.sub("\N{NO-BREAK SPACE}", column.header), column.style)
            for column in other_columns
        ),
    ]
    return DataTable(title, headers, rows, [note for note in notes if note])


def append_total_row(records: Sequence[Record], **total: Any) -> list[Record]:
    """Return `records`, followed by a row of `total` if there is more than one record."""
    return [*records, {**total, "style": "total"}] if len(records) > 1 else list(records)


def get_display_unit(item: Input | Formula | LabelColumn) -> units.Unit:
    """Return the unit of `item`, with an empty unit label if the label of `item` already contains it."""
    return item.unit._replace(label="") if has_unit_in_label(item) else item.unit


def build_value_row(results: Results, name: str, include_note: bool = True) -> Row:
    """Return a (label, value) row for the scalar symbol `name`, with its note as a footnote if `include_note`."""
    item = results.model[name].item
    note = item.note if include_note and not isinstance(item, LabelColumn) else ""
    footnotes = [note] if note and not note.startswith("=") else []
    value = results[name]
    if item.unit == units.PRICE and isinstance(item, Formula) and to_float(value) >= 1:
        value = round(value, 2)  # an input price keeps its precision; a computed one is rounded to cents
    text = format_with_unit(value, get_display_unit(item), results)
    return Row([Cell(item.label, "words", footnotes), Cell(text, "value" if item.unit == units.TEXT else "")])


def build_value_table(results: Results, title: str, names: Iterable[str]) -> DataTable:
    """Return a table with one row for each scalar symbol in `names` whose value is not None."""
    return DataTable(title, [], [build_value_row(results, name) for name in names if results[name] is not None])
