"""The subtotal as a function of MFU, of the speed achieved, and of MFU and goodput together."""

from ledger.compiler import (
    ALWAYS,
    POSITION,
    ConditionalText,
    Formula,
    ModelModule,
    Section,
    Table,
    TableExtension,
    build_conditional_label,
    build_text_formula,
)
from ledger.expressions.units import COUNT, GPU_HOURS, NUMBER, PERCENT, PERCENT_CHANGE, YES_NO
from ledger.model.lines.line_items import (
    ACHIEVED_RANGE,
    PLAN_GOODPUT_RANGE,
    PLAN_MFU_RANGE,
    declare_numeric_column,
    lookup_source_column,
)

_STEPPED_MFUS = [f"plans_mfu{steps:+}*band_step" for steps in (-2, -1, 1, 2)]
_CANDIDATE_MFUS = ("plans_mfu", "plans_mfu*mfu_down", "plans_mfu*mfu_up", *_STEPPED_MFUS)
GRID_COLUMN_COUNT = 5
_GOODPUTS = (
    "IF(goodput_floor<goodput_level,goodput_floor,MAX(goodput_level/2,goodput_level-2*band_step))",
    "(previous.goodput+goodput_level)/2",
    "goodput_level",
    "(goodput_level+next.goodput)/2",
    "IF(goodput_ceiling>goodput_level,goodput_ceiling,MIN(1,goodput_level+2*band_step))",
)


_DEPENDS_ON_MFU, _DEPENDS_ON_ATTAINMENT = "N(hours_by_mfu)>0", "N(hours_by_speed_achieved)>0"


def _build_subtotal_at_mfu(mfu: str) -> str:
    return f"subtotal_hours+hours_by_mfu*(plans_mfu/{mfu}-1)"


def _build_subtotal_at_goodput(goodput: str) -> str:
    """Return the formula for the subtotal at `goodput`, in a grid row whose speed scales its hours by `@slower`."""
    at_plans_goodput = "(hours_by_goodput+grid_hours_by_both*(@slower*grid_tilt-1))"
    return f"subtotal_hours+grid_hours*(@slower-1)+{at_plans_goodput}*(goodput_level/{goodput}-1)"


BAND_PARAMETERS = Section(
    "What the bands move",
    [
        Formula(
            "grid_hours", "Hours that the grid's speed sets", "MAX(hours_by_mfu,hours_by_speed_achieved)", GPU_HOURS
        ),
        Formula(
            "grid_hours_by_both",
            "Those at the plan's goodput",
            f"SUMIF(line_speed_from,IF(mostly_achieved,{ACHIEVED_RANGE},{PLAN_MFU_RANGE}),line_plans_weight)",
            GPU_HOURS,
        ),
        Formula(
            "compute_by_mfu",
            "Compute time that the plan's MFU sets",
            f"SUMIF(phase_speed_from,{PLAN_MFU_RANGE},phase_compute_hours)",
            GPU_HOURS,
        ),
        Formula(
            "compute_at_peak",
            "That time at 100% MFU",
            f"SUMPRODUCT((phase_speed_from={PLAN_MFU_RANGE})*1,phase_compute_hours,phase_mfu)",
            GPU_HOURS,
        ),
        Formula(
            "plans_mfu",
            "The plan's MFU, or the one that gives the hours of the typical ones",
            "IF(mfu_is_typical,SUM(line_at_peak)/hours_by_mfu,N(mfu_level))",
            PERCENT,
        ),
        Formula(
            "grid_tilt",
            "The same for the lines at the plan's goodput, over that",
            f"SUMIF(line_goodput_from,{PLAN_GOODPUT_RANGE},line_at_peak)/grid_hours_by_both/plans_mfu",
            NUMBER,
            condition="AND(mfu_is_typical,N(grid_hours_by_both)>0,mostly_achieved<>TRUE)",
            fallback="1",
        ),
        Formula(
            "mean_mfu",
            "MFU of the phases that do not generate, if there are any",
            "IF(COUNT(phase_training_mfu)=0,SUMPRODUCT(phase_compute_hours,phase_mfu)/compute_hours,"
            'SUMPRODUCT(phase_compute_hours,phase_training_mfu)/SUMIF(phase_training_mfu,">0",phase_compute_hours))',
            PERCENT,
        ),
        Formula(
            "mostly_achieved",
            "The speed achieved sets more hours than MFU",
            "hours_by_speed_achieved>hours_by_mfu",
            YES_NO,
        ),
    ],
)

