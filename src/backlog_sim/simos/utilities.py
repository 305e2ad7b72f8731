"""The built-in programs, as GNU coreutils and util-linux have them. Options not named here are refused."""

import math
import os
import re
import stat
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from signal import SIGHUP

from backlog_sim.simos import real
from backlog_sim.simos.calls import FORK, TURN, Syscall, Unsupported
from backlog_sim.simos.descriptors import RealFile, Zeros
from backlog_sim.simos.fileutils import ls, tee, touch
from backlog_sim.simos.formats import echo, printf
from backlog_sim.simos.predicates import BadTest, evaluate, looks_at_files
from backlog_sim.simos.process import Main, Process
from backlog_sim.simos.shell.main import run_shell
from backlog_sim.simos.shell.traps import signal_number
from backlog_sim.simos.streams import get, put
from backlog_sim.simos.usage import fail, operands, output, refusal

BLOCK = 65_536
BLOCKS_PER_MS = 4
"""An endless stream takes time, so that a timeout can end it."""
LONGEST_SEQUENCE = 1_000_000
_UNITS_MS = {"": 1000, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def _exit_with(code: int, process: Process) -> Syscall[int]:
    yield from ()
    return code


def _sleep(process: Process) -> Syscall[int]:
    total_ms = Decimal(0)
    for word in operands(process, process.argv[1:]) or [""]:
        if word in ("inf", "infinity"):
            yield from process.hang()
        if not (found := re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-?\d{1,2})?)([smhd]?)", word)):
            problem = f"invalid time interval '{word}'" if process.argv[1:] else "missing operand"
            return (
                yield from fail(process, f"{problem}\nTry '{process.argv[0]} --help' for more information.")
            )
        total_ms += Decimal(found[1]) * _UNITS_MS[found[2]]
    yield from process.sleep(math.ceil(total_ms))
    return 0


def _copy(process: Process, fd: int) -> Syscall[int]:
    if isinstance(process.fds.get(fd), Zeros):
        return (yield from _repeat(process, bytes(BLOCK), "write error"))
    while data := (yield from get(process, fd, 2 * BLOCK)):
        if (yield from output(process, data)):
            return 1
    return 0


def _open(process: Process, path: str) -> Syscall[int]:
    if path == "-":
        return 0
    if path not in ("/dev/null", "/dev/zero"):
        yield TURN
    return process.open(path, os.O_RDONLY)


def _cat(process: Process) -> Syscall[int]:
    status = 0
    if 1 not in process.fds:
        return (yield from fail(process, "standard output: Bad file descriptor"))
    for path in operands(process, process.argv[1:]) or ["-"]:
        try:
            fd = yield from _open(process, path)
            if _is_output(process, fd):
                status = yield from fail(process, f"{path}: input file is output file")
            elif (yield from _copy(process, fd)):
                return 1
        except OSError as error:
            status = yield from fail(process, f"{path}: {error.strerror}")
    return status


def _is_output(process: Process, fd: int) -> bool:
    """Whether copying would feed on itself."""
    source, sink = process.fds.get(fd), process.fds[1]
    if not (isinstance(source, RealFile) and isinstance(sink, RealFile) and sink.file_type == stat.S_IFREG):
        return False
    written = real.fstat(sink.fd)
    same = os.path.samestat(real.fstat(source.fd), written)
    return same and real.lseek(source.fd, 0, os.SEEK_CUR) < written.st_size


def _head(process: Process) -> Syscall[int]:
    found = re.fullmatch(
        r"(?:-(?:([nc])\0?)?(\d+)\0)?(?:([^-\0][^\0]*|-)\0)?", "\0".join([*process.argv[1:], ""])
    )
    if found is None:
        raise refusal(process)
    left, path = int(found[2] or 10), found[3] or "-"
    try:
        fd = yield from _open(process, path)
    except OSError as error:
        return (yield from fail(process, f"cannot open '{path}' for reading: {error.strerror}"))
    source = process.fds.get(fd)
    if source is None or not source.readable or (isinstance(source, Zeros) and found[1] != "c"):
        raise refusal(process)
    held = b""
    while left:
        try:
            data = yield from get(process, fd, min(left, BLOCK) if found[1] == "c" else 8192)
        except OSError:
            raise refusal(process) from None
        if not data:
            break
        rest = b"" if found[1] == "c" or data.count(b"\n") < left else data.split(b"\n", left)[-1]
        held += data[: len(data) - len(rest)]
        left -= len(data) if found[1] == "c" else min(left, data.count(b"\n"))
        if rest and isinstance(source, RealFile):
            real.lseek(source.fd, -len(rest), os.SEEK_CUR)
        if len(held) >= 4096:  # stdio holds back anything less
            if (yield from output(process, held)):
                return 1
            held = b""
    return (yield from output(process, held))


