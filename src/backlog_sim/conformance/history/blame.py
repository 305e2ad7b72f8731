"""Names the rule that a wrong answer breaks, from how it differs from the answers that the model allows."""

from collections.abc import Sequence
from typing import Any

from backlog_sim.conformance.history.lines import Mismatch, commands_by_id, killing_rule, rows_of, title
from backlog_sim.conformance.history.read import HistoryEntry, Origin
from backlog_sim.conformance.history.search import shortest_window_ms
from backlog_sim.spec.events import Error, Listed, Profile, Row
from backlog_sim.spec.model import machine

Blame = tuple[str, str]
"""A rule, and the end of the message."""
Allowed = Sequence[tuple[str, object]]
"""Answers, each with the rule by which the model gives it."""
RULE_OF_CALL = {"run": "W2", "exec": "T2", "wait": "C3", "harvest": "O4", "halt": "H2", "release": "R1"}
_RULE_OF_KILL = {"halt": "H1", "stop": "C2", "release": "R1", "drop": "R4", "leave": "D3"}
_RULE_OF_ERROR = {"E_INVALID_ARGS": "A1", "E_TOOL_UNAVAILABLE": "A4", "E_STORAGE_FATAL": "A4"}


def blame(before: Sequence[HistoryEntry], entry: HistoryEntry, allowed: Allowed, profile: Profile) -> Blame:
    """The model gives the rule of the right answer. Some wrong ones break a plainer rule."""
    origin, request, rows = entry.origin, entry.origin.request, rows_of(entry)
    if rows and rows[0].ending == "running" and rows[0].id is not None:
        least_ms = shortest_window_ms(request, profile)
        if origin.ms is not None and entry.ms is not None and entry.ms - origin.ms < least_ms:
            return "W2", f" after {entry.ms - origin.ms:.1f} ms, and its window lasts at least {least_ms} ms"
        if any(isinstance(a, Row) and a.ending == "running" for _, a in allowed):
            return "A3", ""
    if isinstance(entry.data, Error) and entry.data.code in _RULE_OF_ERROR and request.scope is not None:
        rule = _RULE_OF_ERROR[entry.data.code]
        return rule, ", and no `refused` line accounts for that" * (rule == "A4")
    if request.verb == "release" and any(e.origin.request.verb == "poison" for e in before):
        return "R3", ""
    if any(_differs_in_ids_or_order(entry.data, answer, request.verb) for _, answer in allowed):
        return "A3", ""
    if profile == "strict" and (starting := _starting_command(before, entry)) is not None:
        rule = "R2" if request.verb == "release" else "H3"
        return rule, f", while {title(starting)} is spawning its command"
    lists = [answer for _, answer in allowed if type(answer) is tuple]
    if request.verb == "standing" and type(entry.data) is tuple and lists:
        odd = min([set(entry.data) ^ set(answer) for answer in lists], key=len)
        return _rule_of_listing(before, entry, min(odd)) if odd else "A3", ""
    if request.verb in ("harvest", "exec") and lists and (by := _rule_of_rows(before, entry, lists)):
        return by, ""
    may_settle = any(rule == "W2" for rule, _ in allowed)
    if request.verb in ("run", "wait") and may_settle and rows and rows[0].ending != "running":
        return "W5", ""
    return allowed[0][0] if allowed else RULE_OF_CALL.get(request.verb, "W1"), ""


def blame_process(before: Sequence[HistoryEntry], entry: HistoryEntry) -> Mismatch:
    """For a process that has died and should not have, or the reverse."""
    origin = entry.origin
    command = f"the command of {title(origin)}"
    if entry.kind == "ended":
        verbs = [e.origin.request.verb for e in before if e.kind == "call" and e.line > origin.line]
        rule = next((_RULE_OF_KILL[verb] for verb in reversed(verbs) if verb in _RULE_OF_KILL), "H1")
        message = f"{command} has ended in a way that neither a call nor the command brought about"
        return Mismatch(entry.line, rule, message)
    id = next((id for id, other in commands_by_id(before).items() if other == origin), None)
    for earlier in reversed(before):
        _, kind, _, call, answer = earlier
        if kind == "interrupt" and call == origin:
            return Mismatch(entry.line, "W7", f"{command} still runs, and its call was interrupted")
        if kind == "return" and call == origin and isinstance(answer, Error):
            return Mismatch(entry.line, "W7", f"{command} still runs, and its call has raised")
        if (
            kind == "return"
            and (by := killing_rule(call.request, origin, id))
            and not isinstance(answer, Error)
        ):
            if _starting_command(before, earlier) == origin:
                by = "R2" if call.request.verb == "release" else "H3"
            elif call.request.polls is not None:
                by = "H8"
            return Mismatch(entry.line, by, f"{command} still runs after {title(call)}", ("its death",))
    return Mismatch(entry.line, "W5", f"{command} still runs, although earlier lines say that it does not")


def _rule_of_rows(before: Sequence[HistoryEntry], entry: HistoryEntry, allowed: Sequence[Any]) -> str | None:
    """For results with a wrong ending, of a released command, or that a halt has dropped."""
    given = {row.id: row.ending for row in rows_of(entry) if row.id and row.ending != "running"}
    right = [{row.id: row.ending for row in rows if row.id and row.ending != "running"} for rows in allowed]
    if given not in right and any(given.keys() == endings.keys() for endings in right):
        return "W5"
    commands = commands_by_id(before)

    def killed_by(ids: set[int], rule: str) -> bool:
        calls = [e.origin for e in before if e.kind == "return"]
        victims = [(id, commands[id]) for id in ids if id in commands]
        return any(
            c.line > v.line and killing_rule(c.request, v, id) == rule for c in calls for id, v in victims
        )

    if killed_by(given.keys() - set().union(*right), "R1"):
        return "R1"
    return "H2" if killed_by(set.intersection(*map(set, right)) - given.keys(), "H1") else None


def _differs_in_ids_or_order(given: object, right: object, verb: str) -> bool:
    def unnumbered(items: tuple[object, ...]) -> list[str]:
        return sorted([repr(i[1:3] if isinstance(i, Row) else i[1:]) for i in items if isinstance(i, tuple)])

    if verb == "enrol":
        return isinstance(given, int) and isinstance(right, int)
    return type(given) is tuple and type(right) is tuple and unnumbered(given) == unnumbered(right)


def _starting_command(before: Sequence[HistoryEntry], entry: HistoryEntry) -> Origin | None:
    """One that this call is about, and that was inside its spawn when the call began."""
    request = entry.origin.request
    latest = {e.origin: e.kind for e in before if e.line < entry.origin.line}
    for command in [origin for origin, kind in latest.items() if kind == "spawning"]:
        listed = request.verb == "standing" and machine.covers(request.scope, command.request.scope or "")
        if listed or (request.verb in ("halt", "release") and killing_rule(request, command, None)):
            return command
    return None


def _rule_of_listing(before: Sequence[HistoryEntry], entry: HistoryEntry, member: Listed) -> str:
    """For a member that `standing` lists and should not, or the reverse."""
    extra = member in entry.data
    if not machine.covers(entry.origin.request.scope, member.scope):
        return "A2"
    if member.kind == "run":
        touched = any(e.origin.request.verb in ("halt", "leave", "close") for e in before)
        return "D3" if extra or touched else "D1"
    returns = [(e.origin.request, e.data) for e in before if e.kind == "return"]
    if not extra:
        return "D3" if any((r.verb, r.id) == ("leave", member.id) for r, _ in returns) else "W1"
    failed = any(r.what == member.what and isinstance(answer, Error) for r, answer in returns)
    return "W6" if failed else "O4"
