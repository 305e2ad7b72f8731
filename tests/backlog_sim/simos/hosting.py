"""Runs a function as the host of a simulated system, under every schedule."""

import os
from signal import SIGPIPE
from typing import NamedTuple

from backlog_sim.engine.executor import Executor
from backlog_sim.engine.search import Plan, search
from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.descriptors import POLLHUP
from backlog_sim.simos.process import Process
from backlog_sim.simos.system import System

HOST_PID, HOST_SID = 100, 90
ENV = {"PATH": "/usr/bin:/bin"}


class Child(NamedTuple):
    process: Process
    stdin: int
    stdout: int
    stderr: int


def hosted(body, programs=None):
    """An executor for `body(system)`, whose result is the outcome."""

    def program(scheduler):
        system = System(scheduler, HOST_PID, HOST_PID, HOST_SID)
        system.programs = programs or {}
        scheduler.on_teardown(system.close)

        def main():
            scheduler.verdict.outcome = body(system)
            scheduler.finish()

        scheduler.add_actor("main", main)

    return Executor(program)


def outcomes(body, programs=None):
    findings = search(hosted(body, programs), Plan(reduce=False, max_executions=20_000))
    if findings.counterexample is not None:
        failure = findings.counterexample.execution.failure
        raise failure.exception or AssertionError(failure)
    assert findings.exhaustive
    return set(findings.outcomes)


def failure_of(body, programs=None):
    return search(hosted(body, programs), Plan(reduce=False)).counterexample.execution.failure


def start(system, *argv, **options):
    """Starts a child on three pipes."""
    host = system.host
    (its_in, stdin), (stdout, its_out), (stderr, its_err) = host.pipe(), host.pipe(), host.pipe()
    options = {"env": ENV, "default_signals": [SIGPIPE], **options}
    process = host.spawn(argv, fds={0: its_in, 1: its_out, 2: its_err}, **options)
    for fd in (its_in, its_out, its_err):
        host.close(fd)
    return Child(process, stdin, stdout, stderr)


def exit_code(system, process):
    return os.waitstatus_to_exitcode(system.run(system.host.waitpid(process.pid))[1])


def finish(system, child):
    """Its stdout, stderr and exit code. It takes a single step, so each output must fit its pipe."""
    host, fds = system.host, (child.stdout, child.stderr)
    host.close(child.stdin)

    def ended():
        return not child.process.alive and all(host.poll_events(fd) & POLLHUP for fd in fds)

    system.gate.wait(Wait(ended, "the child's end"))
    stdout, stderr = [host.description(fd).read(host.available(fd)) for fd in fds]
    return stdout, stderr, os.waitstatus_to_exitcode(child.process.status)
