"""Twenty small threaded programs, each with one bug unless it is made with `fixed=True`.

They are of the kinds that SCTBench (Thomson, Donaldson and Betts, 2016) collects. They use only the standard
library, and each bug shows with switches between lines. `threads` run together, and then `holds` is asked.
"""

import contextlib
import queue
import threading

PROGRAMS = []


class Program:
    threads = ()

    def __init_subclass__(cls):
        PROGRAMS.append(cls)

    def __init__(self, fixed):
        self.fixed = fixed
        self.lock = threading.Lock()
        self.guard = self.lock if fixed else contextlib.nullcontext()
        self.ok = True
        self.set_up()

    def set_up(self):
        pass

    def holds(self):
        return self.ok


# Atomicity violations


class LostUpdate(Program):
    count = 0

    def add(self):
        with self.guard:
            seen = self.count
            self.count = seen + 1

    threads = (add, add)

    def holds(self):
        return self.count == 2


class Overdraft(Program):
    balance = 100

    def withdraw(self):
        with self.lock:
            enough = self.balance >= 70
        with self.lock:
            if enough and (not self.fixed or self.balance >= 70):
                self.balance -= 70

    threads = (withdraw, withdraw)

    def holds(self):
        return self.balance >= 0


class LazySingleton(Program):
    instance = None
    made = 0

    def get(self):
        with self.guard:
            if self.instance is None:
                self.made += 1
                self.instance = object()

    threads = (get, get, get)

    def holds(self):
        return self.made == 1


class TornTransfer(Program):
    left, right = 50, 50

    def move(self):
        with self.lock:
            self.left -= 10
            self.right += 10

    def audit(self):
        with self.guard:
            left = self.left
            self.ok = left + self.right == 100

    threads = (move, move, audit)


class EvictedEntry(Program):
    def set_up(self):
        self.cache = {"key": 1}

    def read(self):
        with self.guard:
            if "key" in self.cache:
                self.ok = self.cache.get("key") == 1

    def evict(self):
        with self.lock:
            self.cache.clear()

    threads = (read, evict)


class TwoStage(Program):
    """Two values under two locks, which a reader expects to agree."""

    first = second = 0

    def set_up(self):
        self.other = self.lock if self.fixed else threading.Lock()

    def write(self):
        with self.lock:
            self.first = 1
            if self.fixed:
                self.second = 2
        with self.other:
            self.second = self.first + 1

    def read(self):
        with self.lock:
            first = self.first
        with self.other:
            self.ok = not first or self.second == 2

    threads = (write, write, read)


class RingBuffer(Program):
    def set_up(self):
        self.slots, self.head = [None] * 4, 0

    def put(self):
        for _ in range(2):
            with self.guard:
                self.slots[self.head] = True
                self.head += 1

    threads = (put, put)

    def holds(self):
        return all(self.slots)


# Order violations


class AnnouncedEarly(Program):
    result = None

    def set_up(self):
        self.done = threading.Event()

    def produce(self):
        if self.fixed:
            self.result = 1
        self.done.set()
        self.result = 1

    def consume(self):
        self.done.wait()
        self.ok = self.result == 1

    threads = (produce, consume)


class UsedAfterClose(Program):
    """A driver counts its pending work only after it has checked that it is not stopping."""

    pending, stopping, stopped = 1, False, False

    def set_up(self):
        self.idle = threading.Event()

    def work(self):
        with self.guard:
            if self.stopping:
                return
            self.pending += 1
        self.ok = not self.stopped
        self.leave()

    def stop(self):
        with self.lock:
            self.stopping = True
        self.leave()
        self.idle.wait()
        self.stopped = True

    def leave(self):
        with self.lock:
            self.pending -= 1
            if not self.pending:
                self.idle.set()

    threads = (work, stop)


class HalfBuilt(Program):
    shared = None

    def publish(self):
        config = {"port": 80} if self.fixed else {}
        self.shared = config
        config["port"] = 80

    def use(self):
        config = self.shared
        self.ok = config is None or "port" in config

    threads = (publish, use)


