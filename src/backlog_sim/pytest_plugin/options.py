"""pytest's command line to `Options`, and back."""

from dataclasses import replace

import pytest

from backlog_sim.engine.replay import from_token
from backlog_sim.run.shards import MOST_SHARDS
from backlog_sim.session import Options


def options_of(config: pytest.Config, seed: int) -> Options:
    given, here = config.option, config.invocation_params.dir
    if given.backlog_max_executions is not None and given.backlog_max_executions < 1:
        raise pytest.UsageError("--backlog-max-executions must be 1 or more")
    if given.backlog_shards is not None and not 1 <= given.backlog_shards <= MOST_SHARDS:
        raise pytest.UsageError(f"--backlog-shards must be from 1 to {MOST_SHARDS}")
    if given.backlog_adapter_timeout is not None and not 0 < given.backlog_adapter_timeout < float("inf"):
        raise pytest.UsageError("--backlog-adapter-timeout must be a number of seconds above 0")
    try:
        options = Options(
            seed=seed,
            backend=given.backlog_backend or "sim",
            adapter=given.backlog_adapter,
            adapter_timeout=given.backlog_adapter_timeout,
            known_failures=None
            if given.backlog_known_failures is None
            else here / given.backlog_known_failures,
            defect=given.backlog_defect,
            strategy=given.backlog_strategy,
            max_executions=given.backlog_max_executions,
            replay=None if given.backlog_replay is None else from_token(given.backlog_replay),
            trace_dir=None if given.backlog_trace_dir is None else here / given.backlog_trace_dir,
        )
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
    sharded = (
        replace(options, shard=(1, 2))
        if (given.backlog_shards or 1) > 1 and options.replay is None
        else options
    )
    if (conflict := sharded.conflict()) is not None:
        raise pytest.UsageError(conflict.replace("--shard", "--shards").replace("--", "--backlog-"))
    if options.defect is not None:
        from backlog_sim.defects import DEFECTS

        if options.defect not in DEFECTS:
            raise pytest.UsageError(f"--backlog-defect must be one of: {', '.join(DEFECTS)}")
    return options


def flags_of(config: pytest.Config, seed: int, token: str | None, for_scenario: bool) -> list[str]:
    """Those that bring a failure about again: by its schedule, or else by the same search."""
    names = ["backend", "adapter", "adapter-timeout", "defect"] if for_scenario else []
    names += ["strategy", "max-executions", "shards", "replay"] if token is None else []
    flags = {name: config.getoption(f"--backlog-{name}") for name in names}
    flags |= {"seed": seed} if token is None else {"replay": token}
    return [f"--backlog-{name}={value}" for name, value in flags.items() if value is not None]