def _yes(process: Process) -> Syscall[int]:
    line = os.fsencode(" ".join(operands(process, process.argv[1:]) or ["y"])) + b"\n"
    return _repeat(process, line * max(1, BLOCK // len(line)), "standard output")


def _repeat(process: Process, block: bytes, label: str) -> Syscall[int]:
    sink = process.fds.get(1)
    if sink is not None and sink.discards:
        yield from process.hang()
    if isinstance(sink, RealFile):
        raise Unsupported(f"endless output from {process.command} to a real file", "send it to a pipe")
    while True:
        for _ in range(BLOCKS_PER_MS):
            if number := (yield from put(process, 1, block)):
                return (yield from fail(process, f"{label}: {os.strerror(number)}"))
        yield from process.sleep(1)


def _seq(process: Process) -> Syscall[int]:
    words = process.argv[1:]
    if not 0 < len(words) < 4 or not all(re.fullmatch(r"0|-?[1-9]\d*", word) for word in words):
        raise refusal(process)
    *before, last = map(int, words)
    first, step = [*before, 1, 1][:2]
    if not step or (last - first) // step > LONGEST_SEQUENCE:
        raise refusal(process)
    return output(process, "".join([f"{n}\n" for n in range(first, last + (1 if step > 0 else -1), step)]))


def _test(process: Process) -> Syscall[int]:
    if looks_at_files(process.argv):
        yield TURN
    try:
        return int(not evaluate([process.command, *process.argv[1:]], process.cwd, bash=True))
    except BadTest:
        raise refusal(process) from None


def _pwd(process: Process) -> Syscall[int]:
    if process.argv[1:]:
        raise refusal(process)
    return output(process, f"{process.cwd}\n")


def _kill(process: Process) -> Syscall[int]:
    found = re.fullmatch(r"(?:-(?:s )?(\w+) )?(?:-- )?(-?\d+(?: -?\d+)*)", " ".join(process.argv[1:]))
    number = signal_number(found[1] or "TERM", prefixed=True) if found else None
    if found is None or number is None or (found[2][0] == "-" and "--" not in process.argv):
        raise refusal(process)
    status = 0
    for word in found[2].split():
        yield TURN
        try:
            process.kill(int(word), number)
        except OSError as error:
            status = yield from fail(process, f"({word}): {error.strerror}")
    return status


# Programs that run another


def _become(process: Process, argv: Sequence[str], env: Mapping[str, str], failure: str) -> Syscall[int]:
    if not argv or argv[0].startswith("-"):
        raise refusal(process)
    try:
        main = process.system.find_program(argv, None, process.cwd, env)
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        return (yield from fail(process, f"{failure.format(argv[0])}: {error.strerror}", status))
    return (yield from process.exec(main, argv, env))


def _env(process: Process) -> Syscall[int]:
    words, env = list(process.argv[1:]), dict(process.env)
    if words[:1] == ["-i"]:
        words, env = words[1:], {}
    while words[:1] == ["-u"] and len(words) > 1:
        env.pop(words[1], None)
        del words[:2]
    while words and "=" in words[0] and not words[0].startswith("-"):
        name, _, env[name] = words.pop(0).partition("=")
    if not words:
        return output(process, "".join([f"{name}={value}\n" for name, value in env.items()]))
    return _become(process, words, env, "'{}'")


def _nohup(process: Process) -> Syscall[int]:
    yield TURN
    process.set_disposition(SIGHUP, "ignore")
    process.note("ignores SIGHUP")
    return (yield from _become(process, process.argv[1:], process.env, "failed to run command '{}'"))


def _setsid(process: Process) -> Syscall[int]:
    """A group's leader cannot start a session, so it forks, and its child does."""
    words = list(process.argv[1:])
    forks = words[:1] in (["-f"], ["--fork"])

    def detached(process: Process) -> Syscall[int]:
        yield TURN
        process.setsid()
        return (yield from _become(process, words[forks:], process.env, "failed to execute {}"))

    if not forks and process.pgid != process.pid:
        return (yield from detached(process))
    yield FORK
    child = process.fork(os.path.basename([*words[forks:], "setsid"][0]), process.inheritable_fds())
    child.start(detached(child))
    return 0


BUILT_IN: Mapping[str, Main] = {
    "[": _test,
    "bash": partial(run_shell, True),
    "cat": _cat,
    "dash": partial(run_shell, False),
    "echo": lambda process: output(process, echo(process.argv[1:], "coreutils")),
    "env": _env,
    "false": partial(_exit_with, 1),
    "head": _head,
    "kill": _kill,
    "ls": ls,
    "nohup": _nohup,
    "printf": lambda process: output(process, printf(process.argv[1:], "coreutils")),
    "pwd": _pwd,
    "seq": _seq,
    "setsid": _setsid,
    "sh": partial(run_shell, False),
    "sleep": _sleep,
    "tee": tee,
    "test": _test,
    "touch": touch,
    "true": partial(_exit_with, 0),
    "yes": _yes,
}
