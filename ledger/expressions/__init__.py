"""The building blocks of spreadsheet formulas: references, cell ranges, dates, units and number formats."""
