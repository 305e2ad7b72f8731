from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from backlog.stages.clock import Stamps, elapsed_s, stamp
from tests.backlog.stages.support import seeded


def test_a_stamp_is_iso_in_utc():
    assert stamp(86_400 + 3661.9) == "1970-01-02T01:01:01Z"


@seeded
@given(st.lists(st.integers(0, 600), min_size=1), st.sampled_from([1, 60, 100]))
def test_the_first_result_of_each_new_bucket_has_a_stamp_even_if_the_clock_goes_back(times, bucket_s):
    stamps = Stamps(bucket_s)
    for index, now_s in enumerate(times):
        due = stamps.due(now_s)
        assert (due is not None) == all(now_s // bucket_s > before // bucket_s for before in times[:index])
        assert due is None or datetime.fromisoformat(due).timestamp() == now_s


def test_elapsed_time_is_rounded_and_never_negative():
    assert (elapsed_s(10, 12.345), elapsed_s(10, 9)) == (2.3, 0)
