"""Compiles a guest's code with the calls by which it is watched, and foresees what would be refused."""

import ast
import functools
import warnings
from types import CodeType
from typing import Any

from backlog_sim.usercode.stdlib.python import library

TICK, ROUND, OWN = "__tick__", "__round__", "__own__"
"""Built-ins of the guest. The first is called before each statement, the second begins each round of a
`while` loop, and the third gets each object of which an attribute is to be set or deleted."""


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _must_come_first(node: ast.stmt) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _is_endless(loop: ast.While) -> bool:
    leaves = ast.Break | ast.Return | ast.Yield | ast.YieldFrom | ast.Raise
    return isinstance(loop.test, ast.Constant) and not any(isinstance(n, leaves) for n in ast.walk(loop))


class _Watched(ast.NodeTransformer):
    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(statements := getattr(node, field, None), list):
                watched: list[ast.stmt] = []
                for each in statements:
                    tick = ast.copy_location(ast.Expr(_call(TICK)), each)
                    watched += [each] if _must_come_first(each) else [tick, each]
                setattr(node, field, watched)
        if isinstance(node, ast.While):
            node.body.insert(0, ast.Expr(_call(ROUND, ast.Constant(_is_endless(node)))))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, _call(TICK))
        elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            node.value = ast.copy_location(_call(OWN, node.value, ast.Constant(node.attr)), node.value)
        return node


@functools.lru_cache(128)
def compiled(source: str | bytes, filename: str, optimize: int) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.fix_missing_locations(_Watched().visit(ast.parse(source, filename)))
        code: CodeType = compile(tree, filename, "exec", dont_inherit=True, optimize=optimize)
        return code


@functools.lru_cache(128)
def looks_simulated(source: str | bytes) -> bool:
    """Whether it names nothing that is refused, on any branch."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return True
    modules: dict[str, str] = {}
    used: list[tuple[str, str]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            used += [(node.module or ".", alias.name) for alias in node.names]
    used += [(module, "__name__") for module in modules.values()]
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in library.BUILTINS_REFUSED:
            return False
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            used.append((modules[node.value.id], node.attr))
    return all(library.has_module(module) and library.allows(module, name) for module, name in used)
