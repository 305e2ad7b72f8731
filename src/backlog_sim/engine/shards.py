"""Splits one search into parts that together cover what it covers."""

from collections import deque

from backlog_sim.engine.executor import Executor
from backlog_sim.engine.replay import follow
from backlog_sim.engine.tree import Prefix

MOST_SHARDS = 1024
PREFIXES_PER_SHARD = 8


def split(executor: Executor, index: int, count: int, prefix: Prefix = ()) -> list[Prefix]:
    """Shard `index` of `count`, from 1. Every schedule begins with exactly one prefix of exactly one shard.

    Each shard works the prefixes out alone and gets the same ones, since they go by the names of tasks.
    """
    growing = deque([prefix])
    whole: list[Prefix] = []
    while growing and len(growing) + len(whole) < count * PREFIXES_PER_SHARD:
        prefix = growing.popleft()
        options = follow(executor, dict(enumerate(prefix)), lenient=True)[1].options
        if len(options) > len(prefix):
            growing.extend([(*prefix, name) for name in options[len(prefix)]])
        else:
            whole.append(prefix)
    return [*whole, *growing][index - 1 :: count]
