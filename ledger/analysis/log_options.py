"""Parsing and serialization of forecast options, which the workbook stores for the next forecast."""

import shlex
from collections.abc import Mapping
from typing import Any

from ledger.compiler.constraints import DATETIME_CONSTRAINT, accept_fraction, accept_number
from ledger.errors import InputError, Problem, format_option_name
from ledger.importers.logs.records import LogOptions
from ledger.model.forecast.actuals import GPU_HOURS_CONSTRAINT
from ledger.scenario import quantities

_OPTION_CONSTRAINTS = {
    "tokens_per_step": quantities.BATCH_SIZE_CONSTRAINT,
    "token_offset": accept_number(0, 1e17),
    "real_token_share": accept_fraction(0.01, 1),
    "gpu_hours_before_log": GPU_HOURS_CONSTRAINT,
    "date": DATETIME_CONSTRAINT,
}


def parse_log_options(raw_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `raw_options` with quantities and dates parsed. None and the empty string mean unset and are dropped."""
    options, problems = {name: value for name, value in raw_options.items() if value not in (None, "")}, []
    for name in options.keys() & _OPTION_CONSTRAINTS.keys():
        try:
            options[name] = quantities.parse_bounded_number(str(options[name]), _OPTION_CONSTRAINTS[name])
        except quantities.ParseError as error:
            problems.append(Problem(format_option_name(name), str(error), code=error.code))
    if options.get("speed_per") not in (None, "gpu", "cluster"):
        problems.append(Problem("--speed-per", "must be gpu or cluster.", code="invalid_value"))
    if problems:
        raise InputError(*sorted(problems))
    return options


def serialize_log_options(options: Mapping[str, Any]) -> str | None:
    """Return `options` as text such as `tokens-per-step=4194304 token-offset=1T`, or None if none is set.

    Leading dashes are omitted, because a cell that starts with a dash would be parsed as a formula.
    """
    option_names = [name for name in LogOptions._fields if options.get(name) not in (None, "")]
    return (
        " ".join(f"{format_option_name(name)[2:]}={shlex.quote(str(options[name]))}" for name in option_names) or None
    )


def deserialize_log_options(text: object) -> dict[str, str]:
    """Return the options in `text`, which has the format of `serialize_log_options`, or raise InputError."""
    try:
        pairs = [argument.lstrip("-").partition("=") for argument in shlex.split(str(text or ""))]
    except ValueError:
        pairs = [("", "", "")]
    options = {name.replace("-", "_"): value for name, _, value in pairs}
    if not (options.keys() <= {*LogOptions._fields} and all(options.values())):
        raise InputError(
            Problem(
                "actuals.log_options",
                "must be `forecast` options as name=value pairs, such as tokens-per-step=4194304.",
                code="invalid_syntax",
            )
        )
    return options
