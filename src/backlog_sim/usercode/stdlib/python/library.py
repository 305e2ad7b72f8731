"""What of the standard library a guest may use: what acts only on its own objects, files and process."""

import importlib
import importlib.util
import sys
from types import BuiltinFunctionType, ModuleType

ON_PATHS = """access chmod link listdir lstat makedirs mkdir readlink remove rename replace rmdir scandir
    stat symlink truncate unlink utime walk"""
"""Of `os`."""
_ONLY = {
    "os": f"""{ON_PATHS} _exit abort chdir close closerange cpu_count dup dup2 environ environb
        fdatasync fdopen fsdecode fsencode fspath fstat fsync ftruncate get_blocking get_exec_path
        get_inheritable getcwd getcwdb getegid getenv getenvb geteuid getgid getgroups getpgid getpgrp getpid
        getppid getsid getuid isatty kill killpg lseek open path PathLike pidfd_open pipe pipe2 popen
        posix_spawn posix_spawnp pread pwrite read readv set_blocking set_inheritable setpgid setpgrp setsid
        strerror supports_bytes_environ sysconf system uname urandom wait wait3 wait4 waitid waitpid
        waitstatus_to_exitcode write writev WEXITSTATUS WIFEXITED WIFSIGNALED WIFSTOPPED WSTOPSIG WTERMSIG""",
    "sys": """__stderr__ __stdin__ __stdout__ __excepthook__ _getframe argv audit exc_info excepthook
        exception exit float_info getdefaultencoding getfilesystemencodeerrors getfilesystemencoding
        getrecursionlimit getsizeof implementation intern path stderr stdin stdout unraisablehook
        version_info""",
    "signal": """Handlers Signals alarm default_int_handler getitimer getsignal pause raise_signal
        set_wakeup_fd setitimer siginterrupt signal strsignal valid_signals""",
    "threading": """Barrier BoundedSemaphore Condition Event Lock RLock Semaphore Thread Timer active_count
        current_thread enumerate excepthook get_ident get_native_id local main_thread""",
    "atexit": "register unregister",
    "fcntl": "fcntl",
    "shutil": "copyfileobj which",
    "warnings": "warn",
    "_thread": "allocate_lock get_ident",
    "uuid": "UUID uuid3 uuid4 uuid5",
}
_WHOLE = """__future__ abc argparse array base64 binascii bisect collections collections.abc copy datetime
    enum errno fnmatch functools getopt hashlib heapq itertools json math operator optparse pathlib posixpath
    pprint queue random re select selectors shlex stat string struct subprocess textwrap
    traceback types typing unicodedata zlib"""
_ALL_BUT = {
    **dict.fromkeys(_WHOLE.split(), ""),
    "codecs": "register register_error unregister",
    "contextlib": "chdir",
    "io": "FileIO open_code",
    "time": "clock_settime clock_settime_ns tzset",
    "weakref": "finalize",
}
COPIED = ("logging", "tempfile")
"""They keep state, so each guest runs their source for itself."""
ALIASES = {"os.path": "posixpath"}
BUILTINS_REFUSED = ("breakpoint", "compile", "exec", "help")
_BEFORE_MOCKS = {
    (name, key): value
    for name in ("io", "os", "select", "subprocess", "threading", "time")
    for key, value in vars(importlib.import_module(name)).items()
    if isinstance(value, BuiltinFunctionType | type)
}
"""A mock in the test's process does not reach a real child."""


def has_module(name: str) -> bool:
    return name in _ONLY or name in _ALL_BUT or name in ALIASES


def is_installed(name: str) -> bool:
    top = name.partition(".")[0]
    return top in sys.modules or importlib.util.find_spec(top) is not None


def value_of(module: str, name: str) -> object:
    return _BEFORE_MOCKS.get((module, name)) or getattr(importlib.import_module(module), name)


def allows(module: str, name: str) -> bool:
    """A name that does not exist is allowed, and fails as it really would."""
    value = getattr(importlib.import_module(module), name, 0)
    if isinstance(value, int | float | str | bytes):
        return True
    if isinstance(value, ModuleType):
        return has_module(f"{module}.{name}") or has_module(value.__name__)
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    if module in _ONLY:
        return name in _ONLY[module].split()
    return not name.startswith("_") and name not in _ALL_BUT[module].split()
