"""Bounding how long a block may take, by a signal. It interrupts Python and blocked sockets, but not native code."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_AT_ONCE_S = 0.001  # zero would switch the timer off


@contextmanager
def alarm(seconds: float, error: type[BaseException]) -> Iterator[None]:
    """Raises `error` in the block when the time is up. Where alarms are nested, the earliest rings."""
    if threading.current_thread() is not threading.main_thread():  # only that one receives signals
        yield
        return

    outer_left_s, _interval = signal.getitimer(signal.ITIMER_REAL)
    if 0 < outer_left_s <= seconds:
        yield
        return

    def ring(*_signal: object) -> NoReturn:
        raise error

    outer_rings_at = time.monotonic() + outer_left_s
    outer_handler = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_left_s:
            signal.setitimer(signal.ITIMER_REAL, max(outer_rings_at - time.monotonic(), _AT_ONCE_S))
