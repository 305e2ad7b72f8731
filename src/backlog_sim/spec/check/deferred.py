"""A call that is made with the table held returns at once, and is carried out at the unlock (R4)."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken
from backlog_sim.spec.describe import describe_answer, describe_request
from backlog_sim.spec.events import Error

KINDS = ("defer", "call", "return")


def see(facts: Facts, event: Event) -> None:
    kind, who, _, data = event[:4]
    if kind == "defer":
        facts.note(("deferred", who), data)
    elif kind == "call" and who.endswith("+") and facts.request(holder := who[:-1]).verb == "hold":
        waiting = facts.peek(("deferred", holder)) or ()
        if waiting[:1] != (data,):
            broken("R4", f"{holder} carries out `{describe_request(data)}` out of its turn")
        facts.note(("deferred", holder), waiting[1:] or None)
    elif kind == "return" and facts.request(who).verb == "hold":
        waiting = facts.peek(("deferred", who))
        facts.note(("deferred", who), None)
        if isinstance(data, Error):  # Ctrl-C, in a grace
            return
        if odd := [answer for answer in data if answer not in (0, None)]:
            broken("R4", f"a call that {who} made with the table held gave {describe_answer(odd[0])} at once")
        if waiting:
            broken(
                "R4",
                f"{who} has unlocked the table, and `{describe_request(waiting[0])}` was not carried out",
            )
