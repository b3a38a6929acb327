"""The scenario's JSON Schema, for completion and validation in editors."""

from typing import Any

from ledger.compiler import FormulaGraph, Input, Table
from ledger.scenario.schema import REQUIRED_KEYS, KeyTree, build_key_tree, build_line_key_tree
from ledger.scenario.shorthand import get_shorthand_key

Schema = dict[str, Any]


def _build_input_schema(declaration: Input) -> Schema:
    constraint = declaration.constraint
    annotations = {"title": declaration.label, "description": f"{declaration.note} Takes {constraint.describe()}."}
    if constraint.kind == "choice":  # synonyms are also accepted, so the enum is only a suggestion
        return annotations | {
            "anyOf": [{"enum": list(constraint.choices)}, {"type": ["string", "boolean", "integer", "null"]}]
        }
    if constraint.kind == "text" or constraint.is_date:
        return annotations | {"type": ["string", "number", "null"]}
    maximum = constraint.max_without_percent_sign if constraint.kind == "fraction" else constraint.maximum
    return annotations | {
        "type": ["number", "string", "null"],
        "minimum": constraint.minimum,
        "maximum": min(maximum, constraint.maximum),
    }


def _build_node_schema(graph: FormulaGraph, key: str, node: Input | Table | KeyTree) -> Schema:
    """Return the schema of `node`, the child of a key tree under `key`, including its shorthand form."""
    if isinstance(node, Input):
        is_model_reference = node.key in ("measured_on.model", "measured_on.teacher")  # also accepts a shape
        return _build_input_schema(node) | ({"type": ["string", "object", "null"]} if is_model_reference else {})
    if isinstance(node, Table):
        entry_schema = _build_node_schema(graph, "model" if key == "models" else "", build_line_key_tree(graph, node))
        return {"title": node.title, "type": ["array", "null"], "maxItems": node.max_row_count, "items": entry_schema}
    mapping_schema = _build_mapping_schema(graph, node)
    if key == "model":
        reference_descriptions = {
            "preset": "A name from `flops-ledger list models`.",
            "config": "A Hugging Face config.json.",
        }
        mapping_schema["properties"] |= {
            name: {"type": "string", "description": description} for name, description in reference_descriptions.items()
        }
        return {
            "anyOf": [{"type": "string", "description": " Or: ".join(reference_descriptions.values())}, mapping_schema]
        }
    shorthand_key = get_shorthand_key(key)
    return {"anyOf": [_build_input_schema(node[shorthand_key]), mapping_schema]} if shorthand_key else mapping_schema


def _build_mapping_schema(graph: FormulaGraph, tree: KeyTree) -> Schema:
    properties = {key: _build_node_schema(graph, key, node) for key, node in tree.items()}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def build_json_schema(graph: FormulaGraph) -> Schema:
    """Return the draft-07 JSON Schema of a scenario, derived from the inputs of `graph`."""
    metadata = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "flops-ledger scenario"}
    return (
        metadata
        | _build_mapping_schema(graph, build_key_tree(graph))
        | {"type": "object", "required": list(REQUIRED_KEYS)}
    )
