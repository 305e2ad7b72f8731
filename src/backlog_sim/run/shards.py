"""The verdict on a search that ran in shards."""

from collections.abc import Sequence
from dataclasses import replace

from backlog_sim.run.runner import Result, unreached

MOST_SHARDS = 1024


def combine(shards: Sequence[Result], reaches_all: bool = True) -> Result:
    """From every shard's result, or from all up to one that failed.

    No shard alone can tell that an outcome is never reached or that a fault never fires.
    """
    telling = next(
        (shard for verdict in ("failed", "skipped") for shard in shards if shard.verdict == verdict), None
    )
    whole = replace(
        telling or shards[0],
        executions=sum([shard.executions for shard in shards]),
        exhaustive=all(shard.exhaustive for shard in shards),
        seconds=sum([shard.seconds for shard in shards]),
        outcomes={key: way for shard in reversed(shards) for key, way in shard.outcomes.items()},
        marks=frozenset().union(*[shard.marks for shard in shards]),
    )
    if telling is not None:
        return replace(whole, exhaustive=False)
    failure = unreached(whole.scenario, whole.marks) if whole.exhaustive and reaches_all else None
    return whole if failure is None else replace(whole, verdict="failed", failure=failure)
