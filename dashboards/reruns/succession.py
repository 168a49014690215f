"""Whether something newer has taken a run's place. Its re-run would be wasted, and may cancel the newer run."""

from datetime import datetime
from urllib.parse import quote

from dashboards.kit import words
from dashboards.reruns.reasons import Judgement, Reason
from dashboards.triage.changes import TARGET_EVENT, pull_request_of
from ingest.github import client
from ingest.github.payloads import PullRequestPayload, RunPayload, parsed
from ingest.github.run_rows import store_runs
from ingest.models import PullRequest, Run

_OF_NEW_CODE = ("push", "pull_request")
_NEWER_PUSH = Judgement(Reason.SUPERSEDED, "A newer commit has been pushed.")
_CLOSED = Judgement(Reason.SUPERSEDED, "Its pull request is closed.")


def superseded(run: Run, by: datetime) -> Judgement | None:
    """As far as the stored facts show. Commits do not supersede a nightly, or none would ever be re-run."""
    on_branch = Run.objects.filter(repository_id=run.repository_id, branch=run.branch)
    newer = on_branch.filter(created_at__range=(run.created_at, by), head_repository_id=run.head_repository_id)
    newer = newer.exclude(created_at=run.created_at, pk__lte=run.pk)

    if run.event != "schedule":
        # A run of `pull_request_target` may report its base's commit, which no other shares.
        events = [TARGET_EVENT] if run.event == TARGET_EVENT else _OF_NEW_CODE
        if newer.filter(event__in=events).exclude(sha=run.sha).exists():
            return _NEWER_PUSH

    again = newer.filter(workflow_id=run.workflow_id).exclude(conclusion="skipped")
    # One push may start a workflow twice, for the branch and for its pull request.
    twins = {"sha": run.sha, "event__in": set(_OF_NEW_CODE) - {run.event}}
    if later := (again if run.on_default else again.exclude(**twins)).order_by("created_at").first():
        return Judgement(Reason.SUPERSEDED, f"The workflow started again on {words.moment(later.created_at)}.")

    pull = _stored_pull(run)
    return _CLOSED if pull and pull.closed_at and pull.closed_at <= by else None


def _stored_pull(run: Run) -> PullRequest | None:
    number = pull_request_of(run)
    return PullRequest.objects.filter(repository_id=run.repository_id, number=number).first() if number else None


def store_newest_runs(run: Run) -> None:
    """Those of its branch. A listing with a filter can be stale, so this asks for all."""
    reply = client.get(f"{run.repository.api_path}/actions/runs", per_page=client.PAGE_SIZE)
    listed = client.rows_of(reply.data, RunPayload, "workflow_runs")
    newer = [each for each in listed if each.head_branch == run.branch and each.created_at >= run.created_at]
    store_runs(run.repository, newer)


def superseded_on_github(run: Run) -> Judgement | None:
    """By a push that has started no run, or none yet."""
    if number := pull_request_of(run):
        return _by_pull_request(run, number)
    return _by_branch(run) if run.event == "push" else None


def _by_pull_request(run: Run, number: int) -> Judgement | None:
    try:
        found = parsed([client.get(f"{run.repository.api_path}/pulls/{number}").data], PullRequestPayload)
    except client.Refused:
        found = []  # the token may not see it

    stored = _stored_pull(run)
    head = found[0].head.sha if found else stored and stored.head_sha
    if found and found[0].closed_at:
        return _CLOSED
    return _NEWER_PUSH if head and head != run.sha and run.event != TARGET_EVENT else None


def _by_branch(run: Run) -> Judgement | None:
    try:
        ref = client.get(f"{run.repository.api_path}/git/ref/heads/{quote(run.branch)}").data
    except client.Refused as refusal:
        if refusal.is_gone and not run.on_default:
            return Judgement(Reason.SUPERSEDED, "Its branch is gone, or it ran for a tag.")
        return None

    match ref:
        case {"object": {"sha": head}} if head != run.sha:
            return _NEWER_PUSH
    return None
