"""Data validations for input cells: dropdown lists, numeric bounds and text lengths."""

from collections.abc import Sequence

from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from ledger.compiler import Input
from ledger.compiler.constraints import MAX_TEXT_LENGTH
from ledger.compiler.layout import Layout
from ledger.workbook.addresses import format_top_left_reference


def _build_validation(item: Input, reference: str) -> DataValidation:
    """Return the data validation for the input `item`. `reference` is the top-left cell of its range."""
    constraint = item.constraint
    if item.dropdown_source:
        # Only a warning: a custom device may have any name, and a line may be entered before its stage.
        return DataValidation("list", item.dropdown_source, errorStyle="warning", error="This is not in the list.")
    if constraint.kind == "choice":
        validation = DataValidation("list", f'"{",".join(constraint.choices)}"')
    elif item.allows_suffix:  # its violation flag validates text
        validation = DataValidation(
            "custom", f"IF(ISTEXT({reference}),TRUE,NOT({constraint.build_violation_formula(reference)}))"
        )
    elif constraint.keyword:
        validation = DataValidation("custom", f"NOT({constraint.build_violation_formula(reference)})")
    elif constraint.kind == "text":
        return DataValidation(
            "textLength", str(MAX_TEXT_LENGTH), operator="lessThanOrEqual", error="This text is too long."
        )
    else:
        validation = DataValidation(
            "decimal", f"{constraint.minimum:.10G}", f"{constraint.maximum:.10G}", operator="between"
        )
        validation.type = "date" if constraint.is_date else "whole" if constraint.is_integer else "decimal"
    validation.error = f"{item.label} must be {constraint.describe()}."
    return validation


def add_data_validations(worksheet: Worksheet, names: Sequence[str], layout: Layout) -> None:
    """Add a data validation to `worksheet` for each input among the symbols `names`."""
    ranges = layout.ranges
    for name in names:
        item, _, table = layout.model[name]
        if isinstance(item, Input):
            validation = _build_validation(item, format_top_left_reference(ranges[name]))
            validation.allowBlank = validation.showErrorMessage = True
            if table:  # a table column has no note cell
                validation.prompt, validation.showInputMessage = item.note, True
            validation.add(ranges[name].format_local_reference())
            worksheet.add_data_validation(validation)
