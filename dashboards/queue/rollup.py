"""A day's jobs into the roll-ups that the queue pages read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from django.db import transaction

from dashboards.kit.rollups import DailyRollUp, DayJob, kind_of
from dashboards.queue import half_hours, percentiles
from dashboards.queue.jobs import abandoned_wait, is_abandoned
from dashboards.queue.models import JobCounts, PoolDay, RepositoryDay, RunnerDay, UsageDay, WasteDay
from dashboards.queue.waste import waste_days
from ingest import names
from ingest.models import Job, Repository
from ingest.models.base import batches, content_id
from ingest.parsers.types import MACHINE_FAULTS, Category
from ingest.pools.labels import is_folded

ROWS_A_STATEMENT = 1000
SAMPLED_JOBS = 50  # a pool's machines are alike, so a few of its jobs show how many accelerators each has


class _Work(NamedTuple):
    """One kind of job at one commit."""

    kind: tuple[int, str]
    sha: str


def roll_up(repository: Repository, day: date, jobs: Sequence[DayJob]) -> None:
    picked_up = [job for job in jobs if job.wait_s is not None]
    copies = sum(job.is_copy for job in jobs)
    rows_by_model: dict[type[DailyRollUp], Sequence[DailyRollUp]] = {
        RepositoryDay: [RepositoryDay(jobs=len(jobs), copies=copies)],
        PoolDay: _pool_days(repository, jobs),
        UsageDay: _usage_days(picked_up),
        WasteDay: waste_days(picked_up),
        RunnerDay: runner_days(picked_up),
    }
    for rows in rows_by_model.values():
        for row in rows:
            row.repository_id = repository.pk
            row.day = day

    with transaction.atomic():
        for model, rows in rows_by_model.items():
            model._default_manager.filter(repository=repository, day=day).delete()
            model._default_manager.bulk_create(rows, batch_size=ROWS_A_STATEMENT)


def _pool_days(repository: Repository, jobs: Sequence[DayJob]) -> list[PoolDay]:
    by_pool = defaultdict(list)
    for job in jobs:
        if job.wait_s is not None or is_abandoned(job):
            by_pool[job.pool].append(job)

    workflow_names = dict(repository.workflow_set.values_list("id", "name"))
    accelerators = _accelerators_seen(by_pool.values())
    return [_pool_day(pool, members, workflow_names, accelerators[pool]) for pool, members in by_pool.items()]


def _pool_day(pool: str, jobs: Sequence[DayJob], workflow_names: dict[int, str], gpus_seen: int) -> PoolDay:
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
        gpus_seen=gpus_seen,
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


def _accelerators_seen(pools: Iterable[Sequence[DayJob]]) -> Counter[str]:
    """By pool, the most that a log listed. Where none did, a runner group that is named after one counts as one."""
    sampled_ids = []
    for jobs in pools:
        sampled_ids += [job.id for job in jobs if job.wait_s is not None][:SAMPLED_JOBS]

    most: Counter[str] = Counter()
    for batch in batches(sampled_ids):
        machines = Job.objects.filter(pk__in=batch).values_list("pool", "environment__facts", "runner_group")
        for pool, facts, runner_group in machines.distinct():
            if facts and "gpu_count" in facts:
                most[pool] = max(most[pool], facts["gpu_count"])
            elif names.names_accelerator(runner_group):
                most[pool] = max(most[pool], 1)
    return most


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


def runner_days(jobs: Sequence[DayJob]) -> list[RunnerDay]:
    self_hosted = [job for job in jobs if not (names.is_hosted(job.pool, job.runner) or is_folded(job.pool))]
    blamed_ids = _blamed_on_machines([job for job in self_hosted if _failed(job)])

    rows: dict[str, RunnerDay] = {}
    for job in self_hosted:
        if job.runner not in rows:
            rows[job.runner] = RunnerDay(runner=job.runner, by_job={})
        row = rows[job.runner]
        row.jobs += 1
        row.busy_s += job.duration_s or 0

        if _failed(job):
            _add_failure(row, job, is_blamed=job.id in blamed_ids)
        elif job.conclusion == "success":
            _add_pass(row, job)
    return list(rows.values())


def _failed(job: DayJob) -> bool:
    return job.conclusion in ("failure", "timed_out") or job.category not in (None, Category.CANCELLED)


def _blamed_on_machines(failed: Sequence[DayJob]) -> set[int]:
    """The ids of the failures that count against their machine.

    A commit that is simply broken fails again and again. So unless the fault is plainly the machine's, a failure counts
    only if that work failed nowhere else, and then only once.
    """
    by_work = defaultdict(list)
    for job in failed:
        by_work[_Work(kind_of(job), job.sha)].append(job)

    blamed = {job.id for job in failed if job.category in MACHINE_FAULTS}
    for failures in by_work.values():
        runners = {job.runner for job in failures}
        if len(runners) == 1:
            blamed.add(failures[0].id)
    return blamed


def _add_failure(row: RunnerDay, job: DayJob, is_blamed: bool) -> None:
    cause = job.category or Category.UNKNOWN.value
    row.failures += 1
    row.causes[cause] = row.causes.get(cause, 0) + 1

    if is_blamed:
        counts = _counts_of_kind(row, job)
        counts.jobs += 1
        counts.failures += 1
        if job.category in MACHINE_FAULTS:
            counts.faults += 1


def _add_pass(row: RunnerDay, job: DayJob) -> None:
    counts = _counts_of_kind(row, job)
    counts.jobs += 1
    counts.passes += 1
    counts.passed_seconds += job.duration_s or 0


def _counts_of_kind(row: RunnerDay, job: DayJob) -> JobCounts:
    kind_id = str(content_id(kind_of(job)))
    return row.by_job.setdefault(kind_id, JobCounts())
