"""A generator of random scenarios that mix features. All six property suites use it, so add new features here."""

import random
from copy import deepcopy
from datetime import date, timedelta

from tests.support import load_plan

_DENSE_SHAPE = {"layers": 32, "width": 4096, "heads": 32, "kv_heads": 8, "ffn_width": 14336, "vocab": 128256}
_EXPERTS = {"count": 32, "active": 4, "width": 2048, "shared_width": 2048}
_HEADS = {"heads": 32, "key_dim": 128}
_PARTS = [
    {"name": "Delta", "kind": "recurrent", "count": 18, "rule": "kda", "kv_heads": 16, "conv": 4, "rank": 128} | _HEADS,
    {"kind": "attention", "count": 6, "kv_heads": 8, "gate": "yes", "kv": "one", "mtp_count": 1} | _HEADS,
    {"kind": "attention", "count": 8, "value_dim": 96, "q_rank": 1024, "kv_rank": 512, "rope_dim": 64}
    | {"window": 2048, "window_kind": "chunked"}
    | _HEADS,
    {"kind": "scores", "count": 8, "value_dim": 1, "stride": 4} | _HEADS,
    {"kind": "mlp", "count": 32, "width": 4096, "experts": 32, "active": 6, "latent_width": 2048},
    {"kind": "matrix", "count": 32, "rows": 1024, "columns": 512},
]
# Selected round-robin by seed, so that a few seeds cover all of them.
MODEL_SHAPES = [
    "llama-3.1-8b",
    _DENSE_SHAPE
    | {"name": "Ours", "gated_mlp": "no", "tied_embeddings": "yes", "learned_positions": 65536, "mtp_layers": 1},
    _DENSE_SHAPE | {"experts": _EXPERTS, "local_attention": {"kind": "chunked", "window": 2048, "layers": 20}},
    _DENSE_SHAPE
    | {
        "head_dim": 192,
        "experts": _EXPERTS | {"layers": 30},
        "latent_attention": {"kv_rank": 512, "q_rank": 1024, "rope_dim": 64, "value_dim": 128},
    },
    {"parameters": 3e10, "active_parameters": 8e9, "layers": 32, "width": 4096, "tied_embeddings": "yes"},
    "gemma-3-27b",
    {"layers": 32, "width": 4096, "vocab": 128256, "mtp_layers": 1, "parts": _PARTS},
]
SEQUENCE_LENGTHS = (4096, 8192, 32768)
_SETTINGS = {
    **{
        "chinchilla_ratio": 25,
        "default_confidence": 0.9,
        "default_contingency": 0.2,
        "band_step": 0.03,
        "what_if": 0.2,
    },
    **{
        "default_achieved_low": 0.75,
        "default_achieved_high": 1.1,
        "loss_per_doubling": 0.06,
        "bytes_per_parameter": 18,
    },
    **{"plausible_mfu": 0.55, "plausible_goodput": 0.93, "trusted_log_hours": 12},
}


class _ScenarioRandom(random.Random):
    """A random number generator with methods that sample fragments of a scenario."""

    def sample_optional(self, probability, **entries):
        """Return `entries` with the given `probability`, and otherwise an empty dictionary."""
        return entries if self.random() < probability else {}

    def sample_range(self, low, high, digits=3):
        """Return a low/base/high range of values between `low` and `high`, rounded to `digits` decimals."""
        values = sorted(round(self.uniform(low, high), digits) for _ in range(3))
        return dict(zip(("low", "base", "high"), values, strict=True))

    def sample_range_or_value(self, low, high, digits=3):
        """Return `sample_range(low, high, digits)` with probability 0.7, and otherwise only its base value."""
        value_range = self.sample_range(low, high, digits)
        return value_range if self.random() < 0.7 else value_range["base"]


