"""Which watcher serves this process now, and handing the cleaning up from each to the next (H7)."""

import _thread
import itertools
import os
import threading
import weakref
from contextlib import suppress
from typing import NamedTuple

from backlog.host import boot, inherited, procfs, wire
from backlog.host.link import Link, failure, ready

_REAP_MS = 50


class _Serving(NamedTuple):
    link: Link
    started_under: inherited.InheritedState
    swept: set[str]

    def suits(self, now: inherited.InheritedState) -> bool:
        """Without privilege, a watcher can make a command nicer than itself but not less nice."""
        then, link = self.started_under, self.link
        fits = then.restrictions == now.restrictions and then.niceness <= now.niceness
        return fits and not link.stalled and not link.is_lost()


class Host:
    """This process's watchers: one, unless it has changed its user."""

    def __init__(self) -> None:
        self.token = os.urandom(6).hex()
        """In the name of every scratch directory, so that the watcher need not be told of each."""
        self._roots: set[str] = set()
        # From a random point among 2**61: no pid or clock is unique across containers.
        first = procfs.MARKS.start + (int.from_bytes(os.urandom(8)) >> 3)
        self._all_marks = range(first, first + procfs.MARKS_PER_HOST)
        self._marks = itertools.count(first)
        self._serving: dict[object, _Serving] = {}
        self._adopted: dict[int, bool] = {}
        """Watchers that became this process's children, as under pid 1, and that nothing waits for."""
        self._starting = threading.RLock()
        """Held while a watcher starts. No `Mutex`, which green threads would all own at once."""

    def link(self, now: inherited.InheritedState) -> Link:
        """The watcher for the host as it is now, started if need be."""
        return self._current(now).link

    def guard(self, root: str) -> None:
        """Makes sure that scratch directories in `root` go when the host does."""
        serving = self._serving.get(inherited.user())
        if serving is not None and root in serving.swept:
            return  # if it has died, the spawn that follows replaces it
        self._roots.add(root)
        try:
            now = inherited.current()
        except OSError as error:
            raise failure("reach", error) from error
        self._entrust(self._current(now))

    def _current(self, now: inherited.InheritedState) -> _Serving:
        serving = self._serving.get(now.user)
        if serving is not None and serving.suits(now):
            return serving
        [_] = map(self._starting.acquire, [True])  # as a `Mutex` is taken, so Ctrl-C cannot leave it held
        try:
            if self._serving.get(now.user) is not serving:
                return self._current(now)
            return self._replace(now)
        finally:
            self._starting.release()

    def _replace(self, now: inherited.InheritedState) -> _Serving:
        try:
            link = Link(self._marks, self._reap_later)
        except OSError as error:
            raise failure("start", error) from error
        _links.add(link)
        serving = _Serving(link, now, set())
        try:
            boot.start(link)
            with suppress(OSError):
                if procfs.Entry(link.pid).parent == os.getpid():
                    self._adopted[link.pid] = True
            if now.user in self._serving:
                _tell(link, wire.INHERIT, self._all_marks.start)
            self._entrust(serving)
        except BaseException:
            for page in link.pages.values():  # it must not clean up after a host that lives
                page[wire.RETIRED] = 1
            link.disown()
            self._reap_later(link.pid)
            raise
        old = self._serving.get(now.user)  # asked late: a signal handler may have started one too
        self._serving[now.user] = serving
        if old is not None:
            old.link.pages[0][wire.RETIRED] = 1
            self._reap_later(old.link.pid)
        return serving

    def _entrust(self, serving: _Serving) -> None:
        for root in self._roots - serving.swept:
            _tell(serving.link, wire.SWEEP, os.fsencode(root), self.token.encode())
            serving.swept.add(root)

    def _reap_later(self, watcher: int) -> None:
        if self._adopted.pop(watcher, False):
            # Not `threading`, which takes locks: this may be a signal handler or a finalizer.
            _thread.start_new_thread(_reap, (watcher, self._all_marks))


def _tell(link: Link, *request: object) -> None:
    try:
        link.ask(request).close()
    except OSError as error:
        raise failure("reach", error) from error


def _reap(watcher: int, marks: range) -> None:
    """Waits for a watcher that is this process's child, and then for the commands that it leaves to it."""
    living = {watcher}
    while living:
        ready(None, _REAP_MS)
        ended = set(filter(_is_reaped, living))
        with suppress(OSError):
            if ended:
                living.update(
                    [pid for pid in procfs.children(os.getpid()) if (procfs.mark_of(pid) or 0) in marks]
                )
        living -= ended


def _is_reaped(pid: int) -> bool:
    try:
        return bool(os.waitpid(pid, os.WNOHANG)[0])
    except ChildProcessError:
        return True


_links: weakref.WeakSet[Link] = weakref.WeakSet()
_host = Host()


def this_host() -> Host:
    return _host


def _after_fork() -> None:
    global _host
    for link in list(_links):
        link.disown()
    _host = Host()


os.register_at_fork(after_in_child=_after_fork)
