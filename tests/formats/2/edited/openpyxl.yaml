name: Overridden request
model: llama-3.2-1b
hardware: {accelerator: a100, gpus: 64}
attention: causal
mfu: {low: 35%, base: 42%, high: 46%}
goodput: {low: 75%, base: 88%, high: 93%}
phases:
  - {name: Pre-training, tokens: 2T, sequence_length: 4k}
overheads:
  - {name: Data ablations, kind: ablation, share: 20%}
contingency: {share: 10%}
start: 2027-03-01
price: 1.80 EUR
