"""Compiles text templates to formulas that concatenate literal text and formatted values."""

import re
from typing import NamedTuple

from ledger.compiler.declarations import Formula
from ledger.expressions.number_formatting import FORMAT_FORMULAS

_LONG_STYLES = ("about", "money", "billions", "date")  # styles whose formulas are too long to inline
_FIELD_PATTERN = re.compile(rf"\[(.+?)(?::({'|'.join(FORMAT_FORMULAS)}))?\]")


def quote_text(text: str) -> str:
    """Return `text` as a spreadsheet string literal."""
    return '"' + text.replace('"', '""') + '"'


class ConditionalText(NamedTuple):
    """A template that gives `text` if the formula `condition` is true, and `fallback` otherwise."""

    condition: str
    text: TextTemplate
    fallback: TextTemplate = ""


type TextTemplate = str | ConditionalText | list[TextTemplate]


def build_text_formula(*templates: TextTemplate) -> str:
    """Return a formula that concatenates `templates`, such as `"About [request_hours:about] hours"`.

    A field is `[expression]` or `[expression:style]`, where `style` is a key of `FORMAT_FORMULAS`.
    """
    return (
        "&".join(operand for template in templates for operand in _build_operands(template) if operand != '""') or '""'
    )


def build_conditional_label(condition: str, template: TextTemplate) -> str:
    """Return a dynamic label, note or hint that shows `template` if `condition` is true, and is otherwise empty."""
    return f"={build_text_formula(ConditionalText(condition, template))}"


def _build_format_formula(expression: str, style: str) -> str:
    return FORMAT_FORMULAS[style].replace("#", f"({expression})" if re.search(r"[-+*/]", expression) else expression)


def _build_field_formula(expression: str, style: str) -> str:
    """Return the formula of one field. A symbol in one of `_LONG_STYLES` becomes a reference to a helper cell."""
    return (
        f"{expression}_as_{style}"
        if style in _LONG_STYLES and expression.isidentifier()
        else _build_format_formula(expression, style)
    )


def declare_formatted_value(name: str) -> Formula | None:
    """Return the helper formula for a `name` such as `request_hours_as_about`, or None for any other name.

    `build_text_formula` emits such names instead of inlining one of `_LONG_STYLES`.
    """
    source_name, _, style = name.rpartition("_as_")
    if style not in _LONG_STYLES:
        return None
    return Formula(
        name,
        source_name.replace("_", " ").capitalize(),
        f'IF(ISNUMBER({source_name}),{_build_format_formula(source_name, style)},"")',
    )


def _build_operands(template: TextTemplate) -> list[str]:
    """Return the operands of `&` that `template` compiles to."""
    if isinstance(template, ConditionalText):
        return [f"IF({template.condition},{build_text_formula(template.text)},{build_text_formula(template.fallback)})"]
    if isinstance(template, list):
        return [build_text_formula(*template)]
    operands, offset = [], 0
    for match in _FIELD_PATTERN.finditer(template):
        operands += [quote_text(template[offset : match.start()]), _build_field_formula(match[1], match[2] or "text")]
        offset = match.end()
    return [*operands, quote_text(template[offset:])]
