"""The `trap` built-in, and the running of traps between commands."""

from signal import SIGCHLD

from backlog_sim.simos.calls import TURN, Syscall
from backlog_sim.simos.shell.parser import parse
from backlog_sim.simos.shell.state import EXIT, Exit, Shell
from backlog_sim.simos.shell.syntax import refusal
from backlog_sim.simos.signals import LAST_SIGNAL, NUMBERS, UNCATCHABLE
from backlog_sim.simos.streams import put


def signal_number(text: str, prefixed: bool) -> int | None:
    """With `prefixed`, a name may start with SIG, which dash does not allow."""
    if text.isdigit():
        return int(text) if int(text) <= LAST_SIGNAL else None
    name = text.upper()
    return EXIT if name == "EXIT" else NUMBERS.get(name.removeprefix("SIG") if prefixed else name)


def trap(shell: Shell, argv: list[str]) -> Syscall[int]:
    words = argv[2:] if argv[1:2] == ["--"] else argv[1:]
    if not words or (words[0].startswith("-") and words[0] != "-"):
        raise refusal("`trap` that lists traps or signals")
    action, names = (None, words) if len(words) == 1 or words[0].isdigit() else (words[0], words[1:])
    if any(signal_number(name, shell.bash) != EXIT for name in names) or shell.bash:
        yield TURN
    status = 0
    for name in names:
        number = signal_number(name, shell.bash)
        if number == SIGCHLD or (shell.bash and name.upper() in ("ERR", "DEBUG", "RETURN")):
            raise refusal(f"a trap on {name}")
        if number is None and not shell.bash:
            yield from put(shell.process, 2, f"trap: {name}: bad trap\n")
            return 1
        if number is None:
            yield from shell.complain(f"trap: {name}: invalid signal specification")
            status = 1
        elif number not in UNCATCHABLE:
            shell.set_trap(number, None if action == "-" else action)
            shell.process.note(
                f"{'resets' if action in (None, '-') else 'traps' if action else 'ignores'} {name}"
            )
    return status


def run_traps(shell: Shell) -> Syscall[None]:
    process = shell.process
    while process.caught:
        if (fatal := shell.fatal_signal()) is not None:
            process.caught.clear()
            if shell.bash:
                yield from run_exit_trap(shell, shell.status)
            process.dispositions.pop(fatal, None)
            yield TURN
            process.receive(fatal)
            yield from process.hang()
        number = min(process.caught)
        process.caught.remove(number)
        if number in shell.traps:
            yield from _run_action(shell, shell.traps[number], restores=not shell.bash)


def run_exit_trap(shell: Shell, status: int) -> Syscall[int]:
    """Returns the status to exit with."""
    action = shell.traps.pop(EXIT, None)
    if action is not None:
        shell.status, shell.conditions = status, 0
        try:
            yield from _run_action(shell, action, restores=True)
        except Exit as exit:
            return exit.status
    return status


def _run_action(shell: Shell, action: str, restores: bool) -> Syscall[None]:
    """With `restores`, a bare `exit` in the action uses the status from before it."""
    status, outer = shell.status, shell.status_before_trap
    shell.status_before_trap = status if restores else None
    yield from shell.run(shell, parse(action, shell.bash))
    shell.status, shell.status_before_trap = status, outer
