"""Combines the violation flags into the `check` table and the two validity conditions.

The conditions keep an invalid input from propagating. `inputs_ok` is true if no immediate rule is violated; `plan_ok`
also requires the deferred rules and the blocking rules to pass.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ledger.compiler import violation_flags
from ledger.compiler.declarations import (
    ALWAYS,
    BlockingRule,
    DiagnosticRule,
    Formula,
    Input,
    LabelColumn,
    Section,
    Table,
    ValidationRule,
)
from ledger.compiler.text_formulas import build_text_formula, quote_text
from ledger.expressions.units import COUNT, YES_NO

STRAY_ROW_ADVICE = "Move its entries to a spare row, or copy a whole row and insert the copy between two others."
LIST_FULL_ADVICE = "Take some out, run flops-ledger export, add them to the scenario, and build it again."
CHECK_TABLE = Table("check", "Checks", [], condition=ALWAYS)  # placeholder; `compile_validation` adds its columns


class ValidationBlocks(NamedTuple):
    """The output of `compile_validation`."""

    tables: list[Table]  # all tables: input tables with their flag columns, plus the rule and check tables
    validity_conditions: Section  # declares `inputs_ok` and `plan_ok`
    # The rules on scalar inputs, by the name of their table and in its row order.
    rules: dict[str, list[ValidationRule]]
    diagnostic_rules: list[DiagnosticRule | BlockingRule]  # in the row order of the `check` table
    stray_count_names: list[str]  # the symbols that count cells outside the rows of each input table


def compile_validation(
    sections: Sequence[Section], tables: Sequence[Table], diagnostic_rules: Sequence[DiagnosticRule | BlockingRule]
) -> ValidationBlocks:
    """Return the validation of the inputs of `sections` and `tables`, with `diagnostic_rules` in the `check` table."""
    items = {item.name: item for section in sections for item in section.items}
    inputs = [item for item in items.values() if isinstance(item, Input)]
    labels = {item.name: item.label for item in inputs}
    declared_rules = [
        violation_flags.ignore_error_values(rule, items) for section in sections for rule in section.rules
    ]
    immediate_rules = [violation_flags.build_constraint_rule(item, item.name) for item in inputs] + [
        rule for rule in declared_rules if not rule.is_deferred
    ]
    deferred_rules = [rule for rule in declared_rules if rule.is_deferred]
    immediate_table = violation_flags.build_rule_table("rule", "Rules for the inputs", immediate_rules, labels, ALWAYS)
    deferred_table = violation_flags.build_rule_table(
        "late_rule", "Rules across sheets", deferred_rules, labels, "inputs_ok"
    )

    tables = [violation_flags.add_flag_columns(table, items) if table.is_validated else table for table in tables]
    input_tables = [table for table in tables if table.is_validated]
    catalogs = [table for table in tables if is_validated_catalog(table)]
    blocking_rules = [
        rule for rule in diagnostic_rules if isinstance(rule, BlockingRule) and rule.condition == "inputs_ok"
    ]
    all_rules = [
        *map(_declare_catalog_diagnostic, catalogs),
        _declare_scalar_diagnostic(immediate_table, "Every assumption is usable", code="invalid_assumption"),
        *map(_declare_input_table_diagnostic, input_tables),
        _declare_scalar_diagnostic(deferred_table, "Assumptions and phases agree", code="inconsistent_assumptions"),
        *blocking_rules,
        *(rule for rule in diagnostic_rules if rule not in blocking_rules),
    ]
    return ValidationBlocks(
        [*tables, immediate_table, deferred_table, _declare_check_table(all_rules, input_tables)],
        _declare_validity_conditions(input_tables, catalogs, blocking_rules),
        {immediate_table.name: immediate_rules, deferred_table.name: deferred_rules},
        all_rules,
        [formula.name for table in input_tables for formula in violation_flags.declare_stray_cell_counts(table)],
    )


def is_validated_catalog(table: Table) -> bool:
    """Return whether `table` holds reference data and has a column from `declare_invalid_column`."""
    return bool(table.load_reference_rows) and any(column.name == "blamed" for column in table.working_columns)


def _declare_validity_conditions(
    input_tables: Sequence[Table], catalogs: Sequence[Table], blocking_rules: Sequence[BlockingRule]
) -> Section:
    """Return the section with `inputs_ok`, `plan_ok` and the stray cell counts of `input_tables`."""
    immediate_flags = ",".join(["rule_broken", *(table.qualify_name("blamed") for table in catalogs)])
    table_violation_count = "+".join(f"SUM({table.name}_faults)+ABS({table.name}_strays)" for table in input_tables)
    deferred_flags = ",".join(["late_rule_broken", *(table.qualify_name("blamed") for table in input_tables)])
    blocking_conditions = ",".join(rule.failure_condition for rule in blocking_rules)
    return Section(
        "Gates",
        [
            *(formula for table in input_tables for formula in violation_flags.declare_stray_cell_counts(table)),
            Formula("inputs_ok", "Every input is usable", f"SUM({immediate_flags})+{table_violation_count}=0", YES_NO),
            Formula(
                "plan_ok",
                "The plan can be calculated",
                f"NOT(OR(SUM({deferred_flags})>0,{blocking_conditions}))",
                YES_NO,
                condition="inputs_ok",
                fallback="FALSE",
            ),
        ],
        condition=ALWAYS,
    )


def _declare_scalar_diagnostic(table: Table, label: str, *, code: str) -> DiagnosticRule:
    """Return an error rule that reports the first violated row of `table`, which is from `build_rule_table`."""
    address, input_label, requirement = (
        f"INDEX({table.name}_{column},MATCH(1,{table.name}_broken,0))" for column in ("cell", "input", "message")
    )
    message = build_text_formula(f"[{address}]: [{input_label}] [{requirement}].")
    return DiagnosticRule(
        label,
        failure_condition=f"SUM({table.name}_broken)>0",
        message=message,
        code=code,
        level="Error",
        condition=table.condition,
    )


def _declare_catalog_diagnostic(table: Table) -> DiagnosticRule:
    """Return an error rule that reports an invalid cell in the selected row of the reference table `table`."""
    flag_name = table.qualify_name("blamed")
    address = violation_flags.build_address_formula(
        flag_name, row=f"ROW(INDEX({flag_name},MATCH(MAX({flag_name}),{flag_name},0)))", column=f"MAX({flag_name})"
    )
    return DiagnosticRule(
        f"{table.title}: the row in use is usable",
        failure_condition=f"MAX({flag_name})>0",
        message=build_text_formula(f"[{address}]: must be a positive number in its column's unit."),
        code=f"invalid_{table.name}_row",
        level="Error",
        condition=ALWAYS,
    )


def _declare_input_table_diagnostic(table: Table) -> DiagnosticRule:
    """Return an error rule that reports a violation in the input table `table`, or else a row that lacks formulas."""
    flag_name, range_name = table.qualify_name("blamed"), violation_flags.get_input_range_names(table)[0]
    address = violation_flags.build_address_formula(
        flag_name, row=f"ROW(INDEX({range_name},1,1))+SUM({table.name}_in_step)+1", column="1"
    )
    stray_row_message = build_text_formula(
        f"[{address}]: a row at or below this one has no formulas, so it is not counted. {STRAY_ROW_ADVICE}"
    )
    violation_message = f"INDEX({table.name}_problem,MATCH(MAX({flag_name}),{flag_name},0))"
    return DiagnosticRule(
        f"{table.title}: every row is usable",
        failure_condition=f"OR(MAX({flag_name})>0,{table.name}_strays<>0)",
        message=f"IF(MAX({flag_name})>0,{violation_message},{stray_row_message})",
        code=f"invalid_{table.name}_row",
        level="Error",
        condition=ALWAYS,
    )


def _to_diagnostic_rule(rule: BlockingRule, input_tables: Sequence[Table]) -> DiagnosticRule:
    """Return `rule` as an error whose message starts with its input's address, or sheet name for a table column."""
    is_table_input = any(
        rule.input_name == table.qualify_name(item.name) for table in input_tables for item in table.inputs
    )
    location = f"sheet.{rule.input_name}" if is_table_input else violation_flags.build_address_formula(rule.input_name)
    message = build_text_formula(f"[{location}]: {rule.message}")
    return DiagnosticRule(
        rule.label,
        failure_condition=rule.failure_condition,
        message=message,
        code=rule.code,
        level="Error",
        condition=rule.condition,
    )


