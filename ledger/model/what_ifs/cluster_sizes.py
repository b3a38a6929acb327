"""The plan's duration, GPU-hours and cost on smaller and larger clusters."""

from ledger.compiler import POSITION, Formula, ModelModule, Table, build_conditional_label
from ledger.expressions.units import COST_LABEL, DATE, DAYS, GPU_HOURS, GPUS, MONEY, NUMBER, PERCENT
from ledger.model.lines.line_items import NO_RANGE
from ledger.model.schedule.dates import build_end_date
from ledger.model.what_ifs.cluster_goodput import declare_cluster_percentile_columns
from ledger.model.what_ifs.variants import CLUSTER_SIZE_COUNT, CLUSTER_SIZE_VARIANTS, get_variant_column

_PLAN_ROW = (CLUSTER_SIZE_COUNT + 1) // 2


# Speed-independent hours, with their contingency if that is a share of the subtotal.
_IS_SIZED_BY_PERCENTILE = "AND(by_confidence,contingency_hours>least_share*subtotal_hours*(1+1E-9))"
_FIXED_HOURS = (
    f"SUMIF(line_speed_from,{NO_RANGE},line_weight)*IF({_IS_SIZED_BY_PERCENTILE},1,request_hours/subtotal_hours)"
)


def _lookup_cluster_total(total: str) -> str:
    return f"INDEX(what_if_{total},{get_variant_column(CLUSTER_SIZE_VARIANTS[0]) - 1}+@position)"


CLUSTERS = Table(
    "size",
    "The same work on other clusters",
    [
        Formula(
            "label",
            "Cluster",
            f'FIXED(@gpus,0)&" GPUs"&IF(@position={_PLAN_ROW}," (the plan)",IF(@gpus<fewest_gpus," (too few)",""))',
        ),
        Formula("days", "Days", _lookup_cluster_total("days"), DAYS),
        Formula("last_date", '=IF(dated,"Ends","")', build_end_date("@days"), DATE, condition="dated"),
        Formula("gpu_hours", "Request", _lookup_cluster_total("gpu_hours"), GPU_HOURS),
        Formula("cost", COST_LABEL, _lookup_cluster_total("cost"), MONEY, condition="priced"),
        Formula("speed_share", "If speed scales to", "(1-loss_per_doubling)^LOG(@gpus/gpus,2)", PERCENT),
        Formula("scaled_hours", "Request then", "(@gpu_hours-@unpaced)/@speed_share+@unpaced", GPU_HOURS),
    ],
    working_columns=[
        POSITION,
        Formula("wanted", "GPUs before rounding", f"gpus*2^(@position-{_PLAN_ROW})", NUMBER),
        Formula(
            "gpus",
            "GPUs",
            f"IF(OR(@position={_PLAN_ROW},@wanted<node_size),MAX(1,ROUND(@wanted,0)),"
            "ROUND(@wanted/node_size,0)*node_size)",
            GPUS,
        ),
        Formula("unpaced", "Hours that no speed moves", _FIXED_HOURS, GPU_HOURS),
        *declare_cluster_percentile_columns("plan_ok"),
    ],
    row_count=CLUSTER_SIZE_COUNT,
    hint=build_conditional_label(
        "plan_ok",
        "What typing these GPUs gives. The last two columns also take [loss_per_doubling:percent1] off every speed "
        "for each doubling.",
    ),
)

MODULE = ModelModule([CLUSTERS])
