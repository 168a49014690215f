"""Rolls each changed day's failed jobs up by signature."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from django.db import transaction
from django.db.models import Q

from dashboards.failures.models import FailureDay, FlakyJobDay
from dashboards.kit.rollups import DayJob, changed_days, passed_on_rerun
from ingest.parsers.types import Category
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task


def roll_up_days(task: Task[RepositoryKey]) -> None:
    repository_id = task.repository().pk
    for day, jobs in changed_days(task, wanted=Q(failure__isnull=False)):
        failed = [job for job in jobs if job.has_failed]
        failure_days = _failure_days(repository_id, day, failed)
        flaky_job_days = _flaky_job_days(repository_id, day, failed)

        with transaction.atomic():
            FailureDay.objects.filter(repository_id=repository_id, day=day).delete()
            FailureDay.objects.bulk_create(failure_days)
            FlakyJobDay.objects.filter(repository_id=repository_id, day=day).delete()
            FlakyJobDay.objects.bulk_create(flaky_job_days)


def _failure_days(repository_id: int, day: date, failed: Sequence[DayJob]) -> list[FailureDay]:
    groups = defaultdict(list)
    for job in failed:
        groups[job.signature_id, job.workflow_id].append(job)

    rows = []
    for (signature_id, workflow_id), jobs in groups.items():
        on_default = [job for job in jobs if job.on_default]
        row = FailureDay(
            repository_id=repository_id,
            day=day,
            signature_id=signature_id,
            workflow_id=workflow_id,
            jobs=len(jobs),
            on_default=len(on_default),
            seconds=_seconds_of(jobs),
        )
        rows.append(row)
    return rows


def _flaky_job_days(repository_id: int, day: date, failed: Sequence[DayJob]) -> list[FlakyJobDay]:
    passed_later = passed_on_rerun(failed)
    groups = defaultdict(list)
    for job in failed:
        # Where a test failed, the flake is that test's. A job that no runner took never ran.
        if job.id in passed_later and not job.tests_failed and job.category != Category.NO_RUNNER:
            groups[job.signature_id, job.workflow_id, job.leg].append(job)

    rows = []
    for (signature_id, workflow_id, name), jobs in groups.items():
        row = FlakyJobDay(
            repository_id=repository_id,
            day=day,
            signature_id=signature_id,
            workflow_id=workflow_id,
            job=name,
            jobs=len(jobs),
            seconds=_seconds_of(jobs),
        )
        rows.append(row)
    return rows


def _seconds_of(jobs: Sequence[DayJob]) -> int:
    return sum(job.duration_s or 0 for job in jobs)
