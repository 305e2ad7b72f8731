"""Files and text in, checked scenarios out."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from backlog_sim.scenario import cases, document, limits, sections, shapes
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.errors import START, LimitError, Mistake, Mistakes, ScenarioError, quote
from backlog_sim.scenario.forms import FINALLY, IF_POSSIBLE, VERSION, BudgetForm, FileForm
from backlog_sim.scenario.programs import all_ops, read_programs, tells_spawners_apart
from backlog_sim.scenario.reader import Entries, Reader
from backlog_sim.scenario.steps import StepReader
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.rules import RULES

StrPath = str | os.PathLike[str]
_RESERVED = re.compile(r"[\s#!>,]")
"""The simulator builds the names of processes and signals with these."""
_QUICK_TO_PARSE = 20_000
"""Characters. A longer file is first read roughly, so that one past a limit is refused soon."""
_FLAGS = ("sink", "asyncio")
_LITTER = ("._", ".#")
"""What macOS and Emacs leave beside a file, under its name."""


def find_files(paths: Iterable[StrPath]) -> list[Path]:
    """The given files, and the YAML files at any depth of the given folders: sorted, and each once.

    A folder with none is a mistake, or scenarios that have moved away would pass unseen.
    """
    problems: list[OSError] = []
    empty: list[Path] = []
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        try:
            path.stat()
        except OSError as error:
            problems.append(error)
            continue
        known = len(problems)
        files = list(_walk(path, problems)) if path.is_dir() else [path]
        if not files and len(problems) == known:
            empty.append(path)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    mistakes = [Mistake(str(e.filename), START, f"cannot read it: {e.strerror}") for e in problems]
    mistakes += [Mistake(str(p), START, "nothing to run: there is no .yaml or .yml file here") for p in empty]
    if mistakes:
        raise ScenarioError(mistakes)
    return sorted(found.values())


def load_file(path: StrPath) -> list[Scenario]:
    """One scenario for each case. Raises `ScenarioError` with every mistake in the file."""
    return load_text(document.read_source(Path(path)), os.fspath(path))


def load_text(text: str, file: str, prepare: Callable[[Node], Node] = lambda body: body) -> list[Scenario]:
    """As `load_file`. `file` names the text in messages, and gives the default name.

    `prepare` may change each case's document before it is read.
    """
    text = text.removeprefix("\ufeff")
    if len(text) > _QUICK_TO_PARSE:
        try:
            _load(Mistakes(file, text), document.parse_roughly, prepare)
        except LimitError:
            raise
        except ScenarioError:
            pass  # the exact parser decides
    return _load(Mistakes(file, text), document.parse, prepare)


def _load(
    mistakes: Mistakes, parse: Callable[[Mistakes], Node], prepare: Callable[[Node], Node]
) -> list[Scenario]:
    root = parse(mistakes)
    if not isinstance(root.value, dict):
        raise mistakes.fatal(root.place, f"a scenario must be a mapping with `actors`, not {root.describe()}")
    reader, scenarios = Reader(mistakes), []
    for number, parameters, body in cases.expand(root, mistakes):
        scenarios.append(_read(reader, prepare(body), number, parameters))
    mistakes.raise_any()
    return scenarios


def _walk(folder: Path, problems: list[OSError]) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=problems.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        for name in sorted(names):
            if name.startswith(_LITTER) or not name.lower().endswith((".yaml", ".yml")):
                continue
            if (file := Path(parent, name)).is_fifo():  # reading it would wait for ever
                problems.append(OSError(0, "not a regular file", file))
            else:
                yield file


def _read(reader: Reader, body: Node, case: int | None, parameters: cases.Parameters) -> Scenario:
    file, source = reader.mistakes.file, reader.mistakes.source
    form, entries = reader.form(FileForm, body, "a scenario")
    if form is None:
        version = str(entries["version"].text) if "version" in entries else ""
        newer = {"version": int(version)} if re.fullmatch("[0-9]{1,9}", version) else {}
        form = FileForm.model_construct(None, actors={}, **newer)
    if form.version > VERSION:  # alone, as the other mistakes may be none in that version
        cause = f"format version {form.version} is newer than version {VERSION}, which this backlog-sim reads"
        raise Mistakes(file, source).fatal(entries["version"].place, cause + "; upgrade backlog-sim")
    if isinstance(body.value, dict):  # as if set, lest all that needs one be a mistake too
        form = form.model_copy(
            update={key: True for key in _FLAGS if key in body.value and key not in entries}
        )
    programs = read_programs(reader, _named(reader, entries.get("programs"), "program"))
    backlogs = sections.read_backlogs(reader, entries.get("backlogs"))
    step_nodes = {
        name: reader.items(node, f"the steps of {quote(name)}", may_be_empty=False)
        for name, node in _named(reader, entries.get("actors"), "actor").items()
    }
    step_nodes[FINALLY] = reader.items(entries.get(FINALLY), "`finally`")
    written = sum([len(op.value) for op in all_ops(programs) if isinstance(op.value, bytes)])
    longest = written if form.sink else min(written, form.result_limit)
    steps = StepReader(reader, programs, backlogs, form.sink, case is not None, longest)
    steps.incomplete = "programs" in entries and reader.has_mistake(entries["programs"])
    actors = steps.read(step_nodes)
    final = actors.pop(FINALLY)
    turns = reader.items(entries.get("schedule"), "`schedule`")
    optional = bool(turns) and turns[0].value == IF_POSSIBLE
    return Scenario(
        file=file,
        source=source,
        name=form.name or Path(file).stem,
        actors=actors,
        case=case,
        parameters={name: node.plain() for name, node in parameters.items()},
        rules=_read_rules(reader, entries.get("rules")),
        search=sections.read_search(reader, form.search, entries.get("search")),
        window=(form.window or BudgetForm.model_construct()).budget(),
        **form.model_dump(include={"profile", "sink", "asyncio", "result_limit", "disk_limit"}),
        spawner=form.spawner or ("files" if tells_spawners_apart(programs) else "pipes"),
        backlogs=backlogs,
        programs=programs,
        faults=tuple(
            (fault, node.place)
            for node in reader.items(entries.get("faults"), "`faults`")
            if (fault := sections.read_fault(reader, node, programs, step_nodes, form))
        ),
        schedule=tuple(
            (turn, node.place)
            for node in turns[optional:]
            if (turn := sections.read_turn(reader, node, programs, step_nodes))
        ),
        schedule_is_optional=optional,
        final=final,
        outcomes=tuple(map(steps.outcome, reader.items(entries.get("outcomes"), "`outcomes`", False))),
        names_handles=steps.names_handles,
    )


def _named(reader: Reader, node: Node | None, kind: str) -> Entries:
    entries = reader.entries(node, f"`{kind}s`", may_be_empty=kind == "program")
    if kind == "actor":
        reader.refuse_too_many(node, "actors")
    for name, child in entries.items():
        if not 0 < len(name) <= limits.NAME or _RESERVED.search(name) or not name.isprintable():
            cause = (
                f"must be 1 to {limits.NAME} characters, with no space, control character, #, !, > or comma"
            )
        elif kind == "actor" and name == FINALLY:
            cause = "is taken by the `finally` steps, which belong at the top of the file"
        elif kind == "program" and shapes.HANDLE.fullmatch(name):
            cause = "must not look like a handle"
        else:
            continue
        reader.add(child.key_place, f"the {kind} name {quote(name)} {cause}")
    return entries


def _read_rules(reader: Reader, node: Node | None) -> tuple[str, ...]:
    ids = []
    for item in reader.items(node, "`rules`"):
        words = item.text.upper().replace(",", " ").split()
        if words and all(word in RULES for word in words):
            ids += words
        else:
            found = quote(item.text) if item.is_scalar else item.describe()
            reader.add(item.place, f"unknown rule {found}; an id looks like H3", item.text, RULES)
    return tuple(dict.fromkeys(ids))
