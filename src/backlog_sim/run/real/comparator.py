"""Compares each real observation with the fake's, and ends the execution at the first that differs."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from backlog import BacklogError
from backlog.seams import Exit, Piece
from backlog.values import Ended
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.harness.stepped import Gone
from backlog_sim.spec.describe import describe_ending, quote

T = TypeVar("T")
Refusal = OSError | BacklogError


def fake_differs(index: int, what: str, simulated: str, real: str) -> Failure:
    advice = "The scenario is not at fault: the simulated seam, or else the real one, needs mending."
    return Failure(
        "fake",
        f"the simulation and the real system first differ at event {index}: {what}",
        details=(f"simulated: {simulated}", f"real:      {real}", advice),
    )


class Comparator:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.not_reproducible = ""
        """Why the real system cannot be steered through this schedule, once that is known."""

    def ask(self, what: str, fake: Callable[[], T], real: Callable[[], T]) -> T:
        """Asks both the fake and the real system, and returns or raises the real answer if they agree."""
        simulated, answer = _answer(fake), _answer(real)
        self.agree(what, simulated, answer)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def agree(self, what: str, simulated: object, real: object) -> None:
        if _gist(simulated) != _gist(real):
            told = _words(simulated), _words(real)
            self.differ(what, *(told if told[0] != told[1] else _first_difference(simulated, real)))

    def differ(self, what: str, simulated: str, real: str) -> NoReturn:
        self._scheduler.fail(fake_differs(len(self._scheduler.log), what, simulated, real))

    @contextmanager
    def succeeding(self, what: str) -> Iterator[None]:
        """Reports an error in the block as a difference, for an action that cannot fail in the simulation."""
        try:
            yield
        except Gone as gone:
            self.differ(what, "it is done", f"{gone} is dead")
        except OSError as error:
            self.differ(what, "it is done", _words(error))

    def give_up(self, why: str) -> NoReturn:
        self.not_reproducible = self.not_reproducible or why
        self._scheduler.fail(Failure("schedule", why))


def _answer(question: Callable[[], T]) -> T | Refusal:
    try:
        return question()
    except (OSError, BacklogError) as error:
        return error


def _gist(answer: object) -> object:
    """What must be equal in two answers. An error's text need not be: it names paths."""
    if isinstance(answer, OSError):
        return OSError, answer.errno
    if isinstance(answer, Exit):
        return answer, answer.still_writing
    return (BacklogError, answer.code) if isinstance(answer, BacklogError) else answer


def _words(answer: object) -> str:
    match answer:
        case OSError():
            return f"fails with {errno.errorcode.get(answer.errno or 0, answer)}"
        case BacklogError():
            return f"fails with {answer.code}: {answer.subject}"
        case Exit(ending, survivors, over_disk_limit):
            words = [describe_ending(ending.code if isinstance(ending, Ended) else "signalled")]
            words += ["something lives on" if survivors else "nothing lives on"]
            return ", ".join(
                words + ["over the disk limit"] * over_disk_limit + ["still writing"] * answer.still_writing
            )
        case Piece(data, size, rewritten):
            return f"{quote(data)} of {size:,} bytes" + ", rewritten" * rewritten
        case bytes():
            return quote(answer)
        case list():
            return ", ".join(answer) or "none"
    return "running" if answer is None else str(answer)


def _first_difference(*answers: object) -> tuple[str, str]:
    """Describes two answers from where they first differ, for when their summaries are equal."""
    one, other = [a.data if isinstance(a, Piece) else a for a in answers]
    if not (isinstance(one, bytes) and isinstance(other, bytes)):
        return repr(one), repr(other)
    at = next(index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return f"from byte {at:,}: {quote(one[at:])}", f"from byte {at:,}: {quote(other[at:])}"
