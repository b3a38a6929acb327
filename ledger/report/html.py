"""Rendering of blocks as one self-contained HTML page."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template

from ledger.files import get_resource_directory
from ledger.report.blocks import Block, ReportSection


def _read_template_file(name: str) -> str:
    return (get_resource_directory("templates") / name).read_text(encoding="utf-8")


@cache
def _load_page_template() -> Template:
    environment = Environment(
        loader=FunctionLoader(_read_template_file),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # there are no constants to fold, and the optimizer pass slows every build
    )
    environment.filters["type_name"] = lambda block: type(block).__name__
    return environment.get_template("page.html.j2")


def render_page(
    document_type: str,
    title: str,
    byline: str | None,
    opening_blocks: Sequence[Block],
    sections: Sequence[ReportSection],
    appendix: Sequence[ReportSection] = (),
) -> str:
    """Return the HTML page: header, `opening_blocks`, `sections`, then `appendix` with a table of contents.

    `document_type` is shown above `title`, unless the two are equal.
    """
    return _load_page_template().render(
        document_type=document_type,
        title=title,
        byline=byline,
        opening_blocks=opening_blocks,
        sections=[*sections],
        appendix=[*appendix],
        css=_read_template_file("report.css"),
    )
