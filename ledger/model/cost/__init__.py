"""The cost of the GPU-hours, and its allocation to periods and owners."""
