"""`ledger.sweep`: evaluates a scenario for every combination of values of some keys."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd

from ledger.analysis.sweeps import Sweep
from ledger.api.plan import PathName, read_scenario
from ledger.model import MODEL


def _to_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | dict) else [values]


def sweep(scenario: PathName, vary: Mapping[str, Any]) -> pd.DataFrame:
    """Return one row per combination of the values in `vary`, by dotted key, applied to the file `scenario`.

    The columns are the varied keys, the totals, and any warning or problem.
    """
    combinations = Sweep(MODEL, read_scenario(Path(scenario)), {key: _to_list(values) for key, values in vary.items()})
    return pd.DataFrame(list(combinations), columns=combinations.columns)