class EarlySentinel(Program):
    def set_up(self):
        self.items, self.got, self.running = queue.Queue(), [], 2

    def produce(self):
        if self.fixed:
            self.items.put(1)
        with self.lock:
            self.running -= 1
            last = not self.running
        if not self.fixed:
            self.items.put(1)
        if last:
            self.items.put(None)

    def consume(self):
        self.got.extend(iter(self.items.get, None))

    threads = (produce, produce, consume)

    def holds(self):
        return len(self.got) == 2


# Lost wake-ups and condition deadlocks


class LostWakeUp(Program):
    ready = False

    def set_up(self):
        self.changed = threading.Condition()

    def wait(self):
        if not self.ready:
            with self.changed:
                if not (self.fixed and self.ready):
                    self.changed.wait()

    def signal(self):
        with self.changed:
            self.ready = True
            self.changed.notify()

    threads = (wait, signal)


class StolenItem(Program):
    """A consumer waits under `if`, and another takes the item first."""

    items = 0

    def set_up(self):
        self.changed = threading.Condition()

    def consume(self):
        with self.changed:
            while not self.items:
                self.changed.wait()
                if not self.fixed:
                    break
            self.items -= 1
            self.ok = self.ok and self.items >= 0

    def produce(self):
        for _ in range(2):
            with self.changed:
                self.items += 1
                self.changed.notify()

    threads = (consume, produce, consume)


class WrongWaiter(Program):
    """Producers and consumers share a condition, and `notify` wakes one of the same kind."""

    full = False

    def set_up(self):
        self.changed = threading.Condition()

    def flip(self, to):
        with self.changed:
            while self.full == to:
                self.changed.wait()
            self.full = to
            self.changed.notify(4 if self.fixed else 1)

    def put(self):
        self.flip(True)

    def take(self):
        self.flip(False)

    threads = (put, take, put, take)


class ClearedTooLate(Program):
    def set_up(self):
        self.wake, self.jobs = threading.Event(), []

    def serve(self):
        served = 0
        while served < 2:
            self.wake.wait()
            if self.fixed:
                self.wake.clear()
            served = len(self.jobs)
            if not self.fixed:
                self.wake.clear()

    def submit(self):
        for job in range(2):
            self.jobs.append(job)
            self.wake.set()

    threads = (serve, submit)


# Lock-order deadlocks


class TwoLocks(Program):
    def set_up(self):
        self.other = threading.Lock()

    def take(self, first, second):
        with first:
            self.ok = True
            with second:
                self.ok = True

    def forwards(self):
        self.take(self.lock, self.other)

    def backwards(self):
        self.forwards() if self.fixed else self.take(self.other, self.lock)

    threads = (forwards, backwards)


class Philosophers(Program):
    def set_up(self):
        self.forks, self.seats = [threading.Lock() for _ in range(4)], [0, 1, 2, 3]

    def dine(self):
        seat = self.seats.pop()
        wanted = [seat, (seat + 1) % 4]
        first, second = sorted(wanted) if self.fixed else wanted
        with self.forks[first]:
            self.ok = True
            with self.forks[second]:
                self.ok = True

    threads = (dine,) * 4


# Deep and wide


class ThreePreemptions(Program):
    """A reader sees four versions in a row, one for each of its looks."""

    version = 0

    def write(self):
        with self.guard:
            self.version = 1
            self.version = 2
            self.version = 3

    def read(self):
        with self.guard:
            first = self.version
            second = self.version
            third = self.version
            self.ok = (first, second, third) != (0, 1, 2)

    threads = (write, read)


class TenWriters(Program):
    """A checker may see one field set and not the other."""

    a = b = 0

    def write(self):
        with self.guard:
            self.a = 1
            self.b = -1

    def check(self):
        with self.guard:
            self.ok = self.a + self.b == 0

    threads = (*[write] * 9, check)


class TenTickets(Program):
    """Only the last two of ten threads race."""

    def set_up(self):
        self.served, self.late = 0, 0

    def take(self):
        with self.lock:
            self.served += 1
            number = self.served
        if number > 8:
            with self.guard:
                late = self.late
                self.late = late + 1

    threads = (take,) * 10

    def holds(self):
        return self.late == 2
