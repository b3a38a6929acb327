"""Application of training logs and usage files to a plan as actuals. The workbook's formulas compute the forecast."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ledger.analysis.log_options import deserialize_log_options, parse_log_options, serialize_log_options
from ledger.analysis.usage import merge_monthly_usage
from ledger.compiler import FormulaGraph
from ledger.compiler.constraints import MAX_TEXT_LENGTH
from ledger.compiler.declarations import Row
from ledger.compiler.input_values import Inputs, to_input_columns
from ledger.errors import InputError, Problem, format_option_name
from ledger.evaluation.evaluator import evaluate_plan
from ledger.evaluation.results import Diagnostic, Results
from ledger.evaluation.violations import find_failed_blocking_rules, find_violations
from ledger.expressions.dates import to_serial
from ledger.importers.logs.records import LogNote, LogOptions, MeasuredRun, PlannedPhase
from ledger.text import sanitize_text
lazy from ledger.importers.logs.measurement import measure_run


def _build_actuals_inputs(
    graph: FormulaGraph, run: MeasuredRun, phases: Sequence[PlannedPhase], log_paths: Sequence[Path]
) -> Inputs:
    """Return the `actuals.*` inputs measured in `run`. All previous ones except `actual_model` are cleared."""
    speeds: list[Row] = [
        {"phase": phases[index].name, "speed": speed, "speed_so_far": run.completed_speeds.get(index)}
        for index, speed in sorted(run.speeds.items())
    ]
    samples: list[Row] = [
        {"hours": hours, "tokens_done": tokens, "speed": speed, "phase": phase_index + 1.0}
        for hours, tokens, speed, phase_index in run.samples
    ]
    return {
        **{
            name: None
            for name, item in graph.inputs.items()
            if item.key.startswith("actuals.") and name != "actual_model"
        },
        "actual_date": to_serial(run.end_time) if run.end_time else None,
        "actuals_source": textwrap.shorten(sanitize_text(", ".join(path.name for path in log_paths)), MAX_TEXT_LENGTH),
        "actuals_note": textwrap.shorten(sanitize_text(" ".join(note.message for note in run.notes)), MAX_TEXT_LENGTH)
        or None,
        "tokens_done": float(run.tokens_done),
        "gpu_hours_logged": float(run.gpu_hours),
        "log_hours": float(run.hours),
        "log_shows_pauses": "no" if run.is_goodput_overstated else None,
        "tokens_before_log": float(run.tokens_before) or None,
        **{f"{cause}_hours": float(hours) for cause, hours in run.lost_hours.items()},
        **to_input_columns(speeds, graph.get_table("measured")),
        **to_input_columns(samples, graph.get_table("sample")),
    }


def _resolve_pre_log_hours(plan: Results, run: MeasuredRun) -> tuple[float | None, MeasuredRun]:
    """Return the GPU-hours spent before the log starts, taken from `plan`, and `run` with any note added.

    Stated hours end at a log's starting token count, so they are valid for any log that starts at that count.
    """
    hours, tokens = plan.inputs["gpu_hours_before_log"], plan.inputs["tokens_before_log"]
    if plan["tracking"] and math.isclose(plan["tokens_done"], run.tokens_before, rel_tol=0.01):
        message = "The hours before this log are the last forecast's. For the whole run's goodput, give all its logs."
        spent_hours = plan["gpu_hours_spent"] * run.tokens_before / plan["tokens_done"]
        return spent_hours, run._replace(notes=(*run.notes, LogNote(message, code="pre_log_hours_reused")))
    if hours is None or math.isclose(tokens or run.tokens_before, run.tokens_before, rel_tol=1e-9):
        return hours, run
    message = f"The {hours:,.0f} GPU-hours that were stated for the first {tokens:,.0f} tokens"
    if run.tokens_before:
        log_start_text = f"this log begins at {run.tokens_before:,.0f}"
        raise InputError(
            Problem(
                "--gpu-hours-before-log",
                f"is required. {message} do not apply, because {log_start_text}.",
                code="missing_pre_log_hours",
            )
        )
    note = LogNote(f"{message} are replaced by the log, which covers them.", code="pre_log_hours_replaced")
    return None, run._replace(notes=(*run.notes, note))


def _select_tracked_model(plan: Results, model_name: str | None) -> Results:
    """Return `plan` with `model_name` as the model that the logs track. None keeps the current or only model."""
    phase_by_model = {row["model_name"].lower(): row for row in plan.get_rows("phase") if row["loggable_order"]}
    if not phase_by_model:
        raise InputError(
            Problem(
                "--log",
                "requires a phase that trains on tokens; RL and generation phases are not supported.",
                code="no_loggable_phase",
            )
        )
    if model_name is None and (len(phase_by_model) == 1 or plan["actual_model"] or plan["tracking"]):
        return plan
    if str(model_name).strip().lower() not in phase_by_model:
        model_names = ", ".join(row["model_name"] for row in phase_by_model.values())
        message = f"must name the model that the logs track, one of: {model_names}."
        if model_name is None:
            raise InputError(Problem("--model", message, code="missing_value"))
        raise InputError(Problem("--model", message, code="unknown_name"))
    selected_name = phase_by_model[str(model_name).strip().lower()]["model_name"]
    if plan["tracking"] and selected_name == plan["followed_name"]:
        return plan
    if plan["tracking"]:
        reason = (
            f"is {selected_name}, but the plan has actuals for {plan['followed_name']}, "
            "and a forecast tracks only one model."
        )
        advice = (
            "In the plan without actuals, set the measured speed and goodput on that model's phases, "
            "then forecast that plan."
        )
        raise InputError(Problem("--model", f"{reason} {advice}", code="conflicting_values"))
    inputs = plan.inputs | {"actual_model": selected_name}
    return evaluate_plan(plan.model, inputs | to_input_columns([], plan.model.get_table("measured")), plan.manual_edits)


def _infer_actual_date(plan: Results, run: MeasuredRun) -> float | None:
    """Return the previous actuals date, as a serial date, advanced by the hours that `run` adds to the log.

    Return None unless `plan` has a date and a log duration, and `run` starts at the same token count.
    """
    date, hours, tokens = (plan.inputs[name] for name in ("actual_date", "log_hours", "tokens_before_log"))
    if date is None or hours is None or not math.isclose(tokens or 0, run.tokens_before, rel_tol=1e-9):
        return None
    return float(date + (run.hours - hours) / 24)


def _apply_logs(
    plan: Results, log_paths: Sequence[Path], raw_options: Mapping[str, Any], on_progress: Callable[[int], None] | None
) -> Inputs:
    """Return the inputs of `plan` with actuals measured from `log_paths`.

    An option that is None in `raw_options` defaults to its value in the previous forecast.
    """
    reused_options = {
        name: text
        for name, text in deserialize_log_options(plan.inputs["log_options"]).items()
        if raw_options.get(name) is None
    }
    options = parse_log_options({**raw_options, **reused_options})
    date, pre_log_hours = options.pop("date", None), options.pop("gpu_hours_before_log", None)
    plan = _select_tracked_model(plan, options.pop("model", None))
    tracked_rows = sorted((row for row in plan.get_rows("phase") if row["followed"]), key=lambda row: row["followed"])
    phases = [
        PlannedPhase(row["label"], row["counted_tokens"], int(row["length"]), int(row["cluster"]))
        for row in tracked_rows
    ]
    reuse_message = f"Kept from the last forecast: {serialize_log_options(reused_options)}. To drop one, give it as ''."
    try:
        run = measure_run(log_paths, phases, LogOptions(**options), on_progress)
    except InputError as error:
        context = [Problem("actuals.log_options", reuse_message, code="log_options_reused")] if reused_options else []
        raise InputError(*error.problems, *context) from None
    if reused_options:
        run = run._replace(notes=(LogNote(reuse_message, code="log_options_reused"), *run.notes))
    if date and run.end_time:
        raise InputError(
            Problem(
                "--date",
                f"applies only to logs without dates, but this log ends on {run.end_time:%Y-%m-%d}.",
                code="unused_input",
            )
        )
    if pre_log_hours is None:
        pre_log_hours, run = _resolve_pre_log_hours(plan, run)
    inputs = plan.inputs | _build_actuals_inputs(plan.model, run, phases, log_paths)
    return inputs | {
        "gpu_hours_before_log": pre_log_hours,
        "actual_date": date or inputs["actual_date"] or _infer_actual_date(plan, run),
        "log_options": serialize_log_options({**raw_options, **reused_options}),
    }


def apply_actuals(
    plan: Results,
    log_paths: Sequence[Path],
    usage_paths: Sequence[Path],
    raw_options: Mapping[str, Any],
    on_progress: Callable[[int], None] | None,
) -> Results:
    """Return `plan` re-evaluated with the actuals in `log_paths` and `usage_paths`.

    Overrides in the plan's workbook are preserved, as values. `raw_options` and `on_progress` apply to the logs.
    """
    if not log_paths and not usage_paths:
        raise InputError(Problem("--log", "or --usage must name a file.", code="missing_value"))
    if not log_paths and (unused_options := parse_log_options(raw_options)):
        raise InputError(
            *(
                Problem(format_option_name(name), "applies only to logs, but --log is not set.", code="unused_input")
                for name in unused_options
            )
        )
    inputs = _apply_logs(plan, log_paths, raw_options, on_progress) if log_paths else plan.inputs
    workbook_warnings = [
        warning._replace(message=f"In the plan's workbook, {warning.message}") for warning in plan.manual_edits.warnings
    ]
    notes: list[Diagnostic] = []
    if usage_paths:
        inputs = inputs | merge_monthly_usage(plan, usage_paths, notes)
    results = evaluate_plan(plan.model, inputs, plan.manual_edits._replace(warnings=[*workbook_warnings, *notes]))
    problems = [
        (f"{violation.item.label.lower()} {violation.message}; found {violation.get_value(inputs)}.", violation.code)
        for violation in find_violations(results)
    ]
    problems += [(rule.message, rule.code) for rule in find_failed_blocking_rules(results)]
    if problems:
        location = ", ".join(str(path) for path in (*log_paths[:1], *usage_paths[:1]))
        raise InputError(
            *(
                Problem(location, f"in the imported actuals, {message}", code=code)
                for message, code in dict.fromkeys(problems)
            )
        )
    return results