def _generate_phase(rng, index):
    """Return a random phase. `index` is 0-based, and phase 0 is never excluded."""
    line = {
        "name": f"Phase {index}",
        "tokens": rng.randint(1, 30) * 10**11,
        "sequence_length": rng.choice(SEQUENCE_LENGTHS),
    }
    measurement_context = {"measured_on": {"model": "llama-2-7b", "accelerator": "a100"}}
    speed = rng.choice(
        [
            *({}, {}, {"mfu": round(rng.uniform(0.2, 0.4), 2)}, {"mfu": rng.sample_range(0.2, 0.4)}),
            {"tokens_per_gpu_second": rng.sample_range_or_value(600, 1200, 0)}
            | rng.sample_optional(0.3, **measurement_context),
        ]
    )
    return (
        line
        | speed
        | rng.sample_optional(0.3 * ("mfu" in speed), precision="fp16")
        | rng.sample_optional(0.3, gpus=rng.choice([64, 200, 384]))
        | rng.sample_optional(0.3, goodput=round(rng.uniform(0.6, 0.9), 2))
        | rng.sample_optional(0.25, document_length=rng.choice([2048, 16384]))
        | rng.sample_optional(0.2 * bool(index), include=rng.choice(["no", "yes"]))
    )


def _generate_overhead(rng, index):
    runs, tokens = rng.randint(1, 12), rng.randint(1, 20) * 10**10
    workload = rng.choice(
        [
            {"share": rng.randint(1, 50) / 100},
            {"runs": runs, "gpus": rng.choice([8, 100, 300]), "hours": rng.randint(2, 200)},
            {"runs": runs, "tokens": tokens, "parameters": 2e9} | rng.sample_optional(0.4, sequence_length=8192),
            {"runs": runs, "tokens": tokens, "sequence_length": rng.choice(SEQUENCE_LENGTHS)},
        ]
    )
    line = {"name": f"Line {index}", "kind": rng.choice(["ablation", "evaluation", "other"])}
    return (
        line
        | workload
        | rng.sample_optional(0.3, when=rng.choice(["before", "after"]))
        | rng.sample_optional(0.15, include="no")
    )


def _generate_pricing_and_dates(rng):
    start = date(2027, 1, 1) + timedelta(rng.randint(0, 700))

    def sample_date(min_offset_days, max_offset_days):
        return str(start + timedelta(rng.randint(min_offset_days, max_offset_days)))

    commitment = {
        "gpus": rng.choice([200, 512]),
        "per_gpu_hour": 2.1,
        "start": sample_date(-20, 30),
        "end": sample_date(31, 150),
    }
    costs = [{"name": "Storage", "amount": 40_000}, {"name": "Data", "amount": 90_000, "month": sample_date(0, 60)[:7]}]
    limits = {"budget": rng.choice([2e6, 6e6, 2e7]), "deadline": sample_date(30, 500)} | rng.sample_optional(
        0.4, phase="Phase 0"
    )
    return (
        {"start": str(start), "price": {"per_gpu_hour": 3.2, "currency": rng.choice(["USD", "EUR"])}}
        | rng.sample_optional(0.6, commitment=commitment)
        | rng.sample_optional(0.5, costs=costs)
        | rng.sample_optional(0.7, limits=limits)
    )


def _generate_actuals(rng):
    log = {
        **{"log_hours": 200, "log_shows_pauses": "no", "tokens_before_log": 3e10, "gpu_hours_before_log": 4000},
        "log_options": "tokens-per-step=4M",
        "speeds": [{"phase": "Phase 0", "tokens_per_gpu_second": 700, "tokens_per_gpu_second_so_far": 750}],
        "progress": [{"hours": 100, "tokens_done": 4e10, "tokens_per_gpu_second": 650, "phase": 1}],
    }
    lost_hours = {"lost_hours": {"warm_up": 1, "pauses": 4, "redone": 2, "restarts": 6}}
    return (
        {"date": "2029-02-01", "tokens_done": 8e10, "gpu_hours": 40_000} | lost_hours | rng.sample_optional(0.7, **log)
    )


