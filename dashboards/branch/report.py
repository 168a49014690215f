"""A branch's commits by its jobs, and how it stands."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q
from msgspec.structs import replace
from pydantic import Field

from dashboards.branch.blame import SHORT_SHA
from dashboards.branch.flakes import known_flakes
from dashboards.branch.models import BranchCommit
from dashboards.branch.results import as_untested, merged, skips, with_leave
from dashboards.branch.rows import Line, position_at
from dashboards.branch.standing import (
    WHOLE_RUN_NAME,
    BreakRow,
    CommitBrief,
    Standing,
    breaks_of,
    standing_of,
    workflow_names,
)
from dashboards.branch.terms import Cell, JobKey, JobState
from dashboards.branch.wording import COMMIT_WORDS, verdict
from dashboards.kit import words
from dashboards.kit.reports import (
    DESCENDING,
    EVERY_ROW,
    Column,
    CsvField,
    Filters,
    Paging,
    Report,
)
from dashboards.kit.scope import Scope, link
from dashboards.roles.lookup import Roles
from dashboards.roles.models import Role

BREAKS_IN_TERMINAL = 20


class BranchFilters(Filters):
    branch: str = Field(default="", description="Each repository's default branch unless given")
    workflow: str = Field(default="", description="Only its jobs and breaks; a commit's state stays that of them all")


@dataclass(frozen=True, slots=True)  # quicker than a model, and a page of commits has thousands
class JobCell:
    """How one job ended on one commit."""

    workflow: str
    job: str
    state: JobState
    job_id: int | None
    run_id: int
    note: str


class CommitRow(CommitBrief):
    repository: str
    jobs: list[JobCell] = Field(description="A job that its runs did not have is left out")


class BranchReport(Report):
    branches: list[Standing]
    breaks: list[BreakRow] = Field(description="The jobs that are red now, whatever the window")
    commits: list[CommitRow] = Field(description="Newest first")

    def headline(self) -> str:
        return "\n".join(f"{each.repository}: {verdict(each, self.breaks_in(each))}" for each in self.branches)

    def remarks(self) -> list[str]:
        lines = []
        for each in self.breaks[:BREAKS_IN_TERMINAL]:
            why = " ".join(filter(None, (each.why, each.suspicion)))
            lines.append(f"Red since {each.first_red_sha[:SHORT_SHA]}: {each.workflow} / {each.job}. {why}")
        return lines

    def breaks_in(self, standing: Standing) -> list[BreakRow]:
        return [each for each in self.breaks if each.repository == standing.repository]


def _commit_url(row: Mapping[str, str]) -> str:
    return link("commit", *row["repository"].split("/"), row["sha"] or "unknown")


COLUMNS = (
    Column("sha", "Commit", show=lambda sha: sha[:SHORT_SHA], sortable=False, csv=(CsvField("url", _commit_url),)),
    Column("repository", "Repository", sortable=False),
    Column("at", "First run", show=words.moment, default_order=DESCENDING),
    Column("state", "State", show=COMMIT_WORDS.__getitem__, sortable=False),
    Column("title", "Title", sortable=False),
    Column("pusher", "Pushed by", sortable=False),
)


class Results(NamedTuple):
    """Of one commit."""

    commit: BranchCommit
    cells: dict[JobKey, Cell]
    run_ids: dict[int, int]  # the latest of each workflow
    runs_of_jobs: dict[int | None, int]

    def run_of(self, workflow_id: int, cell: Cell) -> int:
        return self.runs_of_jobs[cell.id] if cell.id else self.run_ids[workflow_id]


def lines_of(scope: Scope, filters: BranchFilters) -> list[Line]:
    return [Line.of(repository, filters.branch) for repository in scope.repositories.values()]


def shown_workflows(scope: Scope, filters: BranchFilters) -> set[int]:
    roles = Roles.within(scope)
    named = (pk for pk, name in workflow_names(scope).items() if filters.workflow in ("", name))
    return {pk for pk in named if roles.of(pk).role != Role.IGNORED}


def page_of_commits(scope: Scope, lines: Sequence[Line], paging: Paging) -> tuple[list[BranchCommit], int]:
    """With the number of them all. Each branch is asked by itself, so that its index gives the order."""
    is_oldest_first = paging.sort == "at"
    end = None if paging.limit is None else paging.offset + paging.limit
    places: list[tuple[int, int]] = []
    total = 0
    for line in lines:
        commits = line.commits().filter(position__gte=position_at(scope.start), position__lt=position_at(scope.end))
        for word in paging.search.split():
            commits = commits.filter(Q(title__icontains=word) | Q(sha__istartswith=word) | Q(pusher__icontains=word))
        total += commits.count()
        places += commits.order_by("position" if is_oldest_first else "-position").values_list("position", "pk")[:end]

    wanted = [pk for _position, pk in sorted(places, reverse=not is_oldest_first)[paging.offset : end]]
    found = BranchCommit.objects.in_bulk(wanted)
    return [found[pk] for pk in wanted if pk in found], total


def results_of(commits: Sequence[BranchCommit], workflow_ids: Collection[int]) -> list[Results]:
    sheets = {}
    for line in {Line(commit.repository_id, commit.branch) for commit in commits}:
        sheets[line.repository_id] = line.sheets_at(
            [commit.position for commit in commits if commit.repository_id == line.repository_id]
        )

    results = []
    for commit in commits:
        allowed = {(leave.workflow_id, leave.job) for leave in commit.carried.allowed}
        own = [sheet for sheet in sheets[commit.repository_id][commit.sha] if sheet.workflow_id in workflow_ids]
        cells = merged([with_leave(sheet, allowed) for sheet in own])
        for red in commit.carried.red:
            key = (red.workflow_id, red.job)
            if key in cells and skips(cells[key], red) and not red.had_passed:
                cells[key] = as_untested(cells[key])
        run_ids = {sheet.workflow_id: sheet.run_id for sheet in own}
        runs_of_jobs = {cell.id: sheet.run_id for sheet in own for cell in sheet.cells}
        results.append(Results(commit, cells, run_ids, runs_of_jobs))

    flakes = known_flakes(cell for each in results for cell in each.cells.values())
    for each in results:
        each.cells.update({key: _as_shown(cell, flakes) for key, cell in each.cells.items() if cell.failures})
    return results


def _as_shown(cell: Cell, flakes: Collection[int]) -> Cell:
    if cell.is_rerunning:
        return replace(cell, state=JobState.RUNNING, note=f"It is being run again, after a failure. {cell.note}")
    if cell.had_passed:
        return replace(cell, note=f"It had passed, and failed on a re-run. {cell.note}")
    if cell.id in flakes:
        return replace(cell, state=JobState.FLAKY, note=f"It failed with a known flake: {cell.note}")
    return cell


def branch(scope: Scope, paging: Paging = EVERY_ROW, filters: BranchFilters | None = None) -> BranchReport:
    """A branch's commits with their jobs, the jobs that are red now, and its share of green time."""
    filters = filters or BranchFilters()
    lines = lines_of(scope, filters)
    workflow_ids = shown_workflows(scope, filters)
    commits, total = page_of_commits(scope, lines, paging)
    return BranchReport(
        since=scope.since,
        total=total,
        branches=[standing_of(scope, line) for line in lines],
        breaks=[row for line in lines for row in breaks_of(scope, line, workflow_ids)],
        commits=[_row(scope, results) for results in results_of(commits, workflow_ids)],
    )


def _row(scope: Scope, results: Results) -> CommitRow:
    names = workflow_names(scope)
    jobs = [
        JobCell(
            workflow=names[workflow_id],
            job=cell.shown_name or WHOLE_RUN_NAME,
            state=cell.state,
            job_id=cell.id,
            run_id=results.run_of(workflow_id, cell),
            note=cell.note,
        )
        for (workflow_id, _job), cell in sorted(results.cells.items())
    ]
    brief = dict(CommitBrief.of(results.commit))
    return CommitRow(**brief, repository=scope.name(results.commit.repository_id), jobs=jobs)
