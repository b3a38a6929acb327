"""The Python interface. Only this package and `ledger.cli` select the formula graph, load plans and write files."""
