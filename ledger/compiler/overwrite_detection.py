"""Generates formulas that count overwritten or cleared formula cells, so that the workbook's status can report them.

ISFORMULA does not work in every program: the engine finds no formulas at all. The counts therefore apply only if
`can_watch` is true, which tests ISFORMULA on a control column.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ledger.compiler.declarations import (
    ALWAYS,
    Column,
    DiagnosticRule,
    Formula,
    LabelColumn,
    Section,
    Table,
    TableExtension,
)
from ledger.compiler.sheets import Sheet
from ledger.compiler.text_formulas import build_text_formula
from ledger.expressions.units import COUNT, YES_NO

_MAX_GROUP_SIZE = 14  # symbols per group, to keep its formula short
_OVERWRITTEN_SHEET_FORMULA = "INDEX(watch_sheet,MATCH(MAX(watch_count),watch_count,0))"

OVERWRITE_RULE = DiagnosticRule(
    "No formula is typed over",
    failure_condition="SUM(watch_count)>0",
    message=build_text_formula(
        f"Formulas on the sheet [{_OVERWRITTEN_SHEET_FORMULA}] were typed over or cleared, "
        "so the results may not follow the inputs. "
        "A value in place of one is orange. Undo that, or build the workbook again."
    ),
    code="formula_overwritten",
    condition="can_watch",
)


class MonitoredGroup(NamedTuple):
    """Formula symbols with the same dimensions on one sheet. Each group is one row of the `watch` table."""

    sheet: str  # the sheet name
    names: Sequence[str]  # the symbol names
    table: Table | None  # None for scalars
    formula: str = ""  # if set, replaces the default count of cells without a formula


def _build_mismatch_formula(cell: str, item: Formula, block_condition: str) -> str:
    """Return a formula that is 1 if `cell` differs from the declared formula of `item`, and otherwise 0."""
    return f"IF({cell}={item.build_formulas(block_condition)[0]},0,1)"


def build_formula_verifications(sheets: Sequence[Sheet]) -> Iterator[tuple[TableExtension | None, MonitoredGroup]]:
    """Yield groups that recompute the formulas of each `verifies_formulas` block, with the extension a table needs.

    ISFORMULA cannot detect a formula that was replaced by another formula, so the results are compared.
    """
    for sheet_name, block in [(sheet.name, block) for sheet in sheets for block in sheet.iter_blocks()]:
        if isinstance(block, Section) and block.verifies_formulas:
            for item in (item for item in block.items if isinstance(item, Formula)):
                yield (
                    None,
                    MonitoredGroup(
                        sheet_name,
                        (),
                        None,
                        f"IF(plan_ok,{_build_mismatch_formula(item.name, item, block.condition)},0)",
                    ),
                )
        elif isinstance(block, Table) and block.verifies_formulas:
            mismatch_terms = [
                _build_mismatch_formula(f"@{item.name}", item, block.condition)
                for item in block.columns
                if isinstance(item, Formula)
            ]
            column = Formula(
                "replaced", "Formulas that give another result", "+".join(mismatch_terms), COUNT, condition="plan_ok"
            )
            yield (
                TableExtension(block.name, [column]),
                MonitoredGroup(sheet_name, (), None, f"SUM({block.qualify_name(column.name)})"),
            )


def group_monitored_symbols(symbols: Iterable[tuple[str, str, Table | None, str]]) -> list[MonitoredGroup]:
    """Group `symbols`, each (name, sheet name, table, row dimension), by all but the name, up to `_MAX_GROUP_SIZE`."""
    names_by_group: dict[tuple[str, Table | None, str], list[str]] = defaultdict(list)
    for name, sheet_name, table, row_dimension in symbols:
        names_by_group[sheet_name, table, row_dimension].append(name)
    return [
        MonitoredGroup(sheet_name, names[start : start + _MAX_GROUP_SIZE], table)
        for (sheet_name, table, _), names in names_by_group.items()
        for start in range(0, len(names), _MAX_GROUP_SIZE)
    ]


def _build_overwrite_count(group: MonitoredGroup) -> str:
    """Return a formula that counts the cells of `group` that hold no formula."""
    missing_count = str(len(group.names)) + "".join(f"-_xlfn.ISFORMULA({name})" for name in group.names)
    if group.table and group.table.inputs and group.table.working_columns:  # ignore blank rows that the user inserted
        return f'SUMPRODUCT(({group.table.qualify_name("position")}<>"")*({missing_count}))'
    return f"SUMPRODUCT({missing_count})" if group.table else missing_count


def build_detection_blocks(groups: Sequence[MonitoredGroup]) -> list[Section | Table]:
    """Return the `can_watch` section, its control table, and the `watch` table with one row for each of `groups`."""
    control_formula = "SUMPRODUCT(--_xlfn.ISFORMULA(control_formula))=2"
    columns: list[Column] = [
        LabelColumn("sheet", "Sheet", tuple(group.sheet for group in groups)),
        Formula(
            "count",
            "Typed over",
            tuple(group.formula or _build_overwrite_count(group) for group in groups),
            COUNT,
            fallback="0",
        ),
    ]
    return [
        Section(
            "Watching",
            [Formula("can_watch", "This program can tell formulas", control_formula, YES_NO)],
            condition=ALWAYS,
        ),
        Table(
            "control",
            "Two known formulas",
            [Formula("formula", "Formula", "1+1", COUNT)],
            row_count=2,
            condition=ALWAYS,
        ),
        Table("watch", "Formulas that were typed over", columns, row_count=len(groups), condition="can_watch"),
    ]
