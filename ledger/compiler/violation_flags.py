"""Generates the formulas that flag invalid inputs. Pasting bypasses data validation, so every input cell has a flag."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

from ledger.compiler.declarations import ALWAYS, POSITION, Column, Formula, Input, LabelColumn, Table, ValidationRule
from ledger.compiler.text_formulas import build_text_formula
from ledger.expressions.references import GLOBAL_PREFIX, ROW_PREFIX, find_references
from ledger.expressions.units import COUNT

_NON_BLANK_OFFSET = 1000  # added to the flag of a non-blank cell, which gives it priority


def build_constraint_rule(item: Input, cell: str) -> ValidationRule:
    """Return the rule that the reference `cell` is non-blank if `item` is required, and satisfies its constraint."""
    required_condition = str(item.required).upper() if isinstance(item.required, bool) else item.required
    violation_condition = (
        f"IF(ISBLANK({cell}),{required_condition},"
        f"{item.constraint.build_violation_formula(cell + '_read' * item.allows_suffix)})"
    )
    return ValidationRule(
        input_name=item.name,
        violation_condition=violation_condition,
        message=f"must be {item.constraint.describe()}",
        code="invalid_value",
    )


def _declare_parsed_number(item: Input) -> Formula:
    """Return the column `<name>_read`, which parses text such as 2.5T or 8k in `item` as a number.

    The exponent keeps VALUE from parsing a date, and MID(1/2,2,1) gives the locale's decimal separator.
    """
    cell = f"@{item.name}"
    digits = f'SUBSTITUTE(SUBSTITUTE(TRIM(LEFT({cell},LEN({cell})-1)),",","?"),".",MID(1/2,2,1))'
    power = f'FIND(UPPER(RIGHT({cell},1)),"KMBT")'
    number = (
        f'VALUE({digits}&"E0")*1024^{power}' if item.constraint.kind == "length" else f'VALUE({digits}&"E"&3*{power})'
    )
    formula = f"IF(ISTEXT({cell}),{number},{cell})"
    return Formula(
        f"{item.name}_read", f"{item.label}, as a number", formula, item.unit, condition=f"NOT(ISBLANK({cell}))"
    )


def ignore_error_values(rule: ValidationRule, scalar_names: Collection[str]) -> ValidationRule:
    """Return `rule` changed to pass if a cell of its row, or one of `scalar_names`, that it reads holds an error value.

    That cell's constraint rule reports the error, which must not propagate. A deferred rule is returned unchanged.
    """
    references = [
        prefix + name
        for prefix, name in find_references(rule.violation_condition)
        if prefix == ROW_PREFIX or (prefix == GLOBAL_PREFIX and name in scalar_names)
    ]
    if rule.is_deferred or not references:
        return rule
    return rule._replace(
        violation_condition=f"IF(ISERROR({'&'.join(dict.fromkeys(references))}),FALSE,{rule.violation_condition})"
    )


def build_address_formula(name: str, row: str = "", column: str = "") -> str:
    """Return a formula for an address such as Phases!C7 on the sheet of the symbol `name`.

    `row` and `column` are formulas for 1-based numbers, and default to those of the symbol.
    """
    return f'sheet.{name}&"!"&ADDRESS({row or f"ROW({name})"},{column or f"COLUMN({name})"},4)'


def build_rule_table(
    name: str, title: str, rules: Sequence[ValidationRule], labels: dict[str, str], condition: str
) -> Table:
    """Return a table with one row for each of `rules` on scalar inputs. `labels` is keyed by input name."""
    return Table(
        name,
        title,
        [
            LabelColumn("input", "Input", tuple(labels[rule.input_name] for rule in rules)),
            Formula(
                "broken", "Broken", tuple(f"IF({rule.violation_condition},1,0)" for rule in rules), COUNT, fallback="0"
            ),
            Formula(
                "cell", "Cell", tuple(build_address_formula(rule.input_name) for rule in rules), condition="@broken=1"
            ),
            LabelColumn("message", "Requirement", tuple(rule.message for rule in rules)),
        ],
        row_count=len(rules),
        condition=condition,
    )


def find_input_spans(table: Table) -> list[tuple[str, str]]:
    """Return the names of the first and last column of each run of adjacent input columns in `table`."""
    runs = [list(run) for is_input, run in groupby(table.columns, lambda item: isinstance(item, Input)) if is_input]
    return [(run[0].name, run[-1].name) for run in runs]


def get_input_range_names(table: Table) -> list[str]:
    """Return a defined name for each input span. Its range runs from the header to below the last row of `table`."""
    return [table.qualify_name(f"area_{span_number}") for span_number, _ in enumerate(find_input_spans(table), 1)]


def extract_flagged_column(flag: str) -> str:
    """Return a formula for the 1-based worksheet column that the value of the reference `flag` encodes."""
    return f"MOD({flag},{_NON_BLANK_OFFSET})"


def _declare_flag(rule_index: int, rule: ValidationRule, label: str, is_constraint_rule: bool) -> Formula:
    # An invalid value is reported before the blank cells that it makes required.
    priority = f"+{_NON_BLANK_OFFSET}*COUNTA(@{rule.input_name})" if is_constraint_rule else ""
    return Formula(
        f"flag_{rule_index}",
        f"{label} {rule.message}",
        f"IF({rule.violation_condition},COLUMN(@{rule.input_name}){priority},0)",
        COUNT,
        condition="@on=1" if rule.is_deferred else "@filled>0",
        fallback="0",
        width=30,
    )


def add_flag_columns(table: Table, scalar_names: Collection[str]) -> Table:
    """Return `table` with row state, summary and `flag_<index>` working columns; `index` is 0-based in its new `rules`.

    A flag is 0, or the 1-based worksheet column of the invalid input, plus `_NON_BLANK_OFFSET` if a non-blank value
    violates its constraint.
    """
    rules = [build_constraint_rule(item, f"@{item.name}") for item in table.inputs]
    rules += sorted(
        (ignore_error_values(rule, scalar_names) for rule in table.rules), key=lambda rule: rule.is_deferred
    )
    labels = {item.name: item.label for item in table.inputs}
    flags = [
        _declare_flag(index, rule, labels[rule.input_name], index < len(labels)) for index, rule in enumerate(rules)
    ]
    last_flag, last_immediate_flag = flags[-1].name, flags[sum(not rule.is_deferred for rule in rules) - 1].name
    input_spans = ",".join(f"@{first}:@{last}" for first, last in find_input_spans(table))
    include_condition = '@include<>"no"' if "include" in labels else "TRUE"
    address = build_address_formula(table.qualify_name("blamed"), row="ROW()", column=extract_flagged_column("@blamed"))
    requirement = f"INDEX(header.flag_0:header.{last_flag},MATCH(@blamed,@flag_0:@{last_flag},0))"
    row_state_columns: list[Column] = [
        POSITION,
        Formula("in_step", "No gap above", "IF(@position=COUNT(upto.position),1,0)", COUNT, condition=ALWAYS),
        Formula("filled", "Cells filled", f"COUNTA({input_spans})", COUNT, condition=ALWAYS),
        Formula(
            "on", "Counts", f"IF(AND(@filled>0,{include_condition}),1,0)", COUNT, condition="inputs_ok", fallback="0"
        ),
        *(_declare_parsed_number(item) for item in table.inputs if item.allows_suffix),
    ]
    summary_columns: list[Column] = [
        Formula("faults", "Bad inputs", f"SUM(@flag_0:@{last_immediate_flag})", COUNT, condition=ALWAYS),
        Formula("blamed", "Column at fault", f"MAX(@flag_0:@{last_flag})", COUNT, condition=ALWAYS),
        Formula(
            "problem", "Problem", build_text_formula(f"[{address}]: [{requirement}]."), condition="@blamed>0", width=60
        ),
    ]
    return replace(
        table, working_columns=[*row_state_columns, *table.working_columns, *summary_columns, *flags], rules=rules
    )


def declare_stray_cell_counts(table: Table) -> list[Formula]:
    """Return formulas that count the non-blank cells in rows of `table` that lack formulas: inserted, or below the
    last.

    `<table>_strays` excludes the user's totals below the last row: formulas, and text labels in the first column.
    """
    range_names, outside_name, position_name = (
        get_input_range_names(table),
        table.qualify_name("outside"),
        table.qualify_name("position"),
    )
    header_terms = "".join(f"-COUNTA(INDEX({range_name},1,0))" for range_name in range_names)
    label_term = f"+(COLUMN({range_names[0]})=1)*ISTEXT({range_names[0]})"
    last_row = f"ROW(INDEX({position_name},ROWS({position_name})))"
    total_terms = "".join(
        f"-SUMPRODUCT((ROW({range_name})>{last_row})*(_xlfn.ISFORMULA({range_name}){label_term * (not index)}>0))"
        for index, range_name in enumerate(range_names)
    )
    formulas = {
        outside_name: (
            "cells outside the rows",
            f"COUNTA({','.join(range_names)}){header_terms}-SUM({table.qualify_name('filled')})",
        ),
        table.qualify_name("strays"): (
            "without totals",
            f"IF(AND({outside_name}>0,can_watch),{outside_name}{total_terms},{outside_name})",
        ),
    }
    return [
        Formula(name, f"{table.title}: {description}", formula, COUNT, condition=ALWAYS)
        for name, (description, formula) in formulas.items()
    ]


def declare_invalid_column(inputs: Sequence[Input], condition: str) -> Formula:
    """Return the flag column of a reference table: the last 1-based worksheet column of invalid `inputs`, or 0."""
    flags = (
        f"IF({build_constraint_rule(item, f'@{item.name}').violation_condition},COLUMN(@{item.name}),0)"
        for item in inputs
    )
    return Formula("blamed", "Column at fault", f"MAX({','.join(flags)})", COUNT, condition=condition, fallback="0")


def is_flag(name: str) -> bool:
    """Return whether the symbol `name` is a flag column from `add_flag_columns`."""
    return "_flag_" in name
