"""Accessors for a plan's input values, which are stored as in the workbook: scalars and columns by symbol name."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ledger.compiler import FormulaGraph, Table
from ledger.compiler.declarations import Row

Inputs = dict[str, Any]  # by symbol name: a Value for a scalar input, and a list of them for a column


def count_rows(inputs: Mapping[str, Any], table: Table) -> int:
    """Return the number of rows that `inputs` has for `table`, including blank ones."""
    return len(inputs[table.qualify_name(table.inputs[0].name)])


def get_input_rows(inputs: Mapping[str, Any], table: Table) -> list[Row]:
    """Return the rows of `table` in `inputs`, keyed by column name, without the blank rows that a workbook may have."""
    columns = {item.name: inputs[table.qualify_name(item.name)] for item in table.inputs}
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return [row for row in rows if any(value is not None for value in row.values())]


def get_model_parts(parts: list[Row], model_name: Any) -> list[Row]:
    """Return the `parts` of the model `model_name`, ignoring case. None selects the main model."""
    return [
        part
        for part in parts
        if str(part["model"]).lower() == str(model_name).lower() and (model_name is None) == (part["model"] is None)
    ]


def to_input_columns(rows: list[Row], table: Table) -> Inputs:
    """Return `rows` as the input columns of `table`, by symbol name. A missing key becomes None."""
    return {table.qualify_name(item.name): [row.get(item.name) for row in rows] for item in table.inputs}


@cache
def get_default_inputs(graph: FormulaGraph) -> Mapping[str, Any]:
    """Return the inputs of an empty scenario: scalar defaults, empty input tables and the bundled reference data."""
    inputs: Inputs = {name: item.default for name, item in graph.inputs.items()}
    for table in graph.tables.values():
        inputs |= to_input_columns(table.load_reference_rows() if table.load_reference_rows else [], table)
    return inputs
