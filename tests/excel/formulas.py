"""Excel's rules for formula text. Its parser is stricter than LibreOffice's, and drops a formula that it rejects."""

import re
from functools import cache

from openpyxl.formula.tokenizer import Tokenizer, TokenizerError

from tests.excel.package import count_characters, parse_range

# The functions in use, by their minimum and maximum argument counts. Those after Excel 2007 are stored with a prefix.
ARGUMENT_COUNTS = {
    name: counts
    for counts, names in {
        (0, 1): "COLUMN ROW",
        (1, 1): "ABS COLUMNS DAY EXP INT ISBLANK ISERROR ISNUMBER ISTEXT LEN LN LOG10 LOWER MONTH N NOT ROWS SIGN SQRT "
        "TRIM UPPER VALUE YEAR _xlfn.ISFORMULA",
        (1, 2): "LEFT LOG RIGHT",
        (1, 3): "FIXED",
        (1, 255): "AND AVERAGE COUNT COUNTA MAX MEDIAN MIN OR SUM SUMPRODUCT SUMSQ",
        (2, 2): "COUNTIF EDATE EOMONTH EXACT LARGE MOD PERCENTILE REPT ROUND ROUNDDOWN ROUNDUP SMALL",
        (2, 3): "FIND IF MATCH RANK SUMIF",
        (2, 4): "INDEX",
        (2, 5): "ADDRESS",
        (2, 255): "CHOOSE COUNTIFS",
        (3, 3): "DATE MID",
        (3, 4): "SUBSTITUTE",
        (3, 255): "SUMIFS",
    }.items()
    for name in names.split()
}
# The 0-based arguments that must be a reference, and not a calculated array.
REFERENCE_ARGUMENTS = {
    **dict.fromkeys(("COLUMN", "ROW", "COUNTIF", "_xlfn.ISFORMULA"), (0,)),
    "RANK": (1,),
    "SUMIF": (0, 2),
    "SUMIFS": (0, *range(1, 255, 2)),
    "COUNTIFS": range(0, 255, 2),
}
RETURNS_REFERENCE = ("INDEX(", "IF(", "CHOOSE(")
CELL_ROW = re.compile(r"(?<=[A-Z$])\d{1,6}\b(?!\()")


def check_call(name, arguments):
    """`arguments` has the top-level tokens of each argument."""
    if name not in ARGUMENT_COUNTS:
        yield "unknown_function", name
    elif not ARGUMENT_COUNTS[name][0] <= len(arguments) <= ARGUMENT_COUNTS[name][1]:
        yield "argument_count", f"{name} with {len(arguments)}"
    for index, tokens in enumerate(arguments):
        is_reference = len(tokens) == 1 and (tokens[0].subtype == "RANGE" or tokens[0].value in RETURNS_REFERENCE)
        if index in REFERENCE_ARGUMENTS.get(name, ()) and not is_reference:
            yield "reference_argument", f"{name}, argument {index + 1}"


@cache
def parse_formula(formula):
    """Return the violations in `formula`, and the names and ranges that it references."""
    try:
        tokens = [token for token in Tokenizer(f"={formula}").items if token.type != "WHITE-SPACE"]
    except TokenizerError, IndexError:
        return [("formula_syntax", formula)], set()
    violations, stack = [], [("", [[]])]
    for token in tokens:
        if token.subtype == "CLOSE":
            name, arguments = stack.pop()
            if token.type == "FUNC":
                violations += check_call(name, [] if arguments == [[]] else arguments)
        elif token.type == "SEP":
            stack[-1][1].append([])
        else:
            stack[-1][1][-1].append(token)
        if token.subtype == "OPEN":
            stack.append((token.value[:-1], [[]]))
            if sum(bool(name) for name, _ in stack) > 64:
                violations.append(("nesting_depth", formula))
        if token.subtype == "TEXT" and count_characters(token.value[1:-1].replace('""', '"')) > 255:
            violations.append(("string_literal_length", token.value))
    if len(stack) > 1 or formula.startswith("=") or tokens[-1].type == "OPERATOR-INFIX":
        violations.append(("formula_syntax", formula))
    return violations, {token.value for token in tokens if token.subtype == "RANGE"}


def check_formulas(package, formulas, allows_other_sheets=True):
    """A conditional format in the Excel 2007 markup sets `allows_other_sheets` to False."""
    references = set()
    for formula in formulas:
        if len(formula) > 8192:
            yield "formula_length", formula
    # The formulas of a column differ only in their row numbers, so one of them is parsed.
    for formula in {CELL_ROW.sub(lambda row: row[0] if row[0] == "0" else "1", formula) for formula in formulas}:
        violations, formula_references = parse_formula(formula)
        yield from violations
        references |= formula_references
    for reference in references:
        if "!" in reference:
            is_known = allows_other_sheets and package.is_valid_reference(reference)
        else:
            is_known = reference.lower() in package.known_names or (
                re.search(r"[\d:]", reference) and parse_range(reference)
            )
        if not is_known:
            yield "unknown_reference", reference
