"""The `estimate`, `compare` and `sweep` commands."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import click

from ledger.cli import options
from ledger.cli.terminal import print_json, print_line, show_progress
from ledger.errors import InputError, Problem
from ledger.files import write_files_atomically
from ledger.text import sanitize_text
lazy from ledger.analysis.sweeps import Sweep
lazy from ledger.api import comparison, estimates
lazy from ledger.api.checksums import CHECKSUM_COLUMN, append_csv_checksum
lazy from ledger.api.outputs import check_output_paths
lazy from ledger.api.plan import read_scenario
lazy from ledger.cli import views
lazy from ledger.model import MODEL


@click.command()
@options.add_text_options(
    model="A preset (see `list models`) or a Hugging Face config.json.",
    parameters="Or a parameter count, such as 70B.",
    tokens="Such as 1.4T.",
    sequence_length="Counts attention, if the model has a shape.",
    method="train (the default), sft, lora, dpo, distill, generate or rl.",
    teacher="For distill: a preset or a config.",
    runs="How many such runs, one after another.",
    steps="For rl, with the next four in place of --tokens and --sequence-length.",
    samples_per_step="Prompts × responses to each.",
    prompt_length="The mean.",
    response_length="The mean.",
    max_response_length="The cap. Each step waits for it.",
    extra_forward_passes="For rl: by default 2; 1 without a reference model, 6 with a full-size critic.",
    attention="full (the default), causal or none.",
    document_length="The mean length of packed documents.",
    active_parameters="With --parameters, for experts.",
    layers="With --parameters, to count attention.",
    width="With --parameters, to count attention.",
    accelerator="See `list accelerators`.",
    peak_tflops="Or another device's dense peak.",
    precision="The peak that MFU is measured against; by default bf16.",
    gpus="Gives days.",
    mfu="Such as 40%, or typical. Gives hours.",
    tokens_per_gpu_second="Or a measured speed. Gives MFU too.",
    step_time="Or the time of a step, such as 1.2s or 800ms, with --gpus and, unless it is rl, --tokens-per-step.",
    tokens_per_step="Over all GPUs.",
    real_token_share="The share of the measured tokens that is not padding.",
    goodput="The share of time that makes progress, or typical; by default 100%.",
    recompute="none or full. Changes the HFU only.",
)
@click.option("--forward-only", is_flag=True, help="Count the forward pass alone.")
@options.as_json
def estimate(as_json: bool, **option_values: Any) -> None:
    """FLOPs, hours or MFU for one phase, with no file."""
    (print_json if as_json else views.show_estimate)(estimates.estimate(**option_values))


@click.command()
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.add_output_directory_option()
@options.force
@options.as_json
def compare(old: Path, new: Path, output_directory: Path | None, force: bool, as_json: bool) -> None:
    """Show what each change between two plans cost. Each is a scenario or a workbook."""
    plan_comparison = comparison.compare(old, new)
    report_path = plan_comparison.write_report((output_directory or Path()) / f"{old.stem}-vs-{new.stem}.html", force)
    if as_json:
        print_json(plan_comparison.to_dict())
    else:
        views.show_comparison(plan_comparison.bridge)
        views.show_written_paths([report_path])


def _split_vary_values(key: str, text: str) -> list[str]:
    """Split `text`, the values of `--vary key`, at commas. Raise `InputError` for a thousands separator."""
    if re.search(r"(?:^|,)\s*\d{1,3},0\d\d\b", text):  # 4,096 would be parsed as 4 and 096
        raise InputError(
            Problem(
                f"--vary {key}",
                "values are comma-separated, so write numbers without thousands separators.",
                code="ambiguous_value",
            )
        )
    return [part.strip() for part in text.split(",")]


def _escape_csv_cell(value: Any) -> Any:
    """Return `value`, prefixed with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula_like = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula_like and not re.fullmatch(r"[+-]?[\d.]+%?", value) else value


@click.command()
@click.argument("scenario", type=options.PATH)
@click.option("--vary", multiple=True, required=True, metavar="KEY=A,B,C", help="A dotted key and its values.")
@click.option("-o", "--output", type=options.PATH, metavar="FILE", help="Write every total as CSV.")
@options.force
def sweep(scenario: Path, vary: tuple[str, ...], output: Path | None, force: bool) -> None:
    """Calculate every combination of the varied keys."""
    values = {key: _split_vary_values(key, text) for key, text in options.parse_assignments("--vary", vary).items()}
    combinations, rows = Sweep(MODEL, read_scenario(scenario), values), []
    check_output_paths(combinations.sources, force, output)
    with show_progress("Calculating", combinations.combination_count) as advance:
        for row in combinations:
            rows.append(row)
            advance(1)
    if output:
        text = io.StringIO()
        csv_rows: list[list[Any]] = [[*combinations.columns, CHECKSUM_COLUMN], *([*row.values(), None] for row in rows)]
        csv.writer(text).writerows(map(_escape_csv_cell, csv_row) for csv_row in csv_rows)
        write_files_atomically(
            {output: append_csv_checksum("\r\n".join(map(sanitize_text, text.getvalue().split("\r\n"))))}
        )
        print_line(f"Wrote {len(rows):,} rows to {output}")
        return
    views.show_sweep(list(values), rows)
