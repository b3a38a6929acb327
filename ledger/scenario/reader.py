"""Convert a scenario document to the inputs of a workbook.

Only keys and value syntax are validated here. Bounds and rules are formulas, which the workbook needs anyway.
"""

from pathlib import Path
from typing import Any

from ledger.catalog.accelerators import find_accelerator
from ledger.compiler import FormulaGraph, Input, Table
from ledger.compiler.constraints import Value
from ledger.compiler.declarations import Row
from ledger.compiler.input_values import Inputs, get_default_inputs, to_input_columns
from ledger.errors import InputError, Problem, format_suggestion
from ledger.inputs.default_ranges import apply_default_ranges
from ledger.model.cost.prices import DEFAULT_CURRENCY
from ledger.scenario import quantities
from ledger.scenario.document import Document, KeyPath, format_key_path
from ledger.scenario.preset_references import add_referenced_presets
from ledger.scenario.schema import REQUIRED_KEYS, KeyTree, build_key_tree, build_line_key_tree
from ledger.scenario.shapes import resolve_model_block
from ledger.scenario.shorthand import expand_shorthand, get_shorthand_key

INVALID_PLACEHOLDER = "?"  # the cell value for an input whose problem was already reported
QUOTE_ADVICE = " If it is part of the text before it, put that text in quotes."
_KEY_SYNONYMS = {
    **{"hidden_size": "width", "d_model": "width", "num_layers": "layers", "num_hidden_layers": "layers"},
    **{"intermediate_size": "ffn_width", "vocab_size": "vocab", "num_attention_heads": "heads"},
    **dict.fromkeys(("seq_len", "seq_length", "context_length", "context"), "sequence_length"),
    **{"params": "parameters", "gpu": "accelerator", "num_gpus": "gpus", "min": "low", "max": "high"},
}


