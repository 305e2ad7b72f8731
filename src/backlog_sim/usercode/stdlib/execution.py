"""One execution of a user's function with the standard library simulated: its threads, system and end."""

import asyncio
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from traceback import walk_tb
from types import FrameType
from typing import NoReturn

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Abort, Actor
from backlog_sim.engine.threads import Threads
from backlog_sim.engine.workers import Handover, Life, Worker
from backlog_sim.simos.calls import Unsupported
from backlog_sim.simos.process import Process
from backlog_sim.simos.system import System
from backlog_sim.usercode.errors import ends_the_test, refuse_lazy
from backlog_sim.usercode.execution import UserExecution, crash_of
from backlog_sim.usercode.patching import intercept, real, thread_context, thread_id
from backlog_sim.usercode.report import outcome_of
from backlog_sim.usercode.stdlib import determinism, locks, loops, threads
from backlog_sim.usercode.stdlib.leftovers import disarm, processes_left
from backlog_sim.usercode.stdlib.places import short
from backlog_sim.usercode.stdlib.python.guest import GuestThread
from backlog_sim.usercode.stdlib.signals import Signals
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState, SearchState
from backlog_sim.usercode.stdlib.supply import supply

EXECUTION_WORK, THREAD_WORK, PROCESS_WORK, STEP_WORK, LINE_WORK = 400, 150, 700, 15, 3
"""The budget is in these units, each a microsecond or less, so that no real clock decides where it ends."""
HURRIED = ("hurried",)
"""Marks an execution in which a loop took more virtual time than its lines would."""
FIRST_IDENT = 6_000_000
"""Of a simulated thread. No real thread has such an id, native or not."""
_BEGINS = Event("stdlib", "")
_NOT_IN_NAMES = re.compile(r"[^\w.-]+|[-_.]*\d+")


