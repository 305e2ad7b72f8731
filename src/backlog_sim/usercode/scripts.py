"""Programs and faults, written as Python values and read by the reader of scenario files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from backlog_sim.harness.script import Fault
from backlog_sim.scenario import limits
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.errors import START, Mistakes, ScenarioError
from backlog_sim.scenario.forms import FileForm
from backlog_sim.scenario.programs import read_programs
from backlog_sim.scenario.reader import Reader
from backlog_sim.scenario.sections import read_fault
from backlog_sim.simos.programs import Op


def program_of(name: str, steps: object, others: Collection[str]) -> tuple[Op, ...]:
    with _reader(f"the program {name!r}") as reader:
        return read_programs(reader, {**dict.fromkeys(others, _node([])), name: _node(steps)})[name]


def faults_of(entries: Sequence[Mapping[str, object]]) -> tuple[Fault, ...]:
    """Programs and actors are not known yet. A misspelt one shows as a fault that never fires."""
    faults = []
    with _reader("`faults`") as reader:
        for node in reader.items(_node(entries), "`faults`"):
            names = [child.text for child in node.value.values()] if isinstance(node.value, dict) else []
            faults.append(read_fault(reader, node, names, names, FileForm.model_construct(sink=True)))
    return tuple([fault for fault in faults if fault is not None])


@contextmanager
def _reader(what: str) -> Iterator[Reader]:
    mistakes = Mistakes(what)
    try:
        yield Reader(mistakes)
        mistakes.raise_any()
    except ScenarioError as error:
        causes = [
            mistake.cause + (f" (did you mean {mistake.suggestion!r}?)" if mistake.suggestion else "")
            for mistake in error.mistakes
        ]
        raise ValueError(f"cannot use {what}: {'; '.join(causes)}") from None


def _node(value: object, depth: int = 0) -> Node:
    if depth > limits.DEPTH:
        raise ValueError(f"steps and faults cannot be nested more than {limits.DEPTH} deep")
    match value:
        case bytes():
            return _node({"hex": value.hex()})
        case Mapping():
            return Node({str(key): _node(child, depth + 1) for key, child in value.items()}, START, (0, 0))
        case list() | tuple():
            return Node([_node(child, depth + 1) for child in value], START, (0, 0))
        case str() | int() | float() | None:
            return Node(value, START, (0, 0), "" if value is None else str(value))
    raise TypeError(f"steps and faults are made of dicts, lists, text and numbers, not {value!r}")
