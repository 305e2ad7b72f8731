"""The calls that the simulated system makes on real descriptors.

It runs on the thread of whichever process has just stopped, where the same numbers may name that process's
simulated descriptors. So whoever intercepts these functions puts the real ones here.
"""

import os

close, dup, fstat, ftruncate, lseek = os.close, os.dup, os.fstat, os.ftruncate, os.lseek
open, read, write = os.open, os.read, os.write
NAMES = ("close", "dup", "fstat", "ftruncate", "lseek", "open", "read", "write")


def read_file(path: str, most: int | None = None) -> bytes:
    """In place of the built-in `open`, which is intercepted too."""
    fd = open(path, os.O_RDONLY)
    try:
        return read(fd, fstat(fd).st_size if most is None else most)
    finally:
        close(fd)