class StdlibExecution(ExecutionState[SimThread]):
    __slots__ = ("_call", "_labels", "_latest_place", "_ready", "_workers")

    def __init__(
        self, scheduler: Scheduler, search: SearchState, call: Callable[[UserExecution], object]
    ) -> None:
        super().__init__(scheduler, search)
        settings, self._call = search.settings, call
        self._labels: dict[Actor, str] = {}
        self._ready = 0
        """Who could run when a line was last logged."""
        if self.verbose:
            self.pacing.on_step.append(lambda _: setattr(self, "_ready", scheduler.ready))
        self._latest_place: tuple[object, ...] = ()
        self._workers = Threads(scheduler.verdict, search.pool, self._run_on_thread, self._forget)
        scheduler.log.append(_BEGINS)
        scheduler.configure(settings.step_limit, workers=self._workers)
        scheduler.on_limit(self.check_length)
        self.acting = 1
        self.main = self.add_thread("test", self._run_test, None)
        self.main.ident = self.main.real_id = thread_id()
        determinism.reset()
        scheduler.on_teardown(loops.without_current_loop())
        scheduler.on_teardown(partial(setattr, threading, "excepthook", threading.excepthook))
        threading.excepthook = self._on_thread_error
        scheduler.on_teardown(self._clean_up)

    def make_system(self) -> System:
        system = System(self.scheduler, *self.search.host_ids)
        system.on_host_signal = lambda number: self.part(Signals).deliver(number)
        system.supply = partial(supply, self)
        system.on_unsupported = self._unsupported
        return system

    # Threads

    def add_thread(self, name: str, body: Callable[[], object], process: Process | None) -> SimThread:
        label, name = name, _without_numbers(name)
        actor = self.scheduler.add_actor(self.name(name, "actor"), body)
        actor.site = name  # until its first line
        if label != name:
            self._labels[actor] = label
        if self.threads and not self.concurrent:
            self.go_concurrent()
        return self._new_thread(actor, process)

    def go_concurrent(self) -> None:
        if not self.concurrent:
            self.concurrent = True
            self.search.prepare_for_concurrency()
            self.tracer.follow(self.main)
            for frame in self.places.frames(sys._getframe(1)):  # the rest of the line that has got here
                self.search.sites_of(frame.f_code)

    def real_ids(self) -> list[int]:
        ids = [thread.real_id for thread in self.threads.values()]
        return [self.search.watchdog_id, *ids, *[thread.id for thread in self.search.pool.threads]]

    def _new_thread(self, actor: Actor, process: Process | None) -> SimThread:
        ident = FIRST_IDENT + len(self.threads)
        if process is None or process.is_host:
            thread = SimThread(self, actor, None, ident)
        else:
            thread = (GuestThread if process.sealed else SimThread)(self, actor, process, ident)
            self.pacing.guests[actor] = process
        self.threads[actor] = thread
        return thread

    def _run_on_thread(self, life: Life) -> Handover:
        """Runs on each actor's thread."""
        actor = self.scheduler.actor
        thread = self.threads.get(actor) or self._new_thread(actor, self.system.process_of(actor))
        thread.real_id = thread_id()
        if thread is self.main:
            intercept(self.search.handlers, thread)  # the executor ends that, after the teardown
        else:
            self._workers.current.on_exit = intercept(self.search.handlers, thread)
            self.tracer.follow(thread)
        actor.body = partial(self._run_body, thread, actor.body)
        return life()

    def _run_body(self, thread: SimThread, body: Callable[[], object]) -> None:
        try:
            body()
        except BaseException:
            if not self.scheduler.verdict.over:
                raise
        finally:
            thread.muted += 1
            self.tracer.leave(thread)

    def _forget(self, worker: Worker) -> None:
        for actor in self.scheduler.actors:
            if actor.worker is worker:
                actor.worker = None
                threads.outlives_search(self.threads[actor])

    # As `UserExecution`, for the world's own objects

    @property
    def is_running(self) -> bool:
        thread = thread_context()
        return isinstance(thread, SimThread) and thread.execution is self

    @property
    def running_id(self) -> int:
        return (
            self.threads[self.scheduler.actor].real_id
            if self.scheduler.actor in self.threads
            else self.main.real_id
        )

    def started(self) -> None:
        self.go_concurrent()

    @contextmanager
    def unswitched(self) -> Iterator[None]:
        thread = thread_context() if self.is_running else self.main
        thread.muted += 1
        try:
            yield
        finally:
            thread.muted -= 1

    def abandon(self) -> None:
        if self._workers.current is not self._workers.first:
            self._workers.abandon(self._workers.current)
            self._workers.main.switch(None)

    # What is reported

    def log_place(self, thread: SimThread, frame: FrameType | None) -> None:
        if self.scheduler.verdict.over:
            return
        log, name = self.scheduler.log, thread.actor.name
        while (
            frame is not None
            and frame.f_code.co_filename == "<string>"
            and frame.f_code.co_name.startswith("__")
        ):
            frame = next(self.places.frames(frame.f_back), None)  # a dataclass's methods have no source
        woken, self._ready = self.scheduler.ready & ~self._ready, self.scheduler.ready
        if names := [actor.name for actor in self.threads if actor.bit & woken and actor.progress]:
            log.append(Event("note", name, "", f"wakes {', '.join(names)}"))
        task = (loops.task_name() if self._made else "") or self._labels.get(thread.actor, "")
        place = name, frame and frame.f_code, frame and frame.f_lineno, self.lines, task
        if place != self._latest_place:
            self._latest_place = place
            log.append(Event("task", name, "", task))
            log.append(Event("step", name, frame.f_code.co_filename if frame else "", short(frame)))

    def crashed(self, thread: SimThread, error: BaseException, who: str = "", then: str = "") -> None:
        verdict = self.scheduler.verdict
        if verdict.over:
            return
        if ends_the_test(error):
            verdict.escape(error)
            return
        frames = [frame for frame in walk_tb(error.__traceback__) if self.places.is_theirs(frame[0])]
        if frames and self.verbose:
            path, line = frames[-1][0].f_code.co_filename, frames[-1][1]
            self.scheduler.log.append(
                Event("step", thread.actor.name, path, f"{os.path.basename(path)}:{line}")
            )
        self.scheduler.log.append(Event("note", thread.actor.name, "", f"raises {type(error).__name__}"))
        verdict.fail(crash_of(who or thread.actor.name, error, then))

    def _on_thread_error(self, args: threading.ExceptHookArgs) -> None:
        thread = thread_context()
        if not isinstance(thread, SimThread):
            threading.__excepthook__(args)
        elif args.exc_value is not None and not isinstance(args.exc_value, SystemExit | Abort):
            self.crashed(thread, args.exc_value)

    def _unsupported(self, error: Unsupported, process: Process) -> NoReturn:
        message = f"{process.origin}: {process.name} uses {error.what}, which is not simulated".lstrip(": ")
        self.scheduler.fail(
            Failure("unsupported", message, details=(error.advice_sentence,), cause=error.cause)
        )

    def _waits(self) -> Iterator[str]:
        threads = [
            thread
            for thread in self.threads.values()
            if not (thread.actor.done or thread.idle) and thread.process.alive
        ]
        for thread in threads:
            actor, frame = thread.actor, thread.frame or real(sys._current_frames)().get(thread.real_id)
            state = "can run" if self.scheduler.ready & actor.bit else f"waits for {actor.awaited()}"
            yield f"{actor.name} {state}" + (
                f", at {source}" if (source := self.places.source(frame)) else ""
            )
        yield from loops.awaits([task for task in self.alive(asyncio.Task) if not task.done()], self.places)
        for process in self.system.leftovers():
            if process.alive and process.actor is None:
                yield f"the process {process.name} waits for {process.waits_for}"

    def check_length(self) -> None:
        if self.scheduler.steps > self._max_steps or self.lines > self.max_lines:
            message = (
                f"it has not ended after {self.scheduler.steps:,} steps, {self.lines:,} lines and "
                f"{self.scheduler.clock.now_ms / 1000:,g} s of virtual time"
            )
            advice = "It may be a deadlock in which something polls. If it is just long, raise `max_steps`."
            self.scheduler.fail(Failure("livelock", message, details=(*self._waits(), advice)))

    def deadlock(self) -> Failure:
        return Failure("deadlock", "a deadlock: nothing can run any more", details=tuple(self._waits()))

    # The first actor, and the end

    def _run_test(self) -> None:
        main, verdict = self.main, self.scheduler.verdict
        try:
            returned = self._call(self)
            if inspect.iscoroutine(returned):
                returned = asyncio.run(returned)
            self._refuse_lazy(returned)
            verdict.outcome = outcome_of(returned)
            main.point()  # a daemon that was started on the last line may run too
            self.finished()
            if not self._all_have_ended():
                main.park(self._all_have_ended, "the threads that are not daemons to finish", None, False)
            self._judge_the_end()
            self.scheduler.finish()
        except Abort:
            pass
        except BaseException as error:
            self.crashed(main, error)

    def _refuse_lazy(self, returned: object) -> None:
        try:
            refuse_lazy(returned)
        except TypeError as error:
            self.scheduler.escape(error)

    def _all_have_ended(self) -> bool:
        """As when Python exits: it waits for no daemon, and sends idle workers of pools home."""
        busy = [
            t for t in self.threads.values() if not (t.daemon or t.actor.done or (t.idle and not t.idle()))
        ]
        return not (busy or self.acting) and (self.closer is None or self.closer.done)

    def _judge_the_end(self) -> None:
        for future in self.alive(asyncio.Future):
            if future._log_traceback and not isinstance(future._exception, asyncio.CancelledError):
                future._log_traceback = False
                loops.lost(self.main, future._exception, future)
        for thread in self.threads.values():
            if (source := thread.unconfirmed) and (
                not thread.daemon or thread.actor.done or thread is self.main
            ):
                self.limit(f"the loop at {source} waits for something that the search cannot watch")
        left = processes_left(self.system) if self._system else []
        if left and self.search.settings.fail_on_leftovers:
            self.scheduler.verdict.fail(
                Failure("invariant", "processes outlive the test", details=tuple(left))
            )
        self.search.notes.update(dict.fromkeys(left))

    def _clean_up(self) -> None:
        processes = 0
        if self._made or self._system:
            system = self.system
            self.search.notes.update(dict.fromkeys(system.warnings))
            disarm(self.alive(object), system)
            system.close()
            processes = len(system.processes) - 1 + len(system.reaped)
        locks.free_all(self.holders)
        self.scheduler.verdict.marks += [HURRIED] * self.hurried
        self.search.work += (
            EXECUTION_WORK
            + THREAD_WORK * len(self.threads)
            + PROCESS_WORK * processes
            + STEP_WORK * self.scheduler.steps
            + LINE_WORK * self.lines
        )


@lru_cache(256)
def _without_numbers(name: str) -> str:
    """A number in a name may come from a counter that runs on, and schedules need names that repeat."""
    return _NOT_IN_NAMES.sub("", name) or "thread"
