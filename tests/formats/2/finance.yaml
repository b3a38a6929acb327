# A company budget: a 70B model under a GPU commitment, with other costs, a budget and a deadline.
#
# The company, its benchmarks and its prices are made up, at realistic sizes.

name: 70B foundation model, FY2028
purpose: Train the next general model to 12 trillion tokens, with 128k tokens of context.
author: Pre-training team

model: llama-3.1-70b
hardware: {accelerator: b200, precision: bf16, gpus: 2048}

attention: causal
# The benchmarks below set the speed of the 70B model. This MFU is for the scaling ladder's smaller models.
mfu: {low: 33%, base: 38%, high: 41%}
goodput: {low: 72%, base: 84%, high: 91%, note: First run on this cluster.}

# Two lengths are enough to fit the speed at every other.
benchmarks:
  - {sequence_length: 8k, tokens_per_gpu_second: 1900, source: Acceptance test on 256 GPUs}
  - {sequence_length: 32k, tokens_per_gpu_second: 1480, source: Acceptance test on 256 GPUs}
# How much of those speeds the real run reaches. These are the defaults.
speed_achieved: {low: 85%, base: 100%, high: 105%}

phases:
  - {name: Pre-training, tokens: 11T, sequence_length: 8k, owner: Pre-training}
  - {name: Mid-training, tokens: 700B, sequence_length: 32k, owner: Pre-training}
  - {name: Long context, tokens: 200B, sequence_length: 128k, document_length: 48k, owner: Pre-training}
  - {name: Annealing, tokens: 100B, sequence_length: 8k, gpus: 1024, owner: Pre-training}

overheads:
  - {name: Data ablations, kind: ablation, share: 30%, owner: Data}
  - {name: Scaling ladder, kind: ablation, runs: 30, parameters: 3B, tokens: 150B, owner: Research}
  - {name: Full-size trials, kind: ablation, runs: 4, tokens: 60B, sequence_length: 8k, owner: Research}
  - {name: Checkpoint evaluations, kind: evaluation, runs: 120, gpus: 64, hours: 10, owner: Research}
  - {name: Post-training, kind: other, share: 15%, owner: Post-training}

contingency: {confidence: 80%}

start: 2027-08-16
fiscal_year_start: October
price: {per_gpu_hour: 7.90, currency: USD, note: The on-demand rate for GPUs above the commitment.}

# Paid in full, used or idle. Both days are included. A prepayment moves cash, not cost.
commitment: {gpus: 1536, per_gpu_hour: 5.60, start: 2027-08-09, end: 2027-10-24, prepaid: 25%}

# What is not GPU time. Without a month, a cost is spread over the plan.
costs:
  - {name: Storage, amount: 420000}
  - {name: Licensed data, amount: 1.2M, month: 2027-08, owner: Data}

# The workbook answers how many tokens fit the budget, and how many GPUs meet the date.
limits: {budget: 28M, deadline: 2027-11-15}

# Side by side with the plan. Tokens and speed are shares of the plan's; the rest replaces its values.
cases:
  - {name: 30% cut, tokens: 70%}
  - {name: Two months late, start: 2027-10-16}
  - {name: H100 quote, accelerator: h100, gpus: 4096, price: 3.00, speed: 110%, commitment: no}
