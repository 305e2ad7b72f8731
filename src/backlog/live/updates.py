"""The monitor's two streams, each a line of JSON for every change: cards for the page, frames for scripts."""

import json
import threading
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

from anyio import sleep, to_thread

from backlog.agent.results import standing_fields
from backlog.backlog import Backlog
from backlog.errors import BacklogError
from backlog.live.board import Board, View
from backlog.live.card import Heading, ending_words
from backlog.live.frames import Frame, Text
from backlog.live.masking import Masking
from backlog.live.sink import LiveSink
from backlog.live.tail import Lines
from backlog.values import STREAMS, Ended, Signalled, Standing

UPDATE_S = 0.05
HEARTBEAT_UPDATES = 20
"""A quiet stream still says something this often, so that each end notices when the other has gone."""
LONGEST_REST_S = 0.2
TITLE_CHARS = 1000

Json = dict[str, Any]


async def card_updates(board: Board, masking: Masking, closing: threading.Event) -> AsyncIterator[str]:
    """What differs from the last line. Nothing is queued, so a slow page skips states and is never behind."""
    sent: dict[int, View] = {}
    quiet = HEARTBEAT_UPDATES
    while True:
        last, began = closing.is_set(), time.monotonic()
        try:
            views = await to_thread.run_sync(board.refresh)
        except BacklogError as error:
            yield _line(error=str(error))
            return
        spent_s = time.monotonic() - began
        quiet += 1
        if views != sent or quiet >= HEARTBEAT_UPDATES or spent_s > UPDATE_S:
            dropped = [str(key) for key in sent if key not in views]
            yield _line(changed=_changes(sent, views, masking), dropped=dropped)
            sent, quiet = views, 0
        if last:
            return
        await sleep(min(UPDATE_S + 3 * spent_s, LONGEST_REST_S))  # a busy board leaves the host its time


def _changes(sent: Mapping[int, View], views: Mapping[int, View], masking: Masking) -> Json:
    changes = {}
    for key, view in views.items():
        if view != sent.get(key):
            before = sent[key].tails if key in sent else (Lines(), Lines())
            pairs = zip(STREAMS, before, view.tails, strict=True)
            tails = {stream: _tail_change(old, new) for stream, old, new in pairs if old != new}
            changes[str(key)] = {"heading": _heading(view.heading, masking), "tails": tails}
    return changes


def _heading(heading: Heading, masking: Masking) -> Json:
    what, owner, scope = map(masking.name, (heading.what, heading.owner, heading.scope))
    what = what[:TITLE_CHARS] + "…" if len(what) > TITLE_CHARS else what.strip() or "untitled"
    return heading._replace(what=what, owner=owner, scope=scope)._asdict()


def _member(member: Standing, masking: Masking) -> Json:
    return standing_fields(replace(member, what=masking.name(member.what), scope=masking.name(member.scope)))


def _tail_change(old: Lines, new: Lines) -> Json:
    """The page keeps `keep` of the lines that it has, from line `first` on, and adds `lines`."""
    overlap = old.lines[new.first - old.first :] if new.first >= old.first else ()
    keep = 0
    while keep < min(len(overlap), len(new.lines)) and overlap[keep] == new.lines[keep]:
        keep += 1
    return {"first": new.first, "keep": keep, "lines": new.lines[keep:], "exact": new.exact}


async def frame_updates(table: Backlog, live: LiveSink, closing: threading.Event) -> AsyncIterator[str]:
    """The members now, and a viewer's frames since the last line."""
    shown, quiet = None, 0
    with live.watch() as viewer:
        while not viewer.dropped:
            last = closing.is_set()
            frames = viewer.take()  # first, so that a frame's member is listed unless it has left
            try:
                members = table.standing()
            except BacklogError as error:
                yield _line(error=str(error))
                return
            quiet += 1
            if frames or members != shown or quiet == HEARTBEAT_UPDATES:
                shown, quiet = members, 0
                yield _line(
                    members=[_member(m, live._masking) for m in members], frames=[*map(_frame, frames)]
                )
            if last:
                return
            await sleep(UPDATE_S)


def _frame(frame: Frame) -> Json:
    fields: Json = {"run": frame.run, "member": frame.member and str(frame.member)}
    if isinstance(frame, Text):
        return fields | {"texts": [(frame.stream, frame.text, frame.line)]}
    ending = "signalled" if frame.exit == Signalled() else ending_words(frame.exit)
    return fields | {
        "what": frame.what,
        "ending": ending + (f", output lost: {frame.lost}" if frame.lost else ""),
        "ok": frame.exit == Ended(0) and not frame.lost,
        "texts": [("out", frame.stdout, frame.lines[0]), ("err", frame.stderr, frame.lines[1])],
    }


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"
