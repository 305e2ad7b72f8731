"""Whatever the text, the loader gives scenarios or a `ScenarioError` that is safe to print."""

import json
import re

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backlog_sim.scenario import forms
from backlog_sim.scenario.document import parse
from backlog_sim.scenario.errors import Mistakes, ScenarioError
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.reader import fields_of
from backlog_sim.scenario.verbs import OPTIONS, VERBS
from tests.backlog_sim.scenario.helpers import BUNDLED

SEEDED = settings(
    max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
SOURCES = st.sampled_from(BUNDLED).map(lambda path: path.read_text(encoding="utf-8"))
KEYS = [
    key for form in (forms.FileForm, forms.OpForm, forms.FaultForm, forms.TurnForm) for key in fields_of(form)
]
WORDS = st.sampled_from(
    [*VERBS, *OPTIONS, *KEYS, "text", "hex", "times", "error", "alice", "bg-1", "$x", "/", ""]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 300) | st.floats() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
SYNTAX = st.sampled_from(
    [
        *"[]{}:,-?#&*!|>'\"%@\\\t\r\n \x00\x1b\x85\u2028\ufeff",
        ": ",
        "- ",
        "&a ",
        "*a ",
        "<<: ",
        "\n---\n",
        "\n...\n",
    ]
) | st.sampled_from(
    ["!!int ", "%YAML 1.1\n---\n", '"\\U99999999"', " 0x_", " 0o9", " 1e999", " ._", " =", " # c\n"]
)


def survives(text):
    try:
        assert load_text(text, "x.yaml")
    except ScenarioError as error:
        message = str(error)
    else:
        return
    assert re.match(r"x\.yaml:[1-9]\d*:[1-9]\d*: \S", message)
    assert message.replace("\n", "").isprintable()


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@SEEDED
@given(st.lists(SYNTAX | WORDS | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_survives(text):
    survives(text)


@SEEDED
@given(SOURCES, st.data())
def test_a_scenario_with_typing_errors_survives(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(SYNTAX | WORDS) + text[at + data.draw(st.integers(0, 8)) :]
    survives(text)


@SEEDED
@given(SOURCES, st.data())
def test_a_scenario_with_any_value_anywhere_survives(text, data):
    tree = parse(Mistakes("x.yaml", text)).plain()
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(slots(tree))
        parent, key = places[data.draw(st.integers(0, len(places) - 1))]
        if isinstance(parent, dict) and data.draw(st.booleans()):
            key = data.draw(WORDS)
        parent[key] = data.draw(VALUES)
    survives(json.dumps(tree))
