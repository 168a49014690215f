"""The latest runs of a repository's pull requests, gathered by commit."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from dashboards.triage.rules.all_red import MOST, Push, RedRun
from ingest.models import Attempt, Run

EVENTS = ("pull_request", "pull_request_target")
WINDOW = timedelta(days=14)
MAX_RUNS = 2000

# GitHub also concludes a run that timed out as cancelled, but most of those were only replaced by a newer one.
_RED = ("failure", "timed_out", "startup_failure")


class PullRequestRun(NamedTuple):
    id: int
    workflow_id: int
    head_repository_id: int | None
    branch: str
    sha: str
    pull_request: int | None
    actor: str
    attempt: int
    status: str
    conclusion: str
    created_at: datetime
    updated_at: datetime

    @property
    def change(self) -> str:
        return f"{self.head_repository_id}:{self.branch}"


def latest_runs(repository_id: int) -> list[PullRequestRun]:
    """Oldest first. A red run stays red while it is run again."""
    stored = Run.objects.filter(repository_id=repository_id, event__in=EVENTS, created_at__gte=timezone.now() - WINDOW)
    rows = stored.order_by("-created_at", "-id").values_list(*PullRequestRun._fields)[:MAX_RUNS]
    runs = [PullRequestRun(*row) for row in rows][::-1]
    actors = {run.actor for run in runs}
    if len(actors) == 1 and not actors.pop().endswith("[bot]"):
        runs = [run._replace(actor="") for run in runs]  # one account may push for everybody

    repeated = [run.id for run in runs if run.attempt > 1 and run.status != "completed"]
    red_before = Attempt.objects.filter(run__in=repeated, number=F("run__attempt") - 1, conclusion__in=_RED)
    still_red = set(red_before.values_list("run_id", flat=True))
    return [run._replace(conclusion="failure") if run.id in still_red else run for run in runs]


def usual_workflows(runs: Sequence[PullRequestRun]) -> list[int]:
    """Those that most pull requests run."""
    changes = defaultdict(set)
    for run in runs:
        if run.conclusion != "skipped":
            changes[run.workflow_id].add(run.change)

    total = len({run.change for run in runs})
    return [workflow_id for workflow_id in sorted(changes) if len(changes[workflow_id]) >= MOST * total]


def pushes_of(runs: Sequence[PullRequestRun], workflow_ids: Collection[int]) -> list[Push]:
    """Oldest first, by the runs of those workflows. One whose runs were all cancelled or skipped is left out."""
    by_commit: dict[tuple[str, str], dict[int, PullRequestRun]] = defaultdict(dict)
    for run in runs:
        says_something = run.status != "completed" or run.conclusion in ("success", *_RED)
        if says_something and run.workflow_id in workflow_ids:
            by_commit[run.change, run.sha][run.workflow_id] = run

    pushes = [_push(change, list(latest.values())) for (change, _sha), latest in by_commit.items()]
    return sorted(pushes, key=lambda push: (push.at, push.change))


def _push(change: str, runs: Sequence[PullRequestRun]) -> Push:
    return Push(
        change=change,
        author=runs[0].actor or change,
        at=min(run.created_at for run in runs),
        updated_at=max(run.updated_at for run in runs),
        number=next((run.pull_request for run in runs if run.pull_request), None),
        red_runs=[RedRun(run.id, run.workflow_id) for run in runs if run.conclusion in _RED],
        passed_workflows=frozenset(run.workflow_id for run in runs if run.conclusion == "success"),
        is_running=any(run.status != "completed" for run in runs),
    )
