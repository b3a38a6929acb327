name: Edited inputs
model: llama-3.1-8b
hardware: {accelerator: h100, gpus: 512}
attention: causal
mfu: {low: 33%, base: 40%, high: 43%}
goodput: {low: 75%, base: 88%, high: 93%}
phases:
  - {name: Pre-training, tokens: 4T, sequence_length: 8k}
  - {name: Annealing, tokens: 200B, sequence_length: 8k}
overheads:
  - {name: Data ablations, kind: ablation, share: 25%}
  - {name: Evaluations, kind: evaluation, runs: 60, gpus: 16, hours: 6}
contingency: {confidence: 80%}
start: 2027-03-01
price: 3.00 USD
