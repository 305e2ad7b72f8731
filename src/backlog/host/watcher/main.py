"""Becoming the watcher: detach from the host, drop its settings, serve it, and clean up after it."""

import _socket
import os
import signal
from contextlib import suppress

from backlog.host import libc, procfs, wire
from backlog.host.watcher.server import Server

_SURVIVED = ("CHLD", "HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "PIPE", "XFSZ", "TSTP")


def main(host_pid: int, board_fd: int) -> None:
    """Standard input and error are the control socket, so that the host can report a failed start."""
    if wire.LINUX and os.readlink("/proc/self") != str(os.getpid()):
        raise SystemExit("/proc belongs to another pid namespace")
    host = _exit_of(host_pid)
    if os.fork():
        os._exit(0)  # the host reaps this one at once, and has no child to wait for afterwards
    if wire.LINUX:
        libc.become_subreaper(procfs.WATCHER_NAME)
        procfs.retitle(procfs.WATCHER_NAME)
    board = wire.open_page(board_fd)
    os.close(board_fd)
    control = _socket.socket(fileno=os.dup(0))
    control.setblocking(True)
    server = Server(control, host, _reset_signals(), board)
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.dup2(1, 2)
    os.close(null)
    try:
        control.sendall(b"\0%d\0" % os.getpid())
        server.serve()
    except Exception as error:
        with suppress(OSError):
            control.sendall(repr(error).encode())
        board[wire.RETIRED] = 1  # the host lives, and may still read its files
    server.shut_down()
    os._exit(0)


def _exit_of(pid: int) -> int | None:
    """A descriptor that is readable once the host is dead, even if a fork of it holds the control socket."""
    with suppress(OSError):
        return libc.pidfd_open(pid)
    return None


def _reset_signals() -> int:
    """Returns a descriptor that any signal makes readable.

    Nothing is ignored or blocked, which a command would inherit. A handler, unlike those, ends at exec.
    """
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    for name in _SURVIVED:
        signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    return woken
