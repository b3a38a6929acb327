"""Records the model, device and workload that each speed was measured on, so that later changes can be detected."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.compiler.constraints import CURRENT_KEYWORD
from ledger.compiler.declarations import Row
from ledger.compiler.inactive_formulas import find_disabled_switches, find_inactive_formulas
from ledger.compiler.input_values import (
    Inputs,
    count_rows,
    get_default_inputs,
    get_input_rows,
    get_model_parts,
    to_input_columns,
)
from ledger.compiler.layout import compute_table_sizes
from ledger.evaluation.engine import CellError
from ledger.evaluation.evaluator import Evaluator

# The column that holds a measured speed, by table name.
SPEED_COLUMNS = {"phase": "own_speed", "overhead": "own_speed", "benchmark": "speed"}
# A row's workload at the time of the measurement. Each defaults to the current value.
MEASUREMENT_COLUMNS = ("measured_method", "measured_step", "measured_load", "measured_wait")
# The symbol that supplies each column of the `measured_model` table.
_SYMBOLS_BY_COLUMN = {
    **{"weight_flops": "weight_flops", "scan_flops": "scan_flops"},
    **{"global_flops": "global_key_flops", "local_flops": "local_key_flops", "window": "reach", "kind": "reach_kind"},
}
Shape = Mapping[str, Any]  # a model's inputs, keyed by the main model's input names, plus its `parts`


@cache
def _find_shape_input_names(graph: FormulaGraph) -> list[str]:
    """Return the sorted names of the scalar inputs that the symbols of `_SYMBOLS_BY_COLUMN` depend on."""
    return sorted(graph.find_dependencies(_SYMBOLS_BY_COLUMN.values(), {"inputs_ok"}) & graph.inputs.keys())


@lru_cache(maxsize=256)
def _evaluate_shape(
    graph: FormulaGraph, shape_values: tuple[Any, ...], parts: tuple[tuple[tuple[str, Any], ...], ...]
) -> Row:
    """Return a model's `_SYMBOLS_BY_COLUMN` values. `shape_values` is ordered as `_find_shape_input_names`."""
    inputs = {**get_default_inputs(graph), **dict(zip(_find_shape_input_names(graph), shape_values, strict=True))}
    inputs |= to_input_columns([dict(part, model=None) for part in parts], graph.get_table("part"))
    constants = {**find_inactive_formulas(graph, find_disabled_switches(graph, inputs)), "inputs_ok": True}
    evaluator = Evaluator(
        graph, compute_table_sizes(graph, inputs, max_spare_rows=0), _SYMBOLS_BY_COLUMN.values(), constants
    )
    evaluator.evaluate(inputs)
    return {column: evaluator[name] for column, name in _SYMBOLS_BY_COLUMN.items()}


def build_measured_model_row(graph: FormulaGraph, inputs: Shape) -> Row | None:
    """Return the shape `inputs` as a `measured_model` row without a name, or None if the shape is invalid."""
    shape = tuple(inputs[name] for name in _find_shape_input_names(graph))
    parts = tuple(tuple(part.items()) for part in inputs["parts"])
    if any(isinstance(value, CellError) for value in (*shape, *(value for part in parts for _, value in part))):
        return None
    column_values = _evaluate_shape(graph, shape, parts) | {"layers": inputs["layers"] if parts else 0.0}
    constraints = {item.name: item.constraint for item in graph.get_table("measured_model").inputs}
    if not all(
        isinstance(value, float) and constraints[name].minimum <= value <= constraints[name].maximum
        for name, value in column_values.items()
        if name != "kind"
    ):
        return None
    cleared_window = {} if column_values["local_flops"] else {"window": None, "kind": None}
    return {column: value or None for column, value in column_values.items()} | cleared_window


def get_main_shape(graph: FormulaGraph, inputs: Mapping[str, Any]) -> Shape:
    """Return `inputs` with the main model's rows of the `part` table under `parts`."""
    return {**inputs, "parts": get_model_parts(get_input_rows(inputs, graph.get_table("part")), None)}


