"""Noticing a run that makes the same calls with the same results (V8)."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

Step = Literal["steered", "stalled", "frozen"]
ADVICE: Mapping[Step, str] = {
    "steered": "You keep making the same call and getting the same result. Try something else.",
    "stalled": "You are still repeating yourself, and this run will be stopped if you go on. "
    "Change your approach, or say what is in your way and finish.",
}
_STEPS: Mapping[float, Step] = {1: "steered", 2: "stalled", 3: "frozen"}
_REMEMBERED_CALLS = 16
_VOLATILE_KEYS = ("time", "elapsed_s", "silent_s", "stdout_path", "stderr_path")
_VOLATILE_TEXT = re.compile(r"\bout-[0-9]+|, silent for [0-9]+ s")


class Watchdog:
    """Counts turns, so that the model has read one step's advice before it can earn the next."""

    def __init__(self, repeats: int) -> None:
        self.turns = 1
        """How many turns in a row have had nothing new, the one that they repeat included."""
        self._repeats = repeats
        self._recent: deque[bytes] = deque(maxlen=_REMEMBERED_CALLS)

    def judge(self, calls: Iterable[tuple[str, object, object]]) -> Step | None:
        """Takes the name, the arguments and the result of each call in a turn."""
        digests = [_digest(*call) for call in calls if not _is_waiting(call[0], call[2])]
        if not digests:
            return None
        repeated = all(digest in self._recent for digest in digests)
        self._recent = deque([*self._recent, *digests], max(_REMEMBERED_CALLS, len(digests)))
        self.turns = self.turns + 1 if repeated else 1
        return _STEPS.get(self.turns / self._repeats)


def _is_waiting(name: str, result: object) -> bool:
    """Waiting for a command is no repetition, until that command has gone silent."""
    fields = result if name == "exec_wait" and isinstance(result, dict) else {}
    return fields.get("outcome") == "backgrounded" and "silent_s" not in fields


def _digest(name: str, arguments: object, result: object) -> bytes:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if isinstance(result, dict):
        result = {key: value for key, value in result.items() if key not in _VOLATILE_KEYS}
    return hashlib.sha256(
        f"{_text([name, arguments])} {_VOLATILE_TEXT.sub('', _text(result))}".encode()
    ).digest()


def _text(value: object) -> str:
    try:
        return json.dumps(value, sort_keys=True, default=repr)
    except (TypeError, ValueError):  # keys that JSON cannot have, or a cycle
        return ascii(value)
