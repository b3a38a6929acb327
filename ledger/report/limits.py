"""Report section on what the budget, cap and deadline allow, and on alternative cluster sizes."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_for_html, format_percent, is_number
from ledger.model.cost.prices import UNITS_LABEL
from ledger.report.blocks import ReportSection, Text
from ledger.report.tables import build_table, get_declared_columns
from ledger.report.values import format_with_unit, get_row_at, to_float


def _describe_limits(results: Results) -> list[str]:
    """Return one phrase for the budget and one for the cap, for those that are set."""
    budget = format_with_unit(results["budget"], units.MONEY, results)
    cap = format_with_unit(results["cap_hours"], units.GPU_HOURS, results)
    if results["allocated"]:
        cap = format_with_unit(results["cap_units"], units.COUNT._replace(label=UNITS_LABEL), results)
    return [f"budget of {budget}"] * bool(results["has_budget"]) + [f"cap of {cap}"] * bool(results["has_cap"])


def _describe_affordable_work(results: Results) -> str:
    """Return a phrase for the most work within the limits: a scale factor, or one phase's tokens or steps."""
    if results["sizes_all"]:
        return f"{format_for_html(results['affordable_scale'], units.SCALE)} of every phase’s tokens or steps"
    phase, method, steps = (
        get_row_at(results[f"phase_{name}"], results["sized_row"]) for name in ("label", "method_name", "steps")
    )
    affordable, planned = (
        format_for_html(results[name], units.TOKENS) for name in ("affordable_tokens", "sized_tokens")
    )
    if method == "rl":
        affordable, planned = (format_for_html(count, units.COUNT) for count in (results["affordable_steps"], steps))
    return f"{affordable} {'steps' if method == 'rl' else 'tokens'} in “{phase}”, which is planned at {planned}"


def _build_budget_text(results: Results) -> Text | None:
    """Return the paragraph on the work that the budget and cap allow, or None if neither is set."""
    if not results["has_limit"]:
        return None
    limits = " and the ".join(_describe_limits(results))
    if not is_number(results["affordable_tokens"]):
        return Text(f"Nothing fits the {limits}. {results['what_fits']}")
    verb = "pays for" if not results["has_cap"] else "allow" if results["has_budget"] else "allows"
    return Text(
        f"The {limits} {verb} up to {_describe_affordable_work(results)}. "
        "The rest of the request, contingency included, fits with it."
    )


def _build_deadline_text(results: Results) -> Text | None:
    """Return the paragraph on the GPU count that the deadline requires, or None without a deadline."""
    if not results["has_deadline"]:
        return None
    deadline, gpus = format_for_html(results["deadline"], units.DATE), results["gpus_for_deadline"]
    if not is_number(gpus):
        return Text(f"The deadline of {deadline} is out of reach: no cluster size meets it.")
    return Text(
        f"The deadline of {deadline} needs at least {format_with_unit(gpus, units.GPUS, results)}, where the plan has "
        f"{format_for_html(results['gpus'], units.GPUS)}. That is in whole nodes, with contingency, at constant MFU, "
        "and enough for the largest run and the model's memory."
    )


def build_limits_section(results: Results) -> ReportSection:
    """Return the section on the limits of `results`, with the table of alternative cluster sizes."""
    # A cluster of one or two GPUs cannot be halved twice, so sizes repeat.
    rows_by_gpu_count = {row["gpus"]: row for row in results.get_rows("size") if row["gpus"] != results["gpus"]}
    planned_row = results.get_rows("size")[len(results["size_gpus"]) // 2]
    rows = sorted(
        [*rows_by_gpu_count.values(), {**planned_row, "style": "marked"}], key=lambda row: to_float(row["gpus"])
    )
    columns = get_declared_columns(results, "size", "label", "days", last_date="Ends")
    columns += get_declared_columns(results, "size", "gpu_hours", "cost", "speed_share", "scaled_hours")
    note = (
        "At the same speed for each GPU. Large clusters scale less well, so the last two columns also take "
        f"{format_percent(results['loss_per_doubling'])} off every speed for each doubling."
    )
    if any(to_float(row["gpus"]) < to_float(results["fewest_gpus"]) for row in rows):
        note += " Too few means fewer than the largest run takes, or than the model’s memory needs."
    if results["committed"]:
        committed_gpus = format_with_unit(results["commitment_gpus"], units.GPUS, results)
        note += (
            f" The commitment stays at {committed_gpus} and keeps its term, so each cost includes what is then idle."
        )
    table = build_table("The same work on other clusters", columns, rows, note)
    paragraphs = [_build_budget_text(results), _build_deadline_text(results)]
    return ReportSection("options", "What fits" if any(paragraphs) else "Cluster size", [*paragraphs, table])
