"""Fetching one run: its jobs, its earlier attempts, and its state while it is going."""

from typing import NamedTuple

from django.db import transaction

from ingest.events import RunFinished
from ingest.github import client
from ingest.github.job_rows import store_jobs
from ingest.github.payloads import JobPayload, RunPayload, parsed
from ingest.github.replies import etag_of, remember
from ingest.github.run_rows import store_attempts, store_runs
from ingest.models import Attempt, CachedReply, Run
from ingest.models.base import content_id
from ingest.work import kinds
from ingest.work.keys import RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

MAX_JOB_PAGES = 200


class _ListedJobs(NamedTuple):
    payloads: list[JobPayload]
    etag: str = ""  # only where one page holds them all


def _run_reply_id(run_id: int) -> int:
    return content_id("run", str(run_id))


def _jobs_reply_id(run_id: int) -> int:
    return content_id("jobs", run_id)


def refresh_run(task: Task[RunKey]) -> None:
    """For a run that is still going, or that a webhook mentioned. An answer that has not changed is free."""
    repository = task.repository()
    run_id = task.key.run_id
    row = Run.objects.filter(pk=run_id)
    its_jobs = Piece(task.key, repository.pk, task.priority)
    try:
        reply = client.get(f"{repository.api_path}/actions/runs/{run_id}", etag_of(_run_reply_id(run_id)))
    except client.Refused as refusal:
        if refusal.status != 404:
            raise
        with transaction.atomic():
            # It was deleted while going, so it will never finish.
            if row.exclude(status="completed").update(status="completed", conclusion="stale"):
                enqueue(kinds.FETCH_JOBS, its_jobs)
        return

    with transaction.atomic():
        if not reply.unchanged:
            store_runs(repository, parsed([reply.data], RunPayload))
            remember(_run_reply_id(run_id), repository.pk, reply.etag)
        if row.filter(has_jobs=False).exists():  # its jobs move on even while the run looks the same
            enqueue(kinds.FETCH_JOBS, its_jobs)


def fetch_jobs(task: Task[RunKey]) -> None:
    run = Run.objects.select_related("repository", "workflow").filter(pk=task.key.run_id).first()
    if not run:
        return

    path = f"{run.repository.api_path}/actions/runs/{run.pk}"
    etag = "" if run.finished else etag_of(_jobs_reply_id(run.pk))
    listed = _list_jobs(path, etag)
    attempts = _earlier_attempts(run, path) if run.attempt > 1 else []
    with transaction.atomic():
        store_jobs(run.pk, listed.payloads)
        store_attempts(attempts)
        if run.finished:
            _finish(run)
        else:
            remember(_jobs_reply_id(run.pk), run.repository_id, listed.etag)


def _finish(run: Run) -> None:
    not_rerun_meanwhile = Run.objects.filter(pk=run.pk, attempt=run.attempt, status="completed")
    if not not_rerun_meanwhile.update(has_jobs=True):
        return
    if run.repository.is_news(run.updated_at):  # so it may have been watched while it went
        CachedReply.objects.filter(pk__in=[_run_reply_id(run.pk), _jobs_reply_id(run.pk)]).delete()
    emit(RunFinished(run))


def _list_jobs(path: str, etag: str) -> _ListedJobs:
    payloads: list[JobPayload] = []
    try:
        for page in range(1, MAX_JOB_PAGES):
            is_first = page == 1
            query = {"filter": "all", "per_page": client.PAGE_SIZE, "page": page}
            reply = client.request("GET", f"{path}/jobs", query, etag if is_first else "")
            if reply.unchanged:
                return _ListedJobs([], etag)
            payloads += client.rows_of(reply.data, JobPayload, "jobs")
            if not reply.has_next:
                return _ListedJobs(payloads, reply.etag if is_first else "")
    except client.Refused as refusal:
        if not refusal.is_gone:
            raise
    return _ListedJobs(payloads)


def _earlier_attempts(run: Run, path: str) -> list[RunPayload]:
    known = set(Attempt.objects.filter(run=run, finished=True).values_list("number", flat=True))
    attempts = []
    for number in range(1, run.attempt):
        if number in known:
            continue
        try:
            attempts += parsed([client.get(f"{path}/attempts/{number}").data], RunPayload)
        except client.Refused as refusal:
            if not refusal.is_gone:  # the attempt's jobs still tell how it went
                raise
    return attempts
