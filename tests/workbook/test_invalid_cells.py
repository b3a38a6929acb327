"""Any single invalid input cell gives the status CHECK INPUTS and its address, in LibreOffice and in `report`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ledger.model import MODEL
from ledger.results.serialization import TOTAL_KEYS
from tests.workbook.workbook_files import contains_address, get_errors

pytestmark = pytest.mark.slow

# Inputs of EVERY_FEATURE_SCENARIO that must not be blank.
REQUIRED_INPUTS = [
    *("layers", "width", "heads", "ffn_width", "vocab", "attention", "accelerator", "precision", "gpus", "start"),
    *("mfu_low", "mfu_base", "mfu_high", "goodput_low", "goodput_base", "goodput_high", "price_per_gpu_hour"),
    *("experts_active", "local_window", "commitment_price", "commitment_end", "gpu_hours_per_unit", "tokens_done"),
    *("phase_tokens", "phase_sequence_length", "overhead_kind", "overhead_share", "benchmark_speed", "cost_amount"),
]
CONSTRAINTS = {name: item.constraint for name, item in MODEL.inputs.items()} | {
    table.qualify_name(item.name): item.constraint
    for table in MODEL.input_tables
    if not table.key.startswith(("actuals", "baseline"))
    for item in table.inputs
}


def list_invalid_contents(kind):
    """Return cell contents that violate any constraint of the given `kind`."""
    if kind == "text":
        return ["=NA()"]
    return ["=NA()", "=1/0", "soon", " ", "40%", -1, *[40] * (kind in ("fraction", "choice", "date"))]


INVALID_CELLS = st.sampled_from(
    [(name, content) for name, constraint in CONSTRAINTS.items() for content in list_invalid_contents(constraint.kind)]
)


@pytest.fixture(scope="module")
def assert_input_error(office, every_feature_workbook):
    """Return a function that sets input `name` to `content`, asserts that it is rejected, and restores the cell."""
    office.open_document(every_feature_workbook.path_without_values)
    original_values = office.get_values(list(CONSTRAINTS))

    def check_cell(name, content):
        office.set_cell(name, 0, content)
        values = office.get_values([*TOTAL_KEYS, "status_detail"])
        office.set_cell(name, 0, None if original_values[name] == "" else original_values[name])
        assert values["status"] == "CHECK INPUTS"
        assert contains_address(values["status_detail"], every_feature_workbook.format_address(name)), values[
            "status_detail"
        ]
        assert {values[key] for key in TOTAL_KEYS[1:]} == {"check inputs"}
        assert office["status"] != "CHECK INPUTS"

    return check_cell


@settings(max_examples=60, phases=[Phase.generate])
@given(INVALID_CELLS)
@example(("phase_mfu_low", "40%"))  # both examples also make a blank adjacent cell required
@example(("overhead_gpus", -1))
def test_libreoffice_reports_invalid_value(assert_input_error, invalid_cell):
    assert_input_error(*invalid_cell)


@pytest.mark.parametrize("name", REQUIRED_INPUTS)
def test_libreoffice_reports_blank_required_input(assert_input_error, name):
    assert_input_error(name, None)


@settings(max_examples=8, phases=[Phase.generate])
@given(INVALID_CELLS | st.tuples(st.sampled_from(REQUIRED_INPUTS), st.none()))
def test_report_rejects_invalid_or_blank_cell(every_feature_workbook, invalid_cell):
    with TemporaryDirectory() as working_directory:
        errors = get_errors(
            every_feature_workbook.write_edited_copy(Path(working_directory) / "bad.xlsx", dict([invalid_cell]))
        )
    assert every_feature_workbook.format_address(invalid_cell[0]) in dict(errors)


@pytest.mark.parametrize("command", ["report", "export"])
def test_all_invalid_cells_are_reported_together(example_workbook, edited_path, command):
    edits = {"mfu_base": 40, "layers": "32", "purpose": "#REF!", ("phase_tokens", 1): -5, ("overhead_runs", 2): None}
    codes = ["invalid_value", "invalid_value", "cell_error_value", "invalid_value", "missing_value"]
    expected = zip(map(example_workbook.format_address, edits), codes, strict=True)
    assert sorted(get_errors(example_workbook.write_edited_copy(edited_path, edits), command)) == sorted(expected)


@pytest.mark.parametrize("content", [989.5e12, -5, "989.5"])
def test_invalid_peak_of_selected_device_is_rejected(example_workbook, edited_path, content):
    device_ids = [
        example_workbook.get_value(("device_id", row_index))
        for row_index in range(len(example_workbook.get_addresses("device_id")))
    ]
    cell = ("device_bf16", device_ids.index("h100-sxm"))
    assert (example_workbook.format_address(cell), "invalid_value") in get_errors(
        example_workbook.write_edited_copy(edited_path, {cell: content})
    )
