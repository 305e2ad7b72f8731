"""Plays a recorded program as a simulated process, and has it recorded the first time."""

import os
import stat
from signal import SIGKILL

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import TURN, Syscall, Unsupported
from backlog_sim.simos.process import Process
from backlog_sim.simos.streams import get, put
from backlog_sim.usercode.patching import thread_context
from backlog_sim.usercode.stdlib.recording import MOST_BYTES, Recording, Run, record
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState

MOST_RECORDINGS = 100
QUIET_MS = 50
"""Its input is taken to be complete once none has come for this much longer than a writer can lag."""


def replay(execution: ExecutionState[SimThread], path: str, process: Process) -> Syscall[int]:
    stdin, ends = yield from _input(process, execution.search.settings.max_lag_ms + QUIET_MS)
    env, merged = tuple(sorted(process.env.items())), process.fds.get(1) is process.fds.get(2)
    run = Run(path, tuple(process.argv), process.cwd, env, stdin, ends, merged)
    recording, now_ms = _recording(execution, run), 0
    for ms, fd, data in recording.writes:
        yield from process.sleep(ms - now_ms)
        yield from put(process, fd, data)
        now_ms = ms
    yield from process.sleep(recording.end_ms - now_ms)
    if recording.returncode >= 0:
        return recording.returncode
    yield TURN
    if -recording.returncode != SIGKILL:
        process.set_disposition(-recording.returncode, "default")
    process.receive(-recording.returncode)
    return (yield from process.hang())


def _input(process: Process, quiet_ms: int) -> Syscall[tuple[bytes, bool]]:
    """What it is sent, and whether an end of file follows."""
    source, data = process.fds.get(0), b""
    if source is None or not source.readable or source.file_type == stat.S_IFDIR:
        return data, True
    while len(data) <= MOST_BYTES:
        if not source.can_read():
            yield from process.pause(Wait(source.can_read, source.awaited_data, quiet_ms))
            if not source.can_read():
                return data, False
        if not (more := (yield from get(process, 0, 65_536))):
            return data, True
        data += more
    advice = (
        f"it is sent over {MOST_BYTES:,} bytes and so was not recorded. Say what it does with world.program"
    )
    raise Unsupported(f"the program {process.command}", advice)


def _recording(execution: ExecutionState[SimThread], run: Run) -> Recording:
    recordings, name = execution.search.recordings, os.path.basename(run.path)
    if run not in recordings:
        if len(recordings) >= MOST_RECORDINGS:
            advice = (
                f"{MOST_RECORDINGS} runs are recorded already, so something in its arguments, directory, "
                "environment or input may be new in each execution. Say what it does with world.program"
            )
            raise Unsupported(f"the program {run.path}", advice)
        recordings[run] = _record_once(execution, run)
    if isinstance(found := recordings[run], Unsupported):
        raise Unsupported(found.what, found.advice)
    note = f"{name} was recorded: it ran for real once, and its output, timing and exit are replayed"
    execution.search.notes[note] = None
    recording: Recording = found
    return recording


def _record_once(execution: ExecutionState[SimThread], run: Run) -> Recording | Unsupported:
    """A failure is kept too, so that shrinking does not run the program again."""
    thread, actor = thread_context(), execution.scheduler.actor
    progress = actor.progress

    def alive() -> None:  # for the watchdog
        actor.progress += 1

    thread.muted += 1
    try:
        return record(run, alive)
    except Unsupported as error:
        return error
    finally:
        thread.muted -= 1
        actor.progress = progress
