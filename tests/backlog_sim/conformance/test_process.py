"""An adapter that goes wrong is told so, started again, and leaves nothing."""

import os
import signal
import subprocess
from contextlib import suppress
from functools import partial

import psutil
import pytest

from backlog_sim.conformance import foreign
from backlog_sim.conformance.adapter import Adapter
from backlog_sim.conformance.process import AdapterProcess, Limits
from backlog_sim.conformance.protocol.reader import AdapterError
from backlog_sim.harness.stepped import eventually
from tests.backlog_sim.commanding import PROGRAM, write
from tests.backlog_sim.conformance.adapters import core, script
from tests.backlog_sim.playing import scenario_of

TRAP = scenario_of("profile: core\nactors: {alice: [{halt: trap}]}")
CALM = scenario_of("profile: core\nactors: {alice: [{halt: lab, expect: 0}]}")


@pytest.fixture
def pids(tmp_path):
    return tmp_path / "pids"


def survivors(pids):
    found = []
    assert len(pids.read_text().split()) == 4
    for pid in pids.read_text().split():
        with suppress(psutil.NoSuchProcess):
            found += [pid] * (psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE)
    return found


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("exit", "exited with status 3"),
        ("signal", "was killed by signal 9"),
        ("garbage", "other than JSON: Listening on \\x1b[31m\ufffd"),
        ("id", "was to answer the request with id"),
        ("shape", "result of `halt` is not in the protocol: input should be a valid integer"),
        ("seam", "`seam` is one of lock, unlock"),
        ("stdout", "floods stdout"),
        ("stderr", "floods stderr"),
        ("lines", "floods: `halt` has not returned after 200 seam requests"),
    ],
)
def test_a_mishap_fails_its_case_alone_and_leaves_no_process(way, message, pids, monkeypatch):
    monkeypatch.setattr(foreign, "MOST_REQUESTS", 200)
    with Adapter(script("unruly_adapter.py", way, pids), timeout_s=60) as adapter:
        directory = adapter.start().directory
        failure = adapter.run(TRAP).failure
        assert failure.kind == "adapter"
        assert message in failure.message
        assert "The end of its stderr:" in failure.details
        assert way == "stderr" or failure.details[-1] == "  last words \\x1b[2J"
        assert len(failure.details) < 30
        assert survivors(pids) == []
        assert not os.path.exists(directory)
        assert adapter.run(CALM).verdict == "passed"


@pytest.mark.parametrize(("way", "advice"), [("hang", "flush stdout"), ("half", "with no newline")])
def test_a_hang_is_named_with_its_likely_cause(way, advice, pids):
    link = AdapterProcess(script("unruly_adapter.py", way, pids))
    link.send("halt", table="main", scope="trap")
    while b"last words" not in link._stderr or (way == "half" and not link._partial):
        assert link.receive(0.05) is None
    with pytest.raises(AdapterError, match=r"hangs: it has not answered `halt` in 0\.1 s") as caught:
        link.line_for("`halt`", 0.1)
    assert advice in str(caught.value)
    assert survivors(pids) == []


def test_a_case_that_hangs_is_followed_by_a_fresh_process(pids):
    with Adapter(script("unruly_adapter.py", "hang", pids)) as adapter:
        adapter.start().limits = Limits(reply_s=0.2)
        assert "hangs" in adapter.run(TRAP).failure.message
        assert adapter.run(CALM).verdict == "passed"


def test_one_that_outstays_its_input_is_killed(pids):
    link = AdapterProcess(script("unruly_adapter.py", "stay", pids), Limits(exit_s=0))
    link._child.stdin.close()
    while not (pids.exists() and pids.read_text()):
        assert link.receive(0.05) is None
    link.stop()
    assert survivors(pids) == []


def test_ctrl_c_during_a_hang_leaves_no_process(pids, tmp_path):
    adapter = script("unruly_adapter.py", "hang", pids)
    words = ["run", write(tmp_path, TRAP.source), "--adapter", adapter, "--adapter-timeout", "600"]
    # A shell's background job inherits an ignored SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*PROGRAM, *words], preexec_fn=listen) as harness:
        while not (pids.exists() and pids.read_text()):
            with pytest.raises(subprocess.TimeoutExpired):
                harness.wait(0.05)
        harness.send_signal(signal.SIGINT)
    assert harness.returncode == 130
    assert survivors(pids) == []


def test_a_harness_that_is_killed_leaves_no_process_and_no_directory(pids, tmp_path):
    adapter = script("unruly_adapter.py", "hang", pids)
    words = ["run", write(tmp_path, TRAP.source), "--adapter", adapter, "--adapter-timeout", "600"]
    (private := tmp_path / "tmp").mkdir()
    with subprocess.Popen([*PROGRAM, *words], env={**os.environ, "TMPDIR": str(private)}) as harness:
        started = eventually(lambda: pids.exists() and pids.read_text())
        harness.kill()
    assert started
    assert eventually(lambda: not survivors(pids) and not any(private.iterdir()))


def test_stopping_one_adapter_spares_another():
    with Adapter(core()) as first, Adapter(core()) as second:
        first.start()
        link = second.start()
        first.close()
        assert link.ask("reset") is None


def test_a_bom_crlf_and_blank_lines_change_nothing(pids):
    with Adapter(script("unruly_adapter.py", "windows", pids)) as adapter:
        assert adapter.run(CALM).verdict == "passed"


@pytest.mark.parametrize("command", ["", "'unclosed", "/no/such/adapter", "a\0b"])
def test_a_command_that_cannot_start_is_named(command):
    assert "cannot start the adapter" in Adapter(command).run(CALM).failure.message


def test_an_adapter_that_never_starts_is_given_up(pids):
    adapter = Adapter(f"sh -c 'echo tried >> {pids}'")
    messages = [adapter.run(CALM).failure.message for _ in range(5)]
    assert pids.read_text().split() == ["tried"] * 2
    assert messages[-1].startswith("not run, as the adapter does not start: the adapter exited")
