"""A day's jobs into the roll-ups that the queue pages read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from django.db import transaction

from dashboards.kit.rollups import ONE_DAY, DailyRollUp, DayJob, passed_on_rerun
from dashboards.kit.scope import start_of
from dashboards.queue import half_hours, percentiles
from dashboards.queue.gaps import gap_days
from dashboards.queue.jobs import abandoned_wait
from dashboards.queue.models import GapDay, NodeDay, PoolDay, RepositoryDay, RunnerDay, UsageDay, WasteDay
from dashboards.queue.nodes import nodes_of, place_jobs
from dashboards.queue.runner_days import lone_runners, machine_rows
from dashboards.queue.waste import waste_days
from ingest import names
from ingest.models import Job, Repository
from ingest.models.base import batches

ROWS_A_STATEMENT = 1000
SAMPLED_JOBS = 50  # a pool's machines are alike, so a few of its jobs show how many accelerators each has


@dataclass
class _Accelerators:
    """The most that any of a pool's runners was seen to have."""

    listed: int = 0  # in a log
    is_in_named_group: bool = False  # a runner group that is named after one


def roll_up(repository: Repository, day: date, jobs: Sequence[DayJob]) -> None:
    picked_up = [job for job in jobs if job.wait_s is not None]
    copies = sum(job.is_copy for job in jobs)
    reruns = passed_on_rerun(picked_up)
    of_day = repository.job_set.filter(created_at__gte=start_of(day), created_at__lt=start_of(day) + ONE_DAY)
    nodes = nodes_of(picked_up)
    machines = machine_rows(picked_up, nodes)
    rows_by_model: dict[type[DailyRollUp], Sequence[DailyRollUp]] = {
        RepositoryDay: [RepositoryDay(jobs=len(jobs), copies=copies)],
        PoolDay: _pool_days(repository, jobs, nodes),
        UsageDay: _usage_days(picked_up),
        WasteDay: waste_days(picked_up, reruns),
        GapDay: gap_days(picked_up, of_day, reruns),
        RunnerDay: machines.runners,
        NodeDay: machines.nodes,
    }
    for rows in rows_by_model.values():
        for row in rows:
            row.repository_id = repository.pk
            row.day = day

    with transaction.atomic():
        for model, rows in rows_by_model.items():
            model._default_manager.filter(repository=repository, day=day).delete()
            model._default_manager.bulk_create(rows, batch_size=ROWS_A_STATEMENT)
        place_jobs(repository.pk, day, picked_up, nodes)


def _pool_days(repository: Repository, jobs: Sequence[DayJob], nodes: dict[str, str]) -> list[PoolDay]:
    by_pool = defaultdict(list)
    for job in jobs:
        if job.wait_s is not None or job.is_abandoned:
            by_pool[job.pool].append(job)

    workflow_names = dict(repository.workflow_set.values_list("id", "name"))
    accelerators = _accelerators_seen(by_pool.values())
    rows = [_pool_day(pool, members, workflow_names, accelerators[pool]) for pool, members in by_pool.items()]
    for row in rows:
        if lone := lone_runners([job for job in by_pool[row.pool] if job.wait_s is not None], nodes):
            row.lone_runners = len(lone)
            row.lone_runner = lone[-1]
    return rows


def _pool_day(
    pool: str, jobs: Sequence[DayJob], workflow_names: dict[int, str], accelerators: _Accelerators
) -> PoolDay:
    picked_up = []
    waits = []
    abandoned_waits = []
    for job in jobs:
        if job.wait_s is None:
            abandoned_waits.append(abandoned_wait(job))
        else:
            picked_up.append(job)
            waits.append(half_hours.Wait(job.created_at, job.wait_s))

    seconds = [wait.seconds for wait in waits]
    return PoolDay(
        pool=pool,
        jobs=len(picked_up),
        waits=percentiles.pack(seconds),
        wait_s=sum(seconds),
        worst_s=max(seconds, default=0),
        busy_s=sum(job.duration_s or 0 for job in picked_up),
        abandoned=len(abandoned_waits),
        abandoned_waits=percentiles.pack(abandoned_waits),
        half_hours=half_hours.pack(waits),
        peak=_most_at_once(picked_up),
        gpus_seen=max(accelerators.listed, int(accelerators.is_in_named_group)),
        gpus_listed=accelerators.listed,
        gpu_named=_count_naming_accelerator(picked_up, workflow_names),
    )


def _most_at_once(jobs: Sequence[DayJob]) -> int:
    # At one moment an end sorts before a start, so a handover is no overlap.
    steps = []
    for job in jobs:
        if job.duration_s and job.wait_s is not None:
            start = job.created_at.timestamp() + job.wait_s
            steps.append((start, +1))
            steps.append((start + job.duration_s, -1))

    running = 0
    most = 0
    for _moment, step in sorted(steps):
        running += step
        most = max(most, running)
    return most


def _accelerators_seen(pools: Iterable[Sequence[DayJob]]) -> dict[str, _Accelerators]:
    sampled_ids = []
    for jobs in pools:
        sampled_ids += [job.id for job in jobs if job.wait_s is not None][:SAMPLED_JOBS]

    seen: dict[str, _Accelerators] = defaultdict(_Accelerators)
    for batch in batches(sampled_ids):
        machines = Job.objects.filter(pk__in=batch).values_list("pool", "environment__facts", "runner_group")
        for pool, facts, runner_group in machines.distinct():
            if facts and "gpu_count" in facts:
                seen[pool].listed = max(seen[pool].listed, facts["gpu_count"])
            elif names.names_accelerator(runner_group):
                seen[pool].is_in_named_group = True
    return seen


def _count_naming_accelerator(jobs: Sequence[DayJob], workflow_names: dict[int, str]) -> int:
    """On GitHub's own runners, such a job only builds for one."""
    count = 0
    for job in jobs:
        if not names.is_hosted(job.pool, job.runner):
            count += names.names_accelerator(f"{job.name} {workflow_names.get(job.workflow_id)}")
    return count


def _usage_days(jobs: Sequence[DayJob]) -> list[UsageDay]:
    rows: dict[tuple[str, int, str], UsageDay] = {}
    for job in jobs:
        key = (job.pool, job.workflow_id, job.event)
        if key not in rows:
            rows[key] = UsageDay(pool=job.pool, workflow_id=job.workflow_id, event=job.event)
        row = rows[key]
        row.jobs += 1
        row.wait_s += job.wait_s or 0
        row.busy_s += job.duration_s or 0
    return list(rows.values())
