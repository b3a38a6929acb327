name: Forecast from a log and usage
model: {layers: 24, width: 1024, heads: 16, ffn_width: 2816, vocab: 32000}
hardware: {accelerator: h100, gpus: 1}
attention: causal
mfu: {low: 28%, base: 35%, high: 43%}
goodput: {low: 75%, base: 88%, high: 93%}
phases:
  - {name: Short, tokens: 13107200, sequence_length: 2048}
  - {name: Long, tokens: 200B, sequence_length: 32768}
overheads:
  - {name: Ablations, kind: ablation, gpu_hours: 960}
contingency: {share: 20%}
start: 2026-11-23
price: 3.00 USD
