"""Edits to the table of model parts in LibreOffice."""

import pytest

from tests.support import EXAMPLE_SCENARIO
from tests.workbook.edit_assertions import assert_input_error_at, assert_matches_fresh_build
from tests.workbook.test_libreoffice_parity import assert_matches_cached_values
from tests.workbook.workbook_files import build_workbook

pytestmark = pytest.mark.slow

MODEL_DIMENSIONS = {"layers": 32, "width": 2048, "vocab": 100_000}
PARTS = [
    {"kind": "recurrent", "count": 24, "rule": "delta", "heads": 32, "kv_heads": 16, "key_dim": 128, "conv": 4},
    {"kind": "attention", "count": 8, "heads": 16, "kv_heads": 2, "key_dim": 256, "gate": "yes"},
    {"kind": "mlp", "count": 32, "width": 512, "experts": 256, "active": 8},
]
HYBRID_SCENARIO = EXAMPLE_SCENARIO | {
    "model": MODEL_DIMENSIONS | {"parts": PARTS},
    "models": [{"name": "sparse", "preset": "glm-5"}],
    "phases": [
        *EXAMPLE_SCENARIO["phases"],
        {"name": "Sparse", "model": "sparse", "tokens": "20B", "sequence_length": "64k"},
    ],
}


@pytest.fixture(scope="module")
def hybrid_workbook(tmp_path_factory):
    return build_workbook(HYBRID_SCENARIO, tmp_path_factory.mktemp("hybrid") / "hybrid.xlsx")


@pytest.fixture
def hybrid_office(office, hybrid_workbook):
    office.open_document(hybrid_workbook.path_without_values)
    return office


def test_libreoffice_matches_cached_values(office, hybrid_workbook, edited_path):
    assert_matches_cached_values(office, hybrid_workbook, edited_path)


def test_editing_part_counts_and_adding_part_matches_fresh_build(hybrid_office, edited_path):
    shared_mlp = {"kind": "mlp", "count": 32, "width": 1024}
    hybrid_office.fill_row("part", 0, count=16)
    hybrid_office.fill_row("part", 1, count=16)
    hybrid_office.fill_row("part", 4, count=20)
    hybrid_office.fill_row("part", 11, **shared_mlp)
    changes = {"model.parts.0.count": 16, "model.parts.1.count": 16, "models.sparse.parts.indexer.count": 20}
    assert_matches_fresh_build(
        hybrid_office,
        edited_path,
        HYBRID_SCENARIO | {"model": MODEL_DIMENSIONS | {"parts": [*PARTS, shared_mlp]}},
        changes,
    )


@pytest.mark.parametrize(("column", "content"), [("count", "many"), ("model", "other"), ("rule", None)])
def test_invalid_part_cell_is_reported(hybrid_office, hybrid_workbook, edited_path, column, content):
    hybrid_office.fill_row("part", 0, **{column: content})
    assert_input_error_at(hybrid_office, edited_path, hybrid_workbook.format_address((f"part_{column}", 0)))
