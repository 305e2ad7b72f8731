"""An execution as rows of plain data, each in the lane of one actor or process."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import Literal, NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.harness.prefix import turn_of
from backlog_sim.report.look import count
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.describe import describe_event


class Lane(NamedTuple):
    name: str
    kind: Literal["actor", "process"]


class TimelineRow(NamedTuple):
    index: int  # type: ignore[assignment]  # hides `tuple.index`, which no one needs here
    """The position in the log of its event. For a `fold`, of one of those that it stands for."""
    time_ms: int
    lane: int | None
    """An index into the lanes. None for a row about the whole execution."""
    kind: str
    """The event's, or `fold` for repeats, `preempted`, or `failure` where no one event is at fault."""
    text: str
    """Safe to print, but not escaped for markup."""
    depth: int = 0
    """How many calls on a table the actor is inside."""
    source: int | str | None = None
    """On a step's first row: its line in the scenario, or `file.py:12`."""
    failing: bool = False
    routine: bool = False
    """It says nothing that bears on the failure, and may be left out."""


class Timeline(NamedTuple):
    lanes: tuple[Lane, ...]
    rows: tuple[TimelineRow, ...]


def timeline_of(counterexample: Counterexample) -> Timeline:
    execution = counterexample.execution
    return timeline(execution.log, execution.failure, counterexample.preempted)


def timeline(
    log: Sequence[Event], failure: Failure | None = None, preempted: Collection[int] = ()
) -> Timeline:
    """`preempted` holds the choices, counted from 0, that stopped a task which could have gone on."""
    names = dict.fromkeys(_lane(event.who) for event in log if event.who and event.kind not in _NO_LANE)
    waiting = _waiting(failure)
    names.update(dict.fromkeys(waiting))
    lanes = sorted(names, key=lambda lane: (lane.kind, lane.name == "finally"))
    numbers = {lane: number for number, lane in enumerate(lanes)}
    rows = list(_rows(log, numbers, preempted))
    if failure is not None:
        end_ms = next((event.data for event in reversed(log) if event.kind == "time"), 0)
        end = TimelineRow(len(log) - 1, end_ms, None, "failure", printable(failure.message), failing=True)
        if (at := _at_fault(rows, failure)) is not None:
            rows[at] = rows[at]._replace(failing=True)
        else:
            rows += [end._replace(lane=numbers[lane], text=text) for lane, text in waiting.items()] or [end]
    shown = tuple([lane._replace(name=printable(lane.name)) for lane in lanes])
    return Timeline(shown, tuple(_fold_polls(log, _fold_retries(_with_routine(log, rows)))))


_NO_LANE = ("open", "turn", "step")


@lru_cache(maxsize=1024)
def _lane(who: str) -> Lane:
    turn = turn_of(who)
    # A call from inside a sink or a finalizer is made under the actor's name and a plus.
    return Lane(who.rstrip("+") or who, "actor") if turn.kind == "actor" else Lane(turn.name, "process")


def _rows(log: Sequence[Event], lanes: dict[Lane, int], preempted: Collection[int]) -> Iterator[TimelineRow]:
    several_tables = sum([event.kind == "open" for event in log]) > 1
    depths: dict[int | None, int] = {}
    sources: dict[int | None, int | str] = {}
    now_ms, choice, last = 0, 0, ""
    for index, event in enumerate(log):
        lane = lanes.get(_lane(event.who))
        if event.kind == "time":
            now_ms = event.data
        elif event.kind == "step":
            sources[lane] = event.data
        elif event.kind == "turn" and event.who.startswith("="):
            choice += 1  # of a value, by the actor that is running
        elif event.kind == "turn":
            if event.data and choice in preempted and (stopped := lanes.get(_lane(last))) is not None:
                text = f"is preempted by {printable(_lane(event.who).name)}"
                yield TimelineRow(index, now_ms, stopped, "preempted", text, depths.get(stopped, 0))
            choice, last = choice + bool(event.data), event.who
        elif event.kind != "open":
            text = describe_event(event)
            if event.kind == "call" and several_tables:
                text += f" (on {event.data.table})"
            text += ", holding the table" * event.locked
            depth = depths.get(lane, 0)
            yield TimelineRow(
                index, now_ms, lane, event.kind, printable(text), depth, sources.pop(lane, None)
            )
            depths[lane] = max(0, depth + (event.kind == "call") - (event.kind == "return"))


