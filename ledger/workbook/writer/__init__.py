"""Writes results as an .xlsx file: cells, styles, charts and page setup."""
