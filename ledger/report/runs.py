"""Report section on the training phases, with the factors that a reviewer needs to recompute each result."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_percent, format_significant
from ledger.model.lines.line_items import LINE_TABLES
from ledger.model.lines.methods import METHODS
from ledger.model.throughput.reinforcement_learning import ESTIMATE_ERROR_TEXT
from ledger.report.blocks import DataTable, ReportSection, Text
from ledger.report.tables import (
    Column,
    Record,
    adjust_percent_precision,
    append_total_row,
    build_table,
    format_annotations,
    get_declared_columns,
)
from ledger.report.values import format_with_unit, to_float

_ATTENTION_CONVENTION_TEXTS = {
    "full": "counted in full, as PaLM and torchtitan do",
    "causal": "counted causally, as Megatron-LM and NeMo do",
    "none": "left out, as in the 6ND rule",
}


def _describe_training_flops(results: Results) -> str:
    """Return a paragraph on total FLOPs, the error of the 6ND rule and the attention convention."""
    relative_error = to_float(results["error_of_6nd"])
    estimate_text = f"The plain 6ND rule gives {format_with_unit(results['flops_6nd'], units.FLOPS, results)}"
    error_text = (
        f"{format_percent(abs(relative_error))} too {'few' if relative_error < 0 else 'many'}"
        if abs(relative_error) >= 0.0005
        else "the same"
    )
    return (
        f"Training takes {format_with_unit(results['flops'], units.FLOPS, results)}, or "
        f"{format_for_html(results['petaflop_days'], units.PETAFLOP_DAYS)} petaFLOP/s-days. "
        f"{estimate_text}, which is {error_text}. "
        f"The attention convention is “{results['convention']}”: attention is "
        f"{_ATTENTION_CONVENTION_TEXTS.get(results['convention'], 'counted as the workbook says')}."
    )


def build_training_section(results: Results) -> ReportSection:
    """Return the section that derives each phase's FLOPs, GPU-hours and MFU."""

    def get_phase_columns(*names: str, **headers: str) -> list[Column]:
        return [Column("label", "Phase"), *get_declared_columns(results, "phase", *names, **headers)]

    runs = results.get_rows("run")
    used_methods = [method for method in METHODS if method.name in results["phase_method_name"]]
    has_standard_flops = all(method.flops == METHODS[0].flops for method in used_methods)
    phases: list[Record] = [{**run, **phase} for run, phase in zip(runs, results.get_rows("phase"), strict=False)]
    totals = {name: results[name] for name in ("flops", "flops_6nd", "petaflop_days", "compute_hours")}
    totals |= {"counted_tokens": results["tokens"], "gpu_hours": results["training_hours"]}
    phases_with_total = append_total_row(phases, label="Training", **totals)

    name, length_column, *other_columns = get_phase_columns(
        length="Sequence length", attention_alone="Attention", model_flops="= Training",
        attention_share="Attention share",
        **({"forward_flops_per_token": "Forward only"} if has_standard_flops else {"flops_per_token": "By its method"}),
    )  # fmt: skip
    weight_columns = get_declared_columns(results, "run", blocks="Blocks", logits="+ Logits")
    extra_headers = {f"{name}_flops": f"+ {name.capitalize()}" for name in ("scan", "indexer")}
    extra_columns = get_declared_columns(
        results, "phase", **{name: header for name, header in extra_headers.items() if any(results[f"phase_{name}"])}
    )
    per_token_table = build_table(
        "FLOPs per token",
        [
            name,
            length_column,
            *weight_columns,
            other_columns[0]._replace(header="+ Attention"),
            *extra_columns,
            *other_columns[1:],
        ],
        [
            {
                **phase,
                "small": [phase["subject"]] * (phase["subject"] not in (None, phase["label"]))
                + _format_packing_footnotes(phase),
            }
            for phase in phases
        ],
        "G is a billion. Training is the forward and the backward pass.",
        ""
        if all(phase["logits"] for phase in phases)
        else "A model given by its size has its logits among the blocks.",
        " ".join(method.description for method in used_methods).strip(),
    )
    flops_table = build_table(
        "From tokens to FLOPs",
        get_phase_columns(counted_tokens="Tokens", flops_per_token="× FLOPs per token", flops="= FLOPs",
                petaflop_days="PetaFLOP/s-days", flops_6nd="Plain 6ND"),
        [{**phase, "small": _format_run_count_footnotes(phase)} for phase in phases_with_total],
        "M is a million, B a billion and T a trillion. Plain 6ND is 6 × active parameters × tokens.",
    )  # fmt: skip
    hours_columns = get_phase_columns(
        peak_tflops="Dense peak (TFLOP/s)", mfu="MFU", compute_hours="Compute hours", goodput="Goodput",
        gpu_hours="GPU-hours", cluster="GPUs", days="Days",
    )  # fmt: skip
    hours_table = build_table(
        "From FLOPs to GPU-hours",
        [adjust_percent_precision(column, phases) if column.key == "mfu" else column for column in hours_columns],
        [{**phase, "small": _format_run_count_footnotes(phase, "GPUs are for one of")} for phase in phases_with_total],
        "Compute hours = FLOPs ÷ (dense peak × MFU × 3,600). GPU-hours = compute hours ÷ goodput.",
    )
    attention_headers = {"mfu_full": "MFU, full", "mfu_causal": "MFU, causal"} if results["any_shape"] else {}
    hfu_headers = {"hfu": "HFU, with recompute"} if results["recompute"] == "full" else {}
    speeds_table = build_table(
        "The same speed under each convention",
        get_phase_columns("speed", **attention_headers, mfu_none="MFU, none", **hfu_headers),
        [{**phase, "small": [f"From {phase['speed_basis']}"]} for phase in phases],
        "An MFU can be compared only with one that counts attention in the same way.",
        "" if results["any_shape"] else "The model has no layers or width, so attention cannot be counted.",
        "HFU counts the forward pass twice, which in training is MFU × 8/6. It does not change the budget."
        if hfu_headers
        else "",
    )
    benchmarks_table = build_table(
        "Benchmarks",
        get_declared_columns(
            results,
            "benchmark",
            "sequence_length",
            "model",
            "speed",
            "mfu",
            model_then="Measured on",
            device_then="With",
        ),
        [{**row, "small": format_annotations(row["note"], row["source"])} for row in results.get_rows("benchmark")],
        "They set the speed of each line of their model that has none of its own.",
    )
    return ReportSection(
        "runs",
        "The training runs",
        [
            Text(_describe_training_flops(results)),
            _build_parts_table(results),
            per_token_table,
            flops_table,
            hours_table,
            _build_rl_table(results),
            speeds_table,
            benchmarks_table,
        ],
    )


