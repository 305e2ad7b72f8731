"""One stream's way through the stages: it is masked, and then goes both to an offload and to the sieve."""

from collections.abc import Iterable
from typing import NamedTuple

from backlog.stages.budget import Fields, Part, cost
from backlog.stages.elision import LONGEST_REF
from backlog.stages.offload import Offload, Offloads
from backlog.stages.options import Stages
from backlog.stages.redact import RedactedStream
from backlog.stages.sieve import Sieve


class Gap(NamedTuple):
    """Bytes that the table left out, and where they are."""

    size_bytes: int
    where: str


def sift(
    key: str,
    chunks: Iterable[str | Gap],
    stages: Stages,
    offloads: Offloads,
    running: RedactedStream | None = None,
) -> Part:
    """The stream as the field `key`, with the name of its offload if that holds more than the field.

    `running` masks a stream that will go on, and is left holding what may be the start of a secret.
    """
    masking = running or (stages.redactor and RedactedStream(stages.redactor))
    sieve, offload = Sieve(stages.budget, clean=stages.sieve), Offload(offloads)
    chars = 0

    def store(text: str) -> str:
        nonlocal chars
        chars += len(text)
        if stages.budget is not None:
            offload.write(text)
        return text

    for chunk in chunks:
        if isinstance(chunk, Gap):
            sieve.feed(store(masking.cut() if masking else ""))
            store(sieve.gap(*chunk))
        else:
            sieve.feed(store(masking.feed(chunk) if masking else chunk))
    if masking and not running:
        sieve.feed(store(masking.finish()))
    excerpt = sieve.finish()

    def masked(text: str) -> str:
        """Dropping control characters can put a secret together."""
        return stages.redactor.mask(text) if stages.redactor and stages.sieve else text

    ref_key = f"{key}_ref"
    ref_cost = cost({ref_key: LONGEST_REF})
    whole = excerpt.whole()
    if whole is not None:
        whole = masked(whole)
    worth_keeping = stages.budget is not None and (whole is None or chars - len(whole) > ref_cost)
    wanted = chars if whole is None else cost({key: whole}) + ref_cost * worth_keeping

    def within(room: int) -> Fields:
        fits = whole is not None and wanted <= room
        ref = offloads.keep(offload) if worth_keeping or not fits else None
        fields: Fields = {key: whole} | ({ref_key: ref} if ref else {})
        text_room = room - ref_cost - cost({key: ""}) + cost("")
        while not fits:
            fields[key] = masked(excerpt.within(text_room, ref))
            fits = cost(fields) <= room or text_room < 0
            text_room -= max(cost(fields) - room, text_room // 20, 1)
        return fields

    return Part(wanted, within)
