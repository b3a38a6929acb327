"""Reads the evaluated violation flags, to find which inputs violate which rules."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ledger.compiler import BlockingRule, Input, Table, ValidationRule
from ledger.compiler.validation import is_validated_catalog
from ledger.compiler.violation_flags import build_constraint_rule
from ledger.evaluation.results import EvaluatedValues


class Violation(NamedTuple):
    """A violation of a `ValidationRule` by one input cell."""

    item: Input
    message: str  # follows the input's name
    code: str  # the rule's diagnostic code
    table: Table | None = None  # None for a scalar input
    row_index: int = 0  # 0-based, in `table`

    @property
    def name(self) -> str:
        """The symbol name of the input."""
        return self.table.qualify_name(self.item.name) if self.table else self.item.name

    def get_value(self, inputs: Mapping[str, Any]) -> Any:
        """Return the invalid value from `inputs`."""
        return inputs[self.name][self.row_index] if self.table else inputs[self.name]


def _iter_nonzero_flags(flags: list[Any]) -> Iterator[tuple[int, float]]:
    """Yield the 0-based row index and the value of each positive number in `flags`."""
    return ((row_index, flag) for row_index, flag in enumerate(flags) if isinstance(flag, float) and flag > 0)


def _create_violation(
    values: EvaluatedValues, item: Input, rule: ValidationRule, table: Table | None = None, row_index: int = 0
) -> Violation:
    """Return the violation of `rule` by `item`. For a blank cell, the code `invalid_value` becomes `missing_value`."""
    violation = Violation(item, rule.message, rule.code, table, row_index)
    if (
        rule.code == "invalid_value"
        and (values[violation.name][row_index] if table else values[violation.name]) is None
    ):
        return violation._replace(code="missing_value")
    return violation


def _iter_violations(values: EvaluatedValues) -> Iterator[Violation]:
    """Yield the violations of scalar inputs, then of input tables, then of reference tables."""
    graph = values.model
    for table_name, rules in graph.validation_rules.items():
        for row_index, _ in _iter_nonzero_flags(values[f"{table_name}_broken"]):
            yield _create_violation(values, graph.inputs[rules[row_index].input_name], rules[row_index])
    for table in graph.input_tables:
        items = {item.name: item for item in table.inputs}
        for rule_index, rule in enumerate(table.rules):
            for row_index, _ in _iter_nonzero_flags(values[table.qualify_name(f"flag_{rule_index}")]):
                yield _create_violation(values, items[rule.input_name], rule, table, row_index)
    for table in filter(is_validated_catalog, graph.tables.values()):
        inputs_by_column = {float(values.ranges[table.qualify_name(item.name)].column): item for item in table.inputs}
        for row_index, column in _iter_nonzero_flags(values[table.qualify_name("blamed")]):
            if item := inputs_by_column.get(column):
                yield _create_violation(values, item, build_constraint_rule(item, ""), table, row_index)


def find_violations(values: EvaluatedValues) -> list[Violation]:
    """Return the first violation of each input cell."""
    violations_by_cell: dict[tuple[str, int], Violation] = {}
    for violation in _iter_violations(values):
        violations_by_cell.setdefault((violation.name, violation.row_index), violation)
    return list(violations_by_cell.values())


def find_failed_blocking_rules(values: EvaluatedValues) -> list[BlockingRule]:
    """Return the blocking rules whose row of the `check` table is an error."""
    check_results = values["check_result"]
    return [rule for row_index, rule in values.model.blocking_rules.items() if check_results[row_index] == "Error"]
