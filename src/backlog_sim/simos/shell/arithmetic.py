"""`$((...))`. tree-sitter-bash reads `-a + b` as `-(a + b)`, so the expression is grouped here."""

import operator
import re
from collections.abc import Callable

from backlog_sim.simos.shell.state import Shell
from backlog_sim.simos.shell.syntax import Expression, Operation, refusal

_TOKEN = re.compile(r"\$\{\w+\}|\$[\d?$!#]|\$?\w+|[<>=!]=|&&|\|\||\+\+|--|\S")
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
"""The binary operators, loosest first."""
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def parse_arithmetic(text: str) -> Expression:
    tokens = ["", *reversed(_TOKEN.findall(text))]

    def binary(level: int) -> Expression:
        if level == len(_LEVELS):
            return operand()
        left = binary(level + 1)
        while tokens[-1] in _LEVELS[level]:
            left = Operation(tokens.pop(), (left, binary(level + 1)))
        return left

    def operand() -> Expression:
        token = tokens.pop()
        if token in ("-", "+", "!"):
            return Operation(token, (operand(),))
        if token == "(":
            inner = binary(0)
            if tokens.pop() == ")":
                return inner
        elif re.fullmatch(r"0|[1-9]\d{0,17}", token):
            return int(token)
        elif found := re.fullmatch(r"\$?([A-Za-z_]\w*)|\$([\d?$!#])|\$\{(\w+)\}", token):
            return found[1] or found[2] or found[3]
        raise refusal(f"the arithmetic `{text}`")

    expression = binary(0)
    if tokens != [""]:
        raise refusal(f"the arithmetic `{text}`")
    return expression


def evaluate(shell: Shell, expression: Expression) -> int:
    if isinstance(expression, int):
        return expression
    if isinstance(expression, str):
        value = shell.value(expression)
        if not value and "nounset" not in shell.options:
            return 0
        if not re.fullmatch(r"-?(0|[1-9]\d{0,18})", value or ""):
            raise refusal(f"arithmetic on {value!r}")
        return int(value or "")
    name, operands = expression
    left = evaluate(shell, operands[0])
    if len(operands) == 1:
        return {"-": -left, "+": left, "!": int(not left)}[name]
    if name in ("&&", "||"):
        return int(bool(evaluate(shell, operands[1]) if bool(left) == (name == "&&") else left))
    right = evaluate(shell, operands[1])
    if name in ("/", "%"):
        if not right:
            raise refusal("a division by zero")
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)  # C rounds to zero
        return quotient if name == "/" else left - quotient * right
    return (_OPERATORS[name](left, right) + 2**63) % 2**64 - 2**63
