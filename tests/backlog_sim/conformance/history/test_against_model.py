"""The judge's short cuts lose no behaviour: it explains every random walk of the model itself."""

import random

import pytest

from backlog_sim.conformance.history import forms
from backlog_sim.conformance.history.judge import judge
from backlog_sim.conformance.history.read import History, HistoryEntry, Origin
from backlog_sim.spec.events import Request
from backlog_sim.spec.model import machine
from backlog_sim.spec.model.state import State

VERBS = ["run"] * 5 + ["exec", "harvest", "halt", "release"] * 2
VERBS += ["standing", "enrol", "stopping", "leave", "stop", "wait"]
TABLES = {"main": forms.Open(event="open", window=forms.Budget(polls=1, interval_ms=20))}


def walk(chance, profile, watched, calls=14, threads=4):
    state, origins, entries = State(), {}, []

    def note(kind, name, data=None):
        entries.append(HistoryEntry(len(entries), kind, None, origins[name], data))

    while len(origins) < calls or state.calls:
        running = [p for p in state.processes if p.ending is None]
        if len(origins) < calls and len(state.calls) < threads and chance.random() < 0.4:
            verb, name = chance.choice(VERBS), f"call {len(origins)}"
            request = Request(verb, "main", chance.choice("ab"), chance.choice(["x", "x/y", "z"]), name)
            request = request._replace(
                id=chance.randint(1, 4) if verb in ("stopping", "leave", "stop", "wait") else None,
                polls=1 if verb in ("run", "exec", "wait") else None,
            )
            origins[name] = Origin(name, request, len(entries), None)
            note("call", name)
            state = machine.begin(state, name, request, name * (verb in ("run", "exec")))
        elif running and chance.random() < 0.15:
            job, _, killed = chance.choice(running)
            ending = chance.choice(["signalled" if killed else None, 3])
            if ending is None:
                note("alive", job, forms.Alive(event="alive", command=0))
                continue
            if watched and ending == 3:
                note("exiting", job, forms.Ending(event="exiting", command=0, exit_code=3))
            state = machine.process_ends(state, job, ending)
            if chance.random() < 0.5:
                note("ended", job, forms.Ended(event="ended", command=0, noticed=chance.random() < 0.7))
        elif state.calls:
            call = chance.choice(state.calls)
            moves = machine.moves(state, call.caller, profile)
            moves = [move for move in moves if move.job is None or move.name in ("spawn", "expire", "kill")]
            if machine.can_return(state, call):
                note("return", call.caller, call.answer)
                state = machine.finish(state, call.caller)
            elif moves:
                state = chance.choice(moves).state
    return History(profile, watched, TABLES, entries)


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("profile", ["core", "strict"])
def test_every_walk_of_the_model_is_explained(profile, watched):
    for seed in range(60):
        assert judge(walk(random.Random(seed), profile, watched)) is None, seed
