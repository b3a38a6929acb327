"""Speeds measured at given sequence lengths, and the linear fit that predicts the speed at other lengths."""

from dataclasses import replace

from ledger.compiler import (
    Formula,
    Input,
    ModelModule,
    Table,
    TableExtension,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import LENGTH_CONSTRAINT
from ledger.compiler.declarations import declare_annotations, is_annotation
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, LENGTH, PERCENT, SCIENTIFIC, SPEED
from ledger.model.architecture.attention import declare_attention_columns
from ledger.model.architecture.models import KNOWN_MODEL_RULE, MODEL_INPUT, declare_model_row, lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES
from ledger.model.throughput.efficiency import EXCEEDS_PEAK_MESSAGE, SPEED_CONSTRAINT
from ledger.model.throughput.measurement_context import MEASUREMENT_INPUTS
from ledger.model.throughput.throughput_transfer import BENCHMARK_TRANSFER_COLUMNS, TRANSFER_RULES


def declare_linear_fit(prefix: str, row_mask: str, x_column: str, y_column: str) -> list[Formula]:
    """Return the formulas for a least-squares fit of `y_column` on `x_column`, over the rows where `row_mask` is 1.

    `y_column` is seconds per token and `x_column` is causal attention FLOPs per token. The formula names start with
    `prefix`, which begins with @ if they are table columns.
    """
    point_count, has_slope = f"{prefix}_points", f"{prefix}_sloped"
    sum_x, sum_y, sum_xx, sum_xy = (
        f"SUMPRODUCT({row_mask}*{terms})"
        for terms in (x_column, y_column, f"{x_column}*{x_column}", f"{x_column}*{y_column}")
    )
    denominator = f"({point_count}*{sum_xx}-{sum_x}^2)"
    formulas = [
        Formula(point_count, "Measured speeds", f"SUMPRODUCT({row_mask}*1)", COUNT),
        Formula(has_slope, "They differ in attention", f"IF({denominator}>1E-12*{sum_x}^2,1,0)", COUNT, fallback="0"),
        Formula(
            f"{prefix}_slope",
            "Seconds for each attention FLOP",
            f"({point_count}*{sum_xy}-{sum_x}*{sum_y})/{denominator}",
            SCIENTIFIC,
            note="The slope of the least-squares line through the benchmarks.",
            condition=f"{has_slope}=1",
            fallback="0",
        ),
        Formula(
            f"{prefix}_intercept",
            "Seconds per token without attention",
            f"({sum_y}-{prefix}_slope*{sum_x})/{point_count}",
            SCIENTIFIC,
            note="The least-squares line through the benchmarks, at no attention.",
            condition=f"{has_slope}=1",
            fallback="0",
        ),
    ]
    return [replace(formula, name=formula.name.removeprefix("@")) for formula in formulas]


def build_fitted_seconds(intercept: str, slope: str, attention_flops: str) -> str:
    """Return the formula for the fitted seconds per token at `attention_flops` causal FLOPs per token."""
    # A steep fit can be negative. The lower bound converts that to a speed that validation rejects.
    return f"MAX(1E-15,{intercept}+{slope}*{attention_flops})"


_HAS_SLOPE, _SLOPE = lookup_model_column("fit_sloped"), lookup_model_column("fit_slope")
_FITTED_MFU = (
    f"@model_flops/peak_flops/{build_fitted_seconds(lookup_model_column('fit_intercept'), _SLOPE, '@causal_attention')}"
)
_BENCHMARK_MFU = f"IF({_HAS_SLOPE}=1,{_FITTED_MFU},INDEX(benchmark_mfu,MATCH(@model_row,benchmark_model_row,0)))"
# Columns for a line table. The last is the MFU of a row without a line-specific speed, before the attainment factor.
FITTED_SPEED_COLUMNS = [
    Formula("fit_points", "Benchmarks of its model", f"IF(@model_row>0,{lookup_model_column('fit_points')},0)", COUNT),
    Formula(
        "shared_mfu",
        "MFU from the plan or benchmarks",
        f"IF(@fit_points>0,{_BENCHMARK_MFU},IF(ISTEXT(mfu_base),@typical_mfu*mfu_of_typical_base,N(mfu_base)))",
        PERCENT,
        report_label="expected MFU",
    ),
]


def build_benchmark_count(length_criterion: str) -> str:
    """Return the formula that counts the benchmarks of the row's model that match the COUNTIFS `length_criterion`."""
    return f"COUNTIFS(benchmark_model_row,@model_row,benchmark_span,{length_criterion})"


IS_LONGEST = build_benchmark_count('">"&@span') + "=0"

BENCHMARKS = Table(
    "benchmark",
    "Benchmarks",
    [
        Input(
            "sequence_length",
            "Sequence length",
            key="sequence_length",
            constraint=LENGTH_CONSTRAINT,
            unit=LENGTH,
            note="The length that was measured.",
            allows_suffix=True,
            required=True,
        ),
        Input(
            "speed",
            "Measured speed",
            key="tokens_per_gpu_second",
            constraint=SPEED_CONSTRAINT,
            unit=SPEED,
            note="Real tokens, without pauses.",
            required=True,
        ),
        Formula("mfu", "MFU", "@carried_speed*@flops_per_token/peak_flops", PERCENT, report_label="benchmark’s MFU"),
        MODEL_INPUT,
        *MEASUREMENT_INPUTS,
        *declare_annotations(),
    ],
    working_columns=[
        declare_model_row(),
        Formula("label", "Label", build_text_formula("the benchmark at [@span:whole]")),
        Formula("span", "Tokens attended over", "@sequence_length_read", LENGTH, report_label="length"),
        Formula(
            "weight_flops",
            "Blocks and logits",
            lookup_model_column("weight_flops"),
            FLOPS_PER_TOKEN,
            report_label="weight FLOPs per token",
        ),
        *declare_attention_columns("@on=1"),
        Formula(
            "flops_per_token",
            "Training",
            "@weight_flops+@attention_flops",
            FLOPS_PER_TOKEN,
            report_label="FLOPs per token",
        ),
        *BENCHMARK_TRANSFER_COLUMNS,
        Formula("seconds", "Seconds per token", "1/MAX(1E-9,@carried_speed)", SCIENTIFIC, fallback="0"),
    ],
    condition="@on=1",
    key="benchmarks",
    spare_row_count=4,
    rules=[
        KNOWN_MODEL_RULE,
        *TRANSFER_RULES,
        ValidationRule(
            input_name="sequence_length",
            violation_condition=f"{build_benchmark_count('@span')}>1",
            message="is measured twice: keep one speed for each length",
            code="duplicate_benchmark",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="speed",
            violation_condition="@carried_speed*(@weight_flops+@causal_attention)>peak_flops",
            message=f"{EXCEEDS_PEAK_MESSAGE}: is it for one GPU?",
            code="speed_exceeds_peak",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="sequence_length",
            violation_condition=f"AND({lookup_model_column('fit_points')}>1,{_HAS_SLOPE}=0,{IS_LONGEST})",
            message="adds no attention FLOPs to fit a line on: give the model's layers and width, or one benchmark",
            code="benchmark_fit_undetermined",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="speed",
            violation_condition=f"AND({_SLOPE}<0,{IS_LONGEST})",
            message="makes longer sequences faster, so the fitted line falls: measure again",
            code="negative_benchmark_slope",
            is_deferred=True,
        ),
    ],
    hint="They replace the plan's MFU in lines of their model with no speed of their own. Several give a fit.",
)

FIT = TableExtension(
    "each_model",
    declare_linear_fit("@fit", "(benchmark_model_row=@position)", "benchmark_causal_attention", "benchmark_seconds"),
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        [BENCHMARKS.qualify_name(item.name) for item in BENCHMARKS.inputs if not is_annotation(item)],
        condition="+".join(f"SUMIF({name}_model_row,@model_row,{name}_shares_speed)" for name in LINE_TABLES) + "=0",
        reason="its model has no line without a speed of its own",
        label="This benchmark",
    )
]

MODULE = ModelModule([BENCHMARKS, FIT], unused_input_rules=UNUSED_INPUT_RULES)
