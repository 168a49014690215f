"""How up to date a page's figures are, and how long the history that is still arriving will take."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, QuerySet
from django.utils import timezone

from dashboards.kinds import LOOK_BACK
from dashboards.kit.scope import Scope
from ingest.github.quota import LIVE_SHARE, OWNERS_SHARE
from ingest.models import Job, Quota, Repository, Work
from ingest.work.activity import activity
from ingest.work.keys import JobKey
from ingest.work.kinds import FETCH_LOG
from ingest.work.queue import pending
from ingest.work.types import Lane, Priority
from ingest.work.wiring import pipeline

STALE_AFTER = timedelta(minutes=10)  # several polls in a row have been missed by then
QUOTA_PERIOD_S = 3600
LOGS_SAMPLED = 500
RESERVED_SHARE = OWNERS_SHARE + LIVE_SHARE  # of the quota, which a backfill leaves alone


@dataclass
class Freshness:
    checked_at: datetime | None
    stale: bool
    stalled: bool  # some stage has work, and no worker gets any of it done
    arriving: int
    finishes_in_s: float | None
    errors: list[Repository]
    paused_midway: list[Repository]


class _Backlog(NamedTuple):
    items: int
    requests: int  # that they need of GitHub


class Arrival(NamedTuple):
    items: int
    finishes_in_s: float | None  # at the soonest


def _history() -> QuerySet[Work]:
    history = pending().filter(priority__gte=Lane.HISTORY.first)
    return history.exclude(kind=LOOK_BACK.name)  # it brings nothing, and its own page says how far it is


def _backlog(scope: Scope) -> _Backlog:
    history = _history().filter(repository_id__in=scope.ids)
    counts = dict(history.values_list("kind").annotate(Count("id")).order_by())
    return _backlog_of(counts, _share_fetched_with_others(history) if FETCH_LOG.name in counts else 0)


def _backlog_of(counts: Mapping[str, int], share_fetched_with_others: float) -> _Backlog:
    """`counts` are by the name of the kind."""
    requests = sum(number for name, number in counts.items() if pipeline().handlers_by_kind[name].kind.needs_github)
    requests -= round(counts.get(FETCH_LOG.name, 0) * share_fetched_with_others)
    return _Backlog(sum(counts.values()), requests)


def arrivals() -> dict[int, Arrival]:
    """For each repository whose history is still arriving, as if it had the quota to itself."""
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    for repository_id, kind, number in _history().values_list("repository_id", "kind").annotate(Count("id")).order_by():
        if repository_id:
            counts[repository_id][kind] = number

    share = _share_fetched_with_others(_history())
    quota = Quota.current()
    backlogs = {repository_id: _backlog_of(by_kind, share) for repository_id, by_kind in counts.items()}
    return {key: Arrival(each.items, least_time_s(each.requests, quota)) for key, each in backlogs.items()}


def _share_fetched_with_others(history: QuerySet[Work]) -> float:
    """The logs of a run come in one request. The last in the queue stand for the rest."""
    last = history.filter(kind=FETCH_LOG.name).order_by("-priority", "-age")[:LOGS_SAMPLED]
    job_ids = [JobKey.parse(key).job_id for key in last.values_list("key", flat=True)]
    run_ids = list(Job.objects.filter(pk__in=job_ids).values_list("run_id", flat=True))
    return 1 - len(set(run_ids)) / len(run_ids) if run_ids else 0


def _wait_for_quota_s(requests: int, quota: Quota) -> float:
    """Until the start of the period in which the last of the requests can be made."""
    if not quota.limit:
        return 0

    reserved = RESERVED_SHARE * quota.limit
    usable_now = max(0, (quota.remaining or 0) - reserved)
    left_over = requests - usable_now
    if left_over <= 0:
        return 0

    until_reset_s = (quota.resets_at - timezone.now()).total_seconds() if quota.resets_at else 0
    whole_periods = left_over // (quota.limit - reserved)
    return until_reset_s + QUOTA_PERIOD_S * whole_periods


def least_time_s(requests: int, quota: Quota | None = None) -> float | None:
    """A run's jobs bring more work of their own, so it will take at least this long."""
    if not requests:
        return None

    quota = quota or Quota.current()
    return max(requests * quota.seconds_a_request, _wait_for_quota_s(requests, quota))


def paused_midway(repositories: Iterable[Repository]) -> list[Repository]:
    """Those that were paused before their history had arrived."""
    paused = [repository for repository in repositories if repository.paused]
    owed = Work.objects.filter(repository_id__in=[each.pk for each in paused], done=False, essential=True)
    history = owed.filter(priority__gte=Lane.HISTORY.first, priority__lt=Priority.REPARSE, set_aside=False)
    unfinished = set(history.values_list("repository_id", flat=True).distinct())
    return [repository for repository in paused if repository.pk in unfinished or not repository.listed_until]


def freshness(scope: Scope) -> Freshness:
    watched = [repository for repository in scope.repositories.values() if not repository.paused]
    checks = [repository.listed_until for repository in watched if repository.listed_until]
    checked_at = min(checks, default=None)
    backlog = _backlog(scope)

    return Freshness(
        checked_at=checked_at,
        stale=checked_at is not None and timezone.now() - checked_at > STALE_AFTER,
        stalled=any(stage.stalled for stage in activity()),
        arriving=backlog.items,
        finishes_in_s=least_time_s(backlog.requests),
        errors=[repository for repository in watched if repository.error],
        paused_midway=paused_midway(scope.repositories.values()),
    )
