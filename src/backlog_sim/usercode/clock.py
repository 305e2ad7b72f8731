"""Has virtual time drive `time.sleep`, and through freezegun `time` and `datetime`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from types import ModuleType

START = datetime(2000, 1, 1)
"""In UTC."""


@contextmanager
def virtual_clock(sleep: Callable[[float], bool]) -> Iterator[Callable[[int], None]]:
    """Gives a function that sets the time in ms. `sleep` says whether its caller was an actor."""
    try:
        from freezegun import freeze_time
    except ImportError as error:
        raise ImportError("`virtual_time=True` needs freezegun: pip install freezegun") from error

    real_sleep, shown_ms = time.sleep, 0

    def virtual_sleep(seconds: float, /) -> None:
        if not sleep(seconds):
            real_sleep(seconds)

    def show(now_ms: int) -> None:
        nonlocal shown_ms
        if now_ms != shown_ms:
            shown_ms = now_ms
            frozen.move_to(START + timedelta(milliseconds=now_ms))

    with freeze_time(START) as frozen:
        try:
            _replace(real_sleep, virtual_sleep)
            yield show
        finally:
            _replace(virtual_sleep, real_sleep)


def _replace(old: object, new: object) -> None:
    """In every module, for `from time import sleep`."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # a lazy module would load on `vars`
            names.update({name: new for name, value in list(names.items()) if value is old})
