"""`report` on workbooks as other applications save them, and on corrupt or unrelated files."""

import re
import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import ledger
from tests.support import EXAMPLE_SCENARIO, load_plan
from tests.workbook.plans import EVERY_FEATURE_SCENARIO
from tests.workbook.workbook_files import assert_report_matches, get_workbook_problems, read_parts, write_parts

pytestmark = pytest.mark.slow


def test_unmodified_workbook_reports_same_results_as_scenario(every_feature_workbook):
    results, expected = (
        assert_report_matches(every_feature_workbook.path, EVERY_FEATURE_SCENARIO),
        load_plan(EVERY_FEATURE_SCENARIO).to_dict(),
    )
    assert results["checks"] == expected["checks"]
    assert {key: len(value or "") for key, value in results.items()} == {
        key: len(value or "") for key, value in expected.items()
    }


def test_stale_cached_values_are_ignored(example_workbook, edited_path):
    assert_report_matches(
        example_workbook.write_edited_copy(edited_path, {"layers": 48}), EXAMPLE_SCENARIO, {"model.layers": 48}
    )


def test_loads_openpyxl_file_with_added_and_reordered_sheets(example_workbook, edited_path):
    edited_workbook = example_workbook.load()
    example_workbook.get_cell("mfu_base", edited_workbook).value = 0.35
    edited_workbook.create_sheet("Notes", 0)["A1"] = "Agreed on Tuesday"
    edited_workbook.move_sheet(example_workbook.get_address("mfu_base")[0], 5)
    edited_workbook.save(edited_path)
    assert_report_matches(edited_path, EXAMPLE_SCENARIO, {"mfu.base": 0.35})


def convert_to_excel_parts(workbook):
    """Return the parts of `workbook` as Excel saves them: shared formulas on Phases, and numbers without exponents."""
    parts = dict(workbook.parts)
    part_name = workbook.get_part_name(workbook.get_address("phase_tokens")[0])
    for shared_index, name in enumerate(("phase_flops", "phase_gpu_hours", "phase_number", "phase_blamed")):
        first_address, *other_addresses = (address for _, address in workbook.get_addresses(name))
        shared_tag = f'<f t="shared" si="{shared_index}" ref="{first_address}:{other_addresses[-1]}">'
        parts[part_name], anchor_count = re.subn(
            rf'(<c r="{first_address}"[^>]*>)<f>', rf"\1{shared_tag}", parts[part_name]
        )
        pattern = rf'(<c r="(?:{"|".join(other_addresses)})"[^>]*>)<f>[^<]*</f>'
        parts[part_name], follower_count = re.subn(pattern, rf'\1<f t="shared" si="{shared_index}"/>', parts[part_name])
        assert anchor_count + follower_count == 1 + len(other_addresses)

    def expand_exponents(formula_match):
        return re.sub(
            r'"[^"]*"|(?<![\w$.])(\d+E[+-]?\d+)',
            lambda match: f"{float(match[1]):.15f}" if match[1] else match[0],
            formula_match[0],
        )

    expanded_parts = {name: re.sub(r"<f>[^<]*</f>", expand_exponents, text) for name, text in parts.items()}
    assert expanded_parts != parts
    return {
        name: re.sub(r'<dimension ref="[^"]*"', '<dimension ref="A1"', text) for name, text in expanded_parts.items()
    }


def test_loads_excel_shared_formulas_and_number_notation(example_workbook, edited_path):
    parts = convert_to_excel_parts(example_workbook)
    part_name = example_workbook.get_part_name(example_workbook.get_address("mfu_base")[0])
    parts[part_name], replacement_count = re.subn(r"<v>0\.4</v>", "<v>3.9000000000000001E-1</v>", parts[part_name])
    assert replacement_count == 1
    assert_report_matches(write_parts(edited_path, parts), EXAMPLE_SCENARIO, {"mfu.base": 0.39})


def test_loads_gnumeric_function_names(example_workbook, edited_path):
    parts = {
        name: text.replace("PERCENTILE(", "_xlfn.PERCENTILE.INC(") for name, text in example_workbook.parts.items()
    }
    assert parts != example_workbook.parts
    assert_report_matches(write_parts(edited_path, parts), EXAMPLE_SCENARIO)


def test_loads_1904_date_system(example_workbook, edited_path):
    edited_workbook = example_workbook.load()
    edited_workbook.epoch = CALENDAR_MAC_1904
    edited_workbook.create_sheet("Dates")["A1"] = datetime(2027, 3, 21)
    example_workbook.get_cell("deadline", edited_workbook).value = "=Dates!A1+1"
    start = example_workbook.get_cell("start", edited_workbook)
    start.value, start.number_format = (datetime(2027, 3, 2) - datetime(1904, 1, 1)).days, "General"
    edited_workbook.save(edited_path)
    assert 'date1904="1"' in read_parts(edited_path)["xl/workbook.xml"]
    assert_report_matches(edited_path, EXAMPLE_SCENARIO, {"start": "2027-03-02", "limits.deadline": "2027-03-22"})


