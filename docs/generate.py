"""Generate the reference docs from the declarations. Run `python docs/generate.py` after changing an input."""

import json
from pathlib import Path

from ledger.compiler import BlockingRule, Input
from ledger.compiler.declarations import is_annotation
from ledger.model import MODEL
from ledger.scenario.json_schema import build_json_schema
from ledger.scenario.writer import format_scenario_value

KEYS_PAGE_HEADER = """\
# Scenario keys

Every key of a scenario file. `docs/generate.py` writes this page from the declarations, and
[scenario.md](scenario.md) explains how the keys work together. "Blank" means left out of the file, or an empty cell
in the workbook. The file itself, each block and each line also take a `note` and a `source`.
"""

CHECKS_PAGE_TEMPLATE = """\
# Checks and rules

The [diagnostic codes](diagnostics.md) that come from the plan's own formulas. `docs/generate.py` writes this page from
the declarations.

## Checks

Each is reported when its statement does not hold.

| Code | Level | Statement on the Checks sheet |
|---|---|---|
{checks}

## Rules between inputs

A broken rule is an error at the key's line or cell.

| Code | Key | Message |
|---|---|---|
{rules}
"""


def format_key_table(title, inputs, key_prefix=""):
    """Return a Markdown section `title` with a table row for each of `inputs`, its key prefixed with `key_prefix`."""
    lines = [f"\n## {title}\n", "| Key | In the workbook | Takes | Default | Meaning |", "|---|---|---|---|---|"]
    for item in inputs:
        if not is_annotation(item):
            default = item.default if isinstance(item.default, str | None) else float(item.default)
            default_text = (
                ("required" if item.required is True else "")
                if default is None
                else format_scenario_value(default, item.constraint)
            )
            lines.append(
                f"| `{key_prefix}{item.key}` | {item.label} | {item.constraint.describe()} | "
                f"{default_text} | {item.note} |"
            )
    return "\n".join(lines) + "\n"


def format_checks_page():
    """Return the text of checks.md: the diagnostic rules and the validation rules, with their codes."""
    # Generated error-level rules duplicate a validation rule, which is reported under its own code.
    checks = [rule for rule in MODEL.diagnostic_rules if isinstance(rule, BlockingRule) or rule.level != "Error"]
    check_rows = [f"| `{rule.code}` | {getattr(rule, 'level', 'Error')} | {rule.label} |" for rule in checks]
    rules = [(MODEL.inputs[rule.input_name].key, rule) for rules in MODEL.validation_rules.values() for rule in rules]
    for table in MODEL.input_tables:
        keys = {item.name: f"{table.key}.N.{item.key}" for item in table.inputs}
        rules += [(keys[rule.input_name], rule) for rule in table.rules]
    rule_rows = [f"| `{rule.code}` | `{key}` | {rule.message} |" for key, rule in rules if rule.code != "invalid_value"]
    return CHECKS_PAGE_TEMPLATE.format(checks="\n".join(check_rows), rules="\n".join(sorted(rule_rows)))


def generate_pages():
    """Return the text of each generated file, by file name."""
    sections = {
        section.title: [item for item in section.items if isinstance(item, Input)] for section in MODEL.sections
    }
    tables = [format_key_table(title, inputs) for title, inputs in sections.items() if inputs]
    tables += [
        format_key_table(f"{table.title} (a list)", table.inputs, f"{table.key}.N.") for table in MODEL.input_tables
    ]
    return {
        "keys.md": KEYS_PAGE_HEADER + "".join(tables),
        "checks.md": format_checks_page(),
        "scenario.schema.json": json.dumps(build_json_schema(MODEL), indent=1, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    for name, text in generate_pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
