"""What a dead host leaves that is no child of this watcher: scratch files, and earlier watchers' trees."""

import os
import signal
from contextlib import suppress

from backlog.host import procfs


def sweep(root: bytes, token: bytes) -> None:
    """Removes this user's directories that carry the host's token."""
    with suppress(OSError), os.scandir(root) as entries:
        for entry in entries:
            with suppress(OSError):
                if token in entry.name and entry.stat(follow_symlinks=False).st_uid == os.geteuid():
                    import shutil  # only a host that left something pays for it

                    shutil.rmtree(entry.path, ignore_errors=True)


def kill_marked(marks: range) -> bool:
    """Kills every process that has one of the host's marks. Returns whether it found any."""
    found = False
    for entry in procfs.everyone():
        # A nested host's watcher is left to clean up after that host.
        if not entry.dead and not entry.is_watcher and (procfs.mark_of(entry.pid) or 0) in marks:
            with suppress(OSError):
                procfs.send_signal(entry, signal.SIGKILL)
                found = True
    return found
