"""A card for each member of a table, and for the latest that have left it.

Two kinds of thread write to the cards. A page's thread calls `refresh`, which looks at the table and reads
what is new, so a monitor with no page open reads nothing of a running command. The table's callers call
`hear`, for what would be gone by the next look: why a command was killed, and the end of its output.

`hear` may run in a finalizer or a signal handler, even inside `refresh`, so it takes no lock. It only sets
fields, and leaves the text for `refresh` to work on.
"""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from backlog.calls import Event
from backlog.errors import BacklogError
from backlog.live.card import Card, Heading
from backlog.live.excerpt import Excerpt, Position
from backlog.live.frames import Result
from backlog.live.masking import Masking
from backlog.live.probe import Probe
from backlog.live.tail import Lines, Tail
from backlog.names import MemberId
from backlog.seams import Exit
from backlog.table import Member
from backlog.values import STREAMS, Settled

log = logging.getLogger("backlog")

GONE_KEPT = 20
READING_S = 0.25
"""How long one refresh reads. The cards that it did not reach come first in the next."""


class View(NamedTuple):
    """A card at one moment."""

    heading: Heading
    tails: tuple[Lines, ...]


class Board:
    def __init__(self, probe: Probe, masking: Masking, earlier: Iterable[Result]) -> None:
        """`earlier` are results from before the board was there to hear of them."""
        self._probe = probe
        self._masking = masking
        self._cards: dict[int, Card] = {}
        self._gone: deque[int] = deque()
        self._end_orders = itertools.count(1)
        self._refreshing = threading.Lock()  # only worker threads take it, and Ctrl-C strikes none of them
        for number, result in enumerate(earlier, 1):
            key = result.member or -number
            self._cards[key] = _card_of(result, masking)
            self._retire(key)

    def attach(self) -> None:
        """Starts to hear from the table, and notes the members that it has already."""
        self._probe.attach(self.hear)
        with suppress(BacklogError):  # a broken table is reported to each page
            for member in self._probe.members():
                self._see(member)

    def hear(self, member: Member, event: Event) -> None:
        try:
            if member.kind == "command":
                self._hear(member, event)
        except Exception:
            log.exception("the monitor failed on %s", member.id)

    def refresh(self) -> dict[int, View]:
        """Every card, as it is now. Raises if the table is broken."""
        with self._refreshing:
            known = set(self._cards.copy())  # before the snapshot, so that a newcomer is not taken for gone
            members = self._probe.members()
            for member in members:
                self._see(member)
            for key in known.difference([member.id for member in members]):
                self._retire(key)
            cards = self._cards.copy()
            deadline = time.monotonic() + READING_S
            for card in sorted(cards.values(), key=lambda card: card.read_at):
                self._read(card)
                card.read_at = time.monotonic()
                if card.read_at > deadline:
                    break
            return {key: View(c.heading(), tuple([t.shown for t in c.tails])) for key, c in cards.items()}

    def _hear(self, member: Member, event: Event) -> None:
        if member.spent and member.id not in self._cards:
            return
        card = self._see(member)
        if event == "started":
            card.started = time.time()
        elif isinstance(event, Settled):
            card.lost, card.collected = event.lost, True
        elif event == "discarding":
            if card.last_excerpts is None:
                card.last_excerpts = self._excerpts(card)
            if card.exit is None or not card.exit.survivors:
                self._retire(member.id)
        elif card.exit is None:
            card.cause = card.cause or event
            if event == "abandoned" and member.process is None:
                self._retire(member.id)

    def _see(self, member: Member) -> Card:
        card = self._cards.get(member.id)
        if card is None:
            tails = Tail(self._masking), Tail(self._masking)
            card = self._cards.setdefault(member.id, Card(member, member.owner or "", tails))
        if not (card.gone or member.spent):
            # A member whose files are kept for its owner (S5) no longer names them.
            card.member = member._replace(directory=member.directory or card.member.directory)
        self._look(card)
        return card

    def _look(self, card: Card) -> None:
        if card.exit is None or card.exit.survivors:
            card.exit = self._probe.look(card.member) or card.exit
            if not card.running:
                card.end_order = card.end_order or next(self._end_orders)

    def _retire(self, key: int) -> None:
        card = self._cards.get(key)
        if card is None or card.gone:
            return
        if card.member.kind == "run":
            del self._cards[key]
            return
        self._look(card)
        card.end_order = card.end_order or next(self._end_orders)
        card.gone = True
        self._gone.append(key)
        if len(self._gone) > GONE_KEPT:
            self._cards.pop(self._gone.popleft(), None)

    def _excerpts(self, card: Card) -> tuple[Excerpt | None, ...]:
        pairs = zip(STREAMS, card.tails, strict=True)
        return tuple([self._probe.read(card.member, stream, tail.position) for stream, tail in pairs])

    def _read(self, card: Card) -> None:
        last = card.exit is not None and not card.exit.survivors  # asked before the read
        excerpts = card.last_excerpts
        if excerpts is None:
            excerpts = self._excerpts(card)
        else:
            card.last_excerpts = ()
        for tail, excerpt in zip(card.tails, excerpts, strict=False):
            if excerpt is not None:
                tail.add(excerpt, last=last)


def _card_of(result: Result, masking: Masking) -> Card:
    # A result that was cut (S5) does not say how many lines it left out.
    out, err = [Tail(masking, Position(line=lines, exact=not lines)) for lines in result.lines]
    out.write(result.stdout, last=True)
    err.write(result.stderr, last=True)
    member = Member(result.member or MemberId(0), "command", "", result.what)
    return Card(member, result.run, (out, err), exit=Exit(result.exit), lost=result.lost, collected=True)
