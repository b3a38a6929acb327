"""Evaluates the formulas of a `FormulaGraph` for a set of inputs, without a workbook file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ledger.compiler import POSITION, Formula, FormulaGraph, Input, LabelColumn, cell_contents
from ledger.compiler.inactive_formulas import find_disabled_switches, find_inactive_formulas
from ledger.compiler.input_values import Inputs, get_input_rows, to_input_columns
from ledger.compiler.layout import DEFAULT_MONTH_COUNT, Layout, compute_layout, compute_table_sizes, get_calendar_length
from ledger.evaluation.engine import Engine
from ledger.evaluation.results import ManualEdits, Results
from ledger.expressions.cell_ranges import CellRange, SymbolCell

_ASSUMPTION_SHEET = "Assumed"


class Evaluator:
    """An `Engine` loaded with a graph's formulas for fixed table sizes. It can be evaluated for many sets of inputs."""

    def __init__(
        self,
        graph: FormulaGraph,
        sizes: Mapping[str, int],
        output_names: Iterable[str] | None = None,
        constants: Mapping[str, Any] = {},
        assumed_names: Sequence[str] = (),
    ) -> None:
        """Load `output_names` and their dependencies (by default, all symbols), for the table entry counts `sizes`.

        Each symbol in `constants` gets that value in all its cells instead of its formula. The cells of `assumed_names`
        are set to TRUE, and their formulas are evaluated on a separate sheet for `assumptions_hold`.
        """
        constants = {**graph.unedited_values, **constants}
        self.model, self.layout = graph, compute_layout(graph, sizes)
        self._engine = Engine([*(sheet.name for sheet in graph.sheets), _ASSUMPTION_SHEET])
        self._assumption_cells = {
            name: CellRange(_ASSUMPTION_SHEET, row, 1) for row, name in enumerate(assumed_names, 1)
        }
        required_names = graph.symbols if output_names is None else graph.find_dependencies(output_names, constants)
        self._symbol_names = [name for name in graph.symbols if name in required_names]
        self._input_names = [name for name in self._symbol_names if isinstance(graph[name].item, Input)]
        self._current_inputs: dict[str, Any] = {}
        addresses = {name: cell_range.format_absolute_reference() for name, cell_range in self.ranges.items()}
        for name in self._symbol_names:
            item, cell_range = graph[name].item, self.ranges[name]
            if name in constants:
                self._engine.set_values(cell_range, [constants[name]] * cell_range.cell_count)
            elif isinstance(item, Formula):
                self._engine.set_formulas(
                    self._assumption_cells.get(name, cell_range),
                    cell_contents.render_formulas(name, self.layout, addresses),
                )
            elif isinstance(item, LabelColumn):
                self._engine.set_values(cell_range, list(item.values))
        for name in assumed_names:
            self._engine.set_values(self.ranges[name], [True])

    @property
    def assumptions_hold(self) -> bool:
        """Whether the formula of each of `assumed_names` was TRUE in the last evaluation."""
        return all(self._engine.read_range(cell)[0] is True for cell in self._assumption_cells.values())

    @property
    def ranges(self) -> Mapping[str, CellRange]:
        return self.layout.ranges

    def apply_overrides(self, overrides: Mapping[SymbolCell, Any]) -> None:
        """Replace the cells in `overrides` with those values. A cell beyond its symbol's range is ignored."""
        for (name, cell_index), value in overrides.items():
            if cell_index < self.ranges[name].cell_count:
                self._engine.set_values(self.ranges[name].get_cell(cell_index), [value])

    def evaluate(self, inputs: Mapping[str, Any]) -> None:
        """Set the `inputs` that changed since the last call, and recalculate their dependents."""
        for name in self._input_names:
            if inputs[name] != self._current_inputs.get(name):
                self._current_inputs[name] = inputs[name]
                self._engine.set_values(self.ranges[name], cell_contents.get_cell_values(name, self.layout, inputs))
        self._engine.evaluate_all()

    def __getitem__(self, name: str) -> Any:
        """Return the value of the symbol `name`: a scalar, or a row-major list for a table column."""
        is_column = self.model[name].table is not None
        values = self._engine.read_range(self.ranges[name])
        return values if is_column else values[0]

    def get_values(self) -> dict[str, Any]:
        """Return the value of every loaded symbol, by name."""
        return {name: self[name] for name in self._symbol_names}


