"""The current formula graph with the kinds of change that a later release makes."""

from dataclasses import replace

from ledger.compiler import DiagnosticRule, Formula, FormulaGraph, Input, Section, Table
from ledger.compiler.constraints import accept_count
from ledger.expressions.units import COUNT
from ledger.model import MODEL_MODULES
from ledger.model.sheets import SHEETS


def build_modified_model(formulas=None, added_items=None, text_replacement=("", "")):
    """Return the graph with `formulas` replaced by symbol name, and `added_items` appended by section title.

    `text_replacement` is an (old, new) pair that is applied to the message of each `DiagnosticRule`.
    """
    modified_sections = {}

    def rewrite_block(block):
        if isinstance(block, Section):
            items = [
                replace(item, formula=formulas[item.name]) if item.name in (formulas or {}) else item
                for item in block.items
            ]
            modified_sections[block] = replace(block, items=[*items, *(added_items or {}).get(block.title, [])])
        return modified_sections.get(block, block) if isinstance(block, Section | Table) else block

    def rewrite_rule(rule):
        return (
            rule._replace(message=rule.message.replace(*text_replacement)) if isinstance(rule, DiagnosticRule) else rule
        )

    modules = [
        module._replace(
            blocks=[*map(rewrite_block, module.blocks)], diagnostic_rules=[*map(rewrite_rule, module.diagnostic_rules)]
        )
        for module in MODEL_MODULES
    ]
    sheets = [
        sheet._replace(
            block_rows=[
                modified_sections.get(block_row, block_row) if isinstance(block_row, Section) else block_row
                for block_row in sheet.block_rows
            ]
        )
        for sheet in SHEETS
    ]
    return FormulaGraph(modules, sheets)


ADAPTER_INPUTS = {
    "Less common model features": [
        Input(
            "adapter_rank",
            "Adapter rank",
            key="model.adapter_rank",
            constraint=accept_count(1, 1024),
            unit=COUNT,
            note="New.",
        ),
        Formula("adapter_weights", "Adapter weights", "2*layers*width*adapter_rank", COUNT, condition="inputs_ok"),
    ]
}
