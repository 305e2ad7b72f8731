"""Finding every process of a tree, and signalling it and no other (H5).

This is done in the host, so that a halt waits for nothing that the watcher is doing and works without it.
"""

import signal
from collections.abc import Sequence
from typing import Protocol, TypeVar

from backlog.host import procfs, wire
from backlog.host.link import Link
from backlog.host.procfs import Entry

_MOST_PASSES = 8
"""A tree that still forks after so many is left to the watcher, which kills whatever surfaces."""


class MarkedTree(Protocol):
    """What identifies the processes of one command: its watcher, its mark and its root's pid."""

    link: Link
    mark: int
    pid: int
    writer_killed: bool

    def state(self) -> int: ...


T = TypeVar("T", bound=MarkedTree)


def find(trees: Sequence[T]) -> list[tuple[Entry, T]]:
    """The trees' live processes: roots first, and parents before their children.

    A process belongs to a tree if it has its mark, or has lost its mark but not its session, or descends
    from one that belongs. The last takes in the commands of a nested host, which have marks of their own.
    """
    if not trees:
        return []
    watchers = {tree.link.pid for tree in trees}
    since = min([tree.link.born for tree in trees])
    entries = {e.pid: e for e in procfs.everyone() if e.born >= since and not e.dead}
    by_mark = {tree.mark: tree for tree in trees}
    # Asked after the scan: only a watcher that lives can vouch that a session's id has not been reused.
    trusted = {link for link in {tree.link for tree in trees} if not link.is_lost()}
    by_session = {t.pid: t for t in trees if t.pid and t.link in trusted and not t.state() & wire.GONE}

    known: dict[int, T] = {}
    children: dict[int, list[Entry]] = {}
    for entry in entries.values():
        children.setdefault(entry.parent, []).append(entry)
        if entry.is_watcher and entry.pid in watchers:  # it has a mark while it spawns
            continue
        if mark := procfs.mark_of(entry.pid):
            tree = by_mark.get(mark)
        else:
            tree = by_session.get(entry.session)
            if tree and wire.LINUX and entry.parent != tree.link.pid:
                tree = None
        if tree:
            known[entry.pid] = tree

    found = [(entries[pid], tree) for pid, tree in known.items() if entries[pid].parent not in known]
    found.sort(key=lambda pair: pair[0].pid != pair[1].pid)
    seen = {entry.pid for entry, _ in found}
    for parent, tree in found:  # grows as it is read
        for child in children.get(parent.pid, ()):
            if child.pid not in seen and child.born >= parent.born:
                seen.add(child.pid)
                found.append((child, tree))
    return found


def signal_all(trees: Sequence[T], number: signal.Signals) -> dict[T, OSError]:
    """Signals parents first, so that no shell sees its child die and goes on to its next line."""
    refused: dict[T, OSError] = {}
    done: set[tuple[int, int]] = set()
    # A killed process cannot fork, so a pass that finds nothing new has found all. SIGTERM gets one pass:
    # what is started after it is the command's own cleaning up.
    for done_passes in range(_MOST_PASSES if number == signal.SIGKILL else 1):
        # A nested host's watcher is spared: it ends by itself once it has cleaned up after that host.
        fresh = [(e, tree) for e, tree in find(trees) if (e.pid, e.born) not in done and not e.is_watcher]
        if not fresh:
            break
        if not done_passes:
            rooted = {tree for entry, tree in fresh if entry.pid == tree.pid}
            for _, tree in fresh:
                tree.writer_killed |= tree not in rooted and not tree.state() & wire.DRAINED
        for entry, tree in fresh:
            done.add((entry.pid, entry.born))
            try:
                procfs.send_signal(entry, number)
                if entry.stopped and number != signal.SIGKILL:
                    procfs.send_signal(entry, signal.SIGCONT)
            except (ProcessLookupError, FileNotFoundError):
                pass
            except PermissionError as error:
                refused[tree] = error
    return refused
