"""Analyses built on the formula graph. Each sets inputs, evaluates the same formulas and reads the results."""
