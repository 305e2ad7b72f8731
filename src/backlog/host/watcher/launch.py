"""Starts one command. The watcher adopts the command's settings during the spawn, to pass them on."""

import errno
import os
import resource
from contextlib import suppress

from backlog.host import libc, wire
from backlog.host.procfs import RLIMIT_LOCKS

Scheduling = tuple[int, set[int] | None]
Launch = tuple[list[bytes], bytes | None, tuple[bytes, bytes | None], int, Scheduling]
"""The last arguments of `Launcher.launch`."""


class Launcher:
    def __init__(self) -> None:
        self._null = os.open(os.devnull, os.O_RDWR)
        self._scheduling = libc.scheduling()
        self._locks = resource.getrlimit(RLIMIT_LOCKS) if wire.LINUX else None
        self._files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # the watcher holds files for every tree; commands get the host's limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (self._files[1], self._files[1]))
        self.most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def launch(
        self,
        mark: int,
        stdio: dict[int, int],
        host_cwd: int | None,
        argv: list[bytes],
        cwd: bytes | None,
        environment: tuple[bytes, bytes | None],
        umask: int,
        scheduling: Scheduling,
    ) -> tuple[int, int]:
        """Returns the two fields of a `wire.REPLY`."""
        env, path = environment
        outcome, marked = wire.BAD_DIRECTORY, False
        try:
            if host_cwd is not None:
                os.fchdir(host_cwd)
            if cwd is not None:
                os.chdir(cwd)
            outcome = wire.BAD_COMMAND
            os.umask(umask)
            os.putenv(b"PATH", os.defpath if path is None else path)  # the search uses the caller's
            for number, fd in stdio.items():
                os.dup2(fd, number)
            marked = self._set_mark(mark)
            if scheduling == self._scheduling:
                resource.setrlimit(resource.RLIMIT_NOFILE, self._files)
                pid = libc.spawn_in_new_session(argv, env)
            else:
                pid = self._fork_and_exec(argv, env, *scheduling)
            return wire.STARTED if marked else wire.STARTED_UNMARKED, pid
        except OSError as error:
            return outcome, error.errno or errno.EIO
        except ValueError:
            return outcome, errno.EINVAL
        finally:
            if marked and self._locks:
                resource.setrlimit(RLIMIT_LOCKS, self._locks)
            resource.setrlimit(resource.RLIMIT_NOFILE, (self.most_files, self._files[1]))
            for number in stdio:
                os.dup2(self._null, number)
            os.umask(0o077)
            os.chdir("/")  # or it would keep a file system from being unmounted

    def _fork_and_exec(self, argv: list[bytes], env: bytes, niceness: int, cpus: set[int] | None) -> int:
        """Slower, but the watcher could not take back a niceness that it had adopted."""
        import subprocess

        def prepare() -> None:
            resource.setrlimit(resource.RLIMIT_NOFILE, self._files)
            with suppress(OSError):  # as when the CPUs have gone offline
                os.setpriority(os.PRIO_PROCESS, 0, niceness)
                if cpus is not None:
                    os.sched_setaffinity(0, cpus)

        pairs = dict([entry.split(b"=", 1) for entry in env.split(b"\0")[:-1]])
        child = subprocess.Popen(argv, env=pairs, start_new_session=True, preexec_fn=prepare)
        child.returncode = 0  # or `subprocess` would reap it
        return child.pid

    def _set_mark(self, mark: int) -> bool:
        if self._locks is None:
            return False
        try:
            resource.setrlimit(RLIMIT_LOCKS, (mark, self._locks[1]))
        except (OSError, ValueError):  # the hard limit has been lowered
            return False
        return True
