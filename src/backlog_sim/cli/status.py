"""The exit statuses, which mean the same for every command."""

PASSED, FAILED, BAD_INPUT, HARNESS_BUG, INTERRUPTED = 0, 1, 2, 3, 130
