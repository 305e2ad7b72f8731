"""What the differential tests cannot show: time, sessions over stdin, steps and refusals."""

import sys
from signal import SIGINT, SIGTERM

import pytest

from tests.backlog_sim.simos.hosting import exit_code, failure_of, finish, outcomes, start


def test_bash_answers_each_command_on_stdin_as_it_arrives():
    def body(system):
        host, child, answers = system.host, start(system, "/bin/bash"), []
        for command in (b"a=1; false", b"if true\nthen (exit $((a + 2)))\nfi"):
            system.run(host.write(child.stdin, command + b"\nprintf 'END %s\\n' $?\n"))
            answers.append(system.run(host.read(child.stdout, 99)))
        return *answers, finish(system, child)

    assert outcomes(body) == {(b"END 1\n", b"END 3\n", (b"", b"", 0))}


@pytest.mark.parametrize(("shell", "commands"), [("sh", ("sh", "sleep")), ("bash", ("sleep",))])
def test_only_bash_becomes_its_last_command(shell, commands):
    def body(system):
        child = start(system, shell, "-c", "sleep 0.02")
        system.scheduler.settle()
        running = tuple([process.command for process in system.leftovers()])
        return running, finish(system, child)[2], system.scheduler.clock.now_ms

    assert outcomes(body) == {(commands, 0, 20)}


def test_a_command_takes_a_step_for_each_effect_and_no_more():
    def body(system):
        finish(system, start(system, "bash", "-c", "a=1; [ $a = 1 ] && echo $a; echo b >/dev/null; sleep 1"))
        return sum([event.kind == "turn" and event.who == "!bash" for event in system.scheduler.log])

    assert outcomes(body) == {3}  # the write, the closing of its pipes, and the exit


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(("line", "at_ms"), [("sleep 5; :", 5000), ("sleep 5 & wait", 0)])
def test_a_trap_waits_for_a_foreground_command_but_interrupts_wait(shell, line, at_ms):
    def body(system):
        child = start(system, shell, "-c", f"trap 'exit 3' TERM; {line}")
        system.scheduler.settle()
        system.host.kill(child.process.pid, SIGTERM)
        return exit_code(system, child.process), system.scheduler.clock.now_ms

    assert outcomes(body) == {(3, at_ms)}


def test_a_background_job_outlives_sigint_to_its_group():
    def body(system):
        child = start(system, "sh", "-c", "sleep 5 & wait", new_session=True)
        system.scheduler.settle()
        system.host.kill(-child.process.pid, SIGINT)
        return exit_code(system, child.process), *[process.name for process in system.leftovers()]

    assert outcomes(body) == {(-SIGINT, "sh>sleep")}


@pytest.mark.parametrize(
    "line", ["while :; do :; done", "while :; do i=$((i + 1)); done", "exec yes >/dev/null"]
)
def test_an_endless_loop_lets_time_pass_and_can_be_killed(line):
    def body(system):
        child = start(system, "sh", "-c", line)
        system.scheduler.sleep(5)
        system.host.kill(child.process.pid, SIGTERM)
        return exit_code(system, child.process)

    assert outcomes(body) == {-SIGTERM}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("f() { :; }", "a shell function"),
        ("case a in a) ;; esac", "`case`"),
        ("cat <<E\na\nE", "a here-document"),
        ("[[ a ]]", "`[[ ]]`"),
        ("echo ${a%b}", "parameter expansion"),
        ("echo {a,b}", "brace expansion"),
        ("echo ~", "tilde expansion"),
        ("echo $RANDOM", "$RANDOM"),
        ("echo $((1 << 2))", "arithmetic"),
        ("echo \\ a", "escaped blank"),
        ("set -x", "option -x"),
        ("source f", "`source`"),
        ("cat -n", "`cat -n`"),
        ("cat </dev/urandom", "special file"),
        ("echo a; ; b", "cannot be parsed"),
        (f"{sys.executable} -V", "the program"),
    ],
)
def test_what_is_not_simulated_is_refused_by_name(line, named):
    failure = failure_of(lambda system: finish(system, start(system, "bash", "-c", line)))
    assert failure.kind == "unsupported"
    assert named in failure.message


def test_wrong_syntax_on_stdin_is_refused_rather_than_awaited():
    def body(system):
        child = start(system, "bash")
        system.run(system.host.write(child.stdin, b"echo a )\n"))
        exit_code(system, child.process)

    assert failure_of(body).kind == "unsupported"
