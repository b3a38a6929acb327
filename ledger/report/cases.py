"""Report sections that compare the plan with its cases and with its baseline."""

from ledger.evaluation.results import Results
from ledger.expressions import units
from ledger.expressions.number_formatting import format_percent
from ledger.model.summary.cost_breakdown import TOTAL_LABELS
from ledger.report.blocks import ReportSection, Text
from ledger.report.tables import Column, Record, build_table, format_annotations
from ledger.report.values import format_with_unit


def _describe_case_parameters(results: Results, case: Record) -> list[str]:
    """Return the footnotes for `case`: the parameters that it overrides, then its note and source."""
    factors = [f"{name} at {format_percent(case[name])}" for name in ("tokens", "speed", "goodput") if case[name]]
    unit_by_parameter = {"accelerator": units.TEXT, "gpus": units.GPUS, "price": units.PRICE}
    values = [format_with_unit(case[name], unit, results) for name, unit in unit_by_parameter.items() if case[name]]
    start = [f"from {format_with_unit(case['start'], units.DATE, results)}"] if case["start"] else []
    commitment = ["no commitment"] * bool(results["committed"] and str(case["commitment"]).lower() == "no")
    return [", ".join([*factors, *values, *start, *commitment]), *format_annotations(case["note"], case["source"])]


def build_cases_section(results: Results) -> ReportSection | None:
    """Return the section that compares each case with the plan, or None if there are no cases."""
    if not results["has_cases"]:
        return None
    plan_row, *case_rows = results.get_rows("side")
    rows = [
        {**row, "small": _describe_case_parameters(results, case)}
        for row, case in zip(case_rows, results.get_rows("case"), strict=True)
    ]
    columns = [
        Column("label", "Case"),
        Column("amount", results["hours_unit"], units.GPU_HOURS),
        Column("cost", f"Bill ({results['currency']})" if results["priced"] else "Bill", units.MONEY),
        Column("cost_change" if results["priced"] else "hours_change", "Against the plan", units.DIFFERENCE),
        Column("headroom", "Headroom", units.DIFFERENCE),
        Column("cap_headroom", "Under the cap", units.DIFFERENCE),
        Column("end_date", "Ends", units.DATE) if results["dated"] else Column("days", "Days", units.DAYS),
        Column("break_even", "Break-even speed", units.PERCENT),
    ]
    note = "On another accelerator, 100% speed keeps the MFU. At its break-even speed, a case costs what the plan does."
    plan_row = {**plan_row, "cost_change": None, "hours_change": None, "style": "marked"}
    table = build_table("Side by side", columns, [plan_row, *rows], note * any(row["break_even"] for row in rows))
    return ReportSection("cases", "Cases", [table])


def has_baseline_variance(results: Results) -> bool:
    """Return whether `results` has a baseline that is named, or that differs in end date, hours or cost."""
    return bool(
        results["has_baseline"]
        and (
            results["baseline_name"]
            or results["days_later"]
            or any(results["moved_hours_change"] + results["moved_cost_change"])
        )
    )


def build_baseline_section(results: Results) -> ReportSection | None:
    """Return the section on variance to the baseline, or None if the plan is unchanged since it was built."""
    if not has_baseline_variance(results):
        return None
    rows = [
        {**row, "style": "total" if row["label"] in TOTAL_LABELS else ""}
        for row in results.get_rows("moved")
        if any(row[f"{metric}_{suffix}"] for metric in ("hours", "cost") for suffix in ("then", "now"))
    ]
    columns = [Column("label", "Line")]
    for metric, unit in (("hours", results["hours_unit"]), ("cost", results["currency"])):
        columns += [
            Column(f"{metric}_then", f"Baseline ({unit})", units.GPU_HOURS),
            Column(f"{metric}_now", "Now", units.GPU_HOURS),
            Column(f"{metric}_change", "Change", units.DIFFERENCE),
        ]
    summary = f"The baseline is {results['baseline_label']}. The plan now {results['ends_words']}."
    return ReportSection(
        "baseline", "What has changed", [Text(summary), build_table("Against the baseline", columns, rows)]
    )
