"""The probability distribution of the plan's GPU-hours, and the contingency that is sized from it."""
