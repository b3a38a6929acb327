"""Resolve a scenario's `measured_on` blocks. The models that they reference become rows of `measured_models`."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.compiler.constraints import CURRENT_KEYWORD
from ledger.compiler.declarations import Row
from ledger.errors import InputError
from ledger.evaluation.evaluator import evaluate_symbols
from ledger.inputs.measurement_context import build_measured_model_row, fill_measurement_context, get_main_shape
from ledger.scenario.document import Document, KeyPath, LineLocation, format_key_path
from ledger.scenario.preset_references import iter_list_entries
from ledger.scenario.problems import find_scenario_problems
from ledger.scenario.reader import Scenario

_LIST_KEYS = ("phases", "overheads", "benchmarks")
_SPEED_KEYS = ("tokens_per_gpu_second", "step_time")
# The required keys other than `model`. None of them affects the model's FLOPs.
_PLACEHOLDER_SCENARIO = {
    "hardware": {"peak_tflops": 1000, "gpus": 1},
    "mfu": "1%",
    "goodput": 1,
    "phases": [{"tokens": "1T", "sequence_length": 16}],
}


def _resolve_measured_model(graph: FormulaGraph, document: Document, model_reference: Any, location: str) -> Row:
    """Return the `measured_models` row for `model_reference`: a preset, a config or a shape.

    Raise InputError at `location` if that model is invalid.
    """
    model_document = Document({**_PLACEHOLDER_SCENARIO, "model": model_reference}, location, document.directory)
    model_document.referenced_files = document.referenced_files
    scenario = Scenario(graph, model_document)
    evaluator = evaluate_symbols(graph, scenario.inputs, ["plan_ok"])
    if problems := find_scenario_problems(scenario, evaluator, include_blocking_rules=False):
        raise InputError(*(problem._replace(message=f"In measured_on, {problem.message}") for problem in problems))
    return {
        "name": scenario.inputs["model_name"],
        **(build_measured_model_row(graph, get_main_shape(graph, scenario.inputs)) or {}),
    }


def _register_measured_models(graph: FormulaGraph, document: Document) -> Document:
    """Return `document` with each preset, config or shape under `measured_on` moved to `measured_models`.

    The row's name replaces the reference.
    """
    existing_rows, main_model = document.data.get("measured_models") or [], document.data.get("model")
    if not isinstance(existing_rows, list):
        return document
    rows = list(existing_rows)
    name_by_reference: dict[str, str] = {}
    known_names = {
        CURRENT_KEYWORD,
        *(str(row.get("name")).lower() for _, row in iter_list_entries(document.data, "measured_models", "models")),
    }
    key_by_input_name = {declaration.name: declaration.key for declaration in graph.get_table("measured_model").inputs}
    changes: dict[KeyPath, Any] = {}
    for (path, container), role in product(
        [((), document.data), *iter_list_entries(document.data, *_LIST_KEYS)], ("model", "teacher")
    ):
        block, path = container.get("measured_on"), (*path, "measured_on", role)
        model_reference = block.get(role) if isinstance(block, dict) else None
        if model_reference is None or str(model_reference).lower() in known_names:
            continue
        if repr(model_reference) not in name_by_reference:
            is_main_model = isinstance(main_model, dict) and main_model.get("name") == model_reference
            row = _resolve_measured_model(
                graph, document, main_model if is_main_model else model_reference, document.get_location(path)
            )
            needs_generated_name = not row["name"] or str(row["name"]).lower() in map(
                str.lower, [*known_names, *name_by_reference.values()]
            )
            name_by_reference[repr(model_reference)] = (
                f"model {len(rows) + 1}" if needs_generated_name else str(row["name"])
            )
            rows.append(
                {key_by_input_name[name]: value for name, value in row.items()}
                | {"name": name_by_reference[repr(model_reference)]}
            )
        changes[path] = name_by_reference[repr(model_reference)]
    if not changes:
        return document
    updated_document = document.with_values(
        {"measured_models": rows, **{format_key_path(path): name for path, name in changes.items()}}, ""
    )
    updated_document.locations = document.locations
    return updated_document


def _mark_overridden_speeds_current(document: Document, option: str) -> Document:
    """Return `document` with `measured_on` set to the current model and accelerator for each overridden speed.

    A speed that `option` sets along with other keys applies to the modified plan.
    """
    changes = {}
    for (path, entry), speed_key in product(iter_list_entries(document.data, *_LIST_KEYS), _SPEED_KEYS):
        location, measured_on = document.get_location((*path, speed_key, "base")), entry.get("measured_on")
        if entry.get(speed_key) is not None and not isinstance(location, LineLocation) and measured_on is None:
            changes[format_key_path((*path, "measured_on"))] = {
                "model": CURRENT_KEYWORD,
                "accelerator": CURRENT_KEYWORD,
            }
    return document.with_values(changes, option) if changes and "measured_on" not in document.data else document


def read_with_measurement_context(
    graph: FormulaGraph, document: Document, changes: Mapping[str, Any], option: str, base_scenario: Scenario | None
) -> Scenario:
    """Return the scenario of `document` with `changes` applied and each speed's measurement context filled in.

    `option` is the location of `changes` in problems. `base_scenario` is the scenario without `changes`, or None.
    """
    updated_document = _mark_overridden_speeds_current(document.with_values(changes, option), option)
    scenario = Scenario(graph, _register_measured_models(graph, updated_document), base_scenario=base_scenario)
    scenario.inputs = fill_measurement_context(graph, scenario.inputs, (base_scenario or scenario).inputs)
    return scenario
