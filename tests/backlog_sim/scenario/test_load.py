from dataclasses import replace

import pytest

from backlog import PollBudget
from backlog_sim.harness.script import Fault, ScheduleTurn
from backlog_sim.scenario.document import parse
from backlog_sim.scenario.errors import Mistakes, ScenarioError
from backlog_sim.scenario.load import find_files, load_file, load_text
from backlog_sim.scenario.types import SearchOptions, TableHost
from backlog_sim.simos.programs import Op
from tests.backlog_sim.scenario.helpers import load, with_program, with_steps, with_top


def test_what_a_file_leaves_out_gets_its_default():
    scenario = load(with_steps())
    (step,) = scenario.actors["alice"]
    assert (scenario.name, scenario.profile, scenario.case, scenario.sink) == ("x", "strict", None, False)
    assert (scenario.window, scenario.search) == (PollBudget(500, 20), SearchOptions(100_000, False, "all"))
    assert (step.owner, step.scope, step.what, step.backlog) == ("alice", "main", "server", "main")
    assert (step.place, step.owner_given, step.expect) == ((4, 7), False, None)


def test_program_steps_become_ops():
    text = """
    programs:
      p: [{out: é}, {err: {text: ab, times: 2}}, {out: {hex: "ff00", times: 2}}, {sleep: 5}, {child: q},
          {on_term: ignore}, {on_term: 3}, {reopen: err}, {exit: 2}]
      q: [hang]
    actors: {p: [{run: p}, {alive: q}]}
    """
    assert load(text).programs == {
        "p": (
            *(Op("out", b"\xc3\xa9"), Op("err", b"abab"), Op("out", b"\xff\0\xff\0"), Op("sleep", 5)),
            *(
                Op("child", "q"),
                Op("on_term", "ignore"),
                Op("on_term", 3),
                Op("reopen", "err"),
                Op("exit", 2),
            ),
        ),
        "q": (Op("hang"),),
    }


@pytest.mark.parametrize(
    ("step", "fields"),
    [
        ("halt: /", {"verb": "halt", "arg": None}),
        ("{halt: a//b, grace: {polls: 2}}", {"arg": "a//b", "budget": PollBudget(2, 20)}),
        ("{wait: bg-7, window: {interval_ms: 5}}", {"arg": "bg-7", "budget": PollBudget(500, 5)}),
        ("{exec: server, owner: bob, what: '', scope: ''}", {"owner": "bob", "what": "", "scope": ""}),
        ("until: {ended: server}", {"verb": "until_ended", "arg": "server"}),
        ("close", {"verb": "close", "arg": None}),
        ("now:\n      as: time", {"verb": "now", "name": "time"}),
        ("enrol: helper", {"what": "helper"}),
    ],
)
def test_a_step_keeps_its_argument_and_options(step, fields):
    loaded = load(with_steps(step)).actors["alice"][1]
    assert {key: getattr(loaded, key) for key in fields} == fields


def test_expected_text_is_written_out_at_any_depth():
    expect = "{stdout: {hex: ff}, lost: null, background: [{stderr: {text: x, times: 3}}]}"
    step = load(with_steps(f"{{exec: server, expect: {expect}}}")).actors["alice"][1]
    assert step.expect.value == {"stdout": "\ufffd", "lost": None, "background": [{"stderr": "xxx"}]}


def test_a_call_with_no_result_may_still_be_expected_to_fail():
    top = "outcomes: [{left: null}, {left: {error: E_STORAGE_FATAL}}]"
    outcomes = load(with_steps("{leave: bg-1, as: left}", top=top)).outcomes
    assert [each.value["left"] for each in outcomes] == [None, {"error": "E_STORAGE_FATAL"}]


def test_an_owner_may_be_brought_in_by_a_later_step():
    scenario = load(with_steps("harvest: bob", top="finally: [{run: server, owner: bob}]"))
    assert scenario.final[0].owner == scenario.actors["alice"][1].arg == "bob"


