"""The host's handle on one command's process tree."""

import errno
import weakref
from contextlib import suppress

from backlog.host import strays, wire
from backlog.host.link import Line, Link
from backlog.seams import Exit
from backlog.values import Ended, Signalled


class HostProcess:
    """Dropping one that was not disposed kills its tree, since nothing else could any more."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.mark = next(link.marks)
        self.slot = link.take_slot()
        self.pid = 0
        self.disposed = False
        self.writer_killed = False
        """Something was signalled that had outlived the root and still held the output."""
        self._page, self._index = link.pages[self.slot // wire.PAGE_SLOTS], self.slot % wire.PAGE_SLOTS
        self._stamp = wire.stamp(self.mark)
        self._state = 0
        self._dropped = weakref.finalize(self, _abandon, link, self.mark, self.slot)
        self._dropped.atexit = False

    def state(self) -> int:
        """The flags and exit code that the watcher has published."""
        word = self._page[self._index]
        if word & ~wire.STATE == self._stamp:
            self._state |= word & wire.STATE
        return self._state

    def look(self) -> Exit | None:
        lost = not self.state() & wire.GONE and not self.disposed and not self.link.rouse()
        state = self.state()  # asked again, since it may have been published just before the watcher went
        if not state & wire.ENDED:
            if lost:
                raise OSError(errno.ECHILD, f"cannot ask the watcher: {self.link.last_words()}")
            return None
        # If the search fails, as when the host is out of descriptors, the tree counts as alive.
        with suppress(OSError):
            if lost and not strays.find([self]):
                state = self._state = state | wire.GONE
        return Exit(
            (Signalled if state & wire.SIGNALLED else Ended)(state & wire.CODE),
            not state & wire.GONE,
            bool(state & wire.OVER_LIMIT),
            still_writing=self.writer_killed or not state & wire.DRAINED,
            timed_out=bool(state & wire.TIMED_OUT),
        )

    def dispose(self) -> None:
        self.state()
        self.disposed = True
        self.link.drop_line(self.mark)
        if self._dropped.detach():
            self.link.free_slot(self.slot)

    def borrow_line(self) -> Line:
        """A socket of the caller's own, readable once the root has ended or the watcher has died."""
        return self.link.idle_lines.pop(self.mark, None) or self.link.ask(
            (wire.NOTIFY, self.mark), patient=False
        )

    def return_line(self, line: Line) -> None:
        self.link.shelve(self.mark, line)
        if self.disposed:
            self.link.drop_line(self.mark)


def _abandon(link: Link, mark: int, slot: int) -> None:
    link.doom([mark])
    link.drop_line(mark)
    link.free_slot(slot)
