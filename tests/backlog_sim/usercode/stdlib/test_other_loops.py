"""Event loops that are not simulated, as they are really installed."""

import asyncio

import pytest

from tests.backlog_sim.usercode.stdlib.helpers import failure


def on_uvloop_by_hand(main):
    loop = pytest.importorskip("uvloop").new_event_loop()
    try:
        loop.run_until_complete(main())
    finally:
        loop.close()


def on_uvloop_by_policy(main):
    asyncio.set_event_loop_policy(pytest.importorskip("uvloop").EventLoopPolicy())
    try:
        asyncio.run(main())
    finally:
        asyncio.set_event_loop_policy(None)


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("uvloop", lambda main: pytest.importorskip("uvloop").run(main())),
        ("uvloop", on_uvloop_by_hand),
        ("uvloop", on_uvloop_by_policy),
        ("trio", lambda main: pytest.importorskip("trio").run(main)),
        ("trio", lambda main: pytest.importorskip("anyio").run(main, backend="trio")),
    ],
)
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_it_is_refused_by_name_before_it_runs_anything(name, run):
    pytest.importorskip(name)
    ran = []

    async def main():
        ran.append(name)

    assert f"ran the event loop of {name}" in str(failure(lambda: run(main)))
    assert not ran
