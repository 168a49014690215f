"""Doing the workers' work in the foreground, with a progress bar."""

import sys
import time
from collections.abc import Collection
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ciwatch.management.apart import WorkerApart
from ciwatch.terminal import say
from dashboards.kinds import DELIVER
from dashboards.kit import words
from dashboards.notify.health import health
from ingest import settings_watch
from ingest.errors import UserError
from ingest.models import Quota, Work
from ingest.work.naming import piece_in_words
from ingest.work.queue import names_of, pending, try_again_now, unpaused
from ingest.work.types import WorkKind
from ingest.work.wiring import pipeline

LINE_EVERY_S = 15  # where there is no terminal for a bar
IDLE_PAUSE_S = 0.05


def catch_up(only: Collection[WorkKind[Any]] | None = None) -> None:
    """Returns when no work of these kinds is awaited, and raises what could not be done."""
    names = tuple(names_of(pipeline().kinds if only is None else only))
    ours = unpaused().filter(kind__in=names)
    settings_watch.notice_changes()
    try_again_now(ours.filter(~Q(error="") | Q(kind=DELIVER.name)))

    with WorkerApart(names) as worker, _ProgressShown() as progress:
        done = 0
        while left := pending().filter(kind__in=names).count():
            progress.show(done, left)
            finished = worker.work_a_shift()
            done += finished
            if not finished:
                time.sleep(IDLE_PAUSE_S)

    _tell_of_waiting_alerts()
    _raise_first_error(ours.exclude(error=""))


class _ProgressShown:
    """A bar on a terminal, and otherwise a line now and then."""

    def __init__(self) -> None:
        self.bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,  # which would take a thread, in a process that forks
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self.task_id = self.bar.add_task("Working")
        self.said_at = time.monotonic()

    def __enter__(self) -> "_ProgressShown":
        self.bar.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def show(self, done: int, left: int) -> None:
        if not self.bar.disable:
            self.bar.update(self.task_id, description=_doing(), completed=done, total=done + left, refresh=True)
        elif time.monotonic() - self.said_at > LINE_EVERY_S:
            self.said_at = time.monotonic()
            say(f"{_doing()}: {done:,} done, {left:,} to go.")


def _doing() -> str:
    quota = Quota.current()
    now = timezone.now()
    until = max(quota.blocked_until or now, quota.backfill_blocked_until or now)
    if until > now:
        return f"Waiting {words.duration((until - now).total_seconds())} for GitHub's rate limit"
    return "Working"


def _tell_of_waiting_alerts() -> None:
    for channel in health():
        if channel.error:
            say(f"{words.count(channel.waiting, 'alert')} for {channel.name} will be retried: {channel.error}")


def _raise_first_error(failing: QuerySet[Work]) -> None:
    first = failing.order_by("priority").first()
    if first:
        count = words.count(failing.count(), "piece")
        piece = piece_in_words(first.kind, first.key, first.repository_id)
        raise UserError(f"{piece}: {first.error} Still owed: {count} of work.")
