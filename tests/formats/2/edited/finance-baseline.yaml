name: Approved plan
model: llama-3.1-8b
hardware: {accelerator: h100, gpus: 256}
attention: causal
mfu: {low: 33%, base: 40%, high: 43%}
goodput: {low: 75%, base: 88%, high: 93%}
phases:
  - {name: Pre-training, tokens: 7T, sequence_length: 8k, owner: Pre-training}
overheads:
  - {name: Data ablations, kind: ablation, share: 25%, owner: Data}
contingency: {confidence: 80%}
start: 2027-07-19
fiscal_year_start: October
price: 3.20 USD
commitment: {gpus: 192, per_gpu_hour: 2.30, start: 2027-08-09, end: 2027-10-24, prepaid: 25%}
costs:
  - {name: Storage, amount: 42000}
limits: {budget: 1.6M, deadline: 2027-12-15}
