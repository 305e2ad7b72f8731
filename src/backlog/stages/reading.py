"""The answers of `exec_read`: a page of an offload, or the matches in it, as far as the budget goes (V5)."""

from backlog.stages.budget import Fields, Part, cost, prefix
from backlog.stages.offload import Offload


def page(offload: Offload, offset: int, end: int, budget: int) -> Part:
    offset = min(offset, offload.size_bytes)
    start, text = offload.read(offset, min(end - offset, budget))

    def fields(shown: str) -> Fields:
        after = start + len(shown.encode())
        more = {"next_offset": after} if after < offload.size_bytes else {}
        return {"text": shown, "offset": start, "size": offload.size_bytes} | more

    def within(room: int) -> Fields:
        if cost(fields(text)) <= room:
            return fields(text)
        around = cost(fields("") | {"next_offset": offload.size_bytes}) - cost("")
        return fields(prefix(text, room - around))

    return Part(cost(fields(text)), within)


def matches(offload: Offload, wanted: str, offset: int, end: int, budget: int) -> Part:
    found: list[Fields] = []
    total = cost({"matches": [], "next_offset": offload.size_bytes})
    empty = total
    for match in offload.search(wanted, offset):
        if match.offset >= end or (len(found) > 1 and total > budget):
            break
        found.append(match._asdict())
        total += cost([found[-1]])

    def within(room: int) -> Fields:
        shown: list[Fields] = []
        room -= empty
        for match in found:
            if cost([match]) > room:
                if shown:
                    return {"matches": shown, "next_offset": match["offset"]}
                # The first is always shown, so that going on from `next_offset` gets somewhere.
                match = match | {"text": prefix(match["text"], room - cost([match | {"text": ""}]))}
            shown.append(match)
            room -= cost([match])
        return {"matches": shown}

    return Part(total, within)
