"""Excel's rules for a worksheet part."""

import re
from itertools import combinations, pairwise

from openpyxl.utils.cell import coordinate_to_tuple

from tests.excel.formulas import check_formulas
from tests.excel.package import MAX_COLUMN, MAX_ROW, count_characters, find_duplicates, parse_range

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
ELEMENT_ORDER = (
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "mergeCells"),
    *(
        "conditionalFormatting",
        "dataValidations",
        "printOptions",
        "pageMargins",
        "pageSetup",
        "headerFooter",
        "drawing",
    ),
)
VALUE_PATTERNS = {
    "n": re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?"),
    "b": re.compile("[01]"),
    "e": re.compile(r"#(NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|N/A)"),
    "str": re.compile(".*", re.DOTALL),
}
VALIDATION_TEXT_LIMITS = {"prompt": 255, "error": 255, "promptTitle": 32, "errorTitle": 32}


def check_ranges(code, addresses, allows_overlap=False):
    ranges = {address: parse_range(address) for address in addresses}
    for address in (address for address, bounds in ranges.items() if bounds is None):
        yield "range_address", address
    valid_ranges = [] if allows_overlap else [(address, ranges[address]) for address in addresses if ranges[address]]
    for (first, (left, top, right, bottom)), (second, other) in combinations(valid_ranges, 2):
        if left <= other[2] and other[0] <= right and top <= other[3] and other[1] <= bottom:
            yield code, f"{first} and {second}"


def check_structure(package, sheet):
    indices = [ELEMENT_ORDER.index(child.tag.removeprefix(MAIN)) for child in sheet]
    if indices != sorted(indices):
        yield "element_order", indices
    for tag in ("cols", "mergeCells", "conditionalFormatting", "dataValidations"):
        if any(len(element) == 0 for element in sheet.iterfind(f"{MAIN}{tag}")):
            yield "empty_element", tag
    for element in sheet.iterfind(f"{MAIN}headerFooter/*"):
        if count_characters(element.text) > 255:
            yield "footer_length", element.text


def check_panes(package, sheet):
    for view in sheet.iterfind(f"{MAIN}sheetViews/{MAIN}sheetView"):
        selected_panes = [selection.get("pane", "topLeft") for selection in view.iterfind(f"{MAIN}selection")]
        panes = {"topLeft"}
        for pane in view.iterfind(f"{MAIN}pane"):
            column_count, row_count = (int(pane.get(split, 0)) for split in ("xSplit", "ySplit"))
            splits = {"topRight": column_count, "bottomLeft": row_count, "bottomRight": column_count and row_count}
            panes |= {name for name, split in splits.items() if split}
            row, column = coordinate_to_tuple(pane.get("topLeftCell"))
            if pane.get("activePane") not in panes or row <= row_count or column <= column_count:
                yield "frozen_pane", pane.attrib
        if find_duplicates(selected_panes) or not panes.issuperset(selected_panes):
            yield "pane_selection", selected_panes


def check_columns(package, sheet):
    columns = sheet.findall(f"{MAIN}cols/{MAIN}col")
    ranges = [(int(column.get("min")), int(column.get("max"))) for column in columns]
    for previous, current in pairwise(ranges):
        if current[0] <= previous[1]:
            yield "column_overlap", f"{current} overlaps or precedes {previous}"
    for column, (first, last) in zip(columns, ranges, strict=True):
        if not (1 <= first <= last <= MAX_COLUMN and 0 <= float(column.get("width", 0)) <= 255):
            yield "column_bounds", column.attrib
    properties = sheet.find(f"{MAIN}sheetFormatPr")
    for attribute, elements in (("outlineLevelCol", columns), ("outlineLevelRow", sheet.find(f"{MAIN}sheetData"))):
        expected = max((int(element.get("outlineLevel", 0)) for element in elements), default=0)
        if int(properties.get(attribute, 0)) != expected or expected > 7:
            yield "outline_level", f"{attribute} is {properties.get(attribute)}, expected {expected}"


def check_cell(cell, style_count):
    cell_type, value = cell.get("t", "n"), cell.findtext(f"{MAIN}v")
    if cell_type == "inlineStr":
        value = cell.findtext(f"{MAIN}is/{MAIN}t")
        if value is None or len(cell) > 1:
            yield "cell_value", cell.get("r")
    elif value is not None and not VALUE_PATTERNS[cell_type].fullmatch(value):
        yield "cell_value", f"{cell.get('r')}: {value}"
    if count_characters(value) > 32_767:
        yield "cell_text_length", cell.get("r")
    if int(cell.get("s", 0)) >= style_count:
        yield "style_index", cell.get("r")


def check_cells(package, sheet):
    style_count, previous_row = len(package.styles.find(f"{MAIN}cellXfs")), 0
    for row in sheet.find(f"{MAIN}sheetData"):
        row_number, previous_column = int(row.get("r")), 0
        if not previous_row < row_number <= MAX_ROW:
            yield "row_order", row_number
        if float(row.get("ht", 0)) > 409.5:
            yield "row_height", row_number
        for cell in row:
            cell_row, column = coordinate_to_tuple(cell.get("r"))
            if cell_row != row_number or not previous_column < column <= MAX_COLUMN:
                yield "cell_order", cell.get("r")
            yield from check_cell(cell, style_count)
            previous_column = column
        previous_row = row_number
    yield from check_formulas(package, [element.text or "" for element in sheet.iter(f"{MAIN}f")])


def check_merged_ranges(package, sheet):
    addresses = [element.get("ref") for element in sheet.iterfind(f"{MAIN}mergeCells/*")]
    yield from check_ranges("merge_overlap", addresses)


def check_validations(package, sheet):
    validations = sheet.findall(f"{MAIN}dataValidations/*")
    yield from check_ranges(
        "validation_overlap", [part for validation in validations for part in validation.get("sqref").split()]
    )
    for validation in validations:
        for attribute, limit in VALIDATION_TEXT_LIMITS.items():
            if count_characters(validation.get(attribute)) > limit:
                yield "validation_text_length", validation.get(attribute)
        formulas = [element.text for element in validation]
        if any(count_characters(formula.strip('"')) > 255 for formula in formulas):
            yield "validation_formula_length", formulas
        is_interval = validation.get("type") not in ("list", "custom") and validation.get("operator") in (
            None,
            "between",
        )
        if len(formulas) != 1 + is_interval or not validation.get("sqref"):
            yield "validation_incomplete", validation.attrib
        yield from check_formulas(package, formulas)


def check_conditional_formats(package, sheet):
    blocks = sheet.findall(f"{MAIN}conditionalFormatting")
    rules = [rule for block in blocks for rule in block]
    addresses = [part for block in blocks for part in block.get("sqref", "").split(" ")]
    yield from check_ranges("", addresses, allows_overlap=True)
    priorities = [int(rule.get("priority")) for rule in rules]
    if find_duplicates(priorities) or min(priorities, default=1) < 1:
        yield "rule_priority", priorities
    for rule in rules:
        if int(rule.get("dxfId", 0)) >= len(package.styles.find(f"{MAIN}dxfs")):
            yield "style_index", f"dxfId={rule.get('dxfId')}"
    yield from check_formulas(package, [formula.text for rule in rules for formula in rule], allows_other_sheets=False)


WORKSHEET_CHECKS = (
    check_structure,
    check_panes,
    check_columns,
    check_cells,
    check_merged_ranges,
    check_validations,
    check_conditional_formats,
)
