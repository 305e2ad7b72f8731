"""Starts a shell: its options, and its commands from `-c`, a file or stdin."""

import os
import re
from functools import partial

from backlog_sim.simos import real
from backlog_sim.simos.calls import Syscall
from backlog_sim.simos.process import Process
from backlog_sim.simos.shell.builtins import set_option
from backlog_sim.simos.shell.interpreter import execs_last, run, run_to_exit
from backlog_sim.simos.shell.jobs import wait_until
from backlog_sim.simos.shell.parser import Unparsed, parse
from backlog_sim.simos.shell.state import EXIT, Shell
from backlog_sim.simos.shell.syntax import refusal
from backlog_sim.simos.shell.traps import run_traps
from backlog_sim.simos.streams import get, get_to_newline, put

_DASH_BUFFER = 8192
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?<![^\s;&|(])#[^\n]*""", re.S)
_KEYWORD = re.compile(
    r"(?:^|[;&|(\n)])(?:\s*(?:then|do|else|elif|!)\s)*((?:\s*(?:if|while|until|for|\{|fi|done|\})(?![^\s;&|)<>]))+)"
)


def run_shell(bash: bool, process: Process) -> Syscall[int]:
    """No profile or rc file is read, even by a login shell."""
    shell = Shell(process, bash, process.argv[0], ())
    rest, mode = list(process.argv[1:]), ""
    while bash and rest and rest[0] in ("--noprofile", "--norc", "--login"):
        del rest[0]
    while rest and rest[0].startswith(("-", "+")):
        option = rest.pop(0)
        if option in ("-", "--"):
            break
        if option.startswith("--"):
            raise refusal(f"the shell option {option}")
        for letter in option[1:]:
            if letter in "cs":
                mode = "c" if "c" in (mode, letter) else letter
            elif letter != "l":
                set_option(shell, option[0], letter, rest)
    if bash and process.env.get("BASH_ENV"):
        raise refusal("BASH_ENV")
    shell.set_trap(EXIT, None)
    if mode == "c":
        if not rest:
            raise refusal("`-c` with no command")
        text, shell.name, shell.arguments = rest[0], rest[1] if rest[1:] else shell.name, rest[2:]
        shell.options.add("-c")
    elif rest and mode != "s":
        try:
            text = _read_script(os.path.join(process.cwd, rest[0]))
        except FileNotFoundError:
            message = (
                f"{rest[0]}: No such file or directory" if bash else f"0: cannot open {rest[0]}: No such file"
            )
            yield from put(process, 2, f"{shell.name}: {message}\n")
            return 127 if bash else 2
        except OSError as error:
            raise refusal(f"a script that cannot be read ({error})") from None
        shell.name, shell.arguments = rest[0], rest[1:]
    else:
        shell.arguments = rest
        return (yield from run_to_exit(shell, partial(_run_stdin, shell)))
    shell.defers_interrupt = True
    script = parse(text, bash)
    last = mode == "c" and execs_last(shell, script, own_process=False) and not text.endswith("\n\n")
    return (yield from run_to_exit(shell, partial(run, shell, script, last)))


def _read_script(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):
        raise refusal(f"the script {path}, which is no ordinary file,")
    return os.fsdecode(real.read_file(path))


def _run_stdin(shell: Shell) -> Syscall[int]:
    """bash leaves the rest of stdin to the commands that it runs. dash reads ahead."""
    process, unread, text, ended = shell.process, b"", "", False
    while unread or not ended:
        if b"\n" not in unread and not ended:
            data = b""
            if (source := process.fds.get(0)) is not None:
                if shell.bash and (shell.jobs or shell.traps):
                    yield from wait_until(shell, partial(_can_go_on, shell), source.awaited_data)
                    if shell.fatal_signal():
                        yield from run_traps(shell)
                try:
                    data = yield from (
                        get_to_newline(process, 0) if shell.bash else get(process, 0, _DASH_BUFFER)
                    )
                except OSError as error:
                    raise refusal(f"a shell whose stdin fails with {error.strerror!r}") from None
            unread, ended = unread + data, not data
            continue
        line, newline, unread = unread.partition(b"\n")
        text += os.fsdecode(line + newline)
        if text.endswith("\\\n") and _is_incomplete(text):
            continue
        try:
            script = parse(text, shell.bash)
        except Unparsed:
            if _is_incomplete(text):
                continue
            raise
        if shell.bash:
            yield from run_traps(shell)
        if script.commands:
            yield from run(shell, script)
        shell.lines_before += text.count("\n")
        text = ""
    if text:
        yield from run(shell, parse(text, shell.bash))
    yield from run_traps(shell)
    return shell.status


def _can_go_on(shell: Shell) -> object:
    return shell.process.fds[0].can_read() or shell.fatal_signal()


def _is_incomplete(text: str) -> bool:
    """Whether more lines could mend text that does not parse."""
    bare = _QUOTED.sub(lambda found: "" if found[0][0] == "#" else "\\" if found[0] == "\\\n" else "_", text)
    if re.search(r"""['"`]|(\\|&&|\|)\s*\Z""", bare) or bare.count("(") > bare.count(")"):
        return True
    words = " ".join(_KEYWORD.findall(bare)).split()
    return sum([-1 if word in ("fi", "done", "}") else 1 for word in words]) > 0
