"""Evaluation of each case by the variants' formulas. Lines may scale unequally, so each case has its own grid."""

from ledger.compiler import Formula, ModelModule, Table, TableExtension
from ledger.expressions.units import (
    AMOUNT,
    COUNT,
    DATE,
    DAYS,
    GPU_HOURS,
    GPUS,
    MONEY,
    NUMBER,
    PERCENT,
    PRICE,
    SCIENTIFIC,
    TEXT,
    TFLOPS,
    Unit,
)
from ledger.model.cost.calendar import COLUMN_POSITION
from ledger.model.cost.commitment import CommitmentTerm
from ledger.model.hardware.accelerators import PRECISIONS
from ledger.model.lines.line_items import (
    ACHIEVED_RANGE,
    NO_RANGE,
    PLAN_GOODPUT_RANGE,
    PLAN_MFU_RANGE,
    RL_ESTIMATE_RANGE,
    lookup_source_column,
)
from ledger.model.risk.contingency import build_contingency_hours
from ledger.model.risk.distributions import build_triangular_quantile
from ledger.model.risk.percentiles import HAS_LINE_GOODPUT, OutcomeGrid
from ledger.model.schedule.dates import MAX_DATED_PLAN_DAYS, build_end_date
from ledger.model.throughput.typical_mfu import build_a100_factor, build_precision_factor
from ledger.model.what_ifs.cluster_goodput import GOODPUT_FACTORS, declare_goodput_columns
from ledger.model.what_ifs.variant_evaluation import (
    declare_per_line_formula,
    declare_request_formulas,
    declare_subtotal_formulas,
)

_CASE_CONDITIONS = "has_cases,@row>0"
_IS_ACTIVE, _HAS_OTHER_DEVICE = f"AND({_CASE_CONDITIONS})", "AND(has_cases,N(@device_row)>0)"
_TERM = CommitmentTerm("@cover_from", "@cover_to", "@committed_gpus", "@shift")


def _declare_line_column(name: str, label: str, formula: str, unit: Unit) -> Formula:
    return Formula(name, label, formula, unit, condition=f"AND(has_cases,@speed_from<>{NO_RANGE})")


def _lookup_source_or_zero(column: str) -> str:
    return lookup_source_column(column, "0")


# A line keeps its MFU on another accelerator, unless that is typical.
LINE_DEVICE_COLUMNS = TableExtension(
    "line",
    [
        _declare_line_column(
            "precision",
            "Its own precision",
            f'IF({_lookup_source_or_zero("method_name")}="rl","16",{_lookup_source_or_zero("precision")}&"")',
            TEXT,
        ),
        _declare_line_column(
            "peak_row",
            "Row of its peak; 0 for 16 bits",
            'IF(@precision="16",0,MATCH(IF(@precision="",precision,@precision),peak_precision,0))',
            COUNT,
        ),
        _declare_line_column(
            "typical_kind",
            "Its kind, if its MFU is typical",
            f"IF(AND(mfu_is_typical,@speed_from={PLAN_MFU_RANGE}),{_lookup_source_or_zero('typical_kind')},0)",
            COUNT,
        ),
        _declare_line_column(
            "gain",
            "The most that its precision typically gains",
            f"IF(@typical_kind>2,{build_precision_factor('@typical_kind')},1E9)",
            SCIENTIFIC,
        ),
        _declare_line_column(
            "pace",
            "What its speed is in proportion to",
            f"{_lookup_source_or_zero('peak_tflops')}*IF(@typical_kind>0,{_lookup_source_or_zero('typical_peak')}*device_factor,1)",
            TFLOPS,
        ),
        _declare_line_column(
            "compute_share",
            "Share of its time that follows the peak",
            f"IF(@speed_from={RL_ESTIMATE_RANGE},{_lookup_source_or_zero('compute_share')},1)",
            PERCENT,
        ),
    ],
)


def _declare_case_parameter(name: str, label: str, fallback: str, unit: Unit) -> Formula:
    cell = f"INDEX(case_{name},@row)"
    return Formula(name, label, f"IF(N({cell})>0,{cell},{fallback})", unit)


def _lookup_device_column(column: str) -> str:
    return f"N(INDEX(device_{column},@device_row))"


