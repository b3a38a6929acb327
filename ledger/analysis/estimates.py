"""Single-phase estimate from options, without a scenario file: FLOPs, plus hours or MFU if hardware is specified."""

from collections.abc import Iterator, Mapping
from typing import Any

from ledger.compiler import FormulaGraph
from ledger.compiler.constraints import ValueConstraint, accept_fraction
from ledger.errors import InputError, Problem, format_option_name
from ledger.evaluation.evaluator import Evaluator, evaluate_symbols
from ledger.evaluation.results import Diagnostic
from ledger.expressions.number_formatting import format_percent
from ledger.model.architecture.shape import TOKEN_COUNT_CONSTRAINT
from ledger.model.hardware.cluster import GPU_COUNT_CONSTRAINT
from ledger.model.ranges import TYPICAL
from ledger.model.throughput.efficiency import SPEED_CONSTRAINT
from ledger.model.throughput.reinforcement_learning import ESTIMATE_ERROR_TEXT
from ledger.model.workload.evidence_diagnostics import LONG_CONTEXT_ADVICE, LONG_CONTEXT_LENGTH
from ledger.model.workload.hybrids import MAX_FLOPS_DISCREPANCY, RECURRENT_CAVEAT, SPARSE_ATTENTION_CAVEAT
from ledger.scenario import quantities
from ledger.scenario.document import Document
from ledger.scenario.problems import find_scenario_problems
from ledger.scenario.reader import Scenario
from ledger.scenario.shorthand import expand_shorthand
from ledger.text import normalize_name

_RL_OPTIONS = ("steps", "samples_per_step", "prompt_length", "response_length", "max_response_length")
SCENARIO_KEY_BY_OPTION = {
    "model": "model",
    **{name: f"model.{name}" for name in ("parameters", "active_parameters", "layers", "width")},
    **{name: f"phases.0.{name}" for name in ("tokens", "sequence_length", "document_length", "tokens_per_gpu_second")},
    **{name: f"hardware.{name}" for name in ("accelerator", "precision", "peak_tflops", "gpus")},
    **{name: f"phases.0.{name}" for name in ("mfu", "method", "teacher", "runs", *_RL_OPTIONS, "extra_forward_passes")},
    **{name: name for name in ("attention", "goodput", "recompute")},
}
_MEASUREMENT_CONSTRAINTS: dict[str, ValueConstraint] = {
    "step_time": ValueConstraint("seconds", 1e-6, 1e9),
    "tokens_per_step": quantities.BATCH_SIZE_CONSTRAINT,
    "real_token_share": accept_fraction(0.01, 1),
}
_SPEED_OPTIONS = ("mfu", "tokens_per_gpu_second", "step_time")
_MODEL_KEYS = ("parameters", "active_parameters", "matmul_parameters")
_FLOPS_KEYS = ("flops_per_token", "flops", "flops_6nd", "petaflop_days")
_RATE_KEYS = ("mfu", "mfu_full", "mfu_causal", "mfu_none", "hfu", "speed", "peak_tflops", "goodput")
_TIME_KEYS = ("compute_hours", "gpu_hours", "days")
_PHASE_COLUMN_BY_KEY = {
    **{
        name: name
        for name in (
            *_FLOPS_KEYS,
            *_RATE_KEYS,
            *_TIME_KEYS,
            "attention_share",
            "forward_flops_per_token",
            "step_seconds",
        )
    },
    **{"tokens": "run_tokens", "sequence_length": "length", "method": "method_name", "attention": "convention"},
    **{f"{name}_flops_per_token": f"{name}_flops" for name in ("scan", "indexer")},
}
_DIAGNOSTIC_SYMBOLS = (
    *(
        f"phase_{name}"
        for name in ("dense_gap", "scans_by_mfu", "assumed_gap", "measured_gap", "typical_mfu", "ceiling")
    ),
    *(f"{name}_{end}" for name in ("mfu", "goodput") for end in ("down", "up")),
    *("mfu_of_typical_low", "mfu_of_typical_high", "goodput_margin"),
)
_FORWARD_FLOPS_FRACTION = 1 / 3


