"""Fetching a job's log and annotations. The bytes go to the raw store, and are read from there."""

from datetime import timedelta

from django.utils import timezone

from ingest.errors import NotYet
from ingest.events import JobBytesStored
from ingest.github import client
from ingest.github.never_started import spokesman_of
from ingest.github.permissions import Feature, if_permitted
from ingest.models import RED, Job, LogState
from ingest.parsers.logs.scan import MAX_LOG_BYTES
from ingest.storage import raw
from ingest.work.keys import JobKey
from ingest.work.types import Task
from ingest.work.wiring import emit

UPLOAD_TIME = timedelta(minutes=15)  # within which a finished job's log may still turn up
LOOK_AGAIN = timedelta(minutes=3)
MAX_ANNOTATION = 1000


def fetch_log(task: Task[JobKey]) -> None:
    """It needs no transaction: after a crash between two of its steps, this work is still owed."""
    row = Job.objects.filter(pk=task.key.job_id)
    job = row.filter(is_copy=False).defer("notes").select_related("repository").first()
    if not job:
        return

    if job.conclusion in RED and job.annotations is None:
        _store_annotations(job)
    if job.log_state == LogState.OWED:
        state = _download_log(job)
        row.filter(log_state=LogState.OWED).update(log_state=state)
    emit(JobBytesStored(job, task.priority))


def _store_annotations(job: Job) -> None:
    spokesman = spokesman_of(job)
    messages = _failure_annotations(spokesman) if spokesman.annotations is None else spokesman.annotations
    Job.objects.filter(pk__in=[job.pk, spokesman.pk]).update(annotations=messages)


def _failure_annotations(job: Job) -> list[str]:
    path = f"{job.repository.api_path}/check-runs/{job.pk}/annotations"
    rows = if_permitted(job.repository, Feature.ANNOTATIONS, lambda: client.get(path, per_page=client.PAGE_SIZE).data)
    messages = []
    for row in rows or []:
        if row.get("annotation_level") == "failure" and row.get("message"):
            messages.append(row["message"][:MAX_ANNOTATION])
    return messages


def _download_log(job: Job) -> LogState:
    path = f"{job.repository.api_path}/actions/jobs/{job.pk}/logs"
    try:
        # One byte over the limit lets the parser see, and say, that the log was cut.
        with client.download(path, MAX_LOG_BYTES + 1) as download:
            raw.put(job.raw_key, download.file)
    except client.Refused as refusal:
        if refusal.status == 410:
            return LogState.EXPIRED
        if refusal.status != 404:
            raise
        if job.completed_at and timezone.now() - job.completed_at < UPLOAD_TIME:
            raise NotYet(LOOK_AGAIN) from None
        return LogState.MISSING
    return LogState.STORED
