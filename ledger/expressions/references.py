"""The syntax of symbol references in formulas, and its parser.

    mfu_base          a scalar
    phase_tokens      a whole column
    @tokens           in a table: this row's cell of its `tokens` column
    previous.tokens   the cell above that one; next.tokens is the one below
    upto.tokens       that column from its header down to this row
    above.tokens      the same, without this row
    header.tokens     its header
    @first:@last      this row from one column to another; header.first:header.last is their headers
    sheet.tokens      the name of the sheet that holds the symbol, as text

A formula with `row_dimension="line"` has one cell per row of the table `line`, and refers to that row as `line.hours`.
In the other formulas of its table, `@name` is the range of all those cells, and `previous.name` is that range shifted
up by one row. In a formula with the same `row_dimension`, both are the single cell for the current row.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

# The lookahead speeds up the scan. The first group consumes string literals, which contain no references.
_REFERENCE_PATTERN = re.compile(
    r'(?=["@a-z])(?:("[^"]*")|(?<![\w.!$])(@|[a-z][a-z_]*+\.|)([a-z][a-z0-9_]*+)(?![(!A-Z]))'
)

GLOBAL_PREFIX, ROW_PREFIX, SHEET_PREFIX = "", "@", "sheet."
RELATIVE_PREFIXES = (ROW_PREFIX, "previous.", "next.", "upto.", "above.", "header.")


Reference = tuple[str, str]  # a prefix and a name


@lru_cache(maxsize=4096)  # each formula is split twice: for the engine and for the workbook
def split_formula(formula: str) -> Sequence[str | Reference]:
    """Return `formula` as a sequence of verbatim text and `(prefix, name)` references."""
    leading_text, *groups = _REFERENCE_PATTERN.split(formula)
    parts: list[str | Reference] = [leading_text]
    for string_literal, prefix, name, trailing_text in zip(*[iter(groups)] * 4, strict=True):
        parts += (string_literal or (prefix, name), trailing_text)
    return parts


def find_references(formula: str) -> list[Reference]:
    """Return the distinct `(prefix, name)` references of `formula`, in order of first use."""
    return [(prefix, name) for _, prefix, name in dict.fromkeys(_REFERENCE_PATTERN.findall(formula)) if name]


def to_row_formula(formula: str, column_names: Collection[str]) -> str:
    """Return the scalar `formula` for use in a table, with `@` added to unprefixed references in `column_names`."""
    return "".join(
        part
        if isinstance(part, str)
        else (ROW_PREFIX if not part[0] and part[1] in column_names else part[0]) + part[1]
        for part in split_formula(formula)
    )


def find_column_spans(formula: str) -> list[tuple[str, str]]:
    """Return the two column names of each `@first:@last` in `formula`."""
    return re.findall(r"@(\w+):@(\w+)", formula)
