"""`build` overwrites only its own unmodified output, and a failed write leaves the existing files intact."""

import errno
import os
import subprocess
import sys

import openpyxl
import pytest

from tests.support import EXAMPLE_SCENARIO, load_plan, parse_problems, run_command, write_scenario
from tests.workbook.workbook_files import WorkbookFile

pytestmark = pytest.mark.slow


@pytest.fixture
def run_build(working_directory, example_workbook):
    """Return a function that runs `build` with changed inputs, where an earlier workbook and report already exist."""
    (working_directory / "plan.xlsx").write_bytes(example_workbook.path.read_bytes())
    load_plan(EXAMPLE_SCENARIO).write_report("plan.html")
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    return lambda *options: run_command("build", "plan.yaml", "--set", "hardware.gpus=1024", *options)


def read_directory(directory):
    """Return the bytes of each file in `directory`, by file name."""
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_build_overwrites_its_unmodified_output(working_directory, run_build):
    assert run_build().exit_code == 0
    assert WorkbookFile(working_directory / "plan.xlsx").get_value("gpus") == 1024


@pytest.mark.parametrize("kind", ["an input", "a note", "another workbook", "not a workbook"])
def test_build_preserves_modified_or_foreign_workbook(working_directory, run_build, example_workbook, kind):
    {
        "an input": lambda path: example_workbook.write_edited_copy(path, {"mfu_base": 0.39}),
        "a note": lambda path: example_workbook.write_edited_copy(path, {("phase_note", 0): "Agreed"}),
        "another workbook": openpyxl.Workbook().save,
        "not a workbook": lambda path: path.write_bytes(b"x"),
    }[kind](working_directory / "plan.xlsx")
    original_contents = read_directory(working_directory)
    (problem,) = parse_problems(run_build())
    assert (problem.place, problem.code) == ("plan.xlsx", "output_modified") and "--force" in problem.message
    assert read_directory(working_directory) == original_contents


def test_force_overwrites_modified_workbook(working_directory, run_build, example_workbook):
    example_workbook.write_edited_copy(working_directory / "plan.xlsx", {"mfu_base": 0.39})
    assert run_build("--force").exit_code == 0
    assert WorkbookFile(working_directory / "plan.xlsx").get_value("mfu_base") == 0.4


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_failure_writing_second_file_leaves_both_unchanged(working_directory, run_build, monkeypatch, failure):
    outcomes = iter([None, failure])

    def simulate_fsync(descriptor):
        if outcome := next(outcomes):
            raise outcome

    monkeypatch.setattr(os, "fsync", simulate_fsync)
    original_contents = read_directory(working_directory)
    assert run_build().exit_code == (2 if isinstance(failure, OSError) else 1)
    assert read_directory(working_directory) == original_contents


def test_report_does_not_modify_workbook(example_workbook, edited_path):
    original_bytes = example_workbook.write_edited_copy(edited_path, {"gpus": 640}).read_bytes()
    assert run_command("report", edited_path).exit_code == 0
    assert edited_path.read_bytes() == original_bytes and edited_path.with_suffix(".html").exists()


@pytest.mark.parametrize(
    ("prepare_output", "file_name", "code"),
    [
        (lambda working_directory: (working_directory / "plan.xlsx").chmod(0o444), "plan.xlsx", "output_read_only"),
        (lambda working_directory: (working_directory / "~$plan.xlsx").touch(), "plan.xlsx", "output_locked"),
        (lambda working_directory: (working_directory / ".~lock.plan.xlsx#").touch(), "plan.xlsx", "output_locked"),
        (
            lambda working_directory: replace_in_file(working_directory / "plan.html", "We request", "We need"),
            "plan.html",
            "output_modified",
        ),
    ],
    ids=["read-only", "open in Excel", "open in LibreOffice", "an edited page"],
)
def test_read_only_locked_or_modified_output_requires_force(
    working_directory, run_build, prepare_output, file_name, code
):
    prepare_output(working_directory)
    original_contents = read_directory(working_directory)
    (problem,) = parse_problems(run_build())
    assert (problem.place, problem.code) == (file_name, code) and read_directory(working_directory) == original_contents
    assert run_build("--force").exit_code == 0 and read_directory(working_directory) != original_contents


def replace_in_file(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def test_sweep_overwrites_only_unmodified_csv_and_only_on_success(working_directory):
    def run_sweep(values, *options):
        return run_command("sweep", "plan.yaml", "--vary", f"hardware.gpus={values}", "-o", "rows.csv", *options)

    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    assert [run_sweep(values).exit_code for values in ("256", "512,1024")] == [0, 0]
    replace_in_file(working_directory / "rows.csv", "OK", "agreed")
    original_contents = read_directory(working_directory)
    (problem,) = parse_problems(run_sweep("256"))
    assert problem.code == "output_modified" and "--force" in problem.message
    errors = [(problem.place, problem.code) for problem in parse_problems(run_sweep("0,-1", "--force"))]
    assert ("--vary hardware.gpus", "invalid_value") in errors and read_directory(
        working_directory
    ) == original_contents


@pytest.mark.parametrize(
    ("shell_command", "code", "error_number"),
    [
        ("ulimit -f 40; {} build plan.yaml", "file_unwritable", errno.EFBIG),
        ("{} schema >/dev/full", "io_error", errno.ENOSPC),
    ],
)
def test_full_disk_is_reported_without_traceback(working_directory, shell_command, code, error_number):
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    result = subprocess.run(
        shell_command.format(f"{sys.executable} -m ledger"), shell=True, capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and line.endswith(f" [{code}]") and os.strerror(error_number) in line
    assert list(read_directory(working_directory)) == ["plan.yaml"]


@pytest.mark.parametrize(("directory", "error_number"), [("loop", errno.ELOOP), ("plan.yaml", errno.ENOTDIR)])
def test_log_in_unreadable_directory_is_reported(working_directory, directory, error_number):
    """Uses real file system errors, because permission bits do not apply to root."""
    write_scenario(working_directory / "plan.yaml", EXAMPLE_SCENARIO)
    (working_directory / "loop").symlink_to("loop")
    (problem,) = parse_problems(run_command("forecast", "plan.yaml", "--log", f"{directory}/run.log"))
    assert (problem.place, problem.code) == (f"{directory}/run.log", "file_unreadable")
    assert os.strerror(error_number) in problem.message
