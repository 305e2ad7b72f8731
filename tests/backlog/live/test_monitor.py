import json
import logging
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from backlog import Backlog, BacklogError, Chunk
from backlog.live import LiveSink
from backlog.live.monitor import monitor_app, serve
from tests.backlog.agent.support import HANG, SHORT, until


@pytest.fixture(scope="module")
def served():
    live = LiveSink()
    with Backlog(SHORT, live) as table, serve(table, live) as url:
        live(Chunk("alice", table.run("alice", "lab", "confidential", HANG).id, "out", b"confidential"))
        yield live, urlsplit(url)


def ask(url, path, method="GET", **headers):
    connection = HTTPConnection(url.netloc, timeout=20)
    connection.request(method, path, headers={"Connection": "close", **headers})
    return connection.getresponse()


def bearer(url):
    return f"Bearer {url.fragment}"


@pytest.mark.parametrize("path", ["/", "/cards", "/events", "/events?token={}"])
@pytest.mark.parametrize("given", [None, "Bearer ", "Bearer {}x", "Bearer é", "Basic {}"])
def test_a_request_without_the_token_is_refused_and_learns_nothing(served, path, given):
    _, url = served
    headers = {} if given is None else {"Authorization": given.format(url.fragment)}
    with ask(url, path.format(url.fragment), **headers) as response:
        assert response.status == 401
        assert b"confidential" not in response.read()


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("other.example", 400), ("127.0.0.1.other.example", 400)],
)
def test_the_host_header_must_be_an_allowed_one(served, host, status):
    _, url = served
    with ask(url, "/", Host=host, Authorization=bearer(url)) as response:
        assert response.status == status


def test_it_is_read_only_on_loopback_with_a_strict_policy(served):
    _, url = served
    assert url.hostname == "127.0.0.1"
    with ask(url, "/events", "POST", Authorization=bearer(url)) as response:
        assert response.status == 405
    with ask(url, "/", Authorization=bearer(url)) as response:
        assert response.headers["Content-Security-Policy"].startswith(
            "default-src 'none'; script-src 'sha256-"
        )
        assert response.headers["Referrer-Policy"] == "no-referrer"


def test_the_stream_has_members_and_output_and_its_viewer_goes_with_the_connection(served, caplog):
    live, url = served
    caplog.set_level(logging.DEBUG)
    with ask(url, "/events", Authorization=bearer(url)) as response:
        update = json.loads(response.readline())
        assert len(live._viewers) == 1
    assert update["members"] == [
        {"handle": "bg-1", "what": "confidential", "scope": "lab", "kind": "command"}
    ]
    assert update["frames"] == [{"run": "alice", "member": "bg-1", "texts": [["out", "confidential", 0]]}]
    until(lambda: all(viewer.dropped for viewer in live._viewers))
    assert url.fragment not in caplog.text


@pytest.mark.parametrize("path", ["/cards", "/events"])
def test_a_broken_table_is_reported_to_the_viewer(path):
    with Backlog() as table, serve(table, LiveSink()) as address:
        with pytest.raises(BacklogError):
            table._calls.guard.apply(lambda: 1 / 0)
        with ask(url := urlsplit(address), path, Authorization=bearer(url)) as response:
            assert "E_STORAGE_FATAL" in json.loads(response.read())["error"]


@pytest.mark.parametrize("token", ["", "short", "long enough but spaced", None])
def test_a_weak_token_is_refused(token):
    with Backlog() as table, pytest.raises(BacklogError, match="16 or more"):
        monitor_app(table, LiveSink(), token=token)
