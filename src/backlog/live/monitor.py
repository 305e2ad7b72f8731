"""A read-only page that shows a table's members and their live output, as an ASGI app."""

import base64
import hashlib
import json
import re
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

try:
    import uvicorn
    from anyio import sleep
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
    from starlette.routing import Route
except ModuleNotFoundError as error:
    error.add_note("The monitor needs its extra: pip install 'backlog-sim[monitor]'")
    raise

from backlog.agent.results import standing_fields
from backlog.backlog import Backlog
from backlog.errors import BacklogError, invalid
from backlog.live.frames import Frame, Text
from backlog.live.sink import LiveSink
from backlog.values import Ended, Signalled

__all__ = ["monitor_app", "serve"]

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
UPDATE_S = 0.05
HEARTBEAT_UPDATES = 200
"""A quiet stream still says something this often, so that a viewer that has gone is noticed."""
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,}")


def monitor_app(
    table: Backlog, live: LiveSink, *, token: str, allowed_hosts: Sequence[str] = LOOPBACK
) -> Starlette:
    """The app, to mount under any prefix. Open it at `PREFIX/#TOKEN`."""
    if not isinstance(table, Backlog):
        raise invalid("monitor the table", table, "Give a Backlog, or an AsyncBacklog's `blocking`.")
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        raise BacklogError(
            "E_INVALID_ARGS",
            "use the token",
            "it is too short, or has a character that a URL would change",
            "Give 16 or more characters, such as secrets.token_urlsafe().",
        )
    if isinstance(allowed_hosts, str):
        raise invalid("use allowed_hosts", allowed_hosts, "Give a list of host names, without ports.")
    html, headers = _page()
    refusing = headers | {"WWW-Authenticate": "Bearer"}
    closing = threading.Event()

    def admitted(request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return secrets.compare_digest(given.encode(), token.encode()) and scheme.lower() == "bearer"

    async def page(request: Request) -> Response:
        # A browser sends no fragment, so it is refused here. The page holds no data: it reads the token
        # from the fragment and asks again. That keeps the token out of logs and Referer headers.
        return HTMLResponse(html, 200, headers) if admitted(request) else HTMLResponse(html, 401, refusing)

    async def events(request: Request) -> Response:
        if not admitted(request):
            return PlainTextResponse("This needs the monitor's token.", 401, refusing)
        return StreamingResponse(_updates(table, live, closing), 200, headers, "application/x-ndjson")

    app = Starlette(
        routes=[Route("/", page), Route("/events", events)],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts, www_redirect=False)],
    )
    app.state.closing = closing
    return app


@contextmanager
def serve(
    table: Backlog,
    live: LiveSink,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    allowed_hosts: Sequence[str] | None = None,
) -> Iterator[str]:
    """Serves the monitor from a thread, by default on a free port. Gives its URL, which holds the token."""
    token = secrets.token_urlsafe() if token is None else token
    name, family = (f"[{host}]", socket.AF_INET6) if ":" in host else (host, socket.AF_INET)
    app = monitor_app(table, live, token=token, allowed_hosts=allowed_hosts or (*LOOPBACK, name))
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    with socket.create_server((host, port), family=family) as listener:
        url = f"http://{name}:{listener.getsockname()[1]}/#{token}"
        thread = threading.Thread(target=server.run, args=([listener],), name="backlog-monitor", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            app.state.closing.set()
            server.should_exit = True
            thread.join()


def _page() -> tuple[str, dict[str, str]]:
    """The page with its script and style inside it, and headers that allow those two and nothing else."""
    html, script, style = [
        files("backlog.live").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "js", "css")
    ]
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    )
    return html.format(script=script, style=style), {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Accel-Buffering": "no",
    }


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


async def _updates(table: Backlog, live: LiveSink, closing: threading.Event) -> AsyncIterator[str]:
    """A line of JSON for each change: the members now, and the frames since the last line."""
    shown, quiet = None, 0
    with live.watch() as viewer:
        while not viewer.dropped:
            last = closing.is_set()
            frames = viewer.take()  # first, so that a frame's member is listed unless it has left
            try:
                members = table.standing()
            except BacklogError as error:
                yield json.dumps({"error": str(error)}) + "\n"
                return
            quiet += 1
            if frames or members != shown or quiet == HEARTBEAT_UPDATES:
                shown, quiet = members, 0
                update = {"members": [*map(standing_fields, members)], "frames": [*map(_frame, frames)]}
                yield json.dumps(update) + "\n"
            if last:
                return
            await sleep(UPDATE_S)


def _frame(frame: Frame) -> dict[str, Any]:
    fields: dict[str, Any] = {"run": frame.run, "member": frame.member and str(frame.member)}
    if isinstance(frame, Text):
        return fields | {"texts": [(frame.stream, frame.text, frame.line)]}
    match frame.exit:
        case Ended(code):
            ending = f"exit {code}"
        case Signalled():
            ending = "signalled"
        case unknown:
            ending = f"unknown: {unknown.why}"
    return fields | {
        "what": frame.what,
        "ending": ending + (f", output lost: {frame.lost}" if frame.lost else ""),
        "ok": frame.exit == Ended(0) and not frame.lost,
        "texts": [("out", frame.stdout, frame.lines[0]), ("err", frame.stderr, frame.lines[1])],
    }
