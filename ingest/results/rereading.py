"""Reading stored logs and files again, with today's rules. It needs no request, and replays no alert."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from ingest.events import SeriesChanged
from ingest.models import Job, LogState, Repository
from ingest.models.base import batches
from ingest.models.files import COLLECTED_FOR_RUN
from ingest.results.stored_series import restate_series
from ingest.work import kinds
from ingest.work.keys import FileKey, JobKey, RunKey, StoredUntilKey
from ingest.work.queue import enqueue
from ingest.work.types import K, Piece, Priority, Task, WorkKind
from ingest.work.wiring import emit

EVER = datetime.fromtimestamp(0, UTC)


def read_again(task: Task[StoredUntilKey]) -> None:
    repository = task.repository()
    with transaction.atomic():
        if series_ids := restate_series(repository.pk):
            note_rereading(repository, task.key.until)
            emit(SeriesChanged(repository.pk, series_ids))
    enqueue_rereading(repository, task.key.until)


def note_rereading(repository: Repository, stored_until: datetime | None) -> None:
    """What is found from now on in facts older than `stored_until` is no news.

    That is the last poll and not the present, or what broke while ciwatch was being upgraded would never be told.
    """
    mark = stored_until or repository.added_at
    if repository.reparsed_at:
        mark = max(mark, repository.reparsed_at + timedelta(microseconds=1))  # each rereading has a mark of its own
    repository.reparsed_at = mark
    repository.save(update_fields=["reparsed_at"])


def enqueue_rereading(repository: Repository, stored_until: datetime | None, since: datetime = EVER) -> int:
    """Returns how many jobs will be read."""
    # A cause that came from annotations alone is read again too.
    has_bytes = Q(log_state=LogState.READ) | Q(files__stored=True) | Q(failure__isnull=False)
    jobs = repository.job_set.filter(has_bytes, created_at__gte=since).exclude(log_state=LogState.PRUNED)
    loose_files = repository.sourcefile_set.filter(job=None, stored=True, written_at__gte=since)
    file_ids = list(loose_files.values_list("id", flat=True))
    if not (file_ids or jobs.exists()):
        return 0

    note_rereading(repository, stored_until)
    file_pieces = [Piece(FileKey(file_id), repository.pk, Priority.REPARSE) for file_id in file_ids]
    _enqueue_in_batches(kinds.READ_LOOSE_FILE, file_pieces)

    collected = repository.sourcefile_set.filter(origin__in=COLLECTED_FOR_RUN, stored=True, written_at__gte=since)
    run_ids = set(collected.values_list("run_id", flat=True))
    run_pieces = [Piece(RunKey(run_id), repository.pk, Priority.REPARSE) for run_id in run_ids if run_id]
    _enqueue_in_batches(kinds.ATTRIBUTE_FILES, run_pieces)
    return enqueue_jobs(jobs.distinct(), Priority.REPARSE)


def enqueue_jobs(jobs: QuerySet[Job], priority: Priority) -> int:
    rows = jobs.values_list("id", "repository_id", "created_at", named=True)
    pieces = [Piece(JobKey(row.id), row.repository_id, priority, at=row.created_at) for row in rows]
    _enqueue_in_batches(kinds.READ_JOB, pieces)
    return len(pieces)


def _enqueue_in_batches(kind: WorkKind[K], pieces: Sequence[Piece[K]]) -> None:
    """Short transactions, so that other writers get their turn."""
    for batch in batches(pieces):
        with transaction.atomic():
            enqueue(kind, *batch)
