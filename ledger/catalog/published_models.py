"""Published training runs, for comparison with a plan's tokens per parameter."""

from functools import cache
from typing import NamedTuple

from ledger.catalog.csv_resources import read_csv_resource


class PublishedModel(NamedTuple):
    """The size and training tokens of a published model."""

    name: str
    active_parameters: int
    tokens: int
    source: str


@cache
def load_published_models() -> tuple[PublishedModel, ...]:
    """Return the models in published.csv, in ascending order of tokens per active parameter."""
    models = [
        PublishedModel(row["name"], int(row["active_parameters"]), int(row["tokens"]), row["source"])
        for row in read_csv_resource("published.csv")
    ]
    return tuple(sorted(models, key=lambda model: model.tokens / model.active_parameters))
