"""Scenarios that together set every input of a workbook."""

from tests.support import EXAMPLE_SCENARIO, SIMPLE_SCENARIO

EVERY_FEATURE_SCENARIO = EXAMPLE_SCENARIO | {
    "purpose": "Exercise everything.",
    "author": "Zoë",
    "note": "A plan's note",
    "source": "A plan's source",
    "model": {
        **{"layers": 24, "width": 2048, "heads": 16, "head_dim": 192, "ffn_width": 8192, "vocab": 100_000},
        "mtp_layers": 1,
        "experts": {"count": 64, "active": 6, "width": 1408, "shared_width": 2816, "layers": 22, "note": "Experts"},
        "latent_attention": {"kv_rank": 512, "q_rank": 1024, "rope_dim": 64, "value_dim": 128},
        "local_attention": {"window": "4k", "kind": "chunked", "layers": 18, "source": "Windows"},
    },
    "attention": "causal",
    "recompute": "full",
    "mfu": {"low": "22%", "base": "28%", "high": "31%", "source": "A pilot run"},
    "benchmarks": [
        {"sequence_length": "8k", "tokens_per_gpu_second": 15000},
        {"sequence_length": "64k", "tokens_per_gpu_second": 9000, "note": "Two nodes"},
    ],
    "phases": [
        {"name": "Main", "tokens": "6T", "sequence_length": "8k", "note": "A phase's note"},
        {"name": "Ranged", "tokens": "500B", "sequence_length": "32k", "mfu": {"low": 0.2, "base": 0.25, "high": 0.27}},
        {"name": "Dropped", "tokens": "1T", "sequence_length": "8k", "include": False},
        {
            **{"name": "Packed", "tokens": "200B", "sequence_length": "128k", "document_length": "20k"},
            **{"precision": "fp8", "gpus": 256, "goodput": "80%"},
            "tokens_per_gpu_second": {"low": 9000, "base": 12000, "high": 12500},
        },
    ],
    "overheads": [
        *EXAMPLE_SCENARIO["overheads"],
        {"name": "Trials", "kind": "other", "runs": 3, "tokens": "50B", "sequence_length": "8k", "when": "before"},
    ],
    "fiscal_year_start": "April",
    "commitment": {
        "gpus": 384,
        "per_gpu_hour": 2.1,
        "start": "2027-02-20",
        "end": "2027-03-20",
        "source": "Contract",
        "prepaid": "20%",
    },
    "costs": [
        {"name": "Storage", "amount": 40000},
        {"name": "Data", "amount": 90000, "month": "2027-04", "owner": "Data"},
    ],
    "cases": [{"name": "Cut", "tokens": "70%"}, {"accelerator": "b200", "price": 6, "commitment": "no"}],
    "allocation": {"unit": "node-hours", "gpu_hours_per_unit": 8},
    "limits": {"budget": 1_000_000, "deadline": "2027-03-25"},
    "actuals": {
        "date": "2027-03-12",
        "tokens_done": "2T",
        "gpu_hours": 46000,
        "months": [{"month": "2027-02", "cost": 170_000}],
    },
}

CUSTOM_DEVICE_SCENARIO = SIMPLE_SCENARIO | {
    "model": {"parameters": "70B"},
    "hardware": {"accelerator": "Own chip", "peak_tflops": 400, "gpus": 64},
}

# The run that produced tests/importers/logs/data/two_phase_run.csv, with tokens remaining after the log ends.
LOGGED_SCENARIO = EXAMPLE_SCENARIO | {
    "model": {"layers": 24, "width": 1024, "heads": 16, "ffn_width": 2816, "vocab": 32000},
    "hardware": {"accelerator": "h100-sxm", "gpus": 1},
    "attention": "causal",
    "phases": [
        {"name": "Short", "tokens": 200 * 65536, "sequence_length": 2048},
        {"name": "Long", "tokens": "10M", "sequence_length": 32768},
    ],
    "overheads": [{"name": "Ablations", "kind": "ablation", "share": "25%"}],
    "start": "2027-01-02",
}


def with_appended_lines(scenario, key, *lines):
    """Return a copy of `scenario` with `lines` appended to the list at `key`."""
    return scenario | {key: [*scenario.get(key, []), *lines]}
