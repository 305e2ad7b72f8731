import gc
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from backlog import Backlog, Command, PollBudget
from backlog.host import FileSpawner
from backlog.live import LiveSink, board, excerpt
from backlog.live.masking import Masking
from backlog.live.monitor import monitor_app
from backlog.live.probe import Probe
from backlog.live.tail import Tail
from tests.backlog.agent.support import HANG, LONG, SHORT, ended, gated, until
from tests.backlog.stages.support import render


def watch(table):
    cards = board.Board(Probe(table), Masking(None), [])
    cards.attach()
    return cards


def stdout(cards, id=1):
    return "".join(cards.refresh()[id].tails[0].lines)


@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from([b"a", b"\n" * 150, b"\r", b"\x1b[", b"m", b"\xc3", b"\xa9"]))))
def test_a_tail_is_the_end_of_what_a_terminal_shows_however_it_was_read(chunks):
    tail, data = Tail(Masking(None)), b""
    for chunk in chunks:
        data += b"".join(chunk)
        tail.add(excerpt.Excerpt(excerpt.Position(), data), last=False)
    tail.add(excerpt.Excerpt(tail.position, b""), last=True)
    lines = render(data.decode(errors="replace")).splitlines(keepends=True)
    assert tail.shown == (max(len(lines) - 400, 0), tuple(lines[-400:]), True)


def test_watching_changes_nothing_for_the_owner_or_the_sink(open_table, tmp_path):
    chunks = []
    table = open_table(PollBudget(0, 1), sink=chunks.append)
    cards = watch(table)
    table.run("alice", "lab", "greet", Command.shell(f"echo one; {gated(tmp_path / 'gate', 'echo two')}"))
    until(lambda: stdout(cards) == "one\n")
    assert chunks == []
    assert table.harvest("alice") == []
    assert [chunk.data for chunk in chunks] == [b"one\n"]
    (tmp_path / "gate").touch()
    until(lambda: not cards.refresh()[1].heading.running)
    assert [row.stdout for row in table.harvest("alice")] == [stdout(cards)] == ["one\ntwo\n"]


def test_commands_from_before_the_monitor_keep_their_owner_and_their_output(open_table):
    table = open_table(PollBudget(0, 1), result_limit=128)
    table.run("alice", "lab", "count", Command(["seq", "100"]))
    table.run("bob", "lab", "hang", HANG)
    cards = watch(table)
    assert table.wait("alice", 1, LONG).stdout_path
    table.release("alice")
    table.release("bob")
    assert stdout(cards).split() == [str(n) for n in range(1, 101)]
    assert cards.refresh()[2].heading.owner == "bob"


def test_a_truncated_stream_is_shown_from_its_new_start(open_table, tmp_path):
    table = open_table(SHORT, spawner=FileSpawner())
    cards = watch(table)
    line = f"echo old; {gated(tmp_path / 'gate', 'echo new and longer >/dev/stdout')}"
    table.run("alice", "lab", "rewrite", Command.shell(line))
    until(lambda: stdout(cards) == "old\n")
    (tmp_path / "gate").touch()
    ended(table, 1)
    table.harvest("alice")
    assert stdout(cards) == "new and longer\n"
    assert cards.refresh()[1].heading.notes == ("It truncated its output, so some is lost.",)


def test_a_finalizer_may_release_a_run_in_the_middle_of_a_refresh(open_table, monkeypatch):
    table = open_table(SHORT)
    cards = watch(table)
    table.run("alice", "lab", "hang", HANG)
    monkeypatch.setattr(Tail, "add", lambda *_, **__: table.release("alice"))
    until(lambda: cards.refresh()[1].heading.badge == "released")


def test_a_failure_of_the_monitor_does_not_reach_the_owner(open_table, monkeypatch, caplog):
    table = open_table(LONG)
    watch(table)
    monkeypatch.setattr(Probe, "read", lambda *_: 1 / 0)
    assert table.run("alice", "lab", "greet", Command(["echo", "hi"])).stdout == "hi\n"
    assert "the monitor failed on bg-1" in caplog.text


def test_memory_stays_flat_as_commands_come_and_go_watched_or_not(open_table, monkeypatch):
    monkeypatch.setattr(board, "GONE_KEPT", 2)
    table, sizes = open_table(LONG, result_limit=128), []
    cards = watch(table)
    tracemalloc.start()
    try:
        for n in range(24):
            table.run("alice", "lab", "flood", Command.shell("head -c 600000 /dev/zero | tr '\\0' x"))
            run = table.enrol_run("lab", "review")
            if n % 12 == 11:
                assert len(cards.refresh()) == 3
            table.halt()
            table.leave(run)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(sizes) < 3 * excerpt.EXCERPT_BYTES


def test_an_app_that_is_dropped_stops_observing():
    with Backlog() as table:
        app = monitor_app(table, LiveSink(), token="x" * 16)
        assert len(table._calls.observers) == 1
        del app
        gc.collect()
        assert table._calls.observers == ()