class Scenario:
    """The `inputs` parsed from a document, and the `problems` in its keys and value syntax."""

    def __init__(self, graph: FormulaGraph, document: Document, base_scenario: Scenario | None = None) -> None:
        """Parse `document` into the inputs of `graph`.

        `base_scenario` is the scenario before some keys were overridden: the speeds were stated for its hardware.
        """
        self.model, self.document, self.problems = graph, document, list(document.problems)
        self.reported_paths: set[KeyPath] = set()  # rule violations under these paths would be duplicates
        self.unknown_keys: list[Problem] = []
        self._table_rows: dict[str, list[Row]] = {table.name: [] for table in graph.input_tables}
        self.line_paths: dict[str, list[KeyPath]] = {table.name: [] for table in graph.input_tables}
        data = dict(document.data)
        if "model_type" in data:
            message = "is a Hugging Face config. Name it in a scenario as model: {config: FILE}, or run estimate."
            raise InputError(Problem(document.origin, message, code="unsupported_file"))
        price = data.get("price")
        price_block = price if isinstance(price, dict) else expand_shorthand("price", price)
        self._currency = str(price_block.get("currency") or DEFAULT_CURRENCY).strip()
        self._resolve_models(data)
        for key in REQUIRED_KEYS:
            if not data.get(key):
                message = "is missing or empty. `flops-ledger init` writes a scenario with every required key."
                self._report_problem((key,), message, code="missing_value")
        values: Row = {}
        self._read_block(data, build_key_tree(graph), (), values)
        self._apply_dependent_defaults(values, base_scenario)
        self.inputs: Inputs = {
            **get_default_inputs(graph),
            **{name: value for name, value in values.items() if value is not None},
        }
        for table in graph.input_tables:
            self.inputs |= to_input_columns(self._table_rows[table.name], table)
        self.inputs = apply_default_ranges(self.inputs)

    def is_reported(self, path: KeyPath) -> bool:
        """Return whether a problem was already reported at `path` or at one of its ancestors."""
        return any(path[:length] in self.reported_paths for length in range(1, len(path) + 1))

    def _report_problem(self, path: KeyPath, message: str, *, code: str) -> None:
        """Record a problem at `path`, unless one is already reported there. `message` is prefixed with the key."""
        if not self.is_reported(path):
            full_message = f"{format_key_path(path)} {message.rstrip('.')}.".replace("?.", "?")
            self.problems.append(Problem(self.document.get_location(path), full_message, code=code))
        self.reported_paths.add(path)

    def _resolve_model(self, block: Any, path: KeyPath) -> Any:
        """Return `block` with its preset or config resolved. On failure, record problems and return a placeholder."""
        try:
            return resolve_model_block(self.document, block, path)
        except InputError as error:
            self.problems += error.problems
            self.reported_paths.add(path)
            return {"layers": INVALID_PLACEHOLDER, "name": block.get("name") if isinstance(block, dict) else block}

    def _resolve_models(self, data: dict[str, Any]) -> None:
        """Resolve the shapes of `model` and `models` in `data`, and add the referenced presets, in place."""
        raw_main_model, other_models = data.get("model"), data.get("models")
        data["model"] = self._resolve_model(raw_main_model, ("model",))
        if isinstance(other_models, list) and len(other_models) <= self.model.get_table("other_model").max_row_count:
            data["models"] = [self._resolve_model(block, ("models", index)) for index, block in enumerate(other_models)]
        for path, message in add_referenced_presets(data, raw_main_model):
            self._report_problem(path, message, code="unknown_name")

    def _read_block(self, block: Any, tree: KeyTree, path: KeyPath, values: Row) -> None:
        """Parse `block`, which is at `path` and has the keys of `tree`, into `values` by input name."""
        if path and get_shorthand_key(str(path[-1])) in tree and not isinstance(block, dict | list):
            for key, raw in expand_shorthand(str(path[-1]), block).items():
                values[tree[key].name] = self._read_value(raw, tree[key], path)
            return
        if not isinstance(block, dict) or "" in block:
            examples = [f"{{{key}: …}}" for key in tree if key not in ("note", "source")]
            self._report_problem(
                path, f"must be a mapping, such as {' or '.join(examples[:2])}", code="expected_mapping"
            )
            return
        for key, raw in block.items():
            node, child_path = tree.get(key), (*path, key)
            if node is None:
                self._report_problem(
                    child_path,
                    f"is not a known key.{_format_key_suggestion(self.model, key, raw, tree, path)}",
                    code="unknown_key",
                )
                self.unknown_keys += self.problems[-1:]
            elif raw is None:
                continue
            elif isinstance(node, Input):
                values[node.name] = self._read_value(raw, node, child_path)
            elif isinstance(node, Table):
                self._read_list(raw, node, child_path)
            else:
                self._read_block(raw, node, child_path, values)

    def _read_value(self, raw: Any, declaration: Input, path: KeyPath) -> Value:
        try:
            return quantities.parse_value(raw, declaration.constraint, self._currency)
        except quantities.ParseError as error:
            self._report_problem(path, str(error), code=error.code)
            return INVALID_PLACEHOLDER

    def _read_list(self, entries: Any, table: Table, path: KeyPath) -> None:
        """Parse the list `entries`, which is at `path`, into rows of `table`."""
        if not isinstance(entries, list):
            self._report_problem(path, "must be a list: begin each entry with a dash", code="expected_list")
            return
        if len(entries) > table.max_row_count:
            message = f"{format_key_path(path)} has {len(entries):,} entries; the limit is {table.max_row_count}."
            raise InputError(Problem(self.document.get_location(path), message, code="limit_exceeded"))
        tree = build_line_key_tree(self.model, table)
        for index, entry in enumerate(entries):
            row: Row = {}
            previous_part_count = len(self._table_rows["part"])
            self._read_block(entry, tree, (*path, index), row)
            for part in self._table_rows["part"][previous_part_count:]:
                part["model"] = row.get("name") or INVALID_PLACEHOLDER
            if not any(value is not None for value in row.values()):
                self._report_problem((*path, index), "is empty", code="missing_value")
            if row.get("own_mfu") is not None and row.get("own_speed") is not None:
                message = "cannot be given with tokens_per_gpu_second: keep one of the two"
                self._report_problem((*path, index, "mfu"), message, code="conflicting_values")
            _normalize_accelerator(row, "measured_on_accelerator")
            if error_message := _normalize_accelerator(row, "accelerator"):
                self._report_problem((*path, index, "accelerator"), error_message, code="unknown_name")
            _fill_missing_bound(row, "own_mfu", "mfu")
            _fill_missing_bound(row, "own_speed", "speed")
            self._table_rows[table.name].append(_get_row_defaults(table, row) | row)
            self.line_paths[table.name].append((*path, index))
            if len(self._table_rows[table.name]) > table.max_row_count:
                message = f"the plan exceeds the limit of {table.max_row_count} {table.title.lower()} in total."
                raise InputError(Problem(self.document.get_location(path), message, code="limit_exceeded"))

    def _apply_dependent_defaults(self, values: Row, base_scenario: Scenario | None) -> None:
        """Set the defaults in `values` that depend on other keys."""
        _fill_missing_bound(values, "mfu_base", "mfu")
        _fill_missing_bound(values, "goodput_base", "goodput")
        if any(model_row.get("layers") for model_row in (values, *self._table_rows["other_model"])) and not values.get(
            "attention"
        ):
            values["attention"] = "full"
        if not values.get("plan_name"):
            values["plan_name"] = quantities.parse_value(
                Path(self.document.origin).stem, self.model.inputs["plan_name"].constraint
            )
        if self._table_rows["baseline"] and not values.get("baseline_name"):
            values["baseline_name"] = "the scenario’s baseline"
        _normalize_accelerator(values, "stated_accelerator")
        _normalize_accelerator(values, "measured_on_accelerator")
        if (error_message := _normalize_accelerator(values, "accelerator")) and not values.get("custom_peak"):
            self._report_problem(("hardware", "accelerator"), error_message, code="unknown_name")
        for name in ("accelerator", "precision"):
            stated_value = (
                base_scenario.inputs[f"stated_{name}"]
                if base_scenario
                else values.get(name) or self.model.inputs[name].default
            )
            values.setdefault(f"stated_{name}", stated_value)


