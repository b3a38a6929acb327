"""Conditional formats: highlights for invalid inputs, overwritten formulas and statuses, and hiding of unused cells."""

from collections import defaultdict
from collections.abc import Sequence

from openpyxl.formatting.rule import Rule
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.worksheet.worksheet import Worksheet

from ledger.compiler import Formula, Input
from ledger.compiler.layout import Layout
from ledger.compiler.text_formulas import quote_text
from ledger.compiler.violation_flags import extract_flagged_column
from ledger.expressions.cell_ranges import CellRange, format_column_letters
from ledger.model.cost.owners import TOTAL_LABEL
from ledger.workbook.addresses import format_top_left_reference
from ledger.workbook.writer.styles import (
    BLANK_FORMAT,
    ERROR_FORMAT,
    OK_FORMAT,
    OVERWRITTEN_FORMAT,
    STRIKETHROUGH_FORMAT,
    TOTAL_ROW_FORMAT,
    WARNING_FORMAT,
)


def _add_format_rule(worksheet: Worksheet, reference: str, condition: str, style: DifferentialStyle) -> None:
    worksheet.conditional_formatting.add(reference, Rule("expression", formula=[condition], dxf=style))


def add_banner_highlight(worksheet: Worksheet, reference: str) -> None:
    """Highlight the banner cell at `reference` while it reports invalid inputs."""
    _add_format_rule(worksheet, reference, f'LEFT({reference},5)="CHECK"', ERROR_FORMAT)


def hide_empty_headers(worksheet: Worksheet, headers: Sequence[CellRange]) -> None:
    """Hide the first of `headers` while all of them are empty, which means that their columns are unused."""
    _add_format_rule(
        worksheet,
        headers[0].format_local_reference(),
        "&".join(header.format_local_reference() for header in headers) + '=""',
        BLANK_FORMAT,
    )


def hide_unused_entries(worksheet: Worksheet, row_range: CellRange, header: CellRange) -> None:
    """Hide each cell of `row_range`, in a transposed table, whose cell in the `header` row is empty."""
    _add_format_rule(
        worksheet,
        row_range.format_local_reference(),
        f'{format_column_letters(header.column)}${header.row}=""',
        BLANK_FORMAT,
    )


def _merge_adjacent_ranges(ranges: Sequence[CellRange]) -> list[CellRange]:
    """Return `ranges` with adjacent ones merged, to reduce the number of conditional formats."""
    merged: list[CellRange] = []
    for cell_range in sorted(ranges, key=lambda cell_range: (cell_range.row, cell_range.column)):
        previous = merged[-1] if merged else None
        if previous and (previous.row, previous.height, previous.column + previous.width) == (
            cell_range.row,
            cell_range.height,
            cell_range.column,
        ):
            merged[-1] = previous._replace(width=previous.width + cell_range.width)
        elif previous and (previous.column, previous.width, previous.row + previous.height) == (
            cell_range.column,
            cell_range.width,
            cell_range.row,
        ):
            merged[-1] = previous._replace(height=previous.height + cell_range.height)
        else:
            merged.append(cell_range)
    return merged


def add_highlights(worksheet: Worksheet, names: Sequence[str], layout: Layout) -> None:
    """Add formats for overwritten formulas, invalid and unused inputs, statuses and total rows among `names`."""
    ranges = layout.ranges
    formula_ranges, input_ranges_by_flag = [], defaultdict(list)
    for name in names:
        item, _, table = layout.model[name]
        if isinstance(item, Formula):
            formula_ranges.append(ranges[name])
        elif isinstance(item, Input) and (table is None or table.is_validated):
            input_ranges_by_flag[table.qualify_name("blamed") if table else ""].append(ranges[name])
    for cell_range in _merge_adjacent_ranges(formula_ranges):
        _add_format_rule(
            worksheet,
            cell_range.format_local_reference(),
            f"NOT(_xlfn.ISFORMULA({format_top_left_reference(cell_range)}))",
            OVERWRITTEN_FORMAT,
        )
    for flag_name, input_ranges in input_ranges_by_flag.items():
        if flag_name:
            for cell_range in _merge_adjacent_ranges(input_ranges):
                flag_reference = f"${format_column_letters(ranges[flag_name].column)}{cell_range.row}"
                _add_format_rule(
                    worksheet,
                    cell_range.format_local_reference(),
                    f"COLUMN()={extract_flagged_column(flag_reference)}",
                    ERROR_FORMAT,
                )
        else:
            all_references = " ".join(
                cell_range.format_local_reference() for cell_range in _merge_adjacent_ranges(input_ranges)
            )
            # Match the address in this sheet's banner: Google Sheets drops a format that refers to another sheet.
            _add_format_rule(
                worksheet,
                all_references,
                f'ISNUMBER(FIND("{worksheet.title}!"&ADDRESS(ROW(),COLUMN(),4)&":",$A$2))',
                ERROR_FORMAT,
            )
    for rule, label in layout.model.unused_input_diagnostics.row_rules:
        if not rule.is_inline_only and rule.inputs[0] in names and (table := layout.model[rule.inputs[0]].table):
            merged_ranges = _merge_adjacent_ranges([ranges[name] for name in rule.inputs])
            note_reference = (
                f"${format_column_letters(ranges[table.qualify_name('unused')].column)}{merged_ranges[0].row}"
            )
            _add_format_rule(
                worksheet,
                " ".join(cell_range.format_local_reference() for cell_range in merged_ranges),
                f"ISNUMBER(FIND({quote_text(label)},{note_reference}))",
                STRIKETHROUGH_FORMAT,
            )
    for name, statuses in (
        ("status", ("OK", "WARNINGS", "CHECK INPUTS")),
        ("check_result", ("OK", "Warning", "Error")),
    ):
        if name in names:
            for status, style in zip(statuses, (OK_FORMAT, WARNING_FORMAT, ERROR_FORMAT), strict=True):
                _add_format_rule(
                    worksheet,
                    ranges[name].format_local_reference(),
                    f'{format_top_left_reference(ranges[name])}="{status}"',
                    style,
                )
    for table_name in ("entry", "owner"):
        if f"{table_name}_name" in names:
            first_column, last_column = ranges[f"{table_name}_name"], ranges[f"{table_name}_cost"]
            row_range = first_column._replace(width=last_column.column - first_column.column + 1)
            _add_format_rule(
                worksheet,
                row_range.format_local_reference(),
                f'${format_top_left_reference(first_column)}="{TOTAL_LABEL}"',
                TOTAL_ROW_FORMAT,
            )
