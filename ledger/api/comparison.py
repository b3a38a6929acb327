"""`ledger.compare`: the differences between two plans, and the cost of each."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from ledger.analysis.comparison import compute_bridge
from ledger.api import outputs
from ledger.api.checksums import append_html_checksum
from ledger.api.plan import PathName, Plan, load
from ledger.files import write_files_atomically
lazy from ledger.report.pages import render_comparison_page


class Comparison:
    """The bridge from the request of the plan `old` to that of `new`, and the inputs that changed."""

    def __init__(self, old: Plan, new: Plan) -> None:
        self.old, self.new, self.bridge = old, new, compute_bridge(old.results, new.results)
        self.steps, self.changes, self.currency = self.bridge.steps, self.bridge.changes, self.bridge.currency
        self.notes, self.checks = self.bridge.notes, [diagnostic._asdict() for diagnostic in self.bridge.diagnostics]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `compare --json` prints."""
        return {
            "old": self.old.totals,
            "new": self.new.totals,
            "currency": self.currency,
            "steps": [step._asdict() for step in self.steps],
            "changes": [change._asdict() for change in self.changes],
            "notes": self.notes,
            "checks": self.checks,
        }

    def write_report(self, path: PathName, force: bool = False) -> Path:
        """Write the HTML report to `path` and return it. `force` overwrites a modified or foreign file."""
        outputs.check_output_paths([*self.old.sources, *self.new.sources], force, Path(path))
        html = render_comparison_page(self.bridge, self.old.sources[0].name, self.new.sources[0].name)
        write_files_atomically({Path(path): append_html_checksum(html)})
        return Path(path)


def compare(old: Plan | PathName, new: Plan | PathName) -> Comparison:
    """Compare `old` with `new`. Each is a `Plan`, or the path of a scenario or workbook."""
    # The engine releases the GIL. Each thread changes the warnings filter, so `catch_warnings` restores it.
    with catch_warnings(), ThreadPoolExecutor() as executor:
        return Comparison(*executor.map(lambda plan: plan if isinstance(plan, Plan) else load(plan), (old, new)))
