"""Assembly of the plan and comparison pages, and the order of their sections."""

from ledger.evaluation.results import Results
from ledger.report import (
    assumptions,
    brief,
    cases,
    diagnostics,
    evidence,
    limits,
    method,
    request,
    risk,
    runs,
    scaling,
    schedule,
    spend,
)
from ledger.report.blocks import ReportSection, Text
from ledger.report.html import render_page
lazy from ledger.analysis.comparison import Bridge
lazy from ledger.report import bridge, forecast


def _build_appendix_sections(results: Results) -> list[ReportSection | None]:
    return [
        request.build_lines_section(results),
        cases.build_baseline_section(results),
        cases.build_cases_section(results),
        risk.build_sensitivity_section(results),
        evidence.build_evidence_section(results),
        schedule.build_schedule_section(results),
        spend.build_spend_section(results),
        limits.build_limits_section(results),
        runs.build_training_section(results),
        scaling.build_chinchilla_section(results),
        diagnostics.build_notes_section(results),
        assumptions.build_assumptions_section(results),
        method.build_method_section(results),
        assumptions.build_glossary_section(results),
    ]


def render_plan_page(results: Results, is_brief: bool = False) -> str:
    """Return the HTML report for `results`, without the appendix if `is_brief`.

    If the plan has a forecast, that comes first, and the request moves to the start of the appendix.
    """
    document_type, opening_blocks, main_sections, deferred_sections = (
        "Compute request",
        request.build_headlines(results),
        brief.build_sections(results),
        [],
    )
    if results["tracking"]:
        deferred_sections = [ReportSection("planned", "The request as planned", opening_blocks), *main_sections]
        document_type, opening_blocks, main_sections = (
            "Compute forecast",
            forecast.build_headlines(results),
            [forecast.build_forecast_section(results)],
        )
    if actuals_text := spend.describe_actuals(results):
        opening_blocks = [*opening_blocks, Text(actuals_text)]
    status, warning_sections = diagnostics.build_status(results)
    appendix = [] if is_brief else [*deferred_sections, *filter(None, _build_appendix_sections(results))]
    return render_page(
        document_type,
        results["title"],
        results["byline"],
        [*opening_blocks, status],
        [*main_sections, *warning_sections],
        appendix,
    )


def render_comparison_page(comparison: Bridge, old_filename: str, new_filename: str) -> str:
    """Return the HTML report for `comparison`. `old_filename` and `new_filename` appear in the byline."""
    return render_page(
        "Change in a compute request",
        comparison.new["title"],
        bridge.format_byline(comparison, old_filename, new_filename),
        bridge.build_headlines(comparison),
        bridge.build_sections(comparison),
    )
