"""In Chromium: with no call by any owner, the page shows what runs, what it printed and how it ended."""

import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from backlog import Backgrounded, Backlog, BacklogError, Command, ExecTool, PollBudget
from backlog.live import LiveSink
from backlog.live.monitor import serve
from tests.backlog.agent.support import HANG, LONG, ended, until
from tests.backlog.live.support import monitored, now_and_after_a_reload, numbered, say, shows

RUNNING, ENDED = "#members .out pre", "#results .out pre"


@pytest.fixture
def lab(tmp_path):
    with monitored(tmp_path, LiveSink()) as lab:
        yield lab


def card(page, what):
    return page.locator("article", has=page.locator(".what").get_by_text(what, exact=True))


def test_a_backgrounded_commands_output_moves_with_no_call_by_its_owner(page, lab):
    pipe = lab.start("build")
    page.goto(lab.url)
    for start, stop in [(0, 1), (1, 2), (2, 300)]:
        say(pipe, numbered(start, stop))
        shows(page, RUNNING, numbered(0, stop))


def test_a_late_or_reloaded_page_has_what_was_printed_before_the_owners_last_result(page, lab):
    say(lab.start("build"), "early\n")
    until(lambda: lab.tool.invoke("exec_peek", {"handle": "bg-1"})["stdout"])
    page.goto(lab.url)
    for _ in now_and_after_a_reload(page):
        shows(page, RUNNING, "early\n")


@pytest.mark.parametrize("opened", ["before", "after"])
def test_each_way_of_ending_is_told_apart(page, lab, opened):
    table = lab.table
    pipes = {
        "passes": lab.start("passes"),
        "fails": lab.start("fails", then="exit 3"),
        "kills itself": lab.start("kills itself", then="kill -KILL $$"),
        "ends before a halt": lab.start("ends before a halt", scope="lab/a"),
    }
    lab.start("is halted", scope="lab/a")
    lab.start("is stopped")
    say(lab.start("is released", owner="bob"), "last words")
    until(lambda: table.peek("bob", 7).stdout)
    table.enrol_run("lab/a", "review")
    if opened == "before":
        page.goto(lab.url)
        expect(page.locator("#members article")).to_have_count(8)
    for id, pipe in enumerate(pipes.values(), 1):
        pipe.close()
        ended(table, id)
    table.halt("lab/a")
    table.stop("alice", 6)
    table.release("bob")
    if opened == "after":
        page.goto(lab.url)
    badges = {
        "passes": "exit 0",
        "fails": "exit 3",
        "kills itself": "SIGKILL",
        "ends before a halt": "exit 0",
        "is halted": "halted",
        "is stopped": "stopped by its owner",
        "is released": "released",
    }
    for collected in (False, True):
        expect(page.locator("#members h3")).to_have_text(["bg-8reviewdelegated run, halted"])
        for what, badge in badges.items():
            expect(card(page, what).locator(".badge")).to_have_text(badge)
        expect(page.get_by_text("has not collected")).to_have_count(0 if collected else 6)
        expect(card(page, "is released")).to_contain_text("owner: bob")
        expect(card(page, "is released").locator(".out pre")).to_have_text("last words")
        if not collected:
            table.harvest("alice")
            page.reload()


def test_a_process_left_behind_a_failed_start_a_timeout_and_a_close_are_shown(page, lab):
    lab.start("server")
    if isinstance(lab.table.run("alice", "lab", "daemon", Command.shell("sleep 300 &")), Backgrounded):
        lab.table.wait("alice", 2, LONG)
    with pytest.raises(BacklogError):
        lab.table.run("alice", "lab", "typo", Command(["/no/such/program"]))
    lab.table.run("alice", "lab", "slow", Command(["sleep", "300"], timeout_ms=1))
    page.goto(lab.url)
    expect(page.locator("#members .what")).to_have_text(["server", "daemon"])
    expect(card(page, "daemon")).to_contain_text("Processes that it started are still running.")
    expect(page.locator("#results h3")).to_have_text(["bg-4slowtimed out", "bg-3typodid not start"])
    expect(card(page, "slow")).to_contain_text("Ending: SIGKILL.")
    expect(card(page, "daemon")).to_contain_text("could still write")
    lab.table.close()
    expect(page.locator("#members article")).to_have_count(0)
    expect(card(page, "server").locator(".badge")).to_have_text("table closed")
    expect(card(page, "daemon").locator(".badge")).to_have_text("exit 0")


def test_colours_are_dropped_and_a_progress_bar_shows_its_last_state(page, lab):
    pipe = lab.start("download")
    page.goto(lab.url)
    say(pipe, "\x1b[1;32mok\x1b[0m\n 10% [#  ]\r 50% [## ]\x1b[3")
    shows(page, RUNNING, "ok\n 50% [## ]")
    say(pipe, "1m\r\x1b[Kdone\x1b[0m\r\n")
    shows(page, RUNNING, "ok\ndone\n")
    pipe.close()
    for _ in now_and_after_a_reload(page):
        shows(page, ENDED, "ok\ndone\n")


def test_the_count_of_cut_lines_is_true_past_the_result_limit(page, tmp_path):
    with monitored(tmp_path, LiveSink(), LONG, result_limit=1000) as lab:
        assert lab.tool.call(Command(["seq", "-f", "line %.0f", "0", "299999"]))["stdout_path"]
        lab.tool.close()
        page.goto(lab.url)
        shows(page, ENDED, numbered(299_600, 300_000))
        expect(page.locator("#results .out .cut")).to_have_text("299,600 earlier lines cut")


