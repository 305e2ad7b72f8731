"""The steps of each case. They hold no answers: the model computes those."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from backlog_sim.spec.events import Profile

Step = dict[str, Any]
GENERATED = 200
_OWNERS = ("alice", "bob")
_SCOPES = ("lab", "lab/a", "lab/a/deep", "lab/b", "lab2", "Lab")
_BAD_SCOPES = (
    "",
    "/lab",
    "lab/",
    "lab//a",
    ".",
    "lab/..",
    "lab\\a",
    "c:lab",
    "lab/a.",
    "lab /a",
    "a\n",
    "a\x7f",
)


class Case(NamedTuple):
    name: str
    steps: list[Step]
    polls: int = 3


def run(what: str, *during: Step, owner: str = "alice", scope: str = "lab/a", op: str = "run") -> Step:
    return {"op": op, "owner": owner, "scope": scope, "what": what} | (
        {"during": [*during]} if during else {}
    )


def exits(what: str, code: int = 0) -> Step:
    return {
        "op": "exit",
        "what": what,
        "exit_code": code,
        "stdout": f"{what} \u2713\n",
        "stderr": f"{code}\n",
    }


def of(op: str, owner: str = "alice") -> Step:
    return {"op": op, "owner": owner}


def under(op: str, scope: str | None = None) -> Step:
    return {"op": op, "scope": scope}


def on(op: str, id: int, owner: str | None = None) -> Step:
    return {"op": op, "handle": f"bg-{id}"} | ({} if owner is None else {"owner": owner})


def enrol(what: str, scope: str = "lab/a") -> Step:
    return {"op": "enrol", "scope": scope, "what": what}


def together(*steps: Step) -> Step:
    return {"op": "together", "steps": [*steps]}


ALIVE: Step = {"op": "alive"}
CLOSE: Step = {"op": "close"}
HARVEST, RELEASE, HALT, STANDING = of("harvest"), of("release"), under("halt"), under("standing")


def cases_for(profile: Profile) -> Iterator[Case]:
    yield from _core()
    if profile == "strict":
        yield from _strict()
    for seed in range(1, GENERATED + 1):
        yield _generated(seed, profile)


def _core() -> Iterator[Case]:
    a, b = run("a"), run("b", owner="bob")
    yield Case("a command that ends in its window settles", [run("a", exits("a", 3)), STANDING, HARVEST, b])
    yield Case("a result is harvested once", [a, HARVEST, exits("a"), STANDING, HARVEST, HARVEST, STANDING])
    yield Case("zero polls always background", [a, exits("a"), HARVEST], polls=0)
    yield Case("a failed start uses up its id", [a | {"missing": True}, STANDING, b])
    yield Case(
        "only the owner gets a result", [a, b, exits("a"), exits("b", 1), of("harvest", "bob"), HARVEST]
    )
    yield Case("results come in id order", [a, run("b"), run("c"), exits("c"), exits("a"), HARVEST])
    yield Case("a harvest passes over a window", [run("a", exits("a"), HARVEST), HARVEST])
    yield Case("a halt frees the caller", [run("a", STANDING, HALT), ALIVE, STANDING])
    yield Case("a halt leaves an ending as it was", [a, exits("a", 7), HALT, HARVEST])
    yield Case("a halt does not linger", [under("halt", "lab"), a, ALIVE, enrol("r"), on("stopping", 2)])
    yield Case(
        "a release kills unread", [a, b, RELEASE, ALIVE, STANDING, of("harvest", "bob"), STANDING, HARVEST]
    )
    yield Case("a release meets a window", [run("a", RELEASE), ALIVE, HARVEST, STANDING])
    yield Case("a released run can go on", [a, RELEASE, run("b"), exits("b"), HARVEST])
    asks = on("stopping", 1)
    yield Case(
        "a halt marks a run", [enrol("r"), asks, HALT, asks, asks, STANDING, on("leave", 1), asks, enrol("s")]
    )
    yield Case("two harvests race", [a, exits("a"), together(HARVEST, HARVEST), HARVEST])
    yield Case("a halt races an exit", [a, together(HALT, exits("a")), HARVEST])
    yield Case("a halt races a start", [together(a, HALT), ALIVE, HARVEST])
    yield Case("a release races a harvest", [a, exits("a"), together(RELEASE, HARVEST), HARVEST, STANDING])
    yield Case("ids race", [together(a, enrol("r")), STANDING])
    yield Case(
        "results ride on the next", [a, exits("a"), run("b", op="exec"), run("c", exits("c"), op="exec")]
    )
    yield Case("a dropped tool releases", [run("a", op="exec"), of("drop"), ALIVE, HARVEST, STANDING])
    members = [run(f"c{index}", scope=scope) for index, scope in enumerate(_SCOPES)]
    yield Case("the status line", [under("status", "lab"), *members, enrol("r"), under("status", "lab/a")])
    for scope in (*_SCOPES, "la"):
        yield Case(f"what {scope} covers", [*members, under("standing", scope), under("halt", scope), ALIVE])
    for index, scope in enumerate(_BAD_SCOPES, 1):
        steps = [run("a", scope=scope), enrol("r", scope), under("halt", scope), under("standing", scope)]
        yield Case(f"malformed scope {index}", [*steps, STANDING])


def _strict() -> Iterator[Case]:
    a, mine = run("a"), [on(op, 1, "alice") for op in ("peek", "wait", "stop")]
    yield Case("stop kills one command", [a, run("b"), on("stop", 1, "alice"), ALIVE, HARVEST])
    yield Case("wait delivers once", [a, mine[1], mine[1] | {"during": [exits("a")]}, HARVEST, *mine])
    yield Case("a release meets a wait", [a, mine[1] | {"during": [RELEASE]}, HARVEST])
    yield Case("peek consumes nothing", [a, mine[0], exits("a"), mine[0], HARVEST])
    yield Case("another run's command is out of reach", [run("a", owner="bob"), *mine, ALIVE])
    yield Case("a command in its window is out of reach", [run("a", *mine), ALIVE])
    yield Case("leave removes no command", [a, on("leave", 1), STANDING])
    yield Case(
        "a closed table starts nothing", [a, enrol("r"), CLOSE, ALIVE, run("b"), enrol("s"), STANDING, CLOSE]
    )


def _generated(seed: int, profile: Profile) -> Case:
    chance, names = random.Random(seed), iter("abcdefghijklmnopqrstuvwxyz")
    started: list[str] = []
    ids = 0

    def step(may_wait: bool) -> Step:
        nonlocal ids
        owner, scope = chance.choice(_OWNERS), chance.choice(_SCOPES)
        kinds = ["harvest"] * 2 + ["halt", "release", "standing", "enrol", "alive"] + ["run"] * 5 * may_wait
        kinds += ["exit"] * 4 * bool(started) + ["stopping", "leave"] * bool(ids)
        kinds += ["stop", "peek"] * (bool(ids) and profile == "strict")
        match kind := chance.choice(kinds):
            case "run":
                ids += 1
                started.append(what := next(names))
                return run(
                    what, *[step(False) for _ in range(chance.choice((0, 0, 1, 2)))], owner=owner, scope=scope
                )
            case "enrol":
                ids += 1
                return enrol(next(names), scope)
            case "exit":
                return exits(started.pop(chance.randrange(len(started))), chance.choice((0, 1, 255)))
            case "harvest" | "release":
                return of(kind, owner)
            case "halt" | "standing":
                return under(kind, chance.choice((None, scope)))
            case "stop" | "peek":
                return on(kind, chance.randint(1, ids), owner)
            case "stopping" | "leave":
                handle = chance.randint(1, ids)  # core leaves open what `leave` does to a command (D3)
                return on(kind if profile == "strict" else "stopping", handle)
        return ALIVE

    steps = [step(True) for _ in range(8)]
    return Case(f"generated {seed}", [*steps, ALIVE, *[of("harvest", owner) for owner in _OWNERS], STANDING])