def _get_other_shapes(graph: FormulaGraph, inputs: Mapping[str, Any]) -> dict[str, Shape]:
    """Return the shape of each `other_model` row, by lower-case model name."""
    parts = get_input_rows(inputs, graph.get_table("part"))
    return {
        str(row["name"]).lower(): {**row, "model_name": row["name"], "parts": get_model_parts(parts, row["name"] or "")}
        for row in get_input_rows(inputs, graph.get_table("other_model"))
    }


class _MeasuredModelRegistry:
    """The rows of the `measured_model` table: the models that speeds were measured on."""

    def __init__(self, graph: FormulaGraph, rows: list[Row]) -> None:
        self._graph, self.rows = graph, rows

    def register_shape(self, shape: Shape) -> str | None:
        """Return the name of the row for `shape`, adding the row if it is missing; None if `shape` is invalid."""
        column_values = build_measured_model_row(self._graph, shape)
        if column_values is None:
            return None
        name = str(shape["model_name"] or "the model as built")
        rows_by_name = {str(row["name"]).lower(): row for row in self.rows}
        while name.lower() in rows_by_name and rows_by_name[name.lower()] | column_values != rows_by_name[name.lower()]:
            name += ", changed"
        self.rows += [] if name.lower() in rows_by_name else [{"name": name, **column_values}]
        return name


class _PlanInputs:
    """A plan's inputs, with access to its model shapes and table rows."""

    def __init__(self, graph: FormulaGraph, inputs: Mapping[str, Any]) -> None:
        self.graph, self.inputs = graph, inputs
        self.main_shape, self.other_shapes = get_main_shape(graph, inputs), _get_other_shapes(graph, inputs)

    def get_shape(self, model_name: Any) -> Shape:
        """Return the shape of `model_name`, or the main model's if it is None or unknown."""
        return (
            self.main_shape if model_name is None else self.other_shapes.get(str(model_name).lower(), self.main_shape)
        )

    def get_row(self, table_name: str, row_index: int) -> Row:
        """Return the row of `table_name` at the 0-based `row_index`. Past the last row, every value is None."""
        columns = {
            item.name: self.inputs[f"{table_name}_{item.name}"] for item in self.graph.get_table(table_name).inputs
        }
        return {name: column[row_index] if row_index < len(column) else None for name, column in columns.items()}


def _compute_tokens_per_gpu_step(row: Row) -> float | None:
    """Return the tokens per GPU and step of the RL line `row`, or None if an input is missing or invalid."""
    sample_count, prompt_length, response_length, gpu_count = (
        row[name] for name in ("samples_per_step", "prompt_length", "response_length", "gpus")
    )
    if (
        isinstance(sample_count, float)
        and isinstance(prompt_length, float)
        and isinstance(response_length, float)
        and isinstance(gpu_count, float)
    ):
        return (
            sample_count * (prompt_length + response_length) / gpu_count
            if min(sample_count, response_length, gpu_count) >= 1 and prompt_length >= 0
            else None
        )
    return None


def _get_measured_workload(row: Row, plan: _PlanInputs, registry: _MeasuredModelRegistry) -> Row:
    """Return the default `measured_*` values of `row`, other than its model and accelerator."""
    if "method" not in row:
        return {}
    if row["method"] == "rl":
        timings = {"measured_step": row["step_time"], "measured_wait": row["max_response_length"]}
        valid_timings = {name: value for name, value in timings.items() if isinstance(value, float) and value > 0}
        return {**valid_timings, "measured_load": _compute_tokens_per_gpu_step(row)}
    length = row["sequence_length"]
    teacher_name = registry.register_shape(plan.get_shape(row["teacher"])) if row["method"] == "distill" else None
    return {
        "measured_length": length if isinstance(length, float) else None,
        "measured_method": row["method"] or "train",
        "measured_on_teacher": teacher_name,
    }


