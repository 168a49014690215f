"""Fetching one run: its jobs, its earlier attempts, and its state while it is going."""

from django.db import transaction
from django.utils import timezone

from ingest.github import client
from ingest.github.payloads import JobPayload, RunPayload, parsed
from ingest.github.store import change_of, file_priority, store_attempts, store_jobs, store_runs
from ingest.models import Artifact, Attempt, CachedReply, FileState, LogMode, Run
from ingest.models.base import content_id
from ingest.storage.collect import bucket_work
from ingest.work import Task, consequences, kind, later, owe


@kind("run", needs_github=True)
def refresh_run(task: Task) -> None:
    """For a run that is still going, or that a webhook mentioned. An answer that has not changed is free."""
    repository, key = task.repository(), content_id("run", task.key)
    etag = CachedReply.objects.filter(pk=key).values_list("etag", flat=True).first() or ""
    try:
        reply = client.get(f"{repository.api_path}/actions/runs/{task.key}", etag)
    except client.Refused as refusal:
        if refusal.status != 404:
            raise
        # It was deleted while going, so it will never finish.
        if Run.objects.filter(pk=task.key).exclude(status="completed").update(status="completed", conclusion="stale"):
            owe(fetch_jobs.owed(task.key, repository.pk, task.priority))
        return
    with transaction.atomic():
        if not reply.unchanged:
            store_runs(repository, parsed([reply.data], RunPayload))
            CachedReply(
                id=key,
                repository_id=repository.pk,
                etag=reply.headers.get("etag", ""),
                content=None,
                fetched_at=timezone.now(),
            ).save()
        if Run.objects.filter(pk=task.key, has_jobs=False).exists():
            owe(fetch_jobs.owed(task.key, repository.pk, task.priority))


@kind("jobs", needs_github=True)
def fetch_jobs(task: Task) -> None:
    run = Run.objects.select_related("repository", "workflow").filter(pk=task.key).first()
    if not run:
        return
    path, key = f"{run.repository.api_path}/actions/runs/{run.pk}", content_id("jobs", run.pk)
    etag = "" if run.finished else CachedReply.objects.filter(pk=key).values_list("etag", flat=True).first() or ""
    rows, etag = _jobs(path, etag)
    attempts = _earlier_attempts(run, path) if run.attempt > 1 else []
    with transaction.atomic():
        store_jobs(run.pk, parsed(rows, JobPayload))
        store_attempts(attempts)
        if not run.finished:
            CachedReply(
                id=key, repository_id=run.repository_id, etag=etag, content=None, fetched_at=timezone.now()
            ).save()
        elif Run.objects.filter(pk=run.pk, attempt=run.attempt, status="completed").update(has_jobs=True):
            if run.repository.is_news(run.updated_at):
                CachedReply.objects.filter(pk__in=[key, content_id("run", task.key)]).delete()
            owe(*consequences(change_of(run)))
            owe_files(run)


def owe_files(run: Run) -> None:
    if run.repository.logs == LogMode.NONE:
        return
    waiting = Artifact.objects.filter(run_id=run.pk, state=FileState.OWED).values_list("id", flat=True)
    priority = file_priority(run, run.updated_at)
    owe(*(later("artifact", id_, run.repository_id, priority, run.created_at) for id_ in waiting), *bucket_work(run))


def _jobs(path: str, etag: str) -> tuple[list[object], str]:
    rows: list[object] = []
    try:
        for page in range(1, 200):
            reply = client.get(f"{path}/jobs", etag if page == 1 else "", filter="all", per_page=100, page=page)
            if reply.unchanged:
                return [], etag
            rows += reply.data["jobs"]
            if not reply.has_next:
                return rows, reply.headers.get("etag", "") if page == 1 else ""
    except client.Refused as refusal:
        if refusal.status not in (404, 410):
            raise
    return rows, ""


def _earlier_attempts(run: Run, path: str) -> list[RunPayload]:
    known = set(Attempt.objects.filter(run=run, finished=True).values_list("number", flat=True))
    attempts = []
    for number in sorted(set(range(1, run.attempt)) - known):
        try:
            attempts += parsed([client.get(f"{path}/attempts/{number}").data], RunPayload)
        except client.Refused as refusal:
            if refusal.status not in (404, 410):  # the attempt's jobs still tell how it went
                raise
    return attempts
