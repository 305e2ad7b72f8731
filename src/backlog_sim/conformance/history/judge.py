"""The verdict on a history: the first line that no behaviour of the model explains, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from backlog_sim.conformance.history.blame import RULE_OF_CALL, Blame, blame, blame_process
from backlog_sim.conformance.history.lines import Mismatch, rows_of, title
from backlog_sim.conformance.history.output import OutputCheck
from backlog_sim.conformance.history.read import History, HistoryEntry, HistoryError
from backlog_sim.conformance.history.search import (
    KINDS,
    LinearizationSearch,
    OutOfBudget,
    WorkBudget,
)
from backlog_sim.conformance.history.trees import survivors
from backlog_sim.spec.describe import describe_answer
from backlog_sim.spec.model import machine

BASE_WORK = 6_000_000
WORK_PER_LINE = 500
_NARROWING = 4
"""How many times the work of the verdict may go into finding its first line."""
_WORK_FOR_ALLOWED = 200_000
_MOST_SHOWN = 8


def judge(history: History, work: int | None = None) -> Mismatch | None:
    """Raises `HistoryError` if it cannot decide within its limit of work."""
    left = WorkBudget(BASE_WORK + WORK_PER_LINE * len(history.entries) if work is None else work)
    by_table: dict[str, list[HistoryEntry]] = {}
    for entry in history.entries:
        by_table.setdefault(entry.origin.request.table, []).append(entry)
    found: list[Mismatch] = []
    undecided = None
    for table, entries in by_table.items():
        try:
            found += filter(None, [_TableJudge(history, entries, left).mismatch()])
        except HistoryError as error:
            undecided = undecided or error
        output = OutputCheck(history, table, entries)
        found += [*islice(output.wrong_results(), 1), *islice(output.wrong_chunks(), 1)]
        found += islice(survivors(entries), history.profile == "strict")
    if undecided is not None and not found:
        raise undecided
    return min(found, key=lambda mismatch: mismatch.line, default=None)


class _TableJudge:
    def __init__(self, history: History, entries: Sequence[HistoryEntry], work: WorkBudget) -> None:
        self.history, self.work = history, work
        self.entries = [
            e for e in entries if e.kind in KINDS and (e.kind != "alive" or e.data.descendant is None)
        ]
        self.refusals = frozenset([(e.origin.name, e.data.seam) for e in entries if e.kind == "refused"])
        if not history.watched:  # nobody saw whether its program exists
            unstarted = [e for e in entries if e.kind == "return" and e.data == machine.UNAVAILABLE]
            self.refusals |= {(entry.origin.name, "spawn") for entry in unstarted}

    def search(self, entries: list[HistoryEntry]) -> LinearizationSearch:
        return LinearizationSearch(self.history._replace(entries=entries), self.refusals, self.work)

    def mismatch(self) -> Mismatch | None:
        allowance = self.work.left
        # To show that no order fits takes far longer than to find one that does, so stop at a plain fault.
        end, plain = next(_misdeliveries(self.entries), (len(self.entries), None))
        try:
            good, bad = self.search(self.entries[:end]).explained(), end
            if good == bad:
                return plain and self._wrong_return(self.entries[:end], self.entries[end], plain)
        except OutOfBudget as stopped:
            raise HistoryError(
                self.entries[stopped.index].line,
                "undecided: too many orders fit the history up to here to try them all. Record `ended` "
                "events, or fewer calls at once, or fewer members",
            ) from None
        # The search knew what later lines say, so it may have stopped early. Find the shortest bad start.
        stride, self.work = 1, WorkBudget(_NARROWING * allowance)
        with suppress(OutOfBudget):
            while bad - good > 1:
                count = min(good + stride, (good + bad) // 2)
                if self.search(self.entries[:count]).explained() == count:
                    good, stride = count, stride * 2
                else:
                    bad = count
        before, entry = self.entries[: bad - 1], self.entries[bad - 1]
        if bad - good > 1:
            first = self.entries[good]
            message = f"one of the lines from here to {entry.line} has no explanation"
            return Mismatch(first.line, RULE_OF_CALL.get(first.origin.request.verb, "W1"), message)
        if entry.kind == "return":
            return self._wrong_return(before, entry)
        return blame_process(before, entry)

    def _wrong_return(
        self, before: list[HistoryEntry], entry: HistoryEntry, plain: Blame | None = None
    ) -> Mismatch:
        search = self.search([*before, entry._replace(data=object())])
        del search.answers[entry.origin.name]
        answers: dict[str, tuple[str, object]] = {}
        search.work = WorkBudget(_WORK_FOR_ALLOWED + WORK_PER_LINE * len(before))
        with suppress(OutOfBudget):
            for index, state in search.nodes():
                if index == len(before) and machine.can_return(state, call := state.call(entry.origin.name)):
                    shown = describe_answer(call.answer)
                    if shown not in answers or call.rule < answers[shown][0]:  # H2 is plainer than H3
                        answers[shown] = call.rule, call.answer
        allowed = [f"{shown} ({rule})" for shown, (rule, _) in sorted(answers.items())]
        right = [answers[shown] for shown in sorted(answers)]
        rule, why = plain or blame(before, entry, right, self.history.profile)
        message = f"{title(entry.origin)} returns {describe_answer(entry.data)}{why}"
        more = [f"and {len(allowed) - _MOST_SHOWN:,} more"] * (len(allowed) > _MOST_SHOWN)
        return Mismatch(entry.line, rule, message, (*allowed[:_MOST_SHOWN], *more) or ("no answer yet",))


def _misdeliveries(entries: Sequence[HistoryEntry]) -> Iterator[tuple[int, Blame]]:
    """The returns, by index, that are wrong in whatever order things happened."""
    owners: dict[int, str | None] = {}
    delivered: dict[int, int] = {}
    for index, entry in enumerate(entries):
        request, rows = entry.origin.request, rows_of(entry)
        for row in rows:
            id = row.id or request.id
            if id is None or row.ending == "left_the_table":
                continue
            owner = owners.setdefault(id, request.owner)
            if row.ending == "running":
                continue
            if owner != request.owner:
                yield index, ("O2", f", and bg-{id} is another run's")
            elif id in delivered:
                yield index, ("O3", f", and bg-{id} was delivered on line {delivered[id]}")
            elif request.verb == "exec" and id == rows[0].id:
                yield index, ("T3", ", with its own command in its tail")
            delivered[id] = entry.line
