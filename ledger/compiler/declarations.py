"""The declarations that a model is written in: inputs, formulas, rules, and the blocks and modules that group them.

Formulas and conditions are spreadsheet text without the leading `=`, and refer to symbols by name, in the syntax of
`ledger.expressions.references`. A label, note, title or hint is dynamic if it starts with `=`: the rest is a formula.
An input table is a table that a list in the scenario fills.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple

from ledger.compiler.constraints import TEXT_CONSTRAINT, Value, ValueConstraint
from ledger.expressions.units import COUNT, TEXT, Unit

ALWAYS = "TRUE"
CHECK_INPUTS = "check inputs"

Row = dict[str, Value]  # by column name


@dataclass(eq=False)
class Input:
    """A value that the user supplies: one cell in a `Section`, or one column in a `Table`.

    The scenario schema, the cell, its data validation and its violation flag are all generated from this declaration.
    """

    name: str  # the symbol name; in a table, the column name
    label: str  # the row label or column header
    _: KW_ONLY
    constraint: ValueConstraint  # the accepted values
    note: str  # the help text, shown in the workbook
    key: str = ""  # the dotted key path in a scenario, relative to the list entry in a table; empty for reference data
    unit: Unit = TEXT  # the unit label and number format
    required: bool | str = False  # whether the cell must be non-blank; a string is a formula for that condition
    default: Value = None  # the cell's value if the scenario omits `key`
    default_requires: Sequence[str] = ()  # in a table: `default` applies only to a row that sets one of these columns
    note_formula: str = ""  # a formula whose text is prepended to `note`
    dropdown_source: str = ""  # the name of the column symbol that supplies the cell's drop-down values
    visible_with: Sequence[str] = ()  # its row or column is hidden unless all of these inputs are non-blank
    allows_suffix: bool = False  # in a table: the cell also accepts 2.5T or 8k, and formulas read `@<name>_read`
    width: int = 12  # in a table: the column width in characters


@dataclass(eq=False)
class Formula:
    """A calculated value: one cell in a `Section`, or one column in a `Table`."""

    name: str  # the symbol name; in a table, the column name
    label: str  # the row label or column header; may be dynamic
    formula: str | tuple[str, ...]  # in a table, a tuple has one formula per entry
    unit: Unit = TEXT  # the unit label and number format
    _: KW_ONLY
    note: str = ""  # in a section: the text beside the value; may be dynamic
    report_label: str = ""  # replaces `label` in the report's method section, if `label` is unclear outside its table
    is_explained: bool = True  # if False, the report's method section uses the value without deriving it
    condition: str | None = None  # `formula` is evaluated only if this is true; None inherits the block's condition
    fallback: str = '""'  # the formula that is evaluated instead while the condition is false
    is_headline: bool = False  # if True, the cell shows `CHECK_INPUTS` while `plan_ok` is false
    row_dimension: str = ""  # in a transposed table: another table's name; each entry gets one cell per row of it
    spans_to_edge: bool = False  # if True, the cell is merged to the sheet's last column, for long text
    row_style: str = ""  # in a transposed table: "header", "total", or empty for an ordinary row
    width: int = 12  # in a table: the column width in characters

    def build_formulas(self, default_condition: str) -> list[str]:
        """Return each formula wrapped as `IF(condition,formula,fallback)`: one item, or one per table entry.

        `default_condition` is the enclosing block's, and applies if `condition` is unset.
        """
        formulas, condition = (
            [self.formula] if isinstance(self.formula, str) else [*self.formula],
            self.condition or default_condition,
        )
        if condition != ALWAYS and not (self.is_headline and condition == "plan_ok"):
            formulas = [f"IF({condition},{formula},{self.fallback})" for formula in formulas]
        return [f'IF(plan_ok,{formula},"{CHECK_INPUTS}")' for formula in formulas] if self.is_headline else formulas


class LabelColumn(NamedTuple):
    """A table column of constant text."""

    name: str  # the column name
    label: str  # the column header
    values: tuple[str, ...]  # one per table entry
    width: int = 12  # in characters
    unit: Unit = TEXT  # the unit label and number format


class ValidationRule(NamedTuple):
    """A condition under which an input is invalid, although its value satisfies its `ValueConstraint`."""

    input_name: str  # the input that the violation is reported on; in a table, its column name
    violation_condition: str  # a formula that is true if the rule is violated; in a table, evaluated per row
    message: str  # plain text that follows the input's name, such as "must be positive"
    code: str  # stable across releases; rules with the same cause share one
    is_deferred: bool = False  # if True, it may read calculated speeds, and is evaluated only once `inputs_ok` is true


class DiagnosticRule(NamedTuple):
    """A row of the `check` table, which reports `message` at `level` while `failure_condition` is true."""

    label: str  # states the passing case, such as "Every input is used"
    failure_condition: str  # a formula that is true if the rule fails
    message: str  # a formula for the text that is shown on failure
    code: str  # stable across releases, and unique among all diagnostic and blocking rules
    level: Literal["Error", "Warning", "Note"] = "Warning"  # the result on failure
    condition: str = "plan_ok"  # a formula; while it is false, the rule is skipped and its result is "n/a"


class BlockingRule(NamedTuple):
    """An error of the plan as a whole, compiled to a `DiagnosticRule` of level `Error` that locates one input."""

    label: str  # states the passing case
    input_name: str  # the symbol name of the input that the error is reported on
    failure_condition: str  # a formula that is true if the rule fails
    message: str  # plain text
    code: str  # stable across releases, and unique among all diagnostic and blocking rules
    # The rule is skipped while this is false; only with the default does a failure make `plan_ok` false.
    condition: str = "inputs_ok"


class UnusedInputRule(NamedTuple):
    """A condition under which supplied inputs have no effect. Every input that can be ignored must have one."""

    inputs: Sequence[str]  # the symbol names of the inputs
    condition: str  # a formula that is true if they have no effect; with an `@` reference it is evaluated per table row
    reason: str  # plain text that follows "is not used: "
    # The subject of the message; needed for several inputs, and by default the first one's label and key.
    label: str = ""
    is_inline_only: bool = False  # if True, shown only beside the input and not as a diagnostic, for common cases


Column = Input | Formula | LabelColumn


@dataclass(eq=False)
class Section:
    """A block of scalar inputs and formulas, one per worksheet row."""

    title: str  # the heading
    items: Sequence[Input | Formula]  # in row order
    _: KW_ONLY
    condition: str = "plan_ok"  # the default `condition` of its formulas
    rules: Sequence[ValidationRule] = ()  # on scalar inputs, in addition to their constraints
    hint: str = ""  # shown beside the title; may be dynamic
    verifies_formulas: bool = False  # if True, its formulas are recomputed to detect one replaced by a user's formula


@dataclass(eq=False)
class Table:
    """A block whose rows share their formulas. Column `tokens` of the table `phase` is the symbol `phase_tokens`."""

    name: str  # the prefix of its columns' symbol names
    title: str  # the heading; may be dynamic
    columns: Sequence[Column]  # the visible columns, in order
    _: KW_ONLY
    # Intermediate values: hidden to the right of a table with inputs, and otherwise on the Workings sheet.
    working_columns: Sequence[Column] = ()
    # The number of entries; a minimum for a table with inputs. A function receives the sizes of the tables with inputs
    # by name, plus the counts `months` and `owners`.
    row_count: int | Callable[[Mapping[str, int]], int] = 0
    condition: str = "plan_ok"  # the default `condition` of its formulas
    key: str = ""  # the key of the scenario list that fills it; non-empty for an input table
    load_reference_rows: Callable[[], list[Row]] | None = None  # returns the bundled rows of a reference table
    spare_row_count: int = 0  # blank rows after the supplied ones, for the user to fill
    max_row_count: int = 200  # the most entries that a scenario may supply
    rules: Sequence[ValidationRule] = ()  # evaluated per row; in a compiled table, includes the constraint rules
    hint: str = ""  # shown below the title; may be dynamic
    is_transposed: bool = False  # if True, entries run left to right, and each column is a worksheet row
    verifies_formulas: bool = False  # as in `Section`
    visible_with: str = ""  # the name of an input table or a switch; the rows are hidden while it is empty or false
    # Makes the table a snapshot of earlier results, which is not validated. If the scenario supplies no rows, this
    # builds them from the plan's `Evaluator`.
    build_snapshot: Callable[[Any], list[Row]] | None = None

    @property
    def is_validated(self) -> bool:
        """Whether the table gets violation flags: true for input tables other than snapshots."""
        return bool(self.key) and not self.build_snapshot

    @property
    def static_title(self) -> str:
        """`title`, or the table's name if `title` is dynamic."""
        return self.name.replace("_", " ") if self.title.startswith("=") else self.title

    @property
    def all_columns(self) -> list[Column]:
        return [*self.columns, *self.working_columns]

    @property
    def inputs(self) -> list[Input]:
        return [column for column in self.columns if isinstance(column, Input)]

    def qualify_name(self, column_name: str) -> str:
        """Return the symbol name of the column `column_name`."""
        return f"{self.name}_{column_name}"


