"""Text templates, compiled to formulas and evaluated by the engine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.compiler import ConditionalText, build_text_formula
from ledger.evaluation.engine import Engine
from ledger.expressions.cell_ranges import CellRange
from ledger.expressions.number_formatting import format_approximate


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("[322111:about] hours", "322,000 hours"),
        ("[5.237:about]", "5.24"),
        ("[3573667:about]", "3.57 million"),
        ("[9000000-1000000:about]", "8.00 million"),
        ("[7.0223E11:about]", "702 billion"),
        ("[2.88E12:about]", "2.88 trillion"),
        ("[5E9-1E9:billions] and [4.3E12:billions]", "4 B and 4.3 T"),
        ("[1-0.675:percent1], [0.404:percent]", "32.5%, 40%"),
        ("[46446+1:date]", "1 Mar 2027"),
        (['say "', ConditionalText("1>2", "no", ["[1+1]", "!"]), ConditionalText("1>2", "never")], 'say "2!'),
    ],
)
def test_text_formula_evaluates_to_formatted_text(template, expected):
    engine, cell = Engine(["Sheet"]), CellRange("Sheet", 1, 1)
    engine.set_formulas(cell, [build_text_formula(template)])
    engine.evaluate_all()
    assert engine.read_range(cell) == [expected]


@given(st.floats(1, 9e14).filter(lambda value: f"{value:.3e}"[4] != "5" and not f"{value:e}".startswith("9.99")))
def test_about_style_matches_format_approximate(value):
    engine, cell = Engine(["Sheet"]), CellRange("Sheet", 1, 1)
    engine.set_formulas(cell, [build_text_formula(f"[{value:.6f}:about]")])
    engine.evaluate_all()
    (cell_text,) = engine.read_range(cell)
    assert (cell_text.rstrip("0").rstrip(".") if value < 100 else cell_text) == format_approximate(value)