HOURS_AT_PEAK = TableExtension(
    "line",
    [
        declare_numeric_column(
            "at_peak",
            "Hours at 100% MFU, if its own is typical",
            f"@weight*{lookup_source_column('mfu', '0')}",
            GPU_HOURS,
            condition=f"AND(mfu_is_typical,@speed_from={PLAN_MFU_RANGE})",
        )
    ],
)

CANDIDATES = Table(
    "candidate",
    "MFU values for the bands",
    [
        Formula("tried", "Tried", _CANDIDATE_MFUS, PERCENT),
        Formula("mfu", "Kept", "ROUND(IF(AND(@tried>0.005,@tried<=1),@tried,plans_mfu),10)", PERCENT),
    ],
    row_count=len(_CANDIDATE_MFUS),
    condition=_DEPENDS_ON_MFU,
)

GOODPUTS = Table(
    "grid",
    "Goodput values for the grid",
    [Formula("goodput", "Goodput", _GOODPUTS, PERCENT)],
    row_count=GRID_COLUMN_COUNT,
)

BANDS = Table(
    "band",
    "MFU bands",
    [
        Formula(
            "label",
            "MFU",
            build_text_formula("[@mfu:percent1]") + '&IF(ABS(@mfu-plans_mfu)<1E-9," (base)",'
            'IF(ABS(@mfu-plans_mfu*mfu_down)<1E-9," (low)",IF(ABS(@mfu-plans_mfu*mfu_up)<1E-9," (high)","")))',
        ),
        Formula("compute_hours", "Phases’ compute", "compute_hours-compute_by_mfu+compute_at_peak/@mfu", GPU_HOURS),
        Formula("subtotal_hours", "Subtotal", _build_subtotal_at_mfu("@mfu"), GPU_HOURS),
        Formula("change", "Against base", "ROUND(@subtotal_hours/subtotal_hours-1,9)", PERCENT_CHANGE),
    ],
    working_columns=[
        Formula(
            "passed",
            "Values passed",
            "SUMPRODUCT((candidate_mfu<=N(previous.last_mfu))*1)",
            COUNT,
            condition=_DEPENDS_ON_MFU,
        ),
        Formula("mfu", "MFU", "SMALL(candidate_mfu,@passed+1)", PERCENT),
        # Unused rows repeat the last point, so that the chart has no gap.
        Formula(
            "last_mfu",
            "MFU, or the last one",
            "IF(ISNUMBER(@mfu),@mfu,MAX(candidate_mfu))",
            PERCENT,
            condition=_DEPENDS_ON_MFU,
        ),
    ],
    row_count=len(_CANDIDATE_MFUS),
    condition="AND(ISNUMBER(@passed),N(@passed)<ROWS(candidate_mfu))",
    hint=build_conditional_label(
        "plan_ok",
        "The subtotal once the base MFU is typed in. It sets [hours_by_mfu/subtotal_hours:percent] of the hours.",
    ),
)

