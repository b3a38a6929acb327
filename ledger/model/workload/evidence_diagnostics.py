"""Diagnostics that compare each line's speed and goodput with published values."""

from ledger.compiler import (
    ConditionalText,
    DiagnosticRule,
    Formula,
    ModelModule,
    Section,
    TableExtension,
    build_text_formula,
)
from ledger.expressions.units import LENGTH, NUMBER, PERCENT, TEXT, Unit
from ledger.model.lines.line_items import LINE_TABLES, join_line_columns, lookup_largest_line
from ledger.model.throughput.reinforcement_learning import NOT_RL
from ledger.model.throughput.reliability import build_goodput_ceiling
from ledger.model.throughput.typical_mfu import USES_TYPICAL_MFU
from ledger.model.workload.runs import HAS_WORK

LONG_CONTEXT_LENGTH = 32_768
LONG_CONTEXT_ADVICE = "From 32k tokens on, published MFU runs from 9% to 44%. Benchmark that length."
_TRAINING_CONDITIONS = f'{NOT_RL},@method_name<>"generate",N(@shares_speed)+N(@has_own_speed)>0'
_IS_MEASURED = "OR(ISNUMBER(@stated_speed),AND(ISBLANK(@own_mfu),N(@fit_points)>0))"
_IS_FINE_TUNING = 'OR(@method="sft",@method="lora",@method="dpo")'


def _build_deviation_ratio(low: str, high: str) -> str:
    """Return a formula that exceeds 1 if the row's MFU is outside `low` to `high` times its typical MFU."""
    return f"MAX({low}*@typical_mfu/@mfu,@mfu/@typical_mfu/{high})"


_DEVIATION_COLUMNS = [
    Formula(
        "speed_kind",
        "Its speed of training is",
        f'IF({_IS_MEASURED},"measured",IF({USES_TYPICAL_MFU},"typical","assumed"))',
        condition=f"AND(plan_ok,{HAS_WORK},{_TRAINING_CONDITIONS})",
    ),
    Formula(
        "assumed_gap",
        "Over 1 if an assumed MFU is outside the typical range",
        # The typical range describes pre-training. Fine-tuning is often slower, so its lower bound is relaxed.
        _build_deviation_ratio(
            f"IF({_IS_FINE_TUNING},MIN(measured_low,mfu_of_typical_low),mfu_of_typical_low)", "mfu_of_typical_high"
        ),
        NUMBER,
        condition='@speed_kind="assumed"',
    ),
    Formula(
        "measured_gap",
        "Over 1 if a measured speed is far from the typical",
        _build_deviation_ratio("measured_low", "measured_high"),
        NUMBER,
        condition='@speed_kind="measured"',
    ),
    Formula(
        "ceiling",
        "Ceiling on goodput, on its GPUs",
        build_goodput_ceiling("MIN(@cluster,gpus)"),
        PERCENT,
        condition=HAS_WORK,
    ),
    Formula("over_ceiling", "Goodput above that", "MAX(0,@goodput-@ceiling)", PERCENT, condition=HAS_WORK),
    Formula("typical_length", "Length, if its MFU is typical", "@length", LENGTH, condition=USES_TYPICAL_MFU),
]


def _declare_outlier_formulas(column: str, label: str, result_units: dict[str, Unit]) -> list[Formula]:
    """Return formulas for the maximum of `column` over all lines, and for the label of the line that has it.

    `result_units` maps each further column to read from that line to its unit.
    """
    has_values = f"COUNT({join_line_columns(column)})>0"
    return [
        Formula(f"worst_{column}", label, f"MAX({join_line_columns(column)})", NUMBER),
        *(
            Formula(
                f"{column}_{name}",
                f"That line's {name.replace('_', ' ')}",
                lookup_largest_line(column, name),
                unit,
                condition=has_values,
            )
            for name, unit in {"label": TEXT, **result_units}.items()
        ),
    ]


_SPEED_COLUMN_UNITS = {"mfu": PERCENT, "typical_mfu": PERCENT}
OUTLIERS = Section(
    "The lines that are furthest from the evidence",
    [
        *_declare_outlier_formulas("assumed_gap", "Assumed MFU", _SPEED_COLUMN_UNITS),
        *_declare_outlier_formulas("measured_gap", "Measured speed", _SPEED_COLUMN_UNITS),
        *_declare_outlier_formulas("over_ceiling", "Goodput", {"goodput": PERCENT, "ceiling": PERCENT}),
    ],
)

