"""Checks that a kill reaches a command's descendants, which the model does not track (H5, H6)."""

from collections.abc import Iterator, Sequence

from backlog_sim.conformance.history.lines import Mismatch, commands_by_id, killing_rule, title
from backlog_sim.conformance.history.read import HistoryEntry
from backlog_sim.spec.describe import quote
from backlog_sim.spec.events import Error


def survivors(entries: Sequence[HistoryEntry]) -> Iterator[Mismatch]:
    """Descendants that were there before a kill, and after it."""
    ids = {origin.name: id for id, origin in commands_by_id(entries).items()}
    spared = {e.origin.name for e in entries if e.kind == "refused" and e.data.seam == "kill"}
    first_seen: dict[tuple[str, str], int] = {}
    checked: dict[tuple[str, str], int] = {}
    returned: dict[str, int] = {}
    ended: set[str] = set()
    killers: list[HistoryEntry] = []
    for entry in entries:
        command, name = entry.origin, entry.origin.name
        if entry.kind == "ended":
            ended.add(name)
        elif entry.kind == "return":
            returned[name] = entry.line
            may_kill = command.request.verb in ("halt", "release", "drop", "stop", "close")
            killers += [entry] * (may_kill and not isinstance(entry.data, Error))
        elif entry.kind == "alive" and (child := entry.data.descendant) is not None and name not in spared:
            # Until its own call has returned, the kill may be that call's to send (H3).
            since = max(first_seen.setdefault((name, child), entry.line), returned.get(name, entry.line))
            for _, _, _, killer, _ in killers[checked.get((name, child), len(killers)) :]:
                if killer.line > since and killing_rule(killer.request, command, ids.get(name)):
                    message = f"{quote(child)}, a descendant of {title(command)}, outlives {title(killer)}"
                    yield Mismatch(entry.line, "H6" if name in ended else "H5", message)
            checked[name, child] = len(killers)
