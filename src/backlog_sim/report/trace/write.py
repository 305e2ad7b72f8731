"""Keeps a failure as a trace."""

import os
import re
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.replay import to_token
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.report.command import replay_token
from backlog_sim.report.interleaving import is_interleaving
from backlog_sim.report.json import failure_fields
from backlog_sim.report.look import clip
from backlog_sim.report.steps import steps_of
from backlog_sim.report.terminal import counterexample_text, headline
from backlog_sim.report.trace import lines, tests
from backlog_sim.report.trace.lines import TraceLine, link
from backlog_sim.report.trace.records import LONGEST_TEXT, Closing, Header, SearchSettings, event_body, plain
from backlog_sim.run.runner import Result
from backlog_sim.session import Options

_RUNNER = re.compile(r"/(_pytest|pluggy|pytest_asyncio|backlog_sim)/")


def save(result: Result, options: Options, directory: Path, kept: Sequence[TraceLine] = ()) -> Path:
    """The trace's content decides its name. A fork gives the lines that it keeps."""
    scenario, failure = result.scenario, result.failure
    if failure is None:
        raise ValueError("only a failure has a trace")
    alike = {name: getattr(scenario, name) for name in ("name", "file", "source", "case")}
    header = Header(
        subject=options.backend if options.adapter is None else "adapter", defect=options.defect, **alike
    )
    token = replay_token(result)
    search = SearchSettings.model_validate(options, strict=False, from_attributes=True)
    closing = Closing(failure=failure_body(failure), replay=token, search=None if token else search)
    log = () if result.counterexample is None else result.counterexample.execution.log
    stem = Path(scenario.file).stem + ("" if scenario.case is None else f"-{scenario.case}")
    return _write(directory, stem, _chain(header, log, closing, kept))


def save_test(counterexample: Counterexample, name: str, directory: Path, replay_command: str = "") -> Path:
    """For a Python test's failure that no schedule brings back. The trace holds only its report."""
    execution = counterexample.execution
    assert execution.failure is not None
    closing = Closing(
        failure=failure_body(execution.failure),
        replay=to_token(counterexample.deviations),
        report=counterexample_text(counterexample, replay_command)[: 1 << 20],
    )
    log = () if is_interleaving(execution.log) else execution.log  # version 1 lacks those kinds of event
    chain = _chain(Header(subject="test", name=name), log, closing, ())
    return _write(directory, name.rpartition("::")[2], chain)


def save_replayable(
    found: Counterexample, header: tests.TestHeader, directory: Path, command: str = ""
) -> Path:
    failure = found.execution.failure
    assert failure is not None
    error, (rows, omitted) = failure.exception, steps_of(found)
    frames = traceback.extract_tb(None if error is None else error.__traceback__)
    closing = tests.TestClosing(
        failure=failure_body(replace(failure, message=clip(failure.message, 1000), details=_short(failure))),
        headline=headline(failure),
        exception="" if error is None else type(error).__name__,
        raised_at=f"{os.path.basename(frames[-1].filename)} {frames[-1].name}" if frames else "",
        traceback="" if error is None else _traceback(error),
        replay=to_token(found.deviations),
        omitted=omitted,
        report=counterexample_text(found, command)[: 1 << 20],
    )
    chain = [link(None, "test", dict(header), tests.VERSION)]
    for row in rows:
        texts = {name: clip(getattr(row, name), 200) for name in ("lane", "who", "place", "text")}
        body = {**texts, "time_ms": row.time_ms, "type": row.kind, "key": row.key}
        chain.append(link(chain[-1], "row", body, tests.VERSION))
    chain.append(link(chain[-1], "failure", dict(closing), tests.VERSION))
    return _write(directory, header.name.rpartition("::")[2], chain)


def keep(trace: tests.TestTrace, directory: Path) -> Path:
    return _write(directory, trace.header.name.rpartition("::")[2], trace.lines)


def _short(failure: Failure) -> tuple[str, ...]:
    """A longer text would be stored as its hash, which no page could show."""
    return tuple([detail[-LONGEST_TEXT:] for detail in failure.details[:200]])


def _traceback(error: BaseException) -> str:
    """Without the frames of pytest, through which each execution calls the test."""
    told = traceback.TracebackException.from_exception(error)
    told.stack[:] = [frame for frame in told.stack if not _RUNNER.search(frame.filename)]
    return "".join(told.format())[-(1 << 16) :]


def failure_body(failure: Failure) -> Any:
    return plain(failure_fields(failure))


def _chain(
    header: Header, log: Sequence[Event], closing: Closing, kept: Sequence[TraceLine]
) -> list[TraceLine]:
    chain = list(kept) or [link(None, "header", dict(header))]
    done = sum([line.known for line in chain]) - 1
    last = {**dict(closing), "search": closing.search and dict(closing.search)}
    room = lines.MOST_BYTES - sum([len(line.text) for line in chain]) - len(lines.canonical(last)) - 200
    for index in range(done, len(log)):
        line = link(chain[-1], log[index].kind, event_body(log[index]))
        if (room := room - len(line.text)) < 0:
            last["omitted"] = len(log) - index
            break
        chain.append(line)
    return [*chain, link(chain[-1], "failure", {key: value for key, value in last.items() if value})]


def _write(directory: Path, stem: str, chain: Sequence[TraceLine]) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", stem)[-80:].strip("-") or "trace"
    path = directory / f"{stem}-{chain[-1].hash[:10]}.jsonl"
    directory.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.part")  # no one finds half a trace under the real name
    try:
        draft.write_bytes(b"".join([line.text for line in chain]))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path