def _is_method_selected(method: str, options: dict[str, Any]) -> bool:
    return normalize_name(str(options.get("method", "train"))) == method


def _is_typical(name: str, options: dict[str, Any]) -> bool:
    return normalize_name(str(options.get(name))) == TYPICAL


def _has_speed(options: dict[str, Any]) -> bool:
    """Return whether `options` determine a throughput. For RL, the hardware alone is sufficient to estimate one."""
    return any(
        name in options
        for name in (("accelerator", "peak_tflops") if _is_method_selected("rl", options) else _SPEED_OPTIONS)
    )


def _validate_rl_options(options: dict[str, Any]) -> Iterator[Problem]:
    """Yield a Problem for each option that `--method rl` lacks or does not support."""
    has_step_time = "step_time" in options
    required_options = _RL_OPTIONS[:-1] if has_step_time or not _has_speed(options) else _RL_OPTIONS
    for name in (*required_options, *["gpus"] * _has_speed(options)):
        if name not in options:
            yield Problem(format_option_name(name), "is required with --method rl.", code="missing_value")
    if not _has_speed(options) and options.keys() & {"gpus", "goodput", "step_time"}:
        yield Problem(
            "--accelerator", "is required to compute hours, unless --peak-tflops is set.", code="missing_value"
        )
    for name in ("tokens", "sequence_length", "mfu", "tokens_per_gpu_second", "tokens_per_step", "real_token_share"):
        if name in options:
            message = "is not supported with --method rl, which is sized by steps, samples and lengths."
            yield Problem(format_option_name(name), message, code="conflicting_values")


def _validate_options(options: dict[str, Any]) -> Iterator[Problem]:
    """Yield a Problem for each missing or conflicting entry of `options`."""

    def has_any(*names: str) -> bool:
        return any(name in options for name in names)

    if has_any("model") and has_any("parameters"):
        yield Problem("--model", "cannot be combined with --parameters: specify only one.", code="conflicting_values")
    if not has_any("model", "parameters"):
        yield Problem("--model", "is required unless --parameters is set.", code="missing_value")
    if _is_typical("goodput", options) and not has_any("gpus"):
        yield Problem("--gpus", "is required with --goodput typical.", code="missing_value")
    if _is_method_selected("rl", options):
        yield from _validate_rl_options(options)
        return
    if _is_method_selected("distill", options) and not has_any("teacher"):
        yield Problem("--teacher", "is required with --method distill.", code="missing_value")
    if _is_method_selected("generate", options) and has_any("mfu"):
        yield Problem(
            "--mfu",
            "is not supported with --method generate, which requires a measured speed.",
            code="conflicting_values",
        )
    if not has_any("tokens", "step_time"):
        yield Problem("--tokens", "is required: specify the number of training tokens.", code="missing_value")
    if sum(map(has_any, _SPEED_OPTIONS)) > 1:
        yield Problem(
            "--mfu", "specify only one of --mfu, --tokens-per-gpu-second and --step-time.", code="conflicting_values"
        )
    if has_any(*_SPEED_OPTIONS) and not has_any("accelerator", "peak_tflops"):
        yield Problem(
            "--accelerator",
            "is required with an MFU or a measured speed, unless --peak-tflops is set.",
            code="missing_value",
        )
    if has_any("accelerator", "peak_tflops", "gpus", "goodput") and not has_any(*_SPEED_OPTIONS):
        yield Problem(
            "--mfu",
            "is required to compute hours, unless --tokens-per-gpu-second or --step-time is set.",
            code="missing_value",
        )
    if has_any("step_time") != has_any("tokens_per_step"):
        yield Problem("--step-time", "must be specified together with --tokens-per-step.", code="missing_value")
    if has_any("step_time") and not has_any("gpus"):
        yield Problem("--gpus", "is required with --step-time.", code="missing_value")
    if has_any("real_token_share") and not has_any("step_time", "tokens_per_gpu_second"):
        yield Problem(
            "--real-token-share",
            "requires a measured speed: --step-time or --tokens-per-gpu-second.",
            code="conflicting_values",
        )
    if not has_any("sequence_length") and normalize_name(str(options.get("attention", "none"))) != "none":
        yield Problem("--sequence-length", "is required to count attention FLOPs.", code="missing_value")


