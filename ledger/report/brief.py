"""The two-page brief. Long tables show their largest rows here, and all rows in the appendix."""

import textwrap
from collections import Counter

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_percent
from ledger.report import request, risk, schedule
from ledger.report.blocks import Block, DataTable, ReportSection, Text, group_horizontally, group_vertically
from ledger.report.tables import (
    Column,
    Record,
    adjust_percent_precision,
    append_total_row,
    build_table,
    get_declared_columns,
)
from ledger.report.values import format_percent_range, join_with_and, to_float
from ledger.results.comparables import compare_with_published

_MAX_PHASE_ROWS, _MAX_OVERHEAD_ROWS, _MAX_SOURCE_COUNT = 7, 5, 3
_MAX_SOURCE_LENGTH = 160
_SPEED_BASIS_LABELS = {
    "plan MFU": "assumed",
    "own MFU": "assumed",
    "a rough estimate": "roughly estimated",
    "measured speed": "measured",
    "one benchmark": "from one benchmark",
    "benchmark fit": "fitted to benchmarks",
}


def _select_largest_lines(lines: list[Record], max_row_count: int, plural_noun: str) -> list[Record]:
    """Return at most `max_row_count` rows: the largest `lines` by GPU-hours, in order, and one sum of the rest."""
    if len(lines) <= max_row_count:
        return lines
    selected_indices = sorted(range(len(lines)), key=lambda index: -to_float(lines[index]["gpu_hours"]))[
        : max_row_count - 1
    ]
    other_hours = sum(to_float(line["gpu_hours"]) for index, line in enumerate(lines) if index not in selected_indices)
    return [
        *(lines[index] for index in sorted(selected_indices)),
        {"label": f"{len(lines) - len(selected_indices)} more {plural_noun}", "gpu_hours": other_hours},
    ]


def _build_overheads_table(results: Results) -> DataTable | None:
    lines = [{**line, "small": [str(line["basis"]).partition("; owner")[0]]} for line in results.get_rows("overhead")]
    columns = [Column("label", "Line"), *get_declared_columns(results, "overhead", "gpu_hours")]
    return build_table(
        "The work around training", columns, _select_largest_lines([*lines], _MAX_OVERHEAD_ROWS, "lines")
    )


def _describe_speed_basis(phase: Record) -> str:
    return _SPEED_BASIS_LABELS.get(phase["speed_basis"], f"from {phase['speed_basis']}")


def _format_phase_footnotes(phase: Record) -> list[str]:
    runs = f"{format_for_html(phase['jobs'], units.COUNT)} runs in all; " * (to_float(phase["jobs"]) > 1)
    return [f"{runs}{_describe_speed_basis(phase)}"]


def _build_phase_hours_table(results: Results) -> DataTable | None:
    """Return the table of each phase's factors, from which a reviewer can recompute its GPU-hours."""
    phases: list[Record] = [{**phase, "small": _format_phase_footnotes(phase)} for phase in results.get_rows("phase")]
    label_column = Column("label", "Phase, and its speed")
    columns = get_declared_columns(
        results, "phase", length="Sequence length", counted_tokens="Tokens", flops_per_token="× FLOPs a token",
        peak_tflops="÷ Peak (TFLOP/s)", mfu="÷ MFU", goodput="÷ Goodput", gpu_hours="÷ 3,600 = GPU-hours",
    )  # fmt: skip
    total = {"label": "Training", "counted_tokens": results["tokens"], "gpu_hours": results["training_hours"]}
    return build_table(
        "From tokens to GPU-hours",
        [
            adjust_percent_precision(column, phases) if column.key in ("mfu", "goodput") else column
            for column in (label_column, *columns)
        ],
        append_total_row(_select_largest_lines(phases, _MAX_PHASE_ROWS, "phases"), **total),
        "M is a million, B and G a billion, and T a trillion. A FLOP is one multiplication or addition.",
    )


def _build_speed_sources_block(results: Results) -> Block | None:
    """Return text on the basis of the plan's throughput, the nearest published runs and the cited sources."""
    hours_fraction_by_basis: Counter[str] = Counter()
    for phase in results.get_rows("phase"):
        hours_fraction_by_basis.update(
            {_describe_speed_basis(phase): to_float(phase["gpu_hours"]) / (to_float(results["training_hours"]) or 1)}
        )
    shares = [
        f"{basis} for {format_percent(share, 0) if share > 0.005 else 'under 1%'}"
        for basis, share in hours_fraction_by_basis.most_common()
    ]
    sentences = [f"The speed is {join_with_and(shares)} of the training hours."]
    if len(hours_fraction_by_basis) == 1:
        sentences = [f"The speed of every phase is {next(iter(hours_fraction_by_basis))}."]
    if (comparison := compare_with_published(results)) and comparison.nearest:
        mfu_range = format_percent_range(speed.mfu for speed in comparison.nearest)
        sentences.append(
            f"With causal attention and against the 16-bit peak, “{comparison.phase['label']}” "
            f"is at {format_percent(comparison.mfu, 0)} "
            f"MFU. Counted alike, the {len(comparison.nearest)} nearest published runs reached {mfu_range}, "
            f"and {format_percent(comparison.typical_mfu, 0)} is typical."
        )
    # Unless a phase sets its own speed, its source may refer to its token count instead.
    phases_with_speed = [
        row for row in results.get_rows("phase") if row["own_speed"] or row["own_mfu"] or row["step_time"]
    ]
    sources = [("MFU", results["hours_by_mfu"] and results["mfu_source"]), ("Goodput", results["goodput_source"])]
    sources += [("Benchmark", row["source"]) for row in results.get_rows("benchmark")]
    sources += [(row["label"], row["source"]) for row in phases_with_speed]
    citations = [
        f"{label}: {textwrap.shorten(str(text), _MAX_SOURCE_LENGTH)}" for label, text in dict.fromkeys(sources) if text
    ]
    notes = (Text(source, "note") for source in citations[:_MAX_SOURCE_COUNT])
    return group_vertically(Text("Where the speeds come from", "caption"), *map(Text, sentences), *notes)


def build_sections(results: Results) -> list[ReportSection]:
    """Return the sections of the brief: cost breakdown, timeline and confidence."""
    breakdown_blocks = [
        group_horizontally(request.build_breakdown_table(results), _build_overheads_table(results)),
        _build_phase_hours_table(results),
    ]
    timeline_blocks: list[Block] = [Text(schedule.describe_schedule(results)), schedule.build_overview_chart(results)]
    confidence_blocks: list[Block] = [
        Text(risk.describe_confidence(results)),
        group_horizontally(risk.build_outcomes_table(results), _build_speed_sources_block(results)),
    ]
    return [
        ReportSection("ladder", "From training to the request", breakdown_blocks),
        ReportSection("timeline", "When", timeline_blocks),
        ReportSection("confidence", "How sure it is", confidence_blocks),
    ]
