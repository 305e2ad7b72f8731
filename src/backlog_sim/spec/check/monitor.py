"""Runs every check on each event, and remembers the answer: a search meets the same event in the same state
of the facts again and again."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from backlog_sim.engine.events import Event, Finding, Observer
from backlog_sim.engine.failure import Failed
from backlog_sim.engine.registry import Registry
from backlog_sim.spec.check import (
    closing,
    conformance,
    deferred,
    kills,
    live,
    results,
    runs,
    scratch,
    truth,
    window,
)
from backlog_sim.spec.check.facts import Facts
from backlog_sim.spec.check.recall import Recalled
from backlog_sim.spec.describe import describe_event
from backlog_sim.spec.events import Profile

Check = Callable[[Facts, Event], None]


def _see(checks: Sequence[tuple[Sequence[str], Check]], facts: Facts, event: Event) -> None:
    truth.before(facts, event)
    for kinds, check in checks:
        if event.kind in kinds:
            check(facts, event)


class Monitor(Observer):
    def __init__(self, registry: Registry, profile: Profile, with_model: bool = True) -> None:
        super().__init__()
        self._registry = registry
        self._profile = profile
        modules = deferred, window, scratch, kills, results, live, runs, closing
        checks: list[tuple[Sequence[str], Check]] = [(module.KINDS, module.see) for module in modules]
        self._invariants = Recalled(partial(_see, checks))
        self._model = conformance.Conformance() if with_model else None

    def judge(self, known: dict[Hashable, Any], code: int, event: Event) -> Finding:
        facts = Facts(known, self._registry.resources, self._profile)
        failure = None
        try:
            self._invariants.see(facts, event)
            if self._model is not None and event.kind in conformance.KINDS:
                self._model.see(facts, event)
            truth.after(facts, event)
        except Failed as failed:
            failure = failed.failure
        codes, after, writes = self._registry.codes, code, {}
        for key, value in facts.writes.items():
            old = known.get(key)
            if value is not old:
                writes[key] = value
                after ^= (0 if old is None else codes[key, old]) ^ (0 if value is None else codes[key, value])
        finding = self.memo[code, event] = Finding(event, after, writes, tuple(facts.footprint), failure)
        return finding

    def describe(self, event: Event) -> str:
        return describe_event(event)
