"""Declarations of inputs, formulas and rules, and the compiler that turns them into a `FormulaGraph` and cells.

The package has no domain logic: that is declared in `ledger.model`.
"""

from ledger.compiler.declarations import (
    ALWAYS,
    POSITION,
    BlockingRule,
    DiagnosticRule,
    Formula,
    Input,
    LabelColumn,
    ModelModule,
    Section,
    Table,
    TableExtension,
    UnusedInputRule,
    ValidationRule,
)
from ledger.compiler.graph import FormulaGraph
from ledger.compiler.text_formulas import ConditionalText, build_conditional_label, build_text_formula

__all__ = [
    "ALWAYS",
    "POSITION",
    "BlockingRule",
    "ConditionalText",
    "DiagnosticRule",
    "Formula",
    "FormulaGraph",
    "Input",
    "LabelColumn",
    "ModelModule",
    "Section",
    "Table",
    "TableExtension",
    "UnusedInputRule",
    "ValidationRule",
    "build_conditional_label",
    "build_text_formula",
]
