"""The clocks of `time` and `datetime`, and `sleep`."""

import datetime
import math
import time
from operator import index
from typing import Any

from backlog_sim.usercode.patching import Handler, table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.stdlib.simthread import CLOCK_READ_NS, SimThread

WALL_START_NS = 946_684_800 * 10**9
"""2000-01-01 UTC."""
MONOTONIC_START_NS = 100_000 * 10**9
_WALL_CLOCKS = (time.CLOCK_REALTIME, 5, 8, 11)
"""With Linux's coarse, alarm and TAI forms of it."""
TICK_NS = 500
"""Each reading is this much later than the one before, so that a sleep of 0.1 s never measures 0.0999."""


def read_ns(thread: SimThread, start_ns: int) -> int:
    execution = thread.execution
    execution.clock_reads += 1
    thread.watched["clock"] = bool
    thread.spend(CLOCK_READ_NS)
    return start_ns + thread.scheduler.clock.now_ms * 1_000_000 + execution.clock_reads * TICK_NS


def _reading(start_ns: int, in_ns: bool) -> Handler:
    return lambda thread, _: read_ns(thread, start_ns) if in_ns else read_ns(thread, start_ns) / 1e9


def _by_id(in_ns: bool) -> Handler:
    def read(thread: SimThread, original: Any, clock: int) -> Any:
        real = original(clock)  # raises if there is no such clock
        if clock < 0 or clock in (time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID):
            return real
        return _reading(WALL_START_NS if clock in _WALL_CLOCKS else MONOTONIC_START_NS, in_ns)(thread, None)

    return read


def _sleep(thread: SimThread, _: Any, seconds: Any, /) -> None:
    if math.isnan(seconds if isinstance(seconds, float) else index(seconds)) or seconds < 0:
        raise ValueError("sleep length must be non-negative")
    if seconds * 10**9 >= 2**63:
        raise OverflowError("timestamp out of range for platform time_t")
    if seconds:
        thread.sleep(ms_of(seconds) or 0)
    else:
        thread.point()
        thread.polled("sleep", bool)


def _of_seconds(thread: SimThread, original: Any, seconds: float | None = None, /) -> Any:
    return original(time.time() if seconds is None else seconds)


HANDLERS = table(
    (time, "sleep", _sleep),
    (time, "time", _reading(WALL_START_NS, False)),
    (time, "time_ns", _reading(WALL_START_NS, True)),
    (time, "monotonic perf_counter", _reading(MONOTONIC_START_NS, False)),
    (time, "monotonic_ns perf_counter_ns", _reading(MONOTONIC_START_NS, True)),
    (time, "clock_gettime", _by_id(False)),
    (time, "clock_gettime_ns", _by_id(True)),
    (time, "localtime gmtime ctime", _of_seconds),
    (time, "asctime", lambda _, real, *when: real(*when or [time.localtime()])),
    (time, "strftime", lambda _, real, form, *when: real(form, *when or [time.localtime()])),
    (datetime.datetime, "now", lambda _, real, kind, tz=None: kind.fromtimestamp(time.time(), tz)),
    (datetime.datetime, "utcnow", lambda _, real, kind: kind.now(datetime.UTC).replace(tzinfo=None)),
)
