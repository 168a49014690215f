from typing import Any

from django.db import transaction

from dashboards.failures.models import FailureDay, FlakyJobDay
from dashboards.kit.rollups import changed_days, kind_of, passed_on_rerun
from ingest.parsers.types import Category
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task


def roll_up_days(task: Task[RepositoryKey]) -> None:
    for day, jobs in changed_days(task):
        key: dict[str, Any] = {"repository_id": task.repository_id, "day": day}
        failed = [job for job in jobs if job.signature_id and job.category != Category.CANCELLED and not job.is_copy]
        reruns, groups, flaky = passed_on_rerun(failed), dict[Any, FailureDay](), dict[Any, FlakyJobDay]()
        for job in failed:
            shared = key | {"signature_id": job.signature_id, "workflow_id": job.workflow_id}
            group = groups.setdefault((job.signature_id, job.workflow_id), FailureDay(**shared))
            group.on_default += job.on_default
            rows: list[FailureDay | FlakyJobDay] = [group]
            if job.id in reruns and not job.tests_failed:
                rows.append(
                    flaky.setdefault((job.signature_id, kind_of(job)), FlakyJobDay(**shared, job=kind_of(job)[1]))
                )
            for row in rows:
                row.jobs += 1
                row.seconds += job.duration_s or 0
        with transaction.atomic():
            FailureDay.objects.filter(**key).delete()
            FailureDay.objects.bulk_create(groups.values())
            FlakyJobDay.objects.filter(**key).delete()
            FlakyJobDay.objects.bulk_create(flaky.values())
