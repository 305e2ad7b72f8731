"""Tries the seeded defects against a set of scenarios, to show what the scenarios would not notice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from backlog_sim.defects.defect import Defect
from backlog_sim.engine.failure import EVIDENCE
from backlog_sim.run.runner import Result, plan_for, run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.rules import RULES


@dataclass(frozen=True)
class Audit:
    defects: Sequence[Defect]
    catches: Mapping[str, Result]
    """By defect: the first failure that it caused."""
    passing: Sequence[Scenario]
    failing: Sequence[Result]
    """These fail with no defect, so they were left out."""

    @property
    def missed(self) -> list[Defect]:
        return [defect for defect in self.defects if defect.name not in self.catches]

    @property
    def unexercised(self) -> list[str]:
        """The rules that have defects, of which none was caught."""
        caught = {defect.rule for defect in self.defects if defect.name in self.catches}
        return [rule for rule in RULES if rule not in caught and rule not in self.unmeasured]

    @property
    def unmeasured(self) -> list[str]:
        """The rules that have no seeded defect, so the audit cannot measure them."""
        return [rule for rule in RULES if all(defect.rule != rule for defect in self.defects)]

    def claims(self, rule: str) -> bool:
        return any(rule in scenario.rules for scenario in self.passing)


def audit(
    scenarios: Iterable[Scenario],
    defects: Sequence[Defect],
    seed: int = 0,
    tried: Callable[[Defect, Result | None], object] = lambda defect, catch: None,
) -> Audit:
    """`tried` is told of each defect once it is caught or missed."""
    baseline = sorted([_run(scenario, Backend(), seed) for scenario in scenarios], key=lambda r: r.executions)
    passing = [result.scenario for result in baseline if result.verdict == "passed"]
    catches = {}
    for defect in defects:
        if catch := _first_catch(defect, passing, seed):
            catches[defect.name] = catch
        tried(defect, catch)
    return Audit(defects, catches, passing, [result for result in baseline if result.verdict == "failed"])


def _first_catch(defect: Defect, cheapest_first: Sequence[Scenario], seed: int) -> Result | None:
    backend = defect.backend()
    for scenario in sorted(cheapest_first, key=lambda scenario: defect.rule not in scenario.rules):
        result = _run(scenario, backend, seed)
        if result.failure is not None and result.failure.kind in EVIDENCE:
            return result
    return None


def _run(scenario: Scenario, backend: Backend, seed: int) -> Result:
    return run_scenario(scenario, backend, replace(plan_for(scenario, backend, seed), shrink_budget=0))
