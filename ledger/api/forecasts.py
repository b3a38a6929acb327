"""`ledger.forecast`: updates a plan from training logs or usage records."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ledger.analysis.forecasts import apply_actuals
from ledger.api.plan import PathName, Plan, load


def _to_paths(names: PathName | Sequence[PathName]) -> list[Path]:
    return [Path(name) for name in (names if isinstance(names, Sequence) and not isinstance(names, str) else [names])]


def forecast(
    plan: Plan | PathName,
    logs: PathName | Sequence[PathName] = (),
    on_progress: Callable[[int], None] | None = None,
    *,
    usage: PathName | Sequence[PathName] = (),
    **options: Any,
) -> Plan:
    """Return a new plan: `plan` with the actuals from the files `logs` and `usage`. No file is written.

    `options` are the options of `flops-ledger forecast`, as keywords. `on_progress` receives increments in log bytes.
    """
    plan = plan if isinstance(plan, Plan) else load(plan)
    results = apply_actuals(plan.results, _to_paths(logs), _to_paths(usage), options, on_progress)
    return Plan(results, [*plan.sources, *_to_paths(logs), *_to_paths(usage)])
