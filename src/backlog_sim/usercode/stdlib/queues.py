"""`SimpleQueue`, which is written in C, and the idle workers of the thread pools that wait on one."""

import _queue
import sys
import threading
from functools import partial
from typing import Any

from backlog_sim.engine.waiting import Wait
from backlog_sim.usercode.patching import table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.sources import is_excused, used_by_other_thread
from backlog_sim.usercode.stdlib.locks import OLD_THREAD, ask
from backlog_sim.usercode.stdlib.places import caller_frame
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState
from backlog_sim.usercode.stdlib.variables import variables_of

_size, _get_nowait = _queue.SimpleQueue.qsize, _queue.SimpleQueue.get_nowait


def _own_queues(_: object) -> set[object]:
    """Those on which no thread from before the search waits."""
    return set()


def _pools(execution: ExecutionState[SimThread]) -> dict[SimThread, Any]:
    """A weak reference to each worker's pool. One that outlives the execution must not count on them."""
    pools: dict[SimThread, Any] = {}

    def forget_workers() -> None:
        for thread, reference in pools.items():
            if (pool := reference and reference()) is not None and not pool._shutdown:
                pool._threads = {each for each in pool._threads if each.ident != thread.ident}
                pool._idle_semaphore = threading.Semaphore(0)

    execution.scheduler.on_teardown(forget_workers)
    return pools


def _put(thread: SimThread, original: Any, queue: Any, /, *args: Any, **kwargs: Any) -> None:
    execution = thread.execution
    if queue not in execution.part(_own_queues):
        if used_by_other_thread(queue, execution.real_ids()) and not is_excused(sys._getframe()):
            thread.refuse(*OLD_THREAD)
        execution.part(_own_queues).add(queue)
    thread.point()
    original(queue, *args, **kwargs)
    thread.moved_on()
    execution.gate.changed()


def _get(thread: SimThread, original: Any, queue: Any, /, block: Any = True, timeout: Any = None) -> Any:
    if block and timeout is not None and not timeout >= 0:
        raise ValueError("'timeout' must be a non-negative number")
    caller, has_items = caller_frame(), partial(_size, queue)
    if caller.f_globals.get("__name__") == "concurrent.futures.thread":
        thread.idle = has_items
        thread.execution.part(_pools)[thread] = variables_of(caller).get("executor_reference")
    del caller
    timeout_ms = ms_of(timeout) if block else 0
    if thread.wait(thread.execution.gate, Wait(has_items, "an item in a SimpleQueue", timeout_ms)):
        thread.moved_on()
    elif timeout_ms == 0:
        thread.polled(queue, has_items)
    thread.idle = None
    item = _get_nowait(queue)
    thread.execution.gate.changed()
    return item


HANDLERS = table(
    (_queue.SimpleQueue, "put put_nowait", _put),
    (_queue.SimpleQueue, "get", _get),
    (_queue.SimpleQueue, "get_nowait", lambda thread, original, queue: _get(thread, original, queue, False)),
    (_queue.SimpleQueue, "empty qsize", ask),
)
