"""A guest's life, from the start of its interpreter to its exit status."""

import io
import os
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import count
from types import ModuleType
from typing import Any

from backlog_sim.engine.tasks import Abort
from backlog_sim.simos.calls import Syscall
from backlog_sim.simos.functions import run_actor
from backlog_sim.simos.process import Process
from backlog_sim.simos.real import read_file
from backlog_sim.usercode.stdlib.files import RawFile
from backlog_sim.usercode.stdlib.python.command import Command
from backlog_sim.usercode.stdlib.python.guest import Guest, Guests, GuestThread
from backlog_sim.usercode.stdlib.python.source import compiled
from backlog_sim.usercode.stdlib.python.views import MAIN, Views
from backlog_sim.usercode.stdlib.signals import Signals
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState

START_MS = 10
"""What the interpreter takes to start."""
FLUSH_FAILED = 120
_OURS = os.path.dirname(str(sys.modules["backlog_sim"].__file__)) + os.sep
_open, _Thread = io.open, threading.Thread
_Environ: Any = type(os.environb)


def run_python(execution: ExecutionState[SimThread], command: Command, process: Process) -> Syscall[int]:
    if not os.path.isdir(process.cwd):
        return 1
    execution.part(Guests).of[process] = Guest(process)
    execution.places[MAIN] = False  # reports name the line that started it
    process.sealed = True
    yield from process.sleep(START_MS)
    return (yield from run_actor(lambda: _Interpreter(execution, command).live(), process))


class _Interpreter:
    def __init__(self, execution: ExecutionState[SimThread], command: Command) -> None:
        thread = execution.threads[execution.scheduler.actor]
        assert isinstance(thread, GuestThread)
        self._thread, self._process, self._command = thread, thread.process, command
        self._options: Mapping[str, str] = {} if set(command.flags) & set("EI") else thread.process.env
        script = command.script
        self._filename = "<stdin>" if command.code is None else "<string>"
        if script is not None:
            self._filename = os.path.join(thread.process.cwd, script)
        first = [] if set(command.flags) & set("IP") else [os.path.dirname(self._filename)]
        more = [each for each in self._options.get("PYTHONPATH", "").split(":") if each]
        self._views = Views(thread.process, [*first, *more, *sys.path[1:]])

    def live(self) -> None:
        if self._process.held:
            self._thread.point()
        self._start()
        importer = self._views.importer
        variables = vars(importer.loaded.setdefault("__main__", ModuleType(MAIN)))
        variables["__builtins__"] = importer.builtins
        status, interrupted = 0, False
        try:
            self._run(variables)
        except Abort:
            raise
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            if not isinstance(stop.code, int | None):
                _complain(f"{stop.code}\n")
        except BaseException as error:
            status, interrupted = 1, isinstance(error, KeyboardInterrupt)
            self._attempt(partial(sys.excepthook, type(error), error, error.__traceback__), "sys.excepthook")
        self._attempt(_join_threads, "threading._shutdown")
        while self._views.at_exit:
            self._attempt(self._views.at_exit.pop(), "atexit callback")
        for name in [name for name in variables if hasattr(type(variables[name]), "__del__")]:
            if type(variables[name]).__module__ is MAIN:  # its files are left to `_flush`
                del variables[name]
        status = status if self._flush() else FLUSH_FAILED
        if interrupted:
            self._views.die(signal.SIGINT)
        self._thread.point()
        self._process.exit_from_actor(status)

    # Starting

    def _start(self) -> None:
        thread, process = self._thread, self._process
        stdin, stdout, stderr = map(self._stream, range(3))
        data = dict(_encoded_environment(tuple(process.env.items())))
        main = _main_thread(thread.ident)
        variables: dict[Any, dict[str, object]] = {
            sys: {"argv": list(self._command.argv), "excepthook": _show, "unraisablehook": _show_unraisable}
            | {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            | {"__stdin__": stdin, "__stdout__": stdout, "__stderr__": stderr},
            os: {"environ": _Environ(data, _encoded, os.fsdecode, _encoded, os.fsdecode)}
            | {"environb": _Environ(data, bytes, bytes, bytes, bytes)}
            | {"putenv": lambda name, value: None, "unsetenv": lambda name: None},
            threading: {"_active": {thread.ident: main}, "_main_thread": main, "_dangling": weakref.WeakSet()}
            | {"_limbo": {}, "_counter": count(1).__next__, "excepthook": _show_in_thread},
            sys.modules["subprocess"]: {"_active": []},
            sys.modules["warnings"]: {"filters": [("ignore", None, Warning, None, 0)]},
        }
        guest = thread.guest
        guest.variables = {(m, name): value for m, own in variables.items() for name, value in own.items()}
        thread.guests.switch(guest)
        signals = guest.signals = Signals(thread.execution, thread)
        process.dispositions |= {signal.SIGPIPE: "ignore", signal.SIGXFSZ: "ignore"}
        if process.dispositions.get(signal.SIGINT) != "ignore":
            signals.handlers[signal.SIGINT] = signal.default_int_handler
            process.set_disposition(signal.SIGINT, "catch")

        def on_caught() -> None:
            signals.announce(process.caught[-1])
            if not thread.in_turn:
                signals.interrupt(thread.handle_signals)

        process.on_caught = on_caught

    def _stream(self, fd: int) -> Any:
        if fd not in self._process.fds:
            return None
        raw = bool(fd and ("u" in self._command.flags or self._options.get("PYTHONUNBUFFERED")))
        encoding, _, errors = self._options.get("PYTHONIOENCODING", "").partition(":")
        errors = "backslashreplace" if fd == 2 else errors or ("strict" if encoding else "surrogateescape")
        buffer: Any = _open(fd, "wb" if fd else "rb", 0 if raw else -1, closefd=False)
        stream: Any = io.TextIOWrapper(buffer, encoding or "utf-8", errors, "\n", fd == 2 and not raw, raw)
        stream.mode = "w" if fd else "r"
        getattr(buffer, "raw", buffer).name = ("<stdin>", "<stdout>", "<stderr>")[fd]
        return stream

    def _run(self, variables: dict[str, object]) -> None:
        command = self._command
        source: str | bytes
        if "V" in command.flags:
            source = f"print('Python {sys.version.split()[0]}')"
        elif command.code is not None:
            source = command.code
        elif command.module is not None:
            source = self._module_source(command.module, variables)
        elif command.script is None:
            source = sys.stdin.buffer.read()
        else:
            variables["__file__"] = self._filename
            try:
                with _open(self._filename, "rb", 0) as file:
                    source = file.read()
            except OSError as error:
                reason = f"[Errno {error.errno}] {error.strerror}"
                _complain(f"{self._process.argv[0]}: can't open file {self._filename!r}: {reason}\n")
                raise SystemExit(2) from None
        try:
            code = compiled(source, self._filename, min(command.flags.count("O"), 2))
        except SyntaxError as error:
            raise error.with_traceback(None) from None
        exec(code, variables)

    def _module_source(self, name: str, variables: dict[str, object]) -> bytes:
        try:
            self._filename, variables["__package__"] = self._views.importer.main_file(name)
        except ModuleNotFoundError as error:
            raise SystemExit(f"{self._process.argv[0]}: No module named {error.name}") from None
        variables["__file__"] = sys.argv[0] = self._filename
        return read_file(self._filename)

    # Ending

    def _attempt(self, call: Callable[[], object], what: str) -> None:
        try:
            call()
        except Abort:
            raise
        except BaseException as error:
            _complain(f"Exception ignored in {what}:\n{_format(error)}")

    def _flush(self) -> bool:
        """Returns whether stdout could be flushed. Files that were left open are flushed too."""
        flushed = True
        try:
            if sys.stdout is not None and not getattr(sys.stdout, "closed", False):
                sys.stdout.flush()
        except Exception as error:
            flushing = f"{'while' if sys.version_info >= (3, 14) else 'on'} flushing sys.stdout:"
            during = flushing if sys.version_info >= (3, 13) else f"in: {sys.stdout!r}"
            _complain(f"Exception ignored {during}\n{_format(error)}")
            flushed = False
        files: list[Any] = [sys.stderr, sys.__stdout__, *reversed(self._thread.execution.alive(io.IOBase))]
        for file in files:
            with suppress(Exception):
                raw = getattr(buffer := getattr(file, "buffer", file), "raw", buffer)
                # A reader is left alone: a daemon thread may be blocked in it.
                if isinstance(raw, RawFile) and raw.belongs_to(self._process) and raw.writable():
                    file.flush()
        return flushed


@lru_cache(4)
def _encoded_environment(entries: tuple[tuple[str, str], ...]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in entries}


def _encoded(value: object) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"str expected, not {type(value).__name__}")
    return os.fsencode(value)


