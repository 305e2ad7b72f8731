"""The seams on a real operating system."""

import logging
import sys

from backlog.errors import BacklogError

if not sys.platform.startswith(("linux", "darwin")):
    raise BacklogError(
        "E_TOOL_UNAVAILABLE",
        "run real commands",
        f"this system is {sys.platform}",
        "Use Linux or macOS, or give the Backlog seams of your own.",
    )
if sys.platform == "darwin":
    logging.getLogger("backlog").warning(
        "real commands on macOS are untested, and a daemon escapes a kill there"
    )

from backlog.host.lock import ThreadLock
from backlog.host.poller import ExitPoller
from backlog.host.scratch import FileReader, TempScratch
from backlog.host.spawner import FileSpawner, PipeSpawner

__all__ = ["ExitPoller", "FileReader", "FileSpawner", "PipeSpawner", "TempScratch", "ThreadLock"]
