"""A long scenario costs what its length does. Counted, not timed: benchmarks/scaling.py has the times."""

import gc
import tracemalloc

from backlog_sim.run.runner import run_scenario
from backlog_sim.scenario.load import load_text


def searched(text):
    result = run_scenario(load_text(text, "long.yaml")[0])
    assert (result.verdict, result.exhaustive) == ("passed", True)
    return result


def test_small_races_in_a_row_need_no_execution_each():
    def executions(steps):
        return searched(f"programs: {{p: [{{out: x}}]}}\nactors: {{a: [{'{run: p}, ' * steps}]}}").executions

    assert executions(30) == executions(3)


def test_a_search_does_not_keep_all_earlier_chunks_with_each_one():
    def peak(writes):
        text = "sink: true\nsearch: {ties: processes_first}\nactors: {a: [{run: p}]}\n"
        gc.collect()  # empties the free lists: what is taken from them is not traced
        tracemalloc.start()
        try:
            searched(f"{text}programs: {{p: [{'{out: x}, {sleep: 20}, ' * writes}]}}")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # the first search also loads modules
    assert peak(450) < 11 * peak(45)
