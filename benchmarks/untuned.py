"""Eight more programs in the form of races.py. They were written after the search was tuned, and must not be
used to tune it."""

import queue
import threading

from races import Program


class DoubleClose(Program):
    """A count of references is lowered under the lock, and tested outside it."""

    references, closed = 3, 0

    def drop(self):
        with self.lock:
            self.references -= 1
            left = self.references
        if not (left if self.fixed else self.references):
            self.closed += 1

    threads = (drop, drop, drop)

    def holds(self):
        return self.closed == 1


class StaleCache(Program):
    """A reader fills the cache with what it fetched before a writer emptied it."""

    stored, cached = 1, None

    def read(self):
        with self.guard:
            if self.cached is None:
                fetched = self.stored
                self.cached = fetched

    def write(self):
        with self.lock:
            self.stored = 2
            self.cached = None

    threads = (read, write, read)

    def holds(self):
        return self.cached in (None, 2)


class LostBatch(Program):
    def set_up(self):
        self.buffer, self.sent = [], []

    def log(self):
        for entry in range(3):
            with self.lock:
                self.buffer.append(entry)

    def flush(self):
        with self.lock:
            batch = list(self.buffer)
            if self.fixed:
                self.buffer.clear()
        self.sent.extend(batch)
        if not self.fixed:
            with self.lock:
                self.buffer.clear()

    threads = (log, flush)

    def holds(self):
        return len(self.sent) + len(self.buffer) == 3


class SequenceLock(Program):
    """A reader checks that the version is the same afterwards, and not that it is even."""

    version = low = high = 0

    def write(self):
        self.version += 1
        self.low = 1
        self.high = 1
        self.version += 1

    def read(self):
        before = self.version
        low = self.low
        high = self.high
        if before == self.version and not (self.fixed and before % 2):
            self.ok = low == high

    threads = (read, write)


class SubmittedAfterShutdown(Program):
    accepted = handled = 0
    closing = False

    def set_up(self):
        self.jobs = queue.Queue()

    def submit(self):
        with self.guard:
            if not self.closing:
                self.accepted += 1
                self.jobs.put("job")

    def shut_down(self):
        with self.lock:
            self.closing = True
            self.jobs.put(None)

    def work(self):
        while self.jobs.get():
            self.handled += 1

    threads = (work, submit, submit, shut_down)

    def holds(self):
        return self.accepted == self.handled


class CallbackUnderLock(Program):
    """A subject calls its listener with its own lock held, and the listener asks the subject."""

    def set_up(self):
        self.listener = threading.Lock()
        self.value = self.shown = 0

    def publish(self):
        with self.lock:
            self.value += 1
            if not self.fixed:
                self.notify()
        if self.fixed:
            self.notify()

    def notify(self):
        with self.listener:
            self.shown += 1

    def refresh(self):
        with self.listener:
            self.shown = 0
            with self.lock:
                self.shown = self.value

    threads = (publish, publish, refresh)


class ReadersLeaveEarly(Program):
    """The first reader takes the room for all of them, and the count is raised before it has."""

    readers, writing = 0, False

    def set_up(self):
        self.room = threading.Semaphore()

    def read(self):
        with self.lock:
            self.readers += 1
            first = self.readers == 1
            if first and self.fixed:
                self.room.acquire()
        if first and not self.fixed:
            self.room.acquire()
        self.ok = self.ok and not self.writing
        with self.lock:
            self.readers -= 1
            if not self.readers:
                self.room.release()

    def write(self):
        with self.room:
            self.writing = True
            self.writing = False

    threads = (read, read, write)


class LateCallback(Program):
    """A future runs the callbacks that it has, and one more is added as it finishes."""

    done, calls = False, 0

    def set_up(self):
        self.callbacks = []

    def add(self):
        with self.guard:
            if self.done:
                self.calls += 1
            else:
                self.callbacks.append(1)

    def finish(self):
        with self.lock:
            self.done = True
            self.calls += len(self.callbacks)

    threads = (add, add, add, add, finish)

    def holds(self):
        return self.calls == 4


PROGRAMS = [kind for kind in Program.__subclasses__() if kind.__module__ == __name__]
