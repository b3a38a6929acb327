"""Format-independent run events: rollbacks, ranks, phases, sampling and file corruption."""

from contextlib import suppress
from itertools import accumulate
from math import isfinite
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from ledger.errors import InputError
from tests.importers.logs.diagnostics import expect_problem, get_note_codes, get_note_message

TWO_PHASES = (("Short", 80_000, 1000, 4), ("Long", 1e9, 4000, 8))
QUICK_SETTINGS = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def format_csv(rows, header="timestamp,tokens"):
    """Return `rows` as CSV under `header`. The first value of each row is seconds since a fixed Unix time."""
    return header + "\n" + "".join(",".join(map(str, (1.8e9 + time, *values))) + "\n" for time, *values in rows)


def make_steady_rows(steps):
    """Return (seconds, tokens) for each of `steps`, at 8,000 tokens in 2 s: 1,000 tokens/s/GPU on 4 GPUs."""
    return [(2 * step, 8000 * step) for step in steps]


LAUNCH_STRATEGY = st.lists(
    st.fixed_dictionaries(
        {
            "steps": st.integers(12, 30),
            "pause": st.sampled_from([0, 7, 300]),
            "rolled_back": st.sampled_from([0, 2, 9]),
            "downtime": st.sampled_from([30, 5000]),
        }
    ),
    min_size=1,
    max_size=4,
)


@QUICK_SETTINGS
@given(launches=LAUNCH_STRATEGY, rank_count=st.integers(1, 3), data=st.data())
def test_simulated_run_is_measured_regardless_of_file_order(measure, launches, rank_count, data):
    files, now, step = [], 0.5, 0
    expected_lost_seconds = dict.fromkeys(["warm_up", "pauses", "redone", "restarts"], 0)
    for launch in launches:
        if files:
            step, now = step - launch["rolled_back"], now + launch["downtime"]
            expected_lost_seconds["redone"] += 2 * launch["rolled_back"]
            expected_lost_seconds["restarts"] += launch["downtime"]
        rows = []
        for step_index in range(launch["steps"]):
            step, now = step + 1, now + 2 + launch["pause"] * (step_index == 5)
            rows += [(now + rank / 1000, step, 2) for rank in range(rank_count)]
        expected_lost_seconds["pauses"] += launch["pause"]
        files.append(format_csv(rows, "timestamp,step,step_time"))
    run = measure(*data.draw(st.permutations(files)), tokens_per_step=8000)
    assert (run.tokens_before, run.tokens_done, run.speeds) == (0, 8000 * step, {0: 1000})
    assert run.hours * 3600 == approx(now - 0.5)
    assert {name: hours * 3600 for name, hours in run.lost_hours.items()} == approx(expected_lost_seconds, abs=1e-3)


@QUICK_SETTINGS
@given(st.sets(st.integers(1, 5000), min_size=2, max_size=40))
def test_speed_is_invariant_under_row_sampling(measure, steps):
    run = measure(format_csv(make_steady_rows(sorted(steps))))
    assert (run.speeds[0], run.tokens_done) == approx((1000, 8000 * max(steps)))


