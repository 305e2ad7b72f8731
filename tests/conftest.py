import signal

from tests.browser import browser, page  # noqa: F401

# A shell's background job inherits SIGINT ignored, and the tests of Ctrl-C would then wait for ever.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
