"""`cases`: one document for each parameter set, with every `$name` replaced."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from backlog_sim.scenario import limits
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.errors import Mistakes, quote

PLACEHOLDER = re.compile(r"\$[A-Za-z_][A-Za-z0-9_-]*")
Parameters = Mapping[str, Node]
Cases = dict[int, tuple[Node, Parameters]]


def expand(root: Node, mistakes: Mistakes) -> Iterator[tuple[int | None, Parameters, Node]]:
    """Each case's number, parameters and document. A `$name` with no value is reported and left in."""
    assert isinstance(root.value, dict)
    body = replace(root, value={key: node for key, node in root.value.items() if key != "cases"})
    uses: dict[str, list[Node]] = {}
    for node in body.walk():
        if name := _placeholder(node):
            uses.setdefault(name, []).append(node)
    if "cases" not in root.value:
        for name, nodes in uses.items():
            _undefined(name, nodes, {}, mistakes)
        yield None, {}, _fill(body, {})
        return
    cases = _read_cases(root.value["cases"], mistakes)
    _check_size(body, uses, cases, mistakes)
    defined = {name: node for _, parameters in cases.values() for name, node in parameters.items()}
    for name, nodes in uses.items():
        if cases and name not in defined:
            _undefined(name, nodes, defined, mistakes)
    for number, (case, parameters) in cases.items():
        for name, node in parameters.items():
            if name not in uses:
                mistakes.add(node.key_place, f"the parameter {quote(name)} is never used", name, uses)
        for name, nodes in uses.items():
            if name in defined and name not in parameters:
                mistakes.add(case.place, f"case {number} gives no value for {quote('$' + name)}")
                mistakes.muted.update(node.place for node in nodes)
        filled = {name: _fill(node, {}) for name, node in parameters.items()}
        yield number, filled, _fill(body, filled)


def _read_cases(node: Node, mistakes: Mistakes) -> Cases:
    if not isinstance(node.value, list) or not node.value:
        mistakes.add(node.place, "`cases` must list at least one parameter set, such as `- {code: 2}`")
        return {}
    if len(node.value) > limits.ENTRIES["cases"]:  # through an alias
        raise mistakes.past_limit(node.key_place, limits.too_many("cases"))
    cases: Cases = {}
    for number, case in enumerate(node.value, 1):
        if not isinstance(case.value, dict) or not case.value:
            mistakes.add(case.place, "a case must be a mapping that gives at least one parameter")
        elif nested := next(filter(_placeholder, case.walk()), None):
            mistakes.add(nested.place, "a case cannot use a `$name`; write `$$name` for the text itself")
        else:
            cases[number] = case, case.value
    return cases


def _check_size(body: Node, uses: Mapping[str, list[Node]], cases: Cases, mistakes: Mistakes) -> None:
    base, total = _weight(body), 0
    for case, parameters in cases.values():
        weight = base + sum(_weight(node) * len(uses.get(name, ())) for name, node in parameters.items())
        total += weight
        if weight > limits.VALUES:
            raise mistakes.past_limit(
                case.place, f"this case expands past the limit of {limits.VALUES:,} values"
            )
        if total > limits.VALUES_IN_ALL_CASES:
            cause = f"the cases expand past the limit of {limits.VALUES_IN_ALL_CASES:,} values in all"
            raise mistakes.past_limit(case.place, cause)


def _undefined(name: str, nodes: list[Node], defined: Parameters, mistakes: Mistakes) -> None:
    cause = f"no case defines {quote('$' + name)}; add it to `cases`, or double the $ for the text itself"
    for node in nodes:
        mistakes.add(node.place, cause, node.text, (f"${other}" for other in defined))
        mistakes.muted.add(node.place)


def _placeholder(node: Node) -> str | None:
    return node.text[1:] if PLACEHOLDER.fullmatch(node.text) else None


def _weight(node: Node) -> int:
    return sum(each.weight for each in node.walk())


def _fill(node: Node, parameters: Parameters) -> Node:
    """A replaced value keeps its place among the cases, which is where a mistake in it must be mended."""
    if isinstance(node.value, dict):
        return replace(node, value={key: _fill(child, parameters) for key, child in node.value.items()})
    if isinstance(node.value, list):
        return replace(node, value=[_fill(child, parameters) for child in node.value])
    if (name := _placeholder(node)) and name in parameters:
        return replace(parameters[name], key_place=node.key_place)
    if node.text.startswith("$$") and PLACEHOLDER.fullmatch("$" + node.text.lstrip("$")):
        return replace(node, value=node.text[1:], text=node.text[1:])
    return node