def test_number_with_date_format_keeps_its_value(example_workbook, edited_path):
    edited_workbook = example_workbook.load()
    for cell in ("mfu_base", "phase_tokens", "layers"):
        example_workbook.get_cell(cell, edited_workbook).number_format = "yyyy-mm-dd"
    edited_workbook.save(edited_path)
    assert_report_matches(edited_path, EXAMPLE_SCENARIO)


def test_escaped_carriage_return_is_decoded_and_literal_escape_is_preserved(example_workbook, edited_path):
    assert (
        ledger.load(example_workbook.write_edited_copy(edited_path, {"purpose": "One_x000D_\nTwo"})).inputs["purpose"]
        == "One\nTwo"
    )
    literal_path = load_plan(EXAMPLE_SCENARIO | {"purpose": "a_x000D_b"}).write_workbook(edited_path, force=True)
    assert ledger.load(literal_path).inputs["purpose"] == "a_x000D_b"


def _write_foreign_workbook(workbook, path):
    openpyxl.Workbook().save(path)


def _write_oversized_archive(workbook, path):
    with zipfile.ZipFile(write_parts(path, workbook.parts), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/media/image1.bin", bytes(201_000_000))


def _make_part_editor(name, transform):
    """Return a function that writes a copy of a workbook with `transform` applied to the text of part `name`."""
    return lambda workbook, path: write_parts(path, workbook.parts | {name: transform(workbook.parts[name])})


def _write_with_flipped_byte(workbook, path):
    data = bytearray(workbook.path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


UNSUPPORTED_CODE = "unsupported_file"
STRICT_NAMESPACE_REPLACEMENT = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://purl.oclc.org/ooxml/spreadsheetml/main",
)
SHEET_PART_NAME = "xl/worksheets/sheet3.xml"
# Each entry: a function that writes the file, the expected error code, and values expected in the message.
INVALID_FILES = {
    "missing": (lambda workbook, path: None, "file_unreadable"),
    "a directory": (lambda workbook, path: path.mkdir(), "file_unreadable"),
    "empty": (lambda workbook, path: path.touch(), UNSUPPORTED_CODE),
    "not a zip": (lambda workbook, path: path.write_text("model: llama-3.1-8b"), UNSUPPORTED_CODE),
    "another zip": (lambda workbook, path: write_parts(path, {"word/document.xml": "<a/>"}), UNSUPPORTED_CODE),
    "foreign": (_write_foreign_workbook, UNSUPPORTED_CODE),
    "truncated": (lambda workbook, path: path.write_bytes(workbook.path.read_bytes()[:50_000]), UNSUPPORTED_CODE),
    "a flipped byte": (_write_with_flipped_byte, UNSUPPORTED_CODE),
    "half a sheet": (_make_part_editor(SHEET_PART_NAME, lambda text: text[: len(text) // 2]), UNSUPPORTED_CODE),
    "not a number": (
        _make_part_editor(SHEET_PART_NAME, lambda text: text.replace("<v>512<", "<v>many<")),
        UNSUPPORTED_CODE,
    ),
    "infinite": (
        _make_part_editor(SHEET_PART_NAME, lambda text: text.replace("<v>512<", "<v>1E999<")),
        "cell_error_value",
        "GPUs",
    ),
    "strict": (
        _make_part_editor("xl/workbook.xml", lambda text: text.replace(*STRICT_NAMESPACE_REPLACEMENT)),
        "strict_open_xml",
    ),
    "over 20 MB": (lambda workbook, path: path.write_bytes(bytes(20_000_001)), "limit_exceeded", "20 MB"),
    "over 200 MB unpacked": (_write_oversized_archive, "limit_exceeded", "200 MB"),
    "newer": (
        lambda workbook, path: workbook.write_edited_copy(path, {"flops_ledger_format": "=99"}),
        "workbook_format_unsupported",
        "99",
    ),
}


@pytest.mark.parametrize("kind", INVALID_FILES)
def test_invalid_file_is_rejected_with_its_cause(example_workbook, edited_path, kind):
    write_file, code, *expected_values = INVALID_FILES[kind]
    write_file(example_workbook, edited_path)
    for command in ("report", "export"):
        (problem,) = get_workbook_problems(edited_path, command)
        assert (problem.place, problem.code) == (
            example_workbook.format_address("gpus") if kind == "infinite" else str(edited_path),
            code,
        )
        assert all(value in problem.message for value in expected_values)
