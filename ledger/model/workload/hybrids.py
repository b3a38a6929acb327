"""Scan and indexer FLOPs of hybrid models, and diagnostics for an MFU that frameworks would count inconsistently."""

from ledger.compiler import DiagnosticRule, Formula, ModelModule, TableExtension, build_text_formula
from ledger.expressions.units import COUNT, FLOPS_PER_TOKEN, PERCENT
from ledger.model.architecture.attention import select_by_convention
from ledger.model.architecture.models import lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES, join_line_columns, lookup_largest_line
from ledger.model.throughput.reinforcement_learning import NOT_RL

_HAS_MODEL = "AND(@works=1,N(@model_row)>0)"
_USES_ASSUMED_MFU = f"AND(NOT(ISNUMBER(@stated_speed)),@fit_points=0,{NOT_RL})"
_INDEXER_KEY_FLOPS = lookup_model_column("indexer_key_flops")
_DENSE_FLOPS_DIFFERENCE = f"{lookup_model_column('local_key_flops')}*(@span/2-@local_keys)-{_INDEXER_KEY_FLOPS}*@span/2"

_DIAGNOSTIC_COLUMNS = [
    Formula(
        "dense_gap",
        "If an MFU sets it: more FLOPs when sparse attention is counted as dense",
        f"IF(AND({_USES_ASSUMED_MFU},{_INDEXER_KEY_FLOPS}>0),ABS({_DENSE_FLOPS_DIFFERENCE})/(@weight_flops+@causal_attention),0)",
        PERCENT,
        condition=_HAS_MODEL,
    ),
    Formula(
        "scans_by_mfu",
        "An MFU sets it, and it has a scan",
        f"IF(AND({_USES_ASSUMED_MFU},{lookup_model_column('scan_flops')}>0),1,0)",
        COUNT,
        condition=_HAS_MODEL,
    ),
]
ATTENTION_BREAKDOWN = TableExtension(
    "phase",
    [
        Formula("scan_flops", "Scan", f'IF(@convention="none",0,{lookup_model_column("scan_flops")})', FLOPS_PER_TOKEN),
        Formula(
            "indexer_flops",
            "Indexer",
            f"{_INDEXER_KEY_FLOPS}*{select_by_convention('@span', '@span/2', '@convention')}",
            FLOPS_PER_TOKEN,
        ),
        Formula("attention_alone", "Attention", "@attention_flops-@scan_flops-@indexer_flops", FLOPS_PER_TOKEN),
    ],
)
LAYER_COUNT_MISMATCH = TableExtension(
    "each_model",
    [
        Formula(
            "relayered",
            "Its layers were changed, and its parts were not",
            'SUMPRODUCT((measured_model_name&""=IF(@position=1,measured_on_model&"",@name))'
            "*(measured_model_signature=@signature)*(measured_model_layers>0)*(measured_model_layers<>@layers))",
            COUNT,
            condition="IF(@position<=model_count,@has_parts,FALSE)",
        )
    ],
)

MAX_FLOPS_DISCREPANCY = 0.1
SPARSE_ATTENTION_CAVEAT = "frameworks count sparse attention very differently at this length"
RECURRENT_CAVEAT = (
    "An MFU says less for a model with recurrent layers: frameworks count them differently, by up to a fifth of "
    "its FLOPs, and their kernels are not those of attention."
)
_LARGEST_DISCREPANCY = f"MAX({join_line_columns('dense_gap')})"
_MEASUREMENT_ADVICE = "Measure tokens a second, and give that in its place."
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "No MFU stands for sparse attention at a long context",
        failure_condition=f"{_LARGEST_DISCREPANCY}>{MAX_FLOPS_DISCREPANCY}",
        message=build_text_formula(
            f"An MFU means little for [{lookup_largest_line('dense_gap')}]: {SPARSE_ATTENTION_CAVEAT}. "
            "Counted as dense, as Megatron-LM does, "
            f"its FLOPs would differ by [{_LARGEST_DISCREPANCY}:percent]. {_MEASUREMENT_ADVICE}"
        ),
        code="sparse_attention_mfu",
        condition="AND(plan_ok,MAX(each_model_indexer_key_flops)>0)",
    ),
    DiagnosticRule(
        "No MFU stands for recurrent layers",
        failure_condition=f"SUM({join_line_columns('scans_by_mfu')})>0",
        message=build_text_formula(f"{RECURRENT_CAVEAT} {_MEASUREMENT_ADVICE}"),
        code="recurrent_layer_mfu",
        level="Note",
        condition="AND(plan_ok,MAX(each_model_scan_flops)>0)",
    ),
    DiagnosticRule(
        "A model's parts follow its layers",
        failure_condition="SUM(each_model_relayered)>0",
        message=build_text_formula(
            "The layers of [INDEX(each_model_name,MATCH(MAX(each_model_relayered),each_model_relayered,0))] were "
            "changed, but its parts were not, so its FLOPs and hours have not moved. Change the parts' counts."
        ),
        code="part_layer_mismatch",
        condition="AND(plan_ok,SUM(part_on)>0)",
    ),
]

MODULE = ModelModule(
    [*(TableExtension(name, _DIAGNOSTIC_COLUMNS) for name in LINE_TABLES), ATTENTION_BREAKDOWN, LAYER_COUNT_MISMATCH],
    DIAGNOSTIC_RULES,
)
