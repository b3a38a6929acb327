"""Count each method's FLOPs per token with PyTorch, and write data/methods.json. Requires torch."""

import json
from pathlib import Path
from typing import override

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

SEQUENCE_LENGTH = 2048
STUDENT = {"layers": 40, "width": 3072, "heads": 24, "kv_heads": 8, "ffn_width": 8192, "vocab": 64000}
TEACHER = {"layers": 60, "width": 6144, "heads": 48, "kv_heads": 8, "ffn_width": 16384, "vocab": 64000}


class Linear(nn.Module):
    """A linear layer without bias. If `rank` is nonzero, the weights are frozen and a LoRA adapter is trained."""

    def __init__(self, in_features, out_features, rank):
        super().__init__()
        self.weights = nn.Linear(in_features, out_features, bias=False).requires_grad_(not rank)
        self.adapter = rank and nn.Sequential(
            nn.Linear(in_features, rank, bias=False), nn.Linear(rank, out_features, bias=False)
        )

    @override
    def forward(self, x):
        return self.weights(x) + (self.adapter(x) if self.adapter else 0)


class Block(nn.Module):
    """A transformer block with grouped-query attention and a gated MLP. `rank` is the LoRA rank, or 0 for none."""

    def __init__(self, width, heads, kv_heads, ffn_width, rank):
        super().__init__()
        self.head_dim, self.heads_per_kv_head = width // heads, heads // kv_heads
        self.query, self.output = (Linear(width, width, rank) for _ in range(2))
        self.key, self.value = (Linear(width, kv_heads * self.head_dim, rank) for _ in range(2))
        self.gate, self.up = (Linear(width, ffn_width, rank) for _ in range(2))
        self.down = Linear(ffn_width, width, rank)

    @override
    def forward(self, x):
        query, key, value = (
            projection(x).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        key, value = (tensor.repeat_interleave(self.heads_per_kv_head, 1) for tensor in (key, value))
        x = x + self.output(((query @ key.mT).softmax(-1) @ value).transpose(1, 2).flatten(2))
        return x + self.down(self.gate(x).relu() * self.up(x))


def build_transformer(layers, vocab, width, rank=0, **block_dimensions):
    """Return an embedding, `layers` blocks and an output projection. `rank` is the LoRA rank, or 0 for none."""
    embedding = nn.Embedding(vocab, width).requires_grad_(not rank)
    return nn.Sequential(
        embedding, *(Block(width, rank=rank, **block_dimensions) for _ in range(layers)), Linear(width, vocab, rank)
    )


def run_training_step(tokens, rank=0):
    """Run the student's forward and backward passes on `tokens`. `rank` is the LoRA rank, or 0 for none."""
    build_transformer(**STUDENT, rank=rank)(tokens).sum().backward()


def run_step_with_reference(tokens, reference_shape):
    """Run a training step whose loss compares the student's logits with a frozen model's, of `reference_shape`."""
    with torch.no_grad():
        target_logits = build_transformer(**reference_shape)(tokens)
    (build_transformer(**STUDENT)(tokens) - target_logits).square().sum().backward()


STEP_FUNCTIONS = {
    "sft": run_training_step,
    "lora": lambda tokens: run_training_step(tokens, rank=1),
    "dpo": lambda tokens: run_step_with_reference(tokens, STUDENT),
    "distill": lambda tokens: run_step_with_reference(tokens, TEACHER),
    "generate": lambda tokens: build_transformer(**STUDENT).requires_grad_(False)(tokens),
}

if __name__ == "__main__":
    flops_per_token = {}
    for method, run_step in STEP_FUNCTIONS.items():
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            run_step(torch.zeros(2, SEQUENCE_LENGTH, dtype=torch.long))  # for DPO, the chosen and the rejected response
        flops_per_token[method] = counter.get_total_flops() // (2 * SEQUENCE_LENGTH)
    measurements = {
        "torch": torch.__version__,
        "length": SEQUENCE_LENGTH,
        "student": STUDENT,
        "teacher": TEACHER,
        "flops": flops_per_token,
    }
    (Path(__file__).parent / "data/methods.json").write_text(json.dumps(measurements, indent=1) + "\n")