def _main_thread(ident: int) -> threading.Thread:
    main: Any = _Thread(name="MainThread", daemon=False)
    main._ident = main._native_id = ident
    main._started._flag = True
    main.is_alive = lambda: True
    vars(threading)["_dangling"].discard(main)
    return main  # type: ignore[no-any-return]


def _join_threads() -> None:
    main: Any = threading.main_thread()
    main.is_alive = lambda: False
    while left := [each for each in threading.enumerate() if not each.daemon and each.is_alive()]:
        left[0].join()


def _format(error: BaseException) -> str:
    """Without the simulator's frames."""
    whole = traceback.TracebackException.from_exception(error)
    todo = [whole]
    for each in todo:
        each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith(_OURS)]
        todo += [other for other in (each.__cause__, each.__context__) if other is not None]
    return "".join(whole.format())


def _complain(text: str) -> None:
    with suppress(Exception):
        sys.stderr.write(text)
        sys.stderr.flush()


def _show(kind: object, error: BaseException, trace: object) -> None:
    _complain(_format(error))


def _show_in_thread(args: Any) -> None:
    if not isinstance(args.exc_value, SystemExit | Abort):
        _complain(f"Exception in thread {args.thread.name}:\n{_format(args.exc_value)}")


def _show_unraisable(args: Any) -> None:
    with suppress(Abort):
        if not isinstance(args.exc_value, Abort):
            _complain(f"Exception ignored in: {args.object!r}\n{_format(args.exc_value)}")