def _get_default_measured_device(inputs: Inputs, original_inputs: Mapping[str, Any]) -> Inputs:
    """Return the defaults of `measured_on_accelerator` and `measured_on_peak`, unless `inputs` has either."""
    if inputs["measured_on_accelerator"] or inputs["measured_on_peak"]:
        return {}
    stated_accelerator = original_inputs["stated_accelerator"]
    if stated_accelerator != original_inputs["accelerator"] and stated_accelerator in inputs["device_id"]:
        return {"measured_on_accelerator": stated_accelerator}
    return {
        "measured_on_accelerator": original_inputs["accelerator"],
        "measured_on_peak": original_inputs["custom_peak"],
    }


def fill_measurement_context(graph: FormulaGraph, inputs: Inputs, original_inputs: Mapping[str, Any]) -> Inputs:
    """Return `inputs` with the blank `measured_*` values of each measured speed filled in.

    `original_inputs` is the plan before overrides such as `--set`. A speed that is unchanged from it takes its context
    from `original_inputs`; a changed speed takes it from `inputs`.
    """
    inputs = inputs | _get_default_measured_device(inputs, original_inputs)
    current_plan, original_plan = _PlanInputs(graph, inputs), _PlanInputs(graph, original_inputs)
    registry = _MeasuredModelRegistry(graph, get_input_rows(inputs, graph.get_table("measured_model")))
    inputs["measured_on_model"] = inputs["measured_on_model"] or registry.register_shape(original_plan.main_shape)
    inputs["measured_on_precision"] = inputs["measured_on_precision"] or original_inputs["stated_precision"]
    for shape in (current_plan.other_shapes | original_plan.other_shapes).values():
        registry.register_shape(shape)

    def resolve_model_name(supplied_name: Any, current_shape: Shape) -> Any:
        """Return `supplied_name`, or the registered name of `current_shape` if it is the keyword `CURRENT_KEYWORD`."""
        return (
            registry.register_shape(current_shape) if str(supplied_name).lower() == CURRENT_KEYWORD else supplied_name
        )

    def resolve_device_name(supplied_name: Any) -> Any:
        # A name alone does not identify a device with a custom peak.
        is_current = str(supplied_name).lower() == CURRENT_KEYWORD and not inputs["custom_peak"]
        return inputs["accelerator"] if is_current else supplied_name

    def build_row_context(table_name: str, row_index: int) -> Row:
        row, original_row = current_plan.get_row(table_name, row_index), original_plan.get_row(table_name, row_index)
        speed_column = "step_time" if row.get("method") == "rl" else SPEED_COLUMNS[table_name]
        if row[speed_column] is None:
            return {}
        measured_row, measured_plan = (
            (original_row, original_plan) if original_row[speed_column] == row[speed_column] else (row, current_plan)
        )
        shape = measured_plan.get_shape(measured_row["model"])
        default_model_name = (
            inputs["measured_on_model"] if shape is measured_plan.main_shape else registry.register_shape(shape)
        )
        context = {
            name: value if row[name] is None else row[name]
            for name, value in _get_measured_workload(measured_row, measured_plan, registry).items()
        }
        if context.get("measured_on_teacher"):
            context["measured_on_teacher"] = resolve_model_name(
                context["measured_on_teacher"], current_plan.get_shape(row["teacher"])
            )
        return context | {
            "measured_on_model": resolve_model_name(
                row["measured_on_model"] or default_model_name, current_plan.get_shape(row["model"])
            ),
            "measured_on_accelerator": resolve_device_name(
                row["measured_on_accelerator"] or inputs["measured_on_accelerator"]
            ),
        }

    updates: Inputs = {}
    for table_name in SPEED_COLUMNS:
        for row_index in range(count_rows(inputs, graph.get_table(table_name))):
            for column, value in build_row_context(table_name, row_index).items():
                updates.setdefault(f"{table_name}_{column}", list(inputs[f"{table_name}_{column}"]))[row_index] = value
    updates["measured_on_model"] = resolve_model_name(inputs["measured_on_model"], current_plan.main_shape)
    updates["measured_on_accelerator"] = resolve_device_name(inputs["measured_on_accelerator"])
    return inputs | updates | to_input_columns(registry.rows, graph.get_table("measured_model"))
