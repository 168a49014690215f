"""The jobs that a fleet was asked to run, and how long the abandoned ones waited."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, QuerySet

from dashboards.kit import job_states
from dashboards.kit.rollups import DayJob, passed_on_rerun
from dashboards.queue.machines import Demand, FleetMembers
from dashboards.queue.pools import name_of
from dashboards.queue.waste import waste_kind
from ingest.models import Job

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
    is_abandoned: bool
    has_failed: bool


def abandoned_wait(job: DayJob | FleetJob) -> float:
    ended_at = job.completed_at or job.created_at
    return max(0, (ended_at - job.created_at).total_seconds())


def jobs_of_fleet(members: FleetMembers, start: datetime) -> list[FleetJob]:
    jobs = Job.objects.filter(pool__in=members.pools, runner__in=[*members.runners, ""], created_at__gte=start)
    return newest_of(jobs, MAX_JOBS)


def newest_of(jobs: QuerySet[Job], most: int) -> list[FleetJob]:
    """Those that were picked up or abandoned, newest first."""
    joined = (
        jobs.filter(is_copy=False)
        .exclude(conclusion="skipped")
        .annotate(
            category=F("failure__signature__category"),
            signature_id=F("failure__signature_id"),
            event=F("run__event"),
            workflow=F("run__workflow__name"),
            is_abandoned=job_states.holds(job_states.ABANDONED),
            has_failed=job_states.holds(job_states.FAILED),
        )
    )
    rows = joined.order_by("-created_at", "id").values_list(*FleetJob._fields)[:most]
    return [job for job in map(FleetJob._make, rows) if job.wait_s is not None or job.is_abandoned]


def demands_of(jobs: Sequence[FleetJob]) -> list[Demand]:
    reruns = passed_on_rerun(jobs)

    demands = []
    for job in jobs:
        demand = Demand(job.created_at.timestamp(), job.pool, job.runner, duration=job.duration_s, run_id=job.run_id)
        if job.runner:
            demand.wait = job.wait_s or 0
            demand.wasted = waste_kind(job.category, job.conclusion, job.id in reruns) is not None
        else:
            demand.wait = abandoned_wait(job)
        demands.append(demand)
    return demands


def picked_up_by_pool(demands: Sequence[Demand]) -> dict[str, list[Demand]]:
    """By the pools' names, the one that waited most first."""
    names = {raw_name: name_of(raw_name) for raw_name in {demand.pool for demand in demands}}
    by_name = defaultdict(list)
    for demand in demands:
        if demand.runner:
            by_name[names[demand.pool]].append(demand)

    in_order = sorted(by_name, key=lambda name: (-sum(demand.wait for demand in by_name[name]), name))
    return {name: by_name[name] for name in in_order}