def _waiting(failure: Failure | None) -> dict[Lane, str]:
    if failure is None or failure.kind != "deadlock":
        return {}
    parts = [detail.partition(" waits for ") for detail in failure.details]
    return {_lane(who): printable(f"still waits for {what}") for who, found, what in parts if found}


def _at_fault(rows: Sequence[TimelineRow], failure: Failure) -> int | None:
    if not rows or failure.kind not in ("invariant", "model", "expect"):
        return None
    if failure.kind == "expect" and failure.compared is None and failure.place is not None:
        # An error that nothing names can come to light long after its step, when `outcomes` are matched.
        lines: dict[int | None, int | str | None] = {}
        for number, row in enumerate(rows):
            lines[row.lane] = row.source or lines.get(row.lane)
            if lines[row.lane] == failure.place[0] and row.text.startswith("returns error"):
                return number
    return len(rows) - 1


def _with_routine(log: Sequence[Event], rows: Sequence[TimelineRow]) -> list[TimelineRow]:
    """Marks idle locks and reads as routine, except in the failing call and beside another actor's steps."""
    actors: dict[int, set[int | None]] = {}
    for row in rows:
        if row.depth and row.kind != "note":
            actors.setdefault(row.time_ms, set()).add(row.lane)
    marked = list(rows)
    inside: set[int | None] = set()
    for at in reversed(range(len(rows))):
        row = rows[at]
        if row.failing:
            inside.add(row.lane)
        if row.depth == 0:
            inside.discard(row.lane)
        elif row.kind in ("lock", "read") and row.lane not in inside and _is_idle(log[row.index]):
            marked[at] = row._replace(routine=row.source is None and len(actors[row.time_ms]) == 1)
    return marked


def _is_idle(event: Event) -> bool:
    if event.refused:
        return False
    match event.kind:
        case "poll":
            return event.data is None
        case "read":
            return not event.data.data
    return event.kind in ("wait", "lock")


def _fold_retries(rows: Sequence[TimelineRow]) -> list[TimelineRow]:
    """Of a step that goes alike time after time, as with `until`, all but the first and last become one row.

    One at the instant of a preemption stays, since it may be a part of the race.
    """
    by_lane: dict[int | None, list[list[int]]] = {}
    """The positions of each step's rows."""
    for at, row in enumerate(rows):
        if isinstance(row.source, int):
            by_lane.setdefault(row.lane, []).append([])
        if row.lane in by_lane:
            by_lane[row.lane][-1].append(at)
    racing = {row.time_ms for row in rows if row.kind == "preempted"}

    def likeness(step: list[int]) -> object:
        if any(rows[at].time_ms in racing for at in step):
            return step  # which is like no other
        return [(rows[at].source, rows[at].text) for at in step]

    kept = dict(enumerate(rows))
    for steps in by_lane.values():
        for _, alike in groupby(steps, likeness):
            if len(between := list(alike)[1:-1]) > 1:
                for at in chain(*between):
                    del kept[at]
                at, end_ms = between[0][-1], rows[between[-1][-1]].time_ms
                text = f"the same {len(between):,} more times, to {end_ms} ms"
                kept[at] = TimelineRow(rows[at].index, rows[at].time_ms, rows[at].lane, "fold", text)
    return [kept[at] for at in sorted(kept)]


def _fold_polls(log: Sequence[Event], rows: Sequence[TimelineRow]) -> Iterator[TimelineRow]:
    """Instants at which nothing happens but polls that find nothing become one row for each lane."""
    instants = [list(group) for _, group in groupby(rows, key=lambda row: row.time_ms)]

    def is_idle(instant: list[TimelineRow]) -> bool:
        return all(not row.failing and row.source is None and _is_idle(log[row.index]) for row in instant)

    for idle, group in groupby(instants, key=is_idle):
        run = list(group)
        flat = [row for instant in run for row in instant]
        if not idle or len(run) < 2:
            yield from flat
            continue
        for lane in dict.fromkeys(row.lane for row in flat):
            own = [row for row in flat if row.lane == lane]
            polls = sum([row.kind == "wait" for row in own])
            jobs = ", ".join(dict.fromkeys(log[row.index].job for row in own if row.kind == "poll"))
            text = count(polls, "idle poll") + f" of {jobs}" * bool(jobs)
            text = printable(f"{text}, to {own[-1].time_ms} ms")
            yield TimelineRow(flat[-1].index, flat[0].time_ms, lane, "fold", text, own[0].depth)
