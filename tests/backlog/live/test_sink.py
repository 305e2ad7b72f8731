import threading
import tracemalloc

from backlog import Backlog, Chunk, Command, Ended, ExecTool, Finished, MemberId, PollBudget, Settled
from backlog.live import LiveSink, Result, Text, sink
from tests.backlog.agent.support import LONG


def chunk(data, run="a", member=1, stream="out"):
    return Chunk(run, MemberId(member), stream, data)


def texts(viewer):
    return [frame.text for frame in viewer.take() if isinstance(frame, Text)]


def test_a_ring_keeps_the_newest_whole_chunks_of_its_own_run():
    live = LiveSink()
    live(chunk(b"other", run="b", member=2))
    for letter in b"abcde":
        live(chunk(bytes([letter]) * 16383 + b"\n"))
    assert [(f.text[0], f.line) for f in live.watch().take()] == [
        ("o", 0),
        *zip("bcde", range(1, 5), strict=True),
    ]
    live(chunk(b"z" * 100_000))
    assert texts(live.watch()) == ["other", "z" * 100_000]


def test_a_tool_result_clears_its_runs_ring_and_splits_no_character():
    live = LiveSink()
    live(chunk(b"gone \xe2"))
    live(chunk(b"kept", run="b", member=2))
    live(chunk(b"\xff", stream="err"))
    live.result("a")
    live(chunk(b"\x80\x94"))
    assert texts(live.watch()) == ["kept", "\N{EM DASH}"]


def test_a_dash_that_a_real_command_writes_in_two_parts_is_one_dash(tmp_path):
    live, parts = LiveSink(), []

    def feed(chunk):
        live(chunk)
        parts.append(chunk.data)
        (tmp_path / str(len(parts))).touch()

    line = r"w() { until [ -e $1 ]; do sleep 0.01; done; }; printf '\342'; w 1; printf '\200\224'; w 2"
    with Backlog(LONG, feed) as table, live.watch() as viewer:
        table.run("a", "lab", "dash", Command.shell(line, cwd=tmp_path))
        assert (parts, texts(viewer)) == ([b"\xe2", b"\x80\x94"], ["\N{EM DASH}"])


def test_results_reach_present_and_late_viewers_with_long_output_cut():
    live = LiveSink()
    early = live.watch()
    live.result("a", "ls", Settled(Ended(0), "x\n" * 40_000, ""), [Finished(7, "make", Ended(2), "", "no")])
    expected = [
        Result("a", None, "ls", Ended(0), None, "x\n" * 32_768, "", (7232, 0)),
        Result("a", 7, "make", Ended(2), None, "", "no", (0, 0)),
    ]
    assert early.take() == live.watch().take() == expected


def test_viewers_that_join_during_a_flood_see_no_gap_or_repeat():
    live, viewers, enough = LiveSink(), [], threading.Event()
    written = []

    def flood():
        while not enough.is_set() and len(written) < 20_000:
            written.append(f"{len(written)}\n")
            live(chunk(written[-1].encode()))

    thread = threading.Thread(target=flood)
    thread.start()
    while len(viewers) < 20:
        if written:
            viewers.append(live.watch())
    enough.set()
    thread.join()
    for viewer in viewers:
        frames = viewer.take()
        assert [frame.text for frame in frames] == written[frames[0].line :]


def test_a_viewer_that_does_not_read_is_dropped_and_others_are_not():
    live = LiveSink()
    stuck, keen = live.watch(), live.watch()
    for _ in range(200):
        live(chunk(b"x" * 65536))
        assert len(keen.take()) == 1
    assert (stuck.dropped, stuck.take(), keen.dropped) == (True, [], False)


def test_memory_stays_flat_as_runs_and_viewers_come_and_go(monkeypatch):
    monkeypatch.setattr(sink, "ALL_RINGS_BYTES", 100_000)
    monkeypatch.setattr(sink, "STREAMS_KEPT", 100)
    live, sizes = LiveSink(), []
    tracemalloc.start()
    try:
        for n in range(4000):
            live(chunk(b"x" * 1000, run=f"run{n}", member=n))
            if n % 2:
                live.result(f"run{n}", "x", Settled(Ended(0), "y" * 1000, ""))
            if n % 20 == 0:
                live.watch()
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[50] < 100_000
    assert live.watch().take()[-1].run == "run3998"


def test_the_result_of_a_wait_has_the_commands_title_and_not_its_handle():
    live = LiveSink()
    with Backlog(PollBudget(0, 1), live) as table, ExecTool(table, "a", "lab", on_result=live.result) as tool:
        handle = tool.call(Command(["true"]), "build")["handle"]
        live.result("a", handle, table.wait("a", handle, LONG))  # as `exec_wait` does
    assert [(frame.member, frame.what) for frame in live.watch().take()] == [(1, "build")]
