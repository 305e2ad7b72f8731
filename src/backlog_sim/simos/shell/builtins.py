"""The commands that run inside the shell."""

import errno
import io
import os
import re
from collections.abc import Callable

from backlog_sim.simos.calls import TURN, Syscall
from backlog_sim.simos.formats import echo, printf
from backlog_sim.simos.predicates import BadTest, evaluate, looks_at_files
from backlog_sim.simos.shell.jobs import reap_children, wait, wait_until
from backlog_sim.simos.shell.parser import parse
from backlog_sim.simos.shell.state import DEFAULT_IFS, Exit, Jump, Shell
from backlog_sim.simos.shell.syntax import refusal
from backlog_sim.simos.shell.traps import run_traps, signal_number, trap
from backlog_sim.simos.streams import get_to_newline, put

Builtin = Callable[[Shell, list[str]], Syscall[int]]
SPECIAL = (":", "break", "continue", "eval", "exec", "exit", "export", "set", "shift", "trap", "unset")
"""POSIX's special built-ins. In dash an assignment before one lasts, and an error in one ends the shell."""
_REFUSED = re.compile(
    r"\.|alias|bg|command|fg|getopts|hash|jobs|local|readonly|return|times|type|ulimit|umask"
)
_REFUSED_IN_BASH = re.compile(
    "%.*|builtin|caller|compgen|complete|coproc|declare|dirs|disown|enable|function|help|history|let|logout|"
    "mapfile|popd|pushd|readarray|shopt|source|suspend|time|typeset"
)
_OPTIONS = {"e": "errexit", "u": "nounset"}


def find_builtin(shell: Shell, argv: list[str]) -> Builtin | None:
    name, programs = argv[0], shell.process.system.programs
    if programs and name not in SPECIAL and (name in programs or " ".join(argv) in programs):
        return None
    if name in _BUILTINS:
        return _BUILTINS[name]
    if _REFUSED.fullmatch(name) or (shell.bash and _REFUSED_IN_BASH.fullmatch(name)):
        raise refusal(f"the shell's `{name}`")
    return None


def set_option(shell: Shell, sign: str, letter: str, rest: list[str]) -> None:
    """`-o` takes its name from the front of `rest`."""
    name = rest.pop(0) if letter == "o" and rest else _OPTIONS.get(letter)
    if name is None or not (name in _OPTIONS.values() or (shell.bash and name == "pipefail")):
        raise refusal(f"the shell option {sign}{letter} {name or ''}".rstrip())
    (shell.options.add if sign == "-" else shell.options.discard)(name)


def _at_once(action: Callable[[Shell, list[str]], int]) -> Builtin:
    def builtin(shell: Shell, argv: list[str]) -> Syscall[int]:
        yield from ()
        return action(shell, argv)

    return builtin


def _set(shell: Shell, argv: list[str]) -> int:
    rest = argv[1:]
    if not rest or rest[0] in ("-", "+"):
        raise refusal(f"`{' '.join(argv)}`")
    while rest and rest[0] != "--" and rest[0].startswith(("-", "+")):
        sign, *letters = list(rest.pop(0))
        for letter in letters:
            set_option(shell, sign, letter, rest)
    if rest:
        shell.arguments = rest[1:] if rest[0] == "--" else rest
    return 0


def _names(argv: list[str], words: list[str]) -> list[str]:
    if not words or not all(word.isidentifier() and word.isascii() for word in words):
        raise refusal(f"`{' '.join(argv)}`")
    return words


def _export(shell: Shell, argv: list[str]) -> int:
    _names(argv, [word.partition("=")[0] for word in argv[1:]])
    for name, equals, value in [word.partition("=") for word in argv[1:]]:
        shell.exported[name] = None
        if equals:
            shell.variables[name] = value
    return 0


def _unset(shell: Shell, argv: list[str]) -> int:
    for name in _names(argv, argv[1:]):
        shell.variables.pop(name, None)
        shell.exported.pop(name, None)
    return 0


