"""Doing what is owed. Celery's task and `sync` both run this loop, and can run beside each other."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone

from ingest.claims import LEASE, Claim, Claims, release_as_done
from ingest.errors import NotYet, Unavailable, UserError
from ingest.models import Repository, Work, WorkPart
from ingest.models.base import batches
from ingest.parsers.redact import redact_text
from ingest.work import ANALYSES, KINDS, PERIODIC, Priority, Task

ANALYSIS_SHARE = 0.25  # of a worker's time, while it also has history to pull
COSTLY_S, COSTLY_WEIGHT = 0.15, 4  # once analyses take this long the pages are filled, and their share shrinks
REST = 4  # times as long as a slow analysis took
GIVE_UP_AFTER = 5  # tries of work that fails for a reason of its own; it is then retried hourly, in the background
log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self,
        takes_slow_work: bool = True,
        rests: bool = True,
        analysis_share: float = ANALYSIS_SHARE,
        only: Collection[str] = KINDS,
    ) -> None:
        self.claims = Claims([name for name in only if takes_slow_work or not KINDS[name].slow])
        self.rests, self.analysis_share = rests, analysis_share
        self.analysis_credit = 0.0  # seconds
        self.current: int | None = None

    def drain(self, seconds: float = float("inf"), periodic: bool = False) -> int:
        """Work until nothing is due or the time is up. Returns how many pieces were tried."""
        deadline, next_tick, tried = time.monotonic() + seconds, 0.0, 0
        with self._renewing():
            while time.monotonic() < deadline:
                if periodic and time.monotonic() >= next_tick:
                    tick()
                    next_tick = time.monotonic() + 5
                if not (work := self.claims.take(analyses_first=self.analysis_credit > 0)):
                    break
                self._do(work)
                tried += 1
        return tried

    @contextmanager
    def _renewing(self) -> Iterator[None]:
        stop = threading.Event()

        def renew() -> None:
            while not stop.wait(LEASE.total_seconds() / 4):
                with suppress(DatabaseError, InterfaceError):  # the lease lapses, and the work is done twice
                    Work.objects.filter(pk=self.current or 0).update(leased_until=timezone.now() + LEASE)
                connection.close()

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()

    def _do(self, work: Claim) -> None:
        started, analysis = time.monotonic(), ANALYSES[0] <= work.priority <= ANALYSES[1]
        parts = (
            dict(WorkPart.objects.filter(kind=work.kind, key=work.key).values_list("id", "part")) if analysis else {}
        )
        self.current = work.id
        try:
            task = Task(work.key, work.repository_id, Priority(work.priority), work.tries, frozenset(parts.values()))
            KINDS[work.kind].handler(task)
        except NotYet as wait:
            self._postpone(work, wait.delay, wait.essential, "")
        except Exception as error:
            self._failed(work, error)
        else:
            self._finish(work, list(parts), time.monotonic() - started if analysis else 0)
        finally:
            self.current = None
        took = time.monotonic() - started
        cost = took * (COSTLY_WEIGHT if took > COSTLY_S else 1)
        earned = -cost if analysis else took * self.analysis_share / (1 - self.analysis_share)
        self.analysis_credit = min(1.0, max(-10.0, self.analysis_credit + earned))

    def _finish(self, work: Claim, parts: list[int], took: float) -> None:
        self.current, now = None, timezone.now()
        rest = timedelta(seconds=took * REST if self.rests and took > 1 else 0)
        if not (parts or rest) and release_as_done(work):
            return
        row = Work.objects.filter(pk=work.id)
        with transaction.atomic():
            for batch in batches(parts):
                WorkPart.objects.filter(pk__in=batch).delete()
            unchanged = row.filter(generation=work.generation)
            if not (unchanged.update(done=True, leased_until=now + rest) if rest else release_as_done(work)):
                row.update(leased_until=now + rest, due_at=now, tries=0, error="")

    def _failed(self, work: Claim, error: Exception) -> None:
        if isinstance(error, OperationalError | InterfaceError) and not connection.in_atomic_block:
            connection.close()
        if work.repository_id and not Repository.objects.filter(pk=work.repository_id).exists():
            Work.objects.filter(pk=work.id).delete()
            return
        passing = isinstance(error, Unavailable | OperationalError | InterfaceError | OSError)
        message = redact_text(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")[:500]
        if not passing and not isinstance(error, UserError) and not work.tries:
            log.exception("%s %s failed and will be tried again", work.kind, work.key)
        given_up = not passing and (isinstance(error, UserError) or work.tries + 1 >= GIVE_UP_AFTER)
        delay = 3600 if given_up else min(60, 2 ** min(work.tries, 8) / 4)
        self._postpone(work, timedelta(seconds=delay), work.essential and not given_up, message)

    def _postpone(self, work: Claim, delay: timedelta, essential: bool, error: str) -> None:
        self.current, now = None, timezone.now()
        row = Work.objects.filter(pk=work.id)
        changes = {"leased_until": now, "tries": F("tries") + 1, "error": error}
        # If it was owed again meanwhile, a wait for something may already be over.
        waiting = row if error else row.filter(generation=work.generation)
        if not waiting.update(due_at=now + delay, essential=essential, **changes):
            row.update(**changes)


def tick() -> None:
    Work.objects.filter(done=True, leased_until__lte=timezone.now(), priority__range=ANALYSES).delete()
    for function in PERIODIC:
        function()
