"""Which of the jobs that GitHub lists as queued really wait for a runner, and since when."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import F

from ingest.models import Job, Run
from ingest.models.base import batches
from ingest.models.runs import QUEUE_LIMIT
from ingest.pools.labels import is_folded

# GitHub promises no order, so a busy pool overtakes jobs all the time. It takes runners that stood free to show more.
CLEARLY_LATER = timedelta(minutes=10)
AT_ONCE_S = 300
OVERTAKING_RUNS = 3
MAX_OVERTAKERS = 1000  # the newest jobs, among which those runs are looked for
CREATED_TOGETHER = timedelta(minutes=1)  # as the legs of a matrix are


class NotWaiting(StrEnum):
    """Each follows a number of jobs in a sentence."""

    STUCK = "stuck for over a day"
    PASSED_OVER = "passed over by later jobs"
    HELD_BACK = "held back while other jobs of the same run go"
    TWIN = "listed twice"
    STARTED = "already started"


class Waiting(NamedTuple):
    job: Job
    since: datetime


class Queue(NamedTuple):
    waiting: list[Waiting]
    others: Counter[NotWaiting]


class _Started(NamedTuple):
    run_id: int
    attempt: int
    name: str
    pool: str
    created_at: datetime
    completed_at: datetime | None


def sort_out(queued: Sequence[Job], known_until: datetime) -> Queue:
    """`queued` are live jobs of one repository."""
    old = [job for job in queued if known_until - job.created_at > CLEARLY_LATER]
    started = _started_in({job.run_id for job in old})
    overtakers = _overtakers(old)

    queue = Queue([], Counter())
    for job in queued:
        standing = _standing(job, started[job.run_id], overtakers[job.pool], known_until)
        if isinstance(standing, NotWaiting):
            queue.others[standing] += 1
        else:
            queue.waiting.append(standing)
    return queue


def _standing(
    job: Job, started: Sequence[_Started], overtakers: dict[int, datetime], known_until: datetime
) -> Waiting | NotWaiting:
    def doubt(since: datetime) -> NotWaiting | None:
        if known_until - since > QUEUE_LIMIT:  # GitHub would have cancelled it
            return NotWaiting.STUCK
        later = [run_id for run_id, at in overtakers.items() if run_id != job.run_id and at > since + CLEARLY_LATER]
        return NotWaiting.PASSED_OVER if len(later) >= OVERTAKING_RUNS else None

    if not doubt(job.created_at):
        return Waiting(job, job.created_at)

    # `max-parallel` may have held it back, and then its wait for a runner began when another leg ended.
    since = job.created_at
    for other in started:
        if _may_be_legs(job, other):
            if other.completed_at is None:
                return NotWaiting.HELD_BACK
            since = max(since, other.completed_at)
    return doubt(since) or Waiting(job, since)


def _may_be_legs(job: Job, other: _Started) -> bool:
    if other.attempt != job.attempt or abs(other.created_at - job.created_at) > CREATED_TOGETHER:
        return False
    return other.pool == job.pool or other.name.partition(" (")[0] == job.name.partition(" (")[0]


def _started_in(run_ids: set[int]) -> dict[int, list[_Started]]:
    by_run = defaultdict(list)
    for batch in batches(list(run_ids)):
        rows = Job.objects.filter(run_id__in=batch, wait_s__isnull=False).values_list(*_Started._fields)
        for job in map(_Started._make, rows):
            by_run[job.run_id].append(job)
    return by_run


def _overtakers(jobs: Iterable[Job]) -> dict[str, dict[int, datetime]]:
    """For each pool, the latest runs in which a job got a runner at once, and when that job was created.

    Only the same labels in the same repository count: a runner that others can use may be closed to these.
    """
    newest_first = sorted(jobs, key=lambda job: job.created_at, reverse=True)
    oldest = {job.pool: job for job in newest_first if job.pool and not is_folded(job.pool)}

    by_pool: dict[str, dict[int, datetime]] = defaultdict(dict)
    for pool, job in oldest.items():
        later = Job.objects.filter(pool=pool, repository_id=job.repository_id, created_at__gt=job.created_at)
        at_once = later.filter(wait_s__lte=AT_ONCE_S).order_by("-created_at").values_list("run_id", "created_at")
        for run_id, created_at in at_once[:MAX_OVERTAKERS]:
            by_pool[pool].setdefault(run_id, created_at)
            if len(by_pool[pool]) > OVERTAKING_RUNS:  # one may be the waiting job's own
                break
    return by_pool


def phantoms(repository_ids: Iterable[int]) -> Counter[NotWaiting]:
    """The queued jobs of unfinished runs that are not even live."""
    going = Run.objects.filter(repository_id__in=repository_ids, has_jobs=False).exclude(status="completed")
    jobs = Job.objects.filter(run__in=going, attempt=F("run__attempt"), status="queued", is_live=False, is_copy=False)
    return Counter(NotWaiting.STARTED if job.has_started else NotWaiting.TWIN for job in jobs.only("runner", "steps"))
