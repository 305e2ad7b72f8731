"""The tree of a parsed script. It is immutable, so all executions share it."""

from typing import NamedTuple, TypeAlias

from backlog_sim.simos.calls import Unsupported


class Text(NamedTuple):
    text: str
    quoted: bool


class Parameter(NamedTuple):
    name: str
    quoted: bool
    operator: str = ""
    """`-` or `:-` with a default, or `#` for the length."""
    default: str = ""


class Substitution(NamedTuple):
    body: "Block"
    quoted: bool


class Operation(NamedTuple):
    operator: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = int | str | Operation
"""A string names a variable."""


class Arithmetic(NamedTuple):
    expression: Expression


Word: TypeAlias = tuple[Text | Parameter | Substitution | Arithmetic, ...]


class Redirect(NamedTuple):
    fd: int
    operator: str
    """`<`, `>`, `>>`, or `&` to duplicate or close."""
    target: Word


class Simple(NamedTuple):
    assignments: tuple[tuple[str, Word], ...]
    words: tuple[Word, ...]
    redirects: tuple[Redirect, ...]
    line: int
    source: str


class Redirected(NamedTuple):
    body: "Command"
    redirects: tuple[Redirect, ...]
    line: int


class Pipeline(NamedTuple):
    commands: tuple["Command", ...]


class Not(NamedTuple):
    body: "Command"


class AndOr(NamedTuple):
    left: "Command"
    operator: str
    right: "Command"


class Background(NamedTuple):
    body: "Command"


class Block(NamedTuple):
    commands: tuple["Command", ...]
    last_on_own_line: bool = False


class Subshell(NamedTuple):
    body: Block
    source: str


class If(NamedTuple):
    branches: tuple[tuple[Block, Block], ...]
    otherwise: Block


class While(NamedTuple):
    condition: Block
    body: Block
    until: bool


class For(NamedTuple):
    name: str
    words: tuple[Word, ...]
    body: Block


Command: TypeAlias = (
    Simple | Redirected | Pipeline | Not | AndOr | Background | Block | Subshell | If | While | For
)


def refusal(what: str) -> Unsupported:
    return Unsupported(what, "write the command without it, or say what the line does with world.program")
