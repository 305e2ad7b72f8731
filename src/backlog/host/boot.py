"""Starts the watcher of a link, in an interpreter of its own."""

import fcntl
import os
import re
import subprocess
import sys
from contextlib import ExitStack, closing

from backlog.errors import BacklogError
from backlog.host import procfs, wire
from backlog.host.link import Link, failure, ready

_START_MS = 20_000
_BOOT = """# the backlog watcher
import sys
for name, path in ("backlog", sys.argv[1]), ("backlog.host", sys.argv[1] + "/host"):
    sys.modules[name] = type(sys)(name)
    sys.modules[name].__path__ = [path]
from backlog.host.watcher.main import main
main(*map(int, sys.argv[2:]))
"""
"""Starts the watcher, with empty stand-ins for the two packages that would import the whole library."""
_NEEDED = re.compile(r"PATH|TMPDIR|(DY)?LD_.*")
"""What the watcher may need in order to start. Any command can read its environment, so it gets no more."""
_MEANT_AS_WATCHER = "BACKLOG_WATCHER"
"""Set for the watcher. An application that is started in its place must not go on to start itself again."""
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def start(link: Link) -> None:
    if getattr(sys, "frozen", False) or not sys.executable or _MEANT_AS_WATCHER in os.environ:
        raise BacklogError(
            "E_STORAGE_FATAL",
            "start the process that watches over commands",
            f"this program is frozen or embeds Python, so sys.executable, {sys.executable!r}, is no Python",
            "Run it with an ordinary Python, or give the Backlog a spawner and a scratch store of your own.",
        )
    try:
        launcher = _launch(link)
        try:
            link.pid = _greeting(link)
        finally:
            launcher.kill()  # by now it has forked the watcher, or never will
            launcher.wait()
        link.born = procfs.Entry(link.pid).born
    except OSError as error:
        raise failure(
            "start", error, f"Check that {sys.executable!r} is a Python that this user can run."
        ) from error


def _launch(link: Link) -> "subprocess.Popen[bytes]":
    with closing(link.far_end), wire.nameless_file(bytes(wire.PAGE_SLOTS * 8)) as page, ExitStack() as stack:
        link.add_page(0, page.fileno())
        # Each is clear of stdio, and has a number of its own: gevent's Popen closes one that it gets twice.
        fds = []
        for original in (link.far_end, link.far_end, page):
            fds.append(fcntl.fcntl(original.fileno(), fcntl.F_DUPFD_CLOEXEC, 3))
            stack.callback(os.close, fds[-1])
        stdin, stderr, board = fds
        env = {name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name)}
        return subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _BOOT, _PACKAGE, str(os.getpid()), str(board)],
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            pass_fds=[board],
            cwd="/",
            env=env | {_MEANT_AS_WATCHER: "1"},
            start_new_session=True,
        )


def _greeting(link: Link) -> int:
    """The pid that the watcher announces."""
    said = b""
    while ready(link.control, _START_MS) and (more := link.control.recv(4096)):
        said += more
        if said.endswith(b"\0"):  # the interpreter or its loader may have warned first
            return int(said.split(b"\0")[-2])
    raise OSError(said.decode(errors="replace").strip().rpartition("\n")[2] or "it did not answer")