def _parse_measured_speed(options: dict[str, Any], problems: list[Problem]) -> float | None:
    """Return the measured non-padding tokens per GPU-second, or None. Append parse errors to `problems`."""
    values = {"real_token_share": 1.0}
    for name, constraint in (
        _MEASUREMENT_CONSTRAINTS | {"gpus": GPU_COUNT_CONSTRAINT, "tokens_per_gpu_second": SPEED_CONSTRAINT}
    ).items():
        if name in options and (name != "gpus" or "step_time" in options):
            try:
                values[name] = quantities.parse_bounded_number(str(options[name]), constraint)
            except quantities.ParseError as error:
                problems.append(Problem(format_option_name(name), str(error), code=error.code))
    if {"step_time", "tokens_per_step", "gpus"} <= values.keys():
        values["tokens_per_gpu_second"] = values["tokens_per_step"] / values["step_time"] / values["gpus"]
    speed = values.get("tokens_per_gpu_second")
    return speed and speed * values["real_token_share"]


def _parse_small_token_count(options: dict[str, Any], problems: list[Problem]) -> float | None:
    """Return the token count if it is below TOKEN_COUNT_CONSTRAINT.minimum, else None.

    That minimum exists only to catch 2500 entered for 2,500 B in a cell. Parse errors are appended to `problems`.
    """
    try:
        token_count = quantities.parse_bounded_number(
            str(options.get("tokens", "1T")), TOKEN_COUNT_CONSTRAINT._replace(minimum=1)
        )
    except quantities.ParseError as error:
        problems.append(Problem("--tokens", str(error), code=error.code))
        return None
    return token_count if token_count < TOKEN_COUNT_CONSTRAINT.minimum else None


def _build_document(options: dict[str, Any]) -> Document:
    """Return a single-phase scenario document for `options`, with each key's location set to its option name."""
    # Placeholders for required inputs that `options` omit. No reported result depends on them.
    hardware = {"gpus": 1} | ({} if "accelerator" in options else {"peak_tflops": 1000})
    phase: dict[str, Any] = {"tokens": "1T", "sequence_length": 16}
    keys = SCENARIO_KEY_BY_OPTION | ({"mfu": "mfu"} if _is_typical("mfu", options) else {})
    if _is_method_selected("rl", options):
        keys = SCENARIO_KEY_BY_OPTION | {"step_time": "phases.0.step_time"}
        phase = {"gpus": options.get("gpus", 1)} | ({} if _has_speed(options) else {"step_time": "1e7"})
    elif _is_method_selected("generate", options):
        phase["tokens_per_gpu_second"] = SPEED_CONSTRAINT.minimum
    document = Document({"hardware": hardware, "mfu": "1%", "goodput": "100%", "phases": [phase]}, "estimate")
    document.locations["phases", 0, "gpus"] = "--gpus"
    if "sequence_length" not in options:
        document.data["attention"] = "none"
    if "teacher" in options:  # added under `models`, so that it can also be a config file
        teacher = options["teacher"]
        block = teacher if isinstance(teacher, dict) else expand_shorthand("model", teacher)
        document.data["models"], document.locations["models",] = [block | {"name": "teacher"}], "--teacher"
        options = options | {"teacher": "teacher"}
    for name, key in keys.items():
        if name in options:
            document = document.with_values({key: options[name]}, "")
            path = tuple(int(part) if part.isdigit() else part for part in key.split("."))
            document.locations[path] = format_option_name(
                "step_time" if "gpu_second" in name and "step_time" in options else name
            )
    return document


