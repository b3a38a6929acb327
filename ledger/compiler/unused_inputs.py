"""Compiles `UnusedInputRule`s to formulas that report which supplied inputs have no effect, and why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ledger.compiler.declarations import (
    DiagnosticRule,
    Formula,
    Input,
    LabelColumn,
    Section,
    Table,
    TableExtension,
    UnusedInputRule,
)
from ledger.compiler.text_formulas import ConditionalText, build_text_formula, quote_text
from ledger.expressions.references import ROW_PREFIX, find_references
from ledger.expressions.units import COUNT, YES_NO


class UnusedInputDiagnostics(NamedTuple):
    """The output of `compile_unused_input_rules`."""

    blocks: list[Section | Table | TableExtension]  # the generated blocks, to add to the graph
    diagnostic_rule: DiagnosticRule  # the note that reports all unused inputs
    plan_rules: list[UnusedInputRule]  # the rules evaluated once per plan, in the row order of the `unused` table
    notes: dict[str, str]  # the dynamic note of each scalar input that has one, by name
    row_rules: list[tuple[UnusedInputRule, str]]  # the rules evaluated per row, each with its message's subject


class _InputIndex:
    """Every input by its symbol name, and the table of each input that is a column."""

    def __init__(self, sections: Sequence[Section], tables: Iterable[Table]) -> None:
        self.tables_by_input = {table.qualify_name(item.name): table for table in tables for item in table.inputs}
        self.by_name = {item.name: item for section in sections for item in section.items if isinstance(item, Input)}
        self.by_name |= {
            table.qualify_name(item.name): item for table in self.tables_by_input.values() for item in table.inputs
        }

    def build_condition(self, rule: UnusedInputRule) -> str:
        """Return a formula that is true if an input of `rule` is supplied and the rule's condition is true."""
        counted_cells, default_tests = [], []
        for name in rule.inputs:
            item = self.by_name[name]
            cell = f"@{item.name}" if is_row_rule(rule) else name
            default = quote_text(item.default) if isinstance(item.default, str) else item.default
            if default is None or (name in self.tables_by_input and not is_row_rule(rule)):
                counted_cells.append(cell)
            else:
                default_tests.append(
                    f"AND(COUNTA({cell})>0,{cell}<>{default})" if name in self.tables_by_input else f"{cell}<>{default}"
                )
        supplied_tests = [f"COUNTA({','.join(counted_cells)})>0"] * bool(counted_cells) + default_tests
        return f"IF(OR({','.join(supplied_tests)}),{rule.condition},FALSE)"

    def format_subject(self, rule: UnusedInputRule) -> str:
        first_input = self.by_name[rule.inputs[0]]
        return rule.label or f"{first_input.label} ({first_input.key})"

    def format_message(self, rule: UnusedInputRule) -> str:
        return f"{self.format_subject(rule)} is not used: {rule.reason}. "


def is_row_rule(rule: UnusedInputRule) -> bool:
    """Return whether the condition of `rule` reads the current table row, and so is evaluated per row."""
    return any(prefix == ROW_PREFIX for prefix, _ in find_references(rule.condition))


def _declare_row_columns(table: Table, rules: Sequence[UnusedInputRule], input_index: _InputIndex) -> TableExtension:
    """Return the working columns that hold the messages of `rules` for each row of `table`."""

    def build_message_formula(selected_rules: Iterable[UnusedInputRule]) -> str:
        return build_text_formula(
            *(
                ConditionalText(input_index.build_condition(rule), input_index.format_message(rule))
                for rule in selected_rules
            )
        )

    reported_rules, inline_rules = (
        [rule for rule in rules if rule.is_inline_only is is_inline_only] for is_inline_only in (False, True)
    )
    row_label = (
        "[@label]"
        if any(column.name == "label" for column in table.working_columns)
        else f"{table.title}, row [@position]"
    )
    row_condition, reported_reference = "AND(plan_ok,@on=1)", "@unused_aloud" if inline_rules else "@unused"
    inline_formula = "@unused_aloud&" * bool(reported_rules and inline_rules) + build_message_formula(
        inline_rules or reported_rules
    )
    columns = [Formula("unused", "Not used", inline_formula, condition=row_condition, width=40)]
    if reported_rules and inline_rules:
        columns.append(
            Formula(
                "unused_aloud", "Of those, worth a note", build_message_formula(reported_rules), condition=row_condition
            )
        )
    if reported_rules:
        columns += [
            Formula(
                "unused_on",
                "Line with an unused input",
                build_text_formula(f"{row_label}: [{reported_reference}]"),
                condition=f'{reported_reference}<>""',
            ),
            Formula("has_unused", "Has an unused input", f'IF({reported_reference}="",0,1)', COUNT),
        ]
    return TableExtension(table.name, columns)


