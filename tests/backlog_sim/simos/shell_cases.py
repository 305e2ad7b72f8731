"""Generated shell lines, run by the real dash and bash and by the simulated ones."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.backlog_sim.simos.hosting import ENV, finish, start
from tests.backlog_sim.simos.reaching import disagreement

WORDS = [
    *["a", "bb", "-n", "-e", "1", "x=y", "''", '""', "'p  q'", '"r  s"', r"c\ d", r"'t\tu'", r'"\$a\\ \q"'],
    *["$a", '"$a"', "${b}z", '" $a $b "', "$?", "$#", "$1", '"$@"', "${u:-d e}", '"${a-w}"', "${#a}", "a#b"],
    *[
        r"'\0101\c'",
        "$a$b",
        "[fs]",
        "?",
        '"it\'s"',
        "$((1 + 2 * 3))",
        "$((n - 7 / -2 % 3))",
        "$((-n + (n < 2)))",
    ],
]
REDIRECTS = [
    ">&2",
    "2>&1",
    ">/dev/null",
    "2>/dev/null",
    ">f",
    ">>f",
    "<f",
    "</dev/null",
    "2>g",
    "3>&1",
    "1>&2",
]
FIXED = [
    *[
        "true",
        "false",
        ":",
        "/bin/true",
        "/bin/false",
        "nope",
        "./nope",
        "pwd",
        "cat f",
        "cat g nope",
        "seq 3",
    ],
    *["seq 2 -1 0", "head -n 1 f", "head -c 3 /dev/zero", "cd d", "cd nope", "unset a", "set -- 'x y' z"],
    *["n=$((n + 1))", "sleep 0", "echo a >&-", "echo a >&7", "echo a >nope/f", "exec 2>&1", "exec 3>g"],
    *["[ -f f ]", "test -s g", "[ ! -d d ]", '[ "$a" = a ]', '[ -z "$b" ]', '[ "$n" -lt 2 ]', "[ $? -eq 0 ]"],
    *[
        "env a=3 sh -c 'echo $a'",
        "b=4 bash -c 'echo $a $b'",
        "nohup echo h",
        "setsid echo s",
        "shift",
        "./s 1",
    ],
    *["eval 'echo $a; false'", "kill -0 $$", "set -e", "set +e", "exit", "exit 3", "exec echo e", "wait"],
]
FILTERS = [
    "cat",
    "head -n 1",
    "head -c 2",
    "(read a b; echo $b $a)",
    "while read -r l; do echo $l.; done",
    "true",
]
TRAPS = ["trap 'echo t $?' EXIT", "trap 'echo u' USR1", "trap '' USR1", "trap - USR1", "trap 'exit 7' TERM"]
SIGNALS = [
    *["kill -USR1 $$", "kill $$", "kill -s HUP $$", "kill -9 $$", "sh -c 'kill $$'", "sh -c 'kill -9 $$'"],
    *["sh -c 'kill -INT $$'", "bash -c 'kill -QUIT $$'"],
]
RACES = [
    "{ sleep 9 & kill -9 $!; wait $!; }",
    "{ (exit 4) & wait $!; }",
    "{ sleep 0.01 & wait; }",
    "{ cat & wait; }",
    "yes | head -n 2",
    "(kill -USR1 $$)",
    "{ (sleep 0.01; kill $$) & wait; wait; }",
    "/bin/kill -0 $$",
]
# Before a forked shell has reset the traps that it inherits, it can lose a signal. That is not simulated.
WITHOUT_TRAPS = [
    "{ sleep 9 & kill $!; wait $!; }",
    "{ sleep 9 & kill -STOP $!; kill $!; kill -CONT $!; wait; }",
]
SCRIPT = '#!/bin/sh\necho "$0" $#\nexit $1\n'


class Case(NamedTuple):
    shell: str
    text: str
    from_stdin: bool
    racy: bool

    @property
    def argv(self):
        return [self.shell] if self.from_stdin else [self.shell, "-c", self.text, "name", "one"]


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.racy = False
        self.from_stdin = self.random.random() < 0.25
        self.traps = self.random.random() < 0.4

    def case(self):
        pick = self.random.choice
        commands = [pick(TRAPS) for _ in range(self.traps * pick([1, 2]))]
        for _ in range(pick([1, 2, 3, 4])):
            commands.append(self.top_level())
        text = "".join([command + pick(["; ", "\n", " # c\n"]) for command in commands]) + "echo $?"
        if self.random.random() < 0.3:
            text = text.removesuffix("echo $?").rstrip("; ")
        return Case(pick(["/bin/dash", "/bin/bash"]), text, self.from_stdin, self.racy)

    def top_level(self):
        chance = self.random.random()
        if chance < 0.12:
            return self.random.choice(SIGNALS)
        if chance < 0.24:
            self.racy = True
            return self.random.choice(RACES + ([] if self.traps else WITHOUT_TRAPS))
        if chance < 0.32:
            self.racy = True
            return f"{self.command(1)} & {self.simple()}"
        return self.command(2)

    def words(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randint(0, 3)))

    def simple(self):
        pick = self.random.choice
        text = pick(
            [
                *[pick(FIXED)] * 5,
                *[f"echo {self.words()}"] * 3,
                f"/bin/echo {self.words()}",
                f"{pick(['', '/usr/bin/'])}printf '[%s|%3s]\\n' {self.words()}",
                "printf '%d%% %03d\\101\\n' $? 7",
                f"{pick(['a', 'b', 'export a'])}={pick(WORDS)}",
            ]
        )
        if self.random.random() < 0.2 and not re.match(r"exec|\w=|wait", text):
            text += " " + " ".join(self.random.choices(REDIRECTS, k=pick([1, 1, 2])))
        return text

    def command(self, depth):
        if not depth or self.random.random() < 0.3:
            return self.simple()
        pick = self.random.choice
        a, b, c = [self.command(depth - 1) for _ in range(3)]
        redirect = pick(["", "", "", f" {pick(REDIRECTS)}"])
        text = pick(
            [
                f"{a} && {b}",
                f"{a} || {b}",
                f"! {self.simple()}",
                f"( {a}; {b} ){redirect}",
                f"{{ {a}\n{b}; }}{redirect}",
                f"if {a}; then {b}; else {c}; fi{redirect}",
                f"if {a}\nthen {b}\nelif {c}; then :; fi",
                f"for i in {self.words()} z; do {a}; echo $i; {pick([':', 'break', 'continue'])}; done",
                f"{{ k{depth}=0; while [ $k{depth} -lt 2 ]; do k{depth}=$((k{depth} + 1)); {a}; done; }}",
                f'echo "<$( {a})>" $( {b})',
                f"a=$( {a}; {b})",
                f"{pick(['sh', 'bash'])} -c {shlex.quote(a)}",
                f"{{ {a}; {b}; }} | {pick(FILTERS)}",
                f"{self.simple()} | {pick(FILTERS)} | cat",
            ]
        )
        self.racy |= " | " in text
        return text


def check_shell_line(seed, directory):
    """Why the simulation and the real shell disagree on this seed's line, or None."""
    return check_case(Generator(seed).case(), Path(directory).resolve())


