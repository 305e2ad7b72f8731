"""A result leaves the table only when its caller has it (O5), on real processes."""

import itertools
import sys
from pathlib import Path

import pytest

import backlog
from backlog import Command, ExecTool, PollBudget
from tests.backlog.host.support import AT_ONCE, sh, until

SOURCE = str(Path(backlog.__file__).parent)


def interrupted_at(nth, call, within=SOURCE):
    """Raises Ctrl-C as the library enters its nth function, or returns from its nth call to C.

    Those are where Python handles signals. None if it struck.
    """
    count = itertools.count(1)

    def strike(frame, event, _):
        ours = frame.f_code.co_filename.startswith(within)
        if event in ("call", "c_return") and ours and next(count) == nth:
            raise KeyboardInterrupt  # which also ends the profiling

    sys.setprofile(strike)
    try:
        return call()
    except KeyboardInterrupt:
        return None
    finally:
        sys.setprofile(None)


def start_and_let_end(table, words):
    for word in words:
        sh(table, f"echo {word}" if word != "long" else "yes long | head -n 100")
    members = list(table._calls.table.members.values())
    until(lambda: all(member.process.look() for member in members))


def first_words(rows):
    return [(row.stdout.split()[0], row.lost) for row in rows]


def test_ctrl_c_at_any_moment_of_a_harvest_loses_and_repeats_nothing(open_table):
    table, words = open_table(AT_ONCE, result_limit=200), ["one", "long"]
    for nth in itertools.count(1):
        start_and_let_end(table, words)
        whole = interrupted_at(nth, lambda: table.harvest("alice"))
        rows = [*(whole or ()), *table.harvest("alice")]
        assert first_words(rows) == [(word, None) for word in words], nth
        assert Path(rows[1].stdout_path).read_text() == "long\n" * 100
        assert table.standing() == []
        table.release("alice")
        if whole is not None:
            break
    assert nth > 50


def test_ctrl_c_at_any_moment_of_a_tools_wait_loses_neither_its_result_nor_the_background(open_table):
    table, words = open_table(PollBudget(1, 20)), ["one", "two"]
    with ExecTool(table, "alice", "lab") as tool:
        for nth in itertools.count(1):
            table._calls.window = AT_ONCE
            start_and_let_end(table, words)
            table._calls.window = PollBudget(1, 20)
            handle = {"handle": str(table.standing()[0].id)}
            whole = interrupted_at(nth, lambda: tool.invoke("exec_wait", handle))  # noqa: B023
            if whole is not None:
                break
            assert first_words(table.harvest("alice")) == [(word, None) for word in words], nth
    assert (whole["stdout"], whole["background"][0]["stdout"], nth > 50) == ("one\n", "two\n", True)


def test_a_host_with_no_free_descriptor_gets_an_error_and_then_the_results(hosts):
    said = hosts.run("""
        import contextlib, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))
        def exhaust(*_):
            with contextlib.suppress(OSError):
                while True:
                    held.append(os.dup(0))
        class Exhausting(ExitPoller):
            def wait(self, process, interval_ms):
                super().wait(process, 20000)
                exhaust()
        held = []
        with Backlog(poller=Exhausting()) as table:
            later = lambda: table.harvest("alice"), lambda: table.peek("alice", 1)
            for call in lambda: sh(table, "echo kept"), *later:
                try:
                    call()
                except BacklogError as error:
                    say(error.code, error.action, "ulimit -n" in error.recovery)
                exhaust()
            list(map(os.close, held))
            say([(row.stdout, row.lost) for row in table.harvest("alice")])
            table._poller = ExitPoller()
    """)
    assert said == [*["E_STORAGE_FATAL read the output of bg-1 True"] * 3, "[('kept\\n', None)]"]


def test_a_tool_that_is_closed_as_its_call_begins_starts_nothing(open_table, sleep):
    table = open_table(PollBudget(1, 600_000))
    tool, run = ExecTool(table, "alice", "lab"), table.run

    def close_and_run(*arguments):
        tool.close()
        return run(*arguments)

    table.run = close_and_run
    with pytest.raises(backlog.BacklogError, match="it is closed"):
        tool.call(Command.shell(str(sleep)))
    assert (table.standing(), sleep.running()) == ([], [])