class TableExtension(NamedTuple):
    """Additional working columns for a table that another `ModelModule` declares."""

    table: str  # the name of the table to extend
    columns: Sequence[Formula]  # appended to its `working_columns`


class ModelModule(NamedTuple):
    """The declarations of one module of `ledger.model`."""

    blocks: Sequence[Section | Table | TableExtension] = ()  # any that no `Sheet` lists go on the Workings sheet
    diagnostic_rules: Sequence[DiagnosticRule | BlockingRule] = ()  # each becomes a row of the `check` table
    unused_input_rules: Sequence[UnusedInputRule] = ()  # reported together, as one row of that table


# A column of 1-based row numbers within its table.
POSITION = Formula("position", "Row", "ROW()-ROW(header.position)", COUNT, condition=ALWAYS)


def declare_annotations(block_key: str = "") -> list[Input]:
    """Return the free-text `note` and `source` inputs of the scenario block `block_key`; by default, of a table row."""
    name_prefix, key_prefix = (f"{block_key.split('.')[-1]}_", f"{block_key}.") if block_key else ("", "")
    annotations = (
        ("note", "Your note", "Free text, shown in the report."),
        ("source", "Source", "Where the figures came from."),
    )
    return [
        Input(name_prefix + kind, label, key=key_prefix + kind, constraint=TEXT_CONSTRAINT, note=note, width=28)
        for kind, label, note in annotations
    ]


