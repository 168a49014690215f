"""Finding out what is new: a poll each minute, and an hourly scan for re-runs of older runs.

Listings are read unfiltered, because filtered ones come from a search index that lags and stops at 1,000 results.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ingest.config import ARTIFACTS
from ingest.errors import UserError
from ingest.github import client
from ingest.github.payloads import (
    ArtifactPayload,
    PullRequestPayload,
    RepositoryPayload,
    RunPayload,
    WorkflowPayload,
    parsed,
)
from ingest.github.permissions import if_permitted
from ingest.github.runs import owe_files, refresh_run
from ingest.github.store import store_runs, tie_to_pull_requests
from ingest.models import Artifact, CachedReply, FileState, LogMode, PullRequest, Repository, Run, Workflow
from ingest.models.base import content_id
from ingest.work import Change, Priority, Task, consequences, kind, owe, periodic

POLL_EVERY, SCAN_EVERY = timedelta(minutes=1), timedelta(hours=1)
RERUN_WINDOW = timedelta(days=31)
OVERLAP = timedelta(minutes=30)  # a run can appear in the listing some time after it was created

# Stores a page's rows and returns their times.
Store = Callable[[Repository, Any], Sequence[datetime]]


def _page(repository: Repository, path: str, store: Store, **query: Any) -> tuple[datetime | None, bool, int]:
    """Store one page, with its ETag. Returns its oldest time, whether one follows, and the listing's length."""
    key = content_id(repository.pk, repository.since.timestamp(), path, sorted(query.items()))
    cached = CachedReply.objects.filter(pk=key).first()
    reply = client.get(f"{repository.api_path}/{path}", cached.etag if cached else "", per_page=100, **query)
    if not (cached and reply.unchanged):
        with transaction.atomic():
            times = store(repository, reply.data)
            total = reply.data.get("total_count", 0) if isinstance(reply.data, dict) else 0
            content = [min(times).isoformat() if times else None, reply.has_next, total]
            cached = CachedReply(
                id=key,
                repository_id=repository.pk,
                etag=reply.headers.get("etag", ""),
                content=content,
                fetched_at=timezone.now(),
            )
            cached.save()
    oldest, more, total = cached.content or (None, False, 0)
    return datetime.fromisoformat(oldest) if oldest else None, more, total


def _pages_back_to(horizon: datetime, repository: Repository, path: str, store: Store, **query: Any) -> bool:
    for page in range(1, 1000):
        oldest, more, _ = _page(repository, path, store, page=page, **query)
        if not more or (oldest and oldest < horizon):
            break
    return True


def _store_runs(repository: Repository, data: Any) -> list[datetime]:
    runs = parsed(data["workflow_runs"], RunPayload)
    store_runs(repository, [run for run in runs if run.created_at >= repository.since])
    return [run.created_at for run in runs]


def _store_workflows(repository: Repository, data: Any) -> list[datetime]:
    known = {row[0]: row[1:] for row in repository.workflow_set.values_list("id", "name", "state")}
    for each in parsed(data["workflows"], WorkflowPayload):
        Workflow(
            id=each.id,
            repository_id=repository.pk,
            name=each.name,
            path=each.path,
            state=each.state,
            updated_at=each.updated_at,
        ).save()
        if each.id in known and known[each.id] != (each.name, each.state):
            owe(*consequences(Change(repository.pk, each.id, scheduled=True)))
    return []


def _store_artifacts(repository: Repository, data: Any) -> list[datetime]:
    listed, rules = parsed(data["artifacts"], ArtifactPayload), ARTIFACTS.get()
    known = set(Artifact.objects.filter(pk__in=[each.id for each in listed]).values_list("id", flat=True))
    new = [
        Artifact(
            id=each.id,
            repository_id=repository.pk,
            run_id=each.workflow_run.id,
            name=each.name,
            size=each.size_in_bytes,
            created_at=each.created_at,
        )
        for each in listed
        if each.id not in known and each.created_at >= repository.since and each.workflow_run.id and not each.expired
    ]
    for artifact in new:
        if artifact.size > rules.max_mb * 2**20 or not rules.wanted(artifact.name):
            artifact.state = FileState.SKIPPED
    Artifact.objects.bulk_create(new, ignore_conflicts=True)
    # The lock keeps a run from finishing between this look at it and the commit.
    runs = Run.objects.select_for_update(no_key=True).filter(pk__in={each.run_id for each in new}).order_by("id")
    for run in runs:
        if run.has_jobs:
            owe_files(run)
    return [each.created_at for each in listed]


def _store_pull_requests(repository: Repository, data: Any) -> list[datetime]:
    listed = {each.number: each for each in parsed(data, PullRequestPayload)}.values()
    pulls = [
        PullRequest(
            repository=repository,
            number=each.number,
            title=each.title,
            author=each.user.login if each.user else "",
            head_repository_id=each.head.repo.id if each.head.repo else None,
            head_branch=each.head.ref,
            head_sha=each.head.sha,
            created_at=each.created_at,
            closed_at=each.closed_at,
        )
        for each in listed
    ]
    fields, unique = ["title", "head_sha", "closed_at"], ["repository", "number"]
    PullRequest.objects.bulk_create(pulls, update_conflicts=True, unique_fields=unique, update_fields=fields)
    by_branch = Q(event__startswith="pull_request", branch__in={pull.head_branch for pull in pulls})
    by_title = Q(event="issue_comment", title__in={pull.title for pull in pulls})
    tie_to_pull_requests(repository, list(repository.run_set.filter(by_branch | by_title, pull_request=None)))
    return [each.updated_at for each in listed]


