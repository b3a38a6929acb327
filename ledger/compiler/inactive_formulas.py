"""Finds the formulas that are constant for a plan, so that the engine need not evaluate them.

A formula is inactive, and equals its fallback, if its input table is empty or its first condition is a disabled switch.
A switch, such as `tracking`, is a formula that only tests whether inputs are non-blank.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from ledger.compiler import Formula, FormulaGraph

_SWITCH_PATTERN = re.compile(r"ISNUMBER\((\w+)\)|COUNTA?\(([\w,]+)\)>0")
_FIRST_CONDITION_PATTERN = re.compile(r"(?:AND\()?(\w+)(?:,|$)")
_FALLBACK_VALUES = {'""': "", "0": 0.0, "1": 1.0, "FALSE": False}


@cache
def _find_switches(graph: FormulaGraph) -> dict[str, list[str]]:
    """Return, by the name of each switch and each input table, the names of the inputs that enable it."""
    switches = {table.name: [table.qualify_name(item.name) for item in table.inputs] for table in graph.input_tables}
    for name, (item, _, table) in graph.symbols.items():
        if isinstance(item, Formula) and not table and (match := _SWITCH_PATTERN.fullmatch(str(item.formula))):
            input_names = (match[1] or match[2]).split(",")
            if item.fallback == "FALSE" and not any(graph[input_name].formulas for input_name in input_names):
                switches[name] = input_names
    return switches


def find_disabled_switches(graph: FormulaGraph, inputs: Mapping[str, Any]) -> frozenset[str]:
    """Return the names of the switches and input tables whose inputs are all blank in `inputs`."""
    return frozenset(
        name
        for name, input_names in _find_switches(graph).items()
        if all(inputs[input_name] in (None, []) for input_name in input_names)
    )


@lru_cache(maxsize=64)
def find_inactive_formulas(graph: FormulaGraph, disabled_switches: frozenset[str]) -> Mapping[str, Any]:
    """Return the constant value of each formula that `disabled_switches` make inactive, by symbol name."""
    inactive_values: dict[str, Any] = {}
    for name, (item, block_condition, table) in graph.symbols.items():
        if isinstance(item, Formula) and not item.is_headline and item.fallback in _FALLBACK_VALUES:
            condition = item.condition or block_condition
            match = _FIRST_CONDITION_PATTERN.match(condition)
            if (
                name in disabled_switches
                or (match and match[1] in disabled_switches)
                or (table and table.name in disabled_switches and "@" in condition)
            ):
                inactive_values[name] = _FALLBACK_VALUES[item.fallback]
    return inactive_values
