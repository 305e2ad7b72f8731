"""What is not simulated fails with the user's line: it never hangs, acts on a real process, or passes."""

import contextlib
import multiprocessing
import os
import re
import signal
import socket
import subprocess
import threading

import pytest

from backlog_sim import explore
from tests.backlog_sim.usercode.stdlib.helpers import failure, together


@pytest.mark.parametrize(
    ("does", "said"),
    [
        (lambda: subprocess.run(["uname"]), r"started the program \S*uname.*world\.program"),
        (lambda: subprocess.run("true && uname", shell=True), r"the program \S*uname.*world\.program"),
        (lambda: subprocess.run("case a in a) true;; esac", shell=True), "case"),
        (lambda: subprocess.run(["true"], preexec_fn=lambda: os.nice(0)), "preexec_fn"),
        (lambda: socket.socket().bind(("127.0.0.1", 0)), "network socket"),
        (lambda: os.close(0), "real descriptor 0"),
        (lambda: subprocess.run(["true"], umask=0), "umask"),
        (lambda: os.fork(), "forked"),
        (lambda: multiprocessing.get_context("fork").Process(target=int).start(), "multiprocessing"),
        (lambda: os.openpty(), "pseudo-terminal"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_it_fails_with_the_line_even_if_the_error_is_caught(does, said):
    def function():
        with contextlib.suppress(BaseException):
            does()

    text = " ".join(str(failure(function)).split())
    assert re.search(rf"not simulated\. test_refusals\.py:\d+: .*{said}", text)


def test_a_real_process_is_never_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as real:
        assert "signalled the real process" in str(failure(lambda: os.kill(real.pid, signal.SIGKILL)))
    assert real.returncode == 0


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_thread_that_blocks_for_real_is_reported(in_thread):
    reader, writer = os.pipe()

    def blocks():
        os.read(reader, 1)

    text = str(failure((lambda: together(blocks)) if in_thread else blocks, stuck_after=0.2))
    os.close(writer)
    assert re.search(r"(?s)blocked on something real.*in blocks", text)


def test_waking_a_thread_from_before_the_search_fails():
    event = threading.Event()
    thread = threading.Thread(target=event.wait)
    thread.start()
    while not event._cond._waiters:
        thread.join(0.001)
    assert "used a thread from before the search" in str(failure(lambda: event.set()))
    thread.join()


@pytest.mark.parametrize(
    "options",
    [{"max_lag_ms": -1}, {"lines": ["queue"]}, {"max_seconds": 0}, {"stdlib": False, "max_lag_ms": 5}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        explore(lambda world: None, **{"stdlib": True, **options})
