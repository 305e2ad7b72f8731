from pathlib import Path

import pytest

from backlog_sim.scenario.errors import ScenarioError
from backlog_sim.scenario.load import find_files, load_text

ROOT = Path(__file__).parents[3]
BUNDLED = find_files([ROOT / "scenarios", ROOT / "benchmarks" / "crowd.yaml"])


def load(text):
    (scenario,) = load_text(text, "x.yaml")
    return scenario


def refusal(text):
    with pytest.raises(ScenarioError) as caught:
        load_text(text, "x.yaml")
    return caught.value


def with_steps(*steps, top=""):
    """A file in which `alice` runs `server` and then takes these steps."""
    listed = "".join(f"    - {step}\n" for step in steps)
    return f"programs: {{server: [hang]}}\nactors:\n  alice:\n    - run: server\n{listed}{top}\n"


def with_top(top):
    return with_steps(top=top)


def with_program(steps):
    return f"programs:\n  p: {steps}\nactors: {{alice: [now]}}\n"
