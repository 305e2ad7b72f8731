"""Starting and killing real commands."""

import functools
import logging
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import ClassVar

from backlog.advice import advise
from backlog.errors import BacklogError, invalid
from backlog.host import inherited, strays, wire
from backlog.host.link import Line, Link, failure
from backlog.host.process import HostProcess
from backlog.host.watchers import this_host
from backlog.seams import Process
from backlog.values import Command

log = logging.getLogger("backlog")

_RECALL_MS = 1000
_DIRECTORY = getattr(os, "O_PATH", os.O_RDONLY)


class FileSpawner:
    """Commands write straight to their scratch files, so they can lose output in ways that nobody sees."""

    _piped: ClassVar[bool] = False

    def spawn(self, command: Command, directory: str, disk_limit: int) -> Process:
        try:
            now = inherited.current()
            umask = inherited.umask_in(directory) if now.umask is None else now.umask
        except OSError as error:
            raise failure("reach", error) from error
        launch = (*_encode(command), umask, (now.niceness, now.cpus))
        limits = int(disk_limit), int(command.timeout_ms or 0)
        what = (os.fsencode(directory), self._piped, *limits, bytes(command.input or b""), launch)
        process = HostProcess(this_host().link(now))
        try:
            outcome, number = _request(process, command, what)
            if outcome in (wire.STARTED, wire.STARTED_UNMARKED):
                if outcome == wire.STARTED_UNMARKED and wire.LINUX:
                    _warn_unmarked()
                process.pid = number
                return process
        except BaseException:
            _recall(process)
            raise
        process.dispose()
        if outcome == wire.BAD_COMMAND:
            raise OSError(number, os.strerror(number), command.argv[0])
        refusal = OSError(number, os.strerror(number), command.cwd or os.curdir)
        if outcome == wire.BAD_DIRECTORY:
            raise refusal
        raise BacklogError(
            "E_STORAGE_FATAL",
            "open the command's input and output",
            f"{directory} ({refusal.strerror})",
            advise(refusal, "Check that nothing clears the temporary directory."),
        )

    def kill(self, processes: Sequence[Process], *, gently: bool = False) -> Mapping[Process, OSError]:
        trees = _living(processes)
        refused: dict[Process, OSError] = {}
        unsearched = None
        try:
            refused.update(strays.signal_all(trees, signal.SIGTERM if gently else signal.SIGKILL).items())
        except OSError as error:  # as when the host is out of descriptors
            unsearched = error
        finally:
            # The watcher takes whatever the search missed, or was kept from.
            left = trees if gently else _doom(trees)
        return dict.fromkeys(left, unsearched) if unsearched else refused

    def pids(self, processes: Sequence[Process]) -> Sequence[Sequence[int]]:
        found: dict[Process, list[int]] = {}
        for entry, tree in strays.find(_living(processes)):
            found.setdefault(tree, []).append(entry.pid)
        return [found.get(process, []) for process in processes]


class PipeSpawner(FileSpawner):
    """Commands write to pipes, which the watcher drains into the scratch files even if nobody reads."""

    _piped = True


def _living(processes: Sequence[Process]) -> list[HostProcess]:
    ours = [p for p in processes if isinstance(p, HostProcess) and not p.link.inherited]
    return [p for p in ours if not p.disposed and not p.state() & wire.GONE]


def _doom(trees: Sequence[HostProcess]) -> list[HostProcess]:
    """Asks each tree's watcher to kill it. Returns the trees whose watcher could not be told."""
    by_link: dict[Link, list[HostProcess]] = {}
    for tree in trees:
        by_link.setdefault(tree.link, []).append(tree)
    return [tree for link, some in by_link.items() if not link.doom([t.mark for t in some]) for tree in some]


def _encode(command: Command) -> tuple[list[bytes], bytes | None, inherited.Environment]:
    try:
        return (
            [os.fsencode(word) for word in command.argv],
            None if command.cwd is None else os.fsencode(command.cwd),
            inherited.environment() if command.env is None else inherited.encode(command.env),
        )
    except UnicodeEncodeError as error:
        raise invalid(
            "pass to a command",
            error.object[error.start : error.end],
            f"Give text that {error.encoding} can hold.",
        ) from None


def _request(process: HostProcess, command: Command, what: tuple[object, ...]) -> tuple[int, int]:
    link = process.link
    # A descriptor and not a path, since the host's directory may have been renamed or deleted.
    cwd = [] if command.cwd and os.path.isabs(command.cwd) else [wire.open_fd(os.curdir, _DIRECTORY)]
    line: Line | None = None
    try:
        line = link.ask((wire.SPAWN, process.mark, process.slot, *what), cwd)
        reply = link.reply(line, wire.REPLY.size)
    except OSError as error:
        raise failure("reach", error) from error
    finally:
        for fd in cwd:
            os.close(fd)
        if line is not None:
            process.return_line(line)
    return wire.REPLY.unpack(reply)


def _recall(process: HostProcess) -> None:
    """Kills a command that may or may not have started. Requests are served in order, so none is missed."""
    link = process.link
    try:
        with suppress(OSError):
            link.doom([process.mark])
            if not link.stalled:
                with closing(link.ask((wire.NOTIFY, process.mark), patient=False)) as line:
                    link.await_line(line, _RECALL_MS)
        with suppress(OSError):
            strays.signal_all([process], signal.SIGKILL)
    finally:
        process.dispose()


@functools.cache
def _warn_unmarked() -> None:
    log.warning(
        "RLIMIT_LOCKS cannot be set here, so a daemon that leaves its session lives until the host ends"
    )