ACHIEVED_BANDS = Table(
    "achieved_band",
    build_conditional_label(_DEPENDS_ON_ATTAINMENT, "Bands of the speed achieved"),
    [
        Formula(
            "label",
            build_conditional_label(_DEPENDS_ON_ATTAINMENT, "Speed achieved"),
            build_text_formula("[@share:percent1]", ConditionalText("@steps=0", " (base)")),
        ),
        Formula(
            "subtotal_hours",
            build_conditional_label(_DEPENDS_ON_ATTAINMENT, "Subtotal (GPU-hours)"),
            "subtotal_hours+hours_by_speed_achieved*(speed_achieved_base/@share-1)",
            GPU_HOURS,
        ),
        Formula(
            "change",
            build_conditional_label(_DEPENDS_ON_ATTAINMENT, "Against base"),
            "ROUND(@subtotal_hours/subtotal_hours-1,9)",
            PERCENT_CHANGE,
        ),
    ],
    working_columns=[
        Formula(
            "steps",
            "Steps from the base",
            f"ROW()-ROW(header.steps)-{len(_CANDIDATE_MFUS) - 2}",
            COUNT,
            condition=ALWAYS,
        ),
        Formula(
            "share",
            "Share",
            "speed_achieved_base*IF(@steps<0,MAX(1+@steps*band_step,2^@steps),1+@steps*band_step)",
            PERCENT,
        ),
    ],
    row_count=len(_CANDIDATE_MFUS),
    condition=_DEPENDS_ON_ATTAINMENT,
    hint=build_conditional_label(
        _DEPENDS_ON_ATTAINMENT,
        "For benchmarks and lines' own speeds, which set "
        "[hours_by_speed_achieved/subtotal_hours:percent] of the hours.",
    ),
)

CURVE = Table(
    "band_point",
    "Subtotal against MFU, by whichever of the two sets more hours",
    [
        POSITION,
        Formula(
            "mfu",
            "MFU",
            f"IF(mostly_achieved,mean_mfu*INDEX(achieved_band_share,@position)/speed_achieved_base,IF({_DEPENDS_ON_MFU},INDEX(band_last_mfu,@position),mean_mfu))",
            PERCENT,
        ),
        Formula(
            "hours",
            "Subtotal",
            f"IF(mostly_achieved,INDEX(achieved_band_subtotal_hours,@position),IF({_DEPENDS_ON_MFU},{_build_subtotal_at_mfu('@mfu')},subtotal_hours))",
            GPU_HOURS,
        ),
    ],
    row_count=len(_CANDIDATE_MFUS),
)

GRID = Table(
    "cross",
    "Subtotal by MFU and goodput",
    [
        Formula(
            "label",
            '=IF(plan_ok,IF(mostly_achieved,"Speed achieved","MFU"),"")',
            'IF(ISNUMBER(@share),INDEX(achieved_band_label,@position),IF(ISNUMBER(@mfu),INDEX(band_label,@position),"Own"))',
        ),
        *(
            Formula(
                f"at_{column}",
                build_conditional_label("plan_ok", f"Goodput [INDEX(grid_goodput,{column}):percent1]"),
                _build_subtotal_at_goodput(f"INDEX(grid_goodput,{column})"),
                GPU_HOURS,
            )
            for column in range(1, GRID_COLUMN_COUNT + 1)
        ),
    ],
    working_columns=[
        POSITION,
        Formula("mfu", "MFU", 'IF(mostly_achieved,"",INDEX(band_mfu,@position))', PERCENT, condition="plan_ok"),
        Formula(
            "share",
            "Speed achieved",
            'IF(mostly_achieved,INDEX(achieved_band_share,@position),"")',
            PERCENT,
            condition="plan_ok",
        ),
        Formula(
            "slower",
            "Hours over those at the base",
            "IF(ISNUMBER(@share),speed_achieved_base/@share,IF(ISNUMBER(@mfu),plans_mfu/@mfu,1))",
            NUMBER,
        ),
    ],
    row_count=len(_CANDIDATE_MFUS),
    condition="AND(plan_ok,OR(@position=1,COUNT(@mfu,@share)>0))",
    hint="In GPU-hours, before contingency.",
)

MODULE = ModelModule([BAND_PARAMETERS, HOURS_AT_PEAK, CANDIDATES, GOODPUTS, BANDS, ACHIEVED_BANDS, CURVE, GRID])
