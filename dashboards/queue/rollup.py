"""A day's jobs into the roll-ups that the queue pages read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date
from itertools import accumulate
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Model

from dashboards.kit.rollups import kind_of, passed_on_rerun
from dashboards.queue import percentiles
from dashboards.queue.models import PoolDay, RepositoryDay, RunnerDay, UsageDay, WasteDay
from ingest import names
from ingest.models import Job, Repository
from ingest.models.base import content_id
from ingest.parsers.types import MACHINE_FAULTS, Category

WASTE = {
    "hang": "Hangs",
    "infrastructure": "Infrastructure failures",
    "rerun": "Flaky failures that were re-run",
    "superseded": "Superseded runs",
    "setup": "Set-up steps",
}
INFRASTRUCTURE = {*MACHINE_FAULTS, Category.NETWORK}


def is_abandoned(job: Any) -> bool:
    return bool(job.conclusion == "cancelled" and not job.runner and not job.is_copy and job.completed_at)


def abandoned_wait(job: Any) -> float:
    return max(0, (job.completed_at - job.created_at).total_seconds())


def waste_kind(job: Any, rerun_passed: bool) -> str | None:
    """Why a whole job's time bought nothing. Each job has one reason at most, so each hour counts once."""
    if job.category == Category.TIMEOUT:
        return "hang"
    if job.category in INFRASTRUCTURE:
        return "infrastructure"
    return "rerun" if rerun_passed else "superseded" if job.conclusion == "cancelled" else None


def roll_up(repository: Repository, day: date, jobs: Sequence[Any]) -> None:
    key = {"repository": repository, "day": day}
    picked_up = [job for job in jobs if job.wait_s is not None]
    rows: dict[type[Model], Sequence[Model]] = {
        RepositoryDay: [RepositoryDay(**key, jobs=len(jobs), copies=sum(job.is_copy for job in jobs))],
        PoolDay: _pools(key, jobs),
        UsageDay: _usage(key, picked_up),
        WasteDay: _waste(key, picked_up),
        RunnerDay: runner_days(key, picked_up),
    }
    with transaction.atomic():
        for model, fresh in rows.items():
            model._default_manager.filter(**key).delete()
            model._default_manager.bulk_create(fresh, batch_size=1000)


