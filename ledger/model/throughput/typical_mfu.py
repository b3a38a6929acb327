"""The MFU that published runs typically reach, by model type, precision and accelerator."""

from ledger.compiler import Formula, Input, ModelModule, Section, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import accept_factor, accept_fraction, accept_number
from ledger.expressions.units import COUNT, NUMBER, PERCENT, YES_NO, Unit
from ledger.model.architecture.models import lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES, PLAN_MFU_RANGE
from ledger.model.ranges import InputRange
from ledger.model.settings import declare_setting
from ledger.model.throughput.efficiency import MFU

SHARE_OF_TYPICAL = InputRange(MFU.typical_share_range, "Share of the typical MFU")
USES_TYPICAL_MFU = "AND(ISTEXT(mfu_base),N(@shares_speed)=1,N(@fit_points)=0)"
# Line kinds: 1 and 2 are 16-bit, 3 and 4 are FP8, 5 and 6 are FP4. Odd kinds are dense; even kinds have experts.
_KINDS_BY_SETTING = {
    "typical_experts": (2, 4, 6),
    "typical_fp8": (3,),
    "typical_fp8_experts": (4,),
    "typical_fp4": (5, 6),
}


def build_precision_factor(kind: str) -> str:
    """Return the formula for the typical speedup over 16 bits. `kind` is the line kind: 3 or 4 (FP8), 5 or 6 (FP4)."""
    return f"CHOOSE({kind}-2,typical_fp8,typical_fp8_experts,typical_fp4,typical_fp4)"


def build_a100_factor(accelerator: str) -> str:
    """Return the formula for the MFU factor of the id `accelerator`: `typical_a100` for an A100, else 1."""
    return f'IF(LEFT({accelerator},4)="a100",typical_a100,1)'


def declare_typical_mfu_columns(precision: str, causal_flops: str) -> list[Formula]:
    """Return a line table's columns that end in `typical_mfu`, by the line's attention convention and peak.

    `precision` is the formula for the row's precision, and `causal_flops` for its causal FLOPs per token.
    """
    has_experts = f"IF(@model_row>0,IF({lookup_model_column('has_experts')},1,0),0)"
    return [
        Formula(
            "typical_kind",
            "Kind, for the typical MFU",
            f'1+{has_experts}+2*({precision}="fp8")+4*({precision}="fp4")',
            COUNT,
        ),
        # A low precision gives no speedup unless the device has a higher peak for it.
        Formula(
            "typical_peak",
            "Typical gain of its precision, over that of its peak",
            f"IF(AND(@typical_kind>2,peak_16_tflops>0),MIN(1,{build_precision_factor('@typical_kind')}*peak_16_tflops/@peak_tflops),1)",
            NUMBER,
            report_label="factor for its precision",
        ),
        Formula(
            "typical_causal",
            "Typical MFU, causal count",
            "typical_mfu*IF(MOD(@typical_kind,2)=0,typical_experts,1)*device_factor*@typical_peak",
            PERCENT,
            report_label="typical causal MFU",
        ),
        Formula(
            "typical_mfu",
            "Typical MFU",
            f"@typical_causal*@flops_per_token/({causal_flops})",
            PERCENT,
            report_label="typical MFU",
        ),
    ]


PEAK_16_BIT_RULE = ValidationRule(
    input_name="sequence_length",
    violation_condition=f"AND({USES_TYPICAL_MFU},N(@typical_kind)>2,peak_16_tflops=0)",
    message="takes a typical MFU, which is a share of the 16-bit peak, and this device has none: give an MFU",
    code="typical_mfu_unavailable",
    is_deferred=True,
)


def _declare_factor_setting(name: str, label: str, default: float, note: str) -> Input:
    return declare_setting(name, label, accept_number(0.05, 10), Unit("", "0.00"), default, note)


def _declare_share_setting(suffix: str, default: float, note: str) -> Input:
    """Return the setting for the "low", "base" or "high" (`suffix`) multiple of the typical MFU."""
    return declare_setting(
        f"{SHARE_OF_TYPICAL.name}_{suffix}",
        f"{SHARE_OF_TYPICAL.label}, {suffix}",
        accept_factor(0.01, 3),
        PERCENT,
        default,
        note,
    )


