"""Conventions that keep a workbook readable and auditable, checked on the written file."""

import re
from xml.etree import ElementTree

import pytest
from openpyxl.formula.tokenizer import Tokenizer
from openpyxl.formula.translate import Translator
from pytest import approx

from ledger.compiler import Formula, Input
from ledger.model import MODEL
from tests.support import get_codes
from tests.workbook.workbook_files import RECONCILIATION_CODES, run_report

pytestmark = pytest.mark.slow

# Non-volatile functions that Excel 2016, LibreOffice and Google Sheets all support.
PORTABLE_FUNCTIONS = {
    *("ABS", "ADDRESS", "AND", "AVERAGE", "CHOOSE", "COLUMN", "COLUMNS", "COUNT", "COUNTA", "COUNTIF", "COUNTIFS"),
    *("DATE", "DAY", "EDATE", "EOMONTH", "EXACT", "EXP", "FIND", "FIXED", "IF", "INDEX", "INT", "ISBLANK", "ISERROR"),
    *("ISNUMBER", "ISTEXT", "LARGE", "LEFT", "LEN", "LN", "LOG", "LOG10", "LOWER", "MATCH", "MAX", "MEDIAN", "MID"),
    *("MIN", "MOD", "MONTH", "N", "NOT", "OR", "PERCENTILE", "RANK", "REPT", "RIGHT", "ROUND", "ROUNDDOWN", "ROUNDUP"),
    *("ROW", "ROWS", "SIGN", "SMALL", "SQRT", "SUBSTITUTE", "SUM", "SUMIF", "SUMIFS", "SUMPRODUCT", "SUMSQ", "TRIM"),
    *("UPPER", "VALUE", "YEAR", "_xlfn.ISFORMULA"),
}
INPUT_NAMES = [name for name, symbol in MODEL.symbols.items() if isinstance(symbol.item, Input)]
FORMULA_NAMES = [name for name, symbol in MODEL.symbols.items() if isinstance(symbol.item, Formula)]


@pytest.fixture(scope="module")
def workbook(every_feature_workbook):
    return every_feature_workbook


def list_filled_cells(workbook):
    """Return the non-empty cells of the openpyxl `workbook`."""
    return [cell for sheet in workbook for row in sheet.iter_rows() for cell in row if cell.value is not None]


def format_address(cell):
    return f"{cell.parent.title}!{cell.coordinate}"


def get_range_cells(workbook, name, source_workbook=None):
    """Return the openpyxl cells of range `name` in `source_workbook`, which defaults to `workbook.formulas`."""
    return [(source_workbook or workbook.formulas)[sheet][address] for sheet, address in workbook.get_addresses(name)]


def contains_cell(ranges, cell):
    return any(cell.coordinate in cells for cells in ranges)


def test_numeric_constants_are_styled_inputs_or_baseline_values(workbook):
    input_fill = workbook.get_cell("mfu_base").fill.fgColor.rgb
    input_addresses = {
        format_address(cell)
        for name in INPUT_NAMES
        for cell in get_range_cells(workbook, name)
        if cell.fill.fgColor.rgb == input_fill
    }
    assert workbook.format_address(("phase_tokens", 9)) in input_addresses
    baseline_addresses = {
        format_address(cell)
        for name in INPUT_NAMES
        if name.startswith("baseline_")
        for cell in get_range_cells(workbook, name)
    }
    cells = list_filled_cells(workbook.formulas)
    assert [
        format_address(cell)
        for cell in cells
        if cell.data_type in "nd" and format_address(cell) not in input_addresses | baseline_addresses
    ] == []
    assert [
        format_address(cell) for cell in cells if cell.data_type == "f" and cell.fill.fgColor.rgb == input_fill
    ] == []


def test_formulas_are_independent_of_input_values(workbook, example_workbook):
    """Two plans with different inputs have the same formulas."""

    def mask_addresses(cell):
        return re.sub(r"\$?[A-Z]+\$?\d+", "@", cell.value)

    assert [
        name
        for name in FORMULA_NAMES
        if mask_addresses(workbook.get_cell(name)) != mask_addresses(example_workbook.get_cell(name))
    ] == []


def test_every_formula_has_cached_value_that_is_not_an_error(workbook):
    sheets = "".join(text for name, text in workbook.parts.items() if name.startswith("xl/worksheets/sheet"))
    cells = re.findall(r"<c ([^>]*)><f>[^<]*</f>(?:<v[^>/]*>([^<]*)</v>)?", sheets)
    assert len(cells) == sheets.count("</f>") > 5000
    assert [cell for cell, value in cells if 't="e"' in cell or not (value or 't="str"' in cell)] == []


def test_formula_is_consistent_down_each_column(workbook):
    for name in FORMULA_NAMES:
        first_cell, *other_cells = get_range_cells(workbook, name)
        if other_cells and isinstance(MODEL.symbols[name].item.formula, str):
            translator = Translator(first_cell.value, first_cell.coordinate)
            assert all(
                cell.value == translator.translate_formula(cell.coordinate)
                for cell in (other_cells[0], other_cells[-1])
            ), name


