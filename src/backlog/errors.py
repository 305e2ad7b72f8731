"""The one exception that the library raises (A4)."""

from typing import Literal

Code = Literal["E_INVALID_ARGS", "E_TOOL_UNAVAILABLE", "E_STORAGE_FATAL"]


class BacklogError(Exception):
    """Says what could not be done (`action`), to what (`subject`) and what to do about it (`recovery`)."""

    def __init__(self, code: Code, action: str, subject: str, recovery: str) -> None:
        super().__init__(code, action, subject, recovery)
        self.code = code
        self.action = action
        self.subject = subject
        self.recovery = recovery

    def __str__(self) -> str:
        return f"{self.code}: cannot {self.action}: {self.subject}. {self.recovery}"


def invalid(action: str, value: object, recovery: str) -> BacklogError:
    return BacklogError("E_INVALID_ARGS", action, repr(value), recovery)


def unusable(state: str, recovery: str) -> BacklogError:
    return BacklogError("E_STORAGE_FATAL", "use the table", state, recovery)
