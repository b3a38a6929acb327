"""Hypothesis strategies for scenarios in the restricted form that `oracle` accepts."""

import calendar
from datetime import date, timedelta

from hypothesis import strategies as st

from tests.model.oracle import ROUND_SCENARIO, make_phase

# Leap days, month ends and year ends, and arbitrary dates.
START_DATES = st.sampled_from(
    [date(2028, 2, 29), date(2028, 1, 31), date(2027, 12, 31), date(2027, 11, 17)]
) | st.dates(date(2026, 1, 1), date(2032, 12, 31))


def generate_fractions(min_percent, max_percent):
    """Return a strategy for whole percentages from `min_percent` to `max_percent` inclusive, as fractions."""
    return st.integers(min_percent, max_percent).map(lambda percent: percent / 100)


def generate_ranges(low_bounds, base_bounds, high_bounds):
    """Return a strategy for low/base/high ranges. Each parameter is a (minimum, maximum) pair in percent."""
    return st.fixed_dictionaries(
        {
            "low": generate_fractions(*low_bounds),
            "base": generate_fractions(*base_bounds),
            "high": generate_fractions(*high_bounds),
        }
    )


MFU_RANGES = generate_ranges((20, 29), (30, 40), (41, 50))
GOODPUT_RANGES = generate_ranges((60, 74), (75, 88), (89, 95))
_PHASE_OPTIONS = st.fixed_dictionaries(
    {}, optional={"gpus": st.integers(40, 250), "mfu": generate_fractions(20, 45) | MFU_RANGES}
)
_OVERHEAD_SIZES = st.one_of(
    st.fixed_dictionaries({"share": generate_fractions(1, 60)}),
    st.fixed_dictionaries({"runs": st.integers(1, 12), "gpus": st.integers(1, 32), "hours": st.integers(1, 400)}),
    st.fixed_dictionaries({"runs": st.integers(1, 30), "tokens": st.just(1e11), "parameters": st.just(1e9)}),
    st.fixed_dictionaries(
        {"runs": st.integers(1, 5), "tokens": st.just(1e11), "sequence_length": st.sampled_from([2048, 4096])}
    ),
)
_OVERHEAD_OPTIONS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["ablation", "evaluation", "other"])},
    optional={"when": st.sampled_from(["before", "after"]), "include": st.sampled_from([True, True, False])},
)


@st.composite
def generate_scenarios(draw, phase_days=(3, 90), has_commitment=None):
    """Draw a scenario. `phase_days` bounds each phase's duration; if `has_commitment` is None, it is drawn too."""
    start = draw(START_DATES)
    durations = draw(st.lists(st.integers(*phase_days), min_size=1, max_size=3))
    phases = [make_phase(f"Phase {index}", days, **draw(_PHASE_OPTIONS)) for index, days in enumerate(durations)]
    if draw(st.booleans()):
        phases.insert(draw(st.integers(0, len(phases))), make_phase("Dropped", 50, include=False))

    def draw_date(min_offset_days=-60):
        return start + timedelta(draw(st.integers(min_offset_days, sum(durations) + 60)))

    scenario = ROUND_SCENARIO | {
        "mfu": draw(MFU_RANGES | generate_fractions(25, 45)),
        "goodput": draw(GOODPUT_RANGES | generate_fractions(70, 95)),
        "phases": phases,
        "overheads": [
            {"name": f"Line {index}"} | draw(_OVERHEAD_SIZES) | draw(_OVERHEAD_OPTIONS)
            for index in range(draw(st.integers(0, 4)))
        ],
        "contingency": draw(
            st.fixed_dictionaries({"confidence": generate_fractions(50, 95)})
            | st.fixed_dictionaries({"share": generate_fractions(0, 40)})
        ),
        "start": start.isoformat(),
        "fiscal_year_start": calendar.month_name[draw(st.sampled_from([10, 4, 2, 1, 7, 12]))],
        "costs": [
            {"name": f"Cost {index}", "amount": draw(st.integers(1000, 90_000))}
            | ({"month": f"{draw_date():%Y-%m}"} if draw(st.booleans()) else {})
            for index in range(draw(st.integers(0, 2)))
        ],
    }
    if has_commitment or (has_commitment is None and draw(st.booleans())):
        term_start, term_end = sorted([draw_date(), draw_date()])
        commitment = {"gpus": draw(st.integers(10, 200)), "per_gpu_hour": draw(generate_fractions(100, 280))}
        scenario["commitment"] = commitment | {"start": term_start.isoformat(), "end": term_end.isoformat()}
    return scenario
