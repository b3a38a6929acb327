"""The scenario's keys as a tree, derived from the inputs' declarations."""

from functools import cache
from typing import Any

from ledger.compiler import FormulaGraph, Input, Table

REQUIRED_KEYS = ("model", "hardware", "goodput", "phases")

KeyTree = dict[str, Any]  # each value is an Input, a Table or another KeyTree


def _insert_leaf(tree: KeyTree, key: str, leaf: Input | Table) -> None:
    """Insert `leaf` into `tree` at the dotted `key`, creating its parents."""
    *parent_keys, leaf_key = key.split(".")
    for parent_key in parent_keys:
        tree = tree.setdefault(parent_key, {})
    tree[leaf_key] = leaf


@cache
def build_key_tree(graph: FormulaGraph) -> KeyTree:
    """Return the tree of a scenario's keys, from the inputs and input tables of `graph`."""
    tree: KeyTree = {}
    leaves: list[Input | Table] = [*graph.inputs.values(), *graph.input_tables]
    for leaf in leaves:
        _insert_leaf(tree, leaf.key, leaf)
    return tree


@cache
def build_line_key_tree(graph: FormulaGraph, table: Table) -> KeyTree:
    """Return the key tree of one entry of the list that `table` declares."""
    tree: KeyTree = {}
    for declaration in table.inputs:
        _insert_leaf(tree, declaration.key, declaration)
    if table.name == "part":  # a part's model is implied by its parent block
        del tree["model"]
    return tree | ({"parts": graph.get_table("part")} if table.name == "other_model" else {})
