"""One case's exchange with an adapter in seams mode.

The search cannot see a foreign table, so it stands on one assumption: what a call says next follows from
what it has been told, and from the table as the last lock section left it. A `Point` is one such past, and
remembers what the call said there. That serves three ends:

- points stand for the table and the calls in the search's fingerprints;
- a reply that is known need not be waited for, so requests go out in batches;
- every reply is still read, and one that differs shows that the assumption is false.
"""

from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.calls import KEYS
from backlog_sim.conformance.protocol.messages import Message, Reply
from backlog_sim.conformance.protocol.reader import AdapterError, excerpt, read_result
from backlog_sim.conformance.protocol.wire import line_of

_BATCH = 200
"""How many lines may be written ahead."""


class Inconsistent(AdapterError):
    """The adapter gave two different replies after the same exchange."""


@dataclass(eq=False, repr=False, slots=True)
class Point:
    id: int
    op: str
    """The `op` of the request that began the call."""
    request: bytes
    reply: bytes = b""
    message: Message = field(init=False)  # set as soon as it is asked
    result: Any = None
    """The call's result, once it has returned."""
    after: "dict[Hashable, Point]" = field(default_factory=dict)


class Dialogue:
    def __init__(self, link: AdapterProcess) -> None:
        self._link = link
        self.start = Point(0, "", b"")
        self._ids: dict[str, int] = {}
        self._unsent: list[Point] = []
        self._unchecked: deque[Point] = deque()

    def id_of(self, caller: str) -> int:
        """The caller's request id. It is the same in every execution, so lines can be compared as bytes."""
        return self._ids.setdefault(caller, len(self._ids) + 2)

    def repeat(self, point: Point) -> Point:
        self._unsent.append(point)
        if len(self._unsent) >= _BATCH:
            self._check(self._flush())
        return point

    def ask(self, before: Point, key: Hashable, id: int, fields: Mapping[str, Any]) -> Point:
        """Sends a request whose reply is not known yet, and waits for that reply."""
        op = before.op if fields["op"] == "resume" else fields["op"]
        point = Point(id, op, line_of({"id": id, **fields}))
        self._unsent.append(point)
        self.finish()
        if isinstance(point.message, Reply) and (point.message.error != "crash" or op not in KEYS):
            point.result = self._link.result(op, point.message)
        before.after[key] = point
        return point

    def finish(self) -> None:
        """Reads every outstanding reply, and checks it against the one that was predicted."""
        self._flush()
        self._check(0)

    def _flush(self) -> int:
        points, self._unsent = self._unsent, []
        self._link.send_lines([p.request for p in points], resets=any(p.op == "reset" for p in points))
        self._unchecked += points
        return len(points)

    def _check(self, spare: int) -> None:
        link = self._link
        while len(self._unchecked) > spare:
            point = self._unchecked.popleft()
            line = link.line_for(f"a line of `{point.op}`")
            if not point.reply:
                point.reply, point.message = line, link.read(line, point.id)
            elif line != point.reply and not _alike(point.op, link.read(line, point.id), point.message):
                raise Inconsistent(
                    f"the adapter's `{point.op}` went on in two ways after one past",
                    f"It was sent  {excerpt(point.request)}",
                    f"First it said {excerpt(point.reply)}",
                    f"Then it said  {excerpt(line)}",
                )


def _alike(op: str, *messages: Message) -> bool:
    """Whether two replies say the same. An error's `detail` need not: it may hold an address."""
    one, other = [m.error or read_result(op, m) if isinstance(m, Reply) else m for m in messages]
    return one == other
