"""Helpers that build, read and edit workbook files, and run commands on them."""

import json
import math
import re
import zipfile
from functools import cached_property
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.utils.cell import rows_from_range
from openpyxl.utils.datetime import to_excel
from pytest import approx

from tests.support import get_checks, get_codes, load_plan, parse_problems, run_command

KEY_TOTALS = ("request_hours", "subtotal_hours", "training_hours", "flops", "p80_hours", "request_cost")
RECONCILIATION_CODES = {"hours_unreconciled", "costs_unreconciled"}


class LiteralText(str):
    """A string that is written as a text cell even if it starts with = or #."""


def _build_cell_xml(address, style_attribute, content):
    """Return the <c> element for `content`. A string that starts with = is a formula, and with # an error value."""
    if content is None:
        type_attribute, body = "", ""
    elif not isinstance(content, str):
        type_attribute, body = "", f"<v>{content}</v>"
    elif content.startswith("=") and not isinstance(content, LiteralText):
        type_attribute, body = "", f"<f>{escape(content[1:])}</f>"
    elif content.startswith("#") and not isinstance(content, LiteralText):
        type_attribute, body = ' t="e"', f"<v>{content}</v>"
    else:
        type_attribute, body = ' t="inlineStr"', f"<is><t>{escape(content)}</t></is>"
    return f'<c r="{address}"{style_attribute}{type_attribute}>{body}</c>'


