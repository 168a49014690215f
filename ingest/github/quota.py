"""Keeping within GitHub's rate limits. All workers share one row, and do no work that it forbids.

As the quota falls, a backfill stops first, then routine work, and only then polls, failed jobs and alerts. What each
leaves to the next shrinks as the hour goes by, so that nothing is left unused at its end.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from ingest.errors import NotYet
from ingest.models import Quota, Watch
from ingest.work.current import current_priority
from ingest.work.types import Lane, Priority

# Shares of the quota.
OWNERS_SHARE = 0.10  # never used
LIVE_SHARE = 0.05  # more, for polls, failed jobs and alerts
URGENT_SHARE_AN_HOUR = 0.10  # more for those, for each hour until the quota is reset
ROUTINE_SHARE_AN_HOUR = 0.25  # more, which a backfill leaves while runs are being watched
RESUME_SHARE = 0.005  # work that had to stop goes on when this much is free, rather than request by request

WINDOW = timedelta(hours=1)
WATCHED_WITHIN = timedelta(minutes=5)
NOTE_EVERY_S = 2  # while there is plenty left, the row is written no more often
LONGEST_WAIT_S = 3700  # GitHub's windows are an hour long, whatever a header says
CLOCK_SLACK = timedelta(seconds=1)
MOST_DOUBLINGS = 5  # of the minute that GitHub asks for when it does not say how long
BUSY_WITHIN_S = 10  # a longer gap between requests was idle, and says nothing about the pace
PACE_SMOOTHING = 0.2  # the weight of the newest stretch


class RateLimited(NotYet):
    def __init__(self) -> None:
        super().__init__(timedelta(), essential=True)  # the shared row holds the wait


@dataclass(frozen=True)
class _Allowance:
    limit: int
    remaining: int
    resets_at: datetime


class _Reserve(NamedTuple):
    """The part of the quota that some work has to leave."""

    share: float
    share_an_hour: float = 0

    def spare(self, allowance: _Allowance, now: datetime) -> float:
        """The requests that such work may still make."""
        hours_left = (allowance.resets_at - now) / WINDOW
        return allowance.remaining - allowance.limit * (self.share + self.share_an_hour * hours_left)

    def blocked_until(self, allowance: _Allowance, now: datetime) -> datetime | None:
        spare = self.spare(allowance, now)
        if spare > 0:
            return None
        if not self.share_an_hour:
            return allowance.resets_at
        hours = (RESUME_SHARE - spare / allowance.limit) / self.share_an_hour
        return min(allowance.resets_at, now + WINDOW * hours)


_BY_ALL = _Reserve(OWNERS_SHARE)
_BY_ROUTINE = _Reserve(OWNERS_SHARE + LIVE_SHARE, URGENT_SHARE_AN_HOUR)
_BY_BACKFILL_BESIDE_LIVE_RUNS = _Reserve(OWNERS_SHARE + LIVE_SHARE, URGENT_SHARE_AN_HOUR + ROUTINE_SHARE_AN_HOUR)


def routine_requests_a_minute(quota: Quota) -> float:
    """How fast routine work may use the quota, if that is to last until it is reset."""
    now = timezone.now()
    if not quota.limit or quota.remaining is None or not quota.resets_at or quota.resets_at <= now:
        return math.inf
    spare = _BY_ROUTINE.spare(_Allowance(quota.limit, quota.remaining, quota.resets_at), now)
    minutes_left = (quota.resets_at - now) / timedelta(minutes=1)
    return max(0, spare) / max(1, minutes_left)


def only_owners_share_is_left() -> bool:
    """Whether work waits by ciwatch's own rule, while GitHub would still answer."""
    quota = Quota.current()
    is_blocked = quota.blocked_until is not None and quota.blocked_until > timezone.now()
    return is_blocked and bool(quota.remaining) and not quota.refusals


