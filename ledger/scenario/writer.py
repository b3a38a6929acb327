"""Serialize a plan's inputs as a scenario file."""

import io
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

lazy from ruamel.yaml import YAML

from ledger.compiler import FormulaGraph, Input, Table
from ledger.compiler.constraints import ValueConstraint
from ledger.compiler.declarations import Row
from ledger.compiler.input_values import get_input_rows, get_model_parts
from ledger.expressions.dates import from_serial
from ledger.inputs.default_ranges import compute_default_ranges
from ledger.model.ranges import TYPICAL
from ledger.scenario.schema import KeyTree, build_key_tree, build_line_key_tree
from ledger.scenario.shorthand import expand_shorthand

_PARENT_ROW_KEY = "the row that is being written"
_KEY_ORDER = (
    *(
        "name",
        "purpose",
        "author",
        "note",
        "source",
        "model",
        "models",
        "attention",
        "hardware",
        "mfu",
        "goodput",
        "recompute",
    ),
    *("stages", "benchmarks", "phases", "overheads", "contingency", "start", "fiscal_year_start", "price"),
)


def _format_decimal(number: Decimal) -> str:
    return f"{number.normalize():f}"


def format_scenario_value(value: Any, constraint: ValueConstraint) -> Any:
    """Return the cell `value` in the notation for `constraint`, such as 40% or 2T, without loss of precision."""
    if not isinstance(value, float):
        return value if isinstance(value, str) else str(value)
    number = Decimal(repr(value))
    if constraint.is_date:
        timestamp = from_serial(value)
        return timestamp.date() if value.is_integer() else timestamp
    if constraint.kind == "fraction":
        return f"{_format_decimal(number * 100)}%"
    if constraint.kind == "number":
        for multiplier, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M")):
            if number >= multiplier and number % (multiplier // 1000) == 0:
                return f"{_format_decimal(number / multiplier)}{suffix}"
    if constraint.kind == "money" and value < 1000 and number.as_tuple().exponent == -3:
        return f"{number}0"  # three decimals could be read as thousands
    return int(value) if value.is_integer() else value


def _get_table_rows(table: Table, values: Mapping[str, Any]) -> list[Row]:
    """Return the rows of `table` in `values`. Parts are nested under their model, so only the parent row's are
    returned.
    """
    rows = get_input_rows(values, table)
    return get_model_parts(rows, values.get(_PARENT_ROW_KEY, {}).get("name")) if table.name == "part" else rows


def _serialize_block(graph: FormulaGraph, tree: KeyTree, values: Mapping[str, Any]) -> Any:
    """Return the keys of `tree` with their non-default `values`, as a mapping or its shorthand scalar."""
    block = {}
    for key, node in sorted(tree.items(), key=lambda entry: entry[0] in ("note", "source")):
        if isinstance(node, Input):
            value = values[node.name]
            should_write = value is not None and (value != node.default or node.name in ("kind", "precision", "runs"))
            entry = format_scenario_value(value, node.constraint) if should_write else None
        elif isinstance(node, Table):
            entry = [
                _serialize_block(graph, build_line_key_tree(graph, node), {**values, **row, _PARENT_ROW_KEY: row})
                for row in _get_table_rows(node, values)
            ]
        else:
            entry = _serialize_block(graph, node, values)
        if entry not in (None, {}, []):
            block[key] = entry
    is_shorthand = list(block) == ["base"] or block == expand_shorthand("mfu", TYPICAL)
    return block["base"] if is_shorthand else block


def serialize_scenario(graph: FormulaGraph, inputs: Mapping[str, Any]) -> str:
    """Return the YAML text of a scenario with `inputs`, omitting most defaults."""
    unchanged_hardware_names = [
        name for name in ("accelerator", "precision") if inputs[f"stated_{name}"] == inputs[name]
    ]
    default_bounds = compute_default_ranges(inputs)
    modified_ranges = {name.rpartition("_")[0] for name, bound in default_bounds.items() if inputs[name] != bound}
    omitted_names = [
        *(f"stated_{name}" for name in unchanged_hardware_names),
        *(name for name in default_bounds if name.rpartition("_")[0] not in modified_ranges),
    ]
    data = _serialize_block(graph, build_key_tree(graph), {**inputs, **dict.fromkeys(omitted_names)})
    if not inputs["baseline_name"]:  # an unnamed baseline is a snapshot that each build recreates
        data.pop("baseline", None)
    yaml, stream = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 120
    yaml.dump({key: data[key] for key in (*_KEY_ORDER, *data) if key in data}, stream)
    return stream.getvalue()
