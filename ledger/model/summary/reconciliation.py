"""Checks that every listing and period table sums to the request."""

from ledger.compiler import DiagnosticRule, Formula, ModelModule, Section, build_text_formula
from ledger.expressions.units import PERCENT


def _build_max_relative_error(expected_total: str, *sum_arguments: str) -> str:
    """Return the formula for the largest relative difference of any SUM(`sum_arguments`) from `expected_total`."""
    return (
        f"ROUND(MAX({','.join(f'ABS(SUM({arguments})-{expected_total})' for arguments in sum_arguments)})"
        f"/MAX(1E-9,{expected_total}),9)"
    )


def _build_mismatch_message(quantity_label: str) -> str:
    return build_text_formula(
        f"The lines, months, quarters and years do not all add up to the request's {quantity_label}. "
        "Look for a highlighted cell whose formula was overwritten."
    )


def _list_period_columns(column: str) -> list[str]:
    """Return the defined names of `column` in the monthly, quarterly and yearly tables."""
    return [f"{period}_{column}" for period in ("month", "quarter", "year")]


_LINE_HOURS_NAMES = "phase_gpu_hours,overhead_gpu_hours,contingency_hours"
RECONCILIATION = Section(
    "Reconciliation",
    [
        Formula(
            "hours_gap",
            "Largest gap to the request's hours",
            _build_max_relative_error(
                "request_hours",
                _LINE_HOURS_NAMES,
                "all_entries_hours",
                "request_amount*hours_per_unit",
                *_list_period_columns("gpu_hours"),
            ),
            PERCENT,
        ),
        Formula(
            "cost_gap",
            "Largest gap to its cost",
            _build_max_relative_error("request_cost", "all_entries_cost", *_list_period_columns("cost")),
            PERCENT,
            condition="priced",
        ),
    ],
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "Phases, ledger, months, quarters and years agree",
        failure_condition="hours_gap>1E-6",
        message=_build_mismatch_message("GPU-hours"),
        code="hours_unreconciled",
    ),
    DiagnosticRule(
        "Their costs agree too",
        failure_condition="cost_gap>1E-6",
        message=_build_mismatch_message("cost"),
        code="costs_unreconciled",
        condition="priced",
    ),
]

MODULE = ModelModule([RECONCILIATION], DIAGNOSTIC_RULES)
