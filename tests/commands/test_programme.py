"""Export, compare, sweep and forecast on a programme: a plan with several models, methods or stages."""

import pytest
from pytest import approx

import ledger
from tests.model.oracle import ROUND_SCENARIO, TOKENS_PER_DAY, make_phase
from tests.properties.plans import generate_scenario
from tests.support import (
    EXAMPLE_SCENARIO,
    PROGRAMME_SCENARIO,
    ROOT,
    get_codes,
    load_plan,
    parse_problems,
    run_command,
    write_scenario,
)
from tests.workbook.plans import LOGGED_SCENARIO
from tests.workbook.workbook_files import assert_same_totals

pytestmark = pytest.mark.slow

LOG_PATH = ROOT / "tests/importers/logs/data/two_phase_run.csv"


@pytest.mark.parametrize("seed", [1, 3, 5, 7])
def test_export_round_trip_preserves_totals(working_directory, seed):
    plan = load_plan(generate_scenario(seed))
    result = run_command("export", plan.write_workbook("plan.xlsx"), "-o", "back.yaml")
    assert result.exit_code == 0 and not result.stderr
    assert_same_totals(ledger.load("back.yaml").totals, plan.totals)


def get_nonzero_step_labels(old, new):
    """Assert that the bridge from `old` to `new` has no residual, and return the labels of its non-zero steps."""
    steps = ledger.compare(old, new).bridge.steps
    assert sum(step.gpu_hours for step in steps) == approx(new.totals["request_hours"] - old.totals["request_hours"])
    return [step.label for step in steps if abs(step.gpu_hours) > 1e-6]


ADD_MODEL_CHANGES = {"models.2": {"name": "mid", "preset": "qwen3-32b"}}


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({"models.small.layers": 24}, ["Model"]),
        ({"phases.rl.steps": 2000}, ["Scope"]),
        ({"phases.rl.step_time": "4m"}, ["MFU"]),
        (ADD_MODEL_CHANGES | {"phases.1b.teacher": "mid", "overheads.0.model": "mid"}, ["Model", "Overheads"]),
        ({"stages.0.name": "Trials", "overheads.0.stage": "Trials", "goodput": "80%"}, ["Goodput"]),
        ({"models": None, "phases.1.include": "no", "phases.1.model": None, "phases.1.teacher": "gpt2"}
         | {"overheads.0.model": None}, ["Scope", "Overheads"]),
    ],
)  # fmt: skip
def test_compare_attributes_each_change_to_its_step(changes, steps):
    assert get_nonzero_step_labels(load_plan(PROGRAMME_SCENARIO), load_plan(PROGRAMME_SCENARIO, changes)) == steps


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_bridge_between_simple_plan_and_programme_has_no_residual(seed):
    simple_plan, programme = load_plan(EXAMPLE_SCENARIO), load_plan(generate_scenario(seed))
    assert get_nonzero_step_labels(simple_plan, programme) and get_nonzero_step_labels(programme, simple_plan)


def test_sweep_over_teacher_and_cap_matches_loaded_plans(working_directory):
    vary = {"phases.1b.teacher": ["large", "llama-3.1-405b"], "limits.gpu_hours": [250_000]}
    table = ledger.sweep(write_scenario(working_directory / "plan.yaml", PROGRAMME_SCENARIO), vary)
    for row in table.to_dict("records"):
        expected = load_plan(PROGRAMME_SCENARIO, {key: row[key] for key in vary}).totals
        assert [row["request_hours"], row["affordable_scale"]] == approx(
            [expected["request_hours"], expected["affordable_scale"]]
        )


# Stage A has 10 days of the main model and 5 of another on one cluster, and stage B 4 more of the main model.
STAGED_SCENARIO = ROUND_SCENARIO | {
    "models": [{"name": "other", "parameters": 5e9}],
    "stages": [{"name": "A"}, {"name": "B"}],
    "phases": [
        make_phase("Other", 5, stage="A", model="other"),
        make_phase("Later", 4, stage="B"),
        make_phase("Main", 10, stage="A"),
    ],
}


@pytest.mark.parametrize(
    ("actuals", "hours", "ends"),
    [
        ({"gpu_hours": 12_000}, 19 * 2400, "2027-03-19"),
        ({"gpu_hours": 24_000}, 33 * 2400, "2027-04-02"),
        ({"gpu_hours": 12_000, "date": "2027-03-21"}, 19 * 2400, "2027-03-29"),
        ({"gpu_hours": 24_000, "model": "other"}, 24 * 2400, "2027-03-24"),
    ],
    ids=["on plan", "at half the pace", "late", "of another model"],
)
def test_actuals_track_phases_of_one_model_in_execution_order(actuals, hours, ends):
    plan = load_plan(STAGED_SCENARIO | {"actuals": {"tokens_done": 5 * TOKENS_PER_DAY} | actuals}).to_dict()
    assert (plan["forecast"]["hours_at_completion"], plan["forecast"]["end_date"]) == (approx(hours), ends)
    assert "untracked_phases" in get_codes(plan, "note")


def test_unstaged_forecast_preserves_order_of_untracked_phases():
    phases = [make_phase("Main", 10), make_phase("Other", 5, model="other"), make_phase("Later", 4)]
    plan = STAGED_SCENARIO | {"stages": None, "phases": phases}
    for days in (5, 12):
        actual = load_plan(
            plan | {"actuals": {"tokens_done": days * TOKENS_PER_DAY, "gpu_hours": days * 2400}}
        ).to_dict()
        assert actual["forecast"]["end_date"] == actual["forecast"]["training_end_date"] == "2027-03-19"


def test_model_option_selects_the_logged_model(working_directory):
    logged_phases = [line | {"model": "logged"} for line in LOGGED_SCENARIO["phases"]]
    main = {"name": "Main", "tokens": "1B", "sequence_length": 2048}
    plan = LOGGED_SCENARIO | {
        "model": "gpt2",
        "models": [LOGGED_SCENARIO["model"] | {"name": "logged"}],
        "phases": [main, *logged_phases],
    }
    write_scenario(working_directory / "plan.yaml", plan)
    (problem,) = parse_problems(run_command("forecast", "plan.yaml", "--log", LOG_PATH))
    assert (problem.place, problem.code) == ("--model", "missing_value") and "gpt2, logged" in problem.message
    assert run_command("forecast", "plan.yaml", "--log", LOG_PATH, "--model", "logged").exit_code == 0
    actual, single_model = (
        ledger.forecast("plan-forecast.xlsx", LOG_PATH).results,
        ledger.forecast(load_plan(LOGGED_SCENARIO), LOG_PATH).results,
    )
    untracked_hours = actual["phase_gpu_hours"][0]
    assert actual["training_hours_at_completion"] - untracked_hours == approx(
        single_model["training_hours_at_completion"]
    )