def test_faults_and_schedules_are_read():
    scenario = load(
        with_top(
            "faults: [{at: read, program: server, stream: err, actor: alice, nth: 2}, {at: lock, stall: 9},"
            " {at: wait, interrupt: true}]\n"
            "schedule: [{actor: alice, until: wait, nth: 2}, {actor: finally, steps: 3},"
            " {process: server#2}, {kill: server>server#2}]"
        )
    )
    assert [fault for fault, _ in scenario.faults] == [
        Fault("read", "server", "err", "alice", 2),
        Fault("lock", stall_ms=9),
        Fault("wait", interrupt=True),
    ]
    assert [turn for turn, _ in scenario.schedule] == [
        ScheduleTurn("actor", "alice", "wait", 2),
        ScheduleTurn("actor", "finally", steps=3),
        ScheduleTurn("process", "server#2"),
        ScheduleTurn("kill", "server>server#2"),
    ]


def test_tables_of_one_host_share_its_pid():
    scenario = load("backlogs: {a: {host: h}, b: {host: h, pid: 7}, c: {}}\nactors: {alice: [now]}")
    assert scenario.backlogs["a"] == scenario.backlogs["b"] == TableHost("h", 7)
    assert scenario.backlogs["c"].pid != 7


def test_a_sampling_strategy_implies_sample():
    assert load(with_top("search: {strategy: pct}")).search == SearchOptions(sample=True, strategy="pct")


def test_each_case_is_a_scenario_whose_patterns_point_at_the_case():
    text = with_steps("{halt: $$lab, expect: $n}", top="cases:\n  - {n: 1}\n  - {n: 2}")
    second = load_text(text, "x.yaml")[1]
    step = second.actors["alice"][1]
    assert (second.case, second.parameters, step.arg, step.expect) == (2, {"n": 2}, "$lab", (2, (8, 9)))


def test_scalars_are_read_as_their_key_needs():
    scenario = load(
        "rules: [h1]\nprofile: Core\nsink: yes\nwindow: {polls: '3'}\n"
        "programs: {true: [{out: 1.10}, {out: 2024-01-01}, {out: costs $x}]}\n"
        "actors: {no: [{run: true}]}\n---\n"
    )
    assert (scenario.rules, scenario.profile, scenario.sink, scenario.window.polls) == (
        ("H1",),
        "core",
        True,
        3,
    )
    assert [op.value for op in scenario.programs["true"]] == [b"1.10", b"2024-01-01", b"costs $x"]
    assert scenario.actors["no"][0].arg == "true"


def test_aliases_and_block_text_are_read():
    ops = load(with_program("\n    - out: &t >\n        a\n        b\n    - err: *t")).programs["p"]
    assert ops == (Op("out", b"a b\n"), Op("err", b"a b\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings_change_nothing(tmp_path, encoding, newline):
    text = with_program("\n    - out: |\n        é\n        b\n\n    # why\n    - hang")
    path = tmp_path / "x.yaml"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert replace(load_file(path)[0], file="x.yaml", source=text) == load(text)


def test_another_encoding_is_refused_at_its_first_byte(tmp_path):
    (tmp_path / "x.yaml").write_bytes("\nname: café\n".encode("cp1252"))
    with pytest.raises(ScenarioError, match=r"x\.yaml:2:10: .* save the file as UTF-8"):
        load_file(tmp_path / "x.yaml")


def test_a_node_spans_its_own_text():
    text = "a: {b: 'c'}  # note\nd:\n  - 1\n  - [2]\n\n# end\n"
    root = parse(Mistakes("x.yaml", text))
    assert [text[slice(*node.span)] for node in root.value.values()] == ["{b: 'c'}", "- 1\n  - [2]"]


def test_files_are_found_at_any_depth_sorted_and_once(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/loop").symlink_to(tmp_path)
    for name in ("z.yml", "a/b/x.yaml", "a/Y.YAML", "a/notes.txt", "given.txt"):
        (tmp_path / name).touch()
    found = find_files([tmp_path / "z.yml", tmp_path, tmp_path / "given.txt"])
    assert found == [tmp_path / name for name in ("a/Y.YAML", "a/b/x.yaml", "given.txt", "z.yml")]


@pytest.mark.parametrize("call", [load_file, lambda path: find_files([path])])
def test_a_missing_path_is_bad_input(tmp_path, call):
    with pytest.raises(ScenarioError, match=r"gone:1:1: cannot read .*No such file"):
        call(tmp_path / "gone")
