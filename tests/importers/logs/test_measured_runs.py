"""Logs of two real runs on one H100, compared with the values calculated when they were recorded."""

from datetime import datetime
from pathlib import Path

import pytest
from pytest import approx

from ledger.importers.logs.measurement import measure_run
from ledger.importers.logs.records import LogOptions, PlannedPhase
from tests.importers.logs.diagnostics import expect_problem, get_note_message

DATA_DIRECTORY = Path(__file__).parent / "data"


def measure_two_phase_run(first_phase_tokens, on_progress=None):
    phases = [PlannedPhase("Short", first_phase_tokens, 2048, 1), PlannedPhase("Long", 1e7, 32768, 1)]
    return measure_run([DATA_DIRECTORY / "two_phase_run.csv"], phases, LogOptions(), on_progress)


def test_two_phase_run_matches_recorded_speeds_and_lost_time():
    run = measure_two_phase_run(200 * 65536)
    assert (run.tokens_before, run.tokens_done) == (0, 17_039_360)
    assert run.speeds == approx({0: 123_400, 1: 62_400}, rel=1e-3)
    assert run.end_time == datetime(2027, 1, 2, 9, 10, 30, 61000)
    ideal_hours = 65536 * (200 / run.speeds[0] + 60 / run.speeds[1]) / 3600
    assert ideal_hours / run.hours == approx(0.66, abs=0.005)
    # Six checkpoints of 60.3 s with their steps, 30 steps of 0.53 s redone, and 14.06 s from step 150 to step 121.
    seconds = {name: hours * 3600 for name, hours in run.lost_hours.items()}
    assert seconds == approx({"warm_up": 0, "pauses": 56.6, "redone": 15.9, "restarts": 13.5}, abs=0.2)


def test_samples_span_the_whole_run():
    run = measure_two_phase_run(200 * 65536)
    assert 40 < len(run.samples) <= 60
    assert run.samples[0] == (0, 0, None, 0)
    assert run.samples[-1] == approx((run.hours, 17_039_360, 62_400, 1), rel=0.01)


def test_small_phase_boundary_error_is_noted_and_preserves_speeds():
    run = measure_two_phase_run(13e6)
    assert run.speeds == approx({0: 123_400, 1: 62_400}, rel=1e-3)
    message = get_note_message(run, "sequence_length_excluded")
    assert "2,048" in message and "Long" in message and "32,768" in message


@pytest.mark.parametrize("first_phase_tokens", [5e6, 1e9])
def test_large_phase_boundary_error_is_rejected_with_logged_boundary(first_phase_tokens):
    with expect_problem("sequence_length_mismatch", "two_phase_run.csv", "13,107,200"):
        measure_two_phase_run(first_phase_tokens)


def test_progress_byte_counts_sum_to_file_size():
    byte_counts = []
    measure_two_phase_run(200 * 65536, byte_counts.append)
    assert sum(byte_counts) == (DATA_DIRECTORY / "two_phase_run.csv").stat().st_size


def test_trainer_state_gives_steady_state_speed_instead_of_running_mean():
    run = measure_run([DATA_DIRECTORY / "trainer_state.json"], [PlannedPhase("Main", 1e9, 4096, 1)], LogOptions())
    assert run.speeds[0] == approx(70_300, rel=1e-3)
    assert (run.end_time, run.tokens_before, run.tokens_done) == (None, 0, 120 * 4 * 4096)
    assert run.hours * 3600 == approx(34.6134)
