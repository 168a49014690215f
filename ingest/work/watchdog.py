"""Time limits that hold whatever a handler is doing. There are three lines of defence.

1. At the limit, an alarm signal raises OutOfTime in the handler, and the process lives on.
2. Native code never sees that exception. A little later a thread says so, and ends the process.
3. Native code that holds the interpreter's lock stops that thread too. Then `faulthandler`, which needs no lock,
   prints where the process is stuck and ends it. Its claim lapses, and counts as a try.

Whoever started the process starts another: Celery's pool, or the command that is catching up.
"""

import faulthandler
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from ingest.alarms import alarm
from ingest.errors import OutOfTime

GRACE_S = 5.0  # for a handler to unwind after the alarm
FROZEN_AFTER_S = 30.0  # ten times the longest native call on the largest allowed file
LOOK_EVERY_S = 1.0
LAST_WORDS_S = 10.0  # in case the database does not answer
_STDERR = 2


@dataclass(frozen=True)
class _Watched:
    deadline: float
    before_exit: Callable[[], None]


class Watchdog:
    """Watches for as long as its `with` block lasts."""

    def __init__(self) -> None:
        self._watched: _Watched | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)

    def __enter__(self) -> "Watchdog":
        _exit_unless_told_again(FROZEN_AFTER_S)
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stop.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def limit(self, time_limit: timedelta, before_exit: Callable[[], None]) -> Iterator[None]:
        """`before_exit` is called, on another thread, if the process has to end."""
        seconds = time_limit.total_seconds()
        self._watched = _Watched(time.monotonic() + seconds + GRACE_S, before_exit)
        try:
            with alarm(seconds, OutOfTime):
                yield
        finally:
            self._watched = None

    def _watch(self) -> None:
        while not self._stop.wait(LOOK_EVERY_S):
            watched = self._watched
            if watched and time.monotonic() > watched.deadline:
                _exit(watched)
            _exit_unless_told_again(FROZEN_AFTER_S)


def _exit_unless_told_again(seconds: float) -> None:
    faulthandler.dump_traceback_later(seconds, exit=True, file=_STDERR)


def _exit(watched: _Watched) -> None:
    _exit_unless_told_again(LAST_WORDS_S)
    with suppress(Exception):  # then the claim lapses instead
        watched.before_exit()
    faulthandler.dump_traceback(_STDERR)
    os._exit(1)
