"""Runs every check on each event, and remembers the answer: a search meets the same event in the same state
of the facts again and again."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from backlog_sim.engine.events import Event, Finding, Observer
from backlog_sim.engine.failure import Failed
from backlog_sim.engine.registry import Registry
from backlog_sim.spec.check import closing, conformance, kills, live, results, runs, scratch, truth, window
from backlog_sim.spec.check.facts import Facts
from backlog_sim.spec.describe import describe_event
from backlog_sim.spec.events import Profile

Check = Callable[[Facts, Event], None]


class Monitor(Observer):
    def __init__(self, registry: Registry, profile: Profile, with_model: bool = True) -> None:
        super().__init__()
        self._registry = registry
        self._profile = profile
        modules = window, scratch, kills, results, live, runs, closing
        self._checks: list[tuple[Sequence[str], Check]] = [(module.KINDS, module.see) for module in modules]
        if with_model:
            self._checks.append((conformance.KINDS, conformance.Conformance().see))

    def judge(self, known: dict[Hashable, Any], code: int, event: Event) -> Finding:
        facts = Facts(known, self._registry.resources, self._profile)
        failure = None
        try:
            truth.before(facts, event)
            for kinds, check in self._checks:
                if event.kind in kinds:
                    check(facts, event)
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
