"""The flops-ledger command: a thin layer over the library. Each command imports only what it needs."""

import gc
import io
import sys
from typing import Any, override

import click

from ledger.cli import analyses, catalogs, plans
from ledger.cli.terminal import print_line
from ledger.errors import InputError, Problem


def _print_problem(problem: Problem) -> None:
    print_line(f"{' '.join(str(problem).splitlines())} [{problem.code}]", to_stderr=True)


class _CommandGroup(click.Group):
    """The root command group. It lists commands in declared order, and exits with 2 on an input or I/O error."""

    @override
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")  # an unencodable character must not raise
        try:
            return super().invoke(ctx)
        except InputError as error:
            for problem in error.problems:
                _print_problem(problem)
            ctx.exit(2)
        except BrokenPipeError:  # click handles it by exiting silently
            raise
        except OSError as error:
            _print_problem(Problem(str(error.filename or "standard output"), f"{error.strerror}.", code="io_error"))
            if not error.filename:  # otherwise Python flushes the buffer at exit, and fails again
                sys.stdout = io.StringIO()
            ctx.exit(2)

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_CommandGroup,
    commands=[
        *(catalogs.init, plans.build, analyses.estimate, plans.report, plans.export),
        *(analyses.compare, plans.forecast, analyses.sweep, catalogs.list_catalog, catalogs.schema),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="flops-ledger")
def main() -> None:
    """Budget the compute for training a language model.

    Start with `flops-ledger init plan.yaml`, then `flops-ledger build plan.yaml`.
    """


def run_cli() -> None:
    """Run the installed command. Garbage collection is off: a short process gains nothing from it, even at exit."""
    gc.disable()
    if "forecast" not in sys.argv:  # openpyxl imports NumPy only for its number types: 10% of a build's time
        sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        main(prog_name="flops-ledger")
    finally:
        gc.freeze()
