"""A monitored table whose commands print what a test tells them to."""

import os
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from backlog import Backlog, Command, ExecTool
from backlog.live import monitor
from tests.backlog.agent.support import SHORT

expect.set_options(timeout=20_000)


class Lab:
    def __init__(self, table, live, url, home, stack):
        self.table, self.live, self.url = table, live, url
        self.tool = ExecTool(table, "alice", "lab", on_result=live.result)
        self._home, self._stack = home, stack

    def start(self, what, owner="alice", scope="lab", then="true"):
        """Backgrounds a command that copies the returned file to its stdout, and goes on when it closes."""
        os.mkfifo(fifo := self._home / f"fifo-{len(os.listdir(self._home))}")
        self.table.run(owner, scope, what, Command.shell(f"cat {fifo}; {then}"))
        return self._stack.enter_context(open(fifo, "w", encoding="utf-8", newline=""))


@contextmanager
def monitored(home, live, window=SHORT, **options):
    with Backlog(window, live, **options) as table, monitor.serve(table, live) as url, ExitStack() as stack:
        yield Lab(table, live, url, home, stack)


def say(pipe, text):
    pipe.write(text)
    pipe.flush()


def numbered(start, stop):
    return "".join(f"line {n}\n" for n in range(start, stop))


def shows(page, selector, text):
    """Exactly, where `to_have_text` would fold white space."""
    expect(page.locator(selector)).to_have_js_property("textContent", text)


def now_and_after_a_reload(page):
    yield
    page.reload()
    yield
