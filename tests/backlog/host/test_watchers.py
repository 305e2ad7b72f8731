import itertools

from backlog.host import inherited, watchers
from tests.backlog.test_delivery import interrupted_at


def test_ctrl_c_as_a_watcher_is_started_leaves_other_threads_free_to_start_one(monkeypatch):
    host, now = watchers.Host(), inherited.current()
    monkeypatch.setattr(host, "_replace", lambda _: "started")
    for nth in itertools.count(1):
        whole = interrupted_at(nth, lambda: host._current(now))
        assert not host._starting._is_owned(), nth
        if whole is not None:
            break
    assert nth > 3
