import sys

import pytest

from backlog_sim.scenario.errors import MAX_MISTAKES, ScenarioError
from backlog_sim.scenario.load import load_file, load_text
from tests.backlog_sim.scenario.helpers import refusal, with_program, with_steps, with_top


def cases(count):
    return "cases:\n" + "".join(f"  - {{n: {n}}}\n" for n in range(count))


def doubling(levels, entry):
    return "".join(entry.format(this=n + 1, last=n) for n in range(levels))


BOMBS = {
    "size": ("#" + "é" * (1 << 19), "limit of 1 MiB"),
    "flow depth": ("[" * 500_000, "limit of 32 levels"),
    "block depth": ("- " * 400_000, "limit of 32 levels"),
    "alias depth": ("a0: &a0 x\n" + doubling(40, "a{this}: &a{this} [*a{last}]\n"), "limit of 32 levels"),
    "aliases": ("a0: &a0 x\n" + doubling(30, "a{this}: &a{this} [*a{last}, *a{last}]\n"), "50,000 values"),
    "aliased text": (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 300}]", "50,000 values"),
    "times": (with_program("[{out: {text: x, times: 1000000000000}}]"), "limit of 64 MiB"),
    "expected times": (with_steps("{status: /, expect: {text: x, times: 99999999}}"), "limit of 64 MiB"),
    "times over cases": (
        with_program("[{sleep: $n}, {out: {text: x, times: 40000000}}]") + cases(2),
        "64 MiB",
    ),
    "cases": (with_steps("sleep: $n", top=cases(1001)), "limit of 1,000 cases"),
    "actors": ("actors:\n" + doubling(1001, "  a{this}: now\n"), "limit of 1,000 actors"),
    "tables": (with_top("backlogs:\n" + doubling(101, "  t{this}: {{}}\n")), "limit of 100 backlogs"),
    "unordered": (
        with_steps(f"{{standing: /, expect: {{unordered: [{'what: x, ' * 101}]}}}}"),
        "limit of 100",
    ),
    "one case": (f"a: [{'$n, ' * 300}]\ncases: [{{n: [{'1, ' * 300}]}}]", "this case expands"),
    "all cases": (with_steps("sleep: $n", *["now"] * 600, top=cases(900)), "values in all"),
    "number": (with_top(f"disk_limit: {'9' * 9000}"), "`disk_limit` must be"),
    "tree": (
        "actors: {a: [now]}\nprograms:\n  p0: []\n"
        + doubling(40, "  p{this}: [child: p{last}, child: p{last}]\n"),
        "limit of 32 processes",
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_input_past_a_limit_is_refused(name):
    text, cause = BOMBS[name]
    assert cause in str(refusal(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "actors:\n" + doubling(10_000, "  a{this}:\t[now]\n"),
            "x.yaml:1002:3: more than the limit of 1,000 actors",
        ),
        ("actors: {a: [" + "now, " * 50_000 + "]}", "limit of 50,000 values"),
        (with_steps(*["run: server"] * 5_001), "limit of 5,000 commands and delegated runs"),
        (with_steps(f"{{drive: d, waves: [[{'server, ' * 5_000}]]}}"), "limit of 5,000 commands"),
        (with_program(f"[{'out: x, ' * 3_000}{{out: {{text: x, times: 99999999}}}}]"), "limit of 64 MiB"),
    ],
    ids=["actors", "values", "commands", "calls in waves", "text"],
)
def test_a_large_file_is_refused_before_the_slow_parser_starts(text, cause, monkeypatch):
    monkeypatch.delattr("backlog_sim.scenario.document.TabScanner")
    assert cause in str(refusal(text))


def test_a_large_file_that_only_yaml_1_2_allows_is_read():
    assert (
        load_text('name: "\\ud83d\\ude42"\nactors: {a: [now]}\n' + "# comment\n" * 3000, "x.yaml")[0].name
        == "🙂"
    )


def test_a_large_file_is_not_refused_for_an_anchor_that_yaml_1_1_cuts_short():
    text = "actors: {a: [run: p]}\nprograms:\n  p:\n  - out:\n      text: &u:y x\n      times: 20000000\n"
    assert len(load_text(text + "# comment\n" * 3000, "x.yaml")[0].programs["p"][0].value) == 20_000_000


def test_depth_32_is_the_last_that_is_read():
    assert "limit" not in str(refusal("[" * 32 + "]" * 32))
    assert "limit" in str(refusal("[" * 33 + "]" * 33))


def test_an_endless_file_is_not_read_to_its_end():
    with pytest.raises(ScenarioError, match="limit of 1 MiB"):
        load_file("/dev/zero")


def test_a_flood_of_mistakes_is_cut_short_and_says_so():
    mistakes = refusal(with_steps(*["run: sever"] * 300)).mistakes
    assert len(mistakes) == MAX_MISTAKES + 1
    assert "the rest are not shown" in mistakes[-1].cause


def calls_to_load(text):
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    load_text(text, "x.yaml")  # fills the caches
    sys.setprofile(profile)
    try:
        load_text(text, "x.yaml")
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "file_of",
    [
        lambda size: with_steps(*(f"{{run: server, as: r{n}, owner: o{n}}}" for n in range(size))),
        lambda size: with_steps("sleep: $n", top=cases(size)),
    ],
    ids=["steps", "cases"],
)
def test_work_grows_no_faster_than_the_file(file_of):
    assert calls_to_load(file_of(200)) < 10.5 * calls_to_load(file_of(20))
