"""The one shell command that brings a failure about again."""

import os
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from backlog_sim.engine.replay import to_token
from backlog_sim.scenario.bundled import short_name
from backlog_sim.session import Options

if TYPE_CHECKING:
    from backlog_sim.run.runner import Result


class ShapingOptions(NamedTuple):
    """The options of a pytest run without which a schedule would mean something else."""

    stdlib: bool = False
    max_lag_ms: int | None = None
    record: bool = False

    def flags(self) -> list[str]:
        lag = [f"--backlog-max-lag-ms={self.max_lag_ms}"] * (self.max_lag_ms is not None)
        return [*["--backlog-stdlib"] * self.stdlib, *lag, *["--backlog-record"] * self.record]


def replay_command(result: "Result", options: Options) -> str:
    """It follows the failing schedule if there is one, and otherwise repeats the search."""
    scenario, about_list = result.scenario, result.failure and result.failure.kind == "known"
    flags: dict[str, object] = {
        "case": scenario.case,
        "backend": None if options.backend == "sim" else options.backend,
        "adapter": options.adapter,
        "adapter-timeout": options.adapter_timeout,
        "known-failures": options.known_failures if about_list else None,
        "defect": options.defect,
    }
    if (token := replay_token(result)) is not None:
        flags["replay"] = token
    else:
        flags["seed"] = options.seed or None
        flags["strategy"] = options.strategy
        flags["max-executions"] = options.max_executions
        flags["preemptions"] = options.preemptions
        flags["shard"] = options.shard and "{}/{}".format(*options.shard)
        flags["replay"] = None if options.replay is None else to_token(options.replay)
    words = [word for flag, value in flags.items() if value is not None for word in (f"--{flag}", str(value))]
    if options.adapter is not None and (name := short_name(scenario.file)) != scenario.file:
        return shell_line(["backlog-sim", "conform", name, *words])
    return shell_line(["backlog-sim", "run", path_argument(scenario.file), *words])


def replay_token(result: "Result") -> str | None:
    """None where no schedule decides the failure: it is the whole search's, a black box ordered things, or
    two runs differed."""
    if result.counterexample is None or result.failure is None or result.failure.kind == "diverged":
        return None
    scheduled = any(event.kind == "turn" for event in result.counterexample.execution.log)
    return to_token(result.counterexample.deviations) if scheduled else None


def path_argument(path: object) -> str:
    """The path, in a form that cannot be taken for an option."""
    return "./" * str(path).startswith("-") + str(path)


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Inside plain quotes a control character would reach the terminal as it is.
    safe = [chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\x{b:02x}" for b in os.fsencode(word)]
    return f"$'{''.join(safe)}'"
