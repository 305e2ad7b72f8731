import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from backlog_sim.scenario.schema import json_schema
from tests.backlog_sim.scenario.helpers import BUNDLED, with_program, with_steps, with_top

SCHEMA = json_schema()


def accepts(text):
    return Draft202012Validator(SCHEMA).is_valid(YAML(typ="safe", pure=True).load(text))


def test_it_is_a_valid_schema():
    Draft202012Validator.check_schema(SCHEMA)


def test_it_accepts_every_bundled_scenario():
    assert [path.name for path in BUNDLED if not accepts(path)] == []


def test_it_accepts_a_parameter_for_any_value():
    assert accepts(with_steps("$step", "{run: $p, expect: {exit_code: $c}}", "settle", top="window: $w"))


@pytest.mark.parametrize(
    "text",
    [
        with_top("windw: {}"),
        with_top("rules: [Z9]"),
        with_top("sink: null"),
        with_top("schedule: [{nth: 1}]"),
        with_program("[{out: x, exit: 0}]"),
        with_steps("halt"),
        with_steps("{halt: lab, owner: alice}"),
        with_steps("{run: server, expect: {outcome: signaled}}"),
        with_steps("{run: server, expect: {background: null}}"),
    ],
)
def test_it_refuses_mistakes(text):
    assert not accepts(text)


def properties(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from properties(inner)


def test_every_key_has_a_description():
    described = [(key, bool(field.get("description"))) for key, field in properties(SCHEMA)]
    assert ("exit_code", True) in described
    assert [key for key, has_one in described if not has_one] == []
