"""Signal masks and alarms."""

import _thread
import os
import signal
import subprocess
import threading
import time
from signal import SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, SIGALRM, SIGUSR1, pthread_sigmask

import pytest

from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes, together


def blocked_until_restored(log):
    before = pthread_sigmask(SIG_BLOCK, [SIGUSR1])
    signal.raise_signal(SIGUSR1)
    signal.raise_signal(SIGUSR1)
    log.append(frozenset(signal.sigpending()))
    log.append(frozenset(pthread_sigmask(SIG_SETMASK, before)))
    log.append(frozenset(signal.sigpending()))


def inherited_by_a_thread(log):
    pthread_sigmask(SIG_BLOCK, [SIGUSR1, signal.SIGKILL])
    together(lambda: log.append(frozenset(pthread_sigmask(SIG_UNBLOCK, [SIGUSR1]))))
    log.append(frozenset(pthread_sigmask(SIG_UNBLOCK, [SIGUSR1])))


def bad_arguments(log):
    for arguments in [(99, []), (SIG_BLOCK, [0]), (SIG_BLOCK, ["1"])]:
        with pytest.raises((OSError, ValueError, TypeError)) as failed:
            pthread_sigmask(*arguments)
        log.append(failed.type)


def logged(function, number=SIGUSR1):
    log = []
    before = signal.signal(number, lambda *_: log.append("handled"))
    try:
        function(log)
    finally:
        signal.signal(number, before)
    return tuple(log)


@pytest.mark.parametrize("function", [blocked_until_restored, inherited_by_a_thread, bad_arguments])
def test_a_mask_acts_as_a_real_one(function):
    assert outcomes(lambda: logged(function)) == {logged(function)}


def test_a_blocked_alarm_waits():
    def function(log):
        pthread_sigmask(SIG_BLOCK, [SIGALRM])
        signal.alarm(1)
        time.sleep(2)
        log.append("slept")
        pthread_sigmask(SIG_UNBLOCK, [SIGALRM])

    assert outcomes(lambda: logged(function, SIGALRM)) == {("slept", "handled")}


def test_a_thread_that_does_not_block_a_signal_lets_it_in():
    def function(log):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        pthread_sigmask(SIG_BLOCK, [SIGUSR1])
        os.kill(os.getpid(), SIGUSR1)
        time.sleep(1)

    assert outcomes(lambda: logged(function)) == {("handled",)}
    assert SIGUSR1 not in pthread_sigmask(SIG_UNBLOCK, [SIGUSR1])


def test_an_alarm_that_is_nearly_due_has_a_second_left():
    def function():
        signal.alarm(1)
        time.sleep(0.7)
        return signal.alarm(0), signal.alarm(0)

    assert outcomes(function) == {(1, 0)}


def signalled_after_starting_with_sigterm_blocked(number, line):
    before = pthread_sigmask(SIG_BLOCK, [signal.SIGTERM])
    child = subprocess.Popen(["sh", "-c", line])
    pthread_sigmask(SIG_SETMASK, before)
    if number:
        child.send_signal(number)
    return child.wait()


@pytest.mark.parametrize(("number", "line"), [(signal.SIGTERM, "sleep 9"), (0, "sleep 9 & kill $!; wait")])
def test_a_signal_that_a_child_has_blocked_by_inheritance_is_refused(number, line):
    """A real child would not die of it."""
    refusal = failure(lambda: signalled_after_starting_with_sigterm_blocked(number, line))
    assert "SIGTERM while it is blocked" in str(refusal)


def test_such_a_child_takes_other_signals():
    assert outcomes(lambda: signalled_after_starting_with_sigterm_blocked(9, "exec sleep 9")) == {-9}


def discarded_by_ignoring(log):
    pthread_sigmask(SIG_BLOCK, [SIGUSR1])
    signal.raise_signal(SIGUSR1)
    signal.signal(SIGUSR1, signal.signal(SIGUSR1, signal.SIG_IGN))
    pthread_sigmask(SIG_UNBLOCK, [SIGUSR1])


def test_ignoring_a_signal_discards_a_pending_one():
    assert outcomes(lambda: logged(discarded_by_ignoring)) == {logged(discarded_by_ignoring)} == {()}


def test_a_simulated_interrupt_of_the_main_thread_ignores_the_mask():
    def function(log):
        pthread_sigmask(SIG_BLOCK, [SIGUSR1])
        _thread.interrupt_main(SIGUSR1)
        time.sleep(0.01)
        log.append("unblocks")
        pthread_sigmask(SIG_UNBLOCK, [SIGUSR1])

    assert outcomes(lambda: logged(function)) == {logged(function)} == {("handled", "unblocks")}


@pytest.mark.parametrize(
    "send",
    [
        lambda: signal.raise_signal(SIGALRM),
        lambda: signal.pthread_kill(threading.get_ident(), SIGALRM),
        lambda: (signal.alarm(1), time.sleep(2)),
    ],
)
def test_a_signal_is_refused_where_it_matters_which_thread_takes_it(send):
    def function(log):
        threading.Thread(target=time.sleep, args=[9]).start()
        pthread_sigmask(SIG_BLOCK, [SIGALRM])
        send()

    assert "blocked in only some threads" in str(failure(lambda: logged(function, SIGALRM)))
