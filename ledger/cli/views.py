"""Renders results for the terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ledger.cli.terminal import print_line, print_table, print_wrapped
from ledger.compiler import Formula
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_terminal, format_percent
from ledger.model.forecast.completion import ESTIMATE_AT_COMPLETION
from ledger.model.lines.methods import METHOD_TITLES
from ledger.model.workload.overheads import OVERHEAD_KIND_LABELS
lazy from ledger.analysis.comparison import Bridge
lazy from ledger.evaluation.results import Results
lazy from ledger.report import spend

_MAX_WARNING_COUNT = 3


def _format_amount(value: Any) -> str:
    """Return `value`, in GPU-hours, currency or allocation units, in the GPU-hours number format."""
    return format_for_terminal(value, units.GPU_HOURS)


def _format_signed_amount(value: float | None) -> str:
    return "" if value is None else f"{'+' if value > 0 else ''}{_format_amount(value)}"


def _show_diagnostics(diagnostics: Iterable[tuple[str, str]]) -> None:
    """Print each (level, message) pair of `diagnostics`."""
    for level, message in diagnostics:
        print_wrapped(message, f"{level.capitalize()}: ")


def _show_symbols(results: Results, names: Iterable[str]) -> None:
    """Print the label, value and unit of each scalar symbol in `names` that is not blank."""
    rows = []
    for name in (name for name in names if results[name] is not None):
        label, unit = results.model[name].item.label, results.model[name].item.unit
        rows.append(
            [
                label,
                format_for_terminal(results[name], unit),
                results["currency"] if unit.label.startswith("=") else unit.label,
            ]
        )
    print_table(["", "", ""], rows, left_aligned_columns=(0, 2))


def show_plan(results: Results) -> None:
    """Print the request or the forecast of `results`, followed by its status and diagnostics."""
    print_line(results["title"])
    (_show_forecast if results["tracking"] else _show_request)(results)
    if actuals_text := spend.describe_actuals(results):
        print_wrapped(actuals_text)
    print_line(f"\nStatus: {results['status']}")
    _show_diagnostics((diagnostic.level, diagnostic.message) for diagnostic in results.diagnostics)


def _show_forecast(results: Results) -> None:
    print_wrapped(results["forecast_sentence"])
    print_line()
    _show_symbols(results, [item.name for item in ESTIMATE_AT_COMPLETION.items])
    print_line(_describe_mfu_convention(results))
    print_wrapped(results["request_sentence"], "As planned: ")


def _describe_mfu_convention(results: Results) -> str:
    description = f"Attention convention: {results['convention']}. MFU is of the dense {results['precision']} peak."
    has_other_speeds = results["hours_by_speed_achieved"] or results["hours_by_own_range"]
    if results["mfu_base"] and has_other_speeds and not results["tracking"]:
        description += (
            f"\nThe plan's MFU sets "
            f"{format_percent(results['hours_by_mfu'] / results['subtotal_hours'], 0)} of the hours."
        )
    return f"{description}\n"


def _show_stages(results: Results) -> None:
    columns = [column for column in results.model.get_table("stage").columns if isinstance(column, Formula)]
    rows = [
        [row["label"], *(format_for_terminal(row[column.name], column.unit) for column in columns)]
        for row in results.get_rows("stage")
    ]
    print_table(["Stage", *(column.label for column in columns)], rows)
    print_line()


def _show_cases(results: Results) -> None:
    columns = {
        "label": ("Case", units.TEXT),
        "amount": (results["hours_unit"], units.GPU_HOURS),
        "cost": (results["currency"] or "Bill", units.MONEY),
        "end_date": ("Ends", units.DATE),
        "break_even": ("Break-even speed", units.PERCENT),
    }
    rows = [
        [format_for_terminal(row[name], unit) for name, (_, unit) in columns.items()]
        for row in results.get_rows("side")
    ]
    print_line()
    print_table([label for label, _ in columns.values()], rows)


def _show_request(results: Results) -> None:
    print_wrapped(results["request_sentence"])
    print_line()
    columns = {
        "label": ("Phase", units.TEXT),
        **({"subject": ("Work", units.TEXT)} if any(results["phase_subject"]) else {}),
        "counted_tokens": ("Tokens", units.TOKENS),
        "length": ("Length", units.LENGTH),
        "flops": ("FLOPs", units.FLOPS),
        "mfu_full": ("MFU full", units.PERCENT),
        "mfu_causal": ("causal", units.PERCENT),
        "mfu_none": ("none", units.PERCENT),
        "gpu_hours": ("GPU-hours", units.GPU_HOURS),
        "days": ("Days", units.DAYS),
    }
    rows = [
        [format_for_terminal(row[name], unit) for name, (_, unit) in columns.items()]
        for row in results.get_rows("phase")
    ]
    print_table([label for label, _ in columns.values()], rows, left_aligned_columns=range(1 + ("subject" in columns)))
    print_line(_describe_mfu_convention(results))
    if results["staged"]:
        _show_stages(results)
    overheads = [[f"  {row['label']}", row["kind"].lower(), row["gpu_hours"]] for row in results.get_rows("overhead")]
    breakdown_rows = []
    for breakdown_row in (breakdown_row for breakdown_row in results.get_rows("rung") if breakdown_row["shown"]):
        breakdown_rows.append(
            [
                breakdown_row["label"],
                *(_format_amount(breakdown_row[column]) for column in ("gpu_hours", "cost", "units")),
            ]
        )
        breakdown_rows += [
            [name, _format_amount(hours), "", ""]
            for name, kind, hours in overheads
            if OVERHEAD_KIND_LABELS.get(kind) == breakdown_row["label"]
        ]
    print_table(["Ledger", "GPU-hours", str(results["currency"]), str(results["allocation_unit"])], breakdown_rows)
    print_line()
    range_names = ["optimistic_hours", "p50_hours", "p80_hours", "pessimistic_hours"] if results["has_ranges"] else []
    _show_symbols(
        results, [*range_names, "chinchilla_multiple", "affordable_tokens", "affordable_scale", "gpus_for_deadline"]
    )
    print_line(f"Contingency is sized {results['contingency_basis']}. Percentiles cover MFU and goodput only.")
    if results["baseline_name"]:
        change = _format_signed_amount(results["change_fact"])
        print_wrapped(f"Change from the baseline, in {results['measure']}: {change}. {results['change_told']}")
    if results["has_cases"]:
        _show_cases(results)


def show_written_paths(paths: Iterable[Path]) -> None:
    print_line(f"Wrote {' and '.join(map(str, paths))}")


def show_comparison(comparison: Bridge) -> None:
    """Print the bridge steps, changed inputs and notes of `comparison`."""

    def build_request_row(label: str, results: Results) -> list[str]:
        return [
            label,
            _format_amount(results["request_hours"]),
            _format_amount(results["request_cost"]) if comparison.currency else "",
        ]

    nonzero_steps = [step for step in comparison.steps if abs(step.gpu_hours) + abs(step.cost or 0) > 1e-6]
    step_rows = [
        [f"  {step.label}", _format_signed_amount(step.gpu_hours), _format_signed_amount(step.cost)]
        for step in nonzero_steps
    ]
    rows = [
        build_request_row("Old request", comparison.old),
        *step_rows,
        build_request_row("New request", comparison.new),
    ]
    print_table(["Bridge", "GPU-hours", comparison.currency or ""], rows)
    print_line()
    if comparison.changes:
        print_table(["Step", "What changed", "Old", "New"], comparison.changes, left_aligned_columns=(0, 1))
    else:
        print_line("No input that moves the request has changed.")
    print_line()
    for note in comparison.notes:
        print_wrapped(note)


def show_sweep(varied_keys: list[str], rows: list[dict[str, Any]]) -> None:
    """Print `varied_keys` and the main totals of each of `rows`, followed by the most frequent warnings."""
    columns = [*varied_keys, "status", "training_hours", "request_hours", "request_cost", "request_end_date"]
    columns += ["affordable_scale"] * any(key.startswith("limits") for key in varied_keys) + ["problem"]
    table = [
        [
            format_for_terminal(row[key], units.SCALE if key == "affordable_scale" else units.GPU_HOURS)
            for key in columns
        ]
        for row in rows
    ]
    print_table(columns, table, left_aligned_columns=(*range(len(varied_keys) + 1), len(columns) - 1))
    if conventions := sorted({str(row["attention"]) for row in rows if not row["problem"]}):
        print_line(f"Attention convention: {', '.join(conventions)}.")
    message_counts = {column: Counter(row[column] for row in rows if row[column]) for column in ("unused", "warnings")}
    for column, counts in message_counts.items():
        for message, count in counts.most_common(_MAX_WARNING_COUNT):
            first_row = next(row for row in rows if row[column] == message)
            row_description = ", ".join(f"{key}={first_row[key]}" for key in varied_keys)
            row_description = f"With {row_description}" + (
                f", and in {count - 1:,} more of the rows" if count > 1 else ""
            )
            print_wrapped(f"{'In every row' if count == len(rows) else row_description}: {message}")
    if max(map(len, message_counts.values())) > _MAX_WARNING_COUNT:
        print_line("With -o, the CSV file has every row's warnings.")


def show_estimate(estimate: Mapping[str, Any]) -> None:
    """Print the values and diagnostics of `estimate`, a result of `ledger.estimate`."""
    pass_label = (
        "forward only"
        if estimate["forward_only"]
        else METHOD_TITLES[estimate["method"]].replace("Training", "training")
    )
    lines = [
        ("Parameters", estimate["model"]["parameters"], units.PARAMETERS),
        ("Active parameters", estimate["model"]["active_parameters"], units.PARAMETERS),
        (f"FLOPs per token, {pass_label}", estimate["flops_per_token"], units.FLOPS_PER_TOKEN),
        (f"Attention's share, counted as {estimate['attention']}", estimate["attention_share"], units.PERCENT),
        ("Scan, in training", estimate["scan_flops_per_token"] or None, units.FLOPS_PER_TOKEN),
        ("Indexer, in training", estimate["indexer_flops_per_token"] or None, units.FLOPS_PER_TOKEN),
        (f"FLOPs, {pass_label}", estimate["flops"], units.FLOPS),
        ("PetaFLOP/s-days", estimate["petaflop_days"], units.PETAFLOP_DAYS),
        (f"Plain {2 if estimate['forward_only'] else 6}ND", estimate["flops_6nd"], units.FLOPS),
        (f"Dense {estimate['precision']} peak, TFLOP/s", estimate["peak_tflops"], units.TFLOPS),
        ("Tokens per second for one GPU", estimate["tokens_per_gpu_second"], units.SPEED),
        ("MFU, full count", estimate["mfu_full"], units.PERCENT),
        ("MFU, causal count", estimate["mfu_causal"], units.PERCENT),
        ("MFU, no attention", estimate["mfu_none"], units.PERCENT),
        ("HFU", estimate["hfu"] if estimate["hfu"] != estimate["mfu"] else None, units.PERCENT),
        ("Goodput", estimate["goodput"] if estimate["goodput"] != 1 else None, units.PERCENT),
        ("Seconds a step", estimate["step_seconds"], units.SECONDS),
        ("GPU-hours", estimate["gpu_hours"], units.GPU_HOURS),
        ("Days", estimate["days"], units.DAYS),
    ]
    # Not print_table: importing tabulate would add about an eighth to this command's time.
    print_line(
        "\n".join(
            f"{label:<38}{format_for_terminal(value, unit):>11}" for label, value, unit in lines if value is not None
        )
    )
    _show_diagnostics((diagnostic["level"], diagnostic["message"]) for diagnostic in estimate["checks"])
