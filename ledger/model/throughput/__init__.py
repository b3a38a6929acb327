"""MFU, goodput and measured speeds, and their transfer to other models and accelerators."""
