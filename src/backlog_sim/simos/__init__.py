"""A simulated operating system.

Scenarios use `processes` and `files`, which keep the footprints that the reduction needs. Unmodified code
uses `system`, which has descriptors, pids and a shell. Both kinds of process share `life` and `programs`.

In `system`, each effect that another party can observe is one step: a read, a write, a close of a pipe end, a
fork, a kill, a change of disposition, an exit. Pids count from 5,000,000 and the test's descriptors from
2,097,152, so neither names a real one. Orphans go to pid 1, which reaps at once. A real descriptor that is
not an ordinary file is written for real, and reads as empty.

Known differences from Linux, dash and bash:

- A forked shell resets its traps at once. A real one can lose a signal that arrives just after the fork.
- An error message is one write. A real one is several, and another process can write between them.
- An exit closes stdout and stderr in the same step.
- No profile is read, bash sets neither `SHLVL` nor `_`, the locale is C, and no core is dumped.
- Utilities do not quote odd file names in their messages.
- `ls -l` gives the year of every file, never the time of day. `ls` refuses `/proc` and `/dev`.
- bash's notice of a killed job quotes the command as it was written, and line numbers in messages can differ.
- A pipe that is passed with `pass_fds` keeps its high number, so a child that scans low descriptors misses
  it.
- Closing the test's own stdin, stdout or stderr is refused.
- A socket pair holds 208 KiB however small the writes are.
- Under `/proc`, processes use no CPU and no memory.
"""