_MAX_MFU, _MAX_GOODPUT = f"MAX({join_line_columns('mfu_causal')})", f"MAX({join_line_columns('goodput')})"
_SMALL_RUN_COUNT = "+".join(
    f'COUNTIFS({name}_ceiling,">"&(failure_ceiling+goodput_margin),{name}_goodput_from,"plan")' for name in LINE_TABLES
)
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "Each assumed MFU is within the typical range",
        failure_condition="worst_assumed_gap>1+1E-9",
        message=build_text_formula(
            "[assumed_gap_label] assumes [assumed_gap_mfu:percent1] MFU. For such a model, precision and accelerator "
            "[assumed_gap_typical_mfu:percent] is typical, with a range of "
            "[assumed_gap_typical_mfu*mfu_of_typical_low:percent] to "
            "[assumed_gap_typical_mfu*mfu_of_typical_high:percent]. ",
            ConditionalText(
                "assumed_gap_mfu>assumed_gap_typical_mfu",
                "Was it HFU, or a share of another peak? Benchmark it, or the hours may be far too few.",
                "Benchmark it, or the hours may be far too many.",
            ),
        ),
        code="atypical_assumed_mfu",
        condition=f"IF(plan_ok,COUNT({join_line_columns('assumed_gap')})>0,FALSE)",
    ),
    DiagnosticRule(
        "Each measured speed is like published ones",
        failure_condition="worst_measured_gap>1",
        message=build_text_formula(
            "The measured speed of [measured_gap_label] is [measured_gap_mfu:percent1] MFU, where "
            "[measured_gap_typical_mfu:percent] is typical. Is it for one GPU, this model and this accelerator?"
        ),
        code="atypical_measured_speed",
        condition=f"IF(plan_ok,COUNT({join_line_columns('measured_gap')})>0,FALSE)",
    ),
    DiagnosticRule(
        "Goodput is within what failures leave",
        failure_condition="worst_over_ceiling>goodput_margin",
        message=build_text_formula(
            "[over_ceiling_label] assumes [over_ceiling_goodput:percent] goodput, but on its GPUs failures and "
            "checkpoints alone leave [over_ceiling_ceiling:percent]. That is at [failures_per_million_gpu_hours] "
            "failures in a million GPU-hours: lower the goodput, or give your own hardware.reliability."
        ),
        code="goodput_above_reliability_ceiling",
    ),
    DiagnosticRule(
        "No typical MFU stands for a long context",
        failure_condition=f"MAX({join_line_columns('typical_length')})>={LONG_CONTEXT_LENGTH}",
        message=build_text_formula(
            f"[{lookup_largest_line('typical_length')}] takes a typical MFU at a long context. {LONG_CONTEXT_ADVICE}"
        ),
        code="long_context_typical_mfu",
        level="Note",
        condition="mfu_is_typical",
    ),
    DiagnosticRule(
        "A typical goodput suits the smaller runs too",
        failure_condition=f"{_SMALL_RUN_COUNT}>0",
        message=build_text_formula(
            "The typical goodput is that of the whole cluster. Some lines run on far fewer GPUs, which fail less "
            "often, so their hours are on the high side. Give them a goodput of their own."
        ),
        code="small_run_typical_goodput",
        level="Note",
        condition="goodput_is_typical",
    ),
    DiagnosticRule(
        "MFU is within your own limit",
        failure_condition=f"{_MAX_MFU}>plausible_mfu",
        message=build_text_formula(
            f"[{lookup_largest_line('mfu_causal')}] runs at [{_MAX_MFU}:percent] MFU by the causal count, "
            "above the limit of [plausible_mfu:percent]."
        ),
        code="mfu_above_limit",
        condition="AND(plan_ok,ISNUMBER(plausible_mfu))",
    ),
    DiagnosticRule(
        "Goodput is within your own limit",
        failure_condition=f"{_MAX_GOODPUT}>plausible_goodput",
        message=build_text_formula(
            f"A goodput of [{_MAX_GOODPUT}:percent] is above the limit of [plausible_goodput:percent]."
        ),
        code="goodput_above_limit",
        condition="AND(plan_ok,ISNUMBER(plausible_goodput))",
    ),
]

MODULE = ModelModule([*(TableExtension(name, _DEVIATION_COLUMNS) for name in LINE_TABLES), OUTLIERS], DIAGNOSTIC_RULES)
