"""Importing monthly usage from sacct exports and invoices."""

import random
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest
from pytest import approx

import ledger
from ledger.expressions.dates import from_serial
from ledger.importers.billing.usage import read_usage
from tests.importers.logs.diagnostics import expect_problem
from tests.support import (
    SIMPLE_SCENARIO,
    get_codes,
    get_message,
    load_plan,
    parse_problems,
    run_command,
    run_json_command,
    write_scenario,
)

HEADER = "JobID|Start|End|Elapsed|AllocTRES|State\n"
JOBS = (
    "7|2026-11-03T09:00:00|2026-11-04T09:00:00|1-00:00:00|cpu=96,gres/gpu=8,node=1|TIMEOUT\n"
    "8|2026-11-04T10:00:00|2026-11-04T22:00:00|12:00:00|cpu=96,gres/gpu=8,node=1|COMPLETED\n"
)


@pytest.fixture
def write_files(tmp_path):
    def write_texts(*texts):
        paths = [tmp_path / f"{index}.txt" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return paths

    return write_texts


@pytest.fixture
def read_amounts(write_files):
    return lambda *texts: {
        f"{record.month:%Y-%m} {record.metric}": record.amount
        for record in read_usage(write_files(*texts), "USD", 4, [])
    }


def format_fixed_width(text, width=40):
    """Return the pipe-separated `text` in sacct's fixed-width format, with cells truncated to `width` characters."""
    header, *rows = (
        [cell if len(cell) <= width else cell[: width - 1] + "+" for cell in line.split("|")]
        for line in text.splitlines()
    )
    return "".join(" ".join(cell.rjust(width) for cell in row) + " \n" for row in (header, ["-" * width] * 6, *rows))


@pytest.mark.parametrize("formatter", [str, format_fixed_width, lambda text: text.replace("\n", "|\n")])
@pytest.mark.parametrize(
    ("extra_rows", "expected_hours"),
    [
        ("", 288),
        ("8.batch|2026-11-04T10:00:00|2026-11-04T22:00:00|12:00:00|gres/gpu=8|COMPLETED\n", 288),
        ("9|Unknown|Unknown|00:00:00||PENDING\n10|None|2026-11-05T00:00:00|00:00:00||CANCELLED by 5\n", 288),
        ("9|2026-11-05T00:00:00|2026-11-06T00:00:00|1-00:00:00|cpu=4,gres/gpumem=80G|COMPLETED\n", 288),
        ("9_1|2026-11-05T00:00:00|Unknown|30:00|gres/gpu:h100=4,gres/gpu=4|RUNNING\n", 290),
        ("9+0|2026-11-05T00:00:00|2026-11-06T00:00:00|01:00:00|gres/gpu:h100=4|COMPLETED\n", 292),
        ("8|2026-11-05T00:00:00|2026-11-05T01:00:00|01:00:00|gres/gpu=8|REQUEUED\n", 296),
    ],
    ids=["plain", "a step", "not started", "no GPU", "running", "suspended", "requeued"],
)
def test_sacct_gpu_hours_are_summed_in_every_output_format(read_amounts, formatter, extra_rows, expected_hours):
    assert read_amounts(formatter(HEADER + JOBS + extra_rows)) == approx({"2026-11 gpu_hours": expected_hours})


@pytest.mark.parametrize("seed", range(5))
def test_jobs_are_split_by_month_and_deduplicated_across_exports(read_amounts, seed):
    rng, start_time, expected = random.Random(seed), datetime(2026, 11, 1), Counter()
    jobs = [(rng.randrange(2000), rng.randrange(1, 1500), rng.randrange(1, 64)) for _ in range(12)]
    for start, hours, gpus in jobs:
        for hour in range(start, start + hours):
            expected[f"{start_time + timedelta(hours=hour):%Y-%m} gpu_hours"] += gpus

    def format_export(window_start, window_end):
        spans = [(max(start, window_start), min(start + hours, window_end), gpus) for start, hours, gpus in jobs]
        return "JobID|Start|End|AllocTRES\n" + "".join(
            f"{job_id}|{start_time + timedelta(hours=start)}|{start_time + timedelta(hours=end)}|gres/gpu={gpus}\n"
            for job_id, (start, end, gpus) in enumerate(spans)
            if start < end
        )

    assert read_amounts(format_export(0, 1500), format_export(1000, 4000)) == approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "month,gpu_hours,cost\n2026-11,1200,2400.5\n",
        'Invoices\n\nBilling period,GPU-hours,Amount (USD)\nNov-26,"1,200","$2,400.50"\nTotal,"1,200","$2,400.50"\n',
        "Month;GPU hours;Cost\n30.11.2026;1200;2.400,50\n;;\n",
        "date\tnode hours\tcost\n2026-11-01\t100\t3000.5\n2026-11-30T23:00:00-08:00\t200\t(600)\n",
        "month,item,gpu_hours,cost\n2026-11,Reserved,1000,2000\n2026-11,Spot,200,400.5\n2026-11,Total,1200,2400.5\n",
        "month,item,gpu_hours,cost\n2026-11,Total,1200,2400.5\n",
        "month,item,gpu_hours,cost\n2026-11,A,1000,2000\n2026-11,Subtotal,1000,2000\n2026-11,B,200,400.5\n"
        "2026-11,Sub-total,200,400.5\n2026-11,Total due,,2400.5\nSub-total,,1200,2400.5\n",
        'month,item,gpu_hours,cost\n2026-11,"Two\nlines",1200,2400.5\n2026-11,Total,1200,2400.5\n',
        "month,gpu_hours,Amount due\n2026-11,1200,2400.5\n",
        "month,hours,cost\nNovember 2026,1200,\n11/2026,,2400.5",
    ],
)
def test_invoice_formats_give_the_same_monthly_totals(read_amounts, text):
    assert read_amounts(text) == approx({"2026-11 gpu_hours": 1200, "2026-11 cost": 2400.5})


