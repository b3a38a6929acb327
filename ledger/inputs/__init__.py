"""Derives the input values that depend on other inputs, before the workbook is evaluated."""
