"""What becomes of a real command's output (S1 to S6)."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from backlog import BacklogError, Ended, Settled, Signalled
from backlog.host import FileReader, FileSpawner, TempScratch
from tests.backlog.host.support import (
    AT_ONCE,
    NOBODY,
    finished,
    left_open,
    linux_only,
    namespaces,
    root_only,
    sh,
    until,
)


def numbers(count):
    return "".join(f"{n}\n" for n in range(1, count + 1))


@pytest.mark.parametrize(
    ("line", "text"),
    [(r"printf '\377'", "\ufffd"), (r"printf 'a\000b'", "a\0b"), (r"printf '\342\200\224'", "—")],
)
def test_output_is_utf8_with_bad_bytes_replaced(open_table, either_spawner, line, text):
    assert sh(open_table(spawner=either_spawner), line) == Settled(Ended(0), text, "")


def test_a_command_that_nobody_reads_is_never_blocked(open_table, either_spawner, gate):
    table = open_table(AT_ONCE, spawner=either_spawner)
    sh(table, f"seq 100000; seq 100000 >&2; touch {gate.path}")
    until(gate.path.exists)
    row = finished(table)
    assert (row.stdout, row.stderr, row.lost) == (numbers(100_000), numbers(100_000), None)


@pytest.mark.parametrize("in_kernel", [True, False])
def test_a_long_result_is_cut_and_names_the_whole(open_table, either_spawner, monkeypatch, in_kernel):
    if not in_kernel:
        monkeypatch.delattr(os, "copy_file_range", raising=False)
    table = open_table(spawner=either_spawner, result_limit=1000)
    result, whole = sh(table, "seq 100000; echo short >&2"), numbers(100_000)
    head, note, tail = result.stdout.replace("\n[... ", "|").replace(" bytes left out ...]\n", "|").split("|")
    assert len(result.stdout) <= 1000
    assert head + whole[len(head) :][: int(note)] + tail == whole
    assert (result.stderr, result.stderr_path, result.lost) == ("short\n", None, None)
    assert Path(result.stdout_path).read_text() == whole
    table.release("alice")
    assert not os.path.exists(result.stdout_path)


@pytest.mark.parametrize(("size", "cut"), [(200, False), (201, True)])
def test_output_of_just_the_limit_is_not_cut(open_table, size, cut):
    result = sh(open_table(result_limit=200), f"head -c {size} /dev/zero")
    assert (result.stdout != "\0" * size, result.stdout_path is not None) == (cut, cut)


def test_a_cut_splits_no_character(open_table):
    for limit in range(200, 206):
        result = sh(open_table(result_limit=limit), r"for i in $(seq 200); do printf '\342\200\224'; done")
        assert "left out" in result.stdout
        assert "\ufffd" not in result.stdout


@linux_only
def test_200_mb_of_output_leaves_the_hosts_memory_flat(hosts):
    [said] = hosts.run("""
        def peak_kib():
            with open("/proc/self/status") as status:
                return int(status.read().partition("VmHWM:")[2].split()[0])
        with Backlog(PollBudget(3000, 20)) as table:
            before = peak_kib()
            result = sh(table, "head -c 200000000 /dev/zero")
            say(peak_kib() - before, len(result.stdout), os.path.getsize(result.stdout_path))
    """)
    added_kib, carried, kept = map(int, said.split())
    assert added_kib < 20 * 1024
    assert carried <= 1 << 20
    assert kept == 200_000_000


def test_a_flood_is_killed_at_the_disk_limit_though_nobody_calls(open_table, either_spawner, sleep, gate):
    table = open_table(AT_ONCE, spawner=either_spawner, disk_limit=100_000, result_limit=1000)
    sh(table, f"{sleep} & {gate}; yes {sleep.seconds}")
    sleep.wait_for(1)
    gate.open()
    sleep.wait_for(0, seconds=2)
    row = finished(table)
    assert (row.exit, row.lost) == (Signalled(), "disk_limit")
    assert row.stdout.startswith(sleep.seconds)


def test_a_leftover_that_floods_a_deleted_file_is_killed(
    open_table, either_spawner, scratch_root, sleep, gate
):
    table = open_table(spawner=either_spawner, disk_limit=100_000)
    assert sh(table, f"{sleep} & ({gate}; yes {sleep.seconds}) &") == Settled(
        Ended(0), "", "", lost=left_open(either_spawner)
    )
    sleep.wait_for(1)
    assert list(scratch_root.iterdir()) == []
    gate.open()
    sleep.wait_for(0, seconds=2)
    sleep.wait_for(0, "yes")


def test_the_disk_limit_counts_both_streams_and_only_what_was_written(open_table, either_spawner, sleep):
    table = open_table(AT_ONCE, spawner=either_spawner, disk_limit=10)
    within = sh(table, f"printf 12345; printf 12345 >&2; {sleep}")
    until(lambda: table.peek("alice", within.id).stderr)
    over = sh(table, f"printf 12345; printf 123456 >&2; {sleep}")
    row = finished(table)
    assert (row.id, row.lost) == (over.id, "disk_limit")
    assert [member.id for member in table.standing()] == [within.id]
    sleep.wait_for(1)


@linux_only
@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("echo a >&2; echo b >/dev/stderr", "b\n"),
        ("echo a >&2; seq 3000 >/dev/stderr; echo c >&2", numbers(3000) + "c\n"),
        ("echo a >&2; : >/dev/stderr", ""),
        ("echo a >&2; echo b 1<>/dev/stderr", "b\na\n"),
        ("echo a >&2; truncate -s 100 /dev/stderr", ""),
    ],
    ids=["shorter", "grown past its old size", "emptied", "written over", "cut inside the marker"],
)
def test_a_reopened_file_is_reported_as_rewritten(open_table, line, left):
    assert sh(open_table(spawner=FileSpawner()), line) == Settled(Ended(0), "", left, lost="rewritten")


@linux_only
def test_a_file_reopened_to_append_loses_nothing(open_table, either_spawner):
    assert sh(open_table(spawner=either_spawner), "echo a; echo b >>/dev/stdout; echo c") == Settled(
        Ended(0), "a\nb\nc\n", ""
    )


@linux_only
@pytest.mark.parametrize("reopen", ["echo a >/dev/stdout", "echo a 1<>/dev/stdout"])
def test_a_rewritten_file_is_kept_without_the_marker(open_table, reopen):
    result = sh(open_table(spawner=FileSpawner(), result_limit=200), f"{reopen}; seq 5000")
    assert result.lost == "rewritten"
    assert Path(result.stdout_path).read_text() == "a\n" + numbers(5000)


@linux_only
def test_live_output_recovers_after_a_rewrite(open_table, gate, sleep):
    chunks = []
    table = open_table(AT_ONCE, spawner=FileSpawner(), sink=chunks.append)
    sh(table, f"echo first; {gate}; echo second and longer >/dev/stdout; {sleep}")
    until(lambda: table.harvest("alice") or chunks)
    gate.open()
    until(lambda: table.harvest("alice") or len(chunks) == 2)
    assert [chunk.data for chunk in chunks] == [b"first\n", b"second and longer\n"]


def test_the_default_spawner_loses_nothing_to_a_reopened_stream(open_table):
    line = "echo a >&2; echo b >/dev/stderr; echo c | tee /dev/stderr; echo d >/dev/stdout"
    assert sh(open_table(), line) == Settled(Ended(0), "c\nd\n", "a\nb\nc\n")


def test_after_a_cleaner_takes_the_root_the_loss_is_told_and_the_next_command_works(
    open_table, either_spawner, scratch_root, gate
):
    table = open_table(AT_ONCE, spawner=either_spawner)
    sh(table, f"echo gone; {gate}")
    shutil.rmtree(scratch_root)
    gate.open()
    row = finished(table)
    assert (row.exit, row.stdout, row.lost) == (Ended(0), "", "unreadable")
    sh(table, "echo next")
    assert finished(table).stdout == "next\n"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(__file__, path)])
def test_something_else_in_place_of_an_output_file_is_not_read(open_table, scratch_root, make):
    table = open_table(AT_ONCE)
    sh(table, "true")
    [out] = scratch_root.glob("*/out")
    out.unlink()
    make(out)
    row = finished(table)
    assert (row.stdout, row.lost) == ("", "unreadable")


@linux_only
@pytest.mark.parametrize("options", ["size=4k", "nr_inodes=3", "ro"])
def test_a_full_or_read_only_temporary_directory_is_named_and_left_empty(hosts, options):
    code = f"""
        assert not os.system("mount -t tmpfs -o {options} tmpfs $TMPDIR")
        with Backlog() as table:
            try:
                sh(table, "true")
            except BacklogError as error:
                say(error.code, os.environ["TMPDIR"] in error.subject, table.standing(), os.listdir("tmp"))
    """
    assert hosts.run(code, wrapper=namespaces("--mount")) == ["E_STORAGE_FATAL True [] []"]


@linux_only
def test_a_disk_that_fills_behind_a_pipe_is_not_a_silent_loss(hosts):
    code = """
        assert not os.system("mount -t tmpfs -o size=64k tmpfs $TMPDIR")
        with Backlog() as table:
            say(sh(table, "exec seq 15000").lost, sh(table, "echo next").stdout.strip())
    """
    assert hosts.run(code, wrapper=namespaces("--mount")) == ["disk_limit next"]


def test_a_temporary_directory_that_cannot_exist_is_not_passed_over(open_table, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/dev/null/tmp")
    with pytest.raises(BacklogError, match=r"E_STORAGE_FATAL.*/dev/null/tmp"):
        sh(open_table(scratch=TempScratch()), "true")


@root_only
def test_two_users_neither_block_nor_read_each_other(hosts):
    code = """
        with Backlog(result_limit=200) as table:
            say(sh(table, "seq 1000").stdout_path)
            say(sh(table, f"cat {input()}").stderr.strip().rpartition(": ")[2])
            pause()
    """
    first, second = hosts.start(code, user=NOBODY), hosts.start(code, user=NOBODY - 1)
    for host, path in zip([second, first], [first.hear(), second.hear()], strict=True):
        host.stdin.write(f"{path}\n".encode())
    assert [first.hear(), second.hear()] == ["Permission denied"] * 2


def test_scratch_is_private_and_never_shared_even_under_one_name(scratch_root):
    scratch = TempScratch(scratch_root)
    first, second = scratch.create("same"), scratch.create("same")
    assert first != second
    modes = [stat.S_IMODE(os.stat(path).st_mode) for path in (first, f"{first}/out", f"{first}/err")]
    assert modes == [0o700, 0o600, 0o600]
    assert FileReader().read(first, "out", 0, 100) == (b"", 0, False)


@linux_only
@pytest.mark.parametrize("last", ["", "end"])
def test_a_hole_in_the_output_costs_the_host_no_disk(open_table, last):
    hole = 64 << 20
    result = sh(
        open_table(spawner=FileSpawner()), f"printf start; truncate -s +{hole} /dev/stdout; printf '{last}'"
    )
    assert os.stat(result.stdout_path).st_blocks * 512 < hole // 8
    with open(result.stdout_path, "rb") as whole:
        same = whole.read() == b"start" + bytes(hole) + last.encode()
    assert (same, result.lost) == (True, None)
