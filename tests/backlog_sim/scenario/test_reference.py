"""The page that describes the format."""

import re

import pytest

from backlog_sim.run.runner import run_scenario
from backlog_sim.scenario import forms
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.reader import fields_of
from backlog_sim.scenario.verbs import OPTIONS, VERBS
from tests.backlog_sim.scenario.helpers import ROOT

PAGE = (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")


def test_the_reference_names_every_key():
    keys = [key for form in forms.Form.__subclasses__() for key in fields_of(form)]
    code = " ".join(re.findall(r"`([^`\n]+)`", PAGE))
    assert [key for key in (*keys, *VERBS, *OPTIONS) if not re.search(rf"\b{key}\b", code)] == []


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text[:6]
)
def test_the_examples_in_the_reference_pass(example):
    assert {run_scenario(scenario).verdict for scenario in load_text(example, "example.yaml")} == {"passed"}
