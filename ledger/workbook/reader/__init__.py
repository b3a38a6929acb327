"""Reads inputs and results from an edited workbook, and reports every manual edit."""
