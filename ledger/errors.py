"""Input errors. One exception reports all problems, each with its location."""

from collections.abc import Iterable
from typing import NamedTuple
lazy from difflib import get_close_matches


class Problem(NamedTuple):
    """One error in the user's input."""

    place: str  # the location, such as plan.yaml:12, Phases!C7 or --tokens
    message: str  # the invalid value and what is expected
    code: str  # stable across releases, unlike `message`; listed in docs/diagnostics.md

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class InputError(ValueError):
    """Invalid input, described by `problems`. The command line prints them and exits with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def format_option_name(keyword: str) -> str:
    """Return the command-line option for `keyword`: `tokens_per_step` is `--tokens-per-step`."""
    return f"--{keyword.replace('_', '-')}"


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return a " Did you mean ...?" suffix with up to three `known_names` similar to `name`, or "" if none is."""
    matches = get_close_matches(name[:80].lower(), list(known_names), n=3)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""