def _generate_single_model_scenario(rng, model):
    custom_device = {"accelerator": "Own chip", "peak_tflops": 900, "gpus_per_node": 4, "memory_gb": 96}
    scenario = {
        "model": model,
        "hardware": rng.choice([{"accelerator": "h100-sxm"}] * 3 + [custom_device]) | {"gpus": rng.choice([512, 1000])},
        "attention": rng.choice(["full", "causal"]),
        "mfu": rng.sample_range_or_value(0.22, 0.45),
        "goodput": rng.sample_range_or_value(0.6, 0.92),
        "phases": [_generate_phase(rng, index) for index in range(rng.randint(1, 4))],
        "overheads": [_generate_overhead(rng, index) for index in range(rng.randint(0, 4))],
    }
    speeds = [(4096, 1300), (32768, 900)][: rng.randint(1, 2)]
    benchmarks = [{"sequence_length": length, "tokens_per_gpu_second": speed} for length, speed in speeds]
    contingency = rng.choice([{"confidence": rng.randint(50, 95) / 100}] * 2 + [{"share": rng.randint(0, 30) / 100}])
    if rng.random() < 0.3 and not any("precision" in line for line in scenario["phases"]):
        scenario["hardware"] |= {"precision": "fp16"}
    return (
        scenario
        | rng.sample_optional(0.35, benchmarks=benchmarks)
        | rng.sample_optional(0.3, speed_achieved=rng.sample_range(0.7, 1.0))
        | rng.sample_optional(0.3, goodput_achieved=rng.sample_range(0.75, 1.0))
        | rng.sample_optional(0.75, contingency=contingency)
        | (
            _generate_pricing_and_dates(rng)
            if rng.random() < 0.75
            else rng.sample_optional(0.5, price={"currency": "CHF"})
        )
        | rng.sample_optional(0.3, fiscal_year_start="April", recompute="full", purpose="A test.", author="A team")
        | rng.sample_optional(0.25, allocation={"unit": "node-hours", "gpu_hours_per_unit": 4})
        | rng.sample_optional(0.25, settings=_SETTINGS)
        | rng.sample_optional(0.25, actuals=_generate_actuals(rng))
    )


def _assign_method(rng, line, teachers):
    """Return `line` with a random method and the keys that it requires. `teachers` are model names for distillation."""
    method = rng.choice(["sft", "lora", "dpo", "distill", "distill", "generate", "rl", "rl"])
    line_without_speed = {
        key: value for key, value in line.items() if key not in ("mfu", "tokens_per_gpu_second", "precision")
    }
    if method == "generate":
        return line_without_speed | {"method": method, "tokens_per_gpu_second": rng.sample_range_or_value(900, 1500, 0)}
    if method != "rl":
        return line | {"method": method} | ({"teacher": rng.choice(teachers)} if method == "distill" else {})
    rollouts = {"steps": rng.randint(10, 90) * 100, "samples_per_step": 1024, "prompt_length": 400, "gpus": 128}
    lengths = {"response_length": rng.choice([2000, 6000]), "max_response_length": 16384}
    line_without_tokens = {
        key: value
        for key, value in line_without_speed.items()
        if key not in ("tokens", "sequence_length", "document_length")
    }
    step_time = rng.sample_optional(0.4, step_time=rng.randint(300, 900))
    return (
        line_without_tokens
        | {"method": method}
        | rollouts
        | lengths
        | step_time
        | rng.sample_optional(0.4, extra_forward_passes=1)
    )


def _to_programme_line(rng, line, model_names, is_first_phase):
    """Return `line` with random programme keys. If `is_first_phase`, it keeps its model and method."""
    if "tokens" not in line or "parameters" in line:
        line_without_size = {key: value for key, value in line.items() if key not in ("runs", "hours", "share")}
        return line_without_size | {"gpu_hours": 9000} if "tokens" not in line and rng.random() < 0.3 else line
    if "kind" in line:  # an overhead accepts every key of a phase
        line = line | {key: value for key, value in _generate_phase(rng, 0).items() if key not in line}
    elif not is_first_phase:
        line = line | rng.sample_optional(0.3, runs=rng.randint(2, 5))
    line = line | rng.sample_optional(0.2, owner="A team")
    if is_first_phase:
        return line
    line = line | rng.sample_optional(0.5, model=rng.choice(model_names))
    return _assign_method(rng, line, model_names) if rng.random() < 0.7 else line