def test_a_count_that_would_take_too_long_says_that_it_is_a_lower_bound(page, lab, monkeypatch):
    monkeypatch.setattr("backlog.live.excerpt.COUNTED_BYTES", 1000)
    say(pipe := lab.start("flood"), numbered(0, 50_000))
    pipe.close()
    ended(lab.table, 1)
    page.goto(lab.url)
    shows(page, ENDED, numbered(49_600, 50_000))
    words = page.locator("#results .out .cut").text_content().split()
    assert words[:2] == ["at", "least"]
    assert 0 < int(words[2].replace(",", "")) < 49_600


SELECT = """(text) => {
    const nodes = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (!nodes.nextNode().data.includes(text));
    const at = nodes.currentNode.data.indexOf(text);
    getSelection().setBaseAndExtent(nodes.currentNode, at, nodes.currentNode, at + text.length);
}"""
SELECTED = "[String(getSelection()), getSelection().getRangeAt(0).getBoundingClientRect().top]"
AT_END = "(pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight < 2"


def test_selected_text_stays_selected_and_still_while_the_page_keeps_up(page, lab):
    above, pipe = lab.start("above"), lab.start("log")
    say(pipe, numbered(0, 400))
    page.goto(lab.url)
    pre = card(page, "log").locator(".out pre")
    expect(pre).to_contain_text("line 399")
    page.evaluate(SELECT, "line 395")
    text, top = page.evaluate(SELECTED)

    def undisturbed():
        assert page.evaluate(SELECTED) == [text, pytest.approx(top, abs=1)]

    for start in range(400, 1000, 200):  # until the selected line is long out of the tail
        say(pipe, numbered(start, start + 200))
        say(above, "pushes the card below it down\n")
        expect(pre).to_contain_text(f"line {start + 199}")
        undisturbed()
    above.close()
    expect(page.locator("#results .what")).to_have_text("above")
    undisturbed()
    say(pipe, numbered(1000, 4000))
    pipe.close()
    expect(card(page, "log").locator(".badge")).to_have_text("exit 0")
    expect(card(page, "log").locator(".out .held")).to_contain_text("paused")
    undisturbed()
    page.evaluate("getSelection().empty()")
    expect(page.locator("#results .what")).to_have_text(["log", "above"])
    expect(pre).to_have_js_property("textContent", numbered(3600, 4000))
    assert pre.evaluate(AT_END)


def test_a_tail_that_is_scrolled_up_stays_put_and_follows_again_from_its_end(page, lab):
    say(pipe := lab.start("log"), numbered(0, 400))
    page.goto(lab.url)
    shows(page, RUNNING, numbered(0, 400))
    pre = page.locator(RUNNING)
    pre.evaluate("(pre) => { pre.scrollTop = 100 }")
    say(pipe, numbered(400, 450))
    shows(page, RUNNING, numbered(0, 450))
    expect(pre).to_have_js_property("scrollTop", 100)
    pre.evaluate("(pre) => { pre.scrollTop = pre.scrollHeight }")
    shows(page, RUNNING, numbered(50, 450))
    assert pre.evaluate(AT_END)


def test_a_result_that_was_waited_for_keeps_its_title_and_so_do_those_before_the_monitor(page):
    live = LiveSink()
    with Backlog(PollBudget(0, 1), live) as table, ExecTool(table, "a", "lab", on_result=live.result) as tool:

        def wait_for(what):
            handle = tool.call(Command(["echo", what]), what)["handle"]
            live.result("a", handle, table.wait("a", handle, LONG))  # as `exec_wait` does

        wait_for("configure")
        with serve(table, live) as url:
            wait_for("make")
            tool.call(HANG, " ")
            page.goto(url)
            expect(page.locator("#results h3")).to_have_text(["bg-2makeexit 0", "bg-1configureexit 0"])
            expect(page.locator(ENDED)).to_have_text(["make", "configure"])
            expect(page.locator("#members .what")).to_have_text("untitled")


HOST = """
import sys
from backlog import Backlog, Command, PollBudget
from backlog.live import LiveSink
from backlog.live.monitor import serve

live = LiveSink()
with Backlog(PollBudget(0, 1), live) as table, serve(table, live) as url:
    table.run("alice", "lab", "server", Command(["sleep", "300"]))
    print(url, flush=True)
    sys.stdin.read()
"""


def test_a_host_that_freezes_or_dies_is_said_to_have_gone(page):
    def gone():
        expect(page.get_by_role("alert")).to_contain_text("The host has gone.", timeout=100)
        assert page.title() == "backlog monitor (disconnected)"
        badge = page.locator("#members .badge")
        assert badge.evaluate("(badge) => getComputedStyle(badge, '::before').content") == '"last seen: "'

    def once_time_has_passed(state):
        until(lambda: page.clock.fast_forward(9000) or page.locator("#state").text_content() == state)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOST], text=True, **pipes) as host:
        try:
            page.clock.install()
            page.goto(host.stdout.readline())
            expect(page.locator("#members .what")).to_have_text("server")
            host.send_signal(signal.SIGSTOP)
            once_time_has_passed("disconnected")
            gone()
            host.send_signal(signal.SIGCONT)
            expect(page.locator("#state")).to_have_text("live")
            expect(page.get_by_role("alert")).to_be_hidden()
        finally:
            host.kill()
    expect(page.locator("#state")).to_have_text("disconnected")
    gone()
