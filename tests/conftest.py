import gc
import signal

from tests.browser import browser, page  # noqa: F401

# A shell's background job inherits SIGINT ignored, and the tests of Ctrl-C would then wait for ever.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# A full collection walks all that pytest has collected, and the usual rate of them takes a tenth of the run.
gc.set_threshold(*gc.get_threshold()[:2], gc.get_threshold()[2] * 20)
