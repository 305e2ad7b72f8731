import threading

import pytest

from backlog_sim import explore


def outcomes(function, **options):
    return set(explore(function, stdlib=True, **{"max_executions": 300, **options}).outcomes)


def failure(function, **options):
    with pytest.raises(AssertionError) as failed:
        explore(function, stdlib=True, **options)
    return failed.value


def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def lost_update():
    count = [0]

    def add():
        seen = count[0]
        count[0] = seen + 1

    together(add, add)
    assert count == [2]
