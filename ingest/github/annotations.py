"""Fetching what GitHub noted on a red job. Only that says for sure why one was cancelled."""

from datetime import timedelta

from django.db import transaction

from ingest.events import AnnotationsWanted
from ingest.github import client
from ingest.github.never_started import spokesman_of
from ingest.github.permissions import Feature, if_permitted
from ingest.models import RED, Job, LogState, Repository
from ingest.models.base import batches
from ingest.parsers.patterns import Pattern
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

MAX_ANNOTATION = 1000
STOPPED_WITHIN = timedelta(minutes=2)  # the jobs of a cancelled run end one after another
_OF_THE_WHOLE_RUN = Pattern(r"The run was canceled by|Canceling since a higher priority")
_CANCELLED = "The operation was canceled."


def fetch_annotations(job: Job) -> None:
    spokesman = spokesman_of(job)
    if spokesman.annotations is not None:
        messages = spokesman.annotations
    else:
        messages = _from_first_to_be_cancelled(job) or annotations_of(job.repository, spokesman.pk)
    Job.objects.filter(pk__in=[job.pk, spokesman.pk]).update(annotations=messages)


def _from_first_to_be_cancelled(job: Job) -> list[str]:
    """If that job was stopped because the run was cancelled, so was each that outlived it. One request tells."""
    if job.conclusion != "cancelled" or not job.completed_at or not job.runner:
        return []
    if any(step.conclusion == "failure" for step in job.steps):  # its own annotations may hold that error
        return []

    cancelled = Job.objects.filter(run_id=job.run_id, attempt=job.attempt, conclusion="cancelled", is_copy=False)
    just_before = cancelled.filter(completed_at__range=(job.completed_at - STOPPED_WITHIN, job.completed_at))
    first = just_before.exclude(runner="").order_by("completed_at", "id").only("annotations").first()
    if not first or first.pk == job.pk:
        return []

    if first.annotations is None:
        first.annotations = annotations_of(job.repository, first.pk)
        first.save(update_fields=["annotations"])
    if not any(_OF_THE_WHOLE_RUN.search(message) for message in first.annotations):
        return []
    return [text for text in first.annotations if _OF_THE_WHOLE_RUN.search(text) or text == _CANCELLED]


def annotations_of(repository: Repository, job_id: int) -> list[str]:
    path = f"{repository.api_path}/check-runs/{job_id}/annotations"
    rows = if_permitted(repository, Feature.ANNOTATIONS, lambda: client.get(path, per_page=client.PAGE_SIZE).data)
    messages = []
    for row in rows or []:
        if row.get("annotation_level") == "failure" and row.get("message"):
            messages.append(row["message"][:MAX_ANNOTATION])
    return messages


def fill_in_annotations(task: Task[RepositoryKey]) -> None:
    """For when the permission was granted. A red job that has none was refused them."""
    refused = task.repository().job_set.filter(conclusion__in=RED, annotations=[]).exclude(log_state=LogState.PRUNED)
    for job_ids in batches(list(refused.values_list("id", flat=True))):
        jobs = Job.objects.filter(pk__in=job_ids)
        with transaction.atomic():
            jobs.update(annotations=None)
            emit(*map(AnnotationsWanted, jobs))