TYPICAL_MFU_SETTINGS = Section(
    "The typical MFU",
    [
        declare_setting(
            "typical_mfu",
            "Of a dense model in 16 bits",
            accept_fraction(0.01, 1),
            PERCENT,
            0.37,
            "By the causal count, of the 16-bit peak. This rule was chosen on 560 published speeds.",
        ),
        _declare_factor_setting(
            "typical_experts", "Factor with experts", 0.62, "Routing tokens to experts takes time."
        ),
        _declare_factor_setting("typical_fp8", "Factor in FP8", 1.4, "For a dense model."),
        _declare_factor_setting(
            "typical_fp8_experts", "Factor in FP8, with experts", 1.25, "On top of the factor with experts."
        ),
        _declare_factor_setting("typical_fp4", "Factor in FP4", 2.0, "It rests on one vendor's benchmarks."),
        _declare_factor_setting("typical_a100", "Factor on an A100", 1.13, "A lower peak is easier to fill."),
        _declare_share_setting("low", 0.4, "The range is wide on purpose. An assumed MFU outside it raises a warning."),
        _declare_share_setting("base", 1.0, "Lower it for a team or a stack that is new to this."),
        _declare_share_setting("high", 1.35, "The best that is plausible."),
    ],
    rules=[SHARE_OF_TYPICAL.order_rule],
)


def _lookup_first_typical_mfu(table_names: tuple[str, ...]) -> str:
    """Return the formula for the typical MFU of the first line in `table_names` that uses the plan's MFU.

    Without such a line, it evaluates to the `typical_mfu` setting.
    """
    if not table_names:
        return "typical_mfu"
    source_column, typical_column = f"{table_names[0]}_speed_from", f"{table_names[0]}_typical_mfu"
    return (
        f"IF(COUNTIF({source_column},{PLAN_MFU_RANGE})>0,INDEX({typical_column},MATCH({PLAN_MFU_RANGE},{source_column},0)),"
        f"{_lookup_first_typical_mfu(table_names[1:])})"
    )


TYPICAL_VALUES = Section(
    "Typical values",
    [
        Formula(
            "device_factor",
            "Factor for the accelerator",
            f"IF(device_row>0,{build_a100_factor('accelerator')},1)",
            NUMBER,
            is_explained=False,
        ),
        Formula(
            MFU.typical_reference,
            "Typical MFU of the first line that takes the plan's",
            _lookup_first_typical_mfu(LINE_TABLES),
            PERCENT,
        ),
        *(
            Formula(
                f"{name}_is_typical",
                f"Some line takes a typical {label}",
                f"AND(ISTEXT({name}_base),hours_by_{name}>0)",
                YES_NO,
                condition="plan_ok",
                fallback="FALSE",
            )
            for name, label in (("mfu", "MFU"), ("goodput", "goodput"))
        ),
    ],
    condition="inputs_ok",
)


def _build_no_lines_condition(kinds: tuple[int, ...]) -> str:
    """Return the condition that no line of any of `kinds` (1 to 6) uses the plan's MFU."""
    counts = (
        f"COUNTIFS({name}_typical_kind,{kind},{name}_speed_from,{PLAN_MFU_RANGE})"
        for name in LINE_TABLES
        for kind in kinds
    )
    return f"{'+'.join(counts)}=0"


_DIAGNOSTICS_ONLY_REASON = "it moves no hours here, only the checks"
UNUSED_INPUT_RULES = [
    *(
        UnusedInputRule(
            [name],
            condition=f"OR(NOT(mfu_is_typical),{_build_no_lines_condition(kinds)})",
            reason=_DIAGNOSTICS_ONLY_REASON,
        )
        for name, kinds in _KINDS_BY_SETTING.items()
    ),
    UnusedInputRule(
        ["typical_a100"],
        condition="OR(NOT(mfu_is_typical),device_factor<>typical_a100)",
        reason=_DIAGNOSTICS_ONLY_REASON,
    ),
    UnusedInputRule(
        ["typical_mfu", f"{SHARE_OF_TYPICAL.name}_low", f"{SHARE_OF_TYPICAL.name}_high"],
        condition="OR(hours_by_mfu=0,COUNT(mfu_low,mfu_base,mfu_high)=COUNTA(mfu_low,mfu_base,mfu_high))",
        reason=_DIAGNOSTICS_ONLY_REASON,
        label="The typical MFU or its range",
    ),
    UnusedInputRule(
        [f"{SHARE_OF_TYPICAL.name}_base"], condition="NOT(mfu_is_typical)", reason="no line takes a typical MFU"
    ),
]

MODULE = ModelModule([TYPICAL_MFU_SETTINGS, TYPICAL_VALUES], unused_input_rules=UNUSED_INPUT_RULES)
