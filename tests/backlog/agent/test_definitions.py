"""The tool list in each API's form, held to what those APIs document for strict schemas."""

import json
from pathlib import Path

import jsonschema
import pytest

from backlog import Backlog, BacklogError, ExecTool
from backlog.stages import Stages

RELEASED = Path(__file__).with_name("definitions-0.1.0.json").read_text("utf-8")
EVERYWHERE = {"type", "description", "properties", "required", "items"}


@pytest.fixture
def tool():
    with Backlog() as table, ExecTool(table, "alice", "lab", stages=Stages.standard()) as tool:
        yield tool


def keywords(schema):
    below = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return set(schema).union(*map(keywords, below))


def test_with_no_stage_the_definitions_are_as_released(tool):
    for api in "openai", "gemini":
        ExecTool.definitions(api)
    for source in ExecTool, ExecTool(tool.table, "bob", "lab", stages=Stages()):
        assert json.dumps(source.definitions(), indent=1) + "\n" == RELEASED


def test_anthropic_gets_closed_objects_with_no_bounds(tool):
    definitions = tool.definitions("anthropic")
    assert [each["name"] for each in definitions] == list(tool.tools())
    for each in definitions:
        assert (set(each), each["strict"]) == ({"name", "description", "input_schema", "strict"}, True)
        assert each["input_schema"]["additionalProperties"] is False
        assert keywords(each["input_schema"]) <= EVERYWHERE | {"additionalProperties"}
    schemas = [each["input_schema"] for each in definitions]
    assert sum(len(schema["properties"]) - len(schema["required"]) for schema in schemas) <= 24


def test_openai_gets_every_property_required_and_the_optional_ones_nullable(tool):
    flat, nested = tool.definitions("openai"), tool.definitions("openai-chat")
    assert flat == [{"type": each["type"], **each["function"]} for each in nested]
    for each in flat:
        schema = each["parameters"]
        assert (each["type"], each["strict"], schema["additionalProperties"]) == ("function", True, False)
        assert schema["required"] == list(schema["properties"])
        assert keywords(schema) <= EVERYWHERE | {"additionalProperties"}
    schemas = {each["name"]: each["parameters"] for each in flat}
    sent = dict.fromkeys(schemas["exec"]["properties"]) | {"shell": "echo hi"}
    jsonschema.validate(sent, schemas["exec"])
    assert tool.invoke("exec", sent)["stdout"] == "hi\n"
    assert schemas["exec_stop"]["properties"]["handle"]["type"] == "string"


def test_gemini_gets_no_keyword_beyond_its_subset_and_no_empty_object(tool):
    definitions = {each["name"]: each for each in tool.definitions("gemini")}
    assert set(definitions.pop("exec_status")) == {"name", "description"}
    assert set().union(*[keywords(each["parameters"]) for each in definitions.values()]) == EVERYWHERE


def test_an_unknown_api_is_refused_with_the_known_ones():
    with pytest.raises(BacklogError, match="anthropic, openai"):
        ExecTool.definitions("claude")
