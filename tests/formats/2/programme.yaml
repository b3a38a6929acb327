# A twelve-month allocation in node-hours, for three sizes of one model, in stages.
#
# The project and its measurements are made up, at realistic sizes.

name: Open multilingual family, 1B, 8B and 32B
purpose: Three openly licensed base and instruct models for the languages of Europe.
author: Language technology group

# The main model. Lines that name no model train this one.
model: {preset: qwen3-32b, name: 32B}
models:
  - {name: 8B, preset: llama-3.1-8b}
  - {name: 1B, preset: llama-3.2-1b}
  - {name: 0.6B, preset: qwen3-0.6b, note: For ablations only.}

hardware: {accelerator: gh200, gpus: 1024}
attention: causal
mfu: {low: 29%, base: 35%, high: 39%}
goodput: {low: 70%, base: 82%, high: 90%, note: Jobs are limited to 24 hours and then requeued.}

start: 2027-07-01

# Stages run in order, and the lines of each side by side. An `end` spreads a stage's hours up to that day.
stages:
  - {name: Experiments, end: 2027-09-30}
  - {name: Small models, end: 2027-12-17}
  - {name: Large model, start: 2028-01-10, end: 2028-03-31, note: After the centre's winter maintenance.}
  - {name: Post-training, end: 2028-06-30}

phases:
  - {name: 1B pre-training, stage: Small models, model: 1B, tokens: 4T, sequence_length: 8k, gpus: 128}
  - {name: 1B long context, stage: Small models, model: 1B, tokens: 100B, sequence_length: 32k, gpus: 128}
  - {name: 8B pre-training, stage: Small models, model: 8B, tokens: 8T, sequence_length: 8k, gpus: 512}
  - {name: 8B long context, stage: Small models, model: 8B, tokens: 100B, sequence_length: 32k, gpus: 256}
  - {name: 32B pre-training, stage: Large model, tokens: 4T, sequence_length: 8k}
  - {name: 32B long context, stage: Large model, tokens: 100B, sequence_length: 64k, mfu: 28%, gpus: 512}
  - {name: 1B SFT, stage: Post-training, model: 1B, method: sft, runs: 6, tokens: 20B, sequence_length: 16k, mfu: 25%, gpus: 16}
  - {name: 8B SFT, stage: Post-training, model: 8B, method: sft, runs: 6, tokens: 20B, sequence_length: 16k, mfu: 25%, gpus: 64}
  - {name: 32B SFT, stage: Post-training, method: sft, runs: 4, tokens: 20B, sequence_length: 16k, mfu: 25%, gpus: 128}
  - {name: 32B DPO, stage: Post-training, method: dpo, runs: 6, tokens: 2B, sequence_length: 8k, mfu: 25%, gpus: 64}
  - name: 32B RL
    stage: Post-training
    method: rl
    gpus: 256
    steps: 800
    samples_per_step: 2048
    prompt_length: 400
    response_length: 3000
    max_response_length: 16k

overheads:
  - {name: Data ablations, stage: Experiments, kind: ablation, model: 1B, runs: 60, tokens: 100B, sequence_length: 4k, gpus: 32}
  - {name: Architecture ablations, stage: Experiments, kind: ablation, model: 0.6B, runs: 60, tokens: 50B, sequence_length: 4k, gpus: 16}
  - {name: Recipe check at 8B, stage: Experiments, kind: ablation, model: 8B, runs: 4, tokens: 300B, sequence_length: 8k, gpus: 128}
  - {name: Evaluating the small models, stage: Small models, kind: evaluation, runs: 300, gpus: 4, hours: 4}
  - {name: Evaluating the large model, stage: Large model, kind: evaluation, runs: 200, gpus: 4, hours: 8}
  - {name: Final evaluations, stage: Post-training, kind: evaluation, gpu_hours: 12000}

contingency: {share: 15%}

# The centre counts node-hours, and a node has four GPUs.
allocation: {unit: node-hours, gpu_hours_per_unit: 4}

# For a reduced award, lower `units`: the outputs then say what share of every phase survives.
limits: {units: 550000, phase: all, deadline: 2028-06-30}

price: 2.40 EUR
actuals: {date: 2028-01-30, tokens_done: 1T, gpu_hours: 230000, months: [{month: 2027-07, gpu_hours: 39000, cost: 95000}]}
