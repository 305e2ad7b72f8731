"""Real processes that play a scenario's programs by its virtual clock, and what is seen of them."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from backlog_sim.conformance.blackbox.recorder import Recorder
from backlog_sim.conformance.protocol.wire import encode
from backlog_sim.harness.stepped import Gone, Puppet, Puppets, eventually
from backlog_sim.scenario.types import Scenario
from backlog_sim.simos.programs import Op

DISK_LIMIT_S = 1.0
"""S5."""


@dataclass(eq=False)
class Player:
    name: str
    program: str
    command: int
    """The id of the call that started its tree."""
    ops: deque[Op]
    wakes_at: float
    parent: "Player | None" = None
    puppet: Puppet | None = None
    directory: str = ""
    """Where its stdout was found to be."""
    stdin_inode: object = None
    gone: bool = False
    on_term: object = None
    written: int = 0
    """By the whole tree, if this is its root."""
    root: "Player" = field(init=False)

    def __post_init__(self) -> None:
        self.root = self if self.parent is None else self.parent.root

    @property
    def living(self) -> bool:
        return self.puppet is not None and not self.gone


class Troupe:
    def __init__(self, scenario: Scenario, puppets: Puppets, recorder: Recorder, patience_s: float) -> None:
        self.scenario, self.puppets, self.recorder = scenario, puppets, recorder
        self.patience_s = patience_s
        self.players: dict[str, Player] = {}
        self.deaths: list[Player] = []
        """Commands that have died, and whose endings are not recorded yet."""
        self.faltered = False
        """Whether a process was refused one of its steps."""

    def cast(
        self, name: str, program: str, command: int, now_ms: float, parent: Player | None = None
    ) -> Player:
        ops = deque([*self.scenario.programs[program], Op("exit", 0)])
        self.players[name] = Player(name, program, command, ops, now_ms, parent)
        return self.players[name]

    def living(self) -> list[Player]:
        return [player for player in self.players.values() if player.living]

    def admit(self) -> Iterator[Player]:
        """Those that have started since it was last asked."""
        while (puppet := self.puppets.arrival(0)) is not None:
            player = self.players[puppet.name]
            player.puppet, player.gone = puppet, False
            with suppress(psutil.Error):
                files = psutil.Process(puppet.pid).open_files()
                player.directory = next((os.path.dirname(f.path) for f in files if f.fd == 1), "")
            with suppress(Gone, OSError):
                player.stdin_inode = puppet.stdin_inode()
            yield player

    def is_coming(self, player: Player) -> bool:
        """Whether a process exists that has not called yet, and may be this one."""
        address = self.puppets.argv(player.name)[-2]
        called = {other.puppet.pid for other in self.players.values() if other.puppet}
        processes = [p for p in psutil.process_iter(["cmdline"]) if p.pid not in called]
        return any(address in word for process in processes for word in process.info["cmdline"] or ())

    def roll_call(self) -> None:
        """A process that has been sent a kill never answers, so this waits for no signal to land."""
        for player in self.living():
            assert player.puppet is not None
            self.recorder.add("alive", command=player.command, descendant=player.parent and player.name)
            if not player.puppet.alive():
                self.recorder.withdraw()
                self._bury(player)

    def expect_term(self) -> None:
        for player in self.living():
            if player.parent is None and isinstance(player.on_term, int):
                self.recorder.add("exiting", command=player.command, exit_code=player.on_term)

    def act(self, now_ms: float) -> bool:
        """Lets one process take the steps that are due. False if none had any."""
        player = next((player for player in self.living() if player.wakes_at <= now_ms), None)
        if player is None:
            return False
        try:
            while player.living and player.wakes_at <= now_ms:
                self._step(player, player.ops.popleft(), now_ms)
        except Gone:
            self._bury(player)
        return True

    def _step(self, player: Player, op: Op, now_ms: float) -> None:
        puppet = player.puppet
        assert puppet is not None
        match op:
            case Op("out" | "err" as stream, bytes(data)):
                self._write(player, puppet, stream, data)
            case Op("reopen", str(stream)):
                self.recorder.add("truncate", command=player.command)
                try:
                    puppet.reopen(stream)
                except OSError:
                    self.faltered = True
            case Op("sleep", int(ms)):
                player.wakes_at = now_ms + ms
            case Op("hang", _):
                player.wakes_at = math.inf
            case Op("on_term", str() | int() as action):
                puppet.on_term(action)
                player.on_term = action
            case Op("child", str(program)):
                name = f"{player.name}>{program}"
                name += f"#{len(self.players)}" * (name in self.players)
                child = self.cast(name, program, player.command, now_ms, player)
                child.gone = True  # until it has called
                child.puppet, child.gone = puppet.child(name), False
                with suppress(Gone):
                    child.puppet.daemonize()  # a kill of the process group alone must not pass for H5
            case Op("exit", int(code)):
                if player.parent is None:
                    self.recorder.add("exiting", command=player.command, exit_code=code)
                puppet.exit(code)
                self._bury(player)

    def _write(self, player: Player, puppet: Puppet, stream: str, data: bytes) -> None:
        root = player.root
        root.written += len(data)
        over = root.written > self.scenario.disk_limit
        if over:
            self.recorder.add("exiting", command=root.command, signalled=True)
        line = self.recorder.add("write", command=root.command, stream=stream, data=encode(data), maybe=True)
        try:
            puppet.write(stream, data)
        except TimeoutError:
            raise
        except OSError:
            self.faltered = True
            return
        # What a descendant writes after its command has ended need not be in the result.
        line["maybe"] = player is not root and not (root.living and root.puppet and root.puppet.alive())
        if over and eventually(lambda: not puppet.alive(), DISK_LIMIT_S + self.patience_s):
            raise Gone

    def _bury(self, player: Player) -> None:
        assert player.puppet is not None
        if not player.puppet.wait_dead():
            raise TimeoutError(f"{player.name} did not die")
        player.gone = True
        self.deaths += [player] * (player.parent is None)