def _pools(key: dict[str, Any], jobs: Sequence[Any]) -> list[PoolDay]:
    by_pool = defaultdict(list)
    for job in jobs:
        if job.wait_s is not None or is_abandoned(job):
            by_pool[job.pool].append(job)
    workflows = dict(key["repository"].workflow_set.values_list("id", "name"))
    rows = []
    for pool, members in by_pool.items():
        ran, abandoned = [job for job in members if job.wait_s is not None], [j for j in members if j.wait_s is None]
        waits, half_hours = [job.wait_s for job in ran], np.zeros((2, 48), "<f4")
        for job in ran:
            created = job.created_at.astimezone(UTC)
            half_hours[:, created.hour * 2 + created.minute // 30] += 1, job.wait_s
        own = [job for job in ran if not names.is_hosted(pool, job.runner)]
        row = PoolDay(
            **key, pool=pool, jobs=len(ran), wait_s=sum(waits), worst_s=max(waits, default=0), peak=_peak(ran)
        )
        row.waits, row.half_hours = percentiles.pack(waits), half_hours.tobytes()
        row.busy_s, row.abandoned = sum(job.duration_s or 0 for job in ran), len(abandoned)
        row.abandoned_waits = percentiles.pack([abandoned_wait(job) for job in abandoned])
        row.gpu_named = sum(names.names_accelerator(f"{job.name} {workflows.get(job.workflow_id)}") for job in own)
        sample = Job.objects.filter(pk__in=[job.id for job in ran[:50]]).values_list(
            "environment__facts", "runner_group"
        )
        row.gpus_seen = max(
            ((facts or {}).get("gpu_count", names.names_accelerator(g)) for facts, g in sample), default=0
        )
        rows.append(row)
    return rows


def _peak(jobs: Sequence[Any]) -> int:
    spans = [(job.created_at.timestamp() + job.wait_s, job.duration_s) for job in jobs if job.duration_s]
    steps = sorted(step for start, seconds in spans for step in ((start, 1), (start + seconds, -1)))
    return max(accumulate(step for _, step in steps), default=0)


def _usage(key: dict[str, Any], jobs: Sequence[Any]) -> list[UsageDay]:
    rows: dict[tuple[Any, ...], UsageDay] = {}
    for job in jobs:
        if (group := (job.pool, job.workflow_id, job.event)) not in rows:
            rows[group] = UsageDay(**key, pool=job.pool, workflow_id=job.workflow_id, event=job.event)
        rows[group].jobs += 1
        rows[group].wait_s += job.wait_s
        rows[group].busy_s += job.duration_s or 0
    return list(rows.values())


def _waste(key: dict[str, Any], jobs: list[Any]) -> list[WasteDay]:
    rows: dict[tuple[Any, ...], WasteDay] = {}
    reruns = passed_on_rerun(jobs)
    hung = Job.objects.in_bulk([job.id for job in jobs if job.category == Category.TIMEOUT])
    for job in jobs:
        kind = waste_kind(job, job.id in reruns)
        seconds, step = (job.duration_s or 0, "") if kind else (job.setup_s, "")
        if kind == "hang":
            step = job.failed_step
            seconds = _seconds_in(hung[job.id], step) or seconds  # the steps before it did their work
        if seconds:
            # Set-up and superseded time is spread over every job, so the workflow is the useful offender.
            family = names.family(job.name) if kind not in (None, "superseded") else ""
            if (group := (job.pool, kind or "setup", job.workflow_id, family, step)) not in rows:
                rows[group] = WasteDay(
                    **key, **dict(zip(("pool", "kind", "workflow_id", "job", "step"), group, strict=True))
                )
            rows[group].jobs += 1
            rows[group].seconds += seconds
    return list(rows.values())


def _seconds_in(job: Job, step_name: str) -> int:
    for step in job.steps:
        if step.name == step_name and step.started_at and (end := step.completed_at or job.completed_at):
            return max(0, min(round((end - step.started_at).total_seconds()), job.duration_s or 0))
    return 0


def runner_days(key: dict[str, Any], jobs: Sequence[Any]) -> list[RunnerDay]:
    own = [job for job in jobs if not names.is_hosted(job.pool, job.runner)]
    failed = [
        job for job in own if job.conclusion in ("failure", "timed_out") or job.category not in (None, "cancelled")
    ]
    failed_ids, failed_on = {job.id for job in failed}, defaultdict(set)
    for job in failed:
        failed_on[kind_of(job), job.sha].add(job.runner)
    rows: dict[str, RunnerDay] = {}
    counted: set[tuple[Any, ...]] = set()
    for job in own:
        if job.runner not in rows:
            rows[job.runner] = RunnerDay(**key, runner=job.runner)
        row, work = rows[job.runner], (kind_of(job), job.sha)
        row.jobs += 1
        row.busy_s += job.duration_s or 0
        if job.id in failed_ids:
            row.failures += 1
            row.causes = dict(Counter(row.causes) + Counter([job.category or "unknown"]))
        elif job.conclusion != "success":
            continue
        fault, passed = job.category in MACHINE_FAULTS, job.id not in failed_ids
        # A commit that is simply broken fails again and again, and must count against no machine more than once.
        if not passed and not fault and (len(failed_on[work]) > 1 or work in counted):
            continue
        counted |= set() if passed else {work}
        tally = row.by_job.setdefault(str(content_id(kind_of(job))), [0] * 5)
        for index, amount in enumerate((1, not passed, fault, passed, passed * (job.duration_s or 0))):
            tally[index] += amount
    return list(rows.values())