def _count(argv: list[str], least: int) -> int:
    if len(argv) > 2 or not all(word.isdigit() and int(word) >= least for word in argv[1:]):
        raise refusal(f"`{' '.join(argv)}`")
    return int(argv[1]) if argv[1:] else 1


def _jump(shell: Shell, argv: list[str]) -> int:
    if not shell.loops:
        raise refusal(f"`{argv[0]}` outside a loop")
    raise Jump(argv[0], _count(argv, 1))


def _shift(shell: Shell, argv: list[str]) -> Syscall[int]:
    count = _count(argv, 0)
    if count <= len(shell.arguments):
        del shell.arguments[:count]
        return 0
    if shell.bash:
        return 1
    yield from shell.complain("shift: can't shift that many")
    raise Exit(2)


def _exit(shell: Shell, argv: list[str]) -> Syscall[int]:
    if len(argv) > 2:
        raise refusal("`exit` with several arguments")
    if len(argv) == 1:
        raise Exit(shell.status if shell.status_before_trap is None else shell.status_before_trap)
    if re.fullmatch(r"[-+]?\d{1,9}" if shell.bash else r"\+?\d{1,9}", argv[1]):
        raise Exit(int(argv[1]) & 0xFF)
    yield from shell.complain(
        f"exit: Illegal number: {argv[1]}", f"exit: {argv[1]}: numeric argument required"
    )
    raise Exit(2)


def _eval(shell: Shell, argv: list[str]) -> Syscall[int]:
    return shell.run(shell, parse(" ".join(argv[1:]), shell.bash))


def _cd(shell: Shell, argv: list[str]) -> Syscall[int]:
    target = argv[1] if argv[1:] else shell.variables.get("HOME")
    if len(argv) > 2 or target is None or target.startswith("-") or shell.variables.get("CDPATH"):
        raise refusal(f"`{' '.join(argv)}`")
    path = os.path.join(shell.directory, target)
    if not os.path.isdir(path) or not os.access(path, os.X_OK):
        number = (
            errno.EACCES if os.path.isdir(path) else errno.ENOTDIR if os.path.exists(path) else errno.ENOENT
        )
        yield from shell.complain(f"cd: can't cd to {target}", f"cd: {target}: {os.strerror(number)}")
        return 1 if shell.bash else 2
    shell.variables["OLDPWD"], shell.exported["OLDPWD"] = shell.directory, None
    shell.variables["PWD"] = shell.directory = os.path.normpath(path)
    shell.process.cwd = os.path.realpath(shell.directory)
    return 0


def _print(shell: Shell, name: str, data: str | bytes) -> Syscall[int]:
    number = 0
    for piece in (
        io.BytesIO(os.fsencode(data)) if shell.bash else [os.fsencode(data)]
    ):  # bash flushes each line
        number = number or (yield from put(shell.process, 1, piece))
    if number and shell.fatal_signal() is None:
        yield from shell.complain(f"{name}: {name}: I/O error", f"{name}: write error: {os.strerror(number)}")
    return int(bool(number))


def _pwd(shell: Shell, argv: list[str]) -> Syscall[int]:
    if argv[1:] not in ([], ["-L"], ["-P"]):
        raise refusal(f"`{' '.join(argv)}`")
    return _print(shell, "pwd", f"{shell.process.cwd if argv[1:] == ['-P'] else shell.directory}\n")


def _echo(shell: Shell, argv: list[str]) -> Syscall[int]:
    return _print(shell, "echo", echo(argv[1:], "bash" if shell.bash else "dash"))


def _printf(shell: Shell, argv: list[str]) -> Syscall[int]:
    return _print(shell, "printf", printf(argv[1:], "bash" if shell.bash else "dash"))


