"""Report section that compares the plan's MFU and goodput with published runs."""

import math

from ledger.catalog.speeds import SPEED_KIND_LABELS, PublishedSpeed, RunConfiguration, load_published_speeds
from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_compact, format_for_html, format_percent, format_significant
from ledger.report import charts
from ledger.report.axes import Axis, build_numeric_axis
from ledger.report.blocks import Block, Chart, DataTable, ReportSection, Text, group_horizontally, group_vertically
from ledger.report.tables import Column, build_table, build_value_table
from ledger.report.values import format_percent_range
from ledger.results.comparables import PublishedComparison, compare_with_published, serialize_published_speed

_COLUMNS = [
    Column("model", "Model and source"),
    Column("on", "On"),
    Column("sequence_length", "Length", units.LENGTH),
    Column("tokens_per_gpu_second", "Tokens/s/GPU", units.SPEED),
    Column("mfu", "MFU", units.PERCENT),
    Column("kind", "Kind"),
]


def _format_hardware(gpus: float | None, accelerator: str, precision: str) -> str:
    return f"{f'{gpus:,.0f} × ' if gpus else ''}{accelerator}, {precision}"


def _format_source_footnotes(speed: PublishedSpeed) -> list[str]:
    qualifiers = ["second hand"] * speed.second_hand + ["from its total hours"] * speed.from_hours
    return [f"{', '.join([speed.publisher, str(speed.year), *qualifiers])}: {speed.source}"]


def _build_published_speeds_table(results: Results, comparison: PublishedComparison) -> DataTable | None:
    """Return the table of the plan's phase and the nearest published measurements in `comparison`."""
    published_records = [
        serialize_published_speed(speed)
        | {"on": _format_hardware(speed.run.gpus, speed.run.accelerator, speed.run.precision)}
        | {"kind": SPEED_KIND_LABELS[speed.kind], "small": _format_source_footnotes(speed)}
        for speed in comparison.nearest
    ]
    plan_record = {
        "model": f"This plan: {comparison.phase['label']}",
        "on": _format_hardware(
            comparison.run.gpus,
            format_for_html(results["accelerator"] or results["device_label"], units.TEXT),
            comparison.run.precision,
        ),
        "sequence_length": comparison.run.sequence_length,
        "tokens_per_gpu_second": comparison.phase["speed"],
        "mfu": comparison.mfu,
        "kind": comparison.phase["speed_kind"].capitalize(),
        "style": "marked",
    }
    note = (
        "Every MFU here counts attention causally, and is a share of the dense 16-bit peak. "
        "Vendors’ benchmarks reach a median 1.3 times the typical MFU."
    )
    return build_table(
        "The nearest published measurements of pre-training", _COLUMNS, [plan_record, *published_records], note
    )


def _describe_run_category(run: RunConfiguration) -> str:
    """Return the category of `run`: dense or expert model, and 16-bit or lower precision."""
    bits = "FP8 or FP4" if run.precision in ("fp8", "fp4") else "16 bits"
    return f"{'expert' if run.has_experts else 'dense'} models, in {bits}"


def _build_mfu_scatter_chart(results: Results, comparison: PublishedComparison) -> Chart:
    """Return a chart of MFU against log active parameters, for the plan and published runs of its category."""
    similar_speeds = [
        speed
        for speed in load_published_speeds()
        if _describe_run_category(speed.run) == _describe_run_category(comparison.run)
    ]
    log_sizes = [
        math.log10(run.active_parameters) for run in (comparison.run, *(speed.run for speed in similar_speeds))
    ]
    min_exponent, max_exponent = math.floor(min(log_sizes)), math.ceil(max(log_sizes))
    low, high = (comparison.typical_mfu * results[f"mfu_of_typical_{bound}"] for bound in ("low", "high"))
    y_axis = build_numeric_axis([0, high, comparison.mfu, *(speed.mfu for speed in similar_speeds)], is_percent=True)
    plot = charts.Plot(
        Axis(
            min_exponent,
            max_exponent,
            [(exponent, format_compact(10.0**exponent)) for exponent in range(min_exponent, max_exponent + 1)],
        ),
        y_axis,
    )
    plot.add_band((min_exponent, low), (max_exponent, high))
    points = {
        speed: (round(log_size, 2), round(speed.mfu, 2))
        for speed, log_size in zip(similar_speeds, log_sizes[1:], strict=True)
    }
    for style, speeds in (("faint", similar_speeds), ("main", comparison.nearest)):
        for point in dict.fromkeys(points[speed] for speed in speeds if speed in points):
            plot.add_point(point, style)
    plot.add_point((log_sizes[0], comparison.mfu), "reserve", f"This plan, {format_percent(comparison.mfu, 0)}")
    title = f"MFU of {len(similar_speeds)} published runs of {_describe_run_category(comparison.run)}"
    alt_text = (
        f"{title}. This plan has {format_percent(comparison.mfu, 0)}. "
        f"{format_percent(low, 0)} to {format_percent(high, 0)} is typical."
    )
    legend = [("main", "The nearest"), ("faint", "Others"), ("band", "Typical range")]
    return plot.build_chart(title, alt_text, "Active parameters", legend)


def _build_goodput_block(results: Results) -> Block | None:
    """Return the reliability ceiling table, with a note that compares it with the assumed goodput."""
    goodput_range = format_percent_range(phase["goodput"] for phase in results.get_rows("phase"))
    note = (
        f"For a job on all {results['gpus']:,.0f} GPUs, "
        f"at {format_significant(results['failures_per_million_gpu_hours'])} "
        f"failures in a million GPU-hours. The phases take {goodput_range} goodput. "
        "Six finished runs kept 56 to 100% of their own ceilings."
    )
    names = ("hours_between_failures", "checkpoint_minutes", "failure_ceiling")
    return group_vertically(build_value_table(results, "What failures leave", names), Text(note, "note"))


def build_evidence_section(results: Results) -> ReportSection:
    """Return the evidence section. It covers only goodput if no phase is comparable with published runs."""
    title, comparison = "The speed and goodput, against published runs", compare_with_published(results)
    if not comparison:
        return ReportSection("evidence", title, [_build_goodput_block(results)])
    return ReportSection(
        "evidence",
        title,
        [
            _build_published_speeds_table(results, comparison),
            group_horizontally(_build_mfu_scatter_chart(results, comparison), _build_goodput_block(results)),
        ],
    )
