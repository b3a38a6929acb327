"""The results of evaluating a plan: its inputs, the value of every symbol, and its diagnostics."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ledger.compiler import FormulaGraph, Table
from ledger.compiler.input_values import Inputs
from ledger.compiler.layout import Layout
from ledger.expressions.cell_ranges import CellRange, SymbolCell


class EvaluatedValues(Protocol):
    """The values and cell ranges of a graph's symbols. Both `Evaluator` and `Results` implement it."""

    model: FormulaGraph

    @property
    def ranges(self) -> Mapping[str, CellRange]: ...

    def __getitem__(self, name: str, /) -> Any: ...


class Diagnostic(NamedTuple):
    """A warning or note about a plan."""

    level: str  # "warning" or "note"
    message: str
    code: str  # stable across releases, unlike `message`; listed in docs/diagnostics.md


class ManualEdits(NamedTuple):
    """The state of a saved workbook other than its inputs."""

    overrides: Mapping[SymbolCell, Any]  # the values that are used instead of a cell's formula
    overwritten_addresses: Sequence[str] = ()  # every overwritten cell, whether or not it is in `overrides`
    warnings: Sequence[Diagnostic] = ()  # from reading the workbook or the actuals
    migration_warnings: Sequence[Diagnostic] = ()  # how and why migrating an older format changed the totals


class Results:
    """An evaluated plan. `results["request_hours"]` is a symbol's value: a scalar, or a list for a table column.

    A blank is None, and a date is a spreadsheet serial number in days.
    """

    def __init__(
        self,
        graph: FormulaGraph,
        inputs: Inputs,
        values: Mapping[str, Any],
        layout: Layout,
        manual_edits: ManualEdits | None = None,
    ) -> None:
        self.model, self.inputs, self.layout, self._values = graph, inputs, layout, dict(values)
        self._rows_by_table: dict[str, list[dict[str, Any]]] = {}
        self.manual_edits = manual_edits or ManualEdits({})
        self.cell_values = values  # as written to the workbook: its `status` ignores the warnings below
        warnings = [*self.manual_edits.warnings, *self.manual_edits.migration_warnings]
        unused_input_notes = [
            Diagnostic("note", message, code="unused_input") for message in describe_unused_inputs(self)
        ]
        self.diagnostics = warnings + collect_diagnostics(self) + unused_input_notes
        if warnings and values["status"] == "OK":
            self._values["status"] = "WARNINGS"

    @property
    def ranges(self) -> Mapping[str, CellRange]:
        return self.layout.ranges

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self.model[name]  # raises ModelError, with suggestions, for an undeclared name
        return self._values[name]

    def get_rows(self, table_name: str) -> list[dict[str, Any]]:
        """Return the rows of `table_name` by column name, each with a 0-based `index`; no spare or excluded rows."""
        if table_name not in self._rows_by_table:
            self._rows_by_table[table_name] = self._build_rows(self.model.get_table(table_name))
        return list(self._rows_by_table[table_name])

    def _build_rows(self, table: Table) -> list[dict[str, Any]]:
        columns = {column.name: self._values[table.qualify_name(column.name)] for column in table.all_columns}
        indexed_rows = enumerate(zip(*columns.values(), strict=True))
        rows = [dict(zip(columns, values, strict=True), index=index) for index, values in indexed_rows]
        if table.build_snapshot:
            return [row for row in rows if any(row[column] is not None for column in columns)]
        return [row for row in rows if (row["on"] == 1 if table.key else row[table.columns[0].name] is not None)]


def collect_diagnostics(values: EvaluatedValues) -> list[Diagnostic]:
    """Return the warnings and then the notes of the `check` table, except the note on unused inputs."""
    check_rows = zip(values.model.diagnostic_rules, values["check_result"], values["check_message"], strict=True)
    diagnostics = [
        Diagnostic(str(level).lower(), str(message), code=rule.code)
        for rule, level, message in check_rows
        if level in ("Warning", "Note") and rule is not values.model.unused_input_diagnostics.diagnostic_rule
    ]
    return sorted(diagnostics, key=lambda diagnostic: diagnostic.level == "note")


def describe_unused_inputs(values: EvaluatedValues) -> list[str]:
    """Return every unused-input message. The `check` table has room for only the first row of each table."""
    column_names = ["unused_told", *(f"{table.name}_unused_on" for table in values.model.input_tables)]
    return [
        str(message).strip()
        for name in column_names
        if name in values.model.symbols
        for message in values[name]
        if message
    ]
