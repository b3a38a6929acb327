"""Transfer of a measured speed to another model, accelerator or method, at the MFU that the measurement implies.

Columns named `*_then` hold values at the time of measurement.
"""

from collections.abc import Mapping

from ledger.compiler import ConditionalText, Formula, ValidationRule, build_text_formula
from ledger.compiler.constraints import CURRENT_KEYWORD
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, LENGTH, NUMBER, SPEED, TFLOPS
from ledger.model.architecture.attention import (
    build_attention_flops,
    build_mean_causal_keys,
    build_window_span,
    select_by_convention,
)
from ledger.model.architecture.models import lookup_model_column
from ledger.model.hardware.accelerators import PRECISIONS, lookup_peak_tflops
from ledger.model.lines.methods import build_method_number, get_method_number, select_by_method
from ledger.model.throughput.measurement_context import MEASURED_MODELS
from ledger.model.throughput.reinforcement_learning import IS_RL, MEASURED_RL_SPEED

_HAS_MEASURED_SPEED = "ISNUMBER(@stated_speed)"


def lookup_row(table_name: str, column: str, text: str) -> str:
    """Return the formula for the 1-based row of `table_name` whose `column` equals `text`, or 0 if there is none.

    It compares with =, because MATCH would treat * or ? in the input as a wildcard.
    """
    position = f'SUMPRODUCT(MAX(({table_name}_{column}&""={text})*{table_name}_position))'
    return f"IF({position}=0,0,MATCH({position},{table_name}_position,0))"


def _lookup_measured_peak(precision: str) -> str:
    """Return the formula for the catalog peak at `precision`, in TFLOP/s, of the accelerator that was measured."""
    return f"N(INDEX(device_{precision},@device_row))"


def _lookup_measured_model(column: str, role: str = "model") -> str:
    """Return the formula for `column` of the measured model in `role`, "model" or "teacher"."""
    return f"INDEX(measured_model_{column},@{role}_row_then)"


def _declare_model_columns(role: str, condition: str, convention: str) -> list[Formula]:
    """Return the columns that identify the measured model in `role`, "model" or "teacher", where `condition` holds.

    The last is its FLOPs per token as measured, by `convention`. It is blank unless the model has changed since.
    """
    current_row, measured_row, window = f"@{role}_row", f"@{role}_row_then", f"@{role}_window_then"
    default_name = (
        f'IF({current_row}=0,"",IF({current_row}=1,measured_on_model,{lookup_model_column("name", current_row)}))'
    )
    global_flops, local_flops, scan_flops = (
        _lookup_measured_model(f"{component}_flops", role) for component in ("global", "local", "scan")
    )
    full, causal = build_attention_flops(
        global_flops,
        local_flops,
        scan_flops,
        window,
        build_mean_causal_keys(window, _lookup_measured_model("kind", role)),
    )
    has_changed = (
        f"IF({measured_row}=0,FALSE,{_lookup_measured_model('signature', role)}"
        f"<>IF({current_row}>0,{lookup_model_column('signature', current_row)},0))"
    )
    return [
        Formula(
            f"{role}_then",
            f"{role.capitalize()} measured",
            f'IF(ISBLANK(@measured_on_{role}),{default_name},@measured_on_{role})&""',
            condition=condition,
        ),
        Formula(
            f"{role}_row_then",
            "Its row",
            lookup_row("measured_model", "name", f"@{role}_then"),
            COUNT,
            condition=f'@{role}_then<>""',
            fallback="0",
        ),
        Formula(
            f"{role}_window_then",
            "Its window, if it differs",
            build_window_span(_lookup_measured_model("window", role)),
            LENGTH,
            condition=has_changed,
        ),
        Formula(
            f"{role}_flops_then",
            "Its FLOPs, if it differs",
            f"{_lookup_measured_model('weight_flops', role)}+{select_by_convention(full, causal, convention)}",
            FLOPS_PER_TOKEN,
            condition=f"ISNUMBER({window})",
        ),
    ]


