"""What a run through an adapter adds: known failures, and stopping if the adapter does not start."""

from collections.abc import Sequence
from pathlib import Path

from backlog_sim.cli.output import refuse, writing
from backlog_sim.conformance.known import KnownFailures, KnownFailuresError
from backlog_sim.report.look import count
from backlog_sim.run.runner import Result


def started(result: Result) -> Result:
    """An adapter that has never said hello is bad input, and would fail every case alike."""
    if result.implementation is None and result.failure is not None and result.failure.kind == "adapter":
        refuse("\n  ".join((result.failure.message, *result.failure.details)))
    return result


def read(path: Path) -> KnownFailures:
    try:
        return KnownFailures.read(path)
    except KnownFailuresError as error:
        refuse(error)


def to_rewrite(path: Path) -> KnownFailures:
    """A file that is there must be one of ours: anything else would be lost."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return read(path) if path.exists() and path.stat().st_size else KnownFailures(path)


def rewrite(known: KnownFailures, results: Sequence[Result]) -> str:
    """Returns a note for the report."""
    with writing(known.path):
        known.path.write_text(known.rewritten(results), encoding="utf-8")
    return f"{known.path} now lists {count(len(read(known.path).entries), 'known failure')}."
