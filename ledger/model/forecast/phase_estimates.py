"""Each tracked phase's speed and GPU-hours, estimated from the actuals."""

from ledger.compiler import POSITION, Formula, ModelModule, Table
from ledger.expressions.units import (
    COUNT,
    DAYS,
    FLOPS_PER_TOKEN,
    GPU_HOURS,
    HOURS,
    PERCENT,
    ROUNDED_TOKENS,
    SCIENTIFIC,
    SPEED,
)
from ledger.model.forecast.actuals import lookup_phase_column
from ledger.model.throughput.benchmarks import build_fitted_seconds


def _build_phase_tokens(cumulative_tokens: str) -> str:
    """Return the formula for the current phase's part of `cumulative_tokens`. The last phase gets any excess."""
    return f"MAX(0,IF(@position=followed_count,{cumulative_tokens}-@begin,MIN({cumulative_tokens}-@begin,@tokens)))"


_DAYS_PER_GPU_HOUR = f"{lookup_phase_column('days')}/@planned_hours"
PHASE_ESTIMATES = Table(
    "outlook",
    "Phase by phase",
    [
        Formula("name", "Phase", lookup_phase_column("label")),
        Formula("done", "Done", _build_phase_tokens("tokens_done"), ROUNDED_TOKENS),
        Formula("left", "Left", "MAX(0,@tokens-@done)", ROUNDED_TOKENS),
        Formula("planned_mfu", "Planned MFU", lookup_phase_column("mfu"), PERCENT),
        Formula("mfu", "Forecast MFU", "@planned_mfu*@speed/@planned_speed*speed_up", PERCENT),
        Formula("planned_hours", "Planned", lookup_phase_column("gpu_hours"), GPU_HOURS),
        Formula("gpu_hours", "At completion", "@spent+@remaining", GPU_HOURS),
    ],
    working_columns=[
        POSITION,
        Formula("row", "Row of Phases", "MATCH(@position,phase_followed,0)", COUNT),
        Formula("tokens", "Planned", lookup_phase_column("counted_tokens"), ROUNDED_TOKENS),
        Formula("begin", "Tokens before it", "SUM(upto.tokens)-@tokens", ROUNDED_TOKENS),
        Formula("before_log", "Done before the log", _build_phase_tokens("tokens_before_log"), ROUNDED_TOKENS),
        Formula("gpus", "GPUs", lookup_phase_column("cluster"), COUNT),
        Formula("planned_speed", "Planned", lookup_phase_column("speed"), SPEED),
        Formula("measured", "Measured", "SUMIF(measured_number,@position,measured_speed)", SPEED, fallback="0"),
        Formula(
            "benchmarks",
            "Serves as a benchmark",
            f"IF(AND(@measured>0,{lookup_phase_column('peak_flops')}=peak_flops),@position,0)",
            COUNT,
            fallback="0",
        ),
        Formula(
            "attention", "Causal attention", lookup_phase_column("causal_attention"), FLOPS_PER_TOKEN, fallback="0"
        ),
        Formula(
            "is_plain",
            "Takes the FLOPs of training",
            f"IF({lookup_phase_column('flops_per_token')}={lookup_phase_column('model_flops')},1,0)",
            COUNT,
        ),
        Formula(
            "fit_seconds",
            "Seconds to fit",
            "1/@measured",
            SCIENTIFIC,
            condition="AND(@benchmarks>0,@is_plain=1)",
            fallback="0",
        ),
        Formula(
            "carried",
            "Speed at the plan's shared MFU",
            f"{lookup_phase_column('shared_mfu')}*peak_flops/{lookup_phase_column('flops_per_token')}",
            SPEED,
        ),
        Formula(
            "basis",
            "Speed from",
            f'IF(@measured>0,"measured",IF(OR(MAX(outlook_benchmarks)=0,{lookup_phase_column("shares_speed")}=0),'
            '"planned",IF(refit_slope*@is_plain>0,"fitted","carried")))',
        ),
        Formula(
            "speed",
            "Forecast",
            'IF(@basis="measured",@measured,IF(@basis="planned",@planned_speed,'
            f'IF(@basis="fitted",1/{build_fitted_seconds("refit_intercept", "refit_slope", "@attention")},'
            f"@carried*measured_over_carried)))",
            SPEED,
        ),
        Formula("stated_so_far", "Measured so far", "SUMIF(measured_number,@position,measured_speed_so_far)", SPEED),
        Formula("speed_so_far", "Of the tokens done", "IF(@stated_so_far>0,@stated_so_far,@speed)", SPEED),
        Formula("ideal", "Done, without lost time", "@done/@speed_so_far/3600", GPU_HOURS),
        Formula("ideal_before", "Of that, before the log", "@before_log/@speed_so_far/3600", GPU_HOURS),
        Formula("ideal_logged", "The rest, in wall-clock time", "(@ideal-@ideal_before)/@gpus", HOURS),
        Formula("goodput", "Planned goodput", lookup_phase_column("goodput"), PERCENT),
        Formula("allowed", "The rest, at that goodput", "(@ideal-@ideal_before)/@goodput", GPU_HOURS),
        Formula("spent", "Spent", "gpu_hours_spent*@ideal/SUM(outlook_ideal)", GPU_HOURS),
        Formula(
            "remaining", "Remaining", "@left/@speed/3600/MIN(MAX(1,pace),pace*@goodput/planned_goodput)", GPU_HOURS
        ),
        Formula("spent_days", "Spent", f"@spent*{_DAYS_PER_GPU_HOUR}/gpus_then", DAYS),
        Formula("remaining_days", "Remaining", f"@remaining*{_DAYS_PER_GPU_HOUR}", DAYS),
        Formula("days", "In all", "@spent_days+@remaining_days", DAYS),
        Formula("line", "Place among the lines", lookup_phase_column("order"), COUNT),
        Formula("stage", "Its stage", lookup_phase_column("stage_number"), COUNT),
        Formula("first_day", "Planned to begin", "INDEX(line_begin,@line)", DAYS, fallback="0"),
        Formula("last_day", "Planned to end", "INDEX(line_end,@line)", DAYS, fallback="0"),
        Formula("pace", "Planned tokens per day", "@tokens/(@last_day-@first_day)", ROUNDED_TOKENS, fallback="0"),
        Formula(
            "causal_mfu", "Forecast MFU, causal", f"@mfu/@planned_mfu*{lookup_phase_column('mfu_causal')}", PERCENT
        ),
    ],
    row_count=lambda sizes: sizes["phase"],
    condition="AND(tracking,@position<=followed_count)",
)

MODULE = ModelModule([PHASE_ESTIMATES])
