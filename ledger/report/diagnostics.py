"""The status notice on the first screen, and the report sections for warnings and notes."""

from ledger.compiler import DiagnosticRule
from ledger.evaluation.results import Results
from ledger.model.cost import overspend
from ledger.model.forecast import diagnostics
from ledger.report.blocks import Notice, ReportSection, Text

_FIRST_SCREEN_WARNING_COUNT = 3
_FORECAST_RULE_LABELS = {check.label for check in (*overspend.DIAGNOSTIC_RULES, *diagnostics.DIAGNOSTIC_RULES)}


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def get_warning_messages(results: Results) -> list[str]:
    """Return the message of each warning in `results`, in order."""
    return [diagnostic.message for diagnostic in results.diagnostics if diagnostic.level == "warning"]


def _count_passed_checks(results: Results) -> int:
    """Return the number of passed checks. Error-level checks are excluded: a plan that fails one has no report."""
    counted_labels = {
        check.label
        for check in results.model.diagnostic_rules
        if isinstance(check, DiagnosticRule) and check.level != "Error"
    }
    return sum(check["result"] == "OK" and check["label"] in counted_labels for check in results.get_rows("check"))


def build_status(results: Results) -> tuple[Notice, list[ReportSection]]:
    """Return the status notice, and zero or one section for the warnings that do not fit in it.

    Warnings about overwritten cells, which are first in `results.diagnostics`, and about a running job take priority.
    """
    warnings = get_warning_messages(results)
    if not warnings:
        return Notice("ok", f"Status: OK. All {_count_passed_checks(results)} checks pass.", []), []
    title = f"Status: {_format_count(len(warnings), 'warning')}."
    if results.manual_edits.overwritten_addresses:
        title += (
            f" {_format_count(len(results.manual_edits.overwritten_addresses), 'formula')} overwritten in the workbook."
        )
    forecast_messages = [
        check["message"] for check in results.get_rows("check") if check["label"] in _FORECAST_RULE_LABELS
    ]
    priority_warnings = [
        warning
        for index, warning in enumerate(warnings)
        if index < len(results.manual_edits.overwritten_addresses) or warning in forecast_messages
    ]
    shown_warnings = list(dict.fromkeys(priority_warnings + warnings))[
        : max(_FIRST_SCREEN_WARNING_COUNT, len(priority_warnings))
    ]
    remaining_warnings = [warning for warning in warnings if warning not in shown_warnings]
    footer = (
        f"{len(remaining_warnings):,} more, under “More warnings”. " * bool(remaining_warnings)
        + f"{_count_passed_checks(results)} other checks pass."
    )
    overflow_sections = [
        ReportSection("warnings", "More warnings", [Text(warning) for warning in remaining_warnings])
    ] * bool(remaining_warnings)
    return Notice("warning", title, [*shown_warnings, footer]), overflow_sections


def build_notes_section(results: Results) -> ReportSection | None:
    """Return the section of diagnostics that are not warnings, or None if there are none."""
    notes = [Text(diagnostic.message) for diagnostic in results.diagnostics if diagnostic.level != "warning"]
    return ReportSection("notes", "Notes from the checks", notes) if notes else None
