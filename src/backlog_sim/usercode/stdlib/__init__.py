"""The real standard library under simulation, for `stdlib=True`.

Only its lowest primitives are replaced: locks, starting a thread, the clock, descriptors, polling, spawning,
waiting and signalling. `threading`, `queue`, `subprocess`, `asyncio` and the rest run on top as they are, as
the JVM's library does in Fray (Li, Kang, Vikram, Laybourn, Dharanikota, Tiwari and Padhye, 2025).

Each module has a table of `HANDLERS`. A handler is called in place of the real function, on an actor's
thread only, with that thread's `SimThread`, the real function, and the arguments of the call.
"""
