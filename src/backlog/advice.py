"""What to do about each way in which the system refuses: the `recovery` of an error (A4)."""

import errno

SHORTAGES: dict[int | None, str] = {
    errno.EMFILE: "Close some files, or raise the limit on open files (ulimit -n).",
    errno.ENFILE: "The whole system is out of open files: wait until some have been closed.",
    errno.ENOMEM: "Free some memory, or raise the limit on it.",
    errno.EAGAIN: "Let some processes end, or raise the limit on processes (ulimit -u).",
}
"""Refusals that pass, and say nothing about the file or the program that was asked for."""

_ANYWHERE = SHORTAGES | {errno.EFBIG: "Raise the limit on the size of a file (ulimit -f)."}
_ELSEWHERE = "set TMPDIR to another directory, or give the Backlog scratch=TempScratch(directory)"
_SCRATCH = {
    errno.ENOSPC: f"The disk is full. Make room on it, {_ELSEWHERE}.",
    errno.EDQUOT: f"This user's disk quota is used up. Make room, {_ELSEWHERE}.",
    errno.EROFS: f"The file system is read-only. Mount it for writing, {_ELSEWHERE}.",
}
_PROGRAM = {
    errno.ENOENT: "Check that the program is installed and on the PATH, as is any that its #! names.",
    errno.EACCES: "Check that the program is a file which this user may execute.",
    errno.ENOEXEC: "It is no program for this machine. Give a script a #! line, or run it with a shell.",
    errno.ETXTBSY: "The program's file is open for writing. Try again when it has been closed.",
    errno.E2BIG: "Shorten the command or its environment. Pass long text as input, or in a file.",
}


def advise(error: OSError, otherwise: str) -> str:
    return _ANYWHERE.get(error.errno, otherwise)


def on_scratch(error: OSError) -> str:
    return advise(
        error, _SCRATCH.get(error.errno or 0, f"Check that this user can write there, {_ELSEWHERE}.")
    )


def on_program(error: OSError) -> str:
    return advise(error, _PROGRAM.get(error.errno or 0, "Check the program's path, and that it may be run."))


def on_directory(error: OSError) -> str:
    return advise(error, "Check that the working directory exists, and that this user may enter it.")
