"""Total tokens, FLOPs and compute time over all phases."""

from ledger.compiler import Formula, ModelModule, Section
from ledger.expressions.units import FLOPS, GPU_HOURS, PERCENT_CHANGE, PETAFLOP_DAYS, ROUNDED_TOKENS

TRAINING_TOTALS = Section(
    "Training FLOPs",
    [
        Formula(
            "tokens",
            "Tokens",
            "SUM(phase_counted_tokens)",
            ROUNDED_TOKENS,
            note="Of all runs of the included phases.",
            is_headline=True,
        ),
        Formula("flops", "Training FLOPs", "SUM(phase_flops)", FLOPS, note="Forward and backward.", is_headline=True),
        Formula(
            "forward_flops", "Forward only", "SUMPRODUCT(phase_counted_tokens,phase_forward_flops_per_token)", FLOPS
        ),
        Formula("petaflop_days", "The same", "SUM(phase_petaflop_days)", PETAFLOP_DAYS, is_headline=True),
        Formula(
            "flops_6nd",
            "Plain 6ND",
            "SUM(phase_flops_6nd)",
            FLOPS,
            note="On all active parameters, without attention.",
            is_headline=True,
        ),
        Formula("error_of_6nd", "6ND against this count", "flops_6nd/flops-1", PERCENT_CHANGE, is_explained=False),
        Formula(
            "compute_hours",
            "Compute time",
            "SUM(phase_compute_hours)",
            GPU_HOURS,
            note="FLOPs ÷ (dense peak × MFU × 3,600).",
            is_headline=True,
        ),
    ],
)

MODULE = ModelModule([TRAINING_TOTALS])
