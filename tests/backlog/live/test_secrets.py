"""A secret reaches neither the page, nor its streams, nor a viewer."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from backlog import BacklogError, Chunk, Command, Ended, MemberId, Settled
from backlog.live import LiveSink, excerpt, sink, tail
from backlog.live.masking import Masking
from backlog.seams import Piece
from backlog.stages import Redactor, elision
from tests.backlog.agent.support import LONG, until
from tests.backlog.live.support import monitored, now_and_after_a_reload, say, shows

SECRET = "QZXJ VKWQ\N{GREEK CAPITAL LETTER OMEGA}ZZJX"
"""No letter of it is in any other text here, so that the smallest part would be found."""
KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + ("QZXJ" * 16 + "\n") * 4 + "-----END RSA PRIVATE KEY-----\n"


def redactor():
    return Redactor([SECRET], env={})


def leaked(text):
    return set(str(text)) & set(SECRET) - {" "}


RECORD = """
window.received = "";
const parse = JSON.parse;
JSON.parse = (line) => { window.received += JSON.stringify(parse(line)); return parse(line); };
"""


def test_no_part_of_a_secret_reaches_the_page_its_streams_or_a_viewer(page, tmp_path):
    live = LiveSink(redactor=redactor())
    with monitored(tmp_path, live, result_limit=128) as lab, live.watch() as viewer:
        pipe = lab.start(f"login {SECRET}", owner=f"run {SECRET}", scope=f"lab/{SECRET}")
        lab.table.enrol_run("lab", f"use {SECRET}")
        page.add_init_script(RECORD)
        page.goto(lab.url)
        expected = ""
        for cut in (1, 5, len(SECRET) - 1):  # the page draws, and the sink is fed, with half of it written
            say(pipe, f"{cut} {SECRET[:cut]}")
            shows(page, "#members article:first-child .out pre", f"{expected}{cut} ")
            lab.table.harvest(f"run {SECRET}")
            say(pipe, SECRET[cut:] + "\n")
            expected += f"{cut} [redacted]\n"
        shows(page, "#members article:first-child .out pre", expected)
        # The tool cuts this title inside the secret, and the result limit cuts its output there.
        lab.tool.call(Command.shell(f"yes '{SECRET}' | head -99 # {'.' * 20}{SECRET * 30}"))
        until(lambda: lab.tool.invoke("exec_status") and live.watch().take()[0].run == "alice")
        for _ in now_and_after_a_reload(page):
            shows(page, "#results .out pre", "[redacted]\n" * 99)
            expect(page.locator("#members .what")).to_have_text(["login [redacted]", "use [redacted]"])
            assert "[redacted]" in page.evaluate("received")
            assert not leaked(page.evaluate("received") + page.locator("main").text_content())
        url = urlsplit(lab.url)
        connection = HTTPConnection(url.netloc, timeout=20)
        connection.request("GET", "/events", headers={"Authorization": f"Bearer {url.fragment}"})
        with connection.getresponse() as response:
            events = json.loads(response.readline())
        connection.close()
        for got in (events["members"], events["frames"], viewer.take()):
            assert "[redacted]" in str(got)
            assert not leaked(got)


def test_the_page_shows_no_part_of_a_key_that_its_tail_begins_in(page, tmp_path):
    with monitored(tmp_path, LiveSink(redactor=redactor()), LONG) as lab:
        # Colour codes take no room, so all that is read would be shown.
        (tmp_path / "out").write_text(KEY + "\x1b[0m" * ((excerpt.EXCERPT_BYTES - 200) // 4) + "end\n")
        lab.tool.call(Command(["cat", tmp_path / "out"]), "show")
        page.goto(lab.url)
        shows(page, "#results .out pre", "…end\n")


@pytest.mark.parametrize("between", ["", "\x1b[31m", "\x1b[?25l", "\0", "\x1b[K"])
def test_a_tail_masks_at_every_chunk_boundary_also_what_only_a_terminal_joins(between):
    data = f"a {SECRET[:3]}{between}{SECRET[3:]} b\n{SECRET}\r12\n".encode()
    for cut in range(len(data)):
        shown = tail.Tail(Masking(redactor()))
        for end in (cut, len(data)):
            shown.add(excerpt.Excerpt(excerpt.Position(), data[:end]), last=False)
            assert not leaked(shown.shown.lines)
        assert shown.shown.lines == ("a [redacted] b\n", "12edacted]\n")


@pytest.mark.parametrize("secret", [SECRET, KEY])
def test_a_tail_may_begin_anywhere_in_a_secret(secret, monkeypatch):
    monkeypatch.setattr(excerpt, "EXCERPT_BYTES", 1000)
    monkeypatch.setattr(tail, "LEAD_IN_BYTES", 400)
    for after in range(250, 1001):
        data = f"{'.' * 1000}{secret}{' ' * after}end".encode()
        got = excerpt.read_excerpt(
            lambda offset, limit, data=data: Piece(data[offset : offset + limit], len(data)),
            excerpt.Position(),
        )
        shown = tail.Tail(Masking(redactor()))
        shown.add(got, last=True)
        assert shown.shown.lines[-1].endswith("end")
        assert "Q" not in str(shown.shown.lines)
        assert "JX" not in str(shown.shown.lines)


def test_a_viewer_gets_no_part_of_a_secret_at_any_chunk_boundary_or_start_of_a_results_tail(monkeypatch):
    monkeypatch.setattr(sink, "RING_BYTES", 20)
    data = f"a {SECRET} b".encode()
    for cut in range(len(data)):
        live = LiveSink(redactor=redactor())
        viewer = live.watch()
        for part in (data[:cut], data[cut:]):
            live(Chunk("a", MemberId(1), "out", part))
        assert "".join(frame.text for frame in viewer.take()) == "a [redacted] b"
        live.result("a", "show", Settled(Ended(0), SECRET + "." * cut, ""))
        assert viewer.take()[0].stdout == ("[redacted]" + "." * cut)[-20:]


def test_a_result_may_have_lost_its_middle_anywhere_in_a_secret():
    live = LiveSink(redactor=redactor())
    for cut in range(1, len(SECRET)):
        text = f"a {SECRET[:-cut]}{elision.marker(7)}{SECRET[cut:]} b"
        live.result("a", "show", Settled(Ended(0), text, ""))
        assert live.watch().take()[-1].stdout == f"a [redacted]{elision.marker(7)}[redacted] b"


def test_a_stream_that_the_sink_forgot_in_the_middle_of_a_secret_does_not_show_the_rest(monkeypatch):
    monkeypatch.setattr(sink, "STREAMS_KEPT", 1)
    live = LiveSink(redactor=redactor())
    for member, text in [(1, SECRET[:2]), (2, "other"), (1, SECRET[2:] + " b")]:
        live(Chunk("a", MemberId(member), "out", text.encode()))
    assert [frame.text for frame in live.watch().take()] == ["other", "[redacted] b"]


def test_a_list_of_secrets_is_refused_without_being_shown():
    with pytest.raises(BacklogError, match="Redactor") as refusal:
        LiveSink(redactor=[SECRET])
    assert SECRET not in str(refusal.value)