def check_case(case, directory):
    stdin = case.text.encode() + b"\n" if case.from_stdin else b""
    (directory / "d").mkdir(exist_ok=True)
    (directory / "s").write_text(SCRIPT)
    (directory / "s").chmod(0o755)
    files = [directory / name for name in ("f", "g", "d/f", "d/g")]

    def reset():
        for file in files:
            file.unlink(missing_ok=True)

    def simulated(system):
        reset()
        child = start(system, *case.argv, cwd=str(directory), new_session=True)
        system.host.description(child.stdin).write(stdin)
        return _comparable(case, *finish(system, child))

    reset()
    source, sink = os.pipe()
    os.write(sink, stdin)
    os.close(sink)
    with open(source, "rb") as file:
        done = subprocess.run(
            case.argv,
            stdin=file,
            capture_output=True,
            cwd=directory,
            env=ENV,
            start_new_session=True,
            preexec_fn=_default_signals,
        )
    real = _comparable(case, done.stdout, done.stderr, done.returncode)
    reason = disagreement(simulated, real, only=not case.racy)
    return reason and f"{case}\n{reason}"


def _default_signals():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def _comparable(case, stdout, stderr, code):
    """Without pids and line numbers, and without bash's reprint of a command that was killed."""

    def plain(text):
        text = re.sub(rb"(: line |: )\d+: ", rb"\1N: ", text)
        text = re.sub(rb" *\d+ ([A-Z][a-z][\w ]{22}).*", rb"\1", text)
        if case.racy and b": " in text:
            # A real error message takes several writes, between which another process can write.
            return bytes(sorted(re.sub(rb"[\dN]", b"", text)))
        return text

    return plain(stdout), plain(stderr), code
