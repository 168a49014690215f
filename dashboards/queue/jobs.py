"""The jobs that a fleet was asked to run, and which jobs gave up waiting."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import F

from dashboards.kit.rollups import DayJob
from dashboards.queue.machines import FleetMembers
from ingest.models import Job
from ingest.parsers.types import Category

MAX_JOBS = 40_000  # the newest, for each fleet; every replay takes time in proportion


class FleetJob(NamedTuple):
    """What a fleet's analysis needs of a job, its run and its failure."""

    id: int
    run_id: int
    attempt: int
    name: str
    repository_id: int
    pool: str
    runner: str
    conclusion: str
    is_copy: bool
    created_at: datetime
    completed_at: datetime | None
    wait_s: int | None
    duration_s: int | None
    category: str | None
    signature_id: int | None
    event: str
    workflow: str


def is_abandoned(job: DayJob | FleetJob) -> bool:
    """It was cancelled, or GitHub gave up on it, before any runner took it."""
    was_ended = job.conclusion == "cancelled" or job.category == Category.NO_RUNNER
    return was_ended and not job.runner and not job.is_copy and job.completed_at is not None


def abandoned_wait(job: DayJob | FleetJob) -> float:
    ended_at = job.completed_at or job.created_at
    return max(0, (ended_at - job.created_at).total_seconds())


def jobs_of_fleet(members: FleetMembers, start: datetime) -> list[FleetJob]:
    """Those that were picked up or abandoned, newest first."""
    jobs = Job.objects.filter(
        pool__in=members.pools,
        runner__in=[*members.runners, ""],
        created_at__gte=start,
        is_copy=False,
    )
    joined = jobs.exclude(conclusion="skipped").annotate(
        category=F("failure__signature__category"),
        signature_id=F("failure__signature_id"),
        event=F("run__event"),
        workflow=F("run__workflow__name"),
    )
    rows = joined.order_by("-created_at", "id").values_list(*FleetJob._fields)[:MAX_JOBS]
    return [job for job in map(FleetJob._make, rows) if job.wait_s is not None or is_abandoned(job)]