def _declare_device_columns(row_precision: str) -> list[Formula]:
    """Return the columns that identify the measured accelerator. The last is `peak_gain`: current over measured peak.

    `row_precision` references the row's precision override, and is empty for a table that has none.
    """
    uses_custom_peak = 'AND(ISNUMBER(measured_on_peak),@device_then=measured_on_accelerator&"")'
    precision, measured_precision = "precision", "IF(ISBLANK(measured_on_precision),precision,measured_on_precision)"
    if row_precision:
        precision, measured_precision = (
            f"IF(ISBLANK({row_precision}),{plan_precision},{row_precision})"
            for plan_precision in (precision, measured_precision)
        )
    catalog_peak = f"CHOOSE(MATCH(@precision_then,peak_precision,0),{','.join(map(_lookup_measured_peak, PRECISIONS))})"
    return [
        Formula(
            "device_then",
            "Accelerator measured",
            'IF(ISBLANK(@measured_on_accelerator),measured_on_accelerator,@measured_on_accelerator)&""',
            condition=_HAS_MEASURED_SPEED,
        ),
        Formula("precision_then", "Precision measured", measured_precision, condition=_HAS_MEASURED_SPEED),
        Formula(
            "device_row",
            "Row of that accelerator",
            lookup_row("device", "id", "@device_then"),
            COUNT,
            condition='@device_then<>""',
            fallback="0",
        ),
        Formula(
            "peak_then",
            "Its peak",
            f"IF({uses_custom_peak},measured_on_peak,IF(@device_row=0,0,{catalog_peak}))",
            TFLOPS,
            condition=_HAS_MEASURED_SPEED,
            fallback="0",
        ),
        Formula(
            "other_device",
            "Is another accelerator",
            f'IF(OR(AND(@device_then<>"",@device_then<>"{CURRENT_KEYWORD}",@device_then<>accelerator&""),'
            f"AND({uses_custom_peak},measured_on_peak<>peak_tflops)),1,0)",
            COUNT,
            condition=_HAS_MEASURED_SPEED,
            fallback="0",
        ),
        Formula(
            "like_peak",
            "The plan's peak at that precision",
            f"IF(@peak_then>0,{lookup_peak_tflops('@precision_then')},peak_16_tflops)",
            TFLOPS,
            condition="@other_device=1",
        ),
        Formula(
            "peak_gain",
            "Peak now, over then",
            f"MIN({lookup_peak_tflops(precision)},IF(@like_peak>0,@like_peak,1E9))/IF(@peak_then>0,@peak_then,MAX(1,{_lookup_measured_peak('bf16')},"
            f"{_lookup_measured_peak('fp16')}))",
            NUMBER,
            note="A move to a faster precision gains nothing until it is measured.",
            condition="AND(@other_device=1,@peak_then+@device_row>0)",
            fallback="1",
        ),
    ]


def _declare_transfer_columns(
    stated_speed: str, measured_flops: str, other_changes: Mapping[str, str]
) -> list[Formula]:
    """Return the columns that transfer `stated_speed`, in tokens per GPU-second, to the row's current workload.

    The last is `carried_speed`. `measured_flops` is the FLOPs per token at measurement. `other_changes` maps each
    further condition that triggers a transfer to the text that describes the measurement in that case.
    """
    is_transferred = "@is_carried=1"
    changes = {
        "ISNUMBER(@model_flops_then)": " on [@model_then]",
        "@other_device=1": " on [@device_then]",
        **other_changes,
    }
    return [
        Formula("stated_speed", "Speed as measured", stated_speed, SPEED, report_label="speed as measured"),
        Formula(
            "is_carried",
            "Is carried",
            f"IF(OR({','.join(changes)}),1,0)",
            COUNT,
            condition=_HAS_MEASURED_SPEED,
            fallback="0",
        ),
        Formula(
            "carried_from",
            "How it was measured",
            build_text_formula("[@label] was measured", *(ConditionalText(*change) for change in changes.items())),
            condition=is_transferred,
        ),
        Formula(
            "flops_then",
            "FLOPs then",
            measured_flops,
            FLOPS_PER_TOKEN,
            report_label="FLOPs per token as measured",
            is_explained=False,
            condition=is_transferred,
        ),
        Formula(
            "carried_speed",
            "Speed on its model and accelerator now",
            f"IF({is_transferred},@stated_speed*@flops_then/@flops_per_token*@peak_gain,@stated_speed)",
            SPEED,
            report_label="measured speed",
            condition=_HAS_MEASURED_SPEED,
        ),
    ]


