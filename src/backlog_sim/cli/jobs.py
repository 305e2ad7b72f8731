"""Runs cases in this process or in several, and gives their results in order."""

import atexit
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from backlog_sim.cli.memory import Sweeper, hold_full_collections
from backlog_sim.cli.output import Draw
from backlog_sim.engine.failure import Failure
from backlog_sim.report.terminal import Detached, traceback_text
from backlog_sim.run.runner import Result, combine
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Options, Session

_THREADS = "/proc/self/task"
Ran = tuple[Result, Options]
"""A result, with the options (such as the shard) that reproduce its failure."""


def run_cases(
    scenarios: Sequence[Scenario], options: Options, jobs: int, draw: Draw
) -> Generator[Ran, None, None]:
    if jobs > 1:
        yield from _in_workers(scenarios, options, jobs, draw)
        return
    sweeper = Sweeper()
    with Session(options) as session:
        for scenario in scenarios:
            yield _guarded(session, sweeper, scenario, partial(draw, scenario.file)), options


def _guarded(
    session: Session, sweeper: Sweeper, scenario: Scenario, progress: Callable[[int], object]
) -> Result:
    sweeper.before_case()
    try:
        result = session.run(scenario, progress)
        sweeper.executions += result.executions
        return result
    except Exception as error:
        return _harness_bug(scenario, f"{type(error).__name__}: {error}", error)


def _harness_bug(scenario: Scenario, message: str, error: Exception | None = None) -> Result:
    return Result(scenario, "failed", failure=Failure("harness", message, exception=error))


def _parts(options: Options, cases: int, jobs: int) -> list[Options]:
    """Shards repeat their first executions, so a search is split only if workers would stand idle.

    A shard is never split again: how it fell would depend on each machine's `--jobs`.
    """
    count = jobs // cases
    if count < 2 or options.adapter or replace(options, shard=(1, count)).conflict() or options.shard:
        return [options]
    return [replace(options, shard=(index + 1, count)) for index in range(count)]


def _in_workers(
    scenarios: Sequence[Scenario], options: Options, jobs: int, draw: Draw
) -> Generator[Ran, None, None]:
    parts = _parts(options, len(scenarios), jobs)
    context = (
        multiprocessing.get_context("fork") if _may_fork(options) else multiprocessing.get_context("spawn")
    )
    counts = context.RawArray("q", len(scenarios) * len(parts))
    stops = context.RawArray("b", len(counts))
    pool = ProcessPoolExecutor(min(jobs, len(counts)), context, _start_worker, (options, counts, stops))
    number = 0
    try:
        with _interrupts_noted():
            _mask_interrupts(True)  # workers inherit this until they are set up
            try:
                tasks = enumerate(product(scenarios, parts))
                futures = [pool.submit(_work, scenario, part, slot) for slot, (scenario, part) in tasks]
            finally:
                _mask_interrupts(False)
        for number, scenario in enumerate(scenarios):
            slots = range(number * len(parts), (number + 1) * len(parts))
            results: list[Result] = []
            for slot in slots:
                with _interrupts_noted() as interrupts:
                    while wait([futures[slot]], 0.1).not_done:
                        if interrupts:
                            raise KeyboardInterrupt
                        draw(scenario.file, sum([counts[each] for each in slots]))
                    results.append(_collect(futures[slot], scenario))
                if results[-1].failure is not None:  # the first in order, so that timing decides nothing
                    stops[slots.start : slots.stop] = [1] * len(slots)
                    break
            if len(parts) == 1:
                yield results[0], options
            else:
                whole = combine(results, reaches_all=options.defect is None)
                yield whole, parts[len(results) - 1] if results[-1].failure else options
    except KeyboardInterrupt:
        draw(scenarios[number].file, sum(counts[number * len(parts) :]))  # later cases have begun too
        raise
    finally:
        stops[:] = [1] * len(stops)
        pool.shutdown(cancel_futures=True)


def _may_fork(options: Options) -> bool:
    """A new interpreter takes as long to start as a small search takes to run. But a fork is safe only with
    one thread, and ends without the exit handlers that adapters and real processes need."""
    if options.adapter or options.backend != "sim":
        return False
    return os.path.isdir(_THREADS) and len(os.listdir(_THREADS)) == 1


def _mask_interrupts(blocked: bool) -> None:
    """A Ctrl-C that is blocked comes later, where one that is ignored would be lost."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def _interrupts_noted() -> Iterator[list[int]]:
    """Ctrl-C is listed, and raised on leaving.

    Raised at once, it could strike inside `concurrent.futures` and leave a future's lock held, and the
    pool would then never shut down.
    """
    noted: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: noted.append(number))
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, handler)
    if noted:
        raise KeyboardInterrupt


def _collect(future: Future[Result], scenario: Scenario) -> Result:
    try:
        return future.result()
    except BrokenExecutor:
        return _harness_bug(scenario, "a worker process died; it may have been killed for lack of memory")


class _Worker:
    session: Session
    counts: Any
    stops: Any
    sweeper = Sweeper()


def _start_worker(options: Options, counts: Any, stops: Any) -> None:
    # The parent says when to stop. SIG_IGN would be handed on to the commands under test.
    signal.signal(signal.SIGINT, lambda *_: None)
    _mask_interrupts(False)
    _Worker.session, _Worker.counts, _Worker.stops = Session(options), counts, stops
    hold_full_collections()
    atexit.register(_Worker.session.close)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _work(scenario: Scenario, options: Options, slot: int) -> Result:
    def progress(executions: int) -> None:
        _Worker.counts[slot] = executions
        if _Worker.stops[slot]:
            raise KeyboardInterrupt

    progress(0)
    _Worker.session.options = options
    return _portable(_guarded(_Worker.session, _Worker.sweeper, scenario, progress))


def _portable(result: Result) -> Result:
    """The result in a form that can be pickled: the exception becomes its traceback's text."""
    if result.failure is None or result.failure.exception is None:
        return result
    failure = replace(result.failure, exception=Detached(traceback_text(result.failure.exception)))
    found = result.counterexample
    found = found and found._replace(execution=found.execution._replace(failure=failure))
    return replace(result, failure=failure, counterexample=found, replayed=None)
