"""The judge must explain all that `backlog` really does."""

import itertools
import random
import threading
from pathlib import Path

import pytest

from backlog import Backlog, Command, PollBudget
from backlog.agent import results
from backlog_sim.conformance.history.judge import judge
from backlog_sim.conformance.history.read import read_objects
from backlog_sim.conformance.protocol.calls import call_fields
from backlog_sim.engine.sample import RandomSearch
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.compiled import CompiledScenario, ScenarioExecution
from backlog_sim.run.subject import Backend
from tests.backlog_sim.conformance.history.writing import END, back, call, opening, seen
from tests.backlog_sim.playing import bundled


def history_of(scenario, log, returned, watched):
    window = {"polls": scenario.window.polls, "interval_ms": scenario.window.interval_ms}
    yield opening(watched=watched)[0]
    for name in scenario.backlogs:
        yield {"event": "open", "table": name, "window": window, "result_limit": scenario.result_limit}
    calls, commands, ms = {}, {}, 0
    for id, (kind, who, job, data, refused, _) in enumerate(log):
        ms = data if kind == "time" else ms
        if kind == "call":
            calls[who] = commands[job] = id
            if data.start is None:  # a history has no peek from an offset, and a peek changes nothing
                yield call(id, data.verb, ms=ms, **call_fields(data))
        elif kind == "return":
            request, result = next(returned)
            if request.start is not None:
                continue
            if isinstance(result, dict) and "error" in result:
                yield back(calls[who], ms=ms, error=result["error"])
            else:
                yield back(calls[who], {} if request.verb == "processes" else result, ms=ms)
        elif kind == "interrupt":
            yield {"event": kind, "id": calls[who]}
        elif refused and kind in ("scratch", "spawn", "poll", "kill", "read"):
            yield seen("refused", commands[job], seam=kind)
        elif kind == "limit":
            yield seen("exiting", commands[job], signalled=True)
        elif watched and kind == "write" and data[1] is None:
            yield seen("truncate", commands[job])
        elif watched and kind == "write":
            yield seen("write", commands[job], data[1], stream=data[0], maybe=">" in who)
        elif watched and kind == "exit" and data.root:
            if data.ending != "signalled":
                yield seen("exiting", commands[job], exit_code=data.ending)
            elif any(op.name == "signal" for op in scenario.programs[job.partition("#")[0]]):
                yield seen("exiting", commands[job], signalled=True)
            yield seen("ended", commands[job], ms=ms)
    yield END


def test_random_schedules_of_every_scenario_are_explained_watched_or_not(monkeypatch):
    returned, perform, judged = [], ScenarioExecution.call, 0

    def recording(self, request, *rest):
        returned.append((request, result := perform(self, request, *rest)))
        return result

    monkeypatch.setattr(ScenarioExecution, "call", recording)
    for scenario in [each for each in bundled() if Path(each.file).parent.name != "asyncio"]:
        if "O5" in scenario.rules or (scenario.spawner == "pipes" and "S6" in scenario.rules):
            continue  # a history has no line for a read that fails for a while, nor for what pipes show
        if any(fault.at == "any" for fault, _ in scenario.faults):
            continue  # nor for most of these faults
        if any(step.held or step.busy or step.verb == "interrupt" for step in scenario.steps):
            continue  # nor for these
        signals_itself = any(op.name == "signal" for ops in scenario.programs.values() for op in ops)
        executions = RandomSearch(CheckedExecutor(CompiledScenario(scenario, Backend()), "strict"), 0, [()])
        for execution in itertools.islice(executions, 3 if len(scenario.actors) > 1 else 1):
            for watched in (True,) if signals_itself else (True, False):
                lines = history_of(scenario, execution.log, iter(returned), watched)
                assert judge(read_objects(enumerate(lines, 1))) is None, scenario.file
                judged += 1
            returned.clear()
    assert judged > 400


@pytest.mark.parametrize("profile", ["core", "strict"])
def test_what_four_real_threads_record_is_explained_until_a_result_is_repeated(profile):
    lines, ids = [*opening(profile, polls=1)], itertools.count()

    def record(op, perform, **fields):
        lines.append(call(id := next(ids), op, **fields))
        lines.append(back(id, perform()))

    def work(table, owner):
        chance = random.Random(owner)
        for _ in range(15):
            argv = chance.choice([["true"], ["true"], ["sleep", "60"]])
            verdict = lambda: results.verdict_fields(table.run(owner, owner, "x", Command(argv)))  # noqa: B023, E731
            record("run", verdict, owner=owner, scope=owner, what="x")
            other = chance.choice("abcd")
            record("halt", lambda: table.halt(other), scope=other)  # noqa: B023
            record("harvest", lambda: [*map(results.finished_fields, table.harvest(owner))], owner=owner)

    with Backlog(PollBudget(1, 20)) as table:
        threads = [threading.Thread(target=work, args=(table, owner)) for owner in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert judge(read_objects(enumerate([*lines, END], 1))) is None

    delivery = next(line for line in lines if isinstance(line.get("result"), list) and line["result"])
    owner = next(line["owner"] for line in lines if line.get("id") == delivery["id"])
    record("harvest", lambda: delivery["result"], owner=owner)
    assert judge(read_objects(enumerate([*lines, END], 1)))[:2] == (len(lines), "O3")
