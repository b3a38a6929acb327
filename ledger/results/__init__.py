"""Converts evaluated results to their public form, for JSON and pandas."""
