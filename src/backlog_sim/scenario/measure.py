"""Holds a parser's events to the limits on size, before anything has recursed over them or expanded them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from backlog_sim.scenario import limits
from backlog_sim.scenario.errors import START, Mistakes
from backlog_sim.scenario.types import Place


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end is yet to come."""

    start: Any
    weight_before: int
    section: str = ""
    """Its key, if the file's top has it."""
    height: int = 0
    children: int = 0


def measured(events: Iterable[Any], mistakes: Mistakes) -> Iterator[Any]:
    """Passes on the events of either parser, whose classes have the same names."""
    weight, key = 0, ""
    stack: list[_Open] = []
    anchors: dict[str, tuple[int, int]] = {}  # the weight and the height of each
    for event in events:
        kind, first, before, height = type(event).__name__, event, weight, 0
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            stack.append(_Open(event, weight, key if len(stack) == 1 else ""))
            weight += 1
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            ended = stack.pop()
            first, before, height = ended.start, ended.weight_before, ended.height + 1
        elif kind == "ScalarEvent":
            weight, key = weight + limits.weight_of(event.value), event.value
        elif kind == "AliasEvent":
            added, height = anchors.get(event.anchor, (0, 0))
            weight += added
        if len(stack) + height > limits.DEPTH:
            raise mistakes.past_limit(
                place_of(event.start_mark), f"nested deeper than the limit of {limits.DEPTH} levels"
            )
        if weight > limits.VALUES:
            cause = f"more than the limit of {limits.VALUES:,} values, with aliases written out"
            raise mistakes.past_limit(place_of(event.start_mark), cause)
        if stack and not kind.endswith("StartEvent"):  # a value is complete
            if kind != "AliasEvent" and first.anchor is not None:
                anchors[first.anchor] = weight - before, height
            parent = stack[-1]
            parent.height, parent.children = max(parent.height, height), parent.children + 1
            if parent.section in limits.ENTRIES and _entries(parent) > limits.ENTRIES[parent.section]:
                raise mistakes.past_limit(place_of(first.start_mark), limits.too_many(parent.section))
        yield event


def _entries(collection: _Open) -> int:
    is_mapping = type(collection.start).__name__ == "MappingStartEvent"
    return (collection.children + 1) // 2 if is_mapping else collection.children


def place_of(mark: Any) -> Place:
    return START if mark is None else Place(mark.line + 1, mark.column + 1)