def _assign_stages(rng, scenario):
    """Return random stages, and set the `stage` of every phase and overhead of `scenario` in place."""
    stages = [{"name": f"Stage {index}"} for index in range(rng.randint(1, 4))]
    for index, stage in enumerate(stages if "start" in scenario else ()):
        stage_start = date.fromisoformat(scenario["start"]) + timedelta(70 * index + rng.randint(0, 30))
        stage |= rng.sample_optional(0.4, start=str(stage_start)) | rng.sample_optional(
            0.5, end=str(stage_start + timedelta(rng.randint(10, 200)))
        )
    for line in (*scenario["phases"], *scenario["overheads"]):
        line["stage"] = rng.choice(stages)["name"]
    return stages


def _to_programme(rng, scenario):
    """Return `scenario` with more models, methods, stages and limits. Phase 0 remains a plain run of the main model."""
    shapes = [shape if isinstance(shape, dict) else {"preset": shape} for shape in rng.sample(MODEL_SHAPES, 2)]
    models = [
        deepcopy(shape) | {"name": f"Model {index}"} | rng.sample_optional(0.4, trained_tokens=2e12)
        for index, shape in enumerate(shapes)
    ]
    model_names = [*(model["name"] for model in models), "llama-3.2-1b"]
    scenario["phases"] += [_generate_phase(rng, index) for index in range(len(scenario["phases"]), rng.randint(3, 6))]
    ablation = {"name": "Trials", "kind": "ablation", "runs": 3, "tokens": 2e11, "sequence_length": 8192}
    scenario["overheads"] += [ablation, ablation | {"name": "More trials"}]
    for key in ("phases", "overheads"):
        scenario[key] = [
            _to_programme_line(rng, line, model_names, key == "phases" and not index)
            for index, line in enumerate(scenario[key])
        ]
    if isinstance(scenario["model"], dict):
        scenario["model"] |= rng.sample_optional(0.4, trained_tokens=5e12)
    if rng.random() < 0.4:
        benchmark = {"model": model_names[0], "sequence_length": 8192, "tokens_per_gpu_second": 1100}
        scenario["benchmarks"] = [*scenario.get("benchmarks", []), benchmark]
    usage_limits = rng.sample_optional(0.5, gpu_hours=rng.choice([5e5, 4e6])) | rng.sample_optional(
        0.7 * ("allocation" in scenario), units=3e5
    )
    settings = {"rl_mfu": 0.1, "rl_layer_time": 0.0003, "bytes_per_weight": 1, "rl_extra_forward_passes": 3}
    if "actuals" in scenario:
        scenario["actuals"] |= {"model": scenario["model"] if isinstance(scenario["model"], str) else None}
    return (
        scenario
        | {
            "models": models,
            "limits": scenario.get("limits", {}) | usage_limits | rng.sample_optional(0.4, phase="all"),
        }
        | ({"stages": _assign_stages(rng, scenario)} if rng.random() < 0.75 else {})
        | rng.sample_optional(
            0.3, rl_speed=rng.sample_range(0.4, 1.6), settings=scenario.get("settings", {}) | settings
        )
    )


def _remove_conflicting_precisions(scenario):
    """Return `scenario` without per-line precisions if it has a custom device or sets `hardware.precision`.

    A custom device has only one precision, and a line's precision must differ from the plan's.
    """
    if "peak_tflops" not in scenario["hardware"] and "precision" not in scenario["hardware"]:
        return scenario
    return scenario | {
        key: [{name: value for name, value in line.items() if name != "precision"} for line in scenario[key]]
        for key in ("phases", "overheads")
    }


