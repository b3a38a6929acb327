"""Conversion of another plan's results to a scenario's `baseline` block."""

from pathlib import Path
from typing import Any

from ledger.errors import InputError, Problem
from ledger.evaluation.results import Results
from ledger.model.summary.baseline import BASELINE_SNAPSHOT, build_baseline_rows
from ledger.scenario.writer import format_scenario_value


def build_baseline_block(plan: Results, name: str) -> dict[str, Any]:
    """Return a scenario `baseline` block, called `name`, that holds a snapshot of `plan`."""
    constraints = {item.key: item.constraint for item in BASELINE_SNAPSHOT.inputs}
    lines = [
        {key: format_scenario_value(value, constraints[key]) for key, value in row.items() if value is not None}
        for row in build_baseline_rows(plan)
    ]
    return {"name": name, "lines": lines}


def check_baseline_currency(plan: Results, baseline: Results, baseline_path: Path) -> None:
    """Raise InputError at `baseline_path` if `plan` and `baseline` are priced in different currencies."""
    if plan["priced"] and baseline["priced"] and plan["currency"].upper() != baseline["currency"].upper():
        message = (
            f"baseline currency {baseline['currency']} differs from plan currency {plan['currency']}, "
            "and currencies are not converted."
        )
        raise InputError(Problem(str(baseline_path), message, code="currency_mismatch"))
