"""What the executions of one search share with `stdlib=True`, and the patches that they run under."""

import _thread
import gc
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.pool import ThreadPool
from backlog_sim.engine.replay import Deviations
from backlog_sim.engine.scheduler import Chooser, Scheduler
from backlog_sim.engine.sleep import NextStep
from backlog_sim.engine.tasks import Abort, Task
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.patching import Handler, Target, intercept, patched, real, thread_context
from backlog_sim.usercode.settings import Settings
from backlog_sim.usercode.stdlib import (
    clock,
    commuting,
    descriptors,
    determinism,
    files,
    lines,
    locks,
    loops,
    polling,
    prebound,
    processes,
    procfs,
    queues,
    realfiles,
    refusals,
    signals,
    sockets,
    threads,
)
from backlog_sim.usercode.stdlib.affinity import Affinity
from backlog_sim.usercode.stdlib.execution import StdlibExecution
from backlog_sim.usercode.stdlib.places import Places
from backlog_sim.usercode.stdlib.state import SearchState
from backlog_sim.usercode.watchdog import Watchdog, kept_watching
from backlog_sim.usercode.world import Scripts, World

_HANDLERS = clock.HANDLERS | lines.HANDLERS | loops.HANDLERS | signals.HANDLERS
for _module in (descriptors, determinism, files, locks, polling, processes, procfs, queues, sockets, threads):
    _HANDLERS |= lines.without_tracing(_module.HANDLERS)

_HANDLERS |= realfiles.handlers(_HANDLERS)

if sys.version_info >= (3, 13):
    _start_thread = real(_thread.start_joinable_thread)
else:
    _start_thread = partial(lambda start, function: start(function, ()), real(_thread.start_new_thread))

_IGNORE_ALL: list[Any] = [("ignore", None, Warning, None, 0)]
_kept: list[dict[Target, Handler]] = []


def _handlers() -> dict[Target, Handler]:
    """The very ones that are kept installed, unless a module that has more was imported since."""
    refused = refusals.handlers()
    return _kept[-1] if _kept and refused.keys() <= _kept[-1].keys() else _HANDLERS | refused


@lru_cache(8)
def _places(asked: tuple[tuple[str, bool], ...]) -> Places:
    return Places(dict(asked))


@contextmanager
def kept_installed() -> Iterator[None]:
    """For many searches in a row: the patches and the watchdog cost more than a small test does."""
    handlers = _handlers()
    with ExitStack() as stack:
        stack.enter_context(patched(handlers))
        determinism.install(stack)
        stack.enter_context(kept_watching(Settings.stuck_after))
        stack.callback(_kept.clear)
        _kept.append(handlers)
        yield


class StdlibProgram(CheckedExecutor):
    def __init__(self, function: Callable[..., object], settings: Settings, watchdog: Watchdog) -> None:
        super().__init__(self._set_up)
        places = _places(tuple((settings.lines or {}).items()))
        self.state = SearchState(
            settings,
            _handlers(),
            places,
            lines.Tracer(places),
            signals.real_handlers(),
            (os.getpid(), os.getpgid(0), os.getsid(0)),
            watchdog.id,
            pool := ThreadPool(_start_thread),
            Affinity(pool),
            self._prepare_for_concurrency,
        )
        self.had_choices = False
        """Whether any execution had a second thread, a process, an alarm or another way to go."""
        self.first_passed: Deviations | None = None
        """The schedule of the first execution, if that passed."""
        self._concurrent = False
        self._function = function
        self._takes_world = getattr(type(function), "takes_world", False) or _takes_an_argument(function)
        self._watchdog = watchdog
        self._scripts: Scripts = {}
        self._stack = ExitStack()

    @contextmanager
    def installed(self) -> Iterator[None]:
        with self._stack as stack:
            if gc.isenabled():
                stack.callback(gc.enable)
                gc.disable()
            stack.callback(self._collect_at_last)
            if not (_kept and _kept[-1] is self.state.handlers):
                stack.enter_context(patched(self.state.handlers))
                determinism.install(stack)
            stack.callback(intercept({}, None))  # in case an interrupt strikes before an inner one is ended
            determinism.preserve(stack)
            if not self.state.places.asked.get("threading"):
                locks.spare_threadings_own(stack)
            stack.callback(self.state.tracer.close)
            stack.callback(self.state.pool.close)
            stack.callback(setattr, sys, "unraisablehook", hook := sys.unraisablehook)
            sys.unraisablehook = lambda args: None if _comes_of_unwinding(args.exc_value) else hook(args)
            yield

    def _prepare_for_concurrency(self) -> None:
        """This takes some milliseconds, which a test with one thread is spared."""
        if not self._concurrent:
            self._concurrent = self.had_choices = True
            prebound.redirect(self._stack, locks.HANDLERS | queues.HANDLERS, self.state.left_alone)

    def execute(self, chooser: Chooser, tracking: bool = False) -> tuple[Execution, Scheduler]:
        self._collect()
        restore = intercept({}, None)
        try:
            execution, scheduler = super().execute(chooser)
            self.had_choices = self.had_choices or bool(execution.choices)
            if self.executions == 1 and execution.failure is None:
                self.first_passed = dict(enumerate(execution.choices))
            return execution, scheduler
        finally:
            restore()
            self._watchdog.execution = None

    def foresee(self, task: Task) -> NextStep | None:
        """For the execution that is running."""
        execution = self._watchdog.execution
        return commuting.foresee(execution, task) if isinstance(execution, StdlibExecution) else None

    def _collect(self, oldest: int = 0) -> None:
        """Finalizers of earlier executions run now, in silence: what they would act on is gone."""
        if self._concurrent or self.executions > 1:
            before = sys.unraisablehook, warnings.filters
            try:
                sys.unraisablehook, warnings.filters = _ignore, _IGNORE_ALL[:]
                gc.collect(max(oldest, (not self.executions % 10) + (not self.executions % 2000)))
            finally:
                sys.unraisablehook, warnings.filters = before

    def _collect_at_last(self) -> None:
        self._collect(1)
        if self._concurrent:
            prebound.note_all_seen()

    def _call(self, execution: UserExecution) -> object:
        if not self._takes_world:
            return self._function()
        return self._function(World(execution, self.state.settings, self._scripts))

    def _set_up(self, scheduler: Scheduler) -> None:
        self._watchdog.execution = StdlibExecution(scheduler, self.state, self._call)


def _ignore(_: object) -> None:
    pass


def _takes_an_argument(function: Callable[..., object]) -> bool:
    try:
        (signature := inspect.signature(function)).bind(None)
    except (TypeError, ValueError):
        return False
    parameter = next(iter(signature.parameters.values()))
    return parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL


def _comes_of_unwinding(error: BaseException | None) -> bool:
    thread: Any = thread_context()
    return isinstance(error, Abort) or (thread is not None and thread.verdict.over)
