"""Gathering what the rules in placing.py ask about: the jobs that speak of W&B, and what GitHub says of commits."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import QuerySet

from ingest.github.run_rows import NOT_THE_BRANCH
from ingest.models import Launch, PullRequest, Run, TrainingRun
from ingest.models.base import batches
from ingest.wandb import placing
from ingest.wandb.config import Wandb, known_hosts
from ingest.wandb.placing import CLOCK_SLACK, Claimant, Known, KnownCommit, Seen

COMMENT_EVENT = "issue_comment"  # its run reports the default branch's commit, whatever it tests
_TESTING_ANOTHER_COMMIT = (COMMENT_EVENT, "workflow_run")


def launches_of(repository_id: int) -> QuerySet[Launch]:
    launches = Launch.objects.filter(repository_id=repository_id, job__is_copy=False)
    return launches.select_related("job__run").defer("job__steps").order_by("started_at", "job_id")


def tested_commit(launch: Launch) -> str:
    run = launch.job.run
    if run.event not in _TESTING_ANOTHER_COMMIT:
        return run.sha
    return placing.commit_in(tag for tags in launch.mentions.tag_sets for tag in tags)


def linked_names(launch: Launch, path: str) -> frozenset[str]:
    hosts = known_hosts()
    return frozenset(link.name for link in launch.mentions.links if link.project == path and link.host in hosts)


def claimants(repository_id: int, settings: Wandb, first: datetime, last: datetime) -> list[Claimant]:
    """Those that may have started a run between these times."""
    around = launches_of(repository_id).filter(ended_at__gte=first - settings.wait, started_at__lte=last + CLOCK_SLACK)
    return [_claimant(launch, settings.path) for launch in around]


def _claimant(launch: Launch, path: str) -> Claimant:
    run = launch.job.run
    return Claimant(
        ci_run_id=run.pk,
        at=run.created_at,
        started_at=launch.started_at,
        ended_at=launch.ended_at,
        on_default=run.on_default,
        pull_request=None if run.on_default else run.pull_request,
        sha=tested_commit(launch),
        checked_out=launch.job.notes.commit,
        other_commits=frozenset(launch.job.notes.extra_commits.values()),
        tests_a_merge=run.event == "pull_request",
        may_be_strangers=run.event.startswith(NOT_THE_BRANCH),
        linked=linked_names(launch, path),
        tag_sets=tuple(map(frozenset, launch.mentions.tag_sets)),
    )


def seen(run: TrainingRun) -> Seen:
    return Seen(run.name, frozenset(run.tags), run.commit, run.created_at)


def known_of(repository_id: int, runs: Sequence[Seen]) -> list[Known]:
    """One for each run."""
    commits = {sha: known_commit(repository_id, sha) for sha in {run.sha for run in runs} if sha}

    pulls: dict[int, PullRequest] = {}
    for batch in batches(list({placing.pull_request_in(run.tags) or 0 for run in runs})):
        pulls |= {pull.number: pull for pull in PullRequest.objects.filter(repository=repository_id, number__in=batch)}

    found = []
    for run in runs:
        pull = pulls.get(placing.pull_request_in(run.tags) or 0)
        was_open = pull and (pull.closed_at is None or run.created_at < pull.closed_at)
        found.append(Known(commits.get(run.sha), pull.number if pull and was_open else None))
    return found


def known_commit(repository_id: int, sha: str) -> KnownCommit | None:
    """By what GitHub reports, and never by a log. `sha` may be abbreviated."""
    # The repository is checked here, so that the database takes the index of commits.
    columns = ("repository_id", "sha", "created_at", "event", "on_default", "pull_request")
    on_commit = Run.objects.filter(sha__gte=sha, sha__lt=sha + "g").values_list(*columns, named=True)
    runs = sorted((run for run in on_commit if run.repository_id == repository_id), key=lambda run: run.created_at)
    if len({run.sha for run in runs}) > 1:  # it is too short to tell
        return None

    for run in runs:
        if run.on_default or run.event == COMMENT_EVENT:
            return KnownCommit(run.sha, run.created_at)
    for run in runs:
        if run.pull_request and run.event not in _TESTING_ANOTHER_COMMIT:
            return KnownCommit(run.sha, run.created_at, run.pull_request)
    return None
