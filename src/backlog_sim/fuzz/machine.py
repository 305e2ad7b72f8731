"""A Hypothesis state machine that holds a table against the reference model, one call at a time.

Generated scenarios are short and concurrent. This is the other half: long histories of one caller, in which
ids, released members and what commands left behind pile up.
"""

from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from backlog import PollBudget
from backlog_sim.engine.sample import RandomSearch
from backlog_sim.fuzz import strategies
from backlog_sim.fuzz.drawing import lenient, scenario_of
from backlog_sim.fuzz.saving import allowing_errors, as_yaml
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.subject import Backend

_WINDOW = PollBudget(polls=2, interval_ms=10)
_OWNERS = st.sampled_from(strategies.ACTORS[:2])
_SCOPES = st.sampled_from(strategies.SCOPES)
_GRACES = st.sampled_from([{}, {"grace": {"polls": 1, "interval_ms": 5}}])
_IDS = st.integers(1, 4).map("bg-{}".format)


class BacklogMachine(RuleBasedStateMachine):
    """To judge another table, set `backend` in a subclass.

    Each rule adds a step to one scenario, which is then run from its start with every check on. So a
    failure is a scenario too, and its message holds the file.
    """

    backend = Backend()

    def __init__(self) -> None:
        super().__init__()
        self._programs: dict[str, list[Any]] = {}
        self._steps: list[Any] = []
        self._sink = False
        self._order = 0

    @initialize(sink=st.booleans(), order=st.integers(0, 50), worker=strategies.programs(_WINDOW, ()))
    def open(self, sink: bool, order: int, worker: list[Any]) -> None:
        """`order` decides between events that are due at one instant."""
        self._sink, self._order, self._programs[strategies.CHILD] = sink, order, worker

    @rule(
        verb=st.sampled_from(["run", "exec"]),
        owner=_OWNERS,
        scope=_SCOPES,
        program=strategies.programs(_WINDOW),
    )
    def start(self, verb: str, owner: str, scope: str, program: list[Any]) -> None:
        name = f"job{len(self._programs)}"
        self._programs[name] = program
        self._add_step({verb: name, "owner": owner, "scope": scope})

    @rule(owner=_OWNERS)
    def harvest(self, owner: str) -> None:
        self._add_step({"harvest": owner})

    @rule(verb=st.sampled_from(["release", "drop"]), owner=_OWNERS)
    def release(self, verb: str, owner: str) -> None:
        self._add_step({verb: owner})

    @rule(scope=_SCOPES | st.just("/"), grace=_GRACES)
    def halt(self, scope: str, grace: dict[str, Any]) -> None:
        self._add_step({"halt": scope, **grace})

    @rule(verb=st.sampled_from(["stop", "wait", "peek"]), id=_IDS, owner=_OWNERS)
    def reach(self, verb: str, id: str, owner: str) -> None:
        self._add_step({verb: id, "owner": owner})

    @rule(scope=_SCOPES)
    def enrol(self, scope: str) -> None:
        self._add_step({"enrol": f"review{len(self._steps)}", "scope": scope})

    @rule(verb=st.sampled_from(["stopping", "leave"]), id=_IDS)
    def ask_or_leave(self, verb: str, id: str) -> None:
        self._add_step({verb: id})

    @rule(verb=st.sampled_from(["standing", "status"]), scope=_SCOPES)
    def look(self, verb: str, scope: str) -> None:
        self._add_step({verb: scope})

    @rule(ms=strategies.moments(_WINDOW))
    def sleep(self, ms: int) -> None:
        self._add_step({"sleep": ms})

    def _add_step(self, step: dict[str, Any]) -> None:
        self._steps.append(step)
        document = {
            "window": {"polls": _WINDOW.polls, "interval_ms": _WINDOW.interval_ms},
            "sink": self._sink,
            "programs": self._programs,
            "actors": {"alice": self._steps, "bob": ["settle"]},  # an owner has to be named somewhere
            "finally": [{"standing": "/"}],
        }
        search = RandomSearch(CheckedExecutor(lenient(scenario_of(document), self.backend)), self._order)
        failure = next(iter(search)).failure
        if failure is not None:
            cause = "\n".join([f"{failure.rule or failure.kind}: {failure.message}", *failure.details])
            raise AssertionError(f"{cause}\n\n{as_yaml(allowing_errors(document))}")
