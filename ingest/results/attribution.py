"""Giving a run's files to its jobs. Any log or file can change the outcome, so it is done once they are all here."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction

from ingest.errors import NotYet
from ingest.events import FilesAttributed
from ingest.models import Artifact, FileState, LogState, Measurement, Run, Session, SourceFile, Work
from ingest.models.base import batches
from ingest.models.files import COLLECTED_FOR_RUN
from ingest.results.authors import Authors
from ingest.work import kinds
from ingest.work.keys import ArtifactKey, FileKey, JobKey, Key, RunKey
from ingest.work.queue import names_of, pending
from ingest.work.types import Lane, Priority, Task, WorkKind
from ingest.work.wiring import emit

LOG_KINDS = (kinds.FETCH_LOG, kinds.AWAIT_PASSES, kinds.READ_JOB)
# Each arrival enqueues it anew, but for a log that was being read just as the run's first file was stored.
FIRST_LOOK_AGAIN = timedelta(seconds=2)  # it doubles with each wait
MAX_DOUBLINGS = 5
ESSENTIAL_WAITS = 3  # a longer wait is for a backfill, and must not hold up the first summary
KEYS_A_QUERY = 20  # nearly always the first is on its way


def attribute_files(task: Task[RunKey]) -> None:
    run = Run.objects.filter(pk=task.key.run_id).first()
    if not run:
        return
    if _is_more_coming(run, task.priority):
        delay = FIRST_LOOK_AGAIN * 2 ** min(task.waits, MAX_DOUBLINGS)
        raise NotYet(delay, essential=task.waits < ESSENTIAL_WAITS)

    jobs = run.jobs.filter(is_copy=False, duration_s__isnull=False).select_related("repository").order_by("id")
    authors = Authors(list(jobs), set(Artifact.objects.filter(run_id=run.pk).values_list("id", flat=True)))

    moved: dict[int | None, list[int]] = defaultdict(list)  # the ids of files, by their new job's
    job_ids: set[int] = set()
    loose_ids = set()
    placed_ids = []  # of files that had no job before
    for file in run.files.filter(origin__in=COLLECTED_FOR_RUN, stored=True).select_related("artifact"):
        author = authors.of(file)
        author_id = author.pk if author else None
        if author_id != file.job_id:
            moved[author_id].append(file.pk)
            job_ids.update(filter(None, (file.job_id, author_id)))
        if not author:
            loose_ids.add(file.pk)
        elif not file.job_id:
            placed_ids.append(file.pk)

    with transaction.atomic():
        for author_id, file_ids in moved.items():
            for batch in batches(file_ids):
                SourceFile.objects.filter(pk__in=batch).update(job_id=author_id)
        loose_ids |= _counted_by_themselves(placed_ids)
        emit(FilesAttributed(run.repository_id, job_ids, loose_ids, task.priority))


def _is_more_coming(run: Run, priority: Priority) -> bool:
    unread = run.jobs.filter(log_state__in=(LogState.OWED, LogState.STORED)).values_list("id", flat=True)
    owed = Artifact.objects.filter(run_id=run.pk, state=FileState.OWED).values_list("id", flat=True)
    if _is_awaited(LOG_KINDS, [JobKey(job_id) for job_id in unread], priority):
        return True
    return _is_awaited([kinds.FETCH_ARTIFACT], [ArtifactKey(artifact_id) for artifact_id in owed], priority)


def _is_awaited(work_kinds: Collection[WorkKind[Any]], keys: Sequence[Key], priority: Priority) -> bool:
    work = pending().filter(kind__in=names_of(work_kinds))
    if Lane.LIVE.holds(priority):
        work = work.filter(priority__lte=Lane.LIVE.last)  # a backfill takes hours
    return any(work.filter(key__in=list(map(str, batch))).exists() for batch in batches(keys, KEYS_A_QUERY))


def _counted_by_themselves(file_ids: Sequence[int]) -> set[int]:
    """Those with rows of their own to give up, or that are being read for some. Most get a job before that."""
    found: set[int] = set()
    for batch in batches(file_ids):
        reading = Work.objects.filter(kind=kinds.READ_LOOSE_FILE.name, key__in=[str(FileKey(pk)) for pk in batch])
        found.update(FileKey.parse(key).file_id for key in reading.values_list("key", flat=True))
        found.update(Session.objects.filter(file__in=batch, job=None).values_list("file", flat=True))
        measured = Measurement.objects.filter(owner__in=[-pk for pk in batch])
        found.update(-owner for owner in measured.values_list("owner", flat=True).distinct())
    return found