def _build_flops_at_measurement(role: str) -> str:
    """Return the formula for the FLOPs per token of `role` at measurement: the current value, if it is unchanged."""
    return f"IF(ISNUMBER(@{role}_flops_then),@{role}_flops_then,@{role}_flops)"


BENCHMARK_TRANSFER_COLUMNS = [
    *_declare_model_columns("model", _HAS_MEASURED_SPEED, "convention"),
    *_declare_device_columns(""),
    *_declare_transfer_columns("@speed", "IF(ISNUMBER(@model_flops_then),@model_flops_then,@flops_per_token)", {}),
]

LINE_TRANSFER_COLUMNS = [
    *_declare_model_columns("model", _HAS_MEASURED_SPEED, "@convention"),
    *_declare_model_columns(
        "teacher", f"AND({_HAS_MEASURED_SPEED},@method_then={get_method_number('distill')})", "@convention"
    ),
    *_declare_device_columns("@precision"),
    Formula(
        "method_then",
        "Method measured",
        f"IF(OR({IS_RL},ISBLANK(@measured_method)),@method_number,{build_method_number('@measured_method')})",
        COUNT,
        condition=_HAS_MEASURED_SPEED,
    ),
    Formula(
        "model_flops_before",
        "Its model's FLOPs then",
        _build_flops_at_measurement("model"),
        FLOPS_PER_TOKEN,
        condition="@is_carried=1",
    ),
    *_declare_transfer_columns(
        f'IF({IS_RL},IF(ISNUMBER(@step_time),{MEASURED_RL_SPEED},""),IF(ISNUMBER(@own_speed),@own_speed,""))',
        select_by_method(
            "flops",
            "@method_then",
            F="@model_flops_before",
            W=f"IF(@model_row_then>0,{_lookup_measured_model('weight_flops')},@weight_flops)",
            T=_build_flops_at_measurement("teacher"),
        ),
        {
            "ISNUMBER(@teacher_flops_then)": " with the teacher [@teacher_then]",
            "@method_then<>@method_number": " with the method [@measured_method]",
            "ABS(@longer_step-1)>1E-9": " with other samples, lengths or GPUs",
        },
    ),
]


def _declare_known_model_rule(role: str) -> ValidationRule:
    """Return the rule that the measured model in `role`, "model" or "teacher", is listed in `MEASURED_MODELS`."""
    return ValidationRule(
        input_name=f"measured_on_{role}",
        violation_condition=f'AND(@{role}_then<>"",@{role}_row_then=0,OR(@{role}_row=1,COUNTA(@measured_on_{role})=1))',
        message=f"must be a model listed on the Options sheet, under “{MEASURED_MODELS.title}”",
        code="unknown_name",
        is_deferred=True,
    )


TRANSFER_RULES = [
    _declare_known_model_rule("model"),
    ValidationRule(
        input_name="measured_on_accelerator",
        violation_condition="AND(@other_device=1,@peak_then+@device_row=0)",
        message="must be an id from the Reference sheet",
        code="unknown_name",
        is_deferred=True,
    ),
]
LINE_TRANSFER_RULES = [*TRANSFER_RULES, _declare_known_model_rule("teacher")]
