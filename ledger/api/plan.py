"""`ledger.load` and the `Plan` that it returns, which every command operates on."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from ledger.analysis.baselines import build_baseline_block, check_baseline_currency
from ledger.api import outputs
from ledger.errors import InputError, Problem
from ledger.evaluation.evaluator import evaluate_plan
from ledger.evaluation.results import Results
from ledger.model import MODEL
from ledger.results.serialization import PUBLIC_TABLES, serialize_results, serialize_table, serialize_totals
from ledger.scenario.document import Document, read_document
from ledger.scenario.evaluation import evaluate_document
lazy from ledger.workbook.reader.edited_workbook import EditedWorkbook

PathName = str | PathLike[str]
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")


class Plan:
    """An evaluated plan, with its results as dictionaries and DataFrames."""

    def __init__(self, results: Results, sources: Sequence[Path]) -> None:
        """`sources` are the files that the plan was read from, starting with its scenario or workbook."""
        self.results, self.sources = results, list(sources)
        self.inputs, self.overwritten = results.inputs, list(results.manual_edits.overwritten_addresses)

    def __repr__(self) -> str:
        return f"<Plan {self.results['title']!r}: {self.results['request_hours']:,.0f} GPU-hours>"

    @property
    def totals(self) -> dict[str, Any]:
        return serialize_totals(self.results)

    @property
    def checks(self) -> list[dict[str, str]]:
        return [diagnostic._asdict() for diagnostic in self.results.diagnostics]

    @property
    def phases(self) -> pd.DataFrame:
        return self.table("phases")

    @property
    def overheads(self) -> pd.DataFrame:
        return self.table("overheads")

    @property
    def months(self) -> pd.DataFrame:
        return self.table("months")

    def table(self, name: str) -> pd.DataFrame:
        """Return the list `name` of the JSON results, such as `quarters` or `mfu_bands`, as a DataFrame."""
        if name not in PUBLIC_TABLES:
            raise ValueError(f"unknown table name {name!r}; expected one of {', '.join(PUBLIC_TABLES)}")
        return pd.DataFrame(serialize_table(self.results, name), columns=list(PUBLIC_TABLES[name][1]))

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        return serialize_results(self.results)

    def write_workbook(self, path: PathName, force: bool = False) -> Path:
        """Write the workbook to `path` and return it. `force` is as in `write`."""
        return self.write(workbook=Path(path), force=force)[0]

    def write_report(self, path: PathName, force: bool = False, brief: bool = False) -> Path:
        """Write the HTML report to `path` and return it. `brief` omits the appendix; `force` is as in `write`."""
        return self.write(report=Path(path), force=force, brief=brief)[0]

    def write(
        self, workbook: Path | None = None, report: Path | None = None, force: bool = False, brief: bool = False
    ) -> list[Path]:
        """Write `workbook` and `report`, both or neither, and return the paths written.

        `force` overwrites a file that was modified, or that flops-ledger did not write.
        """
        outputs.check_output_paths(self.sources, force, workbook, report)
        return outputs.write_plan(
            self._get_results_with_layout() if workbook else self.results, workbook, report, brief
        )

    def _get_results_with_layout(self) -> Results:
        """Return `results`, evaluated again with a new layout if they have the layout of a saved workbook."""
        if self.results.layout.sheets:
            return self.results
        if self.overwritten:
            message = "has an overwritten formula, which a new workbook would lose. Restore it, or export the plan."
            raise InputError(*(Problem(address, message, code="formula_overwritten") for address in self.overwritten))
        return evaluate_plan(self.results.model, self.inputs, self.results.manual_edits)


def build_plan(document: Document, changes: Mapping[str, Any] | None = None, baseline: Plan | None = None) -> Plan:
    """Evaluate the scenario `document` with `changes`, by dotted key, and with `baseline` as its baseline."""
    if baseline:
        baseline_block = build_baseline_block(baseline.results, baseline.sources[0].name)
        document = document.with_values({"baseline": baseline_block}, "--baseline")
    results = evaluate_document(MODEL, document, changes)
    if baseline:
        check_baseline_currency(results, baseline.results, baseline.sources[0])
    return Plan(results, [Path(document.origin), *document.referenced_files, *(baseline.sources if baseline else ())])


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOK_SUFFIXES


def read_scenario(path: Path) -> Document:
    """Parse the scenario file `path`. Raise `InputError` if it is a workbook."""
    if is_workbook(path):
        message = (
            "is a workbook, but a scenario is required. `flops-ledger export` converts it; `report` reads it directly."
        )
        raise InputError(Problem(str(path), message, code="unsupported_file"))
    return read_document(path)


def load_workbook(path: Path) -> Plan:
    """Recalculate the saved workbook `path` and return its plan."""
    return Plan(EditedWorkbook(path, MODEL).results, [path])


def load(path: PathName, changes: Mapping[str, Any] | None = None, baseline: PathName | Plan | None = None) -> Plan:
    """Evaluate the scenario or workbook `path`. For a scenario, `changes` is `--set` and `baseline` is `--baseline`."""
    path = Path(path)
    if is_workbook(path) and not (changes or baseline):
        return load_workbook(path)
    baseline_plan = baseline if isinstance(baseline, Plan | None) else load(baseline)
    return build_plan(read_scenario(path), changes, baseline_plan)
