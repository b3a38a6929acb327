"""Each rule fails when its fault is planted in a valid workbook, and no other rule does."""

import re
from collections import Counter
from pathlib import Path

import pytest

from tests.excel.violations import find_violations
from tests.support import EXAMPLE_SCENARIO, ROOT, load_plan
from tests.workbook.workbook_files import read_parts

WORKBOOK, STYLES, TYPES = "xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"
SHEET, CHART, DRAWING = "xl/worksheets/sheet2.xml", "xl/charts/chart1.xml", "xl/drawings/drawing1.xml"
FIRST_FORMULA, FIRST_NAME = r"<f>[^<]*</f>", r'<definedName name="title">[^<]*</definedName>'
FIRST_FORMAT = r'formatCode="[^"]*"'
EXCESS_FORMATS = "".join(f'<numFmt numFmtId="{format_id}" formatCode="0" />' for format_id in range(300, 501))


def make_formula_fault(code, formula):
    return code, SHEET, FIRST_FORMULA, f"<f>{formula}</f>"


def make_name_fault(code, name, reference="Summary!$A$1", attributes=""):
    return code, WORKBOOK, FIRST_NAME, rf'\g<0><definedName name="{name}"{attributes}>{reference}</definedName>'


def make_sheet_fault(code, name):
    return code, WORKBOOK, "</sheets>", f'<sheet name="{name}" sheetId="99" /></sheets>'


# The expected code, the part to edit, a pattern, and the replacement of its first match.
FAULTS = [
    ("malformed_xml", SHEET, "<t xml:space=.preserve.>", "\\g<0>\x0b"),
    ("missing_part", TYPES, "</Types>", '<Override PartName="/xl/absent.xml" ContentType="text/xml" /></Types>'),
    ("missing_part", "xl/drawings/_rels/drawing1.xml.rels", "chart1.xml", "chart99.xml"),
    ("missing_relationship", DRAWING, 'r:id="rId1"', 'r:id="rId99"'),
    ("content_type", TYPES, r"drawingml\.chart\+xml", "drawing+xml"),
    *(make_sheet_fault("sheet_name", name) for name in ("2027/Q1", "x" * 32, "History")),
    make_sheet_fault("duplicate_sheet_name", "SUMMARY"),
    *(make_name_fault("defined_name_syntax", name) for name in ("fp8", "rc", "r2d2", "two words", "6nd")),
    make_name_fault("defined_name_reference", "planted", "Absent!$A$1"),
    make_name_fault("defined_name_reference", "planted", "Summary!$A$0"),
    make_name_fault("defined_name_scope", "planted", attributes=' localSheetId="99"'),
    make_name_fault("duplicate_defined_name", "TITLE"),
    make_name_fault("duplicate_defined_name", "Print_Area", attributes=' localSheetId="0"'),
    *(("number_format", STYLES, FIRST_FORMAT, f'formatCode="{code}"') for code in ("0;0;0;@;0", "[>2]0;[>1]0;[>0]0")),
    ("number_format", CHART, FIRST_FORMAT, 'formatCode="0&quot; M"'),
    ("style_count", STYLES, "</numFmts>", f"{EXCESS_FORMATS}</numFmts>"),
    ("style_index", STYLES, '(<cellXfs.*?fontId=")0', r"\g<1>999"),
    ("style_index", STYLES, '(<cellXfs.*?numFmtId=")0', r"\g<1>999"),
    ("style_index", SHEET, r' s="\d+"', ' s="9999"'),
    ("style_index", SHEET, r'dxfId="\d+"', 'dxfId="99"'),
    ("font", STYLES, "Calibri", "x" * 32),
    ("font", CHART, r'sz="\d+"', 'sz="9"'),
    ("element_order", SHEET, "(<cols>.*</cols>)(<sheetData>.*</sheetData>)", r"\2\1"),
    ("empty_element", SHEET, "(<mergeCells[^>]*>).*(</mergeCells>)", r"\1\2"),
    ("empty_element", CHART, "<a:p>.*?</a:p>", ""),
    ("footer_length", SHEET, "<oddFooter>", "<oddFooter>" + "x" * 255),
    ("frozen_pane", SHEET, 'topLeftCell="A3"', 'xSplit="1" topLeftCell="A3"'),
    ("pane_selection", SHEET, "<selection [^>]*>", r"\g<0>\g<0>"),
    ("pane_selection", SHEET, '<selection pane="bottomLeft"', '<selection pane="topRight"'),
    ("column_overlap", SHEET, 'min="1" max="1"', 'min="1" max="2"'),
    ("column_overlap", SHEET, "(<col [^>]*>)(<col [^>]*>)", r"\2\1"),
    ("column_bounds", SHEET, r' width="\d+"', ' width="256"'),
    ("outline_level", SHEET, ' outlineLevelCol="1"', ""),
    ("outline_level", SHEET, '<row r="1"', '<row r="1" outlineLevel="2"'),
    ("row_order", SHEET, "(<row .*?</row>)(<row .*?</row>)", r"\2\1"),
    ("row_height", SHEET, r' ht="\d+"', ' ht="410"'),
    ("cell_order", SHEET, '<c r="A1".*?</c>', r"\g<0>\g<0>"),
    ("cell_order", SHEET, '<c r="A1"', '<c r="A2"'),
    *(("cell_value", SHEET, r'(s="\d+"><f>[^<]*</f><v>)[^<]*', rf"\g<1>{value}") for value in ("nan", "inf", "0,5")),
    ("cell_value", SHEET, ' t="str">', ' t="e">'),
    ("cell_value", SHEET, "<is>", "<f>1</f><is>"),
    ("cell_text_length", SHEET, '<t xml:space="preserve">', "\\g<0>" + "🚀" * 16_384),
    make_formula_fault("formula_length", "+".join("1" * 4097)),
    *(make_formula_fault("formula_syntax", formula) for formula in ("=1", "SUM(1", "SUM(1))", "1+", '"text')),
    make_formula_fault("string_literal_length", f'"{"x" * 256}"'),
    make_formula_fault("nesting_depth", "ABS(" * 65 + "1" + ")" * 65),
    make_formula_fault("unknown_function", "ISFORMULA(A1)"),
    make_formula_fault("argument_count", "ROUND(1.5)"),
    make_formula_fault("argument_count", f"SUM({','.join('1' * 256)})"),
    make_formula_fault("reference_argument", "SUMIF(A1:A9*2,1)"),
    *(make_formula_fault("unknown_reference", formula) for formula in ("absent_name", "Absent!A1", "A0")),
    ("unknown_reference", SHEET, "<formula>[^<]*", "<formula>Summary!A1=1"),
    ("merge_overlap", SHEET, "</mergeCells>", '<mergeCell ref="A1:A2" /></mergeCells>'),
    ("merge_overlap", SHEET, "<mergeCell [^>]*>", r"\g<0>\g<0>"),
    ("range_address", SHEET, "</mergeCells>", '<mergeCell ref="G0:I0" /></mergeCells>'),
    ("range_address", SHEET, '<conditionalFormatting sqref="A2"', '<conditionalFormatting sqref="A2,A3"'),
    ("validation_overlap", SHEET, "<dataValidation .*?</dataValidation>", r"\g<0>\g<0>"),
    ("validation_text_length", SHEET, ' prompt="', ' prompt="' + "x" * 255),
    ("validation_formula_length", SHEET, "<formula1>[^<]*", "<formula1>" + "+".join("1" * 129)),
    ("validation_incomplete", SHEET, "<formula2>[^<]*</formula2>", ""),
    ("rule_priority", SHEET, 'priority="2"', 'priority="1"'),
    ("chart_series", CHART, '<idx val="1"', '<idx val="0"'),
    ("chart_series", CHART, "<ser>.*</ser>", ""),
    ("chart_axes", CHART, '<crossAx val="100"', '<crossAx val="7"'),
    ("chart_label_position", CHART, "<gapWidth", '<dLbls><dLblPos val="t" /></dLbls><gapWidth'),
    ("chart_reference", CHART, r"<f>\w+!", "<f>Absent!"),
    ("chart_cache", CHART, r'<ptCount val="\d+"', '<ptCount val="0"'),
    ("chart_cache", CHART, "(<numCache>.*?<v>)[^<]*", r"\g<1>0,5"),
    ("duplicate_shape_id", DRAWING, '<cNvPr id="2"', '<cNvPr id="1"'),
    ("drawing_anchor", DRAWING, "<from><col>0", "<from><col>99"),
]  # fmt: skip