@pytest.mark.parametrize("step_seconds", [0.3, 0.9, 1.4, 7.5])
def test_timestamps_rounded_to_seconds_do_not_bias_speed(measure, step_seconds):
    run = measure(format_csv((int(step * step_seconds) + 60 * (step // 400), 8000 * step) for step in range(1, 1000)))
    assert run.speeds[0] == approx(2000 / step_seconds, rel=0.01)


@pytest.mark.parametrize("clock_resolution", [60, 3600, 86400])
def test_clock_resolution_coarser_than_row_interval_preserves_speed(measure, clock_resolution):
    run = measure(
        format_csv((row // 10 * clock_resolution + 57_600, 400 * clock_resolution * row) for row in range(1, 502))
    )
    assert run.speeds[0] == approx(1000, rel=0.01)


def test_speed_and_gpu_hours_use_gpu_count_of_each_phase(measure):
    run = measure(format_csv(make_steady_rows(range(21))), phases=TWO_PHASES)
    assert run.speeds == {0: 1000, 1: 500}
    assert run.gpu_hours * 3600 == approx(20 * 4 + 20 * 8)


def test_phase_without_complete_interval_is_skipped(measure):
    run = measure(format_csv(make_steady_rows([3, 6, 9, 12])), phases=TWO_PHASES)
    assert (run.speeds, run.tokens_done) == ({0: 1000}, 72_000)
    assert "96,000" in get_note_message(run, "partial_phase_skipped")


def test_downtime_before_phase_is_excluded_from_its_speed(measure):
    assert measure(format_csv(make_steady_rows(range(11))), format_csv([(5000, 88_000)]), phases=TWO_PHASES).speeds == {
        0: 1000
    }


def test_later_phase_counting_from_zero_requires_token_offset(measure):
    text = format_csv([(*row, 4000) for row in make_steady_rows(range(6))], "timestamp,tokens,seq_len")
    with expect_problem("sequence_length_mismatch", "0.log", "4,000", "--token-offset"):
        measure(text, phases=TWO_PHASES)
    run = measure(text, phases=TWO_PHASES, token_offset=80_000)
    assert (run.tokens_before, run.tokens_done, run.speeds) == (80_000, 120_000, {1: 500})


def test_per_launch_token_counts_are_accumulated(measure):
    rows = [(2 * step, step, 8000 * ((step - 1) % 10 + 1)) for step in range(1, 31)]
    assert measure(format_csv(rows, "timestamp,step,tokens")).tokens_done == 240_000


def test_restart_from_first_step_is_a_rollback(measure):
    rows = make_steady_rows(range(21)) + [(100 + time, tokens) for time, tokens in make_steady_rows(range(1, 6))]
    run = measure(format_csv(rows))
    assert (run.tokens_done, run.lost_hours["redone"] * 3600) == approx((40_000, 40))


def test_line_truncated_by_crash_is_not_a_rollback(measure):
    run = measure(format_csv([*make_steady_rows(range(11)), (22, 88), *make_steady_rows(range(12, 20))]))
    assert run.lost_hours["redone"] == 0


def format_segmented_log(*segments):
    """Return a CSV log of consecutive `segments`, each a step count and the seconds per step."""
    seconds = accumulate(
        (step_seconds for step_count, step_seconds in segments for _ in range(step_count)), initial=0.5
    )
    return format_csv((time, 8000 * step) for step, time in enumerate(seconds))


@QUICK_SETTINGS
@given(
    first_step_count=st.integers(40, 200),
    second_step_count=st.integers(30, 200),
    seconds=st.sampled_from([1.25, 2.5, 4]),
)
def test_lasting_speed_change_is_forecast_and_not_counted_as_lost_time(
    measure, first_step_count, second_step_count, seconds
):
    run = measure(format_segmented_log((first_step_count, 2), (second_step_count, seconds)))
    assert run.speeds[0] == approx(2000 / seconds)
    assert run.completed_speeds[0] == approx(
        2000 * (first_step_count + second_step_count) / (2 * first_step_count + seconds * second_step_count)
    )
    assert sum(run.lost_hours.values()) == approx(0) and "throughput_changed" in get_note_codes(run)


@pytest.mark.parametrize("last_segment", [(5, 4), (40, 2.08)], ids=["brief", "slight"])
def test_brief_or_small_speed_change_preserves_median(measure, last_segment):
    run = measure(format_segmented_log((100, 2), last_segment))
    assert (run.speeds, run.completed_speeds) == ({0: 1000}, {})


def test_completed_phase_uses_average_speed(measure):
    run = measure(
        format_segmented_log((60, 2), (40, 4), (30, 2)), phases=(("First", 800_000, 1000, 4), ("Next", 1e9, 1000, 4))
    )
    assert (run.speeds, run.completed_speeds) == (approx({0: 200_000 / 280, 1: 1000}), {})


def test_interleaved_runs_are_rejected(measure):
    with expect_problem("interleaved_runs", "", "tokens"):
        measure(
            format_csv(make_steady_rows(range(30))),
            format_csv((time + 1, tokens + 1e6) for time, tokens in make_steady_rows(range(30))),
        )


def test_mixed_calendar_and_elapsed_clocks_are_rejected(measure):
    with pytest.raises(InputError) as error:
        measure(format_csv(make_steady_rows(range(5))), "runtime,tokens\n2,48000\n4,56000\n")
    calendar, elapsed = error.value.problems
    assert (calendar.code, elapsed.code) == ("incompatible_logs", "incompatible_logs")
    assert calendar.place.endswith("0.log") and "calendar" in calendar.message
    assert elapsed.place.endswith("1.log") and "elapsed" in elapsed.message


def test_log_without_net_progress_is_rejected(measure):
    with expect_problem("no_net_progress", "0.log", "400,000", "328,000"):
        measure(format_csv([*make_steady_rows([50, 51, 52]), (200, 320_000), (202, 328_000)]))


def assert_run_invariants(run):
    assert isfinite(run.hours) and run.hours > 0 and run.tokens_done > run.tokens_before >= 0
    assert all(isfinite(speed) and speed > 0 for speed in run.speeds.values())
    assert min(run.lost_hours.values()) >= 0 and sum(run.lost_hours.values()) <= run.hours * 1.001


@settings(QUICK_SETTINGS, max_examples=150)
@given(
    header=st.sampled_from(["time,step,tokens", "runtime,tokens,tps", "step,step_time,samples_seen", "tokens,tps,x"]),
    rows=st.lists(st.tuples(*[st.sampled_from(["", 0, 1, 2, 3, 60, 80_000, 90_000, 1.8e9])] * 3), max_size=8),
)
@pytest.mark.filterwarnings("error")
def test_arbitrary_numbers_give_valid_run_or_input_error(measure, header, rows):
    text = header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    with suppress(InputError):
        assert_run_invariants(measure(text, phases=TWO_PHASES, speed_per="cluster"))


@QUICK_SETTINGS
@given(
    name=st.sampled_from(["two_phase_run.csv", "trainer_state.json"]),
    start=st.integers(0, 900),
    length=st.integers(0, 80),
    replacement=st.text('0159.,;:-"\n\0 e', max_size=4),
)
def test_corrupted_file_gives_valid_run_or_input_error(measure, name, start, length, replacement):
    text = (Path(__file__).parent / "data" / name).read_text()[:9000]
    with suppress(InputError):
        assert_run_invariants(measure(text[:start] + replacement + text[start + length :]))