def read_parts(path):
    """Return the text of each part of the zip archive at `path`, by part name."""
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def write_parts(path, parts):
    """Write `parts`, a map from part name to text, as a zip archive at `path`, and return `path`."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


def read_cached_values(path):
    """Return the cached value of each non-empty cell at `path`, by address. Dates are serial numbers."""
    workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    cells = ((sheet.title, cell) for sheet in workbook for row in sheet.iter_rows() for cell in row)
    filled_cells = {f"{title}!{cell.coordinate}": cell for title, cell in cells if cell.value not in (None, "")}
    workbook.close()
    return {address: to_excel(cell.value) if cell.is_date else cell.value for address, cell in filled_cells.items()}


def is_same_value(expected, actual):
    """Return whether two cell values are equal, with a relative tolerance of 1e-9 for numbers."""
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        # Subtracting two large sums leaves a floating-point residual, which LibreOffice rounds to 0.
        return math.isclose(expected, actual, rel_tol=1e-9, abs_tol=1e-6 if 0 in (expected, actual) else 0)
    return expected == actual


def accept_tied_label(workbook, cached_values, recalculated_values):
    """Copy `measured_gap_label` from `recalculated_values` to `cached_values` if their phases tie for the maximum.

    Both map addresses to values. Our engine's MATCH distinguishes numbers that differ in the last bit, and
    LibreOffice's and IronCalc's do not, so each engine may select a different one of the tied phases.
    """
    address = workbook.format_address("measured_gap_label")
    gaps_by_label = {
        cached_values.get(workbook.format_address(("phase_label", index))): cached_values.get(
            workbook.format_address(("phase_measured_gap", index)), 0
        )
        for index in range(len(workbook.get_addresses("phase_label")))
    }
    cached_gap, recalculated_gap = (
        gaps_by_label.get(values.get(address)) for values in (cached_values, recalculated_values)
    )
    if cached_gap and recalculated_gap and math.isclose(cached_gap, recalculated_gap, rel_tol=1e-15):
        cached_values[address] = recalculated_values[address]


class WorkbookFile:
    """An .xlsx file whose cells are located through defined names.

    A `cell` argument is a defined name, for the first cell of its range, or a pair of a name and a 0-based index.
    """

    def __init__(self, path):
        self.path = path

    @cached_property
    def formulas(self):
        return self.load()

    @cached_property
    def values(self):
        return openpyxl.load_workbook(self.path, data_only=True)

    @cached_property
    def parts(self):
        return read_parts(self.path)

    @cached_property
    def path_without_values(self):
        """The path of a copy without cached values, which LibreOffice would display instead of recalculating."""
        parts = {name: re.sub(r"</f><v[^>/]*>[^<]*</v>", "</f>", text) for name, text in self.parts.items()}
        assert not any(re.search(r"</f><v[^>/]*>", text) for text in parts.values()) and parts != self.parts
        return write_parts(self.path.with_name(f"{self.path.stem}-stripped.xlsx"), parts)

    def load(self):
        """Return a new openpyxl workbook, which the caller may modify."""
        return openpyxl.load_workbook(self.path)

    def get_addresses(self, name):
        """Return the (sheet title, coordinate) pair of each cell in the range `name`."""
        ((sheet, cells),) = self.formulas.defined_names[name].destinations
        return [(sheet, address) for row in rows_from_range(cells.replace("$", "")) for address in row]

    def get_address(self, cell):
        name, index = (cell, 0) if isinstance(cell, str) else cell
        return self.get_addresses(name)[index]

    def format_address(self, cell):
        return "!".join(self.get_address(cell))

    def get_cell(self, cell, source_workbook=None):
        """Return the openpyxl cell for `cell` in `source_workbook`, which defaults to `self.formulas`."""
        sheet, address = self.get_address(cell)
        return (source_workbook or self.formulas)[sheet][address]

    def get_value(self, cell):
        return self.get_cell(cell, self.values).value

    def get_part_name(self, sheet):
        """Return the name of the archive part that contains the sheet titled `sheet`."""
        return f"xl/worksheets/sheet{self.formulas.sheetnames.index(sheet) + 1}.xml"

    def write_edited_copy(self, path, contents, is_raw_xml=False):
        """Write a copy to `path` with `contents`, a map from cell to new content, applied. Return `path`.

        All other cached values are kept, so the copy's results are stale. With `is_raw_xml`, each content is the inner
        XML of its <c> element.
        """
        parts = dict(self.parts)
        for cell, content in contents.items():
            sheet, address = self.get_address(cell)
            text = parts[self.get_part_name(sheet)]
            match = re.search(rf'<c r="{address}"( s="\d+")?[^>]*?(?:/>|>.*?</c>)', text, re.DOTALL)
            cell_xml = (
                f'<c r="{address}">{content}</c>' if is_raw_xml else _build_cell_xml(address, match[1] or "", content)
            )
            parts[self.get_part_name(sheet)] = text[: match.start()] + cell_xml + text[match.end() :]
        return write_parts(path, parts)


def build_workbook(scenario, path):
    """Write the workbook of `scenario` to `path`, and return it as a `WorkbookFile`."""
    return WorkbookFile(load_plan(scenario).write_workbook(path))


def run_report(path):
    """Return the JSON results of `report` on the workbook at `path`. The command must succeed."""
    result = run_command("report", path, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def get_workbook_problems(path, command="report"):
    """Return the `Problem`s for which `command` rejects the workbook at `path`. It must write no output."""
    result = run_command(command, path)
    problems = parse_problems(result)
    assert not result.stdout and not path.with_suffix(".html").exists()
    return problems


def get_errors(path, command="report"):
    """Return the location and the code of each of `get_workbook_problems(path, command)`."""
    return [(problem.place, problem.code) for problem in get_workbook_problems(path, command)]


def parse_export_warnings(result):
    """Return the messages that `export` printed to stderr, by code. `result` must have exit status 0."""
    assert result.exit_code == 0, result.stderr
    warnings = {}
    for line in result.stderr.splitlines():
        match = re.fullmatch(r"(.*) \[(\w+)\]", line)
        assert match, line
        warnings.setdefault(match[2], []).append(match[1])
    return {code: "\n".join(lines) for code, lines in warnings.items()}


def find_addresses(text):
    """Return the cell addresses in `text`, such as Phases!F6. Only the last word of a sheet's name is matched."""
    return re.findall(r"\w+![A-Z]+\d+", text)


def get_reported_cells(results, code):
    """Return the first cell address in each diagnostic with `code`. One that names no cell is skipped."""
    checks = [check for check in get_checks(results) if check["code"] == code]
    return [address for check in checks for address in find_addresses(check["message"])[:1]]


def contains_address(text, address):
    """Return whether `text` contains the cell address `address`. Phases!F60 does not match Phases!F6."""
    return bool(re.search(rf"{re.escape(address)}\b", text))


def assert_same_totals(totals, expected):
    """Assert that `totals` approximately equals `expected`, except for the status, which edits may set to WARNINGS."""
    approximate_totals = {
        key: approx(value, rel=1e-9) if isinstance(value, float) else value for key, value in expected.items()
    }
    assert totals | {"status": None} == approximate_totals | {"status": None}


def assert_report_matches(path, scenario, changes=None):
    """Assert that `report` on `path` matches a fresh build of `scenario` with `changes`, and return its JSON results.

    The results must have no diagnostic for an overwritten formula or a failed reconciliation.
    """
    results = run_report(path)
    assert_same_totals(results["totals"], load_plan(scenario, changes).totals)
    assert not {"formula_overwritten", "obsolete_override", *RECONCILIATION_CODES} & set(get_codes(results))
    return results