def _test(shell: Shell, argv: list[str]) -> Syscall[int]:
    if looks_at_files(argv):
        yield TURN
    try:
        return int(not evaluate(argv, shell.process.cwd, shell.bash))
    except BadTest as error:
        yield from shell.complain(f"{argv[0]}: {error}")
        return 2


def _read(shell: Shell, argv: list[str]) -> Syscall[int]:
    process, raw = shell.process, argv[1:2] == ["-r"]
    names = _names(argv, argv[1 + raw :] or (["REPLY"] if shell.bash else []))
    separators = shell.variables.get("IFS", DEFAULT_IFS)
    source = process.fds.get(0)
    if separators not in ("", DEFAULT_IFS) or source is None or not source.readable:
        raise refusal("`read` with a changed IFS, or with no stdin,")
    line = b""
    while not line.endswith(b"\n"):
        if shell.traps or shell.jobs:
            yield from wait_until(
                shell, lambda: source.can_read() or shell.interrupted(), source.awaited_data
            )
            if not source.can_read():
                if not shell.bash:
                    break
                yield from run_traps(shell)
                continue
        try:
            data = yield from get_to_newline(process, 0)
        except OSError as error:
            raise refusal(f"`read` that fails with {error.strerror!r}") from None
        if not data:
            break
        line += data
        if not raw and line.replace(b"\\\\", b"").endswith(b"\\\n"):
            line = line[:-2]
    text = os.fsdecode(line).removesuffix("\n").replace("\0", "")
    if not raw:
        text = re.sub(r"\\(.?)", "\0\\1", text)  # a NUL marks what is escaped
    values = [text]
    if separators and argv[1 + raw :]:
        text = re.sub(r"^[ \t]+|(?<!\0)[ \t]+$", "", text)
        values = re.split(r"(?<!\0)[ \t]+", text, maxsplit=len(names) - 1) if names[1:] else [text]
    values = [value.replace("\0", "") for value in values]
    shell.variables.update(zip(names, values + [""] * len(names), strict=False))
    return int(not line.endswith(b"\n"))


def _kill(shell: Shell, argv: list[str]) -> Syscall[int]:
    rest, name = argv[1:], "TERM"
    if rest[:1] == ["-s"] and len(rest) > 1:
        name, rest = rest[1], rest[2:]
    elif rest and rest[0].startswith("-") and rest[0] != "--":
        name, rest = rest[0][1:], rest[1:]
    if rest[:1] == ["--"] and (shell.bash or argv[1] in ("-s", "--")):
        rest = rest[1:]
    number = signal_number(name, shell.bash)
    if not shell.bash and rest and (rest[0] == "--" or argv[1].startswith("-SIG")):
        # Two forms that work in bash.
        yield from shell.complain(f"kill: Illegal {'option -S' if number is None else 'number: -'}")
        return 2
    if number is None or not rest or not all(re.fullmatch(r"-?\d+", word) for word in rest):
        raise refusal(f"`{' '.join(argv)}`")
    failures = 0
    for word in rest:
        yield TURN
        reap_children(shell)
        try:
            shell.process.kill(int(word), number)
        except OSError as error:
            failures += 1
            yield from shell.complain(f"kill: {error.strerror}\n", f"kill: ({word}) - {error.strerror}")
    return int(failures == len(rest) if shell.bash else failures > 0)


_BUILTINS: dict[str, Builtin] = {
    ":": _at_once(lambda shell, argv: 0),
    "true": _at_once(lambda shell, argv: 0),
    "false": _at_once(lambda shell, argv: 1),
    "[": _test,
    "break": _at_once(_jump),
    "cd": _cd,
    "continue": _at_once(_jump),
    "echo": _echo,
    "eval": _eval,
    "exit": _exit,
    "export": _at_once(_export),
    "kill": _kill,
    "printf": _printf,
    "pwd": _pwd,
    "read": _read,
    "set": _at_once(_set),
    "shift": _shift,
    "test": _test,
    "trap": trap,
    "unset": _at_once(_unset),
    "wait": wait,
}
