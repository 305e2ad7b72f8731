"""Asks the search whether the simulation can do what the real system did."""

from backlog_sim.engine.search import Plan, search
from tests.backlog_sim.simos.hosting import hosted

BUDGET = 20_000
BUDGET_FOR_OTHERS = 20
"""Executions spent looking for a second outcome where there should be none."""


class Reached(BaseException):
    """Ends the search early."""


def disagreement(body, real, only=False):
    """None if some schedule of `body` has the real outcome or, with `only`, if each that is tried has."""

    def stopping(system):
        outcome = body(system)
        if outcome == real and not only:
            system.scheduler.escape(Reached())
        return outcome

    plan = Plan(
        reduce=False, max_executions=BUDGET_FOR_OTHERS if only else BUDGET, sample=True, shrink_budget=1
    )
    try:
        findings = search(hosted(stopping), plan)
    except Reached:
        return None
    if findings.counterexample is not None:
        return f"real: {real}\nsimulated: {findings.counterexample.execution.failure}"
    if list(findings.outcomes) == [real]:
        return None
    return f"real: {real}\n" + "\n".join([f"simulated: {outcome}" for outcome in list(findings.outcomes)[:4]])
