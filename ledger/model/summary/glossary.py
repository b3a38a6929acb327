"""The glossary of compute budgeting for non-engineers, and the workbook's usage guide."""

GLOSSARY = {
    "GPU-hour": "One accelerator reserved for one hour. Twice the GPUs finish in half the time for the same GPU-hours.",
    "Token": "A piece of text, about three quarters of a word. B is a billion and T a trillion.",
    "FLOPs": "The arithmetic that training needs. It follows from the model's shape, the tokens and the sequence "
    "length.",
    "Dense peak": "The most arithmetic that one accelerator can do in a second. Makers' headlines are often twice "
    "this, because they assume a sparsity that training does not use.",
    "MFU": "Model FLOPs utilisation: the share of the dense peak that a running job turns into useful arithmetic. "
    "Published dense models typically reach 37%, and expert models 23%. HFU also counts work that is redone to save "
    "memory, so it reads higher.",
    "Attention convention": "Teams count the arithmetic of attention in full, halved (causal) or not at all (none). "
    "The same job has a different MFU under each, so an MFU means something only with its convention.",
    "Goodput": "The share of reserved time in which the job moves forward. The rest goes to failures, restarts, "
    "checkpoints and redone steps. Failures alone set a ceiling, which falls as the cluster grows.",
    "Typical": "Taken from published runs, for a team that has measured nothing yet. Its range is wide on purpose, and "
    "a benchmark narrows it.",
    "Speed achieved": "The share of a measured speed that the real run reaches. A short test on a few machines is "
    "rarely matched at full size.",
    "Stage": "A stretch of the calendar that several lines share, side by side.",
    "SFT, LoRA, DPO": "Ways to fine-tune a trained model: on examples, on examples with most weights frozen, and on "
    "pairs of a better and a worse answer.",
    "Distillation": "Training a model on the outputs of a larger teacher, which has to be run too.",
    "RL": "Reinforcement learning: the model writes answers, which are scored, and it trains on them. Most of the "
    "time goes to waiting for the longest answer, so its FLOPs say little about its hours.",
    "Ablation": "A smaller experiment that settles a choice of data or design before the main run.",
    "P50, P80": "The GPU-hours that suffice in 50 or 80 of 100 outcomes, given the ranges for MFU and goodput. "
    "They cover those two only: a rerun or new scope needs a line of its own.",
    "Optimistic, pessimistic": "The subtotal with MFU and goodput both at their best, or both at their worst. "
    "They are corners, and much less likely than a percentile.",
    "Contingency": "Hours on top of the subtotal, sized by a confidence level or as a flat share.",
    "Chinchilla rule": "A dense model gets the most from its compute at about 20 tokens for each parameter. "
    "Most released models train on far more, because a smaller model is cheaper to serve.",
    "Commitment": "GPUs under contract, paid for whether used or idle. Hours not used on the day are lost.",
}

GUIDE = {
    "Changing the plan": "Type in the yellow cells; everything else is a formula and follows. Add a line by filling a "
    "spare row. Switch one off with Include, or delete its whole row.",
    "Folded cells": "What this plan does not use is folded away: other models, methods, stages and caps. The + in a "
    "sheet's margin opens it.",
    "Check inputs": "While an input cannot be used, the results read “check inputs”, the cell turns red, and the "
    "line at the top of each sheet names it.",
    "Orange cells": "A formula was typed over. The status and the report say so until it is undone.",
    "After editing": "Run flops-ledger report on this file for a fresh report, or flops-ledger export for a scenario.",
    **GLOSSARY,
}
