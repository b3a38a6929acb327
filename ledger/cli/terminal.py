"""Terminal output: sanitized text, aligned tables, JSON and progress bars."""

import json
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy import tabulate

from ledger.text import sanitize_text

_WRAP_WIDTH = 100


def print_line(text: str = "", to_stderr: bool = False) -> None:
    """Print `text` without control characters, to standard error if `to_stderr` and otherwise to standard output."""
    click.echo(sanitize_text(text), err=to_stderr)


def print_wrapped(text: str, label: str = "") -> None:
    """Print `text` after the prefix `label`, wrapped to `_WRAP_WIDTH` columns with a hanging indent."""
    print_line(
        textwrap.fill(
            text, _WRAP_WIDTH, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False
        )
    )


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left_aligned_columns: Sequence[int] = (0,)
) -> None:
    """Print `rows` without their empty columns. Only the 0-based column `left_aligned_columns` align left."""
    tabulate.MIN_PADDING = 0
    body = [[sanitize_text(cell.replace("\n", " ")) for cell in row] for row in rows]
    non_empty_columns = [column for column in range(len(header)) if any(row[column] for row in body)]
    table = tabulate.tabulate(
        [[row[column] for column in non_empty_columns] for row in body],
        [sanitize_text(header[column]) for column in non_empty_columns] if any(header) else (),
        "simple" if any(header) else "plain",
        colalign=["left" if column in left_aligned_columns else "right" for column in non_empty_columns],
        disable_numparse=True,
        preserve_whitespace=True,
    )
    print_line(table)


@contextmanager
def show_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar of `total` units. The bar is on standard error, if that is a terminal."""
    is_hidden = not (total and sys.stderr.isatty())
    with click.progressbar(length=total, label=label, file=sys.stderr, hidden=is_hidden) as bar:
        yield bar.update
