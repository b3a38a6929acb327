"""Throughput measured for this project on one H100 SXM, in BF16 with PyTorch 2.11."""

H100_MODEL = {"layers": 10, "width": 2048, "heads": 16, "kv_heads": 8, "ffn_width": 8192, "vocab": 32000}
# Median seconds for a step of 65,536 tokens, by sequence length.
_STEP_SECONDS = {
    1024: 0.51372,
    2048: 0.53033,
    4096: 0.56425,
    8192: 0.63651,
    16384: 0.77438,
    32768: 1.05215,
    65536: 1.61709,
}
# Tokens per second, by sequence length.
H100_SPEEDS = {length: 65536 / seconds for length, seconds in _STEP_SECONDS.items()}
