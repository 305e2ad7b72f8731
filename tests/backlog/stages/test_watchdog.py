from hypothesis import given
from hypothesis import strategies as st

from backlog.stages.watchdog import Watchdog
from tests.backlog.stages.support import seeded


def steps(turns, repeats=2):
    watchdog = Watchdog(repeats)
    return [watchdog.judge(turn) for turn in turns]


def once(command, result="same"):
    return [("exec", {"shell": command}, result)]


def test_two_calls_that_take_turns_are_a_repetition():
    assert steps([once("a"), once("b")] * 4)[:7] == [None, None, "steered", None, "stalled", None, "frozen"]


def test_a_new_result_or_a_new_call_starts_the_count_again():
    assert set(steps([once("a", n) for n in range(9)])) == {None}
    assert set(steps([once(f"edit {n}") + once("test") for n in range(9)])) == {None}


def test_times_names_of_offloads_and_the_spelling_of_arguments_do_not_hide_one():
    first = "exec", {"shell": "a", "cwd": "b"}, {"stdout": "exec_read out-1", "elapsed_s": 1, "time": "now"}
    second = "exec", '{"cwd": "b", "shell": "a"}', {"stdout": "exec_read out-2", "elapsed_s": 2}
    assert steps([[first], [second]]) == [None, "steered"]


def test_the_paths_of_cut_output_do_not_hide_one():
    calls = [
        ("exec", "a", {"stdout": "x", "stdout_path": f"/{n}/out", "stderr_path": f"/{n}/err"}) for n in "12"
    ]
    assert steps([[call] for call in calls]) == [None, "steered"]


def test_waiting_counts_only_once_the_command_is_silent():
    running = {"outcome": "backgrounded"}
    assert set(steps([[("exec_wait", "bg-1", running)]] * 9)) == {None}
    assert steps([[("exec_wait", "bg-1", running | {"silent_s": n})] for n in range(2)]) == [None, "steered"]


@seeded
@given(st.lists(st.lists(st.integers(0, 4), max_size=20), max_size=30), st.integers(2, 4))
def test_no_step_comes_without_the_one_before_it(turns, repeats):
    taken = steps([[("t", n, None) for n in turn] for turn in turns], repeats)
    order = [step for step in taken if step]
    for before, step in zip([None, *order], order, strict=False):
        assert step == "steered" or before == {"stalled": "steered", "frozen": "stalled"}[step]
    assert not any(taken[: repeats - 1])


def test_a_wave_wider_than_its_memory_is_a_repetition_too():
    wave = [call for number in range(40) for call in once(number)]
    assert steps([wave, wave]) == [None, "steered"]
