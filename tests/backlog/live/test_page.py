"""The monitor in Chromium, watching a real command that prints what the test tells it to."""

import os
import threading

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from backlog import Backlog, Command, ExecTool
from backlog.live import LiveSink, monitor
from tests.backlog.agent.support import HANG, LONG, SHORT, ended
from tests.backlog.live.support import numbered, shows

PREVIEW = "#members .out pre"
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


class Watched:
    def __init__(self, url, pipe):
        self.url, self.pipe = url, pipe

    def say(self, text):
        self.pipe.write(text.encode() if isinstance(text, str) else text)


@pytest.fixture
def watched(tmp_path):
    live = LiveSink()
    os.mkfifo(fifo := tmp_path / "fifo")
    with Backlog(LONG, live) as table, monitor.serve(table, live) as url:
        tool = ExecTool(table, "alice", "lab", on_result=live.result)
        thread = threading.Thread(target=tool.call, args=(Command(["cat", fifo]), MARKUP + "\x1b\0"))
        thread.start()
        with open(fifo, "wb", buffering=0) as pipe:
            yield Watched(url, pipe)
        thread.join()


def test_lines_arrive_live_a_late_viewer_catches_up_and_the_result_replaces_them(page, watched):
    page.goto(watched.url)
    watched.say(numbered(0, 3) + "par")
    shows(page, PREVIEW, numbered(0, 3) + "par")
    watched.say(b"tial \xe2")
    late = page.context.new_page()
    late.goto(watched.url)
    shows(late, PREVIEW, numbered(0, 3) + "partial ")
    watched.say(b"\x80\x94\r\n" + numbered(3, 6).encode())
    whole = numbered(0, 3) + "partial \N{EM DASH}\n" + numbered(3, 6)
    for viewer in (page, late):
        shows(viewer, PREVIEW, whole)
    watched.pipe.close()
    shows(page, "#results .out pre", whole)
    expect(page.locator("#results .badge")).to_have_text("exit 0")
    expect(page.locator("#members article")).to_have_count(0)


def test_lines_past_400_are_cut_and_counted_even_those_before_the_ring(page, watched, monkeypatch):
    monkeypatch.setattr("backlog.live.sink.RING_BYTES", 5000)
    page.goto(watched.url)
    watched.say(numbered(0, 400))
    shows(page, PREVIEW, numbered(0, 400))
    expect(page.locator("#members .out .cut")).to_be_empty()
    watched.say(numbered(400, 1500))
    for _ in ("present", "late"):
        shows(page, PREVIEW, numbered(1100, 1500))
        expect(page.locator("#members .out .cut")).to_have_text("1,100 earlier lines cut")
        page.reload()


def test_markup_and_control_characters_are_shown_as_text(page, watched):
    page.goto(watched.url)
    watched.say(MARKUP + "\x1b[31m\u202e\0\n" + "x" * 4500)
    for section in ("#members", "#results"):
        shows(page, f"{section} .out pre", MARKUP + "<U+202E>\n…" + "x" * 4000)
        shows(page, f"{section} .what", MARKUP + "␛␀")
        watched.pipe.close()
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.ran") is None


def test_without_the_token_the_page_is_refused_and_with_it_no_address_keeps_it(page, watched):
    address, token = watched.url.split("#")
    requests = []
    page.on("request", lambda request: requests.append(request))
    watched.say("confidential\n")
    assert page.goto(address).status == 401
    expect(page.locator("#state")).to_have_text("refused")
    assert "confidential" not in page.content()
    page.goto(watched.url)
    shows(page, PREVIEW, "confidential\n")
    assert page.url == address
    assert not [r for r in requests if token in r.url.split("#")[0] + r.headers.get("referer", "")]


def test_mounted_under_a_prefix_it_lists_members_and_shows_a_result_from_a_tail(page, monkeypatch):
    def mounted(*args, make=monitor.monitor_app, **options):
        app = make(*args, **options)
        outer = Starlette(routes=[Mount("/ops/backlog", app)])
        outer.state.closing = app.state.closing
        return outer

    monkeypatch.setattr(monitor, "monitor_app", mounted)
    live = LiveSink()
    with Backlog(SHORT, live) as table, monitor.serve(table, live) as url:
        tool = ExecTool(table, "alice", "lab/a", on_result=live.result)
        tool.call(HANG, "build")
        table.enrol_run("lab/b", "review")
        page.goto(url.replace("/#", "/ops/backlog#"))
        expect(page.locator("#members h3")).to_have_text(["bg-1buildrunning", "bg-2reviewdelegated run"])
        table.halt("lab/a")
        ended(table, 1)
        tool.invoke("exec_status")
        expect(page.locator("#results h3")).to_have_text(["bg-1buildhalted"])
        expect(page.locator("#members .what")).to_have_text(["review"])
    expect(page.locator("#state")).to_have_text("disconnected")
