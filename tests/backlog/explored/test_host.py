"""The host's own bookkeeping on real threads, with a switch possible between any two of its lines.

The watcher itself is out of reach: it is a Python process that shares memory and passes descriptors.
"""

import errno
import itertools
import sys
from types import SimpleNamespace

import pytest

from backlog import Backlog
from backlog.host import inherited, link, watchers, wire
from tests.backlog.explored.seams import ECHO, NO_WINDOW, Host, search
from tests.backlog.explored.test_threads import race

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the seams use pidfds")
NOW = inherited.InheritedState("user", "limits", 0, None, 0o22)


class StandIn:
    """A link with nothing at its other end."""

    pid, stalled, lost = -1, False, False

    def __init__(self, *_):
        self.pages, self.asked = {0: [0]}, []

    def is_lost(self):
        return self.lost

    def ask(self, request):
        self.asked.append(request[0])
        return SimpleNamespace(close=lambda: None)


def test_threads_that_find_the_watcher_dead_start_one_more_which_inherits_the_cleaning_up(monkeypatch):
    started = []
    monkeypatch.setattr(watchers, "Link", StandIn)
    monkeypatch.setattr(watchers, "_links", set())
    monkeypatch.setattr(watchers.boot, "start", started.append)
    monkeypatch.setattr(watchers.procfs, "Entry", lambda pid: SimpleNamespace(parent=0))
    monkeypatch.setattr(inherited, "current", lambda: NOW)
    monkeypatch.setattr(inherited, "user", lambda: NOW.user)

    def function():
        started.clear()
        host = watchers.Host()
        host.link(NOW).lost = True
        first, second, _ = race(lambda: host.link(NOW), lambda: host.link(NOW), lambda: host.guard("/root"))
        old, new = started
        assert first is second is new
        assert (old.pages[0][wire.RETIRED], new.pages[0][wire.RETIRED]) == (1, 0)
        assert set(new.asked) == {wire.INHERIT, wire.SWEEP}

    assert search(function) == {None}


def test_threads_that_grow_the_board_together_never_share_a_slot(monkeypatch, tmp_path):
    monkeypatch.setattr(wire, "PAGE_SLOTS", 2)
    monkeypatch.setattr(wire, "open_page", lambda fd: [0, 0])
    monkeypatch.setattr(wire, "nameless_file", lambda _: (tmp_path / "page").open("wb"))

    def function():
        ours = link.Link.__new__(link.Link)
        vars(ours).update(
            pages={}, _free_slots=[], _page_numbers=itertools.count(1), ask=lambda *_: StandIn().ask([0])
        )
        slots = race(*[ours.take_slot] * 3)
        assert len(set(slots)) == 3
        assert all(slot // 2 in ours.pages and slot % 2 != wire.RETIRED for slot in slots)

    assert search(function) == {None}


def test_a_harvest_that_fails_beside_another_and_a_halt_delivers_the_result_once():
    def function():
        host, refusals = Host(), [OSError(errno.EMFILE, "none free")]
        read = host.read

        def short_once(*arguments):
            if refusals:
                raise refusals.pop()
            return read(*arguments)

        host.read = short_once
        with Backlog(NO_WINDOW, **host.seams) as table:
            table.run("alice", "lab", "echo", ECHO)
            host.living()
            *answers, _ = race(lambda: table.harvest("alice"), lambda: table.harvest("alice"), table.halt)
            assert answers.count("E_STORAGE_FATAL") == 1
            answers.remove("E_STORAGE_FATAL")
            assert [row.stdout for row in answers[0] + table.harvest("alice")] == ["hi\n"]
        host.assert_nothing_is_left()

    assert search(function) == {None}
