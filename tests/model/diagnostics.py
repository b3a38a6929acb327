"""Assertions on a diagnostic's code and on the values in its message, independent of the wording."""

import re

from ledger.model import MODEL
from tests.support import get_checks, get_codes

CHECK_INDEX_BY_CODE = {rule.code: index for index, rule in enumerate(MODEL.diagnostic_rules)}


def contains_values(message, *values):
    """Return whether `message` has each of `values` as a whole token: `4%` does not match `14%` or `1.4%`."""
    return all(re.search(rf"(?<![\w.,]){re.escape(value)}(?!\w|[.,]\d)", message) for value in values)


def has_diagnostic(results, code):
    """Return whether `results` has a diagnostic with `code`. A code that the model does not declare fails the test."""
    assert code in CHECK_INDEX_BY_CODE, f"the model declares no diagnostic rule with code {code!r}"
    return code in get_codes(results)


def assert_diagnostic(results, level, code, *values):
    """Assert that `results` has a diagnostic of `level` with `code` whose message contains all `values`."""
    messages = [diagnostic["message"] for diagnostic in get_checks(results, level) if diagnostic["code"] == code]
    is_found = any(contains_values(message, *values) for message in messages)
    assert is_found, f"no {level} {code!r} with {values} in {get_checks(results)}"


def assert_problem(problems, code, *values):
    """Assert that one of `problems` has `code` and a message that contains all `values`."""
    is_found = any(problem.code == code and contains_values(problem.message, *values) for problem in problems)
    assert is_found, f"no problem {code!r} with {values} in {problems}"
