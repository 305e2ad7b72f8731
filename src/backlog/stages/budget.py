"""Sharing one budget among the parts of a result (V4)."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

Fields = dict[str, Any]
LEAST_BUDGET = 2000
LEAST_SHARE = 300
"""Every part can shrink to this. The parts of any one result then fit the least budget."""
_TIMED_SHARE = 50


def cost(value: object) -> int:
    """Characters of JSON with every escape, so that no usual way of sending a result makes it longer.

    A dict that is not empty costs as much as its items do apart.
    """
    return len(json.dumps(value))


class Part(NamedTuple):
    """Fields that can be made shorter. `within(room)` gives them at a cost of `room` at most."""

    wanted: int
    within: Callable[[int], Fields]


def fixed(fields: Fields) -> Part:
    """Fields that cost no more than the least share."""
    return Part(cost(fields), lambda _: fields)


def timed(fields: Fields) -> Part:
    """Fields that depend on the clock. They get a fixed room, so that the time cannot change a cut."""
    return Part(max(cost(fields), _TIMED_SHARE), lambda _: fields)


def least_of(own: Sequence[Part], rows: Sequence[Sequence[Part]]) -> int:
    """The cost of a result, with these rows of `background`, at its shortest."""
    return _frame(rows) + sum(map(_least, [own, *rows]))


def rows_that_fit(room: int, own: Sequence[Part], rows: Sequence[Sequence[Part]]) -> int:
    totals = accumulate([_least(row) + cost({}) for row in rows])
    room -= least_of(own, [[]])
    return sum(total <= room for total in totals)


def fit(budget: int | None, own: Sequence[Part], rows: Sequence[Sequence[Part]]) -> Fields:
    """The result. Small parts get all that they want, and the others equal shares of the rest."""
    parts = [*own, *chain.from_iterable(rows)]
    room = sum(part.wanted for part in parts) if budget is None else budget - _frame(rows)
    fitted: list[Fields] = [{} for _ in parts]
    for done, index in enumerate(sorted(range(len(parts)), key=lambda index: parts[index].wanted)):
        part, equal = parts[index], room // (len(parts) - done)
        share = min(part.wanted, max(equal, LEAST_SHARE))
        fitted[index], room = part.within(share), room - share
    each = iter(fitted)
    result, *background = [
        {key: value for fields in islice(each, len(group)) for key, value in fields.items()}
        for group in (own, *rows)
    ]
    return result | {"background": background} if background else result


def _least(parts: Iterable[Part]) -> int:
    return sum(min(part.wanted, LEAST_SHARE) for part in parts)


def _frame(rows: Sequence[object]) -> int:
    return cost({"background": [{}] * len(rows)}) if rows else 0


def prefix(text: str, room: int) -> str:
    """The longest start of the text that costs `room` at most."""
    low, high = 0, min(len(text), room)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if cost(text[:middle]) <= room else (low, middle - 1)
    return text[:low]
