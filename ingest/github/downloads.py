"""Logs, annotations and artifacts. Bytes go to the raw store first, and are read from there."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from ingest.config import ARTIFACTS
from ingest.errors import NotYet
from ingest.github import client
from ingest.github.permissions import if_permitted
from ingest.models import RED, Artifact, FileState, Job, LogState, Run, SourceFile
from ingest.models.base import content_id
from ingest.parsers.archives import members
from ingest.parsers.logs.scan import MAX_LOG_BYTES
from ingest.results.reading import attribute_files, read_job
from ingest.storage import raw
from ingest.storage.files import keep
from ingest.work import Priority, Task, kind, owe

UPLOAD_TIME = timedelta(minutes=15)  # within which a finished job's log may still turn up
_NEEDED = ("conclusion", "annotations", "log_state", "created_at", "completed_at", "repository")


@kind("log", needs_github=True)
def fetch_log(task: Task) -> None:
    job = Job.objects.only(*_NEEDED).select_related("repository").filter(pk=task.key, is_copy=False).first()
    if not job:
        return
    row = Job.objects.filter(pk=job.pk)
    if job.conclusion in RED and job.annotations is None:
        row.update(annotations=_annotations(job))
    state = _download_log(job) if job.log_state == LogState.OWED else job.log_state
    row.filter(log_state=LogState.OWED).update(log_state=state)  # after a crash here, this work is still owed
    owe(read_job.owed(job.pk, job.repository_id, min(task.priority, Priority.READ), at=job.created_at))


def _annotations(job: Job) -> list[str]:
    path = f"{job.repository.api_path}/check-runs/{job.pk}/annotations"
    rows = if_permitted(job.repository, "annotations", lambda: client.get(path, per_page=100).data) or []
    return [row["message"][:1000] for row in rows if row.get("annotation_level") == "failure" and row.get("message")]


def _download_log(job: Job) -> str:
    try:
        # One byte over the limit lets the parser see, and say, that the log was cut.
        with client.download(f"{job.repository.api_path}/actions/jobs/{job.pk}/logs", MAX_LOG_BYTES + 1) as (file, _):
            raw.put(job.raw_key, file)
    except client.Refused as refusal:
        if refusal.status == 410:
            return LogState.EXPIRED
        if refusal.status != 404:
            raise
        if job.completed_at and timezone.now() - job.completed_at < UPLOAD_TIME:
            raise NotYet(UPLOAD_TIME / 5) from None
        return LogState.MISSING
    return LogState.STORED


@kind("artifact", needs_github=True)
def fetch_artifact(task: Task) -> None:
    artifact = Artifact.objects.select_related("repository").filter(pk=task.key, state=FileState.OWED).first()
    if not artifact or not Run.objects.filter(pk=artifact.run_id).exists():
        return
    rules, files = ARTIFACTS.get(), []
    path = f"{artifact.repository.api_path}/actions/artifacts/{artifact.pk}/zip"
    try:
        with client.download(path, int(rules.max_mb * 2**20)) as (download, cut):
            artifact.state = FileState.SKIPPED if cut else FileState.READ
            for name, data in () if cut else members(download, artifact.name, artifact.problems, rules.wanted):
                file = SourceFile(
                    id=content_id("artifact", artifact.pk, name),
                    repository_id=artifact.repository_id,
                    run_id=artifact.run_id,
                )
                file.artifact, file.origin, file.name, file.written_at = artifact, "artifact", name, artifact.created_at
                if keep(file, data, only_if_useful=True):
                    files.append(file)
    except client.Refused as refusal:
        if refusal.status not in (404, 410):
            raise
        artifact.state = FileState.EXPIRED
    with transaction.atomic():
        artifact.save()
        SourceFile.objects.bulk_create(files, ignore_conflicts=True)
        if files:
            owe(attribute_files.owed(artifact.run_id, artifact.repository_id, min(task.priority, Priority.READ)))
