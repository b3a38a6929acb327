"""The manifest of a workbook format: each defined name, its scenario key and the digest of its formula."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ledger.compiler import FormulaGraph, Input, LabelColumn, Section, Table, cell_contents
from ledger.compiler.declarations import format_header
from ledger.compiler.layout import compute_layout, compute_table_sizes
from ledger.compiler.sheets import BANNER_SYMBOL, Caption
from ledger.expressions.units import TEXT
from ledger.workbook.formats import digests

FORMAT_SYMBOL = "flops_ledger_format"
RELEASED_FORMATS_DIRECTORY = Path(__file__).parent


class NameSpec(NamedTuple):
    """The manifest entry of a defined name."""

    sheet: str
    cell: str  # approximate address in a newly built workbook
    label: str = ""
    value_type: str = ""  # text, date or number; empty for a range that is only monitored for edits
    table: str = ""
    key: str = ""  # inputs only: the scenario key, or the name for reference data
    digests: Sequence[str] = ()  # one for the formula, or one per cell's formula or label

    @property
    def address(self) -> str:
        return f"{self.sheet}!{self.cell}"


class TableSpec(NamedTuple):
    """The manifest entry of a table."""

    title: str
    is_input_table: bool  # its rows come from a scenario
    is_transposed: bool
    row_count: int  # 0 if it depends on the plan
    row_labels: str  # name of the label column, if the rows are fixed
    reference_row_digests: Sequence[str]  # one per row of reference data


@dataclass
class WorkbookFormat:
    """The manifest of one format version."""

    number: int
    names: dict[str, NameSpec]
    tables: dict[str, TableSpec]
    text_digests: set[str]  # digests of the titles, labels, units and notes around the named cells

    def get_column_names(self, table_name: str) -> list[str]:
        """Return the defined names of the columns of `table_name`."""
        return self._columns_by_table[table_name]

    @cached_property
    def _columns_by_table(self) -> dict[str, list[str]]:
        columns = defaultdict(list)
        for name, spec in self.names.items():
            columns[spec.table].append(name)
        return columns

    def get_input_names(self, table_name: str) -> list[str]:
        """Return the defined names of the input columns of `table_name`."""
        return [name for name in self.get_column_names(table_name) if self.names[name].key]

    def to_json(self) -> str:
        """Return the manifest as JSON, with one line per name and per table."""
        resolved_names = {
            name: spec._replace(digests=[*map(digests.resolve_digest, spec.digests)])
            for name, spec in self.names.items()
        }
        names, tables = (
            ",\n".join(f"{json.dumps(name)}: {json.dumps(spec, ensure_ascii=False)}" for name, spec in specs.items())
            for specs in (resolved_names, self.tables)
        )
        text_digests = json.dumps(sorted(self.text_digests))
        return (
            f'{{"number": {self.number},\n"names": {{\n{names}}},\n'
            f'"tables": {{\n{tables}}},\n"texts": {text_digests}}}\n'
        )


def load_released_format(format_number: int) -> WorkbookFormat | None:
    """Return the stored manifest of `format_number`, or None if that format is not released."""
    path = RELEASED_FORMATS_DIRECTORY / f"{format_number}.json"
    if not path.is_file():
        return None
    data = json.loads(path.read_bytes())
    names = {name: NameSpec(*fields) for name, fields in data["names"].items()}
    return WorkbookFormat(
        format_number, names, {name: TableSpec(*fields) for name, fields in data["tables"].items()}, set(data["texts"])
    )


def get_format_number(graph: FormulaGraph) -> int:
    """Return the number of the workbook format that `graph` writes."""
    return int(graph[FORMAT_SYMBOL].formulas[0])


def get_scenario_key(graph: FormulaGraph, name: str) -> str:
    """Return the dotted scenario key of the symbol `name`, with N for a row index, or "" if it is not an input."""
    item, _, table = graph[name]
    if not isinstance(item, Input):
        return ""
    return f"{table.key}.N.{item.key}" if table and table.key else item.key or name


def hash_row(values: Iterable[Any]) -> str:
    """Return the digest of a row of `values`. Equal integers and floats hash alike."""
    return digests.hash_text(repr([float(value) if isinstance(value, int) else value for value in values]))


def hash_label(text: str) -> str:
    """Return the digest of the generated label `text`, which is a formula if it starts with =."""
    return digests.hash_formula(text[1:]) if text.startswith("=") else digests.hash_text(text)


def _iter_labels(graph: FormulaGraph) -> Iterator[str]:
    """Yield the titles, labels, units and notes that the writer puts around the named cells."""
    yield from (f"={BANNER_SYMBOL}", "Your note", "Source", *graph.unused_input_diagnostics.notes.values())
    for sheet in graph.sheets:
        yield from (sheet.name, sheet.title)
        for block in sheet.iter_blocks():
            if isinstance(block, Section | Table):
                yield from (block.title, block.hint)
            elif isinstance(block, Caption):
                yield block.content
    for item, _, table in graph.symbols.values():
        yield from [format_header(item)] if table else (item.label, item.unit.label, getattr(item, "note", ""))


def _build_table_spec(table: Table) -> TableSpec:
    label_columns = [table.qualify_name(column.name) for column in table.all_columns if isinstance(column, LabelColumn)]
    rows = table.load_reference_rows() if table.load_reference_rows else []
    row_digests = [hash_row(row.get(item.name) for item in table.inputs) for row in rows]
    row_count = table.row_count if isinstance(table.row_count, int) else 0
    return TableSpec(
        table.static_title,
        bool(table.key),
        table.is_transposed,
        row_count,
        label_columns[0] if label_columns else "",
        row_digests,
    )


@cache
def describe_format(graph: FormulaGraph) -> WorkbookFormat:
    """Return the manifest of the format that `graph` writes."""
    layout = compute_layout(graph, compute_table_sizes(graph, defaultdict(list)))
    normalizer = digests.FormulaNormalizer(
        {name: layout.ranges[name] for name, symbol in graph.symbols.items() if symbol.table}
    )
    names = {
        name: NameSpec(cell_range.sheet, cell_range.get_cell(0).format_local_reference())
        for name, cell_range in layout.ranges.items()
    }
    for name, symbol in graph.symbols.items():
        item, formulas = symbol.item, cell_contents.render_formulas(name, layout)[: len(symbol.formulas)]
        normalized_formulas = [normalizer.normalize(formula, name, index) for index, formula in enumerate(formulas)]
        names[name] = names[name]._replace(
            label=name.replace("_", " ") if item.label.startswith("=") else item.label,
            value_type="text" if item.unit == TEXT else "date" if item.unit.is_date else "number",
            table=symbol.table.name if symbol.table else "",
            key=get_scenario_key(graph, name),
            digests=[*map(digests.hash_text, item.values)] if isinstance(item, LabelColumn) else normalized_formulas,
        )
    tables = {name: _build_table_spec(table) for name, table in graph.tables.items()}
    return WorkbookFormat(get_format_number(graph), names, tables, set(map(hash_label, _iter_labels(graph))))