def _format_key_suggestion(graph: FormulaGraph, key: str, raw: Any, tree: KeyTree, path: KeyPath) -> str:
    """Return a sentence that suggests a replacement for the unknown `key` in the mapping at `path`."""
    key = _KEY_SYNONYMS.get(key) or key
    valid_keys = [*tree, *(("preset", "config") if path == ("model",) or path[:-1] == ("models",) else ())]
    nested_keys = [declaration.key for declaration in graph.inputs.values() if declaration.key.endswith(f".{key}")]
    if nested_keys and not path:
        return f" Did you mean {nested_keys[0]}?"
    quote_advice = QUOTE_ADVICE if raw is None and path else ""
    return quote_advice + (format_suggestion(key, valid_keys) or f" Valid keys are {', '.join(valid_keys)}.")


def _fill_missing_bound(values: Row, base_name: str, prefix: str) -> None:
    """If `values` has only one of `{prefix}_low` and `{prefix}_high`, set the other to the value of `base_name`.

    The new bound is clamped so that low does not exceed high.
    """
    low, base, high = values.get(f"{prefix}_low"), values.get(base_name), values.get(f"{prefix}_high")
    if isinstance(base, float) and isinstance(low, float) and high is None:
        values[f"{prefix}_high"] = max(low, base)
    if isinstance(base, float) and isinstance(high, float) and low is None:
        values[f"{prefix}_low"] = min(high, base)


def _get_row_defaults(table: Table, row: Row) -> Row:
    """Return the defaults of the inputs of `table`, except those whose `default_requires` is unmet in `row`."""
    applicable_inputs = (
        declaration
        for declaration in table.inputs
        if not declaration.default_requires or any(map(row.get, declaration.default_requires))
    )
    return {declaration.name: declaration.default for declaration in applicable_inputs}


def _normalize_accelerator(values: Row, name: str) -> str:
    """Replace `values[name]` with its catalog id. Return the error message if it has none, and otherwise ""."""
    try:
        if values.get(name):
            values[name] = find_accelerator(str(values[name])).id
    except ValueError as error:
        return str(error)
    return ""