@pytest.mark.parametrize(
    ("texts", "code", "location", "values"),
    [
        ([format_fixed_width(HEADER + JOBS.replace("cpu", "billing=96,cpu"), 20)], "truncated_field", "0.txt:3", []),
        (["JobID|JobName|AllocCPUS|State\n7|a|96|COMPLETED\n"], "missing_column", "0.txt", ["AllocTRES"]),
        ([HEADER + JOBS.replace("gres/gpu=8,", "")], "missing_gpu_accounting", "0.txt", ["gres/gpu"]),
        ([HEADER + JOBS.replace("|2026-11-0", ".0|2026-11-0", 1).splitlines()[0]], "job_steps_only", "0.txt", []),
        ([JOBS], "unsupported_file", "0.txt", ["sacct"]),
        (["month,cost\n2026-11,€5\n"], "currency_mismatch", "0.txt", ["€", "USD"]),
        (["month,cost,currency\n2026-11,5,EUR\n"], "currency_mismatch", "0.txt", ["EUR", "USD"]),
        (["month,cost\n01/11/2026,5\n01/12/2026,5\n"], "ambiguous_value", "0.txt:2", ["01/11/2026"]),
        (["month,cost\n2026-11,5\n,5\n"], "missing_value", "0.txt:3", ["'month'"]),
        (["month,cost\n46296,5\n"], "invalid_month", "0.txt:2", ["46296"]),
        (["month,cost\n2026-11,soon\n"], "invalid_value", "0.txt:2", ["'soon'"]),
        (["month,cost,project\n2026-11,20,Main\n2026-11,10,Total recall\n"], "invoice_total_mismatch", "0.txt:3", []),
        (["month,cost,item\n2026-11,20,Subtotal\n2026-11,24,Total\n"], "invoice_total_mismatch", "0.txt:2", []),
        (["month,gpu_hours,cost\n2026-11,,\n"], "no_usage_values", "0.txt", []),
        (
            [HEADER + "1|2026-11-03T09:00:00|2026-11-03T09:00:00|00:00:00|gres/gpu=8|FAILED\n"],
            "no_gpu_jobs",
            "0.txt",
            [],
        ),
        (["month;cost\n2026-11;1.200\n"], "ambiguous_value", "0.txt:2", ["1.200"]),
        (
            [HEADER + JOBS, "month,gpu_hours\n2026-11,300\n"],
            "conflicting_values",
            "0.txt",
            ["288", "November 2026", "1.txt", "300"],
        ),
    ],
)
def test_invalid_usage_file_is_rejected_with_code_and_location(read_amounts, texts, code, location, values):
    with expect_problem(code, location, *values):
        read_amounts(*texts)


def test_invoice_within_tolerance_of_sacct_hours_takes_precedence(read_amounts):
    assert read_amounts(HEADER + JOBS, "month,gpu_hours\n2026-11,290\n") == {"2026-11 gpu_hours": 290}


def test_partial_month_warning_persists_in_workbook_until_month_is_replaced(write_files, tmp_path):
    workbook_path = ledger.forecast(load_plan(SIMPLE_SCENARIO), usage=write_files(HEADER + JOBS)).write_workbook(
        tmp_path / "saved.xlsx"
    )
    assert "4 Nov 2026" in get_message(ledger.load(workbook_path), "partial_actual_month")
    assert "partial_actual_month" in get_codes(ledger.load(workbook_path), "warning")
    assert "partial_actual_month" not in get_codes(
        ledger.forecast(workbook_path, usage=write_files("month,gpu_hours\n2026-11,900\n"))
    )


