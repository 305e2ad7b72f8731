"""Runs the real `backlog` through every interleaving."""

# The pytest plugin loads this package in every run, so it imports nothing until a name is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog_sim.usercode.explore import explore
    from backlog_sim.usercode.report import Report
    from backlog_sim.usercode.world import World

__all__ = ["Report", "World", "explore"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from backlog_sim.usercode import explore as module

    return getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
