"""The engine on a program that has nothing to do with commands: dining philosophers."""

import ast
import subprocess
import sys
from functools import partial
from pathlib import Path

import backlog_sim
from backlog_sim.engine.executor import Executor
from backlog_sim.engine.search import Plan, search
from backlog_sim.engine.waiting import Gate, Wait


def philosophers(order):
    def program(scheduler):
        gate, taken = Gate(scheduler), set()

        def dine(seat):
            forks = order([seat, (seat + 1) % 3])
            for fork in forks:
                gate.wait(Wait(partial(taken.isdisjoint, [fork]), f"fork {fork}"))
                taken.add(fork)
                gate.changed()
            scheduler.sleep(10)
            taken.difference_update(forks)
            gate.changed()
            scheduler.verdict.outcome = scheduler.clock.now_ms

        for seat in range(3):
            scheduler.add_actor(f"p{seat}", partial(dine, seat))

    return Executor(program)


def test_a_deadlock_is_found_shrunk_and_replayed():
    found = search(philosophers(list), Plan(reduce=False)).counterexample
    assert found.execution.failure.details == tuple(f"p{n} waits for fork {(n + 1) % 3}" for n in range(3))
    assert (found.preemptions, found.fewest) == (1, True)
    again = search(philosophers(list), Plan(replay=found.deviations)).counterexample
    assert again.execution.log == found.execution.log


def test_forks_taken_in_one_order_pass_on_every_schedule():
    found = search(philosophers(sorted), Plan(reduce=False))
    assert (found.exhaustive, found.counterexample, list(found.outcomes)) == (True, None, [30])


def test_the_engine_loads_nothing_else_of_the_project():
    code = (
        "import sys, backlog_sim.engine.search; print(*[m for m in sys.modules if m.startswith('backlog')])"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {".".join(name.split(".")[:2]) for name in loaded} == {"backlog_sim", "backlog_sim.engine"}


def test_only_the_engine_assigns_to_the_scheduler():
    root = Path(backlog_sim.__file__).parent
    assigned = [
        f"{path}:{node.lineno}"
        for path in root.rglob("*.py")
        if path.parent.name != "engine"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value).endswith("scheduler")
    ]
    assert assigned == []
