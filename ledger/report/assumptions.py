"""Report sections for the plan's inputs, with their notes and sources, and for the glossary."""

from collections.abc import Iterator

from ledger.compiler import Formula, Input, Section
from ledger.compiler.declarations import is_annotation
from ledger.compiler.input_values import get_input_rows
from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html
from ledger.model.hardware.cluster import HARDWARE, REFERENCE_HARDWARE
from ledger.model.lines.line_items import LINE_TABLES
from ledger.model.ranges import TYPICAL
from ledger.model.summary.glossary import GLOSSARY
from ledger.model.throughput.reinforcement_learning import RL_SPEED
from ledger.model.throughput.reliability import RELIABILITY
from ledger.model.throughput.typical_mfu import TYPICAL_MFU_SETTINGS
from ledger.report.blocks import Cell, DataTable, Group, ReportSection, Row
from ledger.report.tables import build_value_row, format_annotations, get_display_unit
from ledger.report.values import format_with_unit, get_row_at

_INPUTS_SHOWN_ELSEWHERE = ("plan_name", "purpose", "author", "actuals_note", "actuals_source", "baseline_name")
_OMITTED_COLUMNS = ("include", "measured_method", "measured_step")
# For each input that has a default, the symbol that must be truthy for that default to be relevant.
_CONDITION_BY_INPUT = {
    **{"given_currency": "priced", "fiscal_year_start": "dated", "gated_mlp": "vocab", "tied_embeddings": "vocab"},
    **dict.fromkeys(("rl_mfu", "rl_layer_time", *RL_SPEED.input_names), "hours_by_rl_speed"),
    **{item.name: "mfu_is_typical" for item in TYPICAL_MFU_SETTINGS.items},
    **{item.name: "goodput_by_cluster" for item in RELIABILITY.items},
}


def _is_non_default_setting(item: Input | Formula, value: object) -> bool:
    return (
        isinstance(item, Input) and item.key.startswith(("rl_speed", "settings", "hardware.")) and value != item.default
    )


def _should_list_item(item: Input | Formula, results: Results) -> bool:
    """Return whether `item` has a value in `results` that is relevant to the plan and not shown elsewhere."""
    value = results[item.name]
    if value is None or is_annotation(item) or item.name in _INPUTS_SHOWN_ELSEWHERE:
        return False
    if "_achieved_" in item.name and not item.name.startswith("default_"):
        return bool(results[f"hours_by_{item.name.rpartition('_')[0]}"])
    if str(value).lower() == TYPICAL and item.name.endswith(("_low", "_high")):
        return not isinstance(results[f"{item.name.rpartition('_')[0]}_base"], str)
    if item.name.startswith("measured_on_"):  # shown on the row of each measured speed
        return False
    if isinstance(item, Input) and item.key.startswith("settings.") and item.name not in _CONDITION_BY_INPUT:
        return bool(value != item.default)
    return (
        item.name not in _CONDITION_BY_INPUT
        or bool(results[_CONDITION_BY_INPUT[item.name]])
        or _is_non_default_setting(item, value)
    )


def _iter_section_annotations(section: Section, results: Results) -> Iterator[str]:
    """Yield the notes and sources of `section`. If it has several notes, each names the input that it annotates."""
    note_indices = [
        index for index, item in enumerate(section.items) if is_annotation(item) and item.name.endswith("note")
    ]
    for index in note_indices:
        annotated_item, note, source = section.items[index - 1 : index + 2]
        if note.name not in _INPUTS_SHOWN_ELSEWHERE:
            qualifier = (
                f" on {annotated_item.label.partition(',')[0].replace('Goodput', 'goodput')}"
                if len(note_indices) > 1
                else ""
            )
            for annotation in format_annotations(results[note.name], results[source.name]):
                yield annotation.replace(":", f"{qualifier}:", 1)


