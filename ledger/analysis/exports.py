"""Export of an edited workbook as a scenario, with diagnostics for content that a scenario cannot represent."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ledger.compiler import FormulaGraph
from ledger.compiler.constraints import Value
from ledger.compiler.input_values import Inputs, get_default_inputs, get_input_rows, to_input_columns
from ledger.evaluation.results import Diagnostic, EvaluatedValues
from ledger.expressions.cell_ranges import CellRange
from ledger.expressions.dates import is_valid_date
from ledger.inputs.measurement_context import MEASUREMENT_COLUMNS
from ledger.model.hardware.accelerators import PRECISIONS
from ledger.model.lines.line_items import LINE_TABLES
from ledger.results.serialization import TOTAL_KEYS, serialize_value
from ledger.scenario.document import parse_document
from ledger.scenario.evaluation import evaluate_document, evaluate_totals
from ledger.scenario.writer import serialize_scenario
from ledger.text import sanitize_text
from ledger.workbook.reader.migration import find_migration_warnings, has_total_changed, report_changed_totals
from ledger.workbook.reader.parsed_workbook import ParsedWorkbook, raise_problems
from ledger.workbook.reader.workbook_inputs import WorkbookInputs

_MAX_LISTED_CELLS = 12


class ExportedScenario(NamedTuple):
    """The scenario's YAML `text`, and one diagnostic for each omission."""

    text: str
    omissions: list[Diagnostic]


