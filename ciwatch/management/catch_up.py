"""Doing the workers' work in the foreground, with a progress bar."""

import sys
import time
from collections.abc import Collection

from django.db.models import Q
from django.utils import timezone
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ciwatch.terminal import say
from dashboards.kit import words
from dashboards.notify.channels import health
from ingest.errors import UserError
from ingest.models import Quota, Repository, Work
from ingest.work import KINDS, pending
from ingest.worker import Worker

GIVE_UP_AFTER_TRIES = 9  # about two minutes of a service being down
LINE_EVERY_S = 15  # where there is no terminal for a bar


def _doing() -> str:
    quota, now = Quota.current(), timezone.now()
    until = max(quota.blocked_until or now, quota.backfill_blocked_until or now)
    return (
        f"Waiting {words.duration((until - now).total_seconds())} for GitHub's rate limit" if until > now else "Working"
    )


def catch_up(only: Collection[str] = KINDS) -> None:
    """Returns when no work of these kinds is owed, and raises what could not be done."""
    unpaused = Work.objects.filter(kind__in=only).exclude(
        repository_id__in=Repository.objects.filter(paused=True).values("id")
    )
    # Whatever failed earlier may have been cured since.
    unpaused.filter(~Q(error="") | Q(kind="deliver")).update(due_at=timezone.now(), tries=0, error="", essential=True)
    worker, done, next_line = Worker(rests=False, analysis_share=0.05, only=only), 0, time.monotonic() + LINE_EVERY_S
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("Working")
        while left := pending().filter(kind__in=only).exclude(tries__gte=GIVE_UP_AFTER_TRIES, error__gt="").count():
            progress.update(bar, description=_doing(), completed=done, total=done + left)
            if progress.disable and time.monotonic() > next_line:
                say(f"{_doing()}: {done:,} done, {left:,} to go.")
                next_line = time.monotonic() + LINE_EVERY_S
            done += (tried := worker.drain(seconds=1))
            if not tried:
                time.sleep(0.05)
    for channel in health():
        if channel["error"]:
            say(f"{words.count(channel['waiting'], 'alert')} for {channel['name']} will be retried: {channel['error']}")
    if errors := list(unpaused.exclude(error="").order_by("priority").values_list("error", flat=True)):
        raise UserError(errors[0] + (f" ({len(errors):,} pieces of work are still owed.)" if len(errors) > 1 else ""))
