"""Puts the real `backlog` on the simulated machine. This is the only module that reaches inside it.

The search must know when two executions have come to the same state, so it fingerprints the table after each
transition, and what the transition told its caller. No check sees any of this.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from inspect import signature
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from backlog import Backlog, PollBudget
from backlog.guard import Guard
from backlog.seams import Sink
from backlog.table import Table
from backlog_sim.engine.events import Event
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.lock import TableLock
from backlog_sim.harness.parts import Parts, frozen
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.spec.events import Request, TableSetup

T = TypeVar("T")
B = TypeVar("B", bound=Backlog)
Args = TypeVarTuple("Args")
DEFAULTS = {name: each.default for name, each in signature(Backlog).parameters.items()}


class TableSpec(NamedTuple):
    name: str
    window: PollBudget = DEFAULTS["window"]
    sink: bool = False
    result_limit: int = DEFAULTS["result_limit"]
    disk_limit: int = DEFAULTS["disk_limit"]
    asyncio: bool = False


def announce(scheduler: Scheduler, spec: TableSpec) -> None:
    scheduler.emit(_opening(spec.name, spec.window.interval_ms, spec.sink, spec.result_limit))


@lru_cache(maxsize=256)
def _opening(name: str, interval_ms: int, sink: bool, result_limit: int) -> Event:
    return Event("open", name, "", TableSetup(interval_ms, sink, result_limit))


def open_table(kind: Callable[..., B], seams: FakeSeams, spec: TableSpec, sink: Sink | None = None) -> B:
    """`sink` stands in for the seams' own, which it must call."""
    scheduler, lock = seams.scheduler, TableLock(seams.machine, spec.name)
    announce(scheduler, spec)
    table = kind(
        spec.window,
        (sink or seams.sink) if spec.sink else None,
        result_limit=spec.result_limit,
        disk_limit=spec.disk_limit,
        spawner=seams,
        poller=seams,
        reader=seams,
        scratch=seams,
        lock=lock,
    )
    if scheduler.state.tracking:
        _watch(table._calls.guard, table._calls.table, scheduler, lock, spec.name)
    return table


def poison(table: Backlog, by_ctrl_c: bool = False) -> None:
    """Crashes while holding the table."""

    def crash() -> None:
        raise Interrupted if by_ctrl_c else RuntimeError("a crash, by the `poison` step")

    table._calls.guard.apply(crash)


CarryOut = Callable[[Request, Callable[[], object]], object]


def hold(
    table: Backlog, requests: Sequence[Request], make: Callable[[Request], Any], carry_out: CarryOut
) -> list[Any]:
    """Makes the calls while this thread holds the table, as finalizers might (R4).

    Each one that the table puts off goes through `carry_out` when its time comes.
    """
    guard, answers = table._calls.guard, list[Any]()

    def defer(call: Callable[..., object], *args: object) -> bool:
        return type(guard).defer(guard, partial(_later, carry_out, requests[len(answers)], call), *args)

    def finalizers() -> None:
        guard.defer = defer  # type: ignore[method-assign]
        try:
            for request in requests:
                answers.append(make(request))
        finally:
            del guard.defer

    guard.apply(finalizers, even_poisoned=True)
    return answers


def _later(carry_out: CarryOut, request: Request, call: Callable[..., object], *args: object) -> object:
    return carry_out(request, partial(call, *args))


def state_of(table: Backlog) -> Hashable:
    return table._calls.guard.poisoned, frozen(table._calls.table)


def _watch(guard: Guard, table: Table, scheduler: Scheduler, lock: TableLock, name: str) -> None:
    apply, cell, state = guard.apply, ("table", name), scheduler.state
    parts, poisoned = Parts(table, name, state), guard.poisoned

    def watched(transition: Callable[[*Args], T], *args: *Args, **options: Any) -> T:
        nonlocal poisoned
        told: Any = "an error"
        try:
            result = told = apply(transition, *args, **options)
            return result
        finally:
            if not scheduler.verdict.over:
                state.remember(told)
                now = frozen(table)
                if state.store(cell, (guard.poisoned, now)):
                    if not parts.changed(now) or poisoned != guard.poisoned:
                        lock.changed()
                    poisoned = guard.poisoned

    state.store(cell, (poisoned, parts.frozen))
    guard.apply = watched  # type: ignore[method-assign]
