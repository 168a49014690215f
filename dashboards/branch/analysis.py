"""Judges the commits that new facts bear on, and those after them until one stands as it did."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Max, Min
from django.utils import timezone
from msgspec.structs import replace

from dashboards.branch import commits, findings, rules
from dashboards.branch.diagnosis import ASKER
from dashboards.branch.models import Branch, BranchBasis, BranchCommit, BranchRun
from dashboards.branch.rows import Line
from dashboards.branch.streaks import breaks_among
from dashboards.branch.terms import Break, Carried, RedJob
from dashboards.kinds import JUDGE_BRANCHES
from dashboards.roles.lookup import Roles
from ingest.github.lookups import commit_range
from ingest.models import Repository, Workflow
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task

RUNS_AT_ONCE = 100  # in one transaction
FILLED_AT_ONCE = 300  # runs that an earlier release stored
FIRST_COMMITS = 16  # a new job seldom bears on more
MORE_COMMITS = 200
PRUNED = "pruned"  # a part beside the ids of runs


def judge_branches(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    basis, _is_new = BranchBasis.objects.get_or_create(repository=repository, defaults={"began_at": timezone.now()})
    unfilled = [] if basis.is_filled else _left_to_fill(repository)

    run_ids = sorted({*map(int, task.parts - {PRUNED}), *unfilled})
    for batch in list(batches(run_ids, RUNS_AT_ONCE)) or [[]]:
        _take_in(repository, basis, batch, has_pruned=PRUNED in task.parts)

    if len(unfilled) == FILLED_AT_ONCE:  # other work gets its turn in between
        enqueue(JUDGE_BRANCHES, Piece(RepositoryKey(repository.pk), repository.pk))
        return
    if not basis.is_filled:
        BranchBasis.objects.filter(pk=basis.pk).update(is_filled=True)

    breaks = findings.red_on_pushes(repository)
    _ask_for_commits(repository, breaks)
    findings.publish_findings(repository, breaks)


def _left_to_fill(repository: Repository) -> list[int]:
    newest_first = commits.runs_without_row(repository).order_by("-created_at")
    return list(newest_first.values_list("pk", flat=True)[:FILLED_AT_ONCE])


@transaction.atomic
def _take_in(repository: Repository, basis: BranchBasis, run_ids: Sequence[int], has_pruned: bool) -> None:
    touched: commits.Touched = defaultdict(set)
    commits.store_runs(repository, run_ids, touched)
    if has_pruned:
        commits.forget_pruned(repository, touched)
    _follow_workflows(repository, basis, touched)

    for line, positions in touched.items():
        _judge_commits(line, min(positions), max(positions), basis)
        _note_breaks(line)


def _follow_workflows(repository: Repository, basis: BranchBasis, touched: commits.Touched) -> None:
    """One that has changed its role, or was switched off, changes every commit that it ran on."""
    roles = Roles([repository.pk])
    states = dict(Workflow.objects.filter(repository=repository).values_list("pk", "state"))
    left_out = sorted(pk for pk in states if not roles.may_test(pk))
    retired = sorted(pk for pk, state in states.items() if state != "active")
    changed = (set(left_out) ^ set(basis.left_out)) | (set(retired) ^ set(basis.retired))
    if not changed:
        return

    runs = BranchRun.objects.filter(workflow_id__in=changed)
    for branch, first, last in runs.values_list("branch").annotate(Min("position"), Max("position")):
        touched[Line(repository.pk, branch)].update((first, last))
    basis.left_out = left_out
    basis.retired = retired
    basis.save()


def _judge_commits(line: Line, first: int, last: int, basis: BranchBasis) -> None:
    previous = line.commits().filter(position__lt=first).order_by("-position").first()
    carried = previous.carried if previous else Carried()
    day = previous.at.date() if previous else None
    left_out = set(basis.left_out)

    size = FIRST_COMMITS
    while batch := list(line.commits().filter(position__gte=first).order_by("position")[:size]):
        sheets = line.sheets_at([commit.position for commit in batch])
        changed = []
        for commit in batch:
            testing = [sheet for sheet in sheets[commit.sha] if sheet.workflow_id not in left_out]
            judged = rules.judge(carried, commit.at, testing, basis.retired)
            is_turn = judged.carried.light != carried.light or commit.at.date() != day
            day = commit.at.date()
            carried = judged.carried
            if (commit.state, commit.carried, commit.is_turn) != (judged.state, carried, is_turn):
                changed.append(_with_judgement(commit, judged, is_turn))
            elif commit.position > last:
                _save(changed)
                return
        _save(changed)
        first = batch[-1].position + 1
        size = MORE_COMMITS


def _with_judgement(commit: BranchCommit, judged: rules.Judged, is_turn: bool) -> BranchCommit:
    commit.state = judged.state
    commit.carried = judged.carried
    commit.light = judged.carried.light
    commit.is_turn = is_turn
    return commit


def _save(changed: Sequence[BranchCommit]) -> None:
    fields = ["state", "carried", "light", "is_turn"]
    BranchCommit.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=fields)


def _note_breaks(line: Line) -> None:
    tip = line.commits().order_by("-position").first()
    if not tip:
        Branch.objects.filter(repository_id=line.repository_id, name=line.branch).delete()
        return

    breaks = _with_distances(line, _breaks(line, tip.carried.red))
    Branch.objects.update_or_create(
        repository_id=line.repository_id, name=line.branch, defaults={"at": tip.at, "breaks": breaks}
    )


def _ask_for_commits(repository: Repository, breaks: Sequence[Break]) -> None:
    """One push can hold several commits, and only GitHub knows how many, and whose."""
    ranges = {(each.last_green.sha, each.first.sha) for each in breaks if each.last_green and each.is_certain}
    for before, after in sorted(ranges):
        if before != after:
            commit_range(repository.pk, before, after, ASKER)


def _breaks(line: Line, reds: Collection[RedJob]) -> list[Break]:
    by_workflow = defaultdict(list)
    for red in reds:
        by_workflow[red.workflow_id].append(red)
    return [each for pk, of_one in by_workflow.items() for each in breaks_among(of_one, line.newest_sheets(pk))]


def _with_distances(line: Line, breaks: Sequence[Break]) -> list[Break]:
    counts: dict[tuple[int, int | None], int] = {}

    def between(after: int, before: int | None) -> int:
        if (after, before) not in counts:
            later = line.commits().filter(position__gt=after)
            counts[after, before] = (later.filter(position__lt=before) if before else later).count()
        return counts[after, before]

    return [
        replace(
            each,
            commits_between=between(each.last_green.position, each.first.position) if each.last_green else 0,
            commits_since=between(each.latest.position, None),
        )
        for each in breaks
    ]
