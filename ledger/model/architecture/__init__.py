"""The language models of a plan: their shapes, weight counts and FLOPs per token."""