def estimate_phase(graph: FormulaGraph, raw_options: Mapping[str, Any], forward_only: bool) -> dict[str, Any]:
    """Return the JSON-ready estimate for `raw_options`, in which None means unset.

    `forward_only` counts the forward pass alone. An unknown option raises TypeError, and an invalid one InputError.
    """
    options = {name: value for name, value in raw_options.items() if value is not None}
    if unknown_options := options.keys() - SCENARIO_KEY_BY_OPTION.keys() - _MEASUREMENT_CONSTRAINTS.keys():
        raise TypeError(f"estimate() has no option {min(unknown_options)!r}")
    problems, flops_fraction = list(_validate_options(options)), _FORWARD_FLOPS_FRACTION if forward_only else 1
    if forward_only and "method" in options:
        message = "cannot be combined with --method. For generation, use --method generate."
        problems.append(Problem("--forward-only", message, code="conflicting_values"))
    speed = None if _is_method_selected("rl", options) else _parse_measured_speed(options, problems)
    small_token_count = _parse_small_token_count(options, problems)
    if problems:
        raise InputError(*problems)
    options |= {"tokens": TOKEN_COUNT_CONSTRAINT.minimum} if small_token_count else {}
    # The formulas model training, so a forward-only speed is converted to the training speed with the same MFU.
    scenario = Scenario(
        graph, _build_document(options | ({"tokens_per_gpu_second": speed * flops_fraction} if speed else {}))
    )
    symbol_names = (
        "plan_ok",
        "has_shape",
        *_MODEL_KEYS,
        *(f"phase_{column}" for column in _PHASE_COLUMN_BY_KEY.values()),
    )
    evaluator = evaluate_symbols(
        graph, scenario.inputs, (*symbol_names, "sparse_matches", "dense_matches", "phase_unused", *_DIAGNOSTIC_SYMBOLS)
    )
    if problems := find_scenario_problems(scenario, evaluator, include_blocking_rules=False):
        raise InputError(*problems)
    return _serialize_estimate(evaluator, options, flops_fraction, small_token_count)


def _compare_with_published_runs(evaluator: Evaluator, options: dict[str, Any]) -> Iterator[Diagnostic]:
    """Yield diagnostics for an MFU, speed or goodput that is atypical, or is assumed to be typical."""
    phase = {name: evaluator[f"phase_{name}"][0] for name in ("assumed_gap", "measured_gap", "typical_mfu", "ceiling")}
    typical_text = (
        f"{format_percent(phase['typical_mfu'], 0)} MFU is typical of such a model, precision and accelerator"
    )
    if (phase["assumed_gap"] or 0) > 1 + 1e-9:
        low, high = (
            format_percent(phase["typical_mfu"] * evaluator[f"mfu_of_typical_{bound}"], 0) for bound in ("low", "high")
        )
        message = f"This MFU is outside the range of published runs, {low} to {high}: {typical_text}."
        yield Diagnostic("warning", message, code="atypical_assumed_mfu")
    if (phase["measured_gap"] or 0) > 1:
        message = f"This speed is far from published ones: {typical_text}. Is it for one GPU?"
        yield Diagnostic("warning", message, code="atypical_measured_speed")
    if {"gpus", "goodput"} <= options.keys() and evaluator["phase_goodput"][0] > phase["ceiling"] + evaluator[
        "goodput_margin"
    ]:
        message = f"On these GPUs, failures alone leave a goodput of {format_percent(phase['ceiling'], 0)}."
        yield Diagnostic("warning", message, code="goodput_above_reliability_ceiling")
    for name, label in (("mfu", "MFU"), ("goodput", "goodput")):
        if _is_typical(name, options):
            min_factor, max_factor = (f"{1 / evaluator[f'{name}_{bound}']:.2f}" for bound in ("up", "down"))
            message = (
                f"A typical {label} is rough: over its range the hours are {min_factor} to {max_factor} times these."
            )
            yield Diagnostic("note", message, code="typical_values_assumed")
    if _is_typical("mfu", options) and evaluator["phase_length"][0] >= LONG_CONTEXT_LENGTH:
        yield Diagnostic("note", LONG_CONTEXT_ADVICE, code="long_context_typical_mfu")


