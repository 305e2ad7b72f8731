"""The window is counted (W2), each wait is followed by a look (H4), and slow work is done unlocked (L5)."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken
from backlog_sim.spec.describe import describe_event
from backlog_sim.spec.events import KILLING, WINDOWED, Row

KINDS = ("spawn", "wait", "expire", "poll", "read", "sink", "queue", "interrupt", "return")


def see(facts: Facts, event: Event) -> None:
    kind, who = event[:2]
    if event.locked and kind == "sink":
        broken("L5", f"{who} called the sink while it held the table")
    if event.locked and facts.strict and kind in ("spawn", "wait", "read"):
        broken("H3", f"{who} {describe_event(event)} while it holds the table, so a halt would have to wait")
    request = facts.request(who)
    if kind == "queue" and request.verb in KILLING and not event.data:
        broken("H3", f"the {request.verb} by {who} waits for a worker thread, behind other calls' steps")
    if kind == "interrupt" and event.data == "during a step":
        broken("W7", f"the cancelled task of {who} went on while its step was still queued or running")
    if request.verb not in WINDOWED:
        if kind == "wait" and request.polls is None and request.verb != "close":
            broken("H3", f"{who} waits in a {request.verb}, which must wait for nothing")
        if kind == "wait" and event.data.place == "beyond":
            broken("H8", f"{who} waited longer than its grace of {request.polls} polls")
        return
    last = facts.peek(("last in window", who))
    if kind == "wait":
        _wait(facts, event, last)
        facts.note(("last in window", who), "wait")
    elif kind == "expire":
        facts.note(("expired", who), True)
    elif kind == "poll" and last != "ended":
        facts.note(
            ("last in window", who), "running" if event.data is None and not event.refused else "ended"
        )
    elif kind == "return":
        verdict = event.data[0] if type(event.data) is tuple else event.data
        backgrounded = isinstance(verdict, Row) and verdict.ending == "running"
        if backgrounded and request.polls and not facts.peek(("expired", who)):
            broken("W2", f"{who} gave up on its command before its {request.polls} polls were over")
        if backgrounded and last == "wait" and facts.strict:
            broken("W2", f"{who} did not look at its command after the window's last wait")
        facts.note(("last in window", who), None)
        facts.note(("expired", who), None)


def _wait(facts: Facts, event: Event, last: str | None) -> None:
    request, interval_ms = facts.request(event.who), event.data.interval_ms
    if event.data.place == "beyond":
        rule, did = "W2" if request.polls else "W3", f"waited more than the window's {request.polls} polls"
    elif interval_ms != request.interval_ms:
        rule, did = "W2", f"waited {interval_ms} ms, and the interval is {request.interval_ms} ms"
    elif last == "wait":
        rule, did = "W2", "waited twice without a look in between"
    elif last == "ended":
        rule, did = "H4", "went on waiting after it had seen its command end"
    else:
        return
    if not facts.get("closed", request.table):  # then it may be waiting to reap (R5)
        broken(
            "C3" if request.verb == "wait" and event.data.place == "beyond" else rule, f"{event.who} {did}"
        )
