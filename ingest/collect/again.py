"""Collecting, for runs that are already stored, what the settings did not allow or name before."""

from datetime import datetime

from django.db import transaction

from ingest.config import ARTIFACTS, BUCKETS, LINKS
from ingest.events import FilesListed
from ingest.models import Artifact, FileState, Repository
from ingest.models.base import batches
from ingest.results.rereading import note_rereading
from ingest.storage import links
from ingest.work import kinds
from ingest.work.keys import JobKey, StoredUntilKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit


def collect_again(task: Task[StoredUntilKey]) -> None:
    repository = task.repository()
    _want_skipped_artifacts(repository, task.key.until)
    look_in_buckets(repository, task.key.until, repository.since)
    _follow_allowed_links(repository, task.key.until)


def _want_skipped_artifacts(repository: Repository, stored_until: datetime | None) -> None:
    settings = ARTIFACTS.get()
    skipped = repository.artifact_set.filter(state=FileState.SKIPPED, size__lte=settings.max_bytes)
    wanted = [artifact for artifact in skipped.iterator() if settings.wanted(artifact.name)]
    for batch in batches(wanted):
        runs = repository.run_set.filter(pk__in={artifact.run_id for artifact in batch}, has_jobs=True)
        with transaction.atomic():
            note_rereading(repository, stored_until)
            Artifact.objects.filter(pk__in=[artifact.pk for artifact in batch]).update(state=FileState.OWED)
            emit(*map(FilesListed, runs.select_related("workflow")))


def look_in_buckets(repository: Repository, stored_until: datetime | None, since: datetime) -> None:
    if not BUCKETS.get():
        return
    note_rereading(repository, stored_until)
    runs = repository.run_set.filter(has_jobs=True, created_at__gte=since)
    for run in runs.select_related("workflow").iterator():
        emit(FilesListed(run))


def _follow_allowed_links(repository: Repository, stored_until: datetime | None) -> None:
    if not LINKS.get().allow:
        return
    note_rereading(repository, stored_until)
    for job in repository.job_set.filter(notes__has_key="links").only("notes", "created_at", "repository").iterator():
        if any(links.is_allowed(link.url) for link in job.notes.links):
            enqueue(kinds.COLLECT_LINKS, Piece(JobKey(job.pk), repository.pk, at=job.created_at))
