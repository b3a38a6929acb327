"""Report section for the Chinchilla check, with published models for comparison."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_significant
from ledger.model.workload.chinchilla import CHINCHILLA
from ledger.report import charts
from ledger.report.blocks import DataTable, ReportSection, Text, group_horizontally
from ledger.report.tables import build_table, build_value_table, get_declared_columns
from ledger.report.values import to_float


def _build_models_table(results: Results) -> DataTable | None:
    """Return the table of parameters and tokens by model, or None if the plan has one model."""
    columns = get_declared_columns(
        results, "by_model", "name", parameters="Parameters", gpu_hours="GPU-hours of its lines"
    )
    columns += get_declared_columns(
        results, "by_model", tokens="Tokens pre-trained on", ratio="Tokens per parameter (N)"
    )
    note = "Tokens are those of any checkpoint, and of one run of each phase that trains or distils the model."
    return (
        build_table("Model by model", columns, results.get_rows("by_model"), note)
        if results["model_count"] > 1
        else None
    )


def _describe_parameter_count(results: Results) -> str:
    """Return the note that defines N, the Chinchilla parameter count, and states its value."""
    subject = f" For {results['main_model_label']} it is" if results["model_count"] > 1 else " Here it is"
    return (
        f"N counts the parameters that multiply each token, so not the input lookup.{subject} "
        f"{format_for_html(results['matmul_parameters'], units.PARAMETERS)}. "
        "The published models go by their stated sizes."
    )


def build_chinchilla_section(results: Results) -> ReportSection | None:
    """Return the Chinchilla section. If no model is pre-trained, return only the models table's section, or None."""
    trained_models = [model for model in results.get_rows("by_model") if model["ratio"]]
    if not trained_models:
        return ReportSection("scaling", "The models", [table]) if (table := _build_models_table(results)) else None
    published_models = results.get_rows("published")
    ratios = [
        *(
            (model["name"] if results["model_count"] > 1 else "This plan", to_float(model["ratio"]), "reserve")
            for model in trained_models
        ),
        *((format_for_html(model["name"], units.TEXT), to_float(model["ratio"]), "side") for model in published_models),
    ]
    bar_rows = [
        charts.BarRow(name, [charts.Bar(0, ratio, style)], format_significant(ratio))
        for name, ratio, style in sorted(ratios, key=lambda entry: entry[1])
    ]
    title = "Tokens for each active parameter"
    chart = charts.build_bar_chart(
        title, f"{title}: {'; '.join(f'{row.name} {row.value}' for row in bar_rows)}.", bar_rows
    )
    sources = "; ".join(dict.fromkeys(str(model["source"]) for model in published_models if model["source"]))
    title_suffix = f": {results['main_model_label']}" if results["model_count"] > 1 else ""
    main_model_table = build_value_table(
        results, CHINCHILLA.title + title_suffix, (item.name for item in CHINCHILLA.items)
    )
    blocks = [
        Text(results["chinchilla_verdict"]),
        _build_models_table(results),
        group_horizontally(main_model_table if main_model_table.rows else None, chart),
        Text(_describe_parameter_count(results), "note"),
        Text(f"Published figures: {sources}.", "note") if sources else None,
    ]
    return ReportSection("scaling", "The Chinchilla check", blocks)