_PEAK = "IF(line.peak_row=0,@peak_16,INDEX(@peaks,line.peak_row))"
_TYPICAL_THROUGHPUT = f"MIN({_PEAK},line.gain*@peak_16)*@device_factor"
_DEVICE_HOURS_FACTOR = f"1-line.compute_share*(1-line.pace/IF(line.typical_kind>0,{_TYPICAL_THROUGHPUT},{_PEAK}))"
_HOURS_FACTOR = f"IF(line.speed_from={NO_RANGE},1,IF(@device_row>0,@on_device,1)/@speed/@goodput)"
_SPEED_QUANTILES = build_triangular_quantile(
    "line_slowest", "line_fastest", "line_below", "line_rise", "line_fall", "slow.chance"
)


def _declare_quantile_hours(name: str, label: str, goodput_source: str, condition: str) -> Formula:
    formula = f"SUMPRODUCT((line_goodput_from={goodput_source})*@weight/({_SPEED_QUANTILES}))"
    condition = f"AND({_CASE_CONDITIONS},ISNUMBER(confident_hours){condition})"
    return Formula(name, label, formula, GPU_HOURS, row_dimension="slow", condition=condition, fallback="0")


_PARAMETER_ROWS = [
    Formula("label", "Case", "INDEX(case_label,@row)"),
    COLUMN_POSITION,
    Formula(
        "row",
        "Row of Cases",
        "MATCH(@position,case_number,0)",
        COUNT,
        condition="AND(has_cases,@position<=SUM(case_on))",
        fallback="0",
    ),
    *(
        _declare_case_parameter(name, f"{name.capitalize()} over the plan's", "1", PERCENT)
        for name in ("tokens", "speed", "goodput")
    ),
    _declare_case_parameter("gpus", "GPUs", "gpus", GPUS),
    _declare_case_parameter("price", "Price", 'IF(priced,price_per_gpu_hour,"")', PRICE),
    _declare_case_parameter("start", "Start", 'IF(ISNUMBER(start),start,"")', DATE),
    Formula("shift", "Days later", "IF(ISNUMBER(start),@start-start,0)", DAYS),
    Formula("committed_gpus", "Committed GPUs", 'IF(INDEX(case_commitment,@row)="no",0,committed_gpus)', GPUS),
    Formula("cover_from", "It begins to cover the case", "MAX(0,commit_from-@shift)", DAYS),
    Formula("cover_to", "It stops", "MAX(0,commit_to-@shift)", DAYS),
    Formula("device_row", "Row of another accelerator", "INDEX(case_device_row,@row)", COUNT),
    Formula(
        "peaks",
        "Its peaks",
        f"CHOOSE(MATCH(peak.precision,peak_precision,0),{','.join(map(_lookup_device_column, PRECISIONS))})",
        TFLOPS,
        row_dimension="peak",
        condition=_HAS_OTHER_DEVICE,
    ),
    Formula(
        "peak_16",
        "Its 16-bit peak",
        f"MAX({_lookup_device_column('bf16')},{_lookup_device_column('fp16')})",
        TFLOPS,
        condition=_HAS_OTHER_DEVICE,
    ),
    Formula(
        "device_factor",
        "Its factor",
        build_a100_factor("INDEX(device_id,@device_row)"),
        NUMBER,
        condition=_HAS_OTHER_DEVICE,
    ),
]
_HOURS_ROWS = [
    *declare_goodput_columns(_IS_ACTIVE),
    declare_per_line_formula(
        "on_device",
        "Each line's hours on that accelerator, over the plan's",
        _DEVICE_HOURS_FACTOR,
        NUMBER,
        f"has_cases,N(@device_row)>0,line.speed_from<>{NO_RANGE},",
    ),
    declare_per_line_formula(
        "weight",
        "Each line with its part of the shares, at the plan's cluster",
        f"line.weight*IF(line.phase_row>0,@tokens,1)*{_HOURS_FACTOR}",
        GPU_HOURS,
        f"{_CASE_CONDITIONS},",
    ),
    declare_per_line_formula(
        "own_hours",
        "Each line, without shares",
        f"@weight/IF(line.phase_row>0,training_markup,1)*IF(line.goodput_from={PLAN_GOODPUT_RANGE},@stretch,1)",
        GPU_HOURS,
        f"{_CASE_CONDITIONS},",
    ),
    *declare_subtotal_formulas("1"),
    Formula("fixed", "Hours that no speed moves", f"SUMIF(line_speed_from,{NO_RANGE},@weight)", GPU_HOURS),
    _declare_quantile_hours("slow", "At each quantile of speed", PLAN_GOODPUT_RANGE, ""),
    _declare_quantile_hours(
        "own_slow", "The same, with a goodput of their own", ACHIEVED_RANGE, f",{HAS_LINE_GOODPUT}"
    ),
    *OutcomeGrid("@slow", "@own_slow", GOODPUT_FACTORS, fixed_hours="@fixed").declare_percentile_formulas(
        "@confident", _CASE_CONDITIONS
    ),
    Formula("contingency", "Contingency", build_contingency_hours("@subtotal", "@confident"), GPU_HOURS),
    *declare_request_formulas(_TERM, f"{_CASE_CONDITIONS},"),
]


