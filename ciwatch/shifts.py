"""What a worker's process does when Celery wakes it: a shift of the work that is due."""

import fcntl
import math
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from ciwatch.terminal import say
from ingest.work.types import Stage
from ingest.work.wiring import pipeline
from ingest.work.worker import Worker

SHIFT_S = 20
JUST_LOOKED_S = 0.2  # the stages are woken together, and one look serves for all
# In the environment, which reaches the pool's processes whether they are forked or spawned.
_QUEUES = "CIWATCH_WORKER_QUEUES"
_PROCESSES = "CIWATCH_WORKER_PROCESSES"


def describe_worker(queues: Collection[str], processes: int) -> None:
    os.environ[_QUEUES] = ",".join(queues)
    os.environ[_PROCESSES] = str(processes)


def work(woken_for: Stage) -> None:
    """A process takes the most urgent piece of any stage that its worker serves.

    If it kept to the stage that woke it, a backfill could occupy every process while an alert waited for one.
    """
    queues = os.environ.get(_QUEUES, "").split(",")
    stages = frozenset(stage for stage in Stage if stage == woken_for or stage in queues)
    try:
        _process_for(stages).work_a_shift()
    except (OperationalError, InterfaceError) as error:
        say(f"The database is not answering ({type(error).__name__}); work resumes when it is back.")
        connection.close()


class _Process:
    """It remembers between shifts how much time analyses have had."""

    def __init__(self, stages: Collection[Stage]) -> None:
        kinds = [kind for kind in pipeline().kinds if kind.stage in stages]
        self.for_any_work = Worker(kinds)
        self.for_quick_work = Worker([kind for kind in kinds if not kind.slow])
        self.idle_at = -math.inf
        connection_created.connect(_do_not_wait_for_the_disk)

    def work_a_shift(self) -> None:
        if time.monotonic() - self.idle_at < JUST_LOOKED_S:
            return
        with _permit_for_slow_work() as has_permit:
            worker = self.for_any_work if has_permit else self.for_quick_work
            if not worker.drain(SHIFT_S, periodic=True) and has_permit:
                self.idle_at = time.monotonic()


_process_for = cache(_Process)


@contextmanager
def _permit_for_slow_work() -> Iterator[bool]:
    """There is a lock for each process but one, so that a slow analysis never holds up polls and alerts."""
    permits = int(os.environ.get(_PROCESSES, 1)) - 1
    queues = "-".join(sorted(os.environ.get(_QUEUES, "").split(",")))
    for number in range(permits):
        with Path(settings.CIWATCH_HOME, f"slow-{queues}-{number}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield True
            return
    yield permits == 0


def _do_not_wait_for_the_disk(connection: BaseDatabaseWrapper, **_details: object) -> None:
    """If PostgreSQL crashes, a worker's last commits vanish whole, and the work behind them is owed again."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET synchronous_commit = off")
