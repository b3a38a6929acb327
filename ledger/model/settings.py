"""Settings: heuristic constants that are declared as inputs, so that a planner can override them."""

from ledger.compiler import Input
from ledger.compiler.constraints import ValueConstraint
from ledger.expressions.units import Unit


def declare_setting(
    name: str, label: str, constraint: ValueConstraint, unit: Unit, default: float | None, note: str
) -> Input:
    """Return the input with the scenario key `settings.{name}`. It is optional if `default` is None."""
    is_required = default is not None
    return Input(
        name,
        label,
        key=f"settings.{name}",
        constraint=constraint,
        unit=unit,
        note=note,
        required=is_required,
        default=default,
    )
