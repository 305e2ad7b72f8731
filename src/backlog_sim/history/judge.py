"""The verdict on a history: the first line that no behaviour of the model explains, and why."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from backlog_sim.describe import describe_answer
from backlog_sim.events import Error, Row
from backlog_sim.history import beyond
from backlog_sim.history.beyond import Mismatch, title
from backlog_sim.history.read import Entry, History, HistoryError
from backlog_sim.history.search import KINDS, OutOfWork, Search, Work, shortest_window_ms
from backlog_sim.model import machine

BASE_WORK = 6_000_000
WORK_PER_LINE = 400
_MOST_SHOWN = 8
_RULE_OF_CALL = {"run": "W2", "exec": "T2", "wait": "C3", "harvest": "O4", "halt": "H2", "release": "R1"}


def judge(history: History, work: int | None = None) -> Mismatch | None:
    """Raises `HistoryError` if it cannot decide within its limit of work."""
    left = Work(BASE_WORK + WORK_PER_LINE * len(history.entries) if work is None else work)
    by_table: dict[str, list[Entry]] = {}
    for entry in history.entries:
        by_table.setdefault(entry.origin.request.table, []).append(entry)
    found: list[Mismatch] = []
    undecided = None
    for table, entries in by_table.items():
        try:
            found += filter(None, [_Table(history, entries, left).mismatch()])
        except HistoryError as error:
            undecided = undecided or error
        found += islice(beyond.wrong_output(history, entries, history.tables[table].result_limit), 1)
        found += islice(beyond.survivors(history, entries), 1)
    if undecided is not None and not found:
        raise undecided
    return min(found, key=lambda mismatch: mismatch.line, default=None)


class _Table:
    def __init__(self, history: History, entries: Sequence[Entry], work: Work) -> None:
        self.history, self.work = history, work
        self.entries = [
            e for e in entries if e.kind in KINDS and (e.kind != "alive" or e.data.descendant is None)
        ]
        self.refusals = frozenset([(e.origin.name, e.data.seam) for e in entries if e.kind == "refused"])

    def search(self, entries: Sequence[Entry]) -> Search:
        return Search(entries, self.history.profile, self.history.watched, self.refusals, self.work)

    def mismatch(self) -> Mismatch | None:
        try:
            good, bad = self.search(self.entries).explained(), len(self.entries)
            if good == bad:
                return None
        except OutOfWork as stopped:
            raise HistoryError(
                self.entries[stopped.index].line,
                "undecided: up to here too many orders fit the history to try them all. Record `ended` events, "
                "or fewer calls at once, or fewer members",
            ) from None
        # The search knew what later lines say, and may have stopped early. Find the shortest start that fails.
        stride = 1
        with suppress(OutOfWork):
            while bad - good > 1:
                count = min(good + stride, (good + bad) // 2)
                if self.search(self.entries[:count]).explained() == count:
                    good, stride = count, stride * 2
                else:
                    bad = count
        before, entry = self.entries[: bad - 1], self.entries[bad - 1]
        return (
            self._wrong_return(before, entry)
            if entry.kind == "return"
            else self._wrong_process(before, entry)
        )

    def _wrong_return(self, before: list[Entry], entry: Entry) -> Mismatch:
        search = self.search([*before, entry._replace(data=object())])
        del search.answers[entry.origin.name]
        answers: dict[str, tuple[str, object]] = {}
        self.work.left = min(self.work.left, BASE_WORK // 4)
        with suppress(OutOfWork):
            for index, state in search.nodes():
                if index == len(before) and machine.can_return(state, call := state.call(entry.origin.name)):
                    answers.setdefault(describe_answer(call.answer), (call.rule, call.answer))
        allowed = [f"{shown} ({rule})" for shown, (rule, _) in sorted(answers.items())]
        rule, why = self._blame(before, entry, [answers[shown] for shown in sorted(answers)])
        message = f"{title(entry.origin)} returns {describe_answer(entry.data)}{why}"
        more = [f"and {len(allowed) - _MOST_SHOWN:,} more"] * (len(allowed) > _MOST_SHOWN)
        return Mismatch(entry.line, rule, message, (*allowed[:_MOST_SHOWN], *more) or ("no answer yet",))

    def _blame(self, before: list[Entry], entry: Entry, allowed: list[tuple[str, object]]) -> tuple[str, str]:
        """The model gives the rule of the right answer. Some wrong ones break a plainer rule."""
        origin, request = entry.origin, entry.origin.request
        commands = beyond.commands_by_id(before)
        delivered = {
            row.id or earlier.origin.request.id: earlier.line
            for earlier in before
            if earlier.kind == "return"
            for row in beyond.rows_of(earlier)
            if row.ending not in ("running", "left_the_table")
        }
        rows = beyond.rows_of(entry)
        for row in rows:
            if row.id is not None and row.ending != "running":
                if row.id in commands and commands[row.id].request.owner != request.owner:
                    return "O2", f", and bg-{row.id} is another run's"
                if row.id in delivered:
                    return "O3", f", and bg-{row.id} was delivered on line {delivered[row.id]}"
                if request.verb == "exec" and row.id == rows[0].id:
                    return "T3", ", with its own command in its tail"
        if rows and rows[0].ending == "running" and rows[0].id is not None:
            least_ms = shortest_window_ms(request, self.history.profile)
            if origin.ms is not None and entry.ms is not None and entry.ms - origin.ms < least_ms:
                return (
                    "W2",
                    f" after {entry.ms - origin.ms:.1f} ms, and its window lasts at least {least_ms} ms",
                )
            if any(isinstance(a, Row) and a.ending == "running" for _, a in allowed):
                return "A3", ""
        if (
            isinstance(entry.data, Error)
            and entry.data.code == "E_INVALID_ARGS"
            and request.scope is not None
        ):
            return "A1", ""
        if (
            request.verb in ("run", "wait")
            and rows
            and any(
                isinstance(a, Row) and a.ending != "running" != rows[0].ending and rule == "W2"
                for rule, a in allowed
            )
        ):
            return "W5", ""
        return allowed[0][0] if allowed else _RULE_OF_CALL.get(request.verb, "W1"), ""

    def _wrong_process(self, before: list[Entry], entry: Entry) -> Mismatch:
        origin = entry.origin
        if entry.kind == "ended":
            message = f"the command of {title(origin)} has ended, and neither a call nor the command itself ended it so"
            return Mismatch(entry.line, "H1", message, ("it runs on",))
        id = next((id for id, other in beyond.commands_by_id(before).items() if other == origin), None)
        lives = f"the command of {title(origin)} still runs"
        for earlier in reversed(before):
            if earlier.kind == "return" and not isinstance(earlier.data, Error):
                if rule := beyond.killing_rule(earlier.origin.request, origin, id):
                    return Mismatch(
                        entry.line, rule, f"{lives} after {title(earlier.origin)}", ("it was killed",)
                    )
        return Mismatch(entry.line, "W5", f"{lives}, although earlier lines say that it does not")
