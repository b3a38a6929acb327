"""The status, the banner and the headline text of the summary."""

from ledger.compiler import ALWAYS, ConditionalText, Formula, ModelModule, Section, build_text_formula
from ledger.expressions.units import COUNT, GPU_HOURS, MONEY

_UNITS_TEXT = "[request_units:about] [allocation_unit]"
_HOURS_TEXT = "[request_hours:about] GPU-hours"
_HOURS_RANGE = "[optimistic_hours:about] to [pessimistic_hours:about]"
_UNITS_RANGE = "[optimistic_units:about] to [pessimistic_units:about]"
_FIRST_PROBLEM = "INDEX(check_message,MATCH(MAX(check_severity),check_severity,0))"

_UNUSED_INPUT_TEXT = ConditionalText("any_unused", " An input is not used: see the Checks sheet.")
_STATUS_DETAIL = build_text_formula(
    ConditionalText(
        f"ISERROR({_FIRST_PROBLEM})",
        "A formula gives an error: see the Checks sheet.",
        ConditionalText('status="OK"', "Every check passes.", f"[{_FIRST_PROBLEM}]"),
    ),
    ConditionalText('AND(status="WARNINGS",warning_count>1)', " ([warning_count-1:whole] more on the Checks sheet.)"),
    _UNUSED_INPUT_TEXT,
)
_BANNER = build_text_formula(
    ConditionalText(
        'status="CHECK INPUTS"',
        "CHECK INPUTS. [status_detail]",
        [
            "Request: [request_amount:whole] [hours_unit]",
            ConditionalText("priced", ", [currency] [request_cost:whole]"),
            ". Status: [status].",
            _UNUSED_INPUT_TEXT,
        ],
    )
)
_REQUEST_SENTENCE = build_text_formula(
    "We request about ",
    ConditionalText("allocated", f"{_UNITS_TEXT} ({_HOURS_TEXT})", _HOURS_TEXT),
    " on [gpus:whole] × [device_label]",
    ConditionalText("priced", ", costing about [request_cost:money]"),
    ConditionalText("dated", ", from [start:date] to [request_end_date:date].", ", over [request_days:about] days."),
)
_REQUEST_VALUE = build_text_formula(
    ConditionalText("priced", "[request_cost:money]", ConditionalText("allocated", _UNITS_TEXT, _HOURS_TEXT))
)
_REQUEST_DETAIL = build_text_formula(
    ConditionalText("OR(priced,allocated)", f"{_HOURS_TEXT}, with ", "With "),
    "[contingency_hours/subtotal_hours:percent] contingency.",
    ConditionalText("has_ranges", " Enough in [request_confidence:percent] of MFU and goodput outcomes."),
)
_RANGE_VALUE = ConditionalText(
    "priced",
    "[optimistic_cost:money] to [pessimistic_cost:about]",
    ConditionalText("allocated", _UNITS_RANGE, _HOURS_RANGE),
)
_RANGE_DETAIL = build_text_formula(
    ConditionalText(
        "has_ranges",
        [
            ConditionalText(
                "priced",
                f"{_HOURS_RANGE} GPU-hours",
                ConditionalText("allocated", "In [allocation_unit]", "In GPU-hours"),
            ),
            ", with MFU and goodput both high or both low. No contingency.",
        ],
        "Give MFU and goodput a low and a high value.",
    )
)
_END_VALUE = build_text_formula(ConditionalText("dated", "[request_end_date:date]", "After [request_days:about] days"))
_END_DETAIL = build_text_formula(
    ConditionalText(
        "request_days>subtotal_days",
        [
            ConditionalText("dated", "[end_date:date]", "After [subtotal_days:about] days"),
            " if no contingency is used.",
        ],
        "Contingency adds no time.",
    )
)
_LARGEST_DRIVER_NAME = "INDEX(driver_name,largest_driver)"
_RISK_VALUE = build_text_formula(
    ConditionalText(
        "has_ranges",
        ConditionalText(
            f"EXACT(MID({_LARGEST_DRIVER_NAME},2,1),LOWER(MID({_LARGEST_DRIVER_NAME},2,1)))",
            f"Low [LOWER({_LARGEST_DRIVER_NAME})]",
            f"Low [{_LARGEST_DRIVER_NAME}]",
        ),
        "Not measured",
    )
)
_RISK_DETAIL = build_text_formula(
    ConditionalText(
        "has_ranges",
        [
            ConditionalText(
                'INDEX(driver_name,largest_driver)="Own speeds"',
                "With each at the low end of its range",
                "At the low end of [INDEX(driver_tried,largest_driver)]",
            ),
            ", the request would be ",
            ConditionalText(
                "priced",
                "[risk_request_cost:money], for [risk_request_hours:about] GPU-hours.",
                ConditionalText(
                    "allocated",
                    "[risk_request_units:about] [allocation_unit].",
                    "[risk_request_hours:about] GPU-hours.",
                ),
            ),
        ],
        "The plan has no ranges to measure it by.",
    )
)
_FORECAST_SENTENCE = build_text_formula(
    "With [progress:percent1] of the tokens ",
    ConditionalText("followed_tokens<0.99*tokens", "of [followed_name] "),
    "done, the plan is forecast to take about [amount_at_completion:about] ",
    ConditionalText("priced", "[hours_unit], cost about [cost_at_completion:money]", "[hours_unit]"),
    ConditionalText("forecast_dated", " and end on [forecast_end_date:date]. ", " and end in [days_left:about] days. "),
    ConditionalText(
        "shortfall=0",
        ConditionalText(
            "N(overspend)>0",
            "The hours suffice, but the money falls short by [overspend:money].",
            ConditionalText(
                "OR(months_over_hours,months_over_cost)",
                "But the actual months have overspent by more than the contingency.",
                [
                    "The request suffices, with [amount_left:about] [hours_unit] of contingency left",
                    ConditionalText("has_slowed", ", but only if the job regains its speed.", "."),
                ],
            ),
        ),
        "The request falls short by [amount_short:about] [hours_unit].",
    ),
)
_GPU_HOURS_BY_AMOUNT_NAME = {
    "amount_at_completion": "hours_at_completion",
    "amount_left": "contingency_left",
    "amount_short": "shortfall",
}
_BYLINE = build_text_formula(
    "[purpose]",
    ConditionalText('AND(COUNTA(purpose,author)=2,RIGHT(purpose,1)<>".")', "."),
    ConditionalText("ISTEXT(author)", " Requested by [author]."),
)

