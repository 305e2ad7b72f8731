"""A halt or a release kills what it found (H3, H6, R1, R2), and what was released is not read."""

from backlog_sim.check.facts import Facts, broken
from backlog_sim.describe import describe_request
from backlog_sim.events import WINDOWED, Error, Event, Request

KINDS = ("call", "spawn", "kill", "wait", "poll", "read", "remove", "return")
_RELEASES = ("release", "drop")


def see(facts: Facts, event: Event) -> None:
    kind, who, job = event[:3]
    request = facts.request(who)
    if kind == "call":
        _begin(facts, who, request)
    elif kind == "spawn" and not event.refused:
        facts.add(("has files", request.table, request.owner), job)
        facts.put(("starting", job), True)
    elif kind == "remove" and job and not event.refused:
        facts.discard(("has files", request.table, facts.origin(job).owner), job)
    elif kind == "kill" and event.data == "kill":
        _killed(facts, event)
    elif kind == "wait" and request.verb in ("run", "exec"):
        _started(facts, job, f"{who} began to wait for it")
    elif kind == "poll" and request.verb in WINDOWED:
        # Each poll must ask again whether the command is still the caller's.
        _forbid(facts, who, [job] if facts.get("released", job) else [])
    elif kind == "read" and job in (facts.peek(("must not read", who)) or ()):
        broken("R1", f"{who} read the output of {job}, although its run had been released before")
    elif kind == "return":
        if job:
            _started(facts, job, f"the call of {who} returned")
        if not facts.strict and job:
            facts.put(("handed over", job), True)
        if not isinstance(event.data, Error):
            _end(facts, who, request)
        for name in ("owes", "found", "must not read"):
            facts.note((name, who), None)


def _begin(facts: Facts, who: str, request: Request) -> None:
    if request.verb == "halt":
        alive = facts.items("alive under", request.table, request.scope)
        alive = [job for job in alive if facts.strict or not facts.get("starting", job)]
    elif request.verb in _RELEASES:
        alive, found = (
            [job for job in facts.items(group, request.table, request.owner) if _releasable(facts, job)]
            for group in ("alive for", "has files")
        )
        facts.note(("found", who), tuple(found))
    else:
        if request.verb in ("harvest", "peek", "wait", "exec"):
            _forbid(facts, who, facts.items("released in", request.table))
        return
    facts.note(("owes", who), tuple([(job, facts.get("refusals", job)) for job in alive]) or None)


def _releasable(facts: Facts, job: str) -> bool:
    return facts.strict or bool(facts.get("handed over", job))


def _forbid(facts: Facts, who: str, jobs: list[str]) -> None:
    if jobs:
        facts.note(
            ("must not read", who), frozenset(jobs) | (facts.peek(("must not read", who)) or frozenset())
        )


def _killed(facts: Facts, event: Event) -> None:
    if event.refused:
        facts.put(("refusals", event.job), (facts.get("refusals", event.job) or 0) + 1)
    else:
        facts.add(("killed", event.job), event.job)
    owes = facts.peek(("owes", event.who)) or ()
    facts.note(("owes", event.who), tuple([debt for debt in owes if debt[0] != event.job]) or None)


def _paid(facts: Facts, job: str, refusals: int | None) -> bool:
    """A kill that was refused counts only if it came after the debt: the next halt must try again (H2)."""
    if facts.get("killed", job) or facts.get("gone", job):
        return True
    now = facts.get("refusals", job)
    return bool(now != refusals or (now and facts.get("closed", facts.origin(job).table)))


def _end(facts: Facts, who: str, request: Request) -> None:
    what = f"`{describe_request(request)}` by {who}"
    for job, refusals in facts.peek(("owes", who)) or ():
        if _paid(facts, job, refusals):
            continue
        if facts.get("starting", job):
            facts.put(("doomed", job), ("H3" if request.verb == "halt" else "R2", what, refusals))
        elif facts.get("ended", job):
            broken("H6", f"{what} returned without killing what {job} had left behind")
        else:
            rule = "R1" if request.verb != "halt" else "H3" if facts.strict else "H1"
            broken(rule, f"{job} was running when {what} began, and it returned without sending a kill")
    for job in facts.peek(("found", who)) or ():
        facts.put(("released", job), True)
        facts.add(("released in", request.table), job)


def _started(facts: Facts, job: str, when: str) -> None:
    if not facts.peek(("starting", job)):  # only this caller writes it
        return
    facts.put(("starting", job), None)
    if doomed := facts.get("doomed", job):
        rule, what, refusals = doomed
        if not _paid(facts, job, refusals):
            broken(
                rule, f"{job} was already spawned when {what} began, yet it had been sent no kill when {when}"
            )
        facts.put(("doomed", job), None)
