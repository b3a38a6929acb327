"""The plan's name, purpose and author, and the workbook's format number."""

from ledger.compiler import ALWAYS, Formula, Input, ModelModule, Section
from ledger.compiler.constraints import TEXT_CONSTRAINT
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import COUNT

WORKBOOK_FORMAT = 2

METADATA = Section(
    "Request",
    [
        Input("plan_name", "Name", key="name", constraint=TEXT_CONSTRAINT, note="Heads the summary and the report."),
        *declare_annotations(),
        Input("purpose", "Purpose", key="purpose", constraint=TEXT_CONSTRAINT, note="What the compute is for."),
        Input("author", "Author", key="author", constraint=TEXT_CONSTRAINT, note="Who asks for it."),
    ],
)

FORMAT = Section(
    "This file",
    [Formula("flops_ledger_format", "Workbook format", str(WORKBOOK_FORMAT), COUNT, condition=ALWAYS)],
)

MODULE = ModelModule([METADATA, FORMAT])
