"""Benchmark scenarios, generated from a seed so that the code cannot be tuned to a fixed input."""


def generate_scenario(phase_count, rng):
    """Return a single-model scenario with `phase_count` phases and every feature of version 0.1.0 except actuals."""
    return {
        "model": rng.choice(["llama-3.1-70b", "deepseek-v3", "gemma-3-27b"]),
        "hardware": {"accelerator": "h100", "gpus": 2048},
        "mfu": {"low": "30%", "base": "38%", "high": "42%"},
        "goodput": {"low": "70%", "base": "84%", "high": "91%"},
        "benchmarks": [
            {"sequence_length": length, "tokens_per_gpu_second": speed} for length, speed in (("4k", 800), ("32k", 480))
        ],
        "phases": [
            {
                "name": f"Phase {index}",
                "tokens": rng.randint(1, 9) * 10**12 // phase_count,
                "sequence_length": rng.choice(["4k", "8k", "32k"]),
            }
            | rng.choice([{}, {"mfu": {"low": "28%", "base": "35%", "high": "37%"}}, {"gpus": 1024}])
            for index in range(phase_count)
        ],
        "overheads": [
            {"kind": "ablation", "share": "30%"},
            {"kind": "ablation", "runs": 20, "parameters": "2B", "tokens": "100B"},
            {"kind": "evaluation", "runs": 100, "gpus": 32, "hours": 8},
        ],
        "start": "2027-05-17",
        "price": 3.1,
        "commitment": {"gpus": 1024, "per_gpu_hour": 2.2, "start": "2027-05-01", "end": "2027-07-31"},
        "costs": [{"name": "Storage", "amount": "300k"}],
        "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 8},
        "limits": {"budget": "15M", "deadline": "2027-09-30"},
    }


def generate_programme(phase_count, rng):
    """Return a scenario with `phase_count` phases and three models, one of them a hybrid.

    It has post-training, stages, owners, cases, an invoice and typical speeds.
    """
    rl_inputs = {"method": "rl", "gpus": 256, "samples_per_step": 1024, "prompt_length": 500, "response_length": 4000}
    rl_inputs |= {"max_response_length": "16k", "steps": rng.randint(200, 900)}
    phase_variants = [
        {"model": "hybrid"},
        {"model": "small", "method": "distill", "teacher": "hybrid"},
        {"method": "sft", "runs": 2, "gpus": 256, "mfu": "25%"},
        {"method": "dpo", "mfu": "25%"},
        {"method": "lora", "model": "small", "gpus": 64},
    ]
    scenario = generate_scenario(phase_count, rng)
    first, *middle, last = scenario["phases"]
    lines = [first, *(line | rng.choice(phase_variants) for line in middle), {"name": last["name"], **rl_inputs}]
    return scenario | {
        "models": [{"name": "hybrid", "preset": "qwen3.5-35b-a3b"}, {"name": "small", "preset": "llama-3.2-1b"}],
        "mfu": "typical",
        "goodput": "typical",
        "stages": [{"name": "Experiments"}, {"name": "Main"}, {"name": "Post-training"}],
        "phases": [
            line | {"stage": "Post-training" if "method" in line else "Main", "owner": rng.choice("ABC")}
            for line in lines
        ],
        "overheads": [line | {"stage": "Experiments"} for line in scenario["overheads"]],
        "cases": [{"name": "Cut", "tokens": "70%"}, {"name": "Late", "start": "2027-07-01"}],
        "actuals": {"months": [{"month": "2027-05", "gpu_hours": 600_000, "cost": 2_000_000}]},
    }
