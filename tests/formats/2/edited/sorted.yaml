name: Sorted programme
model: llama-3.1-8b
models:
  - {name: small, preset: llama-3.2-1b}
  - {name: large, preset: llama-3.1-70b}
hardware: {accelerator: h100, gpus: 256}
attention: causal
mfu: {low: 32%, base: 38%, high: 42%}
goodput: {low: 72%, base: 84%, high: 90%}
start: 2027-01-01
stages:
  - {name: Experiments, end: 2027-09-30}
  - {name: Main runs, start: 2027-11-01, end: 2028-10-31}
  - {name: Post-training, end: 2029-03-31}
phases:
  - {name: Pre-training, stage: Main runs, tokens: 4T, sequence_length: 8k, note: First row as built.}
  - {name: Distillation, stage: Main runs, model: small, method: distill, teacher: large, tokens: 200B, sequence_length: 4k, gpus: 128}
  - {name: SFT, stage: Post-training, method: sft, runs: 4, tokens: 10B, sequence_length: 32k, mfu: 25%, gpus: 64}
  - name: RL
    stage: Post-training
    method: rl
    gpus: 128
    steps: 1000
    samples_per_step: 2048
    prompt_length: 500
    response_length: 4000
    max_response_length: 16k
overheads:
  - {name: Evaluations, stage: Main runs, kind: evaluation, gpu_hours: 8000}
  - {name: Data ablations, stage: Experiments, kind: ablation, model: small, runs: 40, gpus: 32, tokens: 100B, sequence_length: 4k}
contingency: {share: 15%}
price: 2.40 EUR
