"""Law 2 of docs/method.md: every input that is set either affects a result or is reported as unused.

The tests iterate over the declared inputs, so a new input is covered automatically.
"""

import pytest

import ledger
from ledger.compiler import Formula, Input
from ledger.compiler.declarations import is_annotation
from ledger.compiler.layout import compute_table_sizes
from ledger.compiler.sheets import WORKINGS_SHEET
from ledger.evaluation.evaluator import Evaluator
from ledger.model import MODEL
from tests.model.diagnostics import CHECK_INDEX_BY_CODE, assert_diagnostic, contains_values, has_diagnostic
from tests.properties.plans import generate_scenario
from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO, get_message, load_plan, run_command, write_scenario
from tests.workbook.workbook_files import build_workbook

pytestmark = pytest.mark.slow

SEEDS = (3, 23, 35, 113, 201, 329, 381)  # together they set every input
# The report prints or plots these inputs, and no formula depends on them.
DISPLAY_ONLY_INPUTS = {"cost_name", "part_name", "stage_name", "allocation_unit", "sample_tokens_done", "sample_phase"}
DISPLAY_ONLY_INPUTS |= {"log_options", "invoice_until"}  # used by the next forecast and by a warning
# Diagnostic thresholds, which have an effect only when exceeded. tests/model/test_diagnostics.py tests each.
THRESHOLD_INPUTS = {"measured_low", "measured_high", "goodput_margin"}
INPUT_SYMBOLS = {
    name: symbol
    for name, symbol in MODEL.symbols.items()
    if isinstance(symbol.item, Input)
    and symbol.item.key
    and not is_annotation(symbol.item)
    and not (symbol.table and symbol.table.build_snapshot)  # a snapshot of another plan, not user input
}


def iter_non_default_inputs(inputs):
    """Yield (name, 0-based row index, value) for each input that differs from its default, skipping excluded rows."""
    for name, (item, _, table) in INPUT_SYMBOLS.items():
        include_flags = inputs.get(table.qualify_name("include")) if table else None
        for row_index, value in enumerate(inputs[name] if table else [inputs[name]]):
            if value not in (None, item.default) and (
                not include_flags or include_flags[row_index] != "no" or item.name == "include"
            ):
                yield name, row_index, value


def list_alternative_values(value, constraint):
    """Return candidate replacements for `value` of the kind that `constraint` accepts."""
    if constraint.kind == "text":
        return [f"{value} 2", "b200", "h100-pcie"]
    if value == constraint.keyword:
        return [0.3, 0.6]
    if constraint.kind == "choice":
        return [choice for choice in constraint.choices if choice != value]
    nearby_values = (
        [value + 45, value - 400] if constraint.is_date else [value * 2, value / 2, value * 0.95, value * 1.05]
    )
    return [
        float(round(alternative)) if constraint.is_integer else alternative
        for alternative in (*nearby_values, constraint.minimum, constraint.maximum)
    ]


class VisibleOutputEvaluator:
    """An evaluator for the formulas that users see: those outside the Workings sheet and the working columns."""

    def __init__(self, inputs):
        self.evaluator = Evaluator(MODEL, compute_table_sizes(MODEL, inputs, max_spare_rows=0))
        self.visible_names = [
            name
            for name, (item, _, table) in MODEL.symbols.items()
            if isinstance(item, Formula)
            and self.evaluator.ranges[name].sheet != WORKINGS_SHEET
            and (not table or item in table.columns)
        ]

    def evaluate(self, inputs, includes_text):
        """Return the visible values and the check results for `inputs`, or None if `inputs` are invalid.

        Text is included only if `includes_text`, for text inputs: a sentence that repeats a numeric input is no result.
        """
        self.evaluator.evaluate(inputs)
        if self.evaluator["plan_ok"] is not True:
            return None
        symbol_values = [self.evaluator[name] for name in (*self.visible_names, "sample_planned_tokens")]
        cell_values = [cell for value in symbol_values for cell in (value if isinstance(value, list) else [value])]
        outputs = [
            f"{cell:.9g}" if isinstance(cell, float) else cell
            for cell in cell_values
            if includes_text or isinstance(cell, float)
        ]
        return outputs, self.evaluator["check_result"]


