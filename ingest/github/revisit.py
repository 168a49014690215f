"""Mending, after an upgrade, the jobs that an earlier release took GitHub's word for."""

from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from ingest.events import AnnotationsWanted
from ingest.github.never_started import GIVES_UP_FROM
from ingest.github.wanted import has_something_to_fetch
from ingest.work import kinds
from ingest.work.keys import RepositoryKey, RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

KEPT_BY_GITHUB = timedelta(days=90)  # unless the repository says otherwise


def revisit(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    jobs = repository.job_set.filter(created_at__gte=timezone.now() - KEPT_BY_GITHUB, run__has_jobs=True)

    left_unfinished = ~Q(status="completed")
    may_be_check_run = Q(runner="", steps=[], conclusion__in=("success", "failure", "neutral"))
    doubtful = jobs.filter(left_unfinished | may_be_check_run).values_list("run_id", "run__created_at").distinct()
    enqueue(kinds.FETCH_JOBS, *[Piece(RunKey(run_id), repository.pk, at=at) for run_id, at in doubtful])

    never_started = jobs.filter(conclusion="cancelled", runner="", is_copy=False, annotations__isnull=True)
    long_waiting = never_started.filter(completed_at__gte=F("created_at") + GIVES_UP_FROM)
    emit(*map(AnnotationsWanted, filter(has_something_to_fetch, long_waiting.select_related("run__repository"))))
