"""Assertions on the diagnostics of the log and usage readers."""

from contextlib import contextmanager

import pytest

from ledger.errors import InputError


@contextmanager
def expect_problem(code, location, *values):
    """Expect exactly one `Problem`, with `code`, a `place` that ends with `location`, and `values` in its message."""
    with pytest.raises(InputError) as error:
        yield
    assert [problem.code for problem in error.value.problems] == [code]
    (problem,) = error.value.problems
    assert problem.place.endswith(location)
    for value in values:
        assert value in problem.message


def get_note_codes(run):
    """Return the codes of a `MeasuredRun`'s notes, in order."""
    return [note.code for note in run.notes]


def get_note_message(run, code):
    """Return the message of the only note of `run` with `code`."""
    assert get_note_codes(run).count(code) == 1, run.notes
    return next(note.message for note in run.notes if note.code == code)
