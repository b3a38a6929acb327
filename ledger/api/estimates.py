"""`ledger.estimate`: the estimate of a single phase, without a scenario file."""

from typing import Any

from ledger.analysis.estimates import estimate_phase
from ledger.model import MODEL


def estimate(forward_only: bool = False, **options: Any) -> dict[str, Any]:
    """Return what `flops-ledger estimate --json` prints. `options` are that command's options, as keywords."""
    return estimate_phase(MODEL, options, forward_only)
