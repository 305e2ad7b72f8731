"""The process that starts a host's commands, and acts while the host does not.

It runs in an interpreter of its own with no site packages, and imports nothing else of `backlog` but
`wire`, `procfs` and `libc`. It has one thread, so it can take on a command's mark, directory and umask
for the moment of the spawn, which a host with other threads cannot.
"""
