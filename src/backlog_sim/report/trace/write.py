"""Keeps a failure as a trace."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.replay import to_token
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.report.command import replay_token
from backlog_sim.report.json import failure_fields
from backlog_sim.report.terminal import counterexample_text
from backlog_sim.report.trace import lines
from backlog_sim.report.trace.lines import TraceLine, link
from backlog_sim.report.trace.records import Closing, Header, SearchSettings, event_body, plain
from backlog_sim.run.runner import Result
from backlog_sim.session import Options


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
    """For the Python test called `name`. The trace holds its report, but no code to run."""
    execution = counterexample.execution
    assert execution.failure is not None
    closing = Closing(
        failure=failure_body(execution.failure),
        replay=to_token(counterexample.deviations),
        report=counterexample_text(counterexample, replay_command)[: 1 << 20],
    )
    chain = _chain(Header(subject="test", name=name), execution.log, closing, ())
    return _write(directory, name.rpartition("::")[2], chain)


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
