"""Writes the workbook and the report, and protects existing files from being overwritten."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from ledger.api.checksums import append_html_checksum, append_workbook_checksum, has_valid_checksum
from ledger.errors import InputError, Problem
from ledger.evaluation.results import Results
from ledger.files import make_write_error, reject_input_overwrite, write_files_atomically
lazy from ledger.report.pages import render_plan_page
lazy from ledger.workbook.writer.workbook_writer import serialize_workbook

_MAX_OUTPUT_BYTES = 200_000_000
_DEFAULT_MODIFIED_REASON = "already exists, and was modified or not written by flops-ledger"
_MODIFIED_REASONS = {".xlsx": "has been edited or saved since it was built (`flops-ledger export` keeps the edits)"}


def _find_overwrite_problem(path: Path) -> Problem | None:
    """Return a problem if the existing file `path` is locked, read-only or without a valid checksum; otherwise None."""

    def build_problem(reason: str, *, code: str) -> Problem:
        return Problem(str(path), f"{reason}, or replace it with --force.", code=code)

    resolved_path = path.resolve()
    if any(
        resolved_path.with_name(lock_name).exists()
        for lock_name in (f"~${resolved_path.name}", f".~lock.{resolved_path.name}#")
    ):
        return build_problem("is open in a spreadsheet program. Close it", code="output_locked")
    if not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        return build_problem("is read-only. Choose another output path", code="output_read_only")
    if path.stat().st_size > _MAX_OUTPUT_BYTES or not has_valid_checksum(path.read_bytes()):
        return build_problem(
            f"{_MODIFIED_REASONS.get(path.suffix, _DEFAULT_MODIFIED_REASON)}. Choose another output path",
            code="output_modified",
        )
    return None


def check_output_paths(sources: Sequence[Path], force: bool, *paths: Path | None) -> None:
    """Raise `InputError` if one of `paths` is in `sources` or, unless `force`, is locked, read-only or modified."""
    outputs = [path for path in paths if path]
    try:
        reject_input_overwrite(outputs, sources)
        existing_paths = [path for path in dict.fromkeys(outputs) if not force and path.is_file()]
        problems = [problem for path in existing_paths if (problem := _find_overwrite_problem(path))]
    except OSError as error:
        raise make_write_error(error.filename, error.strerror) from None
    if problems:
        raise InputError(*problems)


def _render_workbook(results: Results) -> bytes:
    return append_workbook_checksum(serialize_workbook(results))


def _render_report(results: Results, brief: bool) -> bytes:
    return append_html_checksum(render_plan_page(results, brief))


def write_plan(results: Results, workbook_path: Path | None, report_path: Path | None, brief: bool) -> list[Path]:
    """Write `results` atomically to whichever of `workbook_path` and `report_path` is set, and return those paths."""
    try:
        files = {workbook_path: _render_workbook(results)} if workbook_path else {}
        files |= {report_path: _render_report(results, brief)} if report_path else {}
    except OSError as error:  # openpyxl writes temporary files
        raise make_write_error(workbook_path or report_path, error.strerror) from None
    write_files_atomically(files)
    return list(files)
