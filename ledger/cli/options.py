"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from ledger.errors import InputError, Problem, format_option_name

PATH = click.Path(path_type=Path, readable=False)

brief = click.option("--brief", is_flag=True, help="Write only the first two pages of the report.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, and nothing else.")
force = click.option("--force", is_flag=True, help="Replace a file that was edited, or that is not ours.")


def add_output_directory_option[Command: Callable[..., Any]](
    default_description: str = "the current one",
) -> Callable[[Command], Command]:
    """Return a decorator that adds `-o DIR`. `default_description` names the default directory in its help."""
    return click.option(
        "-o",
        "--output",
        "output_directory",
        type=PATH,
        metavar="DIR",
        help=f"The folder to write to; by default {default_description}.",
    )


def add_text_options[Command: Callable[..., Any]](**help_by_name: str) -> Callable[[Command], Command]:
    """Return a decorator that adds an option per key of `help_by_name`. Values stay text, for the scenario parser."""

    def add_options(command: Command) -> Command:
        for name, help_text in reversed(help_by_name.items()):
            command = click.option(format_option_name(name), metavar="VALUE", help=help_text)(command)
        return command

    return add_options


def parse_assignments(option: str, assignments: Iterable[str]) -> dict[str, str]:
    """Return the KEY=VALUE `assignments` of `option` by key. Raise `InputError` for bad syntax or a duplicate key."""
    values: dict[str, str] = {}
    problems = []
    for assignment in assignments:
        key, separator, value = (part.strip() for part in assignment.partition("="))
        if not key or not separator:
            problems.append(
                Problem(f"{option} {assignment}", "must be KEY=VALUE, such as mfu.base=38%.", code="invalid_syntax")
            )
        elif key in values:
            problems.append(Problem(f"{option} {key}", "is given twice.", code="duplicate_key"))
        values[key] = value
    if problems:
        raise InputError(*problems)
    return values
