"""What the command line and the pytest plugin share: their options, and running one case under them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from backlog_sim.play.runner import Result, plan_for, run_scenario
from backlog_sim.play.subject import Backend
from backlog_sim.scenario.types import Scenario
from backlog_sim.search.replay import Detours
from backlog_sim.search.run import Strategy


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
    replay: Detours | None = None
    trace_dir: Path | None = None


class Session:
    """Holds whatever outlives one case, such as an adapter's process."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        pass

    def run(self, scenario: Scenario, progress: Callable[[int], object] | None = None) -> Result:
        options, backend = self.options, Backend()
        plan = replace(plan_for(scenario, backend, options.seed), shard=options.shard, replay=options.replay)
        plan = replace(
            plan,
            strategy=options.strategy or plan.strategy,
            max_executions=options.max_executions or plan.max_executions,
        )
        return run_scenario(scenario, backend, plan, progress)
