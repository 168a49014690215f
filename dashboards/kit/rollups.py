"""What the daily roll-ups share. They are keyed by raw facts, so no setting or judgement forces a rebuild."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from django.db import models

from dashboards.kit.scope import start_of
from ingest import names
from ingest.models import Job, Repository
from ingest.work import Task

_FIELDS = ("id", "run_id", "attempt", "name", "conclusion", "created_at", "completed_at", "pool", "runner", "is_copy")
_FIELDS += ("wait_s", "duration_s", "setup_s", "tests_failed")  # type: ignore[assignment]
_JOINED = {
    "workflow_id": "run__workflow_id",
    "event": "run__event",
    "sha": "run__sha",
    "on_default": "run__on_default",
    "signature_id": "failure__signature_id",
    "category": "failure__signature__category",
    "failed_step": "failure__step",
}


class Joined(models.Aggregate):
    """Binary values end to end, in no particular order."""

    name = "Joined"
    template = "STRING_AGG(%(expressions)s, '')"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="GROUP_CONCAT(HEX(%(expressions)s), '')", **extra)

    def convert_value(self, value: Any, *_context: Any) -> bytes:
        return bytes.fromhex(value) if isinstance(value, str) else value or b""


class DailyRollUp(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.DateField()

    class Meta:
        abstract = True


def changed_days(task: Task) -> Iterator[tuple[date, list[Any]]]:
    """Each day to recompute, with its jobs. A day whose jobs were pruned keeps its roll-ups."""
    repository = task.repository()
    for day in sorted(map(date.fromisoformat, task.parts), reverse=True):
        start = start_of(day)
        if start + timedelta(days=1) > repository.since:
            jobs = Job.objects.filter(
                repository=repository, created_at__gte=start, created_at__lt=start + timedelta(days=1)
            )
            joined = jobs.annotate(**{name: models.F(path) for name, path in _JOINED.items()}).order_by("id")
            yield day, list(joined.values_list(*_FIELDS, *_JOINED, named=True))


def passed_on_rerun(jobs: list[Any]) -> set[int]:
    """The ids of the failed jobs that a later attempt got to pass."""
    failed = [job for job in jobs if job.signature_id and job.category != "cancelled" and not job.is_copy]
    reruns = Job.objects.filter(
        run_id__in={job.run_id for job in failed}, attempt__gt=1, conclusion="success", is_copy=False
    )
    last_pass = {
        (run, name): attempt
        for run, name, attempt in reruns.order_by("attempt").values_list("run_id", "name", "attempt")
    }
    return {job.id for job in failed if last_pass.get((job.run_id, job.name), 0) > job.attempt}


def kind_of(job: Any) -> tuple[int, str]:
    return job.workflow_id, names.family(job.name)
