"""Live output: none without a sink (L1), a fair share each poll (L2), in order and once (L3 to L5)."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken
from backlog_sim.spec.check.truth import extent, written_from
from backlog_sim.spec.events import WINDOWED, Row

KINDS = ("poll", "read", "sink", "wait", "return")
_BYTES_PER_MS = 32


def see(facts: Facts, event: Event) -> None:
    kind, who, job, data = event[:4]
    request = facts.request(who)
    settings = facts.peek(("settings", request.table))
    if not settings.sink:
        if kind == "poll" and event.refused:
            facts.put(("given up", job), True)
        early = kind == "read" and request.verb != "peek" and job and not facts.get("ended", job)
        if early and not facts.get("given up", job):
            broken("L1", f"{who} read the output of {job} while it ran, although there is no sink")
        return
    share = (request.interval_ms if request.verb in WINDOWED else settings.interval_ms) * _BYTES_PER_MS
    if kind == "poll":
        running = data is None and not event.refused
        facts.note(("room", who, job), (("out", share), ("err", share)) if running else None)
        facts.note(("looked at", who), (facts.peek(("looked at", who)) or frozenset()) | {job})
        if running and request.verb in ("run", "exec") and facts.origin(job) == request:
            _expect_chunks(facts, who, job, share)
    elif kind == "read" and event.refused:
        _settle(facts, who, data.stream, share)
        facts.put(("read failed", job, data.stream), True)
    elif kind == "sink":
        _chunk(facts, event, share)
    elif kind == "wait":
        _starved(facts, who)
    elif kind == "return":
        if isinstance(data, Row) and data.ending == "running":
            _starved(facts, who)
        facts.note(("due", who), None)
        for seen in facts.peek(("looked at", who)) or ():
            facts.note(("room", who, seen), None)
        facts.note(("looked at", who), None)


def _expect_chunks(facts: Facts, who: str, job: str, share: int) -> None:
    due = []
    for stream in ("out", "err"):
        size, rewritten = extent(facts, job, stream)
        unsent = size - (facts.get("sent", job, stream) or 0)
        if unsent > 0 and not rewritten:
            due.append((job, stream, min(unsent, share)))
    facts.note(("due", who), tuple(due) or None)


def _settle(facts: Facts, who: str, stream: str, size: int) -> None:
    left = [(j, s, n - size * (s == stream)) for j, s, n in facts.peek(("due", who)) or ()]
    facts.note(("due", who), tuple([entry for entry in left if entry[2] > 0]) or None)


def _starved(facts: Facts, who: str) -> None:
    for job, stream, size in facts.peek(("due", who)) or ():
        if not extent(facts, job, stream)[1]:
            rule = "L3" if any(facts.get("read failed", job, each) for each in ("out", "err")) else "L2"
            broken(
                rule,
                f"{job} had {size:,} more bytes of {stream} within this poll's share, and they were not sent",
            )


def _chunk(facts: Facts, event: Event, share: int) -> None:
    who, job, (run, _, stream, data) = event.who, event.job, event.data
    if not job:
        broken("L5", f"{who} gave the sink bytes that it had not just read from {stream}")
    if run != facts.origin(job).owner:
        broken(
            "O2", f"a chunk of {job}, which belongs to {facts.origin(job).owner}, was sent as one of {run}"
        )
    room = dict(facts.peek(("room", who, job)) or ())
    if not room:
        broken("L2", f"{who} sent a chunk of {job} without a look that found it running")
    room[stream] -= len(data)
    if room[stream] < 0:
        broken("L2", f"{who} sent more than {share:,} bytes of {stream} after one look")
    facts.note(("room", who, job), tuple(room.items()))
    _settle(facts, who, stream, len(data))

    sent = facts.get("sent", job, stream) or 0
    comparable = facts.strict and not extent(facts, job, stream)[1]
    if comparable and (due := written_from(facts, job, stream, sent)[: len(data)]) != data:
        whole = written_from(facts, job, stream, 0)
        afresh = facts.request(who) != facts.origin(job) and whole.startswith(data)
        rule = "L3" if facts.get("read failed", job, stream) else "L4" if afresh else "L5"
        compared = due.decode(errors="replace"), data.decode(errors="replace")
        broken(
            rule,
            f"a chunk of {job} does not follow on from the {sent:,} bytes of {stream} sent so far",
            compared,
        )
    facts.put(("sent", job, stream), sent + len(data))
