"""Collect a scenario's parse errors and rule violations, each with its location."""

from ledger.compiler import Input
from ledger.errors import Problem
from ledger.evaluation.results import EvaluatedValues
from ledger.evaluation.violations import Violation, find_failed_blocking_rules, find_violations
from ledger.expressions.number_formatting import format_input_value
from ledger.scenario.document import KeyPath, LineLocation, format_key_path
from ledger.scenario.reader import Scenario
from ledger.scenario.writer import format_scenario_value


def _get_key_path(violation: Violation, scenario: Scenario) -> KeyPath:
    entry_path: KeyPath = (
        scenario.line_paths[violation.table.name][violation.row_index]
        if violation.table and violation.table.key
        else ()
    )
    return (*entry_path, *violation.item.key.split("."))


def _format_violation(violation: Violation, path: KeyPath, value: object) -> str:
    """Return the error message for `violation`, whose key is at `path` and has `value`."""
    key = format_key_path(path).removesuffix(".base")
    if value is None and violation.message.startswith("must be"):
        return f"{key} is missing: it {violation.message}. {violation.item.note}"
    if isinstance(value, float) and (violation.item.constraint.kind == "fraction" or violation.item.constraint.is_date):
        return f"{key} {violation.message}; found {format_scenario_value(value, violation.item.constraint)}."
    formatted_value = repr(value) if isinstance(value, str) else format_input_value(value)
    return f"{key} {violation.message}" + ("." if value is None else f"; found {formatted_value}.")


def find_scenario_problems(
    scenario: Scenario, values: EvaluatedValues, include_blocking_rules: bool = True
) -> list[Problem]:
    """Return the problems of `scenario`, sorted by line number. `values` has the flags evaluated from its inputs.

    With `include_blocking_rules`, failed blocking rules are returned when there is no other problem.
    """
    problems, get_location = list(scenario.problems), scenario.document.get_location
    if values["plan_ok"] is not True:
        for violation in find_violations(values):
            path = _get_key_path(violation, scenario)
            if not scenario.is_reported(path):
                problems.append(
                    Problem(
                        get_location(path),
                        _format_violation(violation, path, violation.get_value(scenario.inputs)),
                        code=violation.code,
                    )
                )
    if include_blocking_rules and not problems:
        for blocking_rule in find_failed_blocking_rules(values):
            declaration, _, table = scenario.model[blocking_rule.input_name]
            key = table.key if table else declaration.key if isinstance(declaration, Input) else ""
            problems.append(
                Problem(get_location(tuple(key.split("."))), blocking_rule.message, code=blocking_rule.code)
            )
    return sorted(problems, key=lambda problem: problem.place.line if isinstance(problem.place, LineLocation) else 0)
