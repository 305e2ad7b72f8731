"""Starts one command. The watcher adopts the command's settings during the spawn, to pass them on."""

import errno
import os
import resource
from contextlib import suppress

from backlog.host import libc, wire
from backlog.host.procfs import RLIMIT_LOCKS


class Launcher:
    def __init__(self) -> None:
        self._null = os.open(os.devnull, os.O_WRONLY)
        self._locks = resource.getrlimit(RLIMIT_LOCKS) if wire.LINUX else None
        self._files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # the watcher holds files for every tree; commands get the host's limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (self._files[1], self._files[1]))
        self.most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def launch(
        self,
        mark: int,
        outputs: list[int],
        host_cwd: int | None,
        argv: list[bytes],
        cwd: bytes | None,
        env: dict[bytes, bytes],
        umask: int,
    ) -> tuple[int, int]:
        """Returns a `wire.REPLY`."""
        outcome, marked = wire.BAD_DIRECTORY, False
        try:
            if host_cwd is not None:
                os.fchdir(host_cwd)
            if cwd is not None:
                os.chdir(cwd)
            outcome = wire.BAD_COMMAND
            os.umask(umask)
            os.putenv(b"PATH", env.get(b"PATH", os.defpath))  # the search uses the caller's
            os.dup2(outputs[0], 1)
            os.dup2(outputs[1], 2)
            resource.setrlimit(resource.RLIMIT_NOFILE, self._files)
            marked = self._wear(mark)
            pid = libc.spawn_in_new_session(argv, env)
            return wire.STARTED if marked else wire.STARTED_UNMARKED, pid
        except OSError as error:
            return outcome, error.errno or errno.EIO
        except ValueError:
            return outcome, errno.EINVAL
        finally:
            if marked and self._locks:
                resource.setrlimit(RLIMIT_LOCKS, self._locks)
            resource.setrlimit(resource.RLIMIT_NOFILE, (self.most_files, self._files[1]))
            os.dup2(self._null, 1)
            os.dup2(self._null, 2)
            os.chdir("/")  # or it would keep a file system from being unmounted

    def _wear(self, mark: int) -> bool:
        if self._locks is None:
            return False
        try:
            resource.setrlimit(RLIMIT_LOCKS, (mark, self._locks[1]))
        except (OSError, ValueError):  # the hard limit has been lowered
            return False
        return True
