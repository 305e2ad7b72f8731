"""The tools as a model sees them, and the form that each model API wants them in."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from backlog.errors import invalid

Tool = dict[str, Any]
Tools = Mapping[str, Tool]
DEFAULT_SHELL = "/bin/sh"


def _tool(description: str, *required: str, **properties: object) -> Tool:
    # No `oneOf` for argv and shell: model APIs refuse one at the top of a tool's schema.
    schema = {"properties": properties, "required": list(required), "additionalProperties": False}
    return {"description": description, "input_schema": {"type": "object", **schema}}


def _of(kind: str, description: str) -> dict[str, str]:
    return {"type": kind, "description": description}


_HANDLE = _of("string", "The handle of one of your backgrounded commands, such as bg-1.")
_TIMEOUT = _of("number", "Seconds after which the command is killed. Its output so far is kept.")
_INPUT = _of("string", "All of the command's standard input, which is otherwise empty.")
_NEW = _of("boolean", "True to get only what it has written since you last saw its output.")
_READ = _tool(
    "Reads output that a result had no room for, exactly as it was written. Give `line` or `offset` to say "
    "where to start. If there is more, the result has `next_offset`.",
    "ref",
    ref=_of("string", "The name in a marker, or in `stdout_ref` or `stderr_ref`, such as out-1."),
    line=_of("integer", "The first line, counting from 1."),
    last_line=_of("integer", "The last line."),
    offset=_of("integer", "The first byte, counting from 0."),
    search=_of("string", "Gives only the lines that hold this exact text. It is not a pattern."),
)


def tools_for(shell: str = DEFAULT_SHELL, *, extended: bool = False, offloads: bool = False) -> Tools:
    return {
        "exec": _tool(
            f"Runs a command{'' if extended else ', with empty input'}. Give exactly one of `argv` and "
            "`shell`. A command that ends soon returns its output and `exit_code`. One that takes longer "
            "keeps running and returns a `handle`: carry on, and its result will follow a later one under "
            "`background`. Do not add `&` or `nohup`.",
            argv={
                "type": "array",
                "items": {"type": "string"},
                "minItems": 1,
                "description": "The program and its arguments, with no shell in between.",
            },
            shell=_of("string", f"A line for {shell}, passed on unchanged."),
            cwd=_of("string", "The working directory, for this command only."),
            what=_of("string", "A few words that name the command in lists and results."),
            **({"timeout": _TIMEOUT, "input": _INPUT} if extended else {}),
        ),
        "exec_status": _tool("Lists the commands and delegated runs that are still going."),
        "exec_wait": _tool(
            "Waits a little longer for a backgrounded command. Use it only when there is nothing else to do."
            + (" If the command is still running, you get only its new output." if extended else ""),
            "handle",
            handle=_HANDLE,
        ),
        "exec_peek": _tool(
            "Shows what a backgrounded command has written so far.",
            "handle",
            handle=_HANDLE,
            **({"new": _NEW} if extended else {}),
        ),
        "exec_stop": _tool("Kills a backgrounded command and all that it started.", "handle", handle=_HANDLE),
        **({"exec_read": _READ} if offloads else {}),
    }


def for_api(tools: Tools, api: str | None) -> list[Tool]:
    definitions = [{"name": name, **copy.deepcopy(tool)} for name, tool in tools.items()]
    if api is None:
        return definitions
    if not isinstance(api, str) or api not in _FORMS:
        raise invalid("define the tools for", api, f"Give one of: {', '.join(_FORMS)}.")
    for definition in definitions:
        for schema in definition["input_schema"]["properties"].values():
            schema.pop("minItems", None)  # not every model takes it, and `read_command` checks it anyway
    return list(map(_FORMS[api], definitions))


def _anthropic(tool: Tool) -> Tool:
    return tool | {"strict": True}


def _openai_function(tool: Tool) -> Tool:
    """Strict mode requires every property, so an optional one may be null."""
    schema = tool.pop("input_schema")
    for name, each in schema["properties"].items():
        if name not in schema["required"]:
            schema["properties"][name] = each | {"type": [each["type"], "null"]}
    return tool | {"parameters": schema | {"required": list(schema["properties"])}, "strict": True}


def _gemini(tool: Tool) -> Tool:
    """Its subset of OpenAPI has no `additionalProperties`, and no object without properties."""
    schema = tool.pop("input_schema")
    del schema["additionalProperties"]
    return tool | {"parameters": schema} if schema["properties"] else tool


_FORMS: Mapping[str, Callable[[Tool], Tool]] = {
    "anthropic": _anthropic,
    "openai": lambda tool: {"type": "function", **_openai_function(tool)},
    "openai-chat": lambda tool: {"type": "function", "function": _openai_function(tool)},
    "gemini": _gemini,
}
