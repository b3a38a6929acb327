import pytest

from ledger.importers.logs.measurement import measure_run
from ledger.importers.logs.records import LogOptions, PlannedPhase


@pytest.fixture(scope="session")
def measure(tmp_path_factory):
    """Return a function that measures logs given as text. The default plan is one phase: length 1,000, 4 GPUs."""
    log_directory = tmp_path_factory.mktemp("logs")

    def measure_texts(*texts, phases=(("Main", 1e12, 1000, 4),), **options):
        paths = [log_directory / f"{index}.log" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8", newline="")
        return measure_run(paths, [PlannedPhase(*phase) for phase in phases], LogOptions(**options))

    return measure_texts