def _is_all_inline_only(rules: Sequence[UnusedInputRule]) -> bool:
    return all(rule.is_inline_only for rule in rules)


def _build_first_row_message(table: Table) -> ConditionalText:
    """Return a template for the first row of `table` with an unused input, and the count of further such rows."""
    row_count = f"SUM({table.name}_has_unused)"
    first_message = f"[INDEX({table.name}_unused_on,MATCH(1,{table.name}_has_unused,0))]"
    return ConditionalText(
        f"{row_count}>0",
        [first_message, ConditionalText(f"{row_count}>1", f"So for [{row_count}-1] more rows of {table.title}. ")],
    )


def _build_note_formula(item: Input, plan_rules: Sequence[UnusedInputRule]) -> str:
    """Return the dynamic note of `item`: the reason of any of `plan_rules` that applies to it, or else its own note."""
    note = f"{item.note_formula}&{quote_text(item.note)}" if item.note_formula else quote_text(item.note)
    for row_number, rule in enumerate(plan_rules, 1):
        if item.name in rule.inputs:
            note = f"IF(INDEX(unused_holds,{row_number})=1,{quote_text(f'Not used: {rule.reason}.')},{note})"
    return f"={note}"


def compile_unused_input_rules(
    sections: Sequence[Section], tables: Iterable[Table], rules: Sequence[UnusedInputRule]
) -> UnusedInputDiagnostics:
    """Return the blocks, diagnostic rule and notes that implement `rules` for the inputs of `sections` and `tables`."""
    input_index = _InputIndex(sections, list(tables))
    plan_rules = [rule for rule in rules if not is_row_rule(rule)]
    rules_by_table: dict[Table, list[UnusedInputRule]] = defaultdict(list)
    for rule in filter(is_row_rule, rules):
        rules_by_table[input_index.tables_by_input[rule.inputs[0]]].append(rule)
    messages = tuple(
        '""' if rule.is_inline_only else quote_text(input_index.format_message(rule)) for rule in plan_rules
    )
    table = Table(
        "unused",
        "Inputs that may not be used",
        [
            LabelColumn(
                "input", "Input", tuple(rule.label or input_index.by_name[rule.inputs[0]].label for rule in plan_rules)
            ),
            Formula(
                "holds",
                "Is not used",
                tuple(f"IF({input_index.build_condition(rule)},1,0)" for rule in plan_rules),
                COUNT,
                fallback="0",
            ),
            Formula("told", "In words", messages, condition="@holds=1"),
            Formula("so_far", "With those above", ("@told", *["previous.so_far&@told"] * (len(plan_rules) - 1))),
        ],
        row_count=len(plan_rules),
    )
    first_row_messages = [
        Formula(
            f"unused_in_{input_table.name}",
            input_table.title,
            build_text_formula(_build_first_row_message(input_table)),
        )
        for input_table, table_rules in rules_by_table.items()
        if not _is_all_inline_only(table_rules)
    ]
    summary = Section(
        "Unused inputs",
        [
            Formula("unused_values", "Single values", f"INDEX(unused_so_far,{len(plan_rules)})"),
            *first_row_messages,
            Formula("unused_rows", "Rows of lists", "&".join(formula.name for formula in first_row_messages)),
            Formula("any_unused", "There are some", 'unused_values&unused_rows<>""', YES_NO, fallback="FALSE"),
        ],
    )
    noted_names = {name for rule in plan_rules for name in rule.inputs} - input_index.tables_by_input.keys()
    return UnusedInputDiagnostics(
        [
            table,
            summary,
            *(
                _declare_row_columns(input_table, table_rules, input_index)
                for input_table, table_rules in rules_by_table.items()
            ),
        ],
        DiagnosticRule(
            "Every input is used",
            failure_condition="any_unused",
            message="TRIM(unused_values&unused_rows)",
            code="unused_input",
            level="Note",
        ),
        plan_rules,
        {
            name: _build_note_formula(item, plan_rules)
            for name, item in input_index.by_name.items()
            if item.note_formula or name in noted_names
        },
        [(rule, input_index.format_subject(rule)) for table_rules in rules_by_table.values() for rule in table_rules],
    )
