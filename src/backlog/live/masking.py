"""A redactor, or none, applied to text that may have been cut on its way here."""

from backlog.stages import elision
from backlog.stages.redact import RedactedStream, Redactor


class Unmasked:
    def feed(self, text: str = "") -> str:
        return text

    finish = cut = feed


MaskedStream = RedactedStream | Unmasked


class Masking:
    def __init__(self, redactor: Redactor | None) -> None:
        self._redactor = redactor

    def stream(self) -> MaskedStream:
        return Unmasked() if self._redactor is None else RedactedStream(self._redactor)

    def name(self, text: str) -> str:
        """A title, an owner or a scope. An exec tool shortens a title, perhaps in the middle of a secret."""
        stream = self.stream()
        return stream.feed(text[:-1]) + stream.cut() + "…" if text.endswith("…") else stream.finish(text)

    def output(self, text: str) -> str:
        """A result's stream. If it has lost its middle (S5), part of a secret can be on either side."""
        stream = self.stream()
        if self._redactor is None or (parts := elision.split(text)) is None:
            return stream.finish(text)
        head, gap_bytes, tail = parts
        head = stream.feed(head) + stream.cut()
        return head + elision.marker(gap_bytes) + stream.finish(tail)
