"""Fetching a job's log and annotations. The bytes go to the raw store, and are read from there."""

from datetime import timedelta

from django.utils import timezone

from ingest.errors import NotYet
from ingest.events import JobBytesStored
from ingest.github import client, run_logs
from ingest.github.annotations import fetch_annotations
from ingest.models import RED, Job, LogState
from ingest.parsers.logs.scan import MAX_LOG_BYTES
from ingest.parsers.stop_words import say_runner_is_gone
from ingest.storage import raw
from ingest.work.keys import JobKey
from ingest.work.types import Lane, Task
from ingest.work.wiring import emit

UPLOAD_TIME = timedelta(minutes=15)  # within which a finished job's log may still turn up
LOOK_AGAIN = timedelta(seconds=15)  # at first; the pause grows with the time that it has been missing


def fetch_log(task: Task[JobKey]) -> None:
    """It needs no transaction: after a crash between two of its steps, this work is still owed."""
    row = Job.objects.filter(pk=task.key.job_id)
    job = row.filter(is_copy=False).defer("notes").select_related("repository").first()
    if not job:
        return

    lacks_annotations = job.conclusion in RED and job.annotations is None
    # Most failures' logs say all that their annotations do. A new one's alert cannot wait to find out.
    log_may_suffice = job.conclusion == "failure" and Lane.HISTORY.holds(task.priority)
    if lacks_annotations and not log_may_suffice:
        fetch_annotations(job)

    if job.log_state == LogState.OWED:
        run_logs.wait_for_archive(job, task)
        job.log_state = _download_log(job)
        row.filter(log_state=LogState.OWED).update(log_state=job.log_state)

    # A log that is about to be read asks for them itself, if it needs them.
    if lacks_annotations and log_may_suffice and job.log_state != LogState.STORED:
        fetch_annotations(job)
    emit(JobBytesStored(job, task.priority))


def _download_log(job: Job) -> LogState:
    path = f"{job.repository.api_path}/actions/jobs/{job.pk}/logs"
    try:
        # One byte over the limit lets the parser see, and say, that the log was cut.
        with client.download(path, MAX_LOG_BYTES + 1) as download:
            raw.put(job.raw_key, download.file)
    except client.Refused as refusal:
        if refusal.status == 410:
            run_logs.note_expired(job)
            return LogState.EXPIRED
        if refusal.status != 404:
            raise
        missing_for = timezone.now() - job.completed_at if job.completed_at else UPLOAD_TIME
        if missing_for < UPLOAD_TIME and not _has_lost_its_runner(job):
            raise NotYet(max(LOOK_AGAIN, missing_for / 2)) from None
        return LogState.MISSING
    return LogState.STORED


def _has_lost_its_runner(job: Job) -> bool:
    """Then nobody is left to upload its log."""
    annotations = Job.objects.filter(pk=job.pk).values_list("annotations", flat=True).first()
    return say_runner_is_gone(annotations or ())
