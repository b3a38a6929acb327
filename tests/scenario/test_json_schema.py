"""The JSON Schema that the `schema` command prints."""

import json

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from tests.support import EXAMPLE_SCENARIO, SCENARIO_PATHS, run_command


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run_command("schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize("path", SCENARIO_PATHS, ids=lambda path: path.stem)
def test_schema_accepts_every_example(validator, path):
    scenario = json.loads(json.dumps(YAML(typ="safe").load(path), default=str))
    assert [error.message for error in validator.iter_errors(scenario)] == []


@pytest.mark.parametrize(
    "invalid_keys", [{"mfu": 40}, {"phase": []}, {"hardware": {"gpus": 0}}, {"phases": [{"token": 1}]}]
)
def test_schema_rejects_invalid_keys_and_values(validator, invalid_keys):
    assert validator.is_valid(EXAMPLE_SCENARIO)
    assert not validator.is_valid(EXAMPLE_SCENARIO | invalid_keys)
