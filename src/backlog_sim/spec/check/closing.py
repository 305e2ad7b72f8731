"""A close waits for all that it has killed to die, but not for what it is refused a look at (R5)."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken
from backlog_sim.spec.events import Error

KINDS = ("kill", "poll", "wait", "return")


def see(facts: Facts, event: Event) -> None:
    kind, who = event[:2]
    request = facts.request(who)
    if request.verb != "close" or not facts.strict:
        return
    killed = facts.peek(("closing", who)) or ()
    if kind == "kill" and not event.refused:
        facts.note(("closing", who), (*killed, event.job))
    elif kind == "return":
        for job in () if isinstance(event.data, Error) else killed:
            if not facts.get("gone", job):
                broken("R5", f"the close by {who} returned while a process of {job} still lived")
        facts.note(("closing", who), None)
        facts.note(("blind to", who), None)
        facts.note(("waited in vain", who), None)
    elif kind == "poll" and event.refused:
        facts.note(("blind to", who), event.job)
        facts.note(("closing", who), tuple([job for job in killed if job != event.job]))
    elif kind == "wait" and (job := facts.peek(("blind to", who))):
        facts.note(("blind to", who), None)
        # One such wait may be for another command, which has died since the close last looked at it.
        if facts.peek(("waited in vain", who)):
            broken("R5", f"{who} goes on waiting in a close for {job}, which it is refused a look at")
        if not facts.items("alive under", request.table, None):
            facts.note(("waited in vain", who), True)