def _iter_diagnostics(evaluator: Evaluator, options: dict[str, Any]) -> Iterator[Diagnostic]:
    """Yield the warnings and notes for the estimate in `evaluator`."""
    has_speed, is_rl = _has_speed(options), _is_method_selected("rl", options)
    if "peak_tflops" in options and evaluator["sparse_matches"] > 0 and evaluator["dense_matches"] == 0:
        message = "This peak equals a known sparse headline. Training reaches only the dense peak."
        yield Diagnostic("warning", message, code="sparse_peak")
    if has_speed:
        yield from _compare_with_published_runs(evaluator, options)
    if "mfu" in options and evaluator["phase_dense_gap"][0] > MAX_FLOPS_DISCREPANCY:
        message = f"An MFU means little here: {SPARSE_ATTENTION_CAVEAT}. Measure --tokens-per-gpu-second."
        yield Diagnostic("warning", message, code="sparse_attention_mfu")
    if "mfu" in options and evaluator["phase_scans_by_mfu"][0]:
        yield Diagnostic("note", f"{RECURRENT_CAVEAT} Measure --tokens-per-gpu-second.", code="recurrent_layer_mfu")
    if is_rl and has_speed and "step_time" not in options:
        message = f"This is a rough estimate: {ESTIMATE_ERROR_TEXT}. Time a few steps, and give --step-time."
        yield Diagnostic("note", message, code="rl_speed_estimated")
    if evaluator["has_shape"] and "sequence_length" not in options and not is_rl:
        message = "Attention is left out: give --sequence-length to count it."
        yield Diagnostic("note", message, code="attention_not_counted")
    if has_speed and ("tokens" in options or is_rl) and "goodput" not in options:
        yield Diagnostic("note", "No time is lost to failures or pauses: give --goodput.", code="full_goodput_assumed")
    if not has_speed and (
        unused_options := [format_option_name(name) for name in ("precision", "recompute") if name in options]
    ):
        yield Diagnostic("note", f"{' and '.join(unused_options)} is not used: there is no speed.", code="unused_input")
    if unused_message := evaluator["phase_unused"][0] if has_speed or not is_rl else None:
        yield Diagnostic("note", unused_message.strip(), code="unused_input")


def _serialize_estimate(
    evaluator: Evaluator, options: dict[str, Any], flops_fraction: float, small_token_count: float | None
) -> dict[str, Any]:
    """Return the estimate as a JSON-ready dict, with None for each value that `options` do not determine.

    FLOPs and times are multiplied by `flops_fraction`, and rescaled to `small_token_count` if it is set.
    """
    phase = {key: evaluator[f"phase_{column}"][0] for key, column in _PHASE_COLUMN_BY_KEY.items()}
    phase |= {column: phase[column] * flops_fraction for column in (*_FLOPS_KEYS, *_TIME_KEYS)} | {
        "speed": phase["speed"] / flops_fraction
    }
    if small_token_count:
        phase |= {
            column: phase[column] * small_token_count / phase["tokens"] for column in (*_FLOPS_KEYS[1:], *_TIME_KEYS)
        }
        phase["tokens"] = small_token_count
    keys_by_required_option = {
        "tokens": ("tokens", *_FLOPS_KEYS[1:], *_TIME_KEYS),
        "sequence_length": ("sequence_length", "mfu_full", "mfu_causal"),
        "gpus": ("days",),
    }
    specified_options = {*options, *(("tokens", "sequence_length") if _is_method_selected("rl", options) else ())}
    null_keys = [
        column
        for name, columns in keys_by_required_option.items()
        if name not in specified_options
        for column in columns
    ]
    if not _has_speed(options):
        null_keys += [*_RATE_KEYS, *_TIME_KEYS, "step_seconds"]
    if not evaluator["has_shape"]:
        null_keys += ["mfu_full", "mfu_causal"]
    phase |= dict.fromkeys(null_keys + ["hfu"] * (flops_fraction != 1))
    phase["tokens_per_gpu_second"] = phase.pop("speed")
    model = {name: round(evaluator[name]) for name in _MODEL_KEYS}
    totals = {name: phase[name] for name in ("tokens", *_FLOPS_KEYS[1:], "compute_hours")} | {
        "training_hours": phase["gpu_hours"]
    }
    return {
        "precision": ("16-bit" if _is_method_selected("rl", options) else evaluator["precision"])
        if phase["mfu"]
        else None,
        "forward_only": flops_fraction != 1,
        **phase,
        "model": model,
        "phases": [{"name": "Estimate", **phase}],
        "totals": totals,
        "checks": [diagnostic._asdict() for diagnostic in _iter_diagnostics(evaluator, options)],
    }
