"""Variance bridge between two plans' requests: one category of change per step, with no residual."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ledger.analysis.shared_assumptions import describe_shared_assumptions
from ledger.compiler import FormulaGraph, Input, Table
from ledger.compiler.declarations import Row, is_annotation
from ledger.compiler.input_values import Inputs, get_input_rows, get_model_parts, to_input_columns
from ledger.compiler.layout import compute_table_sizes
from ledger.evaluation.evaluator import Evaluator
from ledger.evaluation.results import Diagnostic, Results
from ledger.expressions.number_formatting import format_for_terminal
from ledger.inputs.measurement_context import MEASUREMENT_COLUMNS, SPEED_COLUMNS
from ledger.model.lines.line_items import LINE_TABLES
from ledger.model.throughput.reliability import SHARE_OF_CEILING
from ledger.model.throughput.typical_mfu import TYPICAL_MFU_SETTINGS

STEP_ORDER = ("Scope", "Model", "MFU", "Goodput", "Hardware", "Overheads", "Price", "Contingency")
OVERRIDES_STEP_LABEL = "Overwritten formulas"

# Bridge step by full scenario key or by its first segment. Any other key that affects the request is in Scope.
_STEP_BY_KEY = {
    **dict.fromkeys(("mfu", "attention", "recompute", "benchmarks", "tokens_per_gpu_second"), "MFU"),
    **dict.fromkeys(("speed_achieved", "measured_on", "measured_models", "step_time", "rl_speed"), "MFU"),
    **dict.fromkeys(("settings.rl_mfu", "settings.rl_layer_time", "settings.rl_extra_forward_passes"), "MFU"),
    **dict.fromkeys(("settings.default_achieved_low", "settings.default_achieved_high"), "MFU"),
    **{f"settings.{item.name}": "MFU" for item in TYPICAL_MFU_SETTINGS.items},
    **{f"settings.{name}": "Goodput" for name in SHARE_OF_CEILING.input_names},
    **dict.fromkeys(("hardware", "gpus", "precision"), "Hardware"),
    **dict.fromkeys(("price", "commitment", "costs", "start"), "Price"),
    **dict.fromkeys(("contingency", "settings.default_confidence", "settings.default_contingency"), "Contingency"),
    **dict.fromkeys(("model", "models", "teacher"), "Model"),
    **{"goodput": "Goodput", "goodput_achieved": "Goodput", "overheads": "Overheads"},
}
_KEYS_NOT_AFFECTING_REQUEST = (
    *("name", "purpose", "author", "limits", "actuals", "allocation", "fiscal_year_start", "settings", "baseline"),
)
_IGNORED_TABLE_PREFIXES = ("actuals.", "cases", "baseline.")


class Step(NamedTuple):
    """One bridge step: its change in requested GPU-hours and cost. `cost` is None without a common currency."""

    label: str
    gpu_hours: float
    cost: float | None


class Change(NamedTuple):
    """One changed input: its step label, its display label (`what`) and both formatted values."""

    step: str
    what: str
    old: str
    new: str


class Bridge(NamedTuple):
    """The comparison of two plans: steps, changed inputs and diagnostics."""

    old: Results
    new: Results
    steps: list[Step]
    changes: list[Change]
    currency: str | None  # None unless both plans are priced in the same currency
    diagnostics: list[Diagnostic]
    caveat: str | None  # the result of `describe_shared_assumptions`; also in `diagnostics`

    @property
    def notes(self) -> list[str]:
        return [diagnostic.message for diagnostic in self.diagnostics]


def _get_step_label(key: str, default: str = "") -> str:
    """Return the bridge step for the scenario `key`, matched in full or by its first segment, else `default`."""
    return _STEP_BY_KEY.get(key) or _STEP_BY_KEY.get(key.partition(".")[0], default)


def _match_rows(old_rows: list[Row], new_rows: list[Row], table: Table) -> dict[int, int]:
    """Map each matched 0-based index in `new_rows` to its index in `old_rows`.

    Rows match if identical; else by name; else by values (renamed); else by index (renamed and edited).
    """
    value_columns = [item.name for item in table.inputs if item.name != "name" and not is_annotation(item)]
    key_functions: list[Callable[[int, Row], object]] = [
        lambda _, row: tuple(row.values()),
        lambda _, row: str(row["name"]).casefold() if row.get("name") else object(),
        lambda _, row: tuple(row[name] for name in value_columns),
        lambda index, row: (
            (index, row.get("sequence_length"), row.get("kind")) if len(old_rows) == len(new_rows) else object()
        ),
    ]
    old_index_by_new: dict[int, int] = {}
    for key_function in key_functions:
        unmatched_indices: dict[object, list[int]] = {}
        for index in sorted(set(range(len(old_rows))) - set(old_index_by_new.values())):
            unmatched_indices.setdefault(key_function(index, old_rows[index]), []).append(index)
        for index, row in enumerate(new_rows):
            if index not in old_index_by_new and (candidates := unmatched_indices.get(key_function(index, row))):
                old_index_by_new[index] = candidates.pop(0)
    return old_index_by_new


def _map_overhead_stages(graph: FormulaGraph, old_inputs: Inputs, new_inputs: Inputs) -> list[Any]:
    """Return a stage name from `new_inputs` for each overhead row of `old_inputs`.

    Stages change in the Scope step, whereas the old overheads remain until the Overheads step.
    """
    table = graph.get_table("overhead")
    old_rows, new_rows = get_input_rows(old_inputs, table), get_input_rows(new_inputs, table)
    stage_by_old_index = {
        old_index: new_rows[new_index]["stage"]
        for new_index, old_index in _match_rows(old_rows, new_rows, table).items()
    }
    return [stage_by_old_index.get(index, next(iter(new_inputs["stage_name"]), None)) for index in range(len(old_rows))]


def _merge_model_tables(graph: FormulaGraph, other_inputs: Inputs, preferred_inputs: Inputs) -> Inputs:
    """Return the model and part columns of both plans. On a name conflict, `preferred_inputs` takes precedence.

    An intermediate state has line items from both plans, so it needs the models of both.
    """
    model_table, part_table = graph.get_table("other_model"), graph.get_table("part")
    rows_by_name = {
        str(row["name"]).lower(): (row, inputs)
        for inputs in (other_inputs, preferred_inputs)
        for row in get_input_rows(inputs, model_table)
    }
    part_sources = [(None, preferred_inputs), *((row["name"], inputs) for row, inputs in rows_by_name.values())]
    part_rows = [
        part for name, inputs in part_sources for part in get_model_parts(get_input_rows(inputs, part_table), name)
    ]
    return to_input_columns([row for row, _ in rows_by_name.values()], model_table) | to_input_columns(
        part_rows, part_table
    )


def _iter_step_inputs(graph: FormulaGraph, old_inputs: Inputs, new_inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
    """Yield the label of each step in STEP_ORDER and the inputs after it.

    The first step applies the new list of phases, with each matched phase still at its old throughput.
    """
    phase_table = graph.get_table("phase")
    old_phases, new_phases = get_input_rows(old_inputs, phase_table), get_input_rows(new_inputs, phase_table)
    old_index_by_new = _match_rows(old_phases, new_phases, phase_table)
    phases = [
        old_phases[old_index_by_new[index]] if index in old_index_by_new else row
        for index, row in enumerate(new_phases)
    ]
    state = (
        old_inputs
        | to_input_columns(phases, phase_table)
        | {"overhead_stage": _map_overhead_stages(graph, old_inputs, new_inputs)}
    )
    if old_inputs["start"] is None and any(new_inputs["stage_start"] + new_inputs["stage_end"]):
        state["start"] = new_inputs["start"]
    step_by_input = {name: _get_step_label(item.key, "Scope") for name, item in graph.inputs.items()}
    for table in graph.tables.values():
        for item in table.inputs:
            step = (
                _get_step_label(item.key, "Scope")
                if table.name == "phase"
                else _get_step_label(table.key or "hardware", "Scope")
            )
            step_by_input[table.qualify_name(item.name)] = step
    # Limits and actuals do not affect the request, but can make an intermediate state invalid.
    cleared_inputs = {name: None for name, item in graph.inputs.items() if item.key.startswith(("limits.", "actuals."))}
    cleared_columns: Inputs = {
        name: []
        for table in graph.input_tables
        if table.key.startswith(_IGNORED_TABLE_PREFIXES)
        for name in to_input_columns([], table)
    }
    for step in STEP_ORDER:
        state = (
            state
            | {name: new_inputs[name] for name, input_step in step_by_input.items() if input_step == step}
            | cleared_inputs
            | cleared_columns
        )
        has_new_models = STEP_ORDER.index(step) >= STEP_ORDER.index("Model")
        yield (
            step,
            state
            | _merge_model_tables(graph, *((old_inputs, new_inputs) if has_new_models else (new_inputs, old_inputs))),
        )


def _diff_input_values(step: str, label: str, item: Input, old_value: Any, new_value: Any) -> Iterator[Change]:
    """Yield one Change if `old_value` and `new_value` differ, unless `item` is an annotation."""
    if old_value != new_value and not is_annotation(item):
        texts = [format_for_terminal(value, item.unit) or "blank" for value in (old_value, new_value)]
        yield Change(step, label, *(texts if texts[0] != texts[1] else map(str, (old_value, new_value))))


def _diff_table_rows(old_rows: list[Row], new_rows: list[Row], table: Table) -> Iterator[Change]:
    """Yield the additions, edits, removals and reordering between `old_rows` and `new_rows` of `table`."""
    step = _get_step_label(table.key, "Scope") if table.key else "Hardware"

    def get_row_label(index: int, row: Row) -> str:
        return str(row.get("name") or f"{table.title} {index + 1}")

    old_index_by_new = _match_rows(old_rows, new_rows, table)
    for index, row in enumerate(new_rows):
        if index not in old_index_by_new:
            yield Change(step, get_row_label(index, row), "", "added")
            continue
        for item in table.inputs:
            input_step = _get_step_label(item.key, step) if table.name == "phase" else step
            label = f"{get_row_label(index, row)}: {'renamed' if item.name == 'name' else item.label}"
            if item.name not in MEASUREMENT_COLUMNS:
                yield from _diff_input_values(
                    input_step, label, item, old_rows[old_index_by_new[index]][item.name], row[item.name]
                )
    yield from (
        Change(step, get_row_label(index, row), "", "removed")
        for index, row in enumerate(old_rows)
        if index not in old_index_by_new.values()
    )
    if (old_indices := [old_index_by_new[index] for index in sorted(old_index_by_new)]) != sorted(
        old_indices
    ) and table.key:
        yield Change(step, table.title, "", "reordered")


def _get_compared_rows(inputs: Inputs, table: Table, *plan_inputs: Inputs) -> list[Row]:
    """Return the rows of `table` in `inputs` that are compared.

    The device catalog is filtered to the accelerators of `plan_inputs`, because a later release has more rows.
    """
    accelerator_ids = {str(plan["accelerator"]).lower() for plan in plan_inputs}
    return [row for row in get_input_rows(inputs, table) if table.key or str(row["id"]).lower() in accelerator_ids]


def _diff_plan_inputs(graph: FormulaGraph, old_inputs: Inputs, new_inputs: Inputs) -> list[Change]:
    """Return the input changes that can affect the request, sorted by STEP_ORDER."""
    step_by_input = {
        name: _get_step_label(item.key, "" if item.key.partition(".")[0] in _KEYS_NOT_AFFECTING_REQUEST else "Scope")
        for name, item in graph.inputs.items()
        if not name.startswith(("stated_", "measured_on_"))
    }
    changes = [
        change
        for name, item in graph.inputs.items()
        if step_by_input.get(name)
        for change in _diff_input_values(step_by_input[name], item.label, item, old_inputs[name], new_inputs[name])
    ]
    for table in (*graph.input_tables, graph.get_table("device")):
        if not table.key.startswith((*_IGNORED_TABLE_PREFIXES, "measured_models")):
            changes += _diff_table_rows(
                _get_compared_rows(old_inputs, table, old_inputs, new_inputs),
                _get_compared_rows(new_inputs, table, old_inputs, new_inputs),
                table,
            )
    return sorted(changes, key=lambda change: STEP_ORDER.index(change.step))


def _remove_blank_rows(results: Results) -> Inputs:
    """Return the inputs of `results` without the blank rows of its input tables."""
    inputs = dict(results.inputs)
    for table in results.model.input_tables:
        inputs |= to_input_columns(get_input_rows(inputs, table), table)
    return inputs


def _merge_measured_models(graph: FormulaGraph, old_inputs: Inputs, new_inputs: Inputs) -> tuple[Inputs, Inputs]:
    """Return `old_inputs` and `new_inputs`, each with the measured models of both, and the new names suffixed.

    An intermediate state has measured speeds from both plans, so it needs both sets under distinct names.
    """

    def add_suffix(name: Any) -> Any:
        return None if name is None else f"{name} (new)"

    name_columns = [f"{table}_measured_on_model" for table in SPEED_COLUMNS] + ["measured_model_name"]
    name_columns += [f"{table}_measured_on_teacher" for table in LINE_TABLES]
    new_inputs = (
        new_inputs
        | {name: [*map(add_suffix, new_inputs[name])] for name in name_columns}
        | {"measured_on_model": add_suffix(new_inputs["measured_on_model"])}
    )
    table = graph.get_table("measured_model")
    merged_columns = to_input_columns(get_input_rows(old_inputs, table) + get_input_rows(new_inputs, table), table)
    return old_inputs | merged_columns, new_inputs | merged_columns


def compute_bridge(old: Results, new: Results) -> Bridge:
    """Return the bridge from the request of `old` to that of `new`.

    A step whose inputs are invalid is merged into the next valid step.
    """
    graph, old_inputs, new_inputs = new.model, _remove_blank_rows(old), _remove_blank_rows(new)
    diagnostics: list[Diagnostic] = []

    def add_note(message: str, *, code: str) -> None:
        diagnostics.append(Diagnostic("note", message, code=code))

    order_message = (
        f"Steps are taken in this order, and each includes its effect on the contingency: {', '.join(STEP_ORDER)}."
    )
    add_note(order_message, code="bridge_step_order")
    currencies = [str(plan["currency"]) if plan["priced"] else None for plan in (old, new)]
    currency = currencies[0] if str(currencies[0]).upper() == str(currencies[1]).upper() else None
    if not currency and any(currencies):
        add_note("Money is left out, because the two plans are not priced in one currency.", code="cost_not_compared")
    changes = _diff_plan_inputs(graph, old_inputs, new_inputs)
    old_inputs, new_inputs = _merge_measured_models(graph, old_inputs, new_inputs)
    table_sizes = [
        compute_table_sizes(graph, inputs, max_spare_rows=0)
        for inputs in (
            old_inputs | _merge_model_tables(graph, new_inputs, old_inputs),
            new_inputs | _merge_model_tables(graph, old_inputs, new_inputs),
        )
    ]
    evaluator = Evaluator(
        graph,
        {name: max(size[name] for size in table_sizes) for name in table_sizes[0]},
        ("request_hours", "request_cost"),
    )
    steps, pending_labels = [], []
    previous_totals: Any = (old["request_hours"], old["request_cost"])

    def append_step(label: str, values: Any) -> None:
        nonlocal previous_totals
        hours, cost = values["request_hours"], values["request_cost"]
        steps.append(Step(label, hours - previous_totals[0], cost - previous_totals[1] if currency else None))
        previous_totals = (hours, cost)

    if old.manual_edits.overrides:
        evaluator.evaluate(old_inputs)
        append_step(f"{OVERRIDES_STEP_LABEL} in the old plan", evaluator)
    for label, state in _iter_step_inputs(graph, old_inputs, new_inputs):
        evaluator.evaluate(state)
        has_changes = any(change.step == label for change in changes)
        if evaluator["plan_ok"] is not True:
            pending_labels += [label] * has_changes
            continue
        if pending_labels:
            label = " and ".join([*pending_labels, label])
            message = f"{label} are one step, because the plan between them cannot be calculated."
            add_note(message, code="bridge_steps_merged")
            pending_labels = []
        append_step(label, evaluator)
    if new.manual_edits.overrides:
        append_step(f"{OVERRIDES_STEP_LABEL} in the new plan", new)
    for plan, plan_label in ((old, "old"), (new, "new")):
        if plan["tracking"]:
            message = f"The {plan_label} plan has actuals, but requests are compared, not forecasts."
            add_note(message, code="actuals_not_compared")
        for address in plan.manual_edits.overwritten_addresses[:10]:
            diagnostics.append(
                Diagnostic(
                    "warning", f"In the {plan_label} plan, {address} was overwritten.", code="formula_overwritten"
                )
            )
        diagnostics += [
            warning._replace(message=f"The {plan_label} plan: {warning.message}")
            for warning in plan.manual_edits.migration_warnings
        ]
    if caveat := describe_shared_assumptions(old, new):
        diagnostics.insert(0, Diagnostic("warning", caveat, code="assumptions_carried_over"))
    return Bridge(old, new, steps, changes, currency, diagnostics, caveat)
