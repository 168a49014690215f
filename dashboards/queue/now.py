"""What is queued and running at this moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Max, Q
from django.utils import timezone

from dashboards.queue.listed import has_labels_for, runners_of
from dashboards.queue.models import Fleet
from dashboards.queue.pools import name_of
from dashboards.queue.waiting import NotWaiting, Queue, Waiting, sort_out
from ingest.models import Dispatch, Job, Repository

STALLED_AFTER_S = 3600  # longer than an autoscaler takes to bring up a machine
LONGEST_JOB = timedelta(days=2)  # a job that ended in the last hour is looked for this far back
POLL_GRACE = timedelta(minutes=2)  # for which the last poll is taken to hold


@dataclass
class PoolNow:
    pool: str
    queued: list[Waiting] = field(default_factory=list)  # oldest first
    running: list[Job] = field(default_factory=list)
    longest_s: float | None = None  # None if nothing is queued
    stalled: bool = False

    @property
    def raw_names(self) -> set[str]:
        """Of the jobs that wait."""
        return {waiting.job.pool for waiting in self.queued}


class LiveJob(NamedTuple):
    id: int
    run_id: int
    repository: str
    job: str
    workflow: str
    pool: str
    state: str
    seconds: float  # in that state
    runner: str


class QueueNow(NamedTuple):
    pools: list[PoolNow]  # the most pressing first
    not_waiting: Counter[NotWaiting]  # the other live jobs that GitHub lists as queued


def as_of(repository: Repository) -> datetime:
    """Nothing is known of the time since GitHub was last asked."""
    now = timezone.now()
    if not repository.listed_until:
        return now
    return min(now, repository.listed_until + POLL_GRACE)


def pools_now(repositories: Mapping[int, Repository]) -> list[PoolNow]:
    return queue_now(repositories).pools


def queue_now(repositories: Mapping[int, Repository]) -> QueueNow:
    live = Job.objects.filter(is_live=True).select_related("run__workflow").defer("steps", "notes")
    jobs = list(live.order_by("created_at"))
    running = [job for job in jobs if job.status == "in_progress"]
    queue = _queue(jobs, repositories)
    pools = _by_pool(queue.waiting, [job for job in running if job.repository_id in repositories])

    # A machine that works for another repository, or for another of its pools, is not stalled.
    busy_pools = {job.pool for job in running}
    fleet_pools = _pools_sharing_machines()

    for pool in pools:
        if not pool.queued:
            continue

        asking = {repositories[waiting.job.repository_id] for waiting in pool.queued}
        known_until = max(map(as_of, asking))
        pool.longest_s = _seconds_between(pool.queued[0].since, known_until)

        sharing = pool.raw_names.union(*(fleet_pools[raw_name] for raw_name in pool.raw_names))
        if pool.longest_s >= STALLED_AFTER_S and sharing.isdisjoint(busy_pools):
            has_worked = _finished_a_job_lately(sharing, known_until) or _ran_a_trial_lately(sharing, known_until)
            pool.stalled = not (has_worked or _has_busy_runner(pool, asking))

    return QueueNow(sorted(pools, key=_most_pressing_first), queue.others)


def _queue(live: Iterable[Job], repositories: Mapping[int, Repository]) -> Queue:
    by_repository = defaultdict(list)
    for job in live:
        if job.status == "queued" and job.repository_id in repositories:
            by_repository[job.repository_id].append(job)

    whole = Queue([], Counter())
    for repository_id, queued in by_repository.items():
        queue = sort_out(queued, as_of(repositories[repository_id]))
        whole.waiting.extend(queue.waiting)
        whole.others.update(queue.others)
    return whole


def _has_busy_runner(pool: PoolNow, repositories: Iterable[Repository]) -> bool:
    """An organisation's runner may be working for a repository that ciwatch does not follow."""
    raw_names = pool.raw_names
    for repository in repositories:
        if any(runner.state == "busy" and has_labels_for(runner, raw_names) for runner in runners_of(repository)):
            return True
    return False


def _most_pressing_first(pool: PoolNow) -> tuple[bool, float, str]:
    return not pool.stalled, -(pool.longest_s or 0), pool.pool


def _seconds_between(start: datetime, end: datetime) -> float:
    return max(0, (end - start).total_seconds())


def _by_pool(queued: Iterable[Waiting], running: Iterable[Job]) -> list[PoolNow]:
    pools: dict[str, PoolNow] = {}
    for waiting in sorted(queued, key=lambda waiting: waiting.since):
        name = name_of(waiting.job.pool)
        pools.setdefault(name, PoolNow(name)).queued.append(waiting)
    for job in running:
        name = name_of(job.pool)
        pools.setdefault(name, PoolNow(name)).running.append(job)
    return list(pools.values())


def _pools_sharing_machines() -> dict[str, list[str]]:
    """For each pool's raw name, all those of its fleet."""
    sharing = defaultdict(list)
    for raw_names in Fleet.objects.filter(is_shared=True).values_list("pools", flat=True):
        for raw_name in raw_names:
            sharing[raw_name] = raw_names
    return sharing


def _finished_a_job_lately(raw_names: set[str], known_until: datetime) -> bool:
    recent = Job.objects.filter(pool__in=raw_names, created_at__gte=known_until - LONGEST_JOB).exclude(runner="")
    last_end = recent.aggregate(last=Max("completed_at"))["last"]
    return last_end is not None and _seconds_between(last_end, known_until) < STALLED_AFTER_S


def _ran_a_trial_lately(raw_names: set[str], known_until: datetime) -> bool:
    """A bisection's jobs hold machines, and are not stored."""
    since = known_until - timedelta(seconds=STALLED_AFTER_S)
    recent = Dispatch.objects.filter(Q(ended_at=None) | Q(ended_at__gte=since)).values_list("worked_at", flat=True)
    return any(at > since for worked_at in recent for pool, at in worked_at.items() if pool in raw_names)


def live_jobs(pools: Iterable[PoolNow], repositories: Mapping[int, Repository]) -> list[LiveJob]:
    rows = []
    for pool in pools:
        for job, since in pool.queued:
            rows.append(_live_job(job, pool.pool, since, repositories[job.repository_id]))
        for job in pool.running:
            since = job.started_at or job.created_at
            rows.append(_live_job(job, pool.pool, since, repositories[job.repository_id]))
    return rows


def _live_job(job: Job, pool: str, since: datetime, repository: Repository) -> LiveJob:
    return LiveJob(
        id=job.pk,
        run_id=job.run_id,
        repository=repository.full_name,
        job=job.name,
        workflow=job.run.workflow.name,
        pool=pool,
        state="queued" if job.status == "queued" else "running",
        seconds=_seconds_between(since, as_of(repository)),
        runner=job.runner,
    )
