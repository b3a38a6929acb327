"""Inputs ranked by the request's sensitivity to them, and the optimistic and pessimistic totals."""

from collections.abc import Sequence

from ledger.compiler import (
    POSITION,
    ConditionalText,
    Formula,
    LabelColumn,
    ModelModule,
    Section,
    Table,
    build_conditional_label,
    build_text_formula,
)
from ledger.expressions.units import COUNT, GPU_HOURS, MONEY, NUMBER
from ledger.model.lines.line_items import join_line_columns
from ledger.model.what_ifs.variants import OPTIMISTIC, PESSIMISTIC, SENSITIVITIES, WhatIf, lookup_variant_total

_EXTREME_VARIANTS = {"optimistic": OPTIMISTIC, "pessimistic": PESSIMISTIC}

_TYPICAL_RANGE_TEXT = build_text_formula(
    "[mfu_of_typical_base*mfu_down:percent] to [mfu_of_typical_base*mfu_up:percent] of typical"
)
_STEP_TEXT = build_text_formula("what if ±[what_if:percent]")


def _build_range_text(name: str) -> str:
    return build_text_formula(
        ConditionalText(f"ISNUMBER({name}_floor)", f"[{name}_floor:percent1] to [{name}_ceiling:percent1]")
    )


# The inputs that have an uncertainty range. The others vary by a hypothetical step.
_RANGE_TEXTS = {
    "MFU": f"IF(ISTEXT(mfu_base),{_TYPICAL_RANGE_TEXT},{_build_range_text('mfu')})",
    "Goodput": _build_range_text("goodput"),
    "Speed achieved": _build_range_text("speed_achieved"),
    "Own speeds": build_text_formula("each over its range"),
    "RL speed": _build_range_text("rl_speed"),
    "Goodput achieved": _build_range_text("goodput_achieved"),
}
_VARIATION_TEXTS = {
    **_RANGE_TEXTS,
    "Price": build_text_formula(ConditionalText("committed", "both rates", "what if"), " ±[what_if:percent]"),
}
_TORNADO_BAR_COUNT = 4
_BEST_VARIANTS, _WORST_VARIANTS = zip(*SENSITIVITIES.values(), strict=True)


def _build_variant_totals(variants: Sequence[WhatIf], column: str, plan_total: str) -> tuple[str, ...]:
    """Return the formula for the total in `column` of each of `variants`.

    A variant of the line-specific ranges gives `plan_total` if any base is outside its range: that range would shift
    with the base, which the grid cannot represent per line.
    """
    return tuple(
        f"IF(SUM({join_line_columns('widened')})>0,{plan_total},{lookup_variant_total(variant, column)})"
        if variant.varied_range == "own_range"
        else lookup_variant_total(variant, column)
        for variant in variants
    )


def _lookup_ranked_column(column: str) -> str:
    return f"INDEX(driver_{column},MATCH(@position,driver_rank,0))"


_SIGNED_HOURS = GPU_HOURS._replace(number_format="+#,##0;-#,##0;0")


_SIGNED_MONEY = MONEY._replace(number_format=_SIGNED_HOURS.number_format)

EXTREME_TOTALS = Section(
    "The corners in money and in the centre's unit",
    [
        *(
            Formula(f"{name}_cost", variant.label, lookup_variant_total(variant, "cost"), MONEY)
            for name, variant in _EXTREME_VARIANTS.items()
        ),
        *(
            Formula(
                f"{case}_units", case.capitalize(), f"{case}_hours/gpu_hours_per_unit", NUMBER, condition="allocated"
            )
            for case in _EXTREME_VARIANTS
        ),
    ],
)

