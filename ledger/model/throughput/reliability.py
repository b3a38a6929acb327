"""The goodput ceiling due to hardware failures, and the fraction of it that a typical run achieves."""

from ledger.compiler import Formula, Input, ModelModule, Section, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import ValueConstraint, accept_fraction, accept_number
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import HOURS, PERCENT, RATIO, SCIENTIFIC, SECONDS, YES_NO, Unit
from ledger.model.ranges import InputRange
from ledger.model.settings import declare_setting
from ledger.model.throughput.efficiency import GOODPUT

MINUTES = Unit("minutes", "#,##0.0")
SHARE_OF_CEILING = InputRange(GOODPUT.typical_share_range, "Typical goodput over the ceiling")
ANY_TYPICAL_GOODPUT = f"OR({','.join(f'ISTEXT({name})' for name in GOODPUT.input_names)})"
MIN_GOODPUT_CEILING = 0.1


def build_goodput_ceiling(gpu_count: str) -> str:
    """Return the formula for the maximum goodput (0 to 1) on `gpu_count` GPUs, at the optimal checkpoint interval.

    MIN keeps EXP finite.
    """
    failure_rate = f"{gpu_count}*failures_per_gpu_hour"
    interval = f"SQRT(2*save_hours*{failure_rate})"
    return f"{interval}/EXP(MIN(50,restart_hours*{failure_rate}))/(EXP(MIN(50,{interval}+save_hours*{failure_rate}))-1)"


def _declare_reliability_input(
    name: str, label: str, constraint: ValueConstraint, unit: Unit, default: float, note: str
) -> Input:
    key = f"hardware.reliability.{name}"
    return Input(name, label, key=key, constraint=constraint, unit=unit, note=note, required=True, default=default)


def _declare_ceiling_share_setting(suffix: str, default: float, note: str) -> Input:
    """Return the setting for the "low", "base" or "high" (`suffix`) typical goodput, as a fraction of the ceiling."""
    return declare_setting(
        f"{SHARE_OF_CEILING.name}_{suffix}",
        f"{SHARE_OF_CEILING.label}, {suffix}",
        accept_fraction(0.01, 1),
        PERCENT,
        default,
        note,
    )


RELIABILITY = Section(
    "Failures, and the typical goodput",
    [
        _declare_reliability_input(
            "failures_per_million_gpu_hours",
            "Failures in a million GPU-hours",
            accept_number(0.01, 10_000),
            RATIO,
            20.0,
            "Each stops the whole job. Llama 3 had 19.7; published figures run from 10 to 124.",
        ),
        *declare_annotations("hardware.reliability"),
        _declare_reliability_input(
            "restart_minutes",
            "Time to restart",
            ValueConstraint("minutes", 0, 10_000),
            MINUTES,
            15.0,
            "From a failure to the next step.",
        ),
        _declare_reliability_input(
            "checkpoint_seconds",
            "Time to save a checkpoint",
            ValueConstraint("seconds", 0.01, 100_000),
            SECONDS,
            30.0,
            "While training waits.",
        ),
        Formula("hours_between_failures", "Time between failures", "1/(gpus*failures_per_gpu_hour)", HOURS),
        Formula(
            "checkpoint_minutes",
            "Best time between checkpoints",
            "60*SQRT(2*save_hours*hours_between_failures)",
            MINUTES,
        ),
        Formula(
            "failure_ceiling",
            "Ceiling on goodput",
            build_goodput_ceiling("gpus"),
            PERCENT,
            note="What failures and checkpoints alone leave on the whole cluster.",
            report_label="ceiling on goodput",
        ),
        _declare_ceiling_share_setting("low", 0.56, "The least that six finished runs kept."),
        _declare_ceiling_share_setting(
            "base", 0.82, "Their median. The rest went to slow starts, slow machines and redone work."
        ),
        _declare_ceiling_share_setting("high", 1.0, "The most that they kept."),
    ],
    condition="inputs_ok",
    rules=[
        SHARE_OF_CEILING.order_rule,
        ValidationRule(
            input_name="goodput_base",
            violation_condition=f"AND({ANY_TYPICAL_GOODPUT},failure_ceiling<{MIN_GOODPUT_CEILING})",
            message=f"cannot be typical where failures leave under {MIN_GOODPUT_CEILING:.0%} of the time: "
            "check the GPUs and their reliability, or give numbers",
            code="reliability_too_low",
            is_deferred=True,
        ),
    ],
)

FAILURE_WORKINGS = Section(
    "Failures",
    [
        Formula("failures_per_gpu_hour", "Failures in a GPU-hour", "failures_per_million_gpu_hours/1E6", SCIENTIFIC),
        Formula("restart_hours", "Time to restart", "restart_minutes/60", HOURS),
        Formula("save_hours", "Time to save", "checkpoint_seconds/3600", HOURS),
        Formula(
            "goodput_by_cluster",
            "The cluster's size moves the hours",
            f"AND(hours_by_goodput>0,{ANY_TYPICAL_GOODPUT})",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
    ],
    condition="inputs_ok",
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        [f"{SHARE_OF_CEILING.name}_{part}"],
        condition=f"OR(hours_by_goodput=0,NOT(OR(ISTEXT(goodput_base),ISTEXT(goodput_{part}))))",
        reason="no line takes a typical goodput",
    )
    for part in ("low", "base", "high")
]

MODULE = ModelModule([RELIABILITY, FAILURE_WORKINGS], unused_input_rules=UNUSED_INPUT_RULES)
