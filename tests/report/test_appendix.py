"""Appendix content: explanatory notes, and omission of blocks that do not apply to a plan."""

from tests.report.pages import Page, render_plan_page
from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO, load_plan

RL_PHASE = {
    "method": "rl",
    "steps": 500,
    "samples_per_step": 1024,
    "gpus": 64,
    "prompt_length": 500,
    "response_length": 4000,
    "max_response_length": 8000,
}


def parse_plan_page(scenario):
    return Page(render_plan_page(load_plan(scenario)))


def test_chinchilla_section_states_matmul_parameter_count():
    # Llama 3 8B has 8.03 B, of which 128,256 × 4,096 are the input lookup.
    assert "Here it is 7.5 B." in parse_plan_page(EXAMPLE_SCENARIO).text


def test_cluster_size_notes_explain_minimum_gpus_and_fixed_commitment():
    commitment = {"gpus": 256, "per_gpu_hour": 2, "start": "2027-03-01", "end": "2027-03-31"}
    large_run = [{"kind": "evaluation", "runs": 1, "gpus": 512, "hours": 2.44}]
    default_page, page = (
        parse_plan_page(EXAMPLE_SCENARIO),
        parse_plan_page(EXAMPLE_SCENARIO | {"commitment": commitment, "overheads": large_run}),
    )
    for expected in ("The commitment stays at 256 GPUs", "Too few means", "Hours per run: 2.44"):
        assert expected in page.text and expected not in default_page.text


def test_single_line_request_omits_waterfall_chart():
    assert "How it adds up" in parse_plan_page(SIMPLE_SCENARIO).text
    assert "How it adds up" not in parse_plan_page(SIMPLE_SCENARIO | {"contingency": {"share": 0}}).text


def test_band_chart_uses_training_mfu_and_excludes_rl():
    page = parse_plan_page(
        SIMPLE_SCENARIO | {"phases": [SIMPLE_SCENARIO["phases"][0] | {"mfu": "30%"}, {"name": "RL", **RL_PHASE}]}
    )
    (alt_text,) = [text for text in page.alt_texts if text.startswith("Subtotal against MFU")]
    assert " at 24%;" in alt_text and " at 30%;" in alt_text and alt_text.endswith(" at 33%.")  # 80% to 110% of 30%


def test_mfu_bands_omit_compute_column_when_all_phases_override_mfu():
    phases_with_mfu = [phase | {"mfu": "30%"} for phase in EXAMPLE_SCENARIO["phases"]]
    assert "Phases’ compute" in parse_plan_page(EXAMPLE_SCENARIO).text
    page = parse_plan_page(EXAMPLE_SCENARIO | {"phases": phases_with_mfu})
    assert "MFU bands" in page.text and "Phases’ compute" not in page.text