def _with_typical_speeds(rng, scenario):
    """Return `scenario` with `mfu` and `goodput` set to `typical`, or to a numeric base with typical bounds."""
    typical_bounds = {"low": "typical", "high": "typical"}
    reliability = {"failures_per_million_gpu_hours": 90, "restart_minutes": 40, "checkpoint_seconds": 120}
    typical_factors = {
        "typical_mfu": 0.33,
        "typical_experts": 0.7,
        "typical_a100": 1.2,
        "typical_fp4": 1.8,
        "typical_fp8": 1.3,
    }
    check_thresholds = {"measured_low": 0.1, "measured_high": 2.5, "goodput_margin": 0.02, "convention_gap": 0.01}
    shares = {f"mfu_of_typical_{part}": share for part, share in rng.sample_range(0.4, 1.3).items()}
    shares |= {f"goodput_of_ceiling_{part}": share for part, share in rng.sample_range(0.5, 1).items()}
    settings = typical_factors | check_thresholds | shares | {"typical_fp8_experts": 1.1} if rng.random() < 0.4 else {}
    return scenario | {
        "mfu": rng.choice(["typical"] * 3 + [typical_bounds | {"base": 0.25}]),
        "goodput": rng.choice(["typical"] * 3 + [typical_bounds | {"base": 0.7}]),
        "hardware": scenario["hardware"]
        | rng.sample_optional(0.6, reliability=reliability)
        | rng.sample_optional(0.4, gpus=4096),
        "settings": scenario.get("settings", {}) | settings,
    }


def _add_finance_inputs(rng, scenario):
    """Return `scenario` with cases and, at random, owners, a prepayment, invoices and a baseline."""
    start = date.fromisoformat(scenario.get("start", "2027-03-01"))
    quote = {"name": "Quote", "accelerator": rng.choice(["b200", "a100"]), "price": 2.4, "commitment": "no"}
    parameters = {
        "tokens": rng.choice([0.4, 0.7, 1.3]),
        "speed": rng.choice([0.8, 1.1]),
        "goodput": rng.choice([0.9, 1.02]),
        "gpus": rng.choice([256, 2048]),
        "start": str(start + timedelta(rng.choice([-25, 61]))),
    }
    parameter_subsets = [dict(rng.sample(sorted(parameters.items()), 2)) for _ in range(2)]
    scenario = scenario | {
        "cases": [parameters | {"name": "All at once"}, quote | parameter_subsets[0], parameter_subsets[1]]
    }
    for line in (*scenario["phases"], *scenario["overheads"], *scenario.get("costs", [])):
        line |= rng.sample_optional(0.6, owner=rng.choice(["Data", "data", "Research", "Infrastructure"]))
    if "commitment" in scenario:
        scenario["commitment"] |= rng.sample_optional(0.7, prepaid=0.3)
    if "start" in scenario and rng.random() < 0.6:
        months = [{"month": str(start)[:7], "gpu_hours": 150_000, "cost": 500_000, "until": str(start)}]
        scenario["actuals"] = scenario.get("actuals", {}) | {"months": months}
    request = {"line": "Request", "gpu_hours": 9e5, "cost": 3e6, "days": 50, "end": str(start + timedelta(49))}
    month = {"month": str(start)[:7]} if "start" in scenario else {"number": 1}
    baseline_lines = [request | {"line": "Training"}, request, month | {"gpu_hours": 9e5, "cost": 3e6}]
    return scenario | rng.sample_optional(0.4, baseline={"name": "March's", "lines": baseline_lines})


def generate_scenario(seed):
    """Return the scenario for `seed`.

    Odd seeds give a programme, multiples of 3 have typical speeds, and three seeds in five have cases.
    """
    scenario = _generate_single_model_scenario(
        _ScenarioRandom(seed), deepcopy(MODEL_SHAPES[seed // 2 % len(MODEL_SHAPES)])
    )
    scenario = _remove_conflicting_precisions(
        _to_programme(_ScenarioRandom(-seed - 1000), scenario) if seed % 2 else scenario
    )
    scenario = scenario if seed % 3 else _with_typical_speeds(_ScenarioRandom(seed + 5000), scenario)
    return _add_finance_inputs(_ScenarioRandom(seed + 9000), scenario) if seed % 5 in (0, 1, 3) else scenario


def compute_request_hours(scenario, changes=None):
    return load_plan(scenario, changes).totals["request_hours"]


def list_included_lines(scenario, key):
    """Return (key path, line) for each line of the list at `key` that is not excluded. Key paths are like phases.0."""
    return [(f"{key}.{index}", line) for index, line in enumerate(scenario.get(key, [])) if line.get("include") != "no"]
