"""Compilation of model modules into a `FormulaGraph`, and its errors."""

import pytest

from ledger.compiler import (
    BlockingRule,
    DiagnosticRule,
    Formula,
    FormulaGraph,
    ModelModule,
    Section,
    Table,
    TableExtension,
    ValidationRule,
)
from ledger.compiler.graph import ModelError
from ledger.compiler.input_values import get_default_inputs
from ledger.compiler.layout import compute_table_sizes
from ledger.evaluation.evaluator import Evaluator
from ledger.model import MODEL, MODEL_MODULES
from ledger.model.sheets import SHEETS


def compile_with_blocks(*blocks):
    return FormulaGraph([*MODEL_MODULES, ModelModule(blocks)], SHEETS)


def test_unknown_symbol_error_suggests_similar_names():
    with pytest.raises(ModelError, match=r"Unknown symbol 'request_huors'\. Did you mean request_hours"):
        MODEL["request_huors"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (
            Section("New", [Formula("twice", "Twice", "2*request_hour")]),
            r"twice references undeclared symbol request_hour\. .*request_hours",
        ),
        (
            Section("New", [Formula("twice", "Twice", "2", note="=reqest_cost")]),
            r"references undeclared symbol reqest_cost\. .*request_cost",
        ),
        (Section("New", [Formula("twice", "Twice", "2*@tokens")]), "twice references undeclared symbol @tokens"),
        (
            TableExtension("phase", [Formula("twice", "Twice", "2*@token")]),
            r"phase_twice references undeclared symbol phase_token\. .*phase_tokens",
        ),
        (TableExtension("phases", []), "Unknown table 'phases'. Did you mean phase"),
        (Section("New", [Formula("request_hours", "Again", "1")]), "request_hours is declared twice.*New"),
    ],
)
def test_invalid_declaration_raises_model_error_naming_the_symbol(block, message):
    with pytest.raises(ModelError, match=message):
        compile_with_blocks(block)


@pytest.mark.parametrize(
    "check",
    [
        DiagnosticRule("New", failure_condition="FALSE", message='""', code="no_ablations"),
        BlockingRule("New", input_name="gpus", failure_condition="FALSE", message="", code="no_ablations"),
        DiagnosticRule("New", failure_condition="FALSE", message='""', code="no_phases"),
        DiagnosticRule("New", failure_condition="FALSE", message='""', code="formula_overwritten"),
    ],
    ids=lambda check: f"{type(check).__name__}-{check.code}",
)
def test_duplicate_diagnostic_code_raises_model_error(check):
    with pytest.raises(ModelError, match=check.code):
        FormulaGraph([*MODEL_MODULES, ModelModule(diagnostic_rules=[check])], SHEETS)


def test_formulas_and_labels_contain_no_diagnostic_code():
    rule = ValidationRule(input_name="gpus", violation_condition="FALSE", message="is invalid", code="sentinel_rule")
    diagnostic_rules = [
        DiagnosticRule("New check", failure_condition="FALSE", message='""', code="sentinel_check"),
        BlockingRule(
            "New stop", input_name="gpus", failure_condition="FALSE", message="is invalid", code="sentinel_stop"
        ),
    ]
    graph = FormulaGraph([*MODEL_MODULES, ModelModule([Section("New", [], rules=[rule])], diagnostic_rules)], SHEETS)
    cell_contents = repr([symbol.item for symbol in graph.symbols.values()])
    assert "New check" in cell_contents and "sentinel" not in cell_contents


def test_sheet_section_missing_from_modules_raises_model_error():
    sheet = SHEETS[1]._replace(block_rows=[Section("Forgotten", [])])
    with pytest.raises(ModelError, match="Forgotten"):
        FormulaGraph(MODEL_MODULES, [*SHEETS, sheet]).sheets  # noqa: B018


def test_row_dimension_gives_transposed_table_one_cell_per_row_of_other_table():
    row_table = Table("down", "Down", [Formula("step", "Step", ("1", "2", "3"))], row_count=3, condition="TRUE")
    columns = [
        Formula("factor", "Factor", ("10", "100")),
        Formula("so_far", "So far", "N(previous.so_far)+down.step*@factor", row_dimension="down"),
        Formula("gained", "Gained", "SUMPRODUCT(@so_far-previous.so_far)"),
    ]
    graph = compile_with_blocks(
        row_table, Table("wide", "Wide", columns, row_count=2, is_transposed=True, condition="TRUE")
    )
    evaluator = Evaluator(graph, compute_table_sizes(graph, get_default_inputs(graph)), ["wide_gained"])
    evaluator.evaluate({})
    assert (evaluator["wide_so_far"], evaluator["wide_gained"]) == ([10, 100, 30, 300, 60, 600], [60, 600])
