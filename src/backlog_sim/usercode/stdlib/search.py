"""The search with `stdlib=True`: how it spends its budget, what a pass may claim, and what a failure is."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, cycle, islice

from backlog_sim.engine import search as engine
from backlog_sim.engine.anchored import simplify
from backlog_sim.engine.bounded import BoundedSearch
from backlog_sim.engine.executor import Execution
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.interrupts import heeding_interrupts
from backlog_sim.engine.replay import follow
from backlog_sim.engine.sample import PctSearch, RandomSearch, RoundRobinSearch
from backlog_sim.engine.search import Findings, Plan
from backlog_sim.engine.shards import split
from backlog_sim.engine.shrink import Counterexample, fails_alike
from backlog_sim.engine.tree import Prefix
from backlog_sim.usercode.report import Examination, unreached
from backlog_sim.usercode.settings import Settings
from backlog_sim.usercode.stdlib.execution import HURRIED
from backlog_sim.usercode.stdlib.program import StdlibProgram
from backlog_sim.usercode.watchdog import Stuck, watching

WORK_BUDGET = 2_500_000
"""Unless `max_executions` is given. It takes a few seconds at most."""
SHRINK_WORK = 1_500_000
MOST_SECONDS = 20.0
"""The budget does not see time spent in C or in the standard library, so this stands behind it."""
MOST_NOTES = 10
OPENING, HEAD_START = 30, 300
"""Counts of executions. Before the first and after the second, every other execution is a sample."""
FIRST_SAMPLES = 4
"""Up to this execution all but the first are samples: they find most shallow bugs."""
MANY_CHOICES = 10
"""With fewer in its first execution, a search may well be done soon, and opens with no samples."""
_OPENING_SAMPLERS: list[type[RandomSearch]] = [RoundRobinSearch, RandomSearch]
_SAMPLERS: dict[str, list[type[RandomSearch]]] = {
    "exhaustive": [PctSearch, RandomSearch],
    "pct": [PctSearch],
    "random": [RandomSearch],
}
_KEPT_STATE = (
    "Something other than the schedule decides it, such as state that is kept between executions. "
    "Make all state inside the test, or in function-scoped fixtures."
)


class StdlibSearch:
    def __init__(self, program: StdlibProgram, plan: Plan) -> None:
        self.sampled = 0
        self._program = program
        self._plan = plan
        self._bounded: BoundedSearch | None = None
        self._systematic: Iterator[Execution] = iter(())
        self._in_opening = False
        """Whether the latest execution was one of the opening samples."""
        self._out_of_time = False
        self._seconds = program.state.settings.max_seconds or (
            None if program.state.settings.max_executions else MOST_SECONDS
        )

    def run(self, progress: Callable[[int], object] | None) -> Findings:
        program, plan = self._program, self._plan
        with program.installed(), heeding_interrupts(), ExitStack() as stack:
            stack.callback(program.state.affinity.restore)
            program.state.verbose = True  # a failure of the first execution may never come again
            if plan.replay is not None:
                return engine.replay(program, plan.replay)
            found = engine.gather(self._executions(), progress, self._explain)
        bounded = self._bounded
        found.exhaustive = bounded is not None and bounded.done and found.counterexample is None
        if bounded is not None and bounded.diverged:
            program.state.limits[f"{bounded.diverged:,} schedules did not repeat. {_KEPT_STATE}"] = None
        return found

    def covered(self, found: Findings) -> str:
        """In words, for a search that passed."""
        bounded, limited = self._bounded, " that was offered" * bool(self._program.state.limits)
        if self._plan.replay is not None:
            return "one schedule, replayed"
        diverged = bounded is not None and bounded.diverged  # what lies beyond those is not known
        if found.exhaustive and not diverged:
            return f"every schedule{limited}"
        parts = [f"{self.sampled:,} sampled"] * bool(self.sampled)
        if bounded is not None:
            most = -1 if diverged else bounded.bound
            bound = f"up to {most} preemption{'s' * (most != 1)}" if most else "no preemption"
            count = f"the {found.executions - self.sampled:,} simplest schedules"
            parts.insert(0, f"every schedule{limited} with {bound} (among {count})" if most >= 0 else count)
        return ", and ".join(parts) + (f", until {self._seconds:g} s were up" if self._out_of_time else "")

    def _executions(self) -> Iterator[Execution]:
        program, plan, started = self._program, self._plan, time.monotonic()
        if plan.try_first is not None:
            execution = follow(program, plan.try_first, lenient=True)[0]
            if execution.failure is not None:
                yield execution
        prefixes: list[Prefix] = [()] if plan.shard is None else split(program, *plan.shard)
        seed = plan.seed if plan.shard is None else f"{plan.seed} {plan.shard}"
        opening = _by_turns(_OPENING_SAMPLERS, program, f"{seed} opening", prefixes)
        samples = _by_turns(_SAMPLERS[plan.strategy], program, seed, prefixes)
        bounded = self._bounded = (
            BoundedSearch(program, program.foresee, prefixes) if plan.strategy == "exhaustive" else None
        )
        systematic = self._systematic = iter(bounded or ())
        opens = False
        for count in range(plan.max_executions):
            if not prefixes or (bounded is not None and bounded.done):
                return
            if count:
                program.state.affinity.before_execution(count)
            late = count >= HEAD_START or program.state.work > WORK_BUDGET // 4
            source, self._in_opening = systematic, False
            if bounded is None or (plan.sample and late and count > 2 and count % 2):
                source = next(samples)
            elif opens and count < OPENING and (count < FIRST_SAMPLES or count % 2):
                source, self._in_opening = next(opening), True
            self.sampled += source is not systematic
            execution = next(source)
            if not count and plan.sample and plan.max_executions >= 2 * OPENING:
                opens = len(execution.choices) >= MANY_CHOICES
            program.state.verbose = False
            if execution.failure is not None and HURRIED in execution.marks:
                execution = self._unhurried(execution)
            yield execution
            if bounded is None and not execution.choices:  # there is no other schedule
                return
            if program.state.settings.max_executions is None and program.state.work > WORK_BUDGET:
                return
            if self._seconds is not None and time.monotonic() - started > self._seconds:
                self._out_of_time = True
                return

    def _unhurried(self, failing: Execution) -> Execution:
        """A loop that was hurried may have been at work, and a timeout then fired that never would."""
        state = self._program.state
        state.hurrying = False
        again = follow(self._program, dict(enumerate(failing.choices)), lenient=True)[0]
        state.hurrying = again.failure is not None
        return failing if state.hurrying else again

    def _simple_case(self, failing: Execution, budget: int) -> Execution:
        """What an opening sample finds, the systematic search is often about to find in its simplest form,
        and in fewer executions than shrinking takes. If that fails in another way, that is shown."""
        executions = islice(self._systematic, min(OPENING, budget) if self._in_opening else 0)
        return next((each for each in executions if each.failure and HURRIED not in each.marks), failing)

    def _explain(self, failing: Execution) -> Counterexample:
        program = self._program
        budget = max(SHRINK_WORK * program.executions // max(program.state.work, 1), 10)
        failing = self._simple_case(failing, budget)
        failure = failing.failure
        assert failure is not None
        as_found = Counterexample(failing, dict(enumerate(failing.choices)), 0, False)
        if failure.kind == "livelock" or (program.executions == 1 and not program.had_choices):
            return as_found
        floor = 0 if self._bounded is None or self._plan.shard else self._bounded.bound + 1
        simplest, passed = simplify(program, failing, budget, floor), program.first_passed
        # Unless shrinking has just seen the plain schedule pass again, and that was the first.
        doubted = simplest is None or not simplest[1].deviations or self._bounded is None or self._plan.shard
        if doubted and passed is not None and fails_alike(follow(program, passed, lenient=True)[0], failing):
            message = f"it cannot be run twice: a schedule that passed now fails, as {failure.message}"
            diverged = replace(failure, kind="diverged", message=message, details=(_KEPT_STATE,))
            return Counterexample(failing._replace(failure=diverged, log=[]), {}, 0, False)
        if simplest is None:
            once = replace(failure, details=(*failure.details, f"It did not fail so again. {_KEPT_STATE}"))
            return as_found._replace(execution=failing._replace(failure=once))
        follower, bounded = simplest[1], self._bounded
        if follower.preemptions and (bounded is None or bounded.bound < follower.preemptions - 1):
            bounded = (
                BoundedSearch(program, program.foresee) if bounded is None or self._plan.shard else bounded
            )
            bounded.by_preemptions, budget = True, min(budget, 100 + program.executions // 2)
            for tried, execution in enumerate(islice(bounded, budget)):
                other = simplify(program, execution, 20) if fails_alike(execution, failing) else None
                if other is not None and other[1].preemptions < follower.preemptions:
                    follower = other[1]
                hopeless = tried > 20 and bounded.pending(follower.preemptions - 1) > budget - tried
                if hopeless or bounded.bound >= follower.preemptions - 1:
                    break
        fewest = (
            bounded is not None and bounded.bound >= follower.preemptions - 1 and not program.state.limits
        )
        program.state.verbose = True
        shown = engine.replay(program, follower.deviations).counterexample
        if shown is None or not fails_alike(shown.execution, failing):
            return as_found
        return shown._replace(fewest=fewest and not self._plan.shard)


def _by_turns(
    kinds: list[type[RandomSearch]], program: StdlibProgram, seed: int | str, prefixes: list[Prefix]
) -> Iterator[Iterator[Execution]]:
    """Each sampler is made when it is first asked, as most searches never sample."""
    return cycle([chain.from_iterable(map(kind, [program], [seed], [prefixes])) for kind in kinds])


def examine_unmodified(
    function: Callable[..., object], settings: Settings, plan: Plan, progress: Callable[[int], object] | None
) -> Examination:
    started = time.perf_counter()
    with watching(settings.stuck_after) as watchdog:
        program = StdlibProgram(function, settings, watchdog)
        search = StdlibSearch(program, plan)
        try:
            found = search.run(progress)
        except Stuck as stuck:
            found = stuck.findings(program.executions)
    covered, failure = search.covered(found), None
    if found.counterexample is not None:
        failure = found.counterexample.execution.failure
    elif plan.replay is None and plan.strategy == "exhaustive" and not (found.exhaustive or plan.sample):
        failure = _out_of_budget(covered)
    elif plan.replay is None and plan.shard is None:
        failure = unreached(found.marks, settings.faults if found.exhaustive else ())
    return Examination(
        found.executions,
        found.exhaustive and not program.state.limits,
        time.perf_counter() - started,
        frozenset(found.outcomes),
        frozenset(found.marks),
        failure,
        found.counterexample,
        covered=covered,
        concurrent=program.had_choices,
        notes=(
            *list(program.state.notes)[:MOST_NOTES],
            *list(() if failure else program.state.limits)[:MOST_NOTES],
        ),
    )


def _out_of_budget(covered: str) -> Failure:
    advice = "Raise `max_executions`, or accept a sample by leaving out `sample=False`."
    return Failure("budget", f"the search is not done: it covered {covered}", details=(advice,))
