"""Kills an adapter and all that it started, also when the harness itself has been killed."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

MARK = "BACKLOG_SIM_ADAPTER"
"""In the environment of the adapter and all that it starts, so that one which leaves its session is found."""
_LONGEST_S = 5


def start_guard(pid: int, directory: str) -> "subprocess.Popen[bytes]":
    """A process that cleans up if its stdin ends, as it does when this one dies. Until then it is a shell."""
    born = psutil.Process(pid).create_time()
    command = [sys.executable, "-P", __file__, str(pid), repr(born), directory]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line; exec "$@"', "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # a kill of the harness's process group must miss it
    )


def clean_up(pid: int, directory: str, born: float | None = None) -> None:
    """`born` is the adapter's time of creation, and is needed once its pid may have been given out again."""
    deadline = time.monotonic() + _LONGEST_S
    while (living := _family(pid, directory, born)) and time.monotonic() < deadline:
        for process in living:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)  # psutil first makes sure that the pid is not reused
        time.sleep(0.002)
    shutil.rmtree(directory, ignore_errors=True)


def _family(pid: int, mark: str, born: float | None) -> list[psutil.Process]:
    """The live processes that descend from the adapter, are in its session, or have its mark."""
    descendants: set[psutil.Process] = set()
    session: int | None = pid  # a pid is not given out again while a session has it
    with suppress(psutil.Error):
        adapter = psutil.Process(pid)
        if born in (None, adapter.create_time()):
            descendants, born = set(adapter.children(recursive=True)), adapter.create_time()
        else:
            session, born = None, None
    found = []
    for other in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(other)
            if process.create_time() < (born or 0) or process.status() == psutil.STATUS_ZOMBIE:
                continue
            if process in descendants or os.getsid(other) == session or process.environ().get(MARK) == mark:
                found.append(process)
    return found


if __name__ == "__main__":
    clean_up(int(sys.argv[1]), sys.argv[3], float(sys.argv[2]))
