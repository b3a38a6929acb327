"""The fixture that parametrizes property tests over random scenarios."""

import os

import pytest

from tests.properties.plans import generate_scenario


@pytest.fixture(params=range(int(os.environ.get("LAW_PLANS", 12))))
def random_scenario(request):
    """Return the scenario for each seed below LAW_PLANS, which defaults to 12. LAW_PLANS=300 searches further."""
    return generate_scenario(request.param)
