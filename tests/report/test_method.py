"""The method section: each displayed derivation must evaluate to its displayed result."""

import json
import math
import re

import pytest

import ledger
from ledger.model import MODEL
from ledger.report import pages
from ledger.scenario.document import parse_document
from ledger.scenario.evaluation import evaluate_document
from tests.modified_models import ADAPTER_INPUTS, build_modified_model
from tests.report.pages import HUGE_SCENARIO, TINY_SCENARIO, Page, render_plan_page
from tests.support import EXAMPLE_SCENARIO, LLAMA_7B, ROOT, SCENARIO_PATHS, SIMPLE_SCENARIO, load_plan

pytestmark = pytest.mark.slow

_SUPERSCRIPT_TO_ASCII = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_PYTHON_OPERATORS = {",": "", "×": "*", "÷": "/", "−": "-", "%": "e-2", "²": "**2", "mod": "%", "√": "sqrt"}
_LONG_CONTEXT_PHASES = [{"tokens": "1T", "sequence_length": 20_000}]
_ABLATION_OVERHEADS = [{"runs": 2, "tokens": "10B", "sequence_length": 8192}]

SCENARIOS = {
    "example": EXAMPLE_SCENARIO,
    "experts, latent attention and MTP": HUGE_SCENARIO,
    "parameter count": TINY_SCENARIO,
    "typical": SIMPLE_SCENARIO | {"mfu": "typical", "goodput": "typical"},
    "parameter count with layers": SIMPLE_SCENARIO | {"model": {"parameters": "70B", "layers": 80, "width": 8192}},
    "no heads": SIMPLE_SCENARIO | {"model": {key: value for key, value in LLAMA_7B.items() if key != "heads"}},
    "tied, with positions": SIMPLE_SCENARIO
    | {"model": "gpt-3-175b", "attention": "none", "overheads": _ABLATION_OVERHEADS},
    "only experts, sliding, full": SIMPLE_SCENARIO | {"model": "gpt-oss-20b", "overheads": _ABLATION_OVERHEADS},
    "sliding, causal": SIMPLE_SCENARIO
    | {"model": "gemma-3-27b", "attention": "causal", "phases": _LONG_CONTEXT_PHASES},
    "all chunked, with MTP": SIMPLE_SCENARIO
    | {
        "model": LLAMA_7B | {"local_attention": {"kind": "chunked", "window": 8192}, "mtp_layers": 2},
        "attention": "causal",
        "phases": _LONG_CONTEXT_PHASES,
    },
    "fitted under the full count": SIMPLE_SCENARIO
    | {
        "benchmarks": [
            {"sequence_length": 2048, "tokens_per_gpu_second": 9000},
            {"sequence_length": 32768, "tokens_per_gpu_second": 5000},
        ]
    },
    **{path.stem: path.read_text(encoding="utf-8") for path in SCENARIO_PATHS},
}


def evaluate_displayed_expression(text):
    text = re.sub(r" × 10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", lambda match: f"e{match[1].translate(_SUPERSCRIPT_TO_ASCII)}", text)
    text = re.sub("|".join(_PYTHON_OPERATORS), lambda match: _PYTHON_OPERATORS[match[0]], text)
    return eval(text, {"__builtins__": {}, "floor": math.floor, "sqrt": math.sqrt, "exp": math.exp})


def assert_derivations_match_results(html):
    """Check every derivation in `html`, and return them as (label, expression, result) tuples."""
    tables = [table["rows"] for table in Page(html).tables]
    rows = [row for table in tables if table and table[0] == ["Quantity", "Working", "Result"] for row in table[1:]]
    derivations = [
        (label, expression, result)
        for label, derivation, result in rows
        if (expression := derivation.partition("\n")[0])
    ]
    assert len(derivations) >= 10
    for label, expression, result in derivations:
        assert evaluate_displayed_expression(expression) == pytest.approx(
            evaluate_displayed_expression(result), rel=3e-4
        ), f"{label}: {expression}"
    return derivations


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_derivation_evaluates_to_its_result(name):
    assert_derivations_match_results(render_plan_page(load_plan(SCENARIOS[name])))


def test_new_layer_type_appears_in_derivations_without_report_changes():
    block_weights_formula = MODEL["block_weights"].item.formula
    graph = build_modified_model({"block_weights": f"{block_weights_formula}+adapter_weights"}, ADAPTER_INPUTS)
    scenario = SIMPLE_SCENARIO | {"model": LLAMA_7B | {"adapter_rank": 64}}
    html = pages.render_plan_page(evaluate_document(graph, parse_document(json.dumps(scenario).encode(), "plan.yaml")))
    derivations = {label: (expression, result) for label, expression, result in assert_derivations_match_results(html)}
    assert derivations["Adapter weights"] == ("2 × 32 × 4,096 × 64", "16,777,216")
    assert derivations["Block weights"][0].endswith("+ 16,777,216")
    assert ["Adapter weights", "16,777,216"] in [row for table in Page(html).tables for row in table["rows"]]


def test_overwritten_formula_has_no_derivation():
    html = render_plan_page(ledger.load(ROOT / "tests/formats/1/typed-over.xlsx"))
    assert "Contingency" not in [label for label, _, _ in assert_derivations_match_results(html)]
    assert "Typed over in the workbook" in html
