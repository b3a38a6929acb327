"""Diagnostics for speeds that are valid inputs but may be unreliable."""

from ledger.compiler import (
    ConditionalText,
    DiagnosticRule,
    Formula,
    ModelModule,
    Section,
    TableExtension,
    build_text_formula,
)
from ledger.expressions.units import COUNT, GPU_HOURS, LENGTH, NUMBER, YES_NO
from ledger.model.architecture.models import lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES, join_line_columns, lookup_largest_line
from ledger.model.lines.methods import get_method_number
from ledger.model.throughput.benchmarks import IS_LONGEST, build_benchmark_count
from ledger.model.throughput.typical_mfu import USES_TYPICAL_MFU

_SHORTEST_BENCHMARK_MFU = "INDEX(benchmark_mfu,MATCH(MIN(benchmark_span),benchmark_span,0))"
_SHARED_SPEED_MESSAGE = build_text_formula(
    ConditionalText("COUNT(benchmark_lone_span)>0", "One benchmark", "One MFU"),
    " serves sequence lengths from [shortest_carried:whole] to [longest_carried:whole] tokens. ",
    ConditionalText(
        "any_shape",
        'Carried by the [IF(convention="causal","full","causal")] attention convention, training would take '
        "[ABS(recounted_hours):about] GPU-hours ([ABS(recounted_hours)/training_hours:percent1]) "
        '[IF(recounted_hours<0,"less","more")].',
        "Attention is not counted, so long phases will take more.",
    ),
    " Benchmark two lengths, or give the long phase its own speed.",
)
_USES_SINGLE_SPEED = "ISNUMBER(@lone_span)"
_CONVENTION_RATIO_COLUMN = Formula(
    "recount",
    "FLOPs by the other convention, over these",
    '(@weight_flops+IF(convention="causal",@full_attention,@causal_attention))/(@weight_flops+@attention_flops)',
    NUMBER,
    condition=_USES_SINGLE_SPEED,
)
_IS_USED_BY_PHASE = "SUMIF(phase_model_row,@model_row,phase_shares_speed)>0"
_HALF_SPAN_CRITERION = '"<="&INT(@span/2)'

PHASE_COLUMNS = TableExtension(
    "phase",
    [
        Formula(
            "lone_span",
            "Length that shares one speed",
            "@span",
            LENGTH,
            condition=f"AND(@shares_speed=1,N(@fit_points)<2,NOT({USES_TYPICAL_MFU}))",
        ),
        _CONVENTION_RATIO_COLUMN,
        Formula(
            "recounted",
            "Change in its hours by the other convention",
            "@gpu_hours*(@recount/IF(@fit_points=1,SUMIF(benchmark_model_row,@model_row,benchmark_recount),anchor_recount)-1)",
            GPU_HOURS,
            condition=f"AND(plan_ok,{_USES_SINGLE_SPEED})",
        ),
        Formula(
            "past_positions",
            "Is longer than its model's learned positions",
            f"IF(AND({lookup_model_column('learned_positions')}>0,@length>{lookup_model_column('learned_positions')}),1,0)",
            COUNT,
        ),
    ],
)
BENCHMARK_COLUMNS = TableExtension(
    "benchmark",
    [
        Formula(
            "lone_span",
            "Length, if it serves phases alone",
            "@span",
            LENGTH,
            condition=f"IF(@on=1,AND({lookup_model_column('fit_points')}=1,{_IS_USED_BY_PHASE}),FALSE)",
        ),
        _CONVENTION_RATIO_COLUMN,
        Formula(
            "far_span",
            "Length that close ones are carried to",
            "SUMPRODUCT(MAX((phase_model_row=@model_row)*phase_shares_speed*phase_span))",
            LENGTH,
            condition=f"IF(@on=1,AND({lookup_model_column('fit_points')}>1,{IS_LONGEST},{build_benchmark_count(_HALF_SPAN_CRITERION)}=0),FALSE)",
        ),
        Formula("too_far", "If that is too far", "IF(N(@far_span)>4*@span,@far_span,0)", LENGTH),
    ],
)

