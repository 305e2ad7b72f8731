"""Writes a generated scenario as a file that fails for the same reason, and passes once that is mended."""

import copy
import io
import itertools
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.reduction import ReducedSearch
from backlog_sim.fuzz.drawing import lenient, scenario_of
from backlog_sim.fuzz.strategies import Document
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.verbs import VERBS

_BUDGET = 5_000
_BLOCK_DEPTH = {"programs": 1, "actors": 3, "finally": 2, "faults": 1, "outcomes": 1, "backlogs": 1}
"""How many levels under each key go on lines of their own."""


def save(document: Document, failure: Failure, directory: Path, seed: int) -> Path:
    """Writes the scenario to a new file in the directory, and returns its path."""
    heading: Document = {"name": f"found by fuzzing with seed {seed}"}
    if failure.rule:
        heading["rules"] = [failure.rule]
    text = as_yaml(heading | allowing_errors(document))
    stem = f"fuzz-{(failure.rule or failure.kind).lower()}"
    for number in itertools.count(1):
        path = directory / f"{stem}{f'-{number}' if number > 1 else ''}.yaml"
        with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
            file.write(text)
            break
    return path


def allowing_errors(document: Document) -> Document:
    """Adds an `expect` or `outcomes` for each error that `backlog` rightly gives, as a file must."""
    named = copy.deepcopy(document)
    steps: dict[str, dict[str, Any]] = {}
    for listed in (*named["actors"].values(), named.get("finally", [])):
        for index, step in enumerate(listed):
            step = {step: None} if isinstance(step, str) else step
            verb = next(iter(step))
            if VERBS[verb].table:
                name = f"{verb}{len(steps) + 1}"
                listed[index] = steps[name] = step | {"as": name}
    search = ReducedSearch(CheckedExecutor(lenient(scenario_of(named), Backend())))
    passed = [e for e in itertools.islice(search, _BUDGET) if not (e.failure or e.pruned)]
    outcomes = [{k: _pattern(v) for k, v in json.loads(str(e.outcome)).items()} for e in passed]
    varying = []
    for name, step in steps.items():
        seen = _distinct([outcome[name] for outcome in outcomes])
        fails = any(isinstance(pattern, dict) and pattern["error"] for pattern in seen)
        if fails and len(seen) > 1:
            varying.append(name)
            continue
        del step["as"]
        if fails:
            step["expect"] = seen[0]
    if varying:
        named["outcomes"] = _distinct([{name: outcome[name] for name in varying} for outcome in outcomes])
    return named


def _pattern(result: Any) -> Any:
    """Matches the result and, as far as a pattern can, says only whether it is an error."""
    if isinstance(result, list):
        return [{"handle": row["handle"]} for row in result]
    return {"error": result.get("error")} if isinstance(result, dict) else result


def _distinct(values: list[Any]) -> list[Any]:
    return [json.loads(text) for text in sorted({json.dumps(value) for value in values})]


def as_yaml(document: Document) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1_000
    yaml.dump({key: _styled(value, _BLOCK_DEPTH.get(key, 0)) for key, value in document.items()}, text)
    return text.getvalue()


def _styled(value: Any, depth: int) -> Any:
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        if depth == 1 and list(value.values()) == [None]:  # a step that is a bare word
            return next(iter(value))
        styled = CommentedMap({key: _styled(item, depth - 1) for key, item in value.items()})
    elif isinstance(value, list):
        styled = CommentedSeq([_styled(item, depth - 1) for item in value])
    else:
        return value
    if depth <= 0:
        styled.fa.set_flow_style()
    return styled