DRIVERS = Table(
    "driver",
    "Swing of each input",
    [
        LabelColumn("name", "Input", tuple(SENSITIVITIES)),
        POSITION,
        Formula(
            "best_request",
            "Best request",
            _build_variant_totals(_BEST_VARIANTS, "gpu_hours", "request_hours"),
            GPU_HOURS,
        ),
        Formula("best_hours", "Best", "ROUND(@best_request-request_hours,4)", _SIGNED_HOURS),
        Formula(
            "worst_request",
            "Worst request",
            _build_variant_totals(_WORST_VARIANTS, "gpu_hours", "request_hours"),
            GPU_HOURS,
        ),
        Formula("worst_hours", "Worst", "ROUND(@worst_request-request_hours,4)", _SIGNED_HOURS),
        Formula(
            "best_bill",
            "Best bill",
            _build_variant_totals(_BEST_VARIANTS, "cost", "request_cost"),
            MONEY,
            condition="priced",
        ),
        Formula("best_cost", "Best", "ROUND(@best_bill-request_cost,4)", _SIGNED_MONEY, condition="priced"),
        Formula(
            "worst_bill",
            "Worst bill",
            _build_variant_totals(_WORST_VARIANTS, "cost", "request_cost"),
            MONEY,
            condition="priced",
        ),
        Formula("worst_cost", "Worst", "ROUND(@worst_bill-request_cost,4)", _SIGNED_MONEY, condition="priced"),
        Formula(
            "swing",
            "Swing: money, then hours",
            "ABS(N(@worst_cost)-N(@best_cost))+(@worst_hours-@best_hours)/1E6",
            NUMBER,
            fallback="0",
        ),
        Formula(
            "rank",
            "Rank",
            "IF(@swing=0,0,SUMPRODUCT((driver_swing<>0)*((driver_swing>@swing)"
            "+(driver_swing=@swing)*(driver_position<=@position))))",
            COUNT,
            fallback="0",
        ),
        Formula("hours_swing", "Swing in hours, ties broken", "@worst_hours-@best_hours-@position/1E4", NUMBER),
        Formula("tried", "Tried", tuple(_VARIATION_TEXTS.get(name, _STEP_TEXT) for name in SENSITIVITIES)),
        Formula(
            "risk",
            "Hours added, if it is a range",
            tuple("@worst_hours" if name in _RANGE_TEXTS else "-1" for name in SENSITIVITIES),
            _SIGNED_HOURS,
        ),
    ],
    row_count=len(SENSITIVITIES),
)

TORNADO = Table(
    "tornado",
    "Swings in hours, largest first",
    [
        Formula("name", "Input", "INDEX(driver_name,@row)"),
        POSITION,
        Formula("row", "Row", "MATCH(LARGE(driver_hours_swing,@position),driver_hours_swing,0)", COUNT),
        Formula("best", "Best", "INDEX(driver_best_hours,@row)", _SIGNED_HOURS),
        Formula("worst", "Worst", "INDEX(driver_worst_hours,@row)", _SIGNED_HOURS),
    ],
    row_count=_TORNADO_BAR_COUNT,
)

RANKED_SENSITIVITIES = Table(
    "swing",
    "Inputs ranked by their swing",
    [
        Formula("label", "Input", f'{_lookup_ranked_column("name")}&", "&{_lookup_ranked_column("tried")}'),
        *(
            column
            for case in ("best", "worst")
            for column in (
                Formula(
                    f"{case}_request", f"{case.capitalize()} case", _lookup_ranked_column(f"{case}_request"), GPU_HOURS
                ),
                Formula(f"{case}_hours", "Change", _lookup_ranked_column(f"{case}_hours"), _SIGNED_HOURS),
            )
        ),
        *(
            column
            for case in ("best", "worst")
            for column in (
                Formula(
                    f"{case}_bill",
                    build_conditional_label("priced", f"{case.capitalize()} case ([currency])"),
                    _lookup_ranked_column(f"{case}_bill"),
                    MONEY,
                ),
                Formula(
                    f"{case}_cost",
                    build_conditional_label("priced", "Change ([currency])"),
                    _lookup_ranked_column(f"{case}_cost"),
                    _SIGNED_MONEY,
                ),
            )
        ),
    ],
    working_columns=[POSITION],
    row_count=len(SENSITIVITIES),
    condition="@position<=MAX(driver_rank)",
    hint=build_conditional_label(
        "plan_ok",
        [
            "The request once that one input is typed in, and its change from the plan's "
            "[request_hours:whole] GPU-hours",
            ConditionalText("priced", " and [currency] [request_cost:whole]"),
            ".",
        ],
    ),
)

MODULE = ModelModule([EXTREME_TOTALS, DRIVERS, TORNADO, RANKED_SENSITIVITIES])
