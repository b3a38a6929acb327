"""Diagnostics for monthly actuals that exceed the request, the budget or the cap."""

from ledger.compiler import DiagnosticRule, Formula, ModelModule, Section, build_text_formula
from ledger.expressions.units import GPU_HOURS, MONEY, YES_NO

_OUTLOOK_HOURS = "IF(priced,SUM(month_hours_outlook),SUM(month_outlook))*hours_per_unit"

ACTUALS_OUTLOOK = Section(
    "What the actual months imply",
    [
        Formula("has_months", "There are actual months", "COUNT(invoice_month)>0", YES_NO, fallback="FALSE"),
        Formula("months_hours", "Outlook, in hours", _OUTLOOK_HOURS, GPU_HOURS, condition="has_months"),
        Formula("months_cost", "Outlook, in money", "SUM(month_outlook)", MONEY, condition="AND(has_months,priced)"),
        Formula(
            "months_over_hours",
            "They take more hours than the request has",
            "OR(SUM(invoice_gpu_hours)>request_hours,ROUND(months_hours-request_hours-contingency_hours,4)>0)",
            YES_NO,
            condition="has_months",
            fallback="FALSE",
        ),
        Formula(
            "months_over_cost",
            "They take more money than the request has",
            "OR(SUM(invoice_cost)>request_cost,ROUND(months_cost-2*request_cost+subtotal_cost,2)>0)",
            YES_NO,
            condition="AND(has_months,priced)",
            fallback="FALSE",
        ),
    ],
)

_OVERSPEND_MESSAGE = "The overspend is more than the contingency. "
_OUTLOOK_PREFIX = "With the actual months, and the others as requested, "
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The actual months are within the money requested",
        failure_condition="months_over_cost",
        message=build_text_formula(
            _OVERSPEND_MESSAGE, _OUTLOOK_PREFIX, "the bill is [months_cost:money], against [request_cost:money]."
        ),
        code="actuals_over_requested_cost",
        condition="AND(has_months,priced)",
    ),
    DiagnosticRule(
        "The actual months are within the hours requested",
        failure_condition="months_over_hours",
        message=build_text_formula(
            _OVERSPEND_MESSAGE,
            _OUTLOOK_PREFIX,
            "the plan takes [months_hours:about] GPU-hours, against [request_hours:about].",
        ),
        code="actuals_over_requested_hours",
        condition="AND(has_months,NOT(months_over_cost))",  # report an overspend only once
    ),
    DiagnosticRule(
        "The outlook is within the budget",
        failure_condition="months_cost>MAX(budget,request_cost+0.01)",
        message=build_text_formula(_OUTLOOK_PREFIX, "the bill is [months_cost:money], over the budget."),
        code="actuals_over_budget",
        condition="AND(has_months,has_budget)",
    ),
    DiagnosticRule(
        "The outlook is within the cap",
        failure_condition="months_hours>MAX(cap_hours,request_hours+0.01)",
        message=build_text_formula(_OUTLOOK_PREFIX, "the plan takes [months_hours:about] GPU-hours, over the cap."),
        code="actuals_over_cap",
        condition="AND(has_months,has_cap)",
    ),
    DiagnosticRule(
        "The actual months are whole",
        failure_condition="COUNT(invoice_until)>0",
        message=build_text_formula(
            "A month is counted only up to [MAX(invoice_until):date]. If its work goes on, its variance shows a saving "
            "that is not one, and the outlook is too low. If not, clear that date."
        ),
        code="partial_actual_month",
        condition="has_months",
    ),
    DiagnosticRule(
        "The actual months are the plan's",
        failure_condition="MIN(invoice_first_date)<EOMONTH(start,-3)",
        message=build_text_formula(
            "The actual months go back to [MIN(invoice_first_date):date], long before the start. They count."
        ),
        code="actuals_before_start",
        level="Note",
        condition="has_months",
    ),
]

MODULE = ModelModule([ACTUALS_OUTLOOK], DIAGNOSTIC_RULES)
