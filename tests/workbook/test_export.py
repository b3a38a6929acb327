"""`export` writes a scenario with the workbook's totals, and warns about content that it omits."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from openpyxl.comments import Comment
from pytest import approx

import ledger
from tests.support import EXAMPLE_SCENARIO, LLAMA_7B, load_plan, parse_problems, run_command
from tests.workbook.plans import CUSTOM_DEVICE_SCENARIO, EVERY_FEATURE_SCENARIO
from tests.workbook.workbook_files import assert_same_totals, find_addresses, parse_export_warnings, run_report

pytestmark = pytest.mark.slow


def export_and_load(path):
    """Run `export` on the workbook at `path`, and return the exported `Plan` and the warnings by code."""
    with TemporaryDirectory() as working_directory:
        result = run_command("export", path, "-o", Path(working_directory) / "plan.yaml")
        warnings = parse_export_warnings(result)
        return ledger.load(Path(working_directory) / "plan.yaml"), warnings


def test_export_preserves_every_input_note_and_source(every_feature_workbook):
    plan, warnings = export_and_load(every_feature_workbook.path)
    assert plan.inputs == load_plan(EVERY_FEATURE_SCENARIO).inputs and warnings == {}
    assert (plan.inputs["phase_note"][0], plan.inputs["mfu_source"]) == ("A phase's note", "A pilot run")


def test_export_preserves_actuals_from_log(logged_workbook):
    plan, warnings = export_and_load(logged_workbook.path)
    assert (
        plan.results["hours_at_completion"] == approx(logged_workbook.get_value("hours_at_completion"), rel=1e-9)
        and warnings == {}
    )


def test_export_preserves_edits(example_workbook, edited_path):
    edits = {"accelerator": "B200", "mfu_base": 0.5, "goodput_base": 2 / 3, ("phase_own_speed", 1): 2500.5}
    edits |= {("phase_tokens", 5): 1234567890123, ("phase_sequence_length", 5): 4096, ("phase_name", 5): 2028}
    plan, warnings = export_and_load(
        example_workbook.write_edited_copy(edited_path, edits | {"plan_name": None, ("overhead_include", 0): "NO"})
    )
    assert_same_totals(plan.totals, run_report(edited_path)["totals"])
    assert list(plan.phases["name"])[-1] == "2028"
    assert "Long context" in warnings["mfu_not_exported"] and "exported_total_differs" not in warnings


def test_export_warns_about_omitted_content(example_workbook, edited_path):
    edited_workbook = example_workbook.load()
    example_workbook.get_cell("gpus", edited_workbook).value = "=64*10"
    example_workbook.get_cell("contingency_hours", edited_workbook).value = 1000
    example_workbook.get_cell("layers", edited_workbook).comment = Comment("Ask the architecture team", "A planner")
    edited_workbook.create_sheet("Scratch")["C3"] = 7
    edited_workbook.save(edited_path)
    plan, warnings = export_and_load(edited_path)
    assert_same_totals(plan.totals, load_plan(EXAMPLE_SCENARIO, {"hardware.gpus": 640}).totals)
    assert find_addresses(warnings["input_formula_not_exported"]) == [example_workbook.format_address("gpus")]
    assert find_addresses(warnings["formula_overwritten"]) == [example_workbook.format_address("contingency_hours")]
    assert find_addresses(warnings["cells_not_exported"]) == ["Scratch!C3"]
    assert "comments_not_exported" in warnings and "285,13" in warnings["exported_total_differs"]
    assert f"# {warnings['cells_not_exported']}" in run_command("export", edited_path).stdout.splitlines()


@pytest.mark.parametrize(("device", "custom_peak"), [("h100-sxm", 800), ("b200", None)])
def test_catalog_edit_is_exported_only_for_selected_device(example_workbook, edited_path, device, custom_peak):
    device_ids = [
        example_workbook.get_value(("device_id", row_index))
        for row_index in range(len(example_workbook.get_addresses("device_id")))
    ]
    plan, warnings = export_and_load(
        example_workbook.write_edited_copy(edited_path, {("device_bf16", device_ids.index(device)): 800})
    )
    assert_same_totals(plan.totals, run_report(edited_path)["totals"])
    assert plan.inputs["custom_peak"] == custom_peak and "Accelerators" in warnings["catalog_edits_not_exported"]
    assert ("device_exported_as_custom" in warnings) == (custom_peak is not None)


def test_export_requires_force_to_overwrite_and_never_overwrites_input(example_workbook, edited_path):
    output_path = edited_path.with_suffix(".yaml")
    output_path.write_text("# mine")
    (problem,) = parse_problems(run_command("export", example_workbook.path, "-o", output_path))
    assert (problem.code, output_path.read_text()) == ("output_modified", "# mine") and "--force" in problem.message
    assert (
        run_command("export", example_workbook.path, "-o", output_path, "--force").exit_code == 0
        and "phases:" in output_path.read_text()
    )
    original_bytes = example_workbook.write_edited_copy(edited_path, {}).read_bytes()
    (problem,) = parse_problems(run_command("export", edited_path, "-o", edited_path, "--force"))
    assert problem.code == "output_is_input" and edited_path.read_bytes() == original_bytes


def make_range_strategy(low, high):
    """Return a strategy for one float, or a low/base/high range of floats, between `low` and `high`."""
    sorted_triples = st.lists(st.floats(low, high), min_size=3, max_size=3).map(sorted)
    return st.floats(low, high) | sorted_triples.map(
        lambda triple: dict(zip(("low", "base", "high"), triple, strict=True))
    )


TOKENS = st.integers(10**9, 10**13)
PHASES = st.fixed_dictionaries(
    {"tokens": TOKENS, "sequence_length": st.integers(512, 8192)},
    optional={"mfu": make_range_strategy(0.1, 0.6), "gpus": st.integers(64, 4096), "goodput": st.floats(0.5, 1)},
)
OVERHEADS = st.one_of(
    st.fixed_dictionaries({"share": st.floats(0.01, 1)}, optional={"kind": st.just("ablation")}),
    st.fixed_dictionaries({"runs": st.integers(1, 99), "gpus": st.integers(1, 64), "hours": st.floats(0.1, 99)}),
    st.fixed_dictionaries({"tokens": TOKENS, "parameters": st.integers(10**8, 10**10)}),
)
SCENARIOS = st.fixed_dictionaries(
    {
        "model": st.sampled_from([LLAMA_7B, CUSTOM_DEVICE_SCENARIO["model"], EVERY_FEATURE_SCENARIO["model"]]),
        "hardware": st.sampled_from([EXAMPLE_SCENARIO["hardware"], CUSTOM_DEVICE_SCENARIO["hardware"]]),
        "mfu": make_range_strategy(0.1, 0.6),
        "goodput": make_range_strategy(0.5, 1),
        "phases": st.lists(PHASES, min_size=1, max_size=4),
        "overheads": st.lists(OVERHEADS, max_size=3),
        "price": st.floats(0.1, 20).map(lambda price: {"per_gpu_hour": price, "currency": "EUR"}),
    },
    optional={
        "contingency": st.floats(0.5, 0.95).map(lambda confidence: {"confidence": confidence}) | st.just({"share": 0}),
        "start": st.sampled_from(["2027-01-31", "2028-02-29"]),
        "limits": st.floats(1e4, 1e8).map(lambda budget: {"budget": budget}),
    },
)


@settings(max_examples=6, phases=[Phase.generate])  # shrinking would take minutes
@given(SCENARIOS)
def test_round_trip_through_workbook_preserves_totals(scenario):
    plan = load_plan(scenario)
    with TemporaryDirectory() as working_directory:
        exported_plan, warnings = export_and_load(plan.write_workbook(Path(working_directory) / "plan.xlsx"))
    assert_same_totals(exported_plan.totals, plan.totals)
    assert (exported_plan.totals["status"], warnings) == (plan.totals["status"], {})
