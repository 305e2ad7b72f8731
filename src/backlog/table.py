"""The members and their claims: plain state and transitions, with no I/O and no lock.

    enter ──> starting ──attach──> in its window ──hand_over──> backgrounded ──take──> gone
                                        └─────────────────take─────────────────────────┘

- A command is a member before its process exists (H3), and until it has been killed or has ended.
- Its claim moves one way: window, run, nobody (O1).
- Whoever takes a member out owns its process and directory, so a result exists once (O3). A call that
  fails before it has returned the result puts the member back (O5).
- A taken command whose descendants live on stays as a *spent* entry. That is no member, and is neither
  listed nor counted, but a halt, a release or a close still finds it (H6).

Ctrl-C can strike between any two lines, so a transition commits with one write to `members`. The index
`claimed` is widened before that write and narrowed after it, and whoever reads it checks the member.
Transitions return immutable values: nothing that leaves the lock can change.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from backlog.names import MemberId, covers
from backlog.seams import Exit, Process
from backlog.values import Kind, Settled, Standing


class Cursor(NamedTuple):
    """How far one stream has been sent to the sink."""

    offset: int = 0
    rewritten: bool = False


Cursors = tuple[Cursor, ...]


class Member(NamedTuple):
    id: MemberId
    kind: Kind
    scope: str
    what: str
    owner: str | None = None
    claim: Literal["window", "run", "nobody"] = "nobody"
    process: Process | None = None
    directory: str = ""
    stopping: bool = False
    """A halt has reached a member that has no process to kill."""
    spent: bool = False
    cursors: Cursors | None = None
    """None while a call has them out, so that only one call at a time feeds the sink (L5)."""
    releases: int = 0
    """How often its owner had been released when it was entered."""
    result: Settled | None = None
    """Set once its output has been read, after which its files may be gone."""


Members = tuple[Member, ...]
Taken = dict[MemberId, Member]
"""What one call has out of the table."""
_MOST_RELEASES = 1024


class Table:
    def __init__(self) -> None:
        self.members: dict[MemberId, Member] = {}
        self.claimed: dict[str | None, set[MemberId]] = {}
        """Commands by owner, so that a harvest does not pay for other runs' members."""
        self.kept: dict[str | None, tuple[str, ...]] = {}
        """Directories that outlive their members, by the owner whose release removes them."""
        self.released: dict[str, int] = {}
        """How often each of the latest owners to be released has been."""
        self.minted = 0
        self.closed = False

    # A command's own call

    def mint(self) -> MemberId:
        self.minted += 1
        return MemberId(self.minted)

    def enter(self, id: MemberId, owner: str, scope: str, what: str) -> None:
        self.claimed.setdefault(owner, set()).add(id)
        self.members[id] = Member(
            id, "command", scope, what, owner, "window", releases=self.released.get(owner, 0)
        )

    def attach(self, id: MemberId, process: Process, directory: str) -> tuple[Member, bool]:
        """Gives a starting command its process. Also says whether the table has closed meanwhile."""
        member = self.members[id] = self.members[id]._replace(process=process, directory=directory)
        return member, self.closed

    def is_owned(self, id: MemberId) -> bool:
        member = self.members.get(id)
        return member is not None and member.claim != "nobody" and not member.spent

    def hand_over(self, id: MemberId, cursors: Cursors | None) -> bool:
        """Ends a wait with the command still running. False if it is no longer the caller's."""
        if not self.is_owned(id):
            return False
        member = self.members[id]
        self.members[id] = member._replace(claim="run", cursors=cursors or member.cursors)
        return True

    def settle(self, id: MemberId, exit: Exit, taken: Taken) -> Member | None:
        """Takes an ended command for the call that waited on it. A released one stays for a harvest (R1)."""
        return self._take(self.members[id], exit, taken) if self.is_owned(id) else None

    def abandon(self, id: MemberId, process: Process | None, directory: str) -> Member | None:
        """Disowns a command whose call failed. One with no process leaves at once (W6)."""
        member = self.members.get(id)
        if member is None or member.spent:
            return None
        member = member._replace(process=process, directory=directory)
        if process is None:
            self._remove(member)
            return member
        return self._disown([member])[0]

    # Backgrounded commands

    def find(self, owner: str, id: MemberId, lend_cursors: bool = False) -> Member | None:
        member = self.members.get(id)
        if member is None or member.owner != owner or member.claim != "run" or member.spent:
            return None
        if lend_cursors:
            self.members[id] = member._replace(cursors=None)
        return member

    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        """What a harvest looks at (O4): the owner's backgrounded commands, and nobody's."""
        found = [m for m in self._of(owner) if (m.claim == "run" or m.spent) and m.id != skip]
        if lend_cursors:
            self.members.update({m.id: m._replace(cursors=None) for m in found})
        found += [m for m in self._of(None) if m.process is not None]
        return tuple(sorted(found))

    def collect(
        self, exits: Mapping[MemberId, Exit], cursors: Mapping[MemberId, Cursors], taken: Taken
    ) -> Members:
        """Takes the ended commands that no other call took first, and gets lent cursors back."""
        for id, lent in cursors.items():
            if self.is_owned(id):
                self.members[id] = self.members[id]._replace(cursors=lent)
        return tuple(
            [self._take(self.members[id], exit, taken) for id, exit in exits.items() if id in self.members]
        )

    def put_back(self, takens: Iterable[Taken]) -> Members:
        """Undoes their taking. Leaves and returns those that a release or a close has passed meanwhile."""
        unwanted = []
        for taken in takens:
            for id, member in list(taken.items()):
                if self.closed or self.released.get(member.owner or "", member.releases) != member.releases:
                    unwanted.append(member._replace(spent=id in self.members))
                    continue
                self.claimed.setdefault(member.owner, set()).add(id)
                self.members[id] = member._replace(claim="run") if member.owner else member
                del taken[id]
        return tuple(unwanted)

    def keep(self, owner: str | None, directory: str) -> bool:
        if not self.closed:
            self.kept[owner] = (*self.kept.get(owner, ()), directory)
        return not self.closed

    # Stopping

    def halt(self, scope: str | None) -> Members:
        reached = tuple(self._under(scope))
        self.members.update({m.id: m._replace(stopping=True) for m in reached if m.process is None})
        return reached

    def release(self, owner: str) -> tuple[Members, tuple[str, ...]]:
        """Returns the owner's commands, now nobody's, and the directories that were kept for it."""
        self.released[owner] = self.released.pop(owner, 0) + 1
        if len(self.released) > _MOST_RELEASES:
            del self.released[next(iter(self.released))]
        return self._disown(self._of(owner)), self.kept.pop(owner, ())

    def close(self) -> tuple[Members, tuple[str, ...]]:
        """Halts and releases everything. The members stay until they are killed, for a racing halt (H3)."""
        self.closed = True
        self.halt(None)
        commands = self._disown([m for m in self._under(None) if m.kind == "command"])
        kept, self.kept = self.kept, {}
        return commands, tuple(sorted([directory for some in kept.values() for directory in some]))

    def drain(self, ids: Iterable[MemberId]) -> Members:
        """Takes out killed commands without waiting to see them end."""
        drained = tuple([self.members[id] for id in ids if id in self.members])
        for member in drained:
            self._remove(member)
        return drained

    # Delegated runs

    def enrol(self, scope: str, what: str) -> MemberId | None:
        if self.closed:
            return None
        id = self.mint()
        self.members[id] = Member(id, "run", scope, what)
        return id

    def stopping(self, id: MemberId) -> bool:
        member = self.members.get(id)
        return member is not None and member.kind == "run" and member.stopping

    def leave(self, id: MemberId) -> None:
        if id in self.members and self.members[id].kind == "run":
            del self.members[id]

    # Listing

    def standing(self, scope: str | None) -> tuple[Standing, ...]:
        return tuple([Standing(m.id, m.scope, m.what, m.kind) for m in self._under(scope) if not m.spent])

    def trees(self) -> tuple[tuple[str, Process], ...]:
        return tuple([(m.owner, m.process) for m in self._under(None) if m.owner and m.process])

    def _under(self, scope: str | None) -> list[Member]:
        """In id order, which `members` loses when one is put back."""
        return sorted([member for member in self.members.values() if covers(scope, member.scope)])

    def _of(self, owner: str | None) -> list[Member]:
        indexed = map(self.members.get, sorted(self.claimed.get(owner, ())))
        return [member for member in indexed if member is not None and member.owner == owner]

    def _disown(self, members: list[Member]) -> Members:
        if not members:
            return ()
        self.claimed.setdefault(None, set()).update([m.id for m in members])
        disowned = {m.id: m._replace(owner=None, claim="nobody", cursors=None) for m in members}
        self.members.update(disowned)
        for member in members:
            if member.owner is not None:
                self._unindex(member)
        return tuple(disowned.values())

    def _take(self, member: Member, exit: Exit, taken: Taken) -> Member:
        # No call comes between the write to `members` and that to `taken`, so Python handles no signal there.
        if exit.survivors:
            self.members[member.id] = member._replace(spent=True, directory="", cursors=None, result=None)
            taken[member.id] = member
        else:
            del self.members[member.id]
            taken[member.id] = member
            self._unindex(member)
        return member

    def _remove(self, member: Member) -> None:
        del self.members[member.id]
        self._unindex(member)

    def _unindex(self, member: Member) -> None:
        ids = self.claimed[member.owner]
        ids.discard(member.id)
        if not ids:
            del self.claimed[member.owner]
