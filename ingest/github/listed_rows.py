"""From a page of one of GitHub's listings to rows. Each function returns the times by which its listing is ordered."""

import logging
from datetime import datetime
from typing import Any

from django.db import DataError, IntegrityError
from django.db.models import Q

from ingest.config import ARTIFACTS
from ingest.events import FilesListed, WorkflowChanged
from ingest.github.client import rows_of
from ingest.github.dispatches import kept_out
from ingest.github.payloads import (
    ArtifactPayload,
    PullRequestPayload,
    RunPayload,
    WorkflowPayload,
)
from ingest.github.run_rows import store_runs, tie_to_pull_requests
from ingest.models import Artifact, FileState, PullRequest, Repository, Run, Workflow
from ingest.work.wiring import emit

_BAD_VALUE = (DataError, IntegrityError, ValueError, OverflowError)
log = logging.getLogger(__name__)


def runs(repository: Repository, data: Any) -> list[datetime]:
    listed = rows_of(data, RunPayload, "workflow_runs")
    wanted = [run for run in listed if run.created_at >= repository.since]
    try:
        store_runs(repository, wanted)
    except _BAD_VALUE:
        _store_one_by_one(repository, wanted)
    return [run.created_at for run in listed]


def _store_one_by_one(repository: Repository, payloads: list[RunPayload]) -> None:
    """So that a run which cannot be stored does not lose the rest of its page."""
    for payload in payloads:
        try:
            store_runs(repository, [payload])
        except _BAD_VALUE:
            log.exception("Run %s of %s cannot be stored, and was left out", payload.id, repository.full_name)


def workflows(repository: Repository, data: Any) -> list[datetime]:
    known = repository.workflow_set.in_bulk()
    listed = {payload.id: payload for payload in rows_of(data, WorkflowPayload, "workflows")}
    # A poll may be adding the same ones, from its runs.
    Workflow.objects.bulk_create(
        [_workflow(repository, listed[workflow_id]) for workflow_id in sorted(listed)],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["repository", "name", "path", "state", "updated_at"],
    )
    for payload in listed.values():
        before = known.get(payload.id)
        if before and (before.name != payload.name or before.state != payload.state):
            emit(WorkflowChanged(repository.pk, payload.id))
    return []


def _workflow(repository: Repository, payload: WorkflowPayload) -> Workflow:
    return Workflow(
        id=payload.id,
        repository_id=repository.pk,
        name=payload.name,
        path=payload.path,
        state=payload.state,
        updated_at=payload.updated_at,
    )


def artifacts(repository: Repository, data: Any) -> list[datetime]:
    listed = rows_of(data, ArtifactPayload, "artifacts")
    known = set(Artifact.objects.filter(pk__in=[payload.id for payload in listed]).values_list("id", flat=True))
    trial_ids = kept_out({payload.workflow_run.id or 0 for payload in listed if payload.id not in known})
    settings = ARTIFACTS.get()
    new = []
    for payload in listed:
        run_id = payload.workflow_run.id
        if payload.id in known or payload.expired or not run_id or payload.created_at < repository.since:
            continue
        if run_id in trial_ids:
            continue
        is_wanted = payload.size_in_bytes <= settings.max_bytes and settings.wanted(payload.name)
        new.append(
            Artifact(
                id=payload.id,
                repository_id=repository.pk,
                run_id=run_id,
                name=payload.name,
                size=payload.size_in_bytes,
                created_at=payload.created_at,
                state=FileState.OWED if is_wanted else FileState.SKIPPED,
            )
        )
    Artifact.objects.bulk_create(new, ignore_conflicts=True)

    # The lock keeps a run from finishing between this look at it and the commit.
    their_runs = Run.objects.select_for_update(no_key=True).filter(pk__in={artifact.run_id for artifact in new})
    for run in their_runs.order_by("id"):
        if run.has_jobs:
            emit(FilesListed(run))
    return [payload.created_at for payload in listed]


def pull_requests(repository: Repository, data: Any) -> list[datetime]:
    listed = {payload.number: payload for payload in rows_of(data, PullRequestPayload)}
    pulls = [_pull_request(repository, payload) for payload in listed.values()]
    PullRequest.objects.bulk_create(
        pulls,
        update_conflicts=True,
        unique_fields=["repository", "number"],
        update_fields=["title", "head_sha", "base_branch", "closed_at"],
    )

    by_branch = Q(event__startswith="pull_request", branch__in={pull.head_branch for pull in pulls})
    by_title = Q(event="issue_comment", title__in={pull.title for pull in pulls})
    loose_runs = repository.run_set.filter(by_branch | by_title, pull_request=None)
    tie_to_pull_requests(repository, list(loose_runs))
    return [payload.updated_at for payload in listed.values()]


def _pull_request(repository: Repository, payload: PullRequestPayload) -> PullRequest:
    return PullRequest(
        repository=repository,
        number=payload.number,
        title=payload.title,
        author=payload.user.login if payload.user else "",
        head_repository_id=payload.head.repo.id if payload.head.repo else None,
        head_branch=payload.head.ref,
        head_sha=payload.head.sha,
        base_branch=payload.base.ref if payload.base else "",
        created_at=payload.created_at,
        closed_at=payload.closed_at,
    )