def mark_optional(*inputs: Input) -> list[Input]:
    """Return copies of `inputs` that are hidden while blank. An existing `visible_with` is kept."""
    return [replace(item, visible_with=item.visible_with or [item.name]) for item in inputs]


def is_annotation(item: Column) -> bool:
    """Return whether `item` is a `note` or `source` input from `declare_annotations`."""
    return isinstance(item, Input) and item.key.split(".")[-1] in ("note", "source")


def has_unit_in_label(item: Column) -> bool:
    return bool(re.search(rf"\b{re.escape(item.unit.label.lower())}\b", item.label.lower()))


def format_header(column: Column) -> str:
    """Return the label of `column` with its unit appended, unless the label contains the unit or either is dynamic."""
    unit_label = column.unit.label
    if not unit_label or unit_label.startswith("=") or column.label.startswith("=") or has_unit_in_label(column):
        return column.label
    return f"{column.label} ({unit_label})"


def declare_upper_bound_rule(reference: str, bound_reference: str, bound_label: str) -> ValidationRule:
    """Return a rule that the input `reference` is at most `bound_reference`; it passes while either is blank.

    Both are formula references, such as `gpus` or `@gpus`. `bound_label` names the bound in the message.
    """
    return ValidationRule(
        reference.removeprefix("@"),
        f"AND(COUNT({reference},{bound_reference})=2,{reference}>{bound_reference})",
        f"cannot be more than the {bound_label}",
        code="exceeds_related_input",
    )
