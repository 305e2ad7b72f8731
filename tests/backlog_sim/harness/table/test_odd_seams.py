"""The table under simulation, where a seam or a caller does what a scenario file cannot ask for."""

from functools import partial
from unittest.mock import patch

from backlog import Backlog, Command
from backlog.table import Table
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.run.dispatch import budget_of
from backlog_sim.run.subject import Backend, LocalTable
from tests.backlog_sim.playing import backend_of, passes


class Wary(FakeSeams):
    """Ends the test if it is asked what no table should ask: the table would swallow a mere error."""

    def spawn(self, command, directory, disk_limit):
        assert command == Command([self.machine.program_of[self.machine.call.job]])
        return super().spawn(command, directory, disk_limit)

    def remove(self, directory):
        if directory not in self.machine.job_of:
            raise SystemExit(f"asked to remove {directory!r}, which was never made")
        super().remove(directory)


def interrupting(seam, nth=1):
    """Seams on which Ctrl-C strikes at the start of that call."""

    def strike(self, *args, **options):
        self.struck = getattr(self, "struck", 0) + 1
        if self.struck == nth:
            self.scheduler.point()
            self.machine.report("interrupt", data="in a seam call")
            raise Interrupted
        return getattr(Wary, seam)(self, *args, **options)

    return Backend(seams=type("Interrupting", (Wary,), {seam: strike}), reduce=False)


def test_the_table_spawns_what_it_was_given_and_removes_only_what_it_made():
    text = """
        window: {polls: 1}
        result_limit: 128
        programs: {daemon: [hang], starter: [{child: daemon}], big: [{out: {text: x, times: 200}}], other: []}
        actors: {alice: [{run: starter}, {run: big}, {run: other, expect: {error: E_STORAGE_FATAL}}]}
        faults: [{at: scratch, program: other}]
    """
    passes(text, backend=Backend(seams=Wary))


def test_output_that_cannot_be_kept_whole_is_reported_as_lost():
    class Full(FakeSeams):
        def keep(self, directory, stream):
            raise OSError("no space")

    text = """
        result_limit: 128
        programs: {big: [{out: {text: x, times: 200}}]}
        actors: {alice: [{run: big, expect: {exit_code: 0, lost: unreadable, stdout_path: null}}]}
    """
    passes(text, backend=Backend(seams=Full))


def test_a_spawner_that_raises_in_a_kill_has_refused_it():
    class Raising(FakeSeams):
        def kill(self, processes, *, gently=False):
            if super().kill(processes, gently=gently):
                raise RuntimeError("a bug in the spawner")
            return {}

    text = """
        window: {polls: 0}
        programs: {server: [hang]}
        actors: {alice: [{run: server}, {halt: /, expect: 0}, {release: alice, expect: 1}]}
        faults: [{at: kill, actor: alice}]
    """
    passes(text, backend=Backend(seams=Raising))


def test_ctrl_c_in_a_harvest_leaves_the_preview_able_to_go_on():
    text = """
        window: {polls: 0}
        sink: true
        programs: {server: [{out: up}, hang]}
        actors:
          alice:
            - run: server
            - settle
            - {harvest: alice, expect: {error: interrupted}}
            - {harvest: alice, expect: []}
            - {streamed: server, expect: {out: up}}
    """
    passes(text, backend=interrupting("look"))


def test_ctrl_c_in_a_harvest_is_not_hidden_by_a_poisoned_table():
    text = """
        window: {polls: 0}
        programs: {server: [hang]}
        actors:
          alice: [{run: server}, {run: server}, {harvest: alice, expect: {error: interrupted}}]
          other: [{sleep: 5}, poison]
        faults: [{at: poll, nth: 1, stall: 10}]
    """
    passes(text, backend=interrupting("look", 2))


def test_ctrl_c_in_reading_one_result_leaves_them_all_for_the_next_harvest():
    text = """
        window: {polls: 0}
        programs: {build: [{out: built}], daemon: [hang], starter: [{child: daemon}]}
        actors:
          alice:
            - run: build
            - run: starter
            - settle
            - {harvest: alice, expect: {error: interrupted}}
            - {harvest: alice, expect: [{stdout: built}, {exit_code: 0}]}
            - {scratch: , expect: 0}
            - halt: /
            - settle
            - {alive: daemon, expect: 0}
        faults: [{at: read, nth: 1, interrupt: true}]
    """
    passes(text)


def test_ctrl_c_between_a_spawn_and_its_entry_still_takes_the_command_down():
    class Struck(LocalTable):
        def __init__(self, seams, spec):
            super().__init__(seams, spec)
            guard = self.table._calls.guard
            apply = guard.apply

            def strike(transition, *args, **options):
                if transition.__name__ == "attach":
                    seams.machine.report("interrupt", data="in a step")
                    raise Interrupted
                return apply(transition, *args, **options)

            guard.apply = strike

    text = """
        programs: {server: [hang]}
        actors: {alice: [{run: server, expect: {error: interrupted}}]}
        finally: [{alive: server, expect: 0}, {scratch: , expect: 0}]
    """
    passes(text, backend=Backend(Struck))


def test_ctrl_c_in_reading_a_verdict_leaves_what_the_command_left_behind_alone():
    text = """
        programs: {daemon: [hang], starter: [{child: daemon}], build: []}
        actors: {alice: [{run: $program, expect: {error: interrupted}}]}
        finally: [{alive: daemon, expect: $left}, {standing: /, expect: [{handle: bg-1}]}]
        faults: [{at: read, nth: 1, interrupt: true}]
    """
    for program, left in (("starter", "1"), ("build", "0")):
        case = f"{text}    cases: [{{program: {program}, left: {left}}}]"
        passes(case)


class Finalizing(LocalTable):
    """Makes each halt, release and close as a finalizer would, while its own thread holds the table."""

    def perform(self, request, program):
        table = self.table
        call = {
            "halt": partial(table.halt, request.scope, grace=budget_of(request)),
            "drop": partial(table.release, request.owner),
            "close": table.close,
        }.get(request.verb)
        if call is None:
            return super().perform(request, program)
        members = len(table._calls.table.members)
        assert table._calls.guard.apply(call) == (None if request.verb == "close" else 0)
        return members if request.verb == "halt" else None


def test_a_halt_release_or_close_from_a_finalizer_runs_at_the_unlock():
    for step in ("{halt: /, grace: {polls: 1}}", "{drop: alice}", "close"):
        text = f"""
            window: {{polls: 0}}
            programs: {{server: [hang]}}
            actors: {{alice: [{{run: server}}, {step}, settle, {{alive: server, expect: 0}}]}}
        """
        passes(text, backend=Backend(Finalizing))


RELEASED = """
    window: {polls: 0}
    programs: {server: [hang], build: []}
    actors: {alice: [{run: build}, {run: server}, settle, {harvest: alice}, {release: alice, expect: 1}]}
    finally: [{harvest: alice, expect: []}, {release: alice, expect: 0}]
"""


def test_an_index_that_ctrl_c_left_too_wide_changes_no_answer():
    with patch.object(Table, "_unindex"):
        passes(RELEASED)


def test_the_table_remembers_no_owner_whose_commands_are_gone():
    tables = []
    passes(RELEASED, backend=backend_of(lambda *a, **k: tables.append(Backlog(*a, **k)) or tables[-1]))
    assert tables[0]._calls.table.claimed == {}


def test_a_release_that_crashes_in_the_table_returns_nothing_reached():
    with patch.object(Table, "release", side_effect=RuntimeError):
        passes("actors: {alice: [{release: alice, expect: 0}]}")
