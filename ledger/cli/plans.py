"""The `build`, `report`, `export` and `forecast` commands, which write one plan's files."""

from pathlib import Path
from typing import Any, override

import click

from ledger.cli import options
from ledger.cli.terminal import print_json, print_line, show_progress
from ledger.files import write_files_atomically
lazy from ledger.analysis import exports
lazy from ledger.api import forecasts
lazy from ledger.api.outputs import check_output_paths
lazy from ledger.api.plan import Plan, build_plan, load, load_workbook, read_scenario
lazy from ledger.cli import views
lazy from ledger.model import MODEL


def _print_results(plan: Plan, written_paths: list[Path], as_json: bool) -> None:
    if as_json:
        print_json(plan.to_dict())
    else:
        views.show_plan(plan.results)
        views.show_written_paths(written_paths)


def _write_workbook_and_report(
    plan: Plan, output_directory: Path | None, stem: str, force: bool, brief: bool
) -> list[Path]:
    output_directory = output_directory or Path()
    return plan.write(output_directory / f"{stem}.xlsx", output_directory / f"{stem}.html", force, brief)


@click.command()
@click.argument("scenario", type=options.PATH)
@options.add_output_directory_option()
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Override a dotted key: mfu.base=38%.")
@click.option("--baseline", type=options.PATH, metavar="PLAN", help="The scenario or workbook to show changes from.")
@options.brief
@options.force
@options.as_json
def build(
    scenario: Path,
    output_directory: Path | None,
    changes: tuple[str, ...],
    baseline: Path | None,
    brief: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Write a scenario's workbook and report, and print its ledger."""
    values = {key: value or None for key, value in options.parse_assignments("--set", changes).items()}
    plan = build_plan(read_scenario(scenario), values, load(baseline) if baseline else None)
    _print_results(plan, _write_workbook_and_report(plan, output_directory, scenario.stem, force, brief), as_json)


@click.command()
@click.argument("workbook", type=options.PATH)
@options.add_output_directory_option("the workbook's")
@options.brief
@options.force
@options.as_json
def report(workbook: Path, output_directory: Path | None, brief: bool, force: bool, as_json: bool) -> None:
    """Recalculate an edited workbook, and write its report."""
    plan = load_workbook(workbook)
    report_path = (output_directory or workbook.parent) / f"{workbook.stem}.html"
    _print_results(plan, [plan.write_report(report_path, force, brief)], as_json)


@click.command()
@click.argument("workbook", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="The scenario to write; by default it is printed."
)
@options.force
def export(workbook: Path, output: Path | None, force: bool) -> None:
    """Write an edited workbook's inputs as a scenario."""
    check_output_paths([workbook], force, output)
    exported = exports.export_workbook(MODEL, workbook)
    if output:
        write_files_atomically({output: exported.text.encode()})
        print_line(f"Wrote {output}")
    else:
        click.echo(exported.text.encode(), nl=False)
    for diagnostic in exported.omissions:
        print_line(f"Not carried: {diagnostic.message} [{diagnostic.code}]", to_stderr=True)


class _FileListCommand(click.Command):
    """A command whose `--log` and `--usage` take several arguments, since a shell expands `--log *.log` to several."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, extra_args, _ = self.make_parser(ctx).parse_args(list(args))
        expanded_args: list[str] = []
        option = "--log"
        for previous_arg, arg in zip(["", *args], args, strict=False):
            option = next((name for name in ("--log", "--usage") if arg.partition("=")[0] == name), option)
            is_value = (
                previous_arg.startswith("-")
                and "=" not in previous_arg
                and previous_arg not in ("--brief", "--force", "--json")
            )
            expanded_args += [option, arg] if arg in extra_args and not is_value else [arg]
        return super().parse_args(ctx, expanded_args)


@click.command(cls=_FileListCommand)
@click.argument("plan", type=options.PATH)
@click.option("--log", "logs", type=options.PATH, multiple=True, metavar="FILE...", help="The job's logs.")
@click.option(
    "--usage", type=options.PATH, multiple=True, metavar="FILE...", help="sacct's output, or invoices as CSV."
)
@options.add_output_directory_option()
@options.add_text_options(
    model="Which of a plan's models the logs are of.",
    tokens_per_step="For a log that counts steps but not tokens.",
    real_token_share="The share of the logged tokens that is not padding.",
    token_offset="Tokens trained before the log's counters started from zero.",
    gpu_hours_before_log="For a log that begins mid-run; by default estimated.",
    date="When the log ends, if it has no dates.",
    time_column="The column of timestamps or elapsed seconds.",
    step_column="The column of step numbers.",
    tokens_column="The column of tokens so far.",
    step_time_column="The column of seconds per step.",
    speed_column="The column of tokens per second.",
    sequence_length_column="The column of sequence lengths.",
)
@click.option(
    "--speed-per", type=click.Choice(["gpu", "cluster"], case_sensitive=False), help="What that speed counts."
)
@options.brief
@options.force
@options.as_json
def forecast(
    plan: Path,
    logs: tuple[Path, ...],
    output_directory: Path | None,
    brief: bool,
    force: bool,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Re-forecast from a job's logs or a programme's usage. PLAN is a scenario or a workbook, and stays untouched."""
    with show_progress("Reading the logs", sum(path.stat().st_size for path in logs if path.is_file())) as advance:
        result = forecasts.forecast(plan, logs, advance, **option_values)
    _print_results(
        result, _write_workbook_and_report(result, output_directory, f"{plan.stem}-forecast", force, brief), as_json
    )