def _format_addresses(cells: Iterable[CellRange]) -> str:
    """Return the first _MAX_LISTED_CELLS addresses of `cells`, followed by a count of the rest."""
    addresses = [cell.format_address() for cell in cells]
    omitted_count = len(addresses) - _MAX_LISTED_CELLS
    return ", ".join(addresses[:_MAX_LISTED_CELLS]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def _describe_cells(heading: str, cells: Collection[CellRange], *, code: str) -> list[Diagnostic]:
    """Return one warning that lists `cells` after `heading`, or no warning if `cells` is empty."""
    return [Diagnostic("warning", f"{heading}: {_format_addresses(cells)}.", code=code)] if cells else []


def _remove_superseded_mfu(graph: FormulaGraph, inputs: Inputs) -> tuple[Inputs, list[Diagnostic]]:
    """Return `inputs` without the MFU of each line that has a measured speed, and a warning per line.

    In a workbook the measured speed supersedes the MFU, but a scenario accepts only one of the two.
    """
    warnings = []
    for table in map(graph.get_table, LINE_TABLES):
        lines = get_input_rows(inputs, table)
        for row_number, line in enumerate(lines, 1):
            if line["own_speed"] is not None and line["own_mfu"] is not None:
                line |= dict.fromkeys(("own_mfu", "mfu_low", "mfu_high"))
                name = line["name"] or f"{table.name} {row_number}"
                message = f"The own MFU of {name}, which its measured speed replaces."
                warnings.append(Diagnostic("warning", message, code="mfu_not_exported"))
        inputs = inputs | to_input_columns(lines, table)
    return inputs, warnings


def _convert_edited_device(inputs: Inputs, values: EvaluatedValues) -> tuple[Inputs, list[Diagnostic]]:
    """Return `inputs` with a custom device, and a warning, if the selected accelerator's row was edited.

    A scenario reads the catalog, not the workbook's copy of it.
    """

    def get_device_specs(source: Mapping[str, Any]) -> list[list[Value]]:
        devices = get_input_rows(source, values.model.get_table("device"))
        selected_rows = [row for row in devices if str(row["id"]).lower() == str(inputs["accelerator"]).lower()]
        return [[row.get(column) for column in (*PRECISIONS, "memory", "node_size")] for row in selected_rows]

    if get_device_specs(inputs) == get_device_specs(get_default_inputs(values.model)):
        return inputs, []
    custom_device = {"custom_peak": values["peak_tflops"], "custom_node_size": values["node_size"]}
    message = "The chosen device's row of the accelerators. Its peak, node size and memory are kept as a custom device."
    custom_device["custom_memory"] = values["memory_gb"] or None
    return inputs | custom_device, [Diagnostic("warning", message, code="device_exported_as_custom")]


def _remove_default_measurement_context(inputs: Inputs, values: EvaluatedValues) -> Inputs:
    """Return `inputs` without the measurement context that equals the plan's, which is a scenario's default."""
    for name in LINE_TABLES:
        lengths = zip(inputs[f"{name}_measured_length"], inputs[f"{name}_sequence_length"], strict=True)
        inputs = inputs | {
            f"{name}_measured_length": [None if measured == planned else measured for measured, planned in lengths]
        }
    if values["carried_speeds"]:
        return inputs
    inputs = inputs | to_input_columns([], values.model.get_table("measured_model"))
    for name in (name for name in inputs if "measured_on_" in name or name.endswith(MEASUREMENT_COLUMNS)):
        inputs[name] = [None] * len(inputs[name]) if isinstance(inputs[name], list) else None
    if inputs["stated_accelerator"] not in (
        None,
        inputs["accelerator"],
    ):  # `measured_on_accelerator` would default to it
        inputs |= {"measured_on_accelerator": inputs["accelerator"], "measured_on_peak": inputs["custom_peak"]}
    return inputs


def _describe_omitted_edits(workbook: ParsedWorkbook) -> list[Diagnostic]:
    """Return a warning for each kind of manual edit in `workbook` that the scenario omits."""
    edits = workbook.edits
    omissions = [
        *_describe_cells("Overwritten formulas", edits.overwritten, code="formula_overwritten"),
        *_describe_cells(
            "Formulas in inputs, whose values are kept", edits.input_formulas, code="input_formula_not_exported"
        ),
        *_describe_cells("Cells outside the model", edits.added, code="cells_not_exported"),
    ]
    if workbook.structural_problems:
        message = (
            "Anything but the inputs. "
            f"The calculated cells were rearranged at {workbook.structural_problems[0].place}, "
            "so they were not searched for typed-over formulas, and the totals were not compared."
        )
        omissions.append(Diagnostic("warning", message, code="only_inputs_exported"))
    if workbook.snapshot.has_comments:
        message = "Comments on cells. Text in the Your note and Source columns is kept."
        omissions.append(Diagnostic("warning", message, code="comments_not_exported"))
    for title in workbook.find_edited_reference_tables():
        message = f"Changes to “{title}”, which differs from the catalog."
        omissions.append(Diagnostic("warning", message, code="catalog_edits_not_exported"))
    return [*omissions, *workbook.find_cached_value_mismatches()]


def _diff_totals(workbook: ParsedWorkbook, scenario_values: EvaluatedValues) -> Iterator[Diagnostic]:
    """Yield a warning for each total that differs between `workbook` and `scenario_values`."""
    if workbook.structural_problems:
        return
    if workbook.values["plan_ok"] is not True:
        message = "The workbook's own totals, which read “check inputs”. The scenario counts every row of its tables."
        yield Diagnostic("warning", message, code="workbook_totals_unavailable")
    for key in TOTAL_KEYS:
        workbook_total, scenario_total = workbook.values.get(key), scenario_values[key]
        if (
            isinstance(workbook_total, float)
            and isinstance(scenario_total, float)
            and has_total_changed(key, workbook_total, scenario_total)
        ):
            scenario_text, workbook_text = (
                serialize_value(key, value) if key.endswith("_date") and is_valid_date(value) else f"{value:,.10g}"
                for value in (scenario_total, workbook_total)
            )
            message = f"So {key} is {scenario_text} in the scenario, and {workbook_text} in the workbook."
            yield Diagnostic("warning", message, code="exported_total_differs")


def export_workbook(graph: FormulaGraph, path: Path) -> ExportedScenario:
    """Return the workbook at `path` as scenario text, with its omissions listed in leading comments."""
    workbook_inputs = WorkbookInputs(path, graph)
    workbook = workbook_inputs.workbook
    raise_problems([*workbook_inputs.find_rule_violations(workbook_inputs.model_values), *workbook.find_stray_inputs()])
    inputs, mfu_warnings = _remove_superseded_mfu(graph, workbook_inputs.get_inputs())
    inputs, device_warnings = _convert_edited_device(inputs, workbook_inputs.model_values)
    text = serialize_scenario(graph, _remove_default_measurement_context(inputs, workbook_inputs.model_values))
    document = parse_document(text.encode(), f"{path} as a scenario")
    omissions = [*_describe_omitted_edits(workbook), *mfu_warnings, *device_warnings]
    if workbook_inputs.is_migrated:
        rebuilt = evaluate_document(graph, document)
        migration_warnings = (
            []
            if workbook.structural_problems or workbook.edits.overwritten
            else report_changed_totals(workbook, rebuilt, [])
        )
        omissions += [
            *(migration_warnings or _diff_totals(workbook, rebuilt)),
            *find_migration_warnings(workbook, rebuilt),
        ]
    else:
        omissions += _diff_totals(workbook, evaluate_totals(graph, document))
    header_comments = "".join(
        f"# Not carried: {' '.join(sanitize_text(omission.message).split())}\n" for omission in omissions
    )
    return ExportedScenario(header_comments + text, omissions)
