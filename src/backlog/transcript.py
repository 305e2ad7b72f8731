"""Prints a run's transcript for a person: python -m backlog.transcript FILE"""

import argparse
import json
import signal
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from backlog.stages import transcript
from backlog.stages.error_lines import error_places

Entry = dict[str, Any]
_STREAMS = ("stdout", "stderr")
_MOST_CAUSE_CHARS = 200


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m backlog.transcript",
        description="Prints a run's transcript. Each error gets a line of the form FILE:LINE: error: CAUSE.",
    )
    parser.add_argument("file", help="a transcript, which ends in .jsonl")
    parser.add_argument("--errors", action="store_true", help="print only the lines about errors")
    options = parser.parse_args(argv)
    try:
        with open(options.file, "rb") as file:
            number, frozen, is_run = 0, False, False
            for number, entry in transcript.read(file):
                if isinstance(entry, dict):
                    is_run, frozen = is_run or "task" in entry, entry.get("kind") == "run_frozen" or frozen
                    if not options.errors:
                        _print(_describe(entry))
                for problem in _problems(entry) if isinstance(entry, dict) else [entry]:
                    _print(f"{options.file}:{number}: error: {' '.join(problem.split())}")
            if is_run and not frozen:
                _print(f"{options.file}:{number}: note: the run has not frozen: it goes on, or its host died")
    except (OSError, ValueError) as error:
        print(_visible(f"cannot read {options.file}: {error}"), file=sys.stderr)
        return 2
    return 0


def _describe(entry: Entry) -> str:
    time = f"{entry['time']} " if "time" in entry else ""
    rest = {key: value for key, value in entry.items() if key not in ("kind", "run", "time", "id")}
    match entry:
        case {"format": _, "run": run}:
            what = f"run {run} in {entry.get('scope')}" + _block(entry.get("task", ""))
        case {"kind": "tool_called", "tool": tool, "arguments": arguments}:
            what = f"calls {tool} {_text(arguments)}"
        case {"kind": "tool_result", "tool": tool, "result": result}:
            what = f"{tool} gives {_result(result)}"
        case {"kind": "model_replied", "text": text}:
            what = "the model replies" + _block(text)
        case _:
            text = rest.pop("text", "")
            what = f"{str(entry.get('kind')).replace('_', ' ')} {_pairs(rest)}".rstrip() + _block(text)
    return time + what


def _result(result: object) -> str:
    if not isinstance(result, dict):
        return _text(result)
    long = {key: result[key] for key in (*_STREAMS, "text") if key in result}
    shown = _pairs({key: value for key, value in result.items() if key not in (*long, "background")})
    shown += "".join(_block(f"{key}:{_block(text)}") for key, text in long.items() if text)
    return shown + "".join(_block(f"finished: {_result(row)}") for row in _rows(result))


def _problems(entry: Entry) -> Iterator[str]:
    match entry:
        case {"kind": "tool_result", "tool": tool, "result": dict(result)}:
            for fields in result, *_rows(result):
                if failure := _failure(fields):
                    yield f"{fields.get('handle', tool)} {failure}"
        case {"kind": "run_frozen", "how": "failed"}:
            yield f"the run {_failure(entry) or 'failed'}"
        case {"kind": "run_frozen", "how": "limit"}:
            yield "the run reached its limit of turns"
        case {"kind": "watchdog", "step": "frozen"}:
            yield "the run was frozen for repeating itself"


def _failure(fields: Entry) -> str | None:
    if fields.get("error"):  # a user's tool may say that it has none
        return f"failed with {fields['error']}: {fields.get('detail', '')}"
    if fields.get("timed_out"):
        return f"timed out{_cause(fields)}"
    if fields.get("exit_code"):
        return f"exited with {fields['exit_code']}{_cause(fields)}"
    if fields.get("outcome") == "signalled":
        return (
            f"was stopped by signal {fields['signal']}" if "signal" in fields else "was stopped by a signal"
        )
    if fields.get("outcome") == "unknown":
        return f"has no known ending: {fields.get('why')}"
    return f"lost output: {fields['lost']}" if fields.get("lost") else None


def _cause(fields: Entry) -> str:
    """The first line that looks like an error and says more than that, or else the last of stderr."""
    out, err = (_text(fields.get(key, "")) for key in _STREAMS)
    text = f"{err}\n{out}\n"
    lines = (text[text.rfind("\n", 0, at) + 1 : text.index("\n", at)] for at in error_places(text, 10))
    telling = (line for line in lines if not line.endswith(":"))
    line = next(telling, err.strip().rpartition("\n")[2]).strip()
    return line and f": {line[:_MOST_CAUSE_CHARS]}"


def _rows(result: Entry) -> list[Entry]:
    rows = result.get("background")
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _pairs(fields: Entry) -> str:
    return " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _block(value: object) -> str:
    text = _text(value).rstrip("\n")
    return text and "\n" + textwrap.indent(text, "    ")


def _visible(text: str) -> str:
    """A transcript holds what commands and models wrote, which must not steer the reader's terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_visible(text).encode(encoding, "backslashreplace").decode(encoding))


if __name__ == "__main__":
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as when piped to `head`
    sys.exit(main())