@pytest.fixture(scope="module")
def valid_parts(tmp_path_factory):
    """A workbook's parts, cut down to the cells of one sheet so that each check of it is quick."""
    parts = read_parts(load_plan(EXAMPLE_SCENARIO).write_workbook(tmp_path_factory.mktemp("valid") / "plan.xlsx"))
    empty_sheet = re.sub("(?<=</sheetPr>).*", "<sheetFormatPr /><sheetData /></worksheet>", parts[SHEET], flags=re.S)
    parts |= {path: empty_sheet for path in parts if path.startswith("xl/worksheets/sheet") and path != SHEET}
    assert find_violations(parts) == []
    return parts


@pytest.mark.parametrize(("code", "path", "pattern", "replacement"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_planted_fault_is_reported(valid_parts, code, path, pattern, replacement):
    text, replacement_count = re.subn(pattern, replacement, valid_parts[path], count=1, flags=re.S)
    assert replacement_count == 1
    assert {code for code, _ in find_violations(valid_parts | {path: text})} == {code}


def test_every_rule_has_a_planted_fault():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("[!t]*.py"))
    codes = set(re.findall(r'(?:yield |append\(\(|return \[\(|check_ranges\(\s*)"(\w+)", ', source))
    assert codes == {fault[0] for fault in FAULTS}


def test_overlapping_columns_of_release_0_2_are_reported():
    codes = Counter(code for code, _ in find_violations(read_parts(ROOT / "tests/formats/2/finance.xlsx")))
    assert codes == {"column_overlap": 2, "outline_level": 9}
