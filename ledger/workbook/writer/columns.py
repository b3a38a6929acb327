"""Writes a worksheet's `<cols>` element: column widths and outline groups."""

from collections.abc import Collection, Mapping
from itertools import groupby

from openpyxl.worksheet.dimensions import ColumnDimension
from openpyxl.worksheet.worksheet import Worksheet

from ledger.expressions.cell_ranges import format_column_letters

_DEFAULT_WIDTH = 9  # in characters


def write_columns(worksheet: Worksheet, widths: Mapping[int, float], hidden_columns: Collection[int]) -> None:
    """Set the `widths`, in characters, and collapse `hidden_columns` into outline groups. Indices are 1-based.

    Excel rejects overlapping `<col>` ranges, so all of a sheet's ranges come from this one pass.
    """

    def get_attributes(column: int) -> tuple[float, bool, bool]:
        is_hidden = column in hidden_columns
        has_expand_button = not is_hidden and column - 1 in hidden_columns
        return widths.get(column, _DEFAULT_WIDTH), is_hidden, has_expand_button

    last_column = max([*widths, *(column + 1 for column in hidden_columns)])
    for (width, is_hidden, has_expand_button), group in groupby(range(1, last_column + 1), get_attributes):
        columns = list(group)
        letters = format_column_letters(columns[0])
        worksheet.column_dimensions[letters] = ColumnDimension(
            worksheet,
            letters,
            width=width,
            hidden=is_hidden,
            outlineLevel=int(is_hidden),
            collapsed=has_expand_button,
            min=columns[0],
            max=columns[-1],
        )
    # openpyxl copies this to `outlineLevelCol` before it has derived it from the columns.
    worksheet.column_dimensions.max_outline = 1 if hidden_columns else None
