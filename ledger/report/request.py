"""The request's headline blocks, and the cost breakdown from training to the total request."""

from itertools import zip_longest

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import (
    format_approximate,
    format_compact,
    format_for_html,
    format_percent,
    is_number,
)
from ledger.model.lines.methods import METHOD_TITLES
from ledger.model.summary.cost_breakdown import TOTAL_LABELS
from ledger.report import charts
from ledger.report.blocks import Block, DataTable, ReportSection, Text, Tile, Tiles, group_horizontally
from ledger.report.tables import Column, Record, build_table, get_declared_columns
from ledger.report.values import format_percent_range, get_unit_label, join_with_and, to_float

_ROW_STYLES = dict(zip(TOTAL_LABELS, ("subtotal", "total"), strict=True))
_BAR_STYLES = {"Training": "main", "Contingency": "reserve", **dict.fromkeys(TOTAL_LABELS, "total")}


def _describe_workload(results: Results) -> str:
    """Return a sentence on the plan's models, methods and token count."""

    def format_symbol(name: str) -> str:
        return format_compact(to_float(results[name]))

    active_text = f" ({format_symbol('active_parameters')} active)" if results["has_experts"] else ""
    if not any(results["phase_subject"]):
        return (
            f"The plan trains a model of {format_symbol('parameters')} parameters{active_text} "
            f"on {format_symbol('tokens')} tokens."
        )
    phases = results.get_rows("phase")
    model_positions = {phase["model_row"] for phase in phases}
    sizes = sorted(
        to_float(model["parameters"]) for model in results.get_rows("by_model") if model["position"] in model_positions
    )
    models = "a model" if len(sizes) == 1 else f"{len(sizes)} models"
    used_methods = {phase["method_name"] for phase in phases}
    methods = [
        title if title.isupper() or name == "lora" else title.lower()
        for name, title in METHOD_TITLES.items()
        if name in used_methods
    ]
    return (
        f"The plan has {join_with_and(methods)} for {models} "
        f"of {join_with_and([*map(format_compact, sizes)])} parameters, "
        f"on {format_symbol('tokens')} tokens in all."
    )


def _describe_assumptions(results: Results) -> str:
    """Return the workload sentence, followed by one on the assumed MFU and goodput."""
    mfu, goodput = (
        format_percent_range(phase[name] for phase in results.get_rows("phase")) for name in ("training_mfu", "goodput")
    )
    if mfu:
        peak = f"the share of the hardware’s {results['precision']} peak put to use"
        mfu += f" MFU ({peak}; attention count: {results['convention']}) and "
    subject = "Its phases assume" if results["phase_count"] > 1 else "It assumes"
    return (
        f"{_describe_workload(results)} {subject} {mfu}{goodput} goodput "
        "(the share of reserved time that makes progress)."
    )


def _describe_headroom(results: Results) -> str:
    """Return sentences on the limits that the request meets. An exceeded limit has a warning instead."""
    text = ""
    if results["has_limit"] and to_float(results["headroom_fact"]) >= 0:
        limit, unit = ("budget", results["currency"]) if results["budget_binds"] else ("cap", results["hours_unit"])
        amount = (
            f"{unit} {format_approximate(results['limit_fact'])}"
            if limit == "budget"
            else f"{format_approximate(results['limit_fact'])} {unit}"
        )
        headroom_fraction = to_float(results["headroom_fact"]) / (to_float(results["limit_fact"]) or 1)
        text += f" It leaves {format_percent(headroom_fraction)} of the {limit} of {amount}."
    if results["has_deadline"] and to_float(results["request_end_date"]) <= to_float(results["deadline"]):
        text += f" It meets the deadline of {format_for_html(results['deadline'], units.DATE)}."
    return text


def build_headlines(results: Results) -> list[Block]:
    """Return the opening blocks of a request: lead sentence, tiles and main assumptions."""
    tiles = [
        Tile(results.model[f"{name}_figure"].item.label, results[f"{name}_figure"], results[f"{name}_detail"])
        for name in ("request", "range", "end", "risk")
    ]
    basis = f"{_describe_assumptions(results)} {results['typical_sentence'] or ''}".strip()
    return [Text(results["request_sentence"], "lead"), Tiles(tiles), Text(basis + _describe_headroom(results))]


def _build_line_records(results: Results) -> list[Record]:
    """Return records for the lines with GPU-hours, the contingency, the cost-only lines and the total."""
    entries: list[Record] = [{**entry, "small": [entry["basis"]]} for entry in results.get_rows("entry")[:-1]]
    stages = [line["stage"] for line in results.get_rows("schedule")]
    entries = [{**entry, "stage": stage} for entry, stage in zip_longest(entries, stages[: len(entries)])]
    return [*entries, {**results.get_rows("rung")[-1], "name": "Request", "style": "total"}]


def _get_breakdown_columns(results: Results, table_name: str, *leading_names: str) -> list[Column]:
    """Return the columns `leading_names` of `table_name`, followed by its share and cost columns."""
    return get_declared_columns(results, table_name, *leading_names, share="Share of hours") + get_declared_columns(
        results, table_name, "cost"
    )


def _build_owners_table(results: Results) -> Block | None:
    rows: list[Record] = [*results.get_rows("owner")]
    columns = get_declared_columns(
        results, "owner", name="Owner", gpu_hours="GPU-hours", cost=f"Cost ({results['currency']})"
    )
    return build_table("By owner", columns, [*rows[:-1], *({**total, "style": "total"} for total in rows[-1:])])


def _build_breakdown_records(results: Results) -> list[Record]:
    return [{**row, "style": _ROW_STYLES.get(row["label"], "")} for row in results.get_rows("rung") if row["shown"]]


def build_breakdown_table(results: Results) -> DataTable | None:
    """Return the cost breakdown table, from training to the total request."""
    contingency_note = f"Contingency is sized {results['contingency_basis']}."
    return build_table(
        "The request",
        _get_breakdown_columns(results, "rung", "label", "gpu_hours", "units"),
        _build_breakdown_records(results),
        contingency_note,
    )


def build_lines_section(results: Results) -> ReportSection:
    """Return the section with every line item, a waterfall chart and the totals by owner."""
    amount, unit = ("cost", get_unit_label(units.MONEY, results)) if results["priced"] else ("gpu_hours", "GPU-hours")
    steps = [
        (format_for_html(row["label"], units.TEXT), row[amount], _BAR_STYLES.get(row["label"], "side"))
        for row in _build_breakdown_records(results)
        if is_number(row[amount])
    ]
    name_column, *amount_columns = _get_breakdown_columns(results, "entry", "name", "gpu_hours")
    table = build_table(
        "Line by line, in running order",
        [name_column, Column("stage", "Stage"), *amount_columns],
        _build_line_records(results),
        "Rounded lines may not add up to the last digit.",
    )
    has_distinct_amounts = len({round(amount, 6) for _, amount, _ in steps if amount}) > 1
    chart = charts.build_waterfall_chart(f"How it adds up, in {unit}", steps) if has_distinct_amounts else None
    return ReportSection("lines", "Every line", [table, group_horizontally(chart, _build_owners_table(results))])
