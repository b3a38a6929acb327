"""The phases that the actuals track. A log belongs to one job and so to one model; other lines stay as planned."""

from ledger.compiler import Formula, ModelModule, Section, TableExtension
from ledger.expressions.units import COUNT, GPU_HOURS, ROUNDED_TOKENS
from ledger.model.architecture.models import lookup_model_column, lookup_model_row

_COUNTS_TOKENS = "ISNUMBER(@training_mfu)"
_FIRST_TRACKABLE_MODEL_ROW = "INDEX(phase_model_row,MATCH(MIN(phase_loggable_order),phase_loggable_order,0))"
_DEFAULT_MODEL_ROW = (
    f'IF(OR(COUNT(phase_loggable_order)=0,COUNTIFS(phase_model_row,1,phase_loggable_order,">0")>0),'
    f"1,{_FIRST_TRACKABLE_MODEL_ROW})"
)

PHASE_TRACKING = TableExtension(
    "phase",
    [
        Formula(
            "loggable_order",
            "Place among the lines, if a log can count its tokens",
            "@order",
            COUNT,
            condition=_COUNTS_TOKENS,
        ),
        Formula(
            "followed_order",
            "The same, if the actuals follow it",
            "@order",
            COUNT,
            condition=f"AND({_COUNTS_TOKENS},@model_row=followed_model)",
        ),
        Formula(
            "followed",
            "Its number among those",
            'COUNTIF(phase_followed_order,"<="&@order)',
            COUNT,
            condition="ISNUMBER(@followed_order)",
            fallback="0",
        ),
    ],
)

TRACKED_MODEL = Section(
    "What the actuals follow",
    [
        Formula(
            "followed_model",
            "The model",
            f"IF(ISBLANK(actual_model),{_DEFAULT_MODEL_ROW},{lookup_model_row('actual_model')})",
            COUNT,
        ),
        Formula("followed_name", "Its name", lookup_model_column("name", "followed_model"), condition="plan_ok"),
        Formula("followed_count", "Its phases, but for RL and generation", "MAX(phase_followed)", COUNT, fallback="0"),
        Formula("followed_tokens", "Their tokens", 'SUMIF(phase_followed,">0",phase_counted_tokens)', ROUNDED_TOKENS),
        Formula(
            "followed_hours",
            "Their hours",
            'SUMIF(phase_followed,">0",phase_gpu_hours)',
            GPU_HOURS,
            condition="plan_ok",
        ),
    ],
    condition="inputs_ok",
)

MODULE = ModelModule([PHASE_TRACKING, TRACKED_MODEL])
