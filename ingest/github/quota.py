"""Keeping within GitHub's rate limits. All workers share one row, and claim no work that it forbids."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from ingest.errors import NotYet
from ingest.models import Quota

OWNERS_SHARE = 0.10  # of the quota, never used
LIVE_SHARE = 0.05  # more of it, which a backfill leaves for what is happening now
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


class QuotaKeeper:
    """Notes what the answers to one client say about the quota."""

    def __init__(self) -> None:
        self.noted_at = -math.inf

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
        changes: dict[str, object] = {}
        if allowance.remaining <= allowance.limit * (OWNERS_SHARE + LIVE_SHARE):
            changes["backfill_blocked_until"] = allowance.resets_at
        if allowance.remaining <= allowance.limit * OWNERS_SHARE:
            changes["blocked_until"] = allowance.resets_at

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