def is_reported_unused(results, name, row_index):
    """Return whether an unused-input rule reports input `name`, for the plan or for the 0-based `row_index`."""
    diagnostics = MODEL.unused_input_diagnostics
    for rule, label in diagnostics.row_rules:
        if name in rule.inputs and label in (results[MODEL[name].table.qualify_name("unused")][row_index] or ""):
            return True
    return any(
        name in rule.inputs and is_triggered
        for rule, is_triggered in zip(diagnostics.plan_rules, results["unused_holds"], strict=True)
    )


def iter_silently_ignored_inputs(scenario):
    """Yield (name, 0-based row index) for each input of `scenario` that has no effect and is not reported unused."""
    results = load_plan(scenario).results
    inputs, evaluator = results.inputs, VisibleOutputEvaluator(results.inputs)
    before = {includes_text: evaluator.evaluate(inputs, includes_text) for includes_text in (False, True)}
    for name, row_index, value in iter_non_default_inputs(inputs):
        item, _, table = INPUT_SYMBOLS[name]
        if name in DISPLAY_ONLY_INPUTS | THRESHOLD_INPUTS or is_reported_unused(results, name, row_index):
            continue
        includes_text, has_valid_alternative = item.constraint.kind == "text", False
        for alternative in list_alternative_values(value, item.constraint):
            changed_value = (
                [*inputs[name][:row_index], alternative, *inputs[name][row_index + 1 :]] if table else alternative
            )
            after = evaluator.evaluate(inputs | {name: changed_value}, includes_text)
            if after and after != before[includes_text]:
                break
            has_valid_alternative = has_valid_alternative or bool(after)
        else:
            yield from [(name, row_index)] * has_valid_alternative  # not ignored if every alternative is rejected


def test_seeds_cover_every_declared_input():
    covered_names = {
        name for seed in SEEDS for name, _, _ in iter_non_default_inputs(load_plan(generate_scenario(seed)).inputs)
    }
    assert INPUT_SYMBOLS.keys() - covered_names == set(), "set the uncovered inputs in tests/properties/plans.py"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_input_affects_result_or_is_reported_unused(seed):
    assert list(iter_silently_ignored_inputs(generate_scenario(seed))) == []


UNUSED_LENGTH_CHANGE = {"overheads.1.sequence_length": "64k"}


@pytest.mark.parametrize(
    ("changes", "expected_values"),
    [
        (UNUSED_LENGTH_CHANGE, ["Scaling ladder", "sequence_length"]),
        ({"model": {"preset": "mixtral-8x7b", "ffn_width": 28672}}, ["model.ffn_width"]),
    ],
)
def test_unused_input_is_reported_in_results_and_workbook(tmp_path, changes, expected_values):
    plan = load_plan(EXAMPLE_SCENARIO, changes)
    assert_diagnostic(plan, "note", "unused_input", *expected_values)
    assert not has_diagnostic(load_plan(EXAMPLE_SCENARIO), "unused_input")
    assert contains_values(plan.results["check_message"][CHECK_INDEX_BY_CODE["unused_input"]], *expected_values)
    assert "not used" in plan.results["banner"]


def test_sweep_reports_unused_input(working_directory):
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    message = get_message(load_plan(EXAMPLE_SCENARIO, UNUSED_LENGTH_CHANGE), "unused_input")
    output = run_command("sweep", "plan.yaml", "--vary", "overheads.1.sequence_length=8k,64k").stdout
    assert message in " ".join(output.split())
    assert message in ledger.sweep("plan.yaml", UNUSED_LENGTH_CHANGE)["unused"][0]


def test_no_preset_has_unused_input():
    presets = [line.split()[0] for line in run_command("list", "models").stdout.splitlines()[2:]]
    assert [
        name for name in presets if has_diagnostic(load_plan(SIMPLE_SCENARIO | {"model": name}), "unused_input")
    ] == []


def test_mfu_note_shows_share_of_hours(tmp_path):
    phases = [*SIMPLE_SCENARIO["phases"], {"tokens": "3T", "sequence_length": 4096, "mfu": "20%"}]
    workbook = build_workbook(SIMPLE_SCENARIO | {"phases": phases}, tmp_path / "plan.xlsx")
    assert workbook.get_cell("mfu_base", workbook.values).offset(column=2).value.startswith("Sets 25% of the hours.")
