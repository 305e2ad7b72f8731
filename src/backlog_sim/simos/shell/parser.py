"""Turns tree-sitter-bash's tree into ours, and refuses by name whatever has no place in it.

tree-sitter is made for editors, and groups some things otherwise than a shell does: it hangs a redirection
on a whole `a && b`, and a `!` on the first command of a pipeline. So such chains are flattened and grouped
again, and words are cut from the source by position.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from backlog_sim.simos.calls import Unsupported
from backlog_sim.simos.shell import syntax as s
from backlog_sim.simos.shell.arithmetic import parse_arithmetic
from backlog_sim.simos.shell.syntax import refusal
from backlog_sim.simos.shell.words import literal, parse_word

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_NAMES = {
    "function_definition": "a shell function",
    "case_statement": "`case`",
    "c_style_for_statement": "`for ((...))`",
    "heredoc_redirect": "a here-document",
    "herestring_redirect": "a here-string",
    "process_substitution": "process substitution",
    "array": "an array",
    "subscript": "an array",
    "[[": "`[[ ]]`",
    "((": "`(( ))`",
    "|&": "`|&`",
    "select": "`select`",
}
_SIMPLE = ("command", "declaration_command", "unset_command", "test_command", "variable_assignments")
_GROUPING = (*_SIMPLE, "unary_expression", "binary_expression", "parenthesized_expression")
_RESERVED = re.compile(rb"if|then|elif|else|fi|in|do|done|while|until|for|case|esac|[{}!]")
_ASSIGNMENT = re.compile(rb"([A-Za-z_]\w*)(\+?)=")
_BLANKS = re.compile(rb"([ \t]|\\\n)*")
_LINE_END = re.compile(rb"[ \t]*(#.*)?\n")
_NUMBERED = re.compile(rb"\d*[<>]")
_RANGE = re.compile(rb"\{(0|[1-9]\d{0,4})\.\.(0|[1-9]\d{0,4})\}")


class Unparsed(Unsupported):
    """The text is incomplete or wrong, or beyond the parser."""


class _Link(NamedTuple):
    """A command in a chain, with the redirections that follow it."""

    node: "Node | None"
    redirects: list["Node"]


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@lru_cache(maxsize=1024)
def parse(text: str, bash: bool) -> s.Block:
    source = os.fsencode(text)
    root = _parser().parse(source).root_node
    while (at := _missed_line_end(source, root)) is not None:
        source = source[:at] + b";" + source[at:]
        root = _parser().parse(source).root_node
    for node in _descendants(root):
        if node.type in _NAMES:
            raise refusal(_NAMES[node.type])
    if root.has_error:
        raise Unparsed(f"shell syntax that cannot be parsed ({text.strip()!r})", refusal("").advice)
    for found in re.finditer(rb"\\.", source):  # tree-sitter skips an escaped blank that starts a word
        inner = root.descendant_for_byte_range(*found.span())
        if found[0][1:].isspace() and (inner is None or inner.child_count or inner == root):
            raise refusal("a word that starts with an escaped blank")
    return _Reader(source, root, bash).block(root.children)


def _missed_line_end(source: bytes, root: "Node") -> int | None:
    """After `a | b | c`, tree-sitter can take the next line for more arguments. Returns where a `;` helps."""
    ends = [
        child.end_byte
        for node in _descendants(root)
        if node.type in (*_SIMPLE, "file_redirect", "redirected_statement")
        for child in node.children[:-1]
        if child.type != "comment" and not child.is_missing and _LINE_END.match(source, child.end_byte)
    ]
    return min([end for end in ends if source[end - 1 : end] != b";"], default=None)


def _descendants(node: "Node") -> Iterator["Node"]:
    for child in node.children:
        yield child
        yield from _descendants(child)


class _Reader:
    def __init__(self, source: bytes, root: "Node", bash: bool) -> None:
        self._source = source
        self._bash = bash
        self._substitutions = {
            node.end_byte - len(source[node.start_byte : node.end_byte].lstrip()): node
            for node in _descendants(root)
            if node.type in ("command_substitution", "arithmetic_expansion")
        }

    def block(self, nodes: Sequence["Node"]) -> s.Block:
        commands: list[s.Command] = []
        end, own_line = 0, False
        for node in nodes:
            if node.type == "&":
                commands[-1] = s.Background(commands[-1])
            elif node.type not in (";", "comment"):
                own_line = b"\n" in self._source[end : node.start_byte]
                commands.append(self._and_or(self._chain(node)))
                end = node.end_byte
        return s.Block(tuple(commands), own_line)

    # Chains

    def _chain(self, node: "Node") -> list[_Link | str]:
        if node.type in ("list", "pipeline", "negated_command"):
            return [item for child in node.children if child.type != "comment" for item in self._chain(child)]
        if node.type == "!" and self._source[node.end_byte] not in b" \t":
            raise refusal("`!` with no blank after it")
        if node.type in ("&&", "||", "|", "!"):
            return [node.type]
        if node.type != "redirected_statement":
            return [_Link(node, [])]
        body = node.child_by_field_name("body")
        chain = [_Link(None, [])] if body is None else self._chain(body)
        assert isinstance(chain[-1], _Link)
        chain[-1].redirects.extend([child for child in node.children if child != body])
        return list(chain)

    def _and_or(self, chain: list[_Link | str]) -> s.Command:
        for at in reversed(range(len(chain))):
            if isinstance(operator := chain[at], str) and operator in ("&&", "||"):
                return s.AndOr(self._and_or(chain[:at]), operator, self._and_or(chain[at + 1 :]))
        if "!" in chain[1:]:
            raise refusal("`!` inside a pipeline")
        commands = [self._command(link) for link in chain if isinstance(link, _Link)]
        pipeline = commands[0] if len(commands) == 1 else s.Pipeline(tuple(commands))
        return s.Not(pipeline) if chain[0] == "!" else pipeline

    # Commands

    def _command(self, link: _Link) -> s.Command:
        node = link.node
        if node is None or node.type in _SIMPLE or node.type == "variable_assignment":
            return self._simple([*([] if node is None else self._pieces(node)), *link.redirects])
        command = self._compound(node)
        if not link.redirects:
            return command
        rest = self._simple(link.redirects)
        if rest.words or rest.assignments:
            raise refusal(f"the shell syntax at {rest.source!r}")
        return s.Redirected(command, rest.redirects, rest.line)

    def _compound(self, node: "Node") -> s.Command:
        children = node.children
        if node.type == "subshell":
            return s.Subshell(self._body(children[1:-1]), f"( {self._text(node)[1:-1].strip()} )")
        if node.type == "compound_statement":
            return self._body(children[1:-1])
        if node.type == "while_statement":
            body = self._body(children[-1].children[1:-1])
            return s.While(self._body(children[1:-1]), body, children[0].type == "until")
        if node.type == "for_statement":
            listed = any(child.type == "in" for child in children)
            words = self._words(_merged(node.children_by_field_name("value")))
            body = self._body(children[-1].children[1:-1])
            return s.For(self._text(children[1]), words if listed else ((s.Parameter("@", True),),), body)
        if node.type != "if_statement":
            raise refusal(f"the shell syntax at {self._text(node)!r}")
        clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
        branches, otherwise = [], s.Block(())
        for nodes in [[c for c in children[:-1] if c not in clauses], *[c.children for c in clauses]]:
            if nodes[0].type == "else":
                otherwise = self._body(nodes[1:])
            else:
                then = [child.type for child in nodes].index("then")
                branches.append((self._body(nodes[1:then]), self._body(nodes[then + 1 :])))
        return s.If(tuple(branches), otherwise)

    def _body(self, nodes: Sequence["Node"]) -> s.Block:
        block = self.block(nodes)
        if not block.commands:
            raise refusal("an empty compound command, which is a syntax error,")
        return block

    def _pieces(self, node: "Node") -> list["Node"]:
        if node.type not in _GROUPING:
            return [node]
        return [piece for child in node.children for piece in self._pieces(child)]

    def _simple(self, pieces: Sequence["Node"]) -> s.Simple:
        source = self._source
        pieces = [piece for piece in pieces if piece.type != "comment"]
        text = os.fsdecode(source[pieces[0].start_byte : pieces[-1].end_byte])
        tokens = [t for p in pieces for t in (p.children if p.type == "file_redirect" else [p])]
        spans = _merged(tokens)
        for (_, end, _), (start, _, _) in pairwise(spans):
            if not _BLANKS.fullmatch(source, end, start):
                raise refusal(f"the shell syntax at {text!r}")
        assignments: list[tuple[str, s.Word]] = []
        words: list[_Span] = []
        redirects: list[s.Redirect] = []
        fd = None
        while spans:
            start, end, operator = span = spans.pop(0)
            if operator:
                closes = operator.endswith("-")
                if not closes and (not spans or _NUMBERED.match(source, spans[0].start)):
                    raise refusal(f"the shell syntax at {text!r}")
                target = (s.Text("-", False),) if closes else self._word(*spans.pop(0)[:2])
                redirects += self._redirects(fd, operator.rstrip("-"), target)
                fd = None
            elif source[start:end].isdigit() and source[end : end + 1] in (b"<", b">"):
                fd = int(source[start:end])
            elif not words and (found := _ASSIGNMENT.match(source, start, end)):
                if found[2]:
                    raise refusal("`+=`")
                assignments.append((found[1].decode(), self._word(found.end(), end)))
            elif not words and _RESERVED.fullmatch(source, start, end):
                raise refusal(f"the shell syntax at {text!r}")
            else:
                words.append(span)
        line = source.count(b"\n", 0, pieces[0].start_byte) + 1
        return s.Simple(tuple(assignments), self._words(words), tuple(redirects), line, text)

    def _redirects(self, fd: int | None, operator: str, target: s.Word) -> list[s.Redirect]:
        if operator in ("&>", "&>>") and self._bash:
            return [s.Redirect(1, operator[1:], target), s.Redirect(2, "&", (s.Text("1", False),))]
        if operator not in ("<", ">", ">>", ">|", "<&", ">&"):
            raise refusal(f"the redirection `{operator}` in {'bash' if self._bash else 'sh'}")
        if fd is not None and fd > 9:
            raise refusal("a redirection of a descriptor above 9")
        if fd is None:
            fd = 0 if operator[0] == "<" else 1
        return [s.Redirect(fd, "&" if operator[-1] == "&" else operator.rstrip("|"), target)]

    # Words

    def _words(self, spans: Sequence["_Span"]) -> tuple[s.Word, ...]:
        words: list[s.Word] = []
        for start, end, operator in spans:
            if operator:
                raise refusal(f"`{operator}` among words")
            if self._bash and (found := _RANGE.fullmatch(self._source, start, end)):
                first, last = int(found[1]), int(found[2])
                step = 1 if first <= last else -1
                words += [(s.Text(str(number), False),) for number in range(first, last + step, step)]
            elif words and literal(words[0]) == "export" and _ASSIGNMENT.match(self._source, start, end):
                # Like an assignment, it is not split into fields.
                word = self._word(start, end)
                words.append(
                    tuple([p if isinstance(p, s.Arithmetic) else p._replace(quoted=True) for p in word])
                )
            else:
                words.append(self._word(start, end))
        return tuple(words)

    def _word(self, start: int, end: int) -> s.Word:
        return parse_word(self._source, start, end, self._nested, self._bash)

    def _nested(self, start: int, quoted: bool) -> tuple[s.Substitution | s.Arithmetic, int]:
        node = self._substitutions.get(start)
        if node is None:
            raise refusal(f"the shell syntax at {os.fsdecode(self._source[start:])!r}")
        text, inner = self._text(node).lstrip(), node.children[1:-1]
        if text.startswith("$((") and text.endswith("))"):
            return s.Arithmetic(parse_arithmetic(text[3:-2])), node.end_byte
        if text.startswith("$((") or (text[0] == "`" and ("\\" in text or text.count("`") != 2)):
            raise refusal(f"the substitution {text}")
        if re.match(r"(\$\(|`)\s*<", text):
            raise refusal("`$(<file)`")
        return s.Substitution(self.block(inner), quoted), node.end_byte

    def _text(self, node: "Node") -> str:
        return os.fsdecode(self._source[node.start_byte : node.end_byte])


class _Span(NamedTuple):
    start: int
    end: int
    operator: str
    """That of a redirection, or none for a word."""


def _merged(nodes: Sequence["Node"]) -> list[_Span]:
    """Nodes with no blank between them are one word."""
    spans: list[_Span] = []
    for node in nodes:
        operator = node.type if not node.is_named and ("<" in node.type or ">" in node.type) else ""
        if spans and spans[-1].end == node.start_byte and not operator and not spans[-1].operator:
            spans[-1] = spans[-1]._replace(end=node.end_byte)
        else:
            spans.append(_Span(node.start_byte, node.end_byte, operator))
    return spans
