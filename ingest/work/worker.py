"""Doing what is owed. Celery's tasks and `sync` both run this loop, and can run beside each other."""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.utils import timezone

from ingest import stored_settings
from ingest.errors import NotYet, OutOfTime
from ingest.models import Work, WorkPart
from ingest.work import activity, outcomes
from ingest.work.claims import LEASE, Claim, Claims
from ingest.work.current import working_at
from ingest.work.types import Lane, Priority, Stage, Task, WorkKind
from ingest.work.watchdog import Watchdog
from ingest.work.wiring import Handler, pipeline

TICK_EVERY_S = 5
TICK_TIME_LIMIT = timedelta(minutes=2)
NOTE_ACTIVITY_EVERY_S = 10
RENEWALS_A_LEASE = 4

ANALYSIS_SHARE = 0.25  # of a worker's time, while it also has history to pull
COSTLY_ANALYSIS_S = 0.15  # once analyses take this long the pages are filled,
COSTLY_WEIGHT = 4  # and their share shrinks this many times
MOST_CREDIT_S = 1.0
MOST_DEBT_S = 10.0
SLOW_ANALYSIS_S = 1.0  # after which it rests
REST = 4  # times as long as it took
log = logging.getLogger(__name__)


class TimeShare:
    """Shares a worker's time between analyses and history."""

    def __init__(self, analysis_share: float, head_start_s: float = 0.0) -> None:
        """For the first `head_start_s` of other work, analyses wait until there is no history to pull."""
        self.earning_rate = analysis_share / (1 - analysis_share)
        self.credit_s = -head_start_s * self.earning_rate

    @property
    def analyses_first(self) -> bool:
        return self.credit_s > 0

    def spend(self, seconds: float) -> None:
        weight = COSTLY_WEIGHT if seconds > COSTLY_ANALYSIS_S else 1
        self.credit_s = max(-MOST_DEBT_S, self.credit_s - seconds * weight)

    def earn(self, seconds: float) -> None:
        self.credit_s = min(MOST_CREDIT_S, self.credit_s + seconds * self.earning_rate)


class Worker:
    def __init__(
        self,
        kinds: Collection[WorkKind[Any]] | None = None,
        rests: bool = True,
        time_share: TimeShare | None = None,
    ) -> None:
        self.claims = Claims(pipeline().kinds if kinds is None else kinds)
        self.rests = rests
        self.time_share = time_share or TimeShare(ANALYSIS_SHARE)
        self.held_id: int | None = None
        self.finished = 0  # pieces, not counting tries that failed or have to wait
        self.ticked_at = -math.inf
        self.noted_at = dict.fromkeys(Stage, -math.inf)

    def drain(self, seconds: float = math.inf, periodic: bool = False) -> int:
        """Work until nothing is due or the time is up. Returns how many pieces were tried."""
        deadline = time.monotonic() + seconds
        tried = 0
        with Watchdog() as watchdog, self._renewing_lease():
            while time.monotonic() < deadline:
                if periodic and time.monotonic() - self.ticked_at > TICK_EVERY_S:
                    self._tick(watchdog)
                claim = self.claims.take(self.time_share.analyses_first)
                if not claim:
                    break
                self._try(claim, watchdog)
                tried += 1
        return tried

    def _tick(self, watchdog: Watchdog) -> None:
        self.ticked_at = time.monotonic()
        for function in (_forget_rested_work, *pipeline().periodic):
            try:
                with watchdog.limit(TICK_TIME_LIMIT, before_exit=lambda: None):
                    function()
            except (OperationalError, InterfaceError):
                raise
            except (Exception, OutOfTime):  # the others, and the queue, must go on
                log.exception("%s failed and will be tried again", function.__name__)

    def _try(self, claim: Claim, watchdog: Watchdog) -> None:
        stored_settings.refresh()  # the piece may follow from a change that another process noticed
        handler = pipeline().handlers_by_kind[claim.kind]
        if claim.follows_a_lapse:
            counted = outcomes.count_lapse(handler.kind, claim)
            if not counted:
                return
            claim = counted

        started = time.monotonic()
        self._run(handler, claim, watchdog)
        took = time.monotonic() - started
        if Lane.ANALYSIS.holds(claim.priority):
            self.time_share.spend(took)
        else:
            self.time_share.earn(took)
        self._note_activity(handler.kind.stage)

    def _run(self, handler: Handler[Any], claim: Claim, watchdog: Watchdog) -> None:
        kind = handler.kind
        parts = _parts_of(claim) if kind.has_parts else {}
        overran = partial(_set_aside_as_overrun, kind, claim)
        started = time.monotonic()
        try:
            with self._holding(claim), working_at(claim.priority), watchdog.limit(kind.time_limit, before_exit=overran):
                handler.function(_task(kind, claim, parts.values()))
        except NotYet as not_yet:
            outcomes.wait(claim, not_yet)
        except OutOfTime:
            log.exception("%s %s was stopped here", claim.kind, claim.key)
            _reconnect()  # it may have been stopped halfway through a query
            overran()
        except Exception as error:
            if isinstance(error, OperationalError | InterfaceError):
                _reconnect()
            outcomes.fail(kind, claim, error, took=timedelta(seconds=time.monotonic() - started))
        else:
            outcomes.finish(claim, list(parts), self._rest_after(claim, time.monotonic() - started))
            self.finished += 1

    def _rest_after(self, claim: Claim, took: float) -> timedelta:
        """So that a slow analysis is not repeated for every fact of a backfill."""
        if self.rests and took > SLOW_ANALYSIS_S and Lane.ANALYSIS.holds(claim.priority):
            return timedelta(seconds=took * REST)
        return timedelta()

    def _note_activity(self, stage: Stage) -> None:
        if time.monotonic() - self.noted_at[stage] > NOTE_ACTIVITY_EVERY_S:
            self.noted_at[stage] = time.monotonic()
            activity.note_finished(stage)

    @contextmanager
    def _holding(self, claim: Claim) -> Iterator[None]:
        self.held_id = claim.id
        try:
            yield
        finally:
            self.held_id = None

    @contextmanager
    def _renewing_lease(self) -> Iterator[None]:
        stop = threading.Event()

        def renew() -> None:
            while not stop.wait(LEASE.total_seconds() / RENEWALS_A_LEASE):
                held = Work.objects.filter(pk=self.held_id or 0, claimed=True)
                with suppress(DatabaseError, InterfaceError):  # the lease lapses, and the work is done twice
                    held.update(leased_until=timezone.now() + LEASE)
                connection.close()

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def _parts_of(claim: Claim) -> dict[int, str]:
    return dict(WorkPart.objects.filter(kind=claim.kind, key=claim.key).values_list("id", "part"))


def _task(kind: WorkKind[Any], claim: Claim, parts: Collection[str]) -> Task[Any]:
    return Task(
        key=kind.key_type.parse(claim.key),
        repository_id=claim.repository_id,
        priority=Priority(claim.priority),
        tries=claim.tries,
        waits=claim.waits,
        parts=frozenset(parts),
    )


def _set_aside_as_overrun(kind: WorkKind[Any], claim: Claim) -> None:
    limit = f"{kind.time_limit.total_seconds():.0f} seconds"
    message = f"The work was stopped at its time limit of {limit}; the worker's output shows where it was."
    outcomes.set_aside_as_harmful(kind, claim, message)


def _reconnect() -> None:
    if not connection.in_atomic_block:
        connection.close()


def _forget_rested_work() -> None:
    lane = (Lane.ANALYSIS.first, Lane.ANALYSIS.last)
    Work.objects.filter(done=True, leased_until__lte=timezone.now(), priority__range=lane).delete()
