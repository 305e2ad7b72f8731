"""Reading the arguments that a model sends."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from backlog.agent.definitions import Tools
from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_id
from backlog.values import Command

_MOST_LABEL_CHARS = 200
_MOST_TIMEOUT_S = 10_000_000
_MOST_PLACE = 1 << 62


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


# For each type of JSON Schema: its test, its name, and advice. Some APIs send every number as a float.
_TYPES: Mapping[str, tuple[Callable[[Any], bool], str, str]] = {
    "string": (lambda value: isinstance(value, str), "a string", "Give it as one string."),
    "array": (
        lambda value: isinstance(value, list | tuple) and all(isinstance(word, str) for word in value),
        "a list of strings",
        'Give a list such as ["ls", "-l"], or use `shell`.',
    ),
    "number": (_is_number, "a number", "Give one such as 30, without quotes or a unit."),
    "integer": (lambda value: _is_number(value) and value % 1 == 0, "a whole number", "Give one such as 1."),
    "boolean": (lambda value: isinstance(value, bool), "true or false", "Give it without quotes."),
}


def read_arguments(tools: Tools, name: str, sent: object) -> dict[str, Any]:
    """Takes an object or its JSON text. A null counts as absent, as strict tool modes send every key."""
    if not isinstance(name, str) or name not in tools:
        raise invalid("find the tool", name, f"Call one of: {', '.join(tools)}.")
    if isinstance(sent, str):
        try:
            sent = json.loads(sent.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise _bad(f"they are not JSON ({error})", "Send one JSON object.") from None
    if sent is None:
        sent = {}
    if not isinstance(sent, Mapping):
        raise _bad("they are not an object", "Send one JSON object.")
    schema = tools[name]["input_schema"]
    arguments = {key: value for key, value in sent.items() if value is not None}
    for key, value in arguments.items():
        if key not in schema["properties"]:
            raise _bad(f"{name} has no {key!r}", f"It takes: {', '.join(schema['properties']) or 'nothing'}.")
        test, kind, advice = _TYPES[schema["properties"][key]["type"]]
        if not test(value):
            raise _bad(f"`{key}` is not {kind}", advice)
    for key in schema["required"]:
        if key not in arguments:
            raise _bad(f"`{key}` is missing", schema["properties"][key]["description"])
    return arguments


def read_command(arguments: Mapping[str, Any], shell: str) -> Command:
    argv, line, cwd = arguments.get("argv"), arguments.get("shell", ""), arguments.get("cwd") or None
    if bool(argv) == bool(line.strip()):
        raise _bad(
            "both `argv` and `shell` are given" if argv else "there is no command",
            'Give either `argv`, such as ["ls", "-l"], or `shell`, such as "ls -l | head".',
        )
    timeout = arguments.get("timeout")
    if timeout is not None and not 0 < timeout <= _MOST_TIMEOUT_S:
        raise _bad("`timeout` is out of range", f"Give seconds above 0 and up to {_MOST_TIMEOUT_S}, or none.")
    extras = {"input": arguments.get("input"), "timeout_ms": timeout and math.ceil(timeout * 1000)}
    return Command(argv, cwd, **extras) if argv else Command.shell(line, cwd, shell=shell, **extras)


def read_range(arguments: Mapping[str, Any]) -> tuple[int, int, int]:
    """The first line, the last line and the offset. An offset outranks the first line."""
    line, last_line = arguments.get("line", 1), arguments.get("last_line", _MOST_PLACE)
    offset = arguments.get("offset", 0)
    if line < 1 or offset < 0:
        raise _bad("the start is before the beginning", "Lines count from 1, and offsets from 0.")
    if last_line < min(line, _MOST_PLACE):
        raise _bad("`last_line` is before `line`", "Give the number of the last line, not a count.")
    return int(line), int(last_line), int(offset)


def read_handle(arguments: Mapping[str, Any]) -> MemberId:
    return check_id(arguments["handle"].strip())


def label(text: str) -> str:
    """A `what` that can go into every prompt: short, and with no lone surrogate, which UTF-8 cannot hold."""
    short = text if len(text) <= _MOST_LABEL_CHARS else text[: _MOST_LABEL_CHARS - 1] + "…"
    return short.encode(errors="replace").decode()


def inheriting(command: Command, cwd: str | None, names: Sequence[str] | None) -> Command:
    """The command in a tool's directory and, unless it has an environment, with only the named variables."""
    if not isinstance(command, Command) or (cwd is None and names is None):
        return command
    env = command.env
    if env is None and names is not None:
        env = {name: os.environ[name] for name in names if name in os.environ}
    cwd = os.path.join(cwd or "", command.cwd) if command.cwd else cwd
    return Command(command.argv, cwd, env, input=command.input, timeout_ms=command.timeout_ms)


def _bad(problem: str, recovery: str) -> BacklogError:
    return BacklogError("E_INVALID_ARGS", "use the arguments", problem, recovery)