def test_formula_lengths_are_within_limits(workbook):
    """String literals do not count towards the length."""
    formulas = [cell for cell in list_filled_cells(workbook.formulas) if cell.data_type == "f"]
    lengths = {format_address(cell): len(re.sub(r'"[^"]*"', "", cell.value)) for cell in formulas}
    assert [address for address, length in lengths.items() if length > 800] == []
    assert sum(length > 250 for length in lengths.values()) < len(lengths) / 20


def test_only_portable_functions_and_no_links_arrays_or_macros(workbook):
    formulas = {
        re.sub(r"\d+", "1", cell.value): cell.value
        for cell in list_filled_cells(workbook.formulas)
        if cell.data_type == "f"
    }
    tokens = [token for formula in formulas.values() for token in Tokenizer(formula).items]
    assert {
        token.value[:-1] for token in tokens if token.type == "FUNC" and token.subtype == "OPEN"
    } <= PORTABLE_FUNCTIONS
    assert [
        token.value for token in tokens if token.type == "ARRAY" or (token.subtype == "RANGE" and "[" in token.value)
    ] == []
    assert [
        name for name, text in workbook.parts.items() if "<f " in text or re.search("vba|external", name, re.I)
    ] == []


def test_every_number_has_format_and_label(workbook):
    numbers = [cell for cell in list_filled_cells(workbook.values) if cell.data_type in "nd"]
    assert [format_address(cell) for cell in numbers if cell.number_format == "General"] == []
    for name in (name for name, symbol in MODEL.symbols.items() if symbol.item.label):
        cell, table = workbook.get_cell(name, workbook.values), MODEL.symbols[name].table
        if cell.data_type in "nd" and cell.value is not None:
            label = cell.offset(row=-1) if table and not table.is_transposed else cell.parent.cell(cell.row, 1)
            assert isinstance(label.value, str), name


def test_every_input_has_validation_and_note(workbook):
    for name in INPUT_NAMES:
        cells, note = get_range_cells(workbook, name), MODEL.symbols[name].item.note
        rules = [rule for rule in cells[0].parent.data_validations.dataValidation if cells[0].coordinate in rule.sqref]
        assert len(rules) == 1 and rules[0].showErrorMessage and cells[-1].coordinate in rules[0].sqref, name
        row_values = [cell.value for cell in cells[0].parent[cells[0].row]]
        assert name.endswith(("note", "source")) or (
            note and any(note in str(text) for text in (rules[0].prompt, *row_values))
        ), name
    assert (
        workbook.get_value("mfu_source") == "A pilot run"
        and workbook.get_cell("mfu_source").row == workbook.get_cell("mfu_base").row
    )


def test_spare_rows_are_blank(example_workbook):
    for name, filled_row_count in {
        "phase": 3,
        "overhead": 3,
        "cost": 0,
        "entry": 8,
        "run": 3,
        "schedule": 7,
        "month": 1,
    }.items():
        table = next(symbol.table for symbol in MODEL.symbols.values() if symbol[2] and symbol[2].name == name)
        spare_cells = [
            get_range_cells(example_workbook, table.qualify_name(item.name), example_workbook.values)[filled_row_count:]
            for item in table.columns
        ]
        assert spare_cells[0] and [format_address(cell) for cells in spare_cells for cell in cells if cell.value] == []


def test_charts_reference_filled_cells(example_workbook, logged_workbook):
    for workbook in (example_workbook, logged_workbook):
        charts = [text for name, text in workbook.parts.items() if name.startswith("xl/charts/chart")]
        assert charts and all("<f>" in chart and "numLit" not in chart for chart in charts)
        assert all('<plotVisOnly val="0"' in chart for chart in charts), "plotVisOnly must be 0 to plot collapsed cells"
        for sheet, cells in re.findall(r"<(?:val|yVal)><numRef><f>(\w+)!([^<]+)</f>", "".join(charts)):
            plotted_values = [cell.value for row in workbook.values[sheet][cells] for cell in row]
            assert sum(value is None for value in plotted_values) <= len(plotted_values) // 10, (sheet, cells)


def test_sheets_are_visible_unprotected_and_configured_for_printing(workbook):
    for sheet in workbook.formulas:
        dimensions = [*sheet.row_dimensions.values(), *sheet.column_dimensions.values()]
        assert sheet.sheet_state == "visible" and not sheet.protection.sheet
        assert all(dimension.outlineLevel for dimension in dimensions if dimension.hidden), (
            "hidden dimension has no outlineLevel"
        )
        assert sheet.print_area and sheet.sheet_properties.pageSetUpPr.fitToPage
        assert sheet.freeze_panes or sheet is workbook.formulas.worksheets[0]
    assert not any(name.hidden for name in workbook.formulas.defined_names.values())


