name: Overridden lines
model: llama-3.1-8b
hardware: {accelerator: h100, gpus: 256}
attention: causal
mfu: {low: 33%, base: 40%, high: 43%}
goodput: {low: 75%, base: 88%, high: 93%}
phases:
  - {name: Pre-training, tokens: 3T, sequence_length: 8k}
  - {name: Long context, tokens: 100B, sequence_length: 64k}
overheads:
  - {name: Data ablations, kind: ablation, share: 20%}
  - {name: Evaluations, kind: evaluation, gpu_hours: 4000}
contingency: {share: 15%}
start: 2027-03-01
price: 3.00 USD