def _build_required_speed_factor(hours: str, max_hours: str) -> str:
    """Return the formula for the factor on the case's speed that brings `hours` to `max_hours`.

    All but the fixed hours are inversely proportional to the speed.
    """
    return f"({hours}-@fixed)/({max_hours}-@fixed)"


_TOTAL_COST = "N(other_costs)+IF(@committed_gpus>0,commitment_cost,0)+@price*MAX(0,@gpu_hours-@covered)"
_MEMORY = f"IF(@device_row>0,{_lookup_device_column('memory')},memory_gb)"
_RESULT_ROWS = [
    Formula("amount", "In the plan's unit", "@gpu_hours/hours_per_unit", AMOUNT),
    Formula("cost", "Bill", _TOTAL_COST, MONEY, condition="AND(has_cases,ISNUMBER(@price))"),
    Formula(
        "end_date",
        "Ends",
        build_end_date("@days", "@start"),
        DATE,
        condition=f"AND(has_cases,ISNUMBER(@start),N(@days)<{MAX_DATED_PLAN_DAYS})",
    ),
    Formula(
        "affordable",
        "Hours that the plan's bill buys",
        "(request_cost-other_costs)/@price",
        GPU_HOURS,
        condition="AND(has_cases,priced,N(@device_row)>0,N(@committed_gpus)=0)",
    ),
    Formula(
        "affordable_subtotal",
        "Of those, before a share of contingency",
        "@affordable/(1+IF(by_confidence,least_share,share_asked))",
        GPU_HOURS,
        condition="AND(has_cases,ISNUMBER(@affordable))",
    ),
    Formula(
        "break_even",
        "Speed at which it costs what the plan does",
        f"@speed*MAX({_build_required_speed_factor('@subtotal', '@affordable_subtotal')},"
        f"IF(ISNUMBER(@confident),{_build_required_speed_factor('@confident', '@affordable')},0))",
        PERCENT,
        condition="AND(has_cases,N(@affordable_subtotal)>N(@fixed))",
    ),
    Formula(
        "keeps_terms",
        "Keeps the price or the commitment on another accelerator",
        "IF(OR(@committed_gpus>0,AND(priced,N(INDEX(case_price,@row))=0)),1,0)",
        COUNT,
        condition=_HAS_OTHER_DEVICE,
        fallback="0",
    ),
    Formula(
        "too_small",
        "Has too few GPUs",
        f"IF(OR(@gpus<MAX(line_job_gpus),AND({_MEMORY}>0,@gpus*{_MEMORY}<state_gb)),1,0)",
        COUNT,
        condition="AND(has_cases,OR(N(@device_row)>0,AND(@row>0,N(@gpus)<gpus)))",
        fallback="0",
    ),
]

CASE_EVALUATIONS = Table(
    "trial",
    "Each case",
    [*_PARAMETER_ROWS, *_HOURS_ROWS, *_RESULT_ROWS],
    row_count=lambda sizes: sizes["case"],
    condition=_IS_ACTIVE,
    is_transposed=True,
)

MODULE = ModelModule([LINE_DEVICE_COLUMNS, CASE_EVALUATIONS])
