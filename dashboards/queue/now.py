"""What is queued and running at this moment."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from django.db.models import Max
from django.utils import timezone

from dashboards.queue.models import Fleet
from dashboards.queue.pools import name_of
from ingest.models import Job, Repository

STALLED_AFTER_S = 3600  # longer than an autoscaler takes to bring up a machine
LONGEST_JOB = timedelta(days=2)  # a job that ended in the last hour is looked for this far back
POLL_GRACE = timedelta(minutes=2)  # for which the last poll is taken to hold


@dataclass
class PoolNow:
    pool: str
    queued: list[Job] = field(default_factory=list)  # oldest first
    running: list[Job] = field(default_factory=list)
    longest_s: float | None = None  # None if nothing is queued
    stalled: bool = False


class LiveJob(NamedTuple):
    id: int
    job: str
    workflow: str
    pool: str
    state: str
    seconds: float  # in that state
    runner: str


class ListedRunner(msgspec.Struct):
    """One of Repository.runners."""

    name: str
    status: str = ""
    busy: bool = False


def as_of(repository: Repository) -> datetime:
    """Nothing is known of the time since GitHub was last asked."""
    now = timezone.now()
    if not repository.listed_until:
        return now
    return min(now, repository.listed_until + POLL_GRACE)


def pools_now(repositories: Mapping[int, Repository]) -> list[PoolNow]:
    """The most pressing first."""
    live = Job.objects.filter(is_live=True).select_related("run__workflow").defer("steps", "notes")
    jobs = list(live.order_by("created_at"))
    pools = _by_pool(job for job in jobs if job.repository_id in repositories)

    # A machine that works for another repository, or for another of its pools, is not stalled.
    busy_pools = {job.pool for job in jobs if job.status == "in_progress"}
    fleet_pools = _pools_sharing_machines()

    for pool in pools:
        if not pool.queued:
            continue

        known_until = max(as_of(repositories[job.repository_id]) for job in pool.queued)
        pool.longest_s = _seconds_between(pool.queued[0].created_at, known_until)

        sharing = set()
        for job in pool.queued:
            sharing.add(job.pool)
            sharing.update(fleet_pools[job.pool])
        if pool.longest_s >= STALLED_AFTER_S and sharing.isdisjoint(busy_pools):
            pool.stalled = not _finished_a_job_lately(sharing, known_until)

    return sorted(pools, key=_most_pressing_first)


def _most_pressing_first(pool: PoolNow) -> tuple[bool, float, str]:
    return not pool.stalled, -(pool.longest_s or 0), pool.pool


def _seconds_between(start: datetime, end: datetime) -> float:
    return max(0, (end - start).total_seconds())


def _by_pool(jobs: Iterable[Job]) -> list[PoolNow]:
    pools: dict[str, PoolNow] = {}
    for job in jobs:
        name = name_of(job.pool)
        if job.status == "queued":
            pools.setdefault(name, PoolNow(name)).queued.append(job)
        elif job.status == "in_progress":
            pools.setdefault(name, PoolNow(name)).running.append(job)
    return list(pools.values())


def _pools_sharing_machines() -> dict[str, list[str]]:
    """For each pool's raw name, all those of its fleet."""
    sharing = defaultdict(list)
    for raw_names in Fleet.objects.values_list("pools", flat=True):
        for raw_name in raw_names:
            sharing[raw_name] = raw_names
    return sharing


def _finished_a_job_lately(raw_names: set[str], known_until: datetime) -> bool:
    recent = Job.objects.filter(pool__in=raw_names, created_at__gte=known_until - LONGEST_JOB).exclude(runner="")
    last_end = recent.aggregate(last=Max("completed_at"))["last"]
    return last_end is not None and _seconds_between(last_end, known_until) < STALLED_AFTER_S


def live_jobs(pools: Iterable[PoolNow], repositories: Mapping[int, Repository]) -> list[LiveJob]:
    rows = []
    for pool in pools:
        for job in (*pool.queued, *pool.running):
            rows.append(_live_job(job, pool.pool, as_of(repositories[job.repository_id])))
    return rows


def _live_job(job: Job, pool: str, known_until: datetime) -> LiveJob:
    if job.status == "queued":
        state = "queued"
        since = job.created_at
    else:
        state = "running"
        since = job.started_at or job.created_at

    return LiveJob(
        id=job.pk,
        job=job.name,
        workflow=job.run.workflow.name,
        pool=pool,
        state=state,
        seconds=_seconds_between(since, known_until),
        runner=job.runner,
    )


def listed_runners_of(repository: Repository) -> list[ListedRunner]:
    return msgspec.convert(repository.runners or [], list[ListedRunner])


def listed_runners(repositories: Iterable[Repository]) -> list[ListedRunner]:
    """A machine that serves several of them is listed once."""
    by_name = {}
    for repository in repositories:
        for runner in listed_runners_of(repository):
            by_name[runner.name] = runner
    return [by_name[name] for name in sorted(by_name)]
