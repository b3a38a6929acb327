"""Migrates a workbook of an older format to the current formula graph, without depending on any old formula."""

import math
from collections.abc import Sequence
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.compiler.input_values import Inputs, get_default_inputs
from ledger.compiler.violation_flags import is_flag
from ledger.evaluation.expression_evaluator import ExpressionEvaluator
from ledger.evaluation.results import Diagnostic, Results
from ledger.expressions.cell_ranges import SymbolCell
from ledger.expressions.number_formatting import format_for_html
from ledger.results.serialization import TOTAL_KEYS
from ledger.workbook.formats.manifest import FORMAT_SYMBOL, WorkbookFormat, get_scenario_key
from ledger.workbook.formats.upgrades import get_upgrades_after
from ledger.workbook.reader.parsed_workbook import ParsedWorkbook

_RELATIVE_TOLERANCE = 1e-9
_SOLVER_RELATIVE_TOLERANCE = 1e-3  # affordable_* totals come from a search, rounded down to 4 or more digits


def map_input_names(old_format: WorkbookFormat, graph: FormulaGraph) -> dict[str, str]:
    """Map each input name of `graph` to its name in `old_format`, matched by scenario key. New inputs are omitted."""
    names_by_key = {spec.key: name for name, spec in old_format.names.items() if spec.key}
    return {name: names_by_key[key] for name in graph.symbols if (key := get_scenario_key(graph, name)) in names_by_key}


def migrate_inputs(workbook: ParsedWorkbook, graph: FormulaGraph) -> Inputs:
    """Return the inputs of `workbook` under the names of `graph`, keeping row indices. New inputs get defaults."""
    stored_inputs = {
        name: workbook.values[old_name] for name, old_name in map_input_names(workbook.format, graph).items()
    }
    inputs = {**get_default_inputs(graph), **stored_inputs}
    for table in graph.tables.values():
        columns = [
            stored_inputs[name] for item in table.inputs if (name := table.qualify_name(item.name)) in stored_inputs
        ]
        filled_mask = [any(value is not None for value in row) for row in zip(*columns, strict=True)]
        for item in table.inputs if columns else ():
            if table.qualify_name(item.name) not in stored_inputs:
                default = None if item.default_requires else item.default
                inputs[table.qualify_name(item.name)] = [default if is_filled else None for is_filled in filled_mask]
    for upgrade in get_upgrades_after(workbook.format.number):
        inputs = upgrade.migrate_inputs(graph, inputs)
    return inputs


def migrate_cell(
    symbol_cell: SymbolCell, old_format: WorkbookFormat, current_format: WorkbookFormat
) -> SymbolCell | None:
    """Return the cell of `current_format` that corresponds to `symbol_cell` of `old_format`, or None.

    Cells are matched by name, so a symbol that changes its meaning must change its name.
    """
    old_spec, new_spec = old_format.names[symbol_cell.name], current_format.names.get(symbol_cell.name)
    if (
        new_spec is None
        or new_spec.key
        or (old_spec.table, old_spec.value_type) != (new_spec.table, new_spec.value_type)
        or symbol_cell.name == FORMAT_SYMBOL
    ):
        return None
    if not old_spec.table:
        return symbol_cell
    if is_flag(symbol_cell.name):  # flags are numbered by rule, and rules differ between formats
        return None
    old_table, new_table = old_format.tables[old_spec.table], current_format.tables[new_spec.table]
    if not (old_table.row_labels and new_table.row_labels):
        return symbol_cell if old_table.row_count == new_table.row_count else None
    new_labels, old_labels = (
        current_format.names[new_table.row_labels].digests,
        old_format.names[old_table.row_labels].digests,
    )
    row_index, label_index = divmod(symbol_cell.cell_index, len(old_labels))
    if old_labels.count(old_labels[label_index]) == new_labels.count(old_labels[label_index]) == 1:
        return SymbolCell(symbol_cell.name, row_index * len(new_labels) + new_labels.index(old_labels[label_index]))
    return None


def has_total_changed(total_name: str, old_value: Any, new_value: Any) -> bool:
    """Return whether `old_value` and `new_value` differ by more than the tolerance for `total_name`."""
    if isinstance(old_value, float) and isinstance(new_value, float):
        return not math.isclose(
            old_value,
            new_value,
            rel_tol=_SOLVER_RELATIVE_TOLERANCE if total_name.startswith("affordable_") else _RELATIVE_TOLERANCE,
        )
    return bool(old_value != new_value)


def report_changed_totals(workbook: ParsedWorkbook, results: Results, reasons: Sequence[str]) -> list[Diagnostic]:
    """Return a warning if totals differ between `workbook` and the migrated `results`, else an empty list.

    Its message has both values unabbreviated, then `reasons` and the reason of each `Fix` that applies.
    """
    old_values = workbook.values
    if old_values["plan_ok"] is not True:
        return []

    def describe_change(name: str, prefix: str) -> str:
        old_text, new_text = (
            format_for_html(values[name], results.model[name].item.unit) for values in (old_values, results)
        )
        return f"{prefix} {old_text} there and {new_text} here"

    prefix = {
        "request_hours": "the request in GPU-hours is",
        "request_cost": f"its cost in {results['currency']} is",
        "request_end_date": "it ends on",
    }
    changed_names = [
        name
        for name in TOTAL_KEYS[1:]
        if name in old_values and has_total_changed(name, old_values[name], results[name])
    ]
    reported_names = [name for name in prefix if name in changed_names] or changed_names
    if not reported_names:
        return []
    changes = "; ".join(describe_change(name, prefix.get(name, f"{name} is")) for name in reported_names)
    evaluator = ExpressionEvaluator(results)
    fixes = (fix for upgrade in get_upgrades_after(workbook.format.number) for fix in upgrade.fixes)
    explanation = " ".join([*reasons, *(fix.reason for fix in fixes if evaluator.evaluate(fix.condition) is True)])
    explanation = explanation or "The changelog lists the formulas that were corrected."
    message = f"The workbook has format {workbook.format.number}, and was calculated with today's formulas: {changes}."
    return [Diagnostic("warning", f"{message} {explanation}", code="migration_changed_totals")]


def find_migration_warnings(workbook: ParsedWorkbook, results: Results) -> list[Diagnostic]:
    """Return the warnings about `results` from each upgrade after the format of `workbook`."""
    return [
        warning for upgrade in get_upgrades_after(workbook.format.number) for warning in upgrade.find_warnings(results)
    ]
