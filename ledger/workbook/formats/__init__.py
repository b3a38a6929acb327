"""Workbook formats as data: each released format has a generated manifest here, against which its files are read."""
