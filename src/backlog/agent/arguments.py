"""The tools as a model sees them: their definitions, and reading the arguments that it sends."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_id
from backlog.values import Command


def _tool(description: str, *required: str, **properties: object) -> dict[str, Any]:
    # No `oneOf` for argv and shell: model APIs refuse one at the top of a tool's schema.
    schema = {"properties": properties, "required": list(required), "additionalProperties": False}
    return {"description": description, "input_schema": {"type": "object", **schema}}


_MOST_LABEL_CHARS = 200
_HANDLE = {"type": "string", "description": "The handle of one of your backgrounded commands, such as bg-1."}

TOOLS = {
    "exec": _tool(
        "Runs a command, with empty input. Give exactly one of `argv` and `shell`. A command that ends soon "
        "returns its output and `exit_code`. One that takes longer keeps running and returns a `handle`: "
        "carry on, and its result will follow a later one under `background`. Do not add `&` or `nohup`.",
        argv={
            "type": "array",
            "items": {"type": "string"},
            "minItems": 1,
            "description": "The program and its arguments, with no shell in between.",
        },
        shell={"type": "string", "description": "A line for /bin/sh, passed on unchanged."},
        cwd={"type": "string", "description": "The working directory, for this command only."},
        what={"type": "string", "description": "A few words that name the command in lists and results."},
    ),
    "exec_status": _tool("Lists the commands and delegated runs that are still going."),
    "exec_wait": _tool(
        "Waits a little longer for a backgrounded command. Use it only when there is nothing else to do.",
        "handle",
        handle=_HANDLE,
    ),
    "exec_peek": _tool("Shows what a backgrounded command has written so far.", "handle", handle=_HANDLE),
    "exec_stop": _tool("Kills a backgrounded command and all that it started.", "handle", handle=_HANDLE),
}


def read_arguments(name: str, sent: object) -> dict[str, Any]:
    """Takes an object or its JSON text. A null counts as absent, as strict tool modes send every key."""
    if not isinstance(name, str) or name not in TOOLS:
        raise invalid("find the tool", name, f"Call one of: {', '.join(TOOLS)}.")
    if isinstance(sent, str):
        try:
            sent = json.loads(sent.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise _bad(f"they are not JSON ({error})", "Send one JSON object.") from None
    if sent is None:
        sent = {}
    if not isinstance(sent, Mapping):
        raise _bad("they are not an object", "Send one JSON object.")
    schema = TOOLS[name]["input_schema"]
    arguments = {key: value for key, value in sent.items() if value is not None}
    for key, value in arguments.items():
        if key not in schema["properties"]:
            raise _bad(f"{name} has no {key!r}", f"It takes: {', '.join(schema['properties']) or 'nothing'}.")
        if schema["properties"][key]["type"] == "string":
            if not isinstance(value, str):
                raise _bad(f"`{key}` is not a string", "Give it as one string.")
        elif not (isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)):
            raise _bad(
                f"`{key}` is not a list of strings", 'Give a list such as ["ls", "-l"], or use `shell`.'
            )
    for key in schema["required"]:
        if key not in arguments:
            raise _bad(f"`{key}` is missing", schema["properties"][key]["description"])
    return arguments


def read_command(arguments: Mapping[str, Any]) -> Command:
    argv, line, cwd = arguments.get("argv"), arguments.get("shell", ""), arguments.get("cwd") or None
    if bool(argv) == bool(line.strip()):
        raise _bad(
            "both `argv` and `shell` are given" if argv else "there is no command",
            'Give either `argv`, such as ["ls", "-l"], or `shell`, such as "ls -l | head".',
        )
    return Command(argv, cwd) if argv else Command.shell(line, cwd)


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
    return Command(command.argv, os.path.join(cwd or "", command.cwd) if command.cwd else cwd, env)


def _bad(problem: str, recovery: str) -> BacklogError:
    return BacklogError("E_INVALID_ARGS", "use the arguments", problem, recovery)
