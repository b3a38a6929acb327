"""An .xlsx package as parsed XML, and Excel's rules for its parts, defined names and styles.

Each `check_*` function of this directory yields `(code, detail)` for every violation.
docs/validation.md lists the sources.
"""

import posixpath
import re
from collections import Counter
from functools import cached_property
from xml.etree import ElementTree

from openpyxl.utils.cell import range_boundaries

MAX_ROW, MAX_COLUMN = 1_048_576, 16_384
CONTENT_TYPES = {"xl/worksheets": "worksheet+xml", "xl/drawings": "drawing+xml", "xl/charts": "chart+xml"}
RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def count_characters(text):
    """Return the length of `text` as Excel counts it, in UTF-16 code units."""
    return len((text or "").encode("utf-16-le")) // 2


def find_duplicates(values):
    return [value for value, count in Counter(values).items() if count > 1]


def parse_range(address):
    """Return the 1-based `(first_column, first_row, last_column, last_row)` of `address`, or None if it is invalid."""
    try:
        first_column, first_row, last_column, last_row = range_boundaries(address)
    except ValueError:
        return None
    columns = (1, MAX_COLUMN) if first_column is None else (first_column, last_column)
    rows = (1, MAX_ROW) if first_row is None else (first_row, last_row)
    is_valid = 1 <= columns[0] <= columns[1] <= MAX_COLUMN and 1 <= rows[0] <= rows[1] <= MAX_ROW
    return (columns[0], rows[0], columns[1], rows[1]) if is_valid else None


class Package:
    """`parts` maps each path in the archive to its XML text."""

    def __init__(self, parts):
        self.trees = {path: ElementTree.fromstring(text) for path, text in parts.items()}
        self.workbook, self.styles = self.trees["xl/workbook.xml"], self.trees["xl/styles.xml"]
        self.sheet_names = [sheet.get("name") for sheet in self.workbook.iterfind("{*}sheets/{*}sheet")]
        self.defined_names = self.workbook.findall("{*}definedNames/{*}definedName")

    def get_trees(self, directory):
        return {path: tree for path, tree in self.trees.items() if posixpath.dirname(path) == directory}

    @cached_property
    def known_names(self):
        return {element.get("name").lower() for element in self.defined_names}

    def is_valid_reference(self, reference):
        """Return whether `reference`, such as `Phases!$A$1:$A$9`, is a range of an existing sheet."""
        sheet_name, _, address = reference.rpartition("!")
        return sheet_name.strip("'") in self.sheet_names and parse_range(address) is not None


def check_parts(package):
    overrides = package.trees["[Content_Types].xml"].findall("{*}Override")
    content_types = {element.get("PartName").lstrip("/"): element.get("ContentType") for element in overrides}
    for path in content_types.keys() - package.trees.keys():
        yield "missing_part", path
    for directory, suffix in CONTENT_TYPES.items():
        for path in package.get_trees(directory):
            if not content_types.get(path, "").endswith(suffix):
                yield "content_type", path
    for path, tree in package.trees.items():
        directory, file_name = posixpath.split(path)
        if file_name.endswith(".rels"):
            for target in (element.get("Target") for element in tree):
                if posixpath.join(posixpath.dirname(directory), target).lstrip("/") not in package.trees:
                    yield "missing_part", target
            continue
        ids = {element.get("Id") for element in package.trees.get(f"{directory}/_rels/{file_name}.rels", ())}
        for element in (element for child in tree if not child.tag.endswith("sheetData") for element in child.iter()):
            if element.get(RELATIONSHIP_ID) not in (None, *ids):
                yield "missing_relationship", f"{path}: {element.get(RELATIONSHIP_ID)}"


def check_sheet_names(package):
    for name in package.sheet_names:
        if not 0 < count_characters(name) <= 31 or re.search(r"[][:*?/\\]|^'|'$", name) or name.lower() == "history":
            yield "sheet_name", name
    for name in find_duplicates(name.lower() for name in package.sheet_names):
        yield "duplicate_sheet_name", name


def check_defined_names(package):
    for element in package.defined_names:
        name, sheet_index = element.get("name"), element.get("localSheetId")
        is_address = re.fullmatch(r"[a-z]{1,3}\d+|(r\d*)?(c\d*)?|[rc]\d+.*|true|false", name, re.IGNORECASE)
        if is_address or not re.fullmatch(r"[^\W\d][\w.]{0,254}", name):
            yield "defined_name_syntax", name
        if not all(map(package.is_valid_reference, element.text.split(","))):
            yield "defined_name_reference", f"{name}: {element.text}"
        if sheet_index is not None or name.startswith("_xlnm."):
            referenced_sheet = element.text.partition("!")[0].strip("'")
            if sheet_index is None or package.sheet_names[int(sheet_index) :][:1] != [referenced_sheet]:
                yield "defined_name_scope", name
    keys = (
        (element.get("name").lower().removeprefix("_xlnm."), element.get("localSheetId"))
        for element in package.defined_names
    )
    for name, _ in find_duplicates(keys):
        yield "duplicate_defined_name", name


def check_number_format(format_code):
    sections = re.sub(r'"[^"]*"|\\.', "", format_code).split(";")
    has_late_condition = any(re.search(r"\[[<>=]", section) for section in sections[2:])
    if len(sections) > 4 or has_late_condition or '"' in "".join(sections) or count_characters(format_code) > 255:
        yield "number_format", format_code


def check_styles(package):
    styles = package.styles
    formats = {
        int(element.get("numFmtId")): element.get("formatCode") for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    for format_code in formats.values():
        yield from check_number_format(format_code)
    if len(formats) > 200 or len(styles.find("{*}cellXfs")) > 65_490:
        yield "style_count", f"{len(formats)} number formats"
    for style in styles.find("{*}cellXfs"):
        for attribute, table in (("fontId", "fonts"), ("fillId", "fills"), ("borderId", "borders")):
            if int(style.get(attribute, 0)) >= len(styles.find(f"{{*}}{table}")):
                yield "style_index", f"{attribute}={style.get(attribute)}"
        if (format_id := int(style.get("numFmtId", 0))) >= 164 and format_id not in formats:
            yield "style_index", f"numFmtId={format_id}"
    for font in styles.iterfind("{*}fonts/{*}font"):
        if len(font.find("{*}name").get("val")) > 31 or not 1 <= float(font.find("{*}sz").get("val")) <= 409:
            yield "font", font.find("{*}name").get("val")