@pytest.mark.parametrize(
    ("month", "expected_codes"),
    [
        ({"gpu_hours": 80_000, "cost": 160_000}, []),
        ({"gpu_hours": 85_000}, ["actuals_over_requested_hours"]),
        ({"gpu_hours": 95_000}, ["actuals_over_requested_hours", "actuals_over_cap"]),
        ({"cost": 170_000}, ["actuals_over_requested_cost"]),
        ({"cost": 190_000}, ["actuals_over_requested_cost", "actuals_over_budget"]),
    ],
)
def test_monthly_actuals_over_request_or_limits_warn(month, expected_codes):
    # The whole request, 82,654 GPU-hours and 165,308 dollars, falls in March.
    overrides = {"start": "2027-03-01", "price": 2, "limits": {"budget": 180_000, "gpu_hours": 90_000}}
    progress = {"tokens_done": "1T", "gpu_hours": 30_000}
    plan = load_plan(SIMPLE_SCENARIO | overrides | {"actuals": progress | {"months": [month | {"month": "2027-03"}]}})
    assert [code for code in get_codes(plan, "warning") if "over_" in code] == expected_codes
    assert ("The request suffices" in plan.results["forecast_sentence"]) is (not expected_codes)


def get_monthly_actuals(plan):
    """Return the month, GPU-hours and cost of each row of monthly actuals in `plan`."""
    rows = zip(*(plan.inputs[f"invoice_{name}"] for name in ("month", "gpu_hours", "cost")), strict=True)
    return [(f"{from_serial(month):%Y-%m}", hours, cost) for month, hours, cost in rows if month]


def test_usage_import_replaces_only_its_metrics_and_is_idempotent(write_files):
    months = [{"month": "2026-10", "gpu_hours": 5}, {"month": "2026-11", "gpu_hours": 100, "cost": 900}]
    plan = load_plan(SIMPLE_SCENARIO | {"start": "2026-10-01", "price": 2, "actuals": {"months": months}})
    updated_plan = ledger.forecast(plan, usage=write_files(HEADER + JOBS))
    assert get_monthly_actuals(updated_plan) == [("2026-10", 5, None), ("2026-11", 288, 900)]
    assert get_monthly_actuals(ledger.forecast(updated_plan, usage=write_files(HEADER + JOBS))) == get_monthly_actuals(
        updated_plan
    )
    assert {"monthly_actual_replaced", "partial_actual_month"} <= {*get_codes(updated_plan, "warning")}
    assert re.search(r"\b100\b.*\b288\b", get_message(updated_plan, "monthly_actual_replaced"))
    assert "4 Nov 2026" in get_message(updated_plan, "partial_actual_month")


def test_spillover_job_does_not_replace_previous_month(write_files):
    november = ledger.forecast(load_plan(SIMPLE_SCENARIO), usage=write_files(HEADER + JOBS))
    spillover_job = "9|2026-11-30T23:00:00|2026-12-01T02:00:00|03:00:00|gres/gpu=8|COMPLETED\n"
    december = ledger.forecast(november, usage=write_files(HEADER + spillover_job))
    assert get_monthly_actuals(december) == [("2026-11", 288, None), ("2026-12", 16, None)]


def test_usage_and_logs_accept_multiple_files_and_preserve_each_other(write_files, tmp_path):
    sacct_path, invoice_path, early_log, late_log = write_files(
        HEADER + JOBS, "month,cost\n2026-11,700\n", "time,tokens\n1,1e5\n2,2e5\n", "time,tokens\n3,3e5\n4,4e5\n"
    )
    scenario = write_scenario(tmp_path / "plan.yaml", SIMPLE_SCENARIO | {"price": 2})
    results = run_json_command(
        "forecast", scenario, "--usage", sacct_path, invoice_path, "--log", early_log, late_log, "-o", tmp_path
    )
    assert "2026-11-01" in get_message(results, "start_date_assumed")
    for options in ({"logs": [early_log, late_log]}, {"usage": invoice_path}):
        plan = ledger.forecast(tmp_path / "plan-forecast.xlsx", **options)
        assert {*get_monthly_actuals(plan)} == {("2026-11", 288, None), ("2026-11", None, 700)}
        assert plan.inputs["tokens_done"] == 4e5
    (problem,) = parse_problems(run_command("forecast", scenario))
    assert (problem.place, problem.code) == ("--log", "missing_value") and "--usage" in problem.message
    (problem,) = parse_problems(run_command("forecast", scenario, "--usage", sacct_path, "--date", "2026-11-05"))
    assert (problem.place, problem.code) == ("--date", "unused_input")