STATUS = Section(
    "Status",
    [
        Formula("status", "Status", 'CHOOSE(MAX(check_severity)+1,"OK","WARNINGS","CHECK INPUTS")'),
        Formula("warning_count", "Warnings", "COUNTIF(check_severity,1)", COUNT),
        Formula("status_detail", "Detail", _STATUS_DETAIL),
        Formula("banner", "Banner on every sheet", _BANNER),
    ],
    condition=ALWAYS,
)

HEADLINES = Section(
    "Headlines",
    [
        Formula("title", "Title", 'IF(ISTEXT(plan_name),plan_name,"Compute request")', condition=ALWAYS),
        Formula("byline", "Purpose and author", f"TRIM({_BYLINE})", condition="inputs_ok"),
        Formula("request_sentence", "The request", _REQUEST_SENTENCE, is_headline=True),
        Formula("request_figure", "Request", _REQUEST_VALUE, is_headline=True),
        Formula("request_detail", "In detail", _REQUEST_DETAIL),
        Formula(
            "range_figure",
            "Range",
            build_text_formula(ConditionalText("has_ranges", _RANGE_VALUE, "None given")),
            is_headline=True,
        ),
        Formula("range_detail", "In detail", _RANGE_DETAIL),
        Formula("end_figure", "Ends", _END_VALUE, is_headline=True),
        Formula("end_detail", "In detail", _END_DETAIL),
        Formula("largest_driver", "Row of the largest risk", "MATCH(MAX(driver_risk),driver_risk,0)", COUNT),
        Formula("risk_request_hours", "The request then", "INDEX(driver_worst_request,largest_driver)", GPU_HOURS),
        Formula(
            "risk_request_units",
            "In the centre's unit",
            "risk_request_hours/gpu_hours_per_unit",
            COUNT,
            condition="allocated",
        ),
        Formula("risk_request_cost", "Its cost", "INDEX(driver_worst_bill,largest_driver)", MONEY),
        Formula("risk_figure", "Largest risk", _RISK_VALUE, is_headline=True),
        Formula("risk_detail", "In detail", _RISK_DETAIL),
        *(
            Formula(name, name.replace("_", " ").capitalize(), f"{hours}/hours_per_unit", COUNT, condition="tracking")
            for name, hours in _GPU_HOURS_BY_AMOUNT_NAME.items()
        ),
        Formula("forecast_sentence", "The forecast", _FORECAST_SENTENCE, condition="tracking"),
    ],
)

MODULE = ModelModule([STATUS, HEADLINES])
