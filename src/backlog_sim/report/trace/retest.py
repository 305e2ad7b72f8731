"""Runs a trace's Python test again, through pytest, and holds what it does against the trace."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from backlog_sim.engine.replay import from_token, to_token
from backlog_sim.report.look import clip
from backlog_sim.report.trace.lines import TraceError
from backlog_sim.report.trace.records import parse
from backlog_sim.report.trace.tests import Step, TestTrace
from backlog_sim.scenario.errors import quote

REQUEST = "BACKLOG_SIM_REPLAY"
"""The variable by which `pytest_plugin.replaying` learns what to replay, and where to answer."""
_PLUGIN = "backlog_sim.pytest_plugin.replaying"


class Retest(NamedTuple):
    now: TestTrace | None
    """None if the test passed."""
    same: bool
    difference: str = ""
    """Where its steps first differ from the trace's."""


def retest(trace: TestTrace, given: Sequence[str]) -> Retest:
    """`given` is the user's own options for pytest. Raises `TraceError`."""
    header = trace.header
    if header.record and "--backlog-record" not in given:
        raise _invalid(
            trace, "it ran programs for real: end the command with `-- --backlog-record` to do so again"
        )
    try:
        token = to_token(from_token(trace.closing.replay))
    except ValueError:
        raise _invalid(trace, f"its schedule {quote(trace.closing.replay)} cannot be read") from None
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        command = [sys.executable, "-m", "pytest", _test_argument(trace), "-p", _PLUGIN, "-q", "--color=no"]
        command += [*header.flags(), f"--backlog-seed={header.seed}", f"--backlog-trace-dir={folder}"]
        command += [f"--backlog-replay={token}"] * (header.call is None)
        request = {"answer": str(answer), "call": header.call, "schedule": token}
        try:
            done = subprocess.run(
                [*command, *given],
                env={**os.environ, REQUEST: json.dumps(request)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except (OSError, ValueError) as error:
            raise _invalid(trace, f"pytest cannot be started for it: {error}") from None
        searches = json.loads(answer.read_text("utf-8")) if answer.exists() else []
    if len(searches) != 1:
        said = done.stdout.decode(errors="replace").strip().splitlines()[-30:]
        raise _invalid(trace, f"pytest did not replay the test {quote(header.test)}. It said:", *said)
    if not searches[0]["failed"]:
        return Retest(None, False)
    now = parse(searches[0]["trace"].encode(), trace.file) if searches[0]["trace"] else None
    if not isinstance(now, TestTrace):
        raise _diverged(trace, "" if now is None else str(now.closing.failure.get("message")))
    return Retest(now, _signature(now) == _signature(trace), _difference(trace, now))


def _test_argument(trace: TestTrace) -> str:
    """Only a Python file under this folder, and in a form that cannot be taken for an option."""
    header, here = trace.header, Path.cwd()
    path = Path(header.file)
    if path.is_absolute() or ".." in path.parts or path.suffix != ".py" or set("[:\0") & set(header.file):
        raise _invalid(
            trace, f"its test is in {quote(header.file)}, which is no Python file under this folder"
        )
    if not os.path.isfile(here / path):
        raise _invalid(trace, f"there is no file {quote(header.file)}: run this where pytest was started")
    if not header.test or "\0" in header.test:
        raise _invalid(trace, "it names no test")
    return f"./{path}::{header.test}"


def _signature(trace: TestTrace) -> tuple[object, ...]:
    """Not the message, which may hold an address or a temporary path."""
    return trace.closing.failure.get("kind"), trace.closing.exception, trace.closing.raised_at


def _difference(then: TestTrace, now: TestTrace) -> str:
    for seq, old, new in zip_longest(then.steps, then.steps.values(), now.steps.values()):
        if _essence(old) != _essence(new):
            return f"line {seq or len(then.lines)} has {_told(old)}, and the replay has {_told(new)}"
    return ""


def _essence(step: Step | None) -> object:
    """Only source lines count with their text: that of the others may hold a temporary path."""
    return step and (step.time_ms, step.who, step.place, step.type, step.text if step.type == "line" else "")


def _told(step: Step | None) -> str:
    return (
        "no step"
        if step is None
        else f"`{clip(' '.join(f'{step.who} {step.place} {step.text}'.split()), 120)}`"
    )


def _diverged(trace: TestTrace, message: str) -> TraceError:
    made, here = trace.header.python, platform.python_version()
    why = "The code has changed since the trace was made, or is not deterministic."
    why = why if made == here else f"The trace was made on Python {clip(made, 20)}, and this is {here}."
    details = [*[message] * bool(message), why]
    return TraceError("E_REPLAY_DIVERGED", trace.file, None, "the test cannot follow the schedule", *details)


def _invalid(trace: TestTrace, cause: str, *details: str) -> TraceError:
    return TraceError("E_INVALID_ARGS", trace.file, None, cause, *details)
