"""A worker in a process of its own, so that a time limit can end it without ending the command.

A spawned process imports this module before Django is set up, so models are imported where they are used.
"""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connections

from ciwatch.cli import start_django
from ingest.errors import UserError

if TYPE_CHECKING:
    from ingest.work.worker import Worker

SHIFT_S = 1  # so that the progress bar moves
ANALYSIS_SHARE = 0.05  # nobody is watching pages fill, so analyses mostly wait for the facts
HEAD_START_S = 5  # for the facts, so that a short sync does not analyse first what it is about to change
MAX_DEATHS_IN_A_ROW = 20  # with not one shift finished between them


class WorkerApart:
    def __init__(self, kind_names: tuple[str, ...]) -> None:
        self.kind_names = kind_names
        self.pool: ProcessPoolExecutor | None = None
        self.deaths_in_a_row = 0

    def __enter__(self) -> "WorkerApart":
        return self

    def __exit__(self, *_error: object) -> None:
        # After Ctrl-C it may be busy. Work is idempotent, so nothing is gained by waiting for it.
        for child in multiprocessing.active_children() if self.pool else ():
            child.kill()
        self._close_pool()
        _worker.cache_clear()

    def work_a_shift(self) -> int:
        """Returns how many pieces were finished."""
        if not settings.WORK_APART:
            return _shift(self.kind_names)

        if not self.pool:
            connections.close_all()  # a forked process must not share them
            self.pool = ProcessPoolExecutor(1, initializer=_prepare_process)
        try:
            finished = self.pool.submit(_shift, self.kind_names).result()
        except BrokenProcessPool:
            self._note_death()
            return 0
        self.deaths_in_a_row = 0
        return finished

    def _note_death(self) -> None:
        from ciwatch.terminal import say

        self._close_pool()
        self.deaths_in_a_row += 1
        if self.deaths_in_a_row == MAX_DEATHS_IN_A_ROW:
            raise UserError("The worker's process keeps dying; look at its output, and at the memory that it may use.")
        say("The worker's process ended in the middle of its work; another carries on.")

    def _close_pool(self) -> None:
        if self.pool:
            self.pool.shutdown()
            self.pool = None


def _prepare_process() -> None:
    start_django()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command answers Ctrl-C
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _shift(kind_names: tuple[str, ...]) -> int:
    worker = _worker(kind_names)
    finished_before = worker.finished
    worker.drain(SHIFT_S)
    return worker.finished - finished_before


@cache  # it remembers between shifts how much time analyses have had
def _worker(kind_names: tuple[str, ...]) -> "Worker":
    from ingest.work.wiring import pipeline
    from ingest.work.worker import TimeShare, Worker

    kinds = [kind for kind in pipeline().kinds if kind.name in kind_names]
    return Worker(kinds, rests=False, time_share=TimeShare(ANALYSIS_SHARE, HEAD_START_S))
