"""Whether an accused machine has since left, in which case nobody needs to take it out."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.queue.listed import runners_of
from dashboards.queue.membership import Silence, has_left
from dashboards.queue.models import NodeJob, Runner
from ingest.models import Job, Repository

JOBS_LOOKED_AT = 200  # its newest, for its pools; and those that others took since


class _RecentJob(NamedTuple):
    pool: str
    created_at: datetime
    completed_at: datetime | None
    is_live: bool


def left_at(machine: Runner) -> datetime | None:
    """When its last job ended, if it has left."""
    newest = _jobs_of(machine, newest_first=True)[:JOBS_LOOKED_AT]
    recent = list(map(_RecentJob._make, newest.values_list(*_RecentJob._fields)))
    if not recent or any(job.is_live for job in recent):
        return None

    first_at = _jobs_of(machine, newest_first=False).values_list("created_at", flat=True)[0]
    last_at = max(job.completed_at or job.created_at for job in recent)
    since = Job.objects.filter(pool__in={job.pool for job in recent}, created_at__gt=last_at, wait_s__isnull=False)
    takers = list(since.order_by("created_at", "id").values_list("runner", flat=True)[:JOBS_LOOKED_AT])

    silence = Silence(
        length=max([last_at, *_newest_jobs_at(machine.repository_ids)]) - last_at,
        missed_jobs=len(takers),
        served_for=last_at - first_at,
        is_listed=None if machine.is_node else _is_listed(machine, takers),
    )
    return last_at if has_left(silence) else None


def _jobs_of(machine: Runner, newest_first: bool) -> QuerySet[Job]:
    sign = "-" if newest_first else ""
    if machine.is_node:
        placed = NodeJob.objects.filter(node=machine.name).order_by(f"{sign}at")[:JOBS_LOOKED_AT]
        return Job.objects.filter(pk__in=placed.values("job_id")).order_by(f"{sign}created_at")
    return Job.objects.filter(runner=machine.name, wait_s__isnull=False).order_by(f"{sign}created_at")


def _newest_jobs_at(repository_ids: Collection[int]) -> list[datetime]:
    times: list[datetime] = []
    for repository_id in repository_ids:
        jobs = Job.objects.filter(repository_id=repository_id).order_by("-created_at")
        times.extend(jobs.values_list("created_at", flat=True)[:1])
    return times


def _is_listed(machine: Runner, peers: Collection[str]) -> bool | None:
    """A list that names none of its peers either may be of another kind of runner."""
    repositories = Repository.objects.filter(pk__in=machine.repository_ids)
    listed = {runner.name for repository in repositories for runner in runners_of(repository)}
    if machine.name in listed:
        return True
    return None if listed.isdisjoint(peers) else False
