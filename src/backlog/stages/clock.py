"""The time in results (V7). The clock is given, so nothing here depends on the real one."""

from datetime import UTC, datetime


class Stamps:
    """Gives a stamp for the first result, and then for the first in each new bucket of time."""

    def __init__(self, bucket_s: float) -> None:
        self._bucket_s = bucket_s
        self._latest: float | None = None

    def due(self, now_s: float) -> str | None:
        bucket = now_s // self._bucket_s
        if self._latest is not None and bucket <= self._latest:
            return None
        self._latest = bucket
        return stamp(now_s)


def stamp(now_s: float) -> str:
    return datetime.fromtimestamp(now_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def elapsed_s(since_s: float, now_s: float) -> float:
    """Never negative, although a clock can be set back."""
    return round(max(now_s - since_s, 0.0), 1)