SHARED_SPEED = Section(
    "One speed across lengths",
    [
        Formula(
            "carries_speed",
            "One MFU or benchmark serves some phases",
            "COUNT(phase_lone_span)>0",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
        Formula("shortest_carried", "Shortest length", "MIN(phase_lone_span,benchmark_lone_span)", LENGTH),
        Formula("longest_carried", "Longest length", "MAX(phase_lone_span,benchmark_lone_span)", LENGTH),
        Formula("carried_far", "They differ a lot", "longest_carried>4*shortest_carried", YES_NO, fallback="FALSE"),
        Formula(
            "anchor_recount",
            "FLOPs by the other convention in the shortest phase",
            "INDEX(phase_recount,MATCH(MIN(phase_lone_span),phase_lone_span,0))",
            NUMBER,
        ),
        Formula(
            "recounted_hours", "Change in training time by the other convention", "SUM(phase_recounted)", GPU_HOURS
        ),
    ],
    condition="carries_speed",
)

_SHARED_SPEED_FINE_TUNING_COUNT = "+".join(
    f"SUMIF({name}_method_number,{get_method_number(method)},{name}_shares_speed)"
    for name in LINE_TABLES
    for method in ("sft", "lora", "dpo")
)
_OVERLONG_PHASE_ROW = "MATCH(1,phase_past_positions,0)"
_MAX_LINE_GOODPUT = f"MAX({join_line_columns('own_goodput')})"
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "One speed does not serve very different lengths",
        failure_condition="AND(carried_far,OR(NOT(any_shape),ABS(recounted_hours)*training_markup>=convention_gap*subtotal_hours))",
        message=_SHARED_SPEED_MESSAGE,
        code="speed_shared_across_lengths",
        condition="carries_speed",
    ),
    DiagnosticRule(
        "Fine-tuning has a speed of its own",
        failure_condition=f"{_SHARED_SPEED_FINE_TUNING_COUNT}>0",
        message=build_text_formula(
            "Some fine-tuning takes the MFU of pre-training, which it rarely reaches: published SFT runs had 14 to "
            "29%. Give those lines their own."
        ),
        code="fine_tuning_shared_mfu",
        level="Note",
        condition=f"AND(plan_ok,COUNTA({join_line_columns('method')})>0)",
    ),
    DiagnosticRule(
        "Each line's speed is within its own range",
        failure_condition=f"SUM({join_line_columns('widened')})>0",
        message=build_text_formula(
            f"The speed of [{lookup_largest_line('widened')}] is outside its own range, "
            "so the range was widened to it, or taken down with it."
        ),
        code="line_speed_outside_range",
        condition=f"AND(plan_ok,COUNT({join_line_columns('own_low')})>0)",
    ),
    DiagnosticRule(
        "Sequences fit the learned positions",
        failure_condition="SUM(phase_past_positions)>0",
        message=build_text_formula(
            f"[INDEX(phase_label,{_OVERLONG_PHASE_ROW})] is longer than the model's "
            f"[{lookup_model_column('learned_positions', f'INDEX(phase_model_row,{_OVERLONG_PHASE_ROW})')}:whole] "
            "learned positions."
        ),
        code="sequence_exceeds_positions",
        condition="AND(plan_ok,MAX(each_model_learned_positions)>0)",
    ),
    DiagnosticRule(
        "Each line's own goodput can take its range",
        failure_condition=f"{_MAX_LINE_GOODPUT}*goodput_achieved_ceiling>1+1E-9",
        message=build_text_formula(
            f"At the high end of the goodput achieved, an own goodput of [{_MAX_LINE_GOODPUT}:percent1] passes 100%, "
            "so the optimistic case and the percentiles are too low. Lower that high end."
        ),
        code="goodput_range_exceeds_maximum",
        condition="IF(plan_ok,hours_by_goodput_achieved>0,FALSE)",
    ),
    DiagnosticRule(
        "The benchmarks are far enough apart",
        failure_condition="MAX(benchmark_too_far)>0",
        message=build_text_formula(
            "The benchmarks are close in length, and are carried to [MAX(benchmark_too_far):whole] tokens, where a "
            "little noise in them moves the hours a lot. Measure a longer one."
        ),
        code="benchmarks_too_close",
        condition="AND(plan_ok,MAX(each_model_fit_points)>1)",
    ),
    DiagnosticRule(
        "The plan's MFU agrees with the benchmarks",
        failure_condition=f"ABS({_SHORTEST_BENCHMARK_MFU}/mfu_base-1)>0.1",
        message=build_text_formula(
            f"The shortest benchmark gives [{_SHORTEST_BENCHMARK_MFU}:percent1] MFU, "
            "but the plan's is [mfu_base:percent1]. "
            "That sets the lines of other models, which are [hours_by_mfu/subtotal_hours:percent] of the hours."
        ),
        code="benchmark_mfu_mismatch",
        level="Note",
        condition="IF(plan_ok,AND(SUM(benchmark_on)>0,hours_by_mfu>0,ISNUMBER(mfu_base)),FALSE)",
    ),
]

MODULE = ModelModule([PHASE_COLUMNS, BENCHMARK_COLUMNS, SHARED_SPEED], DIAGNOSTIC_RULES)