class QuotaKeeper:
    """Notes what the answers to one client say about the quota."""

    def __init__(self) -> None:
        self.noted_at = -math.inf
        self.is_short = False  # by the last answer, some work has to wait

    def check(self) -> None:
        """Raises RateLimited if the piece in hand has to wait. It was claimed in time, but may need many requests."""
        priority = current_priority()
        if priority is None or not self.is_short:
            return

        quota = Quota.current()
        blocks = [quota.blocked_until]
        if priority == Priority.ROUTINE:
            blocks.append(quota.routine_blocked_until)
        if Lane.HISTORY.holds(priority):
            blocks.append(quota.backfill_blocked_until)
        if any(until and until > timezone.now() for until in blocks):
            raise RateLimited

    def note(self, status: int, headers: Mapping[str, str], body: str) -> None:
        """Raises RateLimited if the answer is a refusal for that reason."""
        now = timezone.now()
        allowance = _allowance(headers, now)
        changes = self._changes(allowance, now) if allowance else {}

        retry_after = _whole_number(headers, "retry-after")
        refused = status == 429 or (status == 403 and (retry_after is not None or "rate limit" in body.lower()))
        used_up = allowance is not None and allowance.remaining == 0
        if refused and retry_after is not None:
            changes["blocked_until"] = now + timedelta(seconds=min(retry_after, LONGEST_WAIT_S))
        elif refused and not used_up:
            doublings = min(Quota.current().refusals, MOST_DOUBLINGS)
            changes["blocked_until"] = now + timedelta(minutes=2**doublings)

        if changes or refused:
            Quota.current()  # makes the row
            Quota.objects.update(**changes, refusals=F("refusals") + 1 if refused else 0)
        if refused:
            raise RateLimited

    def _changes(self, allowance: _Allowance, now: datetime) -> dict[str, object]:
        changes: dict[str, object] = dict(_blocks(allowance, now))
        self.is_short = bool(changes)

        if changes or time.monotonic() - self.noted_at > NOTE_EVERY_S:
            self.noted_at = time.monotonic()
            changes.update(
                limit=allowance.limit,
                remaining=allowance.remaining,
                resets_at=allowance.resets_at,
                noted_at=now,
                seconds_a_request=_pace(Quota.current(), allowance.remaining, now),
            )
        return changes


def _blocks(allowance: _Allowance, now: datetime) -> dict[str, datetime]:
    """By the columns of Quota."""
    routine = _BY_ROUTINE.blocked_until(allowance, now)
    backfill = _BY_BACKFILL_BESIDE_LIVE_RUNS.blocked_until(allowance, now)
    if backfill and not Watch.objects.filter(looked_at__gt=now - WATCHED_WITHIN).exists():
        backfill = routine

    blocks = {
        "blocked_until": _BY_ALL.blocked_until(allowance, now),
        "routine_blocked_until": routine,
        "backfill_blocked_until": backfill,
    }
    return {column: until for column, until in blocks.items() if until}


def _whole_number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(float(value)) if value.replace(".", "", 1).isdigit() else None


def _allowance(headers: Mapping[str, str], now: datetime) -> _Allowance | None:
    limit = _whole_number(headers, "x-ratelimit-limit")
    remaining = _whole_number(headers, "x-ratelimit-remaining")
    reset = _whole_number(headers, "x-ratelimit-reset")
    if not limit or remaining is None or not reset:
        return None
    seconds_left = min(LONGEST_WAIT_S, max(0, reset - now.timestamp()))
    return _Allowance(limit, remaining, resets_at=now + timedelta(seconds=seconds_left) + CLOCK_SLACK)


def _pace(before: Quota, remaining: int, now: datetime) -> float:
    """Seconds a request, by which the pages say how long a backlog will take."""
    used = (before.remaining or 0) - remaining
    seconds = (now - (before.noted_at or now)).total_seconds()
    if used <= 0 or not 0 < seconds < BUSY_WITHIN_S:
        return before.seconds_a_request
    return (1 - PACE_SMOOTHING) * before.seconds_a_request + PACE_SMOOTHING * seconds / used