def evaluate_symbols(graph: FormulaGraph, inputs: Inputs, output_names: Iterable[str]) -> Evaluator:
    """Return an evaluator that has evaluated only `output_names` and their dependencies, without spare rows."""
    evaluator = Evaluator(
        graph,
        compute_table_sizes(graph, inputs, max_spare_rows=0),
        output_names,
        find_inactive_formulas(graph, find_disabled_switches(graph, inputs)),
    )
    evaluator.evaluate(inputs)
    return evaluator


def _pad_entries(entries: list[Any], extra_count: int, is_position: bool) -> list[Any]:
    """Return `entries` plus `extra_count` copies of the last one, or its successors if `is_position`."""
    return entries + (
        [entries[-1] + offset + 1 for offset in range(extra_count)] if is_position else entries[-1:] * extra_count
    )


def _expand_spare_rows(evaluator: Evaluator, layout: Layout) -> dict[str, Any]:
    """Return the values of `evaluator` padded to the ranges of `layout`, by repeating the one evaluated spare entry."""
    values = evaluator.get_values()
    for name, cell_values in values.items():
        full_range, evaluated_range = layout.ranges[name], evaluator.ranges[name]
        if full_range.cell_count > evaluated_range.cell_count:
            is_position = layout.model[name].item.name == POSITION.name
            if full_range.width == 1:
                values[name] = _pad_entries(cell_values, full_range.height - evaluated_range.height, is_position)
            else:
                rows = [
                    cell_values[start : start + evaluated_range.width]
                    for start in range(0, evaluated_range.cell_count, evaluated_range.width)
                ]
                rows = _pad_entries(rows, full_range.height - evaluated_range.height, False)
                values[name] = [
                    cell
                    for row in rows
                    for cell in _pad_entries(row, full_range.width - evaluated_range.width, is_position)
                ]
    return values


def _build_snapshot_inputs(evaluator: Evaluator, inputs: Inputs) -> Inputs:
    """Return the columns of each snapshot table that is empty in `inputs`, built from the results in `evaluator`."""
    snapshot_inputs: Inputs = {}
    for table in evaluator.model.input_tables if evaluator["plan_ok"] is True else ():
        if table.build_snapshot and not get_input_rows(inputs, table):
            snapshot_inputs |= to_input_columns(table.build_snapshot(evaluator), table)
    return snapshot_inputs


def evaluate_plan(
    graph: FormulaGraph, inputs: Inputs, manual_edits: ManualEdits | None = None, month_count: int = DEFAULT_MONTH_COUNT
) -> Results:
    """Return the value of every workbook cell, spare rows included, so that writing needs no second evaluation.

    `month_count` is the initial calendar length. A plan that needs a longer calendar is evaluated again.
    """
    sizes = compute_table_sizes(graph, inputs, month_count)
    if manual_edits and manual_edits.overrides:  # an override may be in any row, and activate any formula
        evaluator = Evaluator(graph, sizes)
        override_counts = [
            float(sum(cell.name in group.names for cell in manual_edits.overrides)) for group in graph.monitored_groups
        ]
        evaluator.apply_overrides(
            {
                **manual_edits.overrides,
                **{SymbolCell("watch_count", cell_index): count for cell_index, count in enumerate(override_counts)},
            }
        )
    else:
        inactive_values = find_inactive_formulas(graph, find_disabled_switches(graph, inputs))
        evaluator = Evaluator(
            graph, compute_table_sizes(graph, inputs, month_count, max_spare_rows=1), constants=inactive_values
        )
    evaluator.evaluate(inputs)
    if (calendar_length := get_calendar_length(evaluator["months_needed"])) > month_count:
        return evaluate_plan(graph, inputs, manual_edits, calendar_length)
    inputs = inputs | _build_snapshot_inputs(evaluator, inputs)
    evaluator.evaluate(inputs)  # recalculates only the dependents of the snapshot tables
    layout = compute_layout(graph, sizes)
    return Results(graph, inputs, _expand_spare_rows(evaluator, layout), layout, manual_edits)