def _describe_device(results: Results) -> tuple[list[Row], list[str]]:
    """Return the table rows and notes that the accelerator catalog adds to the hardware inputs."""
    rows = [build_value_row(results, "device_label", include_note=False)]
    if not results["device_row"]:
        return rows, []
    unit, source = (get_row_at(results[f"device_{name}"], results["device_row"]) for name in ("unit", "source"))
    if unit != "GPU":
        rows.append(Row([Cell("What counts as one GPU", "words"), Cell(format_for_html(unit, units.TEXT), "value")]))
    subject = "the catalog’s figures" if results["custom_peak"] else "the peak"
    return rows, [f"Source of {subject}: {source}"] if source else []


def _build_input_row(results: Results, name: str) -> Row:
    """Return the row for the input `name`, with the reason as a footnote if the input is unused."""
    label, value = build_value_row(results, name, include_note=False).cells
    rule_results = zip(results.model.unused_input_diagnostics.plan_rules, results["unused_holds"], strict=False)
    footnotes = [f"Not used: {rule.reason}." for rule, result in rule_results if result == 1 and name in rule.inputs]
    return Row([label._replace(footnotes=footnotes[:1]), value])


def _build_section_table(section: Section, results: Results) -> DataTable | None:
    """Return the table of values and annotations for `section`, or None if it has nothing to list."""
    inputs = [item for item in section.items if isinstance(item, Input)]
    rows = [
        _build_input_row(results, item.name) for item in section.items if inputs and _should_list_item(item, results)
    ]
    notes = list(_iter_section_annotations(section, results))
    if section is HARDWARE:
        device_rows, device_notes = _describe_device(results)
        rows, notes = rows + device_rows, notes + device_notes
    if section is REFERENCE_HARDWARE and all(results[item.name] in (None, results[item.name[7:]]) for item in inputs):
        return None
    title = "MFU and price were stated for" if section is REFERENCE_HARDWARE else section.title
    return DataTable(title, [], rows, notes) if rows or notes else None


def _build_input_table(results: Results, table_name: str) -> DataTable | None:
    """Return the rows of the input table `table_name` as entered, including disabled rows, or None if it is empty."""
    table, rows = results.model.get_table(table_name), []
    first_input, *other_inputs = [item for item in table.inputs if not is_annotation(item)]
    for row_number, line in enumerate(get_input_rows(results.inputs, table), 1):
        fields = [
            f"{item.label}: {format_with_unit(line[item.name], get_display_unit(item), results)}"
            for item in other_inputs
            if line[item.name] is not None and item.name not in _OMITTED_COLUMNS
        ]
        footnotes = ["Switched off, and not counted."] * (str(line.get("include")).lower() == "no")
        name_cell = Cell(format_for_html(line["name"], units.TEXT) or f"Row {row_number}", "words", footnotes)
        rows.append(
            Row([name_cell, Cell(" · ".join(fields), "words", format_annotations(line["note"], line["source"]))])
        )
    return DataTable(table.title, [Cell(first_input.label, "words"), Cell("As given", "words")], rows) if rows else None


def build_assumptions_section(results: Results) -> ReportSection:
    """Return the section that lists the inputs of `results`, with every note and source."""
    sections = Group("flowing", [_build_section_table(section, results) for section in results.model.sections])
    return ReportSection(
        "assumptions",
        "Assumptions and sources",
        [sections, *(_build_input_table(results, name) for name in ("other_model", "part", "phase", "overhead"))],
    )


def build_glossary_section(results: Results) -> ReportSection:
    """Return the glossary section, without the terms for features that `results` does not use."""
    has_ranges = results["has_ranges"]
    methods = {line["method_name"] for name in LINE_TABLES for line in results.get_rows(name)}
    is_used_by_term = {
        "Typical": results["any_typical"],
        "Stage": results["staged"],
        "SFT, LoRA, DPO": methods & {"sft", "lora", "dpo"},
        "Distillation": "distill" in methods,
        "RL": "rl" in methods,
        "Commitment": results["committed"],
        "Speed achieved": results["hours_by_speed_achieved"],
        "P50, P80": has_ranges,
        "Optimistic, pessimistic": has_ranges,
    }
    rows = [
        Row([Cell(term, "term"), Cell(text, "words")])
        for term, text in GLOSSARY.items()
        if is_used_by_term.get(term, True)
    ]
    return ReportSection("terms", "Terms", [DataTable("", [], rows)])
