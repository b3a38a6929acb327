"""Reads the CSV files that are bundled with this package."""

import csv
from pathlib import Path


def read_csv_resource(file_name: str) -> list[dict[str, str]]:
    """Return the rows of the bundled file `file_name`, keyed by column header."""
    with Path(__file__).with_name(file_name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
