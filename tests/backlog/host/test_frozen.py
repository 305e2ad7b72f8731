"""What real commands do is the same under freezegun, which many users' tests have running.

The tests imported here are collected again, with the clock frozen in this process and in each host.
"""
# ruff: noqa: F401

import sys

import pytest
from freezegun import freeze_time

from tests.backlog.host.test_hosts import (
    test_a_host_that_ignores_sigchld_still_gets_the_exit_code,
    test_input_is_empty_and_the_hosts_terminal_is_out_of_reach,
)
from tests.backlog.host.test_kills import (
    test_a_halt_kills_an_awkward_command,
    test_a_host_killed_with_sigkill_leaves_no_command_and_no_file,
    test_a_kill_after_the_pid_has_been_reused_spares_the_new_process,
    test_a_kill_leaves_no_survivor,
    test_what_a_command_leaves_behind_lives_until_it_is_asked_for,
)
from tests.backlog.host.test_output import (
    test_200_mb_of_output_leaves_the_hosts_memory_flat,
    test_a_flood_is_killed_at_the_disk_limit_though_nobody_calls,
    test_a_full_or_read_only_temporary_directory_is_named_and_left_empty,
    test_a_leftover_that_floods_a_deleted_file_is_killed,
    test_a_reopened_file_is_reported_as_rewritten,
    test_after_a_cleaner_takes_the_root_the_loss_is_told_and_the_next_command_works,
    test_output_is_utf8_with_bad_bytes_replaced,
    test_two_users_neither_block_nor_read_each_other,
)
from tests.backlog.live.test_sink import test_a_dash_that_a_real_command_writes_in_two_parts_is_one_dash

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(autouse=True)
def frozen(hosts):
    hosts.freeze()
    # Or pytest reports durations of decades, and a wait for a host mixes both clocks and times out at once.
    with freeze_time("2020-01-01", ignore=["_pytest", "subprocess"]):
        yield