def _build_parts_table(results: Results) -> DataTable | None:
    columns = [Column("label", "Part"), Column("model", "Model")]
    columns += get_declared_columns(
        results, "part", count="Count", weights="× Active weights", active_weights="= In all"
    )
    columns += get_declared_columns(results, "part", unused_weights="Weights that a token does not use")
    parts = [{**part, "unused_weights": part["unused_weights"] or None} for part in results.get_rows("part")]
    return build_table("The parts", columns, parts, "Blocks take 6 FLOPs a token for each active weight.")


def _format_run_count_footnotes(phase: Record, prefix: str = "All of") -> list[str]:
    """Return a footnote of `prefix` and the run count if `phase` has several runs, else no footnote."""
    return [f"{prefix} {format_for_html(phase['jobs'], units.COUNT)} runs"] if to_float(phase.get("jobs")) > 1 else []


def _build_rl_table(results: Results) -> DataTable | None:
    """Return the table of line items that have an RL step time, or None if there are none."""
    lines = [line for name in LINE_TABLES for line in results.get_rows(name) if line["step_seconds"]]
    columns = [
        Column("label", "Line"),
        *get_declared_columns(
            results, "phase", jobs="Runs", steps="× Steps", step_seconds="× Seconds a step", gpus="× GPUs"
        ),
        *get_declared_columns(results, "phase", goodput="÷ Goodput", gpu_hours="÷ 3,600 = GPU-hours"),
    ]
    estimate_note = (
        f"An estimated step is its FLOPs at {format_percent(results['rl_mfu'])} of the 16-bit peak, plus "
        f"{format_significant(1000 * to_float(results['rl_layer_time']))} ms "
        f"for each layer and each token of the longest response. That is rough: {ESTIMATE_ERROR_TEXT}."
    )
    return build_table(
        "Reinforcement learning, step by step",
        columns,
        [{**line, "small": [_describe_rollouts(line)]} for line in lines],
        estimate_note if results["hours_by_rl_speed"] else "",
    )


def _describe_rollouts(line: Record) -> str:
    samples, prompt, response = (
        format_for_html(line[name], units.COUNT) for name in ("samples_per_step", "prompt_length", "response_length")
    )
    basis = "Estimated" if line["speed_from"] == "RL" else "Measured"
    return f"{basis}. {samples} samples a step, of {prompt} + {response} tokens"


def _format_packing_footnotes(phase: Record) -> list[str]:
    """Return a footnote with the document length if it is below the sequence length of `phase`."""
    is_packed = to_float(phase["span"]) < to_float(phase["length"])
    return [f"Documents of {format_for_html(phase['span'], units.LENGTH)} tokens"] if is_packed else []