def _list_the_rest(repository: Repository, horizon: datetime) -> None:
    if repository.logs == LogMode.NONE:
        return
    query = {"state": "all", "sort": "updated", "direction": "desc"}
    if_permitted(
        repository, "pulls", lambda: _pages_back_to(horizon, repository, "pulls", _store_pull_requests, **query)
    )
    _pages_back_to(horizon, repository, "actions/artifacts", _store_artifacts)


@contextmanager
def _noting_trouble(repository: Repository) -> Iterator[None]:
    row = Repository.objects.filter(pk=repository.pk)
    try:
        yield
    except UserError as error:
        row.update(error=str(error), failing_since=repository.failing_since or timezone.now())
        raise
    if repository.error:
        row.update(error="", failing_since=None)


@kind("poll", needs_github=True)
def poll(task: Task) -> None:
    repository, started = task.repository(), timezone.now()
    horizon = (repository.listed_until or started) - OVERLAP
    with _noting_trouble(repository):
        _pages_back_to(horizon, repository, "actions/runs", _store_runs)
        if repository.listed_until:
            _list_the_rest(repository, horizon)
        runners = if_permitted(repository, "runners", lambda: _runners(repository))
    going = repository.run_set.filter(has_jobs=False).exclude(status="completed").values_list("id", flat=True)
    with transaction.atomic():
        Repository.objects.filter(pk=repository.pk).update(listed_until=started, runners=runners)
        owe(*consequences(Change(repository.pk, polled=True)))
        if repository.listed_until:
            owe(*(refresh_run.owed(run_id, repository.pk, Priority.NEW_RUN) for run_id in going))


def _runners(repository: Repository) -> list[dict[str, Any]]:
    def store(_repository: Repository, data: Any) -> list[datetime]:
        repository.runners = [{key: each[key] for key in ("name", "status", "busy")} for each in data["runners"]]
        Repository.objects.filter(pk=repository.pk).update(runners=repository.runners)
        return []

    _page(repository, "actions/runners", store)
    return repository.runners or []


@kind("scan", needs_github=True)
def scan(task: Task) -> None:
    """One page, which owes the next. The key is `repository page [created before]`."""
    repository, (_, page_text, *before) = task.repository(), task.key.split()
    page = int(page_text)
    complete = repository.listed_from is not None and repository.listed_from <= repository.since
    horizon = max(repository.since, timezone.now() - RERUN_WINDOW) if complete else repository.since
    if page == 1 and not before:
        refresh_repository(repository)
        _pages_back_to(horizon, repository, "actions/workflows", _store_workflows)
    query = {"created": f"<={before[0]}"} if before else {}
    oldest, more, total = _page(repository, "actions/runs", _store_runs, page=page, **query)
    following = f"{repository.pk} {page + 1} {' '.join(before)}".strip()
    if oldest and not more and total > page * 100:  # GitHub will page no further, so start again from here
        edge = f"{oldest.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        more, following = [edge] != before, f"{repository.pk} 1 {edge}"
    finished = not more or not oldest or oldest < horizon
    if finished:
        _list_the_rest(repository, horizon)
    with transaction.atomic():
        reached = horizon if finished or not oldest else oldest
        if not repository.listed_from or reached < repository.listed_from:
            Repository.objects.filter(pk=repository.pk).update(listed_from=reached)
        if not finished:
            owe(scan.owed(following, repository.pk, Priority.LISTING))
        elif not complete:
            owe(*consequences(Change(repository.pk, scheduled=True)))


def refresh_repository(repository: Repository) -> None:
    """By id, so that a rename is followed even if another repository has taken the old name."""
    for payload in parsed([client.get(f"/repositories/{repository.pk}").data], RepositoryPayload):
        describe(repository, payload)
        repository.save(update_fields=["full_name", "html_url", "default_branch", "private"])


def describe(repository: Repository, payload: RepositoryPayload) -> None:
    repository.full_name, repository.default_branch = payload.full_name, payload.default_branch
    repository.html_url = payload.html_url if payload.html_url.startswith(("https://", "http://")) else ""
    repository.private = payload.private


@transaction.atomic
def owe_listings(repository: Repository, poll_only: bool = False) -> None:
    now, row = timezone.now(), Repository.objects.filter(pk=repository.pk)
    row.update(poll_owed_at=now, **({} if poll_only else {"scan_owed_at": now}))
    owe(poll.owed(repository.pk, repository.pk, Priority.URGENT))
    if not poll_only:
        owe(scan.owed(f"{repository.pk} 1", repository.pk, Priority.LISTING))


@periodic
def owe_due_listings() -> None:
    now = timezone.now()
    due = Q(poll_owed_at=None) | Q(poll_owed_at__lte=now - POLL_EVERY)
    for repository in Repository.objects.filter(due, paused=False):
        owe_listings(repository, poll_only=bool(repository.scan_owed_at and repository.scan_owed_at > now - SCAN_EVERY))
