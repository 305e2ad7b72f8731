"""What the command line and the pytest plugin share: their options, and running one case under them."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from backlog_sim.engine.replay import Deviations
from backlog_sim.engine.search import Plan, Strategy
from backlog_sim.engine.tree import Prefix

if TYPE_CHECKING:
    from backlog_sim.conformance.adapter import Adapter
    from backlog_sim.run.runner import Result
    from backlog_sim.run.subject import Backend
    from backlog_sim.scenario.types import Scenario


@dataclass(frozen=True)
class Options:
    seed: int = 0
    backend: Literal["sim", "real"] = "sim"
    adapter: str | None = None
    defect: str | None = None
    strategy: Strategy | None = None
    """Instead of the file's, as is `max_executions`."""
    max_executions: int | None = None
    shard: tuple[int, int] | None = None
    replay: Deviations | None = None
    trace_dir: Path | None = None
    try_first: Deviations | None = None
    """A schedule that failed in an earlier run."""
    prefix: Prefix = ()
    """The choices with which every execution begins, for `fork`."""
    known_failures: Path | None = None
    adapter_timeout: float | None = None
    """In seconds."""
    preemptions: int | None = None

    def flags(self) -> set[str]:
        """The options that have a value, as the command line spells them."""
        given = {name.replace("_", "-") for name, value in vars(self).items() if value is not None}
        return {f"--{name}" for name in given} | {f"--backend {self.backend}"}

    def conflict(self) -> str | None:
        """Why these make no sense together, or on this system."""
        given = self.flags()
        if "--adapter" in given and sys.platform == "win32":
            return "--adapter does not work on Windows: it polls pipes and kills process groups. Use WSL"
        for one in ("--known-failures", "--adapter-timeout"):
            if one in given and "--adapter" not in given:
                return f"{one} needs --adapter"
        if self.preemptions is not None and self.strategy not in (None, "exhaustive"):
            return f"--preemptions cannot go with --strategy {self.strategy}: a sample covers no bound"
        for one, others, why in _CONFLICTS:
            for other in others:
                if {one, other} <= given:
                    return f"{one} cannot go with {other}: {why}"
        return None


_CONFLICTS = (
    ("--adapter", ("--defect", "--backend real"), "an adapter brings its own implementation"),
    ("--known-failures", ("--shard", "--replay"), "a failure need not show in a part of its search"),
    (
        "--replay",
        ("--strategy", "--max-executions", "--shard", "--preemptions"),
        "a replay is one execution, not a search",
    ),
    (
        "--backend real",
        ("--strategy", "--shard", "--preemptions"),
        "it draws its own small sample of the schedules",
    ),
)


class Session(AbstractContextManager["Session"]):
    """Holds whatever outlives one case, such as an adapter's process."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.adapter: Adapter | None = None
        if options.adapter is not None:
            from backlog_sim.conformance import adapter

            self.adapter = adapter.Adapter(options.adapter, options.adapter_timeout, options.known_failures)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.adapter is not None:
            self.adapter.close()

    def run(self, scenario: "Scenario", progress: Callable[[int], object] | None = None) -> "Result":
        from backlog_sim.run.runner import run_scenario  # it loads pydantic, which a Python test is spared

        backend = self.backend()
        plan = self._plan(scenario, backend)
        if self.adapter is not None:
            return self.adapter.run(scenario, plan, progress)
        if self.options.backend == "real":
            from backlog_sim.run.real import run_real

            # `--max-executions` counts the real executions, so the simulated search keeps the file's budget.
            plan = replace(plan, max_executions=scenario.search.max_executions)
            return run_real(scenario, backend, plan, progress, self.options.max_executions)
        return run_scenario(scenario, backend, plan, progress)

    def backend(self) -> "Backend":
        from backlog_sim.run.subject import Backend

        if self.options.defect is None:
            return Backend()
        from backlog_sim.defects import DEFECTS

        return DEFECTS[self.options.defect].backend()

    def _plan(self, scenario: "Scenario", backend: "Backend") -> Plan:
        from backlog_sim.run.runner import plan_for

        options = self.options
        plan = plan_for(scenario, backend, options.seed, options.max_executions)
        if options.preemptions is not None:
            sample = plan.sample and plan.strategy == "exhaustive"
            plan = replace(plan, strategy="exhaustive", sample=sample, preemptions=options.preemptions)
        strategy, budget = options.strategy or plan.strategy, plan.max_executions
        if options.shard is not None and strategy != "exhaustive":
            budget = -(-budget // options.shard[1])  # the shards draw one sample between them
        alike = {name: getattr(options, name) for name in ("shard", "replay", "try_first", "prefix")}
        return replace(plan, strategy=strategy, max_executions=budget, **alike)
