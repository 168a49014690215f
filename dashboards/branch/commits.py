"""Keeps the rows of runs and commits in step with the facts, and notes which commits have to be judged again."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol

from django.db.models import F, Q, QuerySet

from dashboards.branch.cells import cells_of
from dashboards.branch.chained import CHAINED, follows_a_push
from dashboards.branch.models import BranchCommit, BranchRun
from dashboards.branch.rows import Line, position_at
from dashboards.branch.terms import Trigger
from ingest.github.run_rows import NOT_THE_BRANCH
from ingest.models import Repository, Run
from ingest.models.base import batches

Touched = dict[Line, set[int]]  # positions at which something has changed

PUSHED_AGAIN_AFTER = timedelta(minutes=2)  # GitHub sometimes starts one push's runs twice


class _Placed(Protocol):
    run_id: int
    workflow_id: int
    run__event: str
    created_at: datetime


def tests_a_branch(run: Run) -> bool:
    """A fork's `main` is not the repository's, and a comment's run only reports the branch."""
    is_own = run.head_repository_id == run.repository_id and not run.event.startswith(NOT_THE_BRANCH)
    return run.on_default or (is_own and bool(run.branch))


def runs_without_row(repository: Repository) -> QuerySet[Run]:
    is_own = Q(head_repository_id=F("repository_id")) & ~Q(branch="")
    for event in NOT_THE_BRANCH:
        is_own &= ~Q(event__startswith=event)
    return Run.objects.filter(Q(on_default=True) | is_own, repository=repository, on_branch=None)


def store_runs(repository: Repository, run_ids: Sequence[int], touched: Touched) -> None:
    asked = list(Run.objects.filter(repository=repository, pk__in=run_ids))
    stored = BranchRun.objects.in_bulk(run_ids)
    asked += _chained_to([run for run in asked if run.event == Trigger.PUSH and run.pk not in stored], run_ids)
    runs = [run for run in asked if tests_a_branch(run) or follows_a_push(run)]
    cells = cells_of(runs)

    changed = []
    arrived = defaultdict(set)
    for pk in stored.keys() - cells.keys():  # something else may have started it after all
        arrived[Line(repository.pk, stored[pk].branch)].add(stored[pk].sha)
        stored[pk].delete()
    for run in runs:
        row = stored.get(run.pk) or _new_row(repository, run)
        line = Line(repository.pk, row.branch)
        if run.pk not in stored:
            arrived[line].add(run.sha)
        elif (row.cells, row.is_finished) == (cells[run.pk], run.has_jobs):
            continue
        else:
            touched[line].add(row.position)
        row.cells = cells[run.pk]
        row.is_finished = run.has_jobs
        changed.append(row)

    BranchRun.objects.bulk_create(
        changed, update_conflicts=True, unique_fields=["run"], update_fields=["cells", "is_finished"]
    )
    for line, shas in arrived.items():
        _place(line, sorted(shas), touched)


def _chained_to(pushes: Sequence[Run], known_ids: Sequence[int]) -> list[Run]:
    if not pushes:
        return []
    alike = Run.objects.filter(sha__in={run.sha for run in pushes}, event=CHAINED, on_branch=None)
    origins = {(run.repository_id, run.sha, run.actor) for run in pushes}
    return [run for run in alike if (run.repository_id, run.sha, run.actor) in origins and run.pk not in known_ids]


def forget_pruned(repository: Repository, touched: Touched) -> None:
    """Their runs' rows have gone with the runs."""
    shas = defaultdict(list)
    old = BranchCommit.objects.filter(repository=repository, at__lt=repository.since)
    for branch, sha in old.values_list("branch", "sha"):
        shas[Line(repository.pk, branch)].append(sha)
    for line, of_line in shas.items():
        for batch in batches(of_line):
            _place(line, batch, touched)


def _new_row(repository: Repository, run: Run) -> BranchRun:
    return BranchRun(
        run_id=run.pk,
        repository=repository,
        workflow_id=run.workflow_id,
        branch=run.branch or repository.default_branch,
        sha=run.sha,
        position=position_at(run.created_at, run.pk),
        event=Trigger.PUSH if run.event == CHAINED else run.event,
        created_at=run.created_at,
    )


def _arrival(oldest_first: Sequence[_Placed]) -> _Placed:
    """A commit's first run, unless a forced push has made it the head again."""
    arrival = oldest_first[0]
    pushed_at: dict[int, datetime] = {}
    for row in oldest_first:
        if row.run__event != Trigger.PUSH:
            continue
        if row.created_at - pushed_at.setdefault(row.workflow_id, row.created_at) >= PUSHED_AGAIN_AFTER:
            arrival = row
            pushed_at = {row.workflow_id: row.created_at}
    return arrival


def _place(line: Line, shas: Sequence[str], touched: Touched) -> None:
    """A commit stands where its first run does, whichever arrived first."""
    runs = defaultdict(list)
    columns = ("run_id", "sha", "position", "run__event", "created_at", "run__title", "run__actor", "workflow__name")
    # By the commit alone, since the branch's own index would lead through all its runs.
    rows = BranchRun.objects.filter(sha__in=shas).order_by("created_at", "run_id")
    for row in rows.values_list(*columns, "workflow_id", "repository_id", "branch", named=True):
        if Line(row.repository_id, row.branch) == line:
            runs[row.sha].append(row)

    commits = []
    for sha, oldest_first in runs.items():
        first = _arrival(oldest_first)
        position = position_at(first.created_at, first.run_id)
        pushes = [row for row in oldest_first if row.run__event == Trigger.PUSH]
        # Any other run is called after its workflow, and its actor is whoever last edited the schedule.
        titles = [row.run__title for row in pushes if row.run__title != row.workflow__name]
        commit = BranchCommit(**line._asdict(), sha=sha, at=first.created_at, position=position)
        commit.title = max(titles, key=titles.count, default="")
        commit.pusher = pushes[0].run__actor if pushes else ""
        commits.append(commit)

        touched[line].add(position)
        if moved := [row.run_id for row in oldest_first if row.position != position]:
            BranchRun.objects.filter(pk__in=moved).update(position=position)

    known = dict(line.commits().filter(sha__in=shas).values_list("sha", "position"))
    if gone := known.keys() - runs.keys():
        line.commits().filter(sha__in=gone).delete()
    BranchCommit.objects.bulk_create(
        commits,
        update_conflicts=True,
        unique_fields=["repository", "branch", "sha"],
        update_fields=["at", "position", "title", "pusher"],
    )
    touched[line].update(known.values())