def test_numbers_are_readable_and_fit_their_columns(office, workbook):
    office.open_document(workbook.path_without_values)
    unreadable_texts = {}
    for name in MODEL.symbols:
        cell = workbook.get_cell(name, workbook.values)
        if cell.data_type in "nd" and cell.value is not None:
            dimensions = cell.parent.column_dimensions.values()
            width = next(
                (dimension.width for dimension in dimensions if dimension.min <= cell.column <= dimension.max), 8.43
            )
            display_text = office.get_display_text(name)
            if len(display_text) * cell.font.size / 11 > width or re.search(r"\d{7}|(,\d{3}){4}", display_text):
                unreadable_texts[name] = display_text
    assert unreadable_texts == {}


def test_every_formula_has_overwrite_highlight_rule(workbook):
    highlighted_ranges = {sheet.title: [] for sheet in workbook.formulas}
    for sheet in workbook.formulas:
        for block in sheet.conditional_formatting:
            top_left = str(block.sqref).partition(":")[0]
            if any(rule.formula == [f"NOT(_xlfn.ISFORMULA({top_left}))"] for rule in block.rules):
                highlighted_ranges[sheet.title].append(block.sqref)
    end_cells = [cell for name in FORMULA_NAMES for cell in (workbook.get_cell(name), workbook.get_cell((name, -1)))]
    assert [
        format_address(cell) for cell in end_cells if not contains_cell(highlighted_ranges[cell.parent.title], cell)
    ] == []


def test_unused_input_has_strikethrough_rule_unless_unused_by_default(workbook):
    def has_strikethrough_rule(name):
        cell = workbook.get_cell(name)
        blocks = cell.parent.conditional_formatting
        return contains_cell(
            [block.sqref for block in blocks if any(rule.dxf.font and rule.dxf.font.strike for rule in block.rules)],
            cell,
        )

    assert has_strikethrough_rule("phase_own_mfu")
    assert not has_strikethrough_rule("measured_model_name")


def test_lines_months_quarters_and_years_reconcile_with_request(workbook):
    def sum_ranges(*names):
        return sum(cell.value or 0 for name in names for cell in get_range_cells(workbook, name, workbook.values))

    component_names = [("phase_gpu_hours", "overhead_gpu_hours", "contingency_hours")]
    for names in component_names + [(f"{table}_gpu_hours",) for table in ("month", "quarter", "year")]:
        assert sum_ranges(*names) == approx(workbook.get_value("request_hours"))
    for table in ("month", "quarter", "year"):
        assert sum_ranges(f"{table}_cost") == approx(workbook.get_value("request_cost"))
    assert not {*RECONCILIATION_CODES, "baseline_unreconciled"} & set(get_codes(run_report(workbook.path)))


@pytest.mark.parametrize(
    "cell",
    [
        *("training_hours", "overhead_hours", "subtotal_hours", "request_hours", "request_cost"),
        *(f"{table}_{amount}" for table in ("entry", "month", "quarter", "year") for amount in ("gpu_hours", "cost")),
    ],
)
def test_injected_discrepancy_fails_reconciliation(example_workbook, edited_path, cell):
    code = "costs_unreconciled" if cell.endswith("_cost") else "hours_unreconciled"
    assert code in get_codes(
        run_report(example_workbook.write_edited_copy(edited_path, {cell: example_workbook.get_value(cell) + 100}))
    )


def test_conditional_formats_reference_only_their_own_sheet(workbook):
    rules = [rule for sheet in workbook.formulas for block in sheet.conditional_formatting for rule in block.rules]
    identifiers = {
        identifier for rule in rules for identifier in re.findall(r"[\w!]+", re.sub(r'"[^"]*"', "", rule.formula[0]))
    }
    assert "ADDRESS" in identifiers
    assert [
        identifier for identifier in identifiers if "!" in identifier or identifier in workbook.formulas.defined_names
    ] == []


def test_charts_cache_values_and_legends_do_not_overlay_plot(workbook):
    charts = [ElementTree.fromstring(text) for name, text in workbook.parts.items() if name.startswith("xl/charts/")]
    assert len(charts) >= 3
    for reference in (element for chart in charts for element in chart.iterfind(".//{*}f/..")):
        sheet, cells = reference.findtext("{*}f").split("!")
        cell_values = [cell.value for row in workbook.values[sheet.strip("'")][cells] for cell in row]
        cached_points = {int(point.get("idx")): point.findtext("{*}v") for point in reference.iterfind(".//{*}pt")}
        assert cached_points and cached_points.keys() == {
            index for index, value in enumerate(cell_values) if value not in (None, "")
        }
        assert all(
            text == cell_values[index] or float(text) == approx(cell_values[index])
            for index, text in cached_points.items()
        )
    legends = [legend for chart in charts for legend in chart.iterfind(".//{*}legend")]
    assert {legend.find("{*}overlay").get("val") for legend in legends} == {"0"}
