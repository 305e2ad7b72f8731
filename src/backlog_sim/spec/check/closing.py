"""A close does not wait for a look that the system refuses (R5)."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken

KINDS = ("poll", "wait", "return")


def see(facts: Facts, event: Event) -> None:
    kind, who = event[:2]
    request = facts.request(who)
    if request.verb != "close" or not facts.strict:
        return
    if kind == "return":
        facts.note(("blind to", who), None)
        facts.note(("waited in vain", who), None)
    elif kind == "poll" and event.refused:
        facts.note(("blind to", who), event.job)
    elif kind == "wait" and (job := facts.peek(("blind to", who))):
        facts.note(("blind to", who), None)
        # One such wait may be for another command, which has died since the close last looked at it.
        if facts.peek(("waited in vain", who)):
            broken("R5", f"{who} goes on waiting in a close for {job}, which it is refused a look at")
        if not facts.items("alive under", request.table, None):
            facts.note(("waited in vain", who), True)