def _build_result_formula(rule: DiagnosticRule) -> str:
    """Return a formula for the result of `rule`: its level, "OK", or "n/a" while its condition is false."""
    result = f'IF({rule.failure_condition},{quote_text(rule.level)},"OK")'
    return result if rule.condition == ALWAYS else f'IF({rule.condition},{result},"n/a")'


def _declare_check_table(rules: Sequence[DiagnosticRule | BlockingRule], input_tables: Sequence[Table]) -> Table:
    """Return `CHECK_TABLE` with one row for each of `rules`."""
    diagnostic_rules = [
        _to_diagnostic_rule(rule, input_tables) if isinstance(rule, BlockingRule) else rule for rule in rules
    ]
    severity = 'IF(ISERROR(@result),2,IF(@result="Error",2,IF(@result="Warning",1,0)))'
    return replace(
        CHECK_TABLE,
        columns=[
            LabelColumn("label", "Check", tuple(rule.label for rule in diagnostic_rules), width=48),
            Formula("result", "Result", tuple(map(_build_result_formula, diagnostic_rules)), width=11),
            Formula(
                "message",
                "What to know",
                tuple(rule.message for rule in diagnostic_rules),
                condition='AND(@result<>"OK",@result<>"n/a")',
                width=135,
            ),
        ],
        working_columns=[Formula("severity", "Severity", severity, COUNT)],
        row_count=len(diagnostic_rules),
    )
