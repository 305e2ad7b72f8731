"""A `drive` step with stages, where the bundled scenarios do not go."""

import pytest

from backlog_sim.run.runner import run_scenario
from backlog_sim.scenario.errors import ScenarioError
from backlog_sim.scenario.load import load_text


def driven(options, rest=""):
    text = f"window: {{polls: 1}}\nprograms: {{p: [hang]}}\n{rest}\nactors:\n  a: [{{drive: r, {options}}}]\n"
    return load_text(text, "x.yaml")[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("waves: [[p, {wait: p}]]", "needs `stages`"),
        ("stages: {clock: true}, waves: [[p, {wait: p, new: true}]]", "only with `peek`"),
        ("stages: {clock: true}, waves: [[p, {peek: q}]]", "unknown program"),
        ("stages: {clock: true}, waves: [[p, {status: false}]]", "can only be true"),
        ("stages: {secret: abc}, waves: [[p]]", "4 characters"),
        ("stages: {repeats: 1}, waves: [[p]]", "`repeats` must be"),
        ("stages: {clock: true}, waves: [[p]], expect: {results: [{elapsed_s: soon}]}", "number of seconds"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(ScenarioError, match=cause):
        driven(options)


@pytest.mark.parametrize(
    ("options", "rest"),
    [
        ("waves: [[{peek: p}, p]], expect: {results: [{error: E_INVALID_ARGS}, {handle: bg-2}]}", ""),
        ("waves: [[p, {wait: p}]], expect: {how: failed}", "faults: [{at: wait, nth: 2, interrupt: true}]"),
        ("waves: [[p, {peek: p, new: true}]], expect: {how: done}", "asyncio: true"),
    ],
)
def test_errors_interruptions_and_the_asyncio_form_keep_the_rules(options, rest):
    assert run_scenario(driven("stages: {extended: true}, " + options, rest)).failure is None
