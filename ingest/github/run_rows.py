"""Runs into rows. They may come twice and in any order, so status only moves forward."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from ingest.events import RunStored
from ingest.github.dispatches import without_trials
from ingest.github.payloads import PullRequestLink, RunPayload
from ingest.models import Attempt, PullRequest, Repository, Run, Workflow
from ingest.models.runs import Progress
from ingest.work.wiring import emit

# These report the default branch while testing, or reacting to, something else.
NOT_THE_BRANCH = ("issue_comment", "issues", "pull_request", "merge_group", "workflow_run", "discussion", "dynamic")
_CHANGING_FIELDS = ["number", "title", "actor", "attempt", "status", "conclusion", "updated_at", "has_jobs"]


class _State(NamedTuple):
    """A later state compares as greater."""

    attempt: int
    progress: Progress
    updated_at: datetime


def _state(run: Run) -> _State:
    # A run that waits for approval is reported as completed, and then starts.
    progress = Progress.WAITING if run.conclusion == "action_required" else Progress.of(run.status)
    return _State(run.attempt, progress, run.updated_at)


def _stage(run: Run) -> tuple[int, bool]:
    return run.attempt, run.finished


@transaction.atomic
def store_runs(repository: Repository, payloads: Sequence[RunPayload]) -> None:
    payloads = without_trials(repository, payloads)
    ids = [payload.id for payload in payloads]
    known = Run.objects.select_for_update(no_key=True).order_by("id").in_bulk(ids)
    stages_before = {run.pk: _stage(run) for run in known.values()}
    newer: dict[int, RunPayload] = {}
    for payload in payloads:
        run = _run(repository, payload)
        if run.pk not in known or _state(run) > _state(known[run.pk]):
            known[run.pk] = run
            newer[run.pk] = payload
    if not newer:
        return

    runs = [known[run_id] for run_id in newer]
    in_lock_order = sorted(newer.values(), key=lambda payload: payload.workflow_id)
    workflows = [_workflow(repository, payload) for payload in in_lock_order]
    Workflow.objects.bulk_create(workflows, ignore_conflicts=True)
    Run.objects.bulk_create(runs, update_conflicts=True, unique_fields=["id"], update_fields=_CHANGING_FIELDS)
    store_attempts(list(newer.values()))
    tie_to_pull_requests(repository, runs)
    events = []
    for run in runs:
        before = stages_before.get(run.pk)
        events.append(RunStored(run, is_new_stage=_stage(run) != before, is_first_seen=before is None))
    emit(*events)


def _workflow(repository: Repository, payload: RunPayload) -> Workflow:
    """As far as a run tells of it, until the scan lists it."""
    return Workflow(id=payload.workflow_id, repository=repository, name=payload.name or payload.path, path=payload.path)


def _run(repository: Repository, payload: RunPayload) -> Run:
    head_repository_id = payload.head_repository.id if payload.head_repository else None
    tests_own_branch = head_repository_id == repository.id and not payload.event.startswith(NOT_THE_BRANCH)
    on_default = payload.event == "schedule" or (tests_own_branch and payload.head_branch == repository.default_branch)
    pull = None if on_default else _named_pull_request(repository, payload)
    return Run(
        id=payload.id,
        repository=repository,
        workflow_id=payload.workflow_id,
        number=payload.run_number,
        title=payload.display_title,
        event=payload.event,
        branch=payload.head_branch or "",
        sha=payload.head_sha,
        head_repository_id=head_repository_id,
        on_default=on_default,
        pull_request=pull.number if pull else None,
        base_branch=pull.base.ref if pull else "",
        actor=payload.actor.login if payload.actor else "",
        attempt=payload.run_attempt,
        status=payload.status or "queued",
        conclusion=payload.conclusion or "",
        created_at=payload.created_at,
        updated_at=payload.updated_at,
        has_jobs=payload.conclusion == "skipped" and payload.run_attempt == 1,  # it has none worth a request
    )


def _named_pull_request(repository: Repository, payload: RunPayload) -> PullRequestLink | None:
    """GitHub also lists other repositories' pull requests, and for a comment those of the default branch."""
    if payload.event == "issue_comment":
        return None
    for link in payload.pull_requests or ():
        if link.base.repo and link.base.repo.id == repository.id:
            return link
    return None


def store_attempts(payloads: Sequence[RunPayload]) -> None:
    Attempt.objects.bulk_create(
        [_attempt(payload) for payload in payloads],
        update_conflicts=True,
        unique_fields=["run", "number"],
        update_fields=["conclusion", "started_at", "finished"],
    )


def _attempt(payload: RunPayload) -> Attempt:
    return Attempt(
        run_id=payload.id,
        number=payload.run_attempt,
        conclusion=payload.conclusion or "",
        started_at=payload.run_started_at or payload.created_at,
        finished=payload.status == "completed",
    )


def tie_to_pull_requests(repository: Repository, runs: Sequence[Run]) -> None:
    """GitHub names no pull request for a fork's run or a comment's, but the branch or the title gives it away."""
    loose = [run for run in runs if not run.pull_request and run.event.startswith(("pull_request", "issue_comment"))]
    if not loose:
        return

    by_branch = Q(head_branch__in={run.branch for run in loose})
    by_title = Q(title__in={run.title for run in loose})
    pulls = list(PullRequest.objects.filter(by_branch | by_title, repository=repository))
    for run in loose:
        fitting = [pull for pull in pulls if _may_belong_to(run, pull)]
        if len(fitting) == 1:
            run.pull_request = fitting[0].number
            Run.objects.filter(pk=run.pk, pull_request=None).update(pull_request=run.pull_request)


def _may_belong_to(run: Run, pull: PullRequest) -> bool:
    if run.created_at < pull.created_at:
        return False
    if run.event == "issue_comment":
        return pull.title == run.title
    same_head = pull.head_repository_id == run.head_repository_id and pull.head_branch == run.branch
    was_open = pull.closed_at is None or run.created_at <= pull.closed_at
    return same_head and was_open
