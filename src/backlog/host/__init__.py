"""The seams on a real operating system.

The *host* is the process that uses the library. A command's *tree* is its first process, the *root*, and all
that descend from it.

**The watcher.** The first command starts one small Python process, which all of the host's tables share. Its
whole command line is `backlog-watcher`, so a command that kills every `python` by name misses it. It is not
the host's child, has its own session, holds none of the host's descriptors, and ends when the host does. Of
the environment it keeps only `PATH`, `TMPDIR` and the loader's variables. It holds two descriptors for each
command, under the hard limit, and near that limit refuses new commands with `E_STORAGE_FATAL`.

**The mark.** Each command gets a unique number as its soft `RLIMIT_LOCKS`. Linux ignores that limit, yet
every descendant inherits it through `setsid`, `env -i` and double forks. The watcher marks itself for the
moment of the spawn, so the mark is in place before the command can fork. The host is never marked.

**A kill** runs in the host, and waits for neither the watcher nor a death. One scan of `/proc` finds the
marked processes and their descendants, for all the trees of a halt. Each is pinned with a pidfd, checked to
be the one that was found, and signalled, parents first. The scan repeats until it finds nothing new, and the
watcher, a subreaper, kills whatever else of the tree surfaces. A grace sends SIGTERM only once, so that what
a handler starts in order to clean up can run.

Rarer cases:

- A command uses `backlog` itself: the outer kill takes the inner commands too, and the inner watcher removes
  its files and ends.
- The watcher is stopped: any call that needs it sends it SIGCONT.
- The watcher is killed: what commands left behind gets SIGPIPE if it writes. The next watcher kills the older
  trees too when the host dies.
- The host is pid 1, or a subreaper: the watcher becomes its child, and a thread reaps one that has died.
- `ulimit -f`: from 4 KiB up, commands run. It bounds their output, and a command with its environment and
  `input` if those pass 16 KiB.
- Linux before 5.3 has no pidfds, which leaves an instant between the check of a pid and its signal.
- Where `RLIMIT_LOCKS` cannot be set, a warning is logged, and a daemon that leaves its session lives until
  the host ends.
- macOS has no marks and no subreaper. A kill takes the session and the descendants that psutil finds, and the
  host's death takes the process group.
"""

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
