"""How a branch stands now: what is red, and the newest commit on which everything passed."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Max
from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.branch.blame import SHORT_SHA, blame
from dashboards.branch.chained import failing_untied
from dashboards.branch.flakes import known_flakes
from dashboards.branch.green_time import LIGHT_LASTS, GreenTime, green_time
from dashboards.branch.models import Branch, BranchBasis, BranchCommit
from dashboards.branch.rows import Line
from dashboards.branch.terms import Break, Carried, CommitState, JobState, Light, Trigger
from dashboards.kit import words
from dashboards.kit.scope import Scope
from dashboards.roles.lookup import Roles
from dashboards.suspects.lookup import Rankings
from dashboards.verdicts.differences.types import Suspect
from ingest.github.lookups import stored_ranges
from ingest.models import Workflow
from ingest.parsers.text import printable

WHOLE_RUN_NAME = "(the run itself)"


class CommitBrief(BaseModel):
    sha: str
    at: datetime = Field(description="When its first run was created")
    title: str
    pusher: str | None = Field(description="Who pushed it, who need not be its author")
    state: CommitState
    had_passed: bool = Field(description="It failed only in a re-run, or a scheduled or manual run, after its push")

    @classmethod
    def of(cls, commit: BranchCommit) -> "CommitBrief":
        state = CommitState(commit.state)
        had_passed = state == CommitState.FAILED and commit.light == Light.GREEN
        pusher = commit.pusher or None
        return cls(sha=commit.sha, at=commit.at, title=commit.title, pusher=pusher, state=state, had_passed=had_passed)


class BreakRow(BaseModel):
    repository: str
    workflow: str
    workflow_id: int
    job: str
    job_id: int | None = Field(description="Of its latest failure; null where the run failed with no job to blame")
    run_id: int
    state: JobState = Field(description="failed, infrastructure, or flaky if only known flaky tests failed")
    trigger: Trigger
    error: str
    last_green_sha: str | None = Field(description="Null if no earlier pass is known")
    first_red_sha: str = Field(description="The earliest that is known")
    first_red_at: datetime
    first_red_title: str
    failed_runs: int
    candidates: int | None = Field(description="The commits that may have broken it")
    author: str | None = Field(description="Only if one commit is the sole candidate, and nothing else explains it")
    why: str
    suspicion: str | None = Field(default=None, description="What stands out, if its commits have been weighed")
    suspects: list[Suspect] = Field(default=[], description="The likeliest few; its problem has them all")
    remarks: list[str]


class DroppedRow(BaseModel):
    workflow: str
    job: str
    failed_at: datetime


class UntiedRow(BaseModel):
    workflow: str
    workflow_id: int
    failed_runs: int
    runs: int


class Standing(BaseModel):
    repository: str
    branch: str
    light: Light
    tests_pushes: bool = Field(description="Otherwise only scheduled and other runs test it")
    is_complete: bool = Field(description="False while stored runs are still being taken in")
    newest: CommitBrief | None
    last_green: CommitBrief | None = Field(description="The newest commit on which everything passed")
    commits_since_green: int | None
    is_split: bool = Field(description="Its last push's runs have different hashes, so last_green cannot be told")
    is_stale: bool = Field(description="Nothing has run for so long that its state is unknown")
    failed_reruns: int = Field(description="Jobs that had passed, and whose latest result is a failed re-run")
    dropped: list[DroppedRow] = Field(description="Red jobs that lately stopped running, and were not seen to pass")
    untied: list[UntiedRow] = Field(description="Failing workflow_run runs, which may or may not test this branch")
    green_time: GreenTime
    previous_green_time: GreenTime


def workflow_names(scope: Scope) -> dict[int, str]:
    if "workflow_names" not in scope.memo:
        workflows = Workflow.objects.filter(repository_id__in=scope.ids)
        scope.memo["workflow_names"] = dict(workflows.values_list("pk", "name"))
    return scope.memo["workflow_names"]


def standing_of(scope: Scope, line: Line) -> Standing:
    newest_first = line.commits().order_by("-position")
    tip = newest_first.first()
    green = newest_first.filter(state=CommitState.PASSED).defer("carried").first()
    carried = tip.carried if tip else Carried()
    if carried.is_split:
        green = None
    names = workflow_names(scope)
    is_stale = tip is not None and _is_stale(line, tip)
    reruns = sum(each.had_passed and (each.trigger == Trigger.PUSH or not carried.tests_pushes) for each in carried.red)
    is_in_doubt = is_stale or (reruns and carried.light == Light.GREEN)
    return Standing(
        repository=scope.name(line.repository_id),
        branch=line.branch,
        light=Light.UNKNOWN if is_in_doubt else carried.light,
        tests_pushes=carried.tests_pushes,
        is_complete=BranchBasis.objects.filter(pk=line.repository_id, is_filled=True).exists(),
        newest=CommitBrief.of(tip) if tip else None,
        last_green=CommitBrief.of(green) if green else None,
        commits_since_green=newest_first.filter(position__gt=green.position).count() if green else None,
        is_split=carried.is_split,
        is_stale=is_stale,
        failed_reruns=reruns,
        dropped=[
            DroppedRow(workflow=names[each.workflow_id], job=each.job or WHOLE_RUN_NAME, failed_at=each.failed_at)
            for each in carried.dropped
        ],
        untied=_untied(scope, line),
        green_time=green_time(scope, line),
        previous_green_time=green_time(scope.previous(), line),
    )


def _is_stale(line: Line, tip: BranchCommit) -> bool:
    oldest = timezone.now() - LIGHT_LASTS
    if tip.at >= oldest:
        return False
    latest = line.runs().filter(position=tip.position).aggregate(at=Max("created_at"))["at"]
    return (latest or tip.at) < oldest


def _untied(scope: Scope, line: Line) -> list[UntiedRow]:
    names = workflow_names(scope)
    roles = Roles.within(scope)
    failing = failing_untied(line, [pk for pk in names if roles.may_test(pk)], timezone.now())
    return [
        UntiedRow(workflow=names[pk], workflow_id=pk, failed_runs=failed, runs=runs)
        for pk, (failed, runs) in failing.items()
    ]


def breaks_of(scope: Scope, line: Line, workflow_ids: Collection[int]) -> list[BreakRow]:
    """Those of pushes first, and of them those that have failed most often."""
    branch = Branch.objects.filter(repository_id=line.repository_id, name=line.branch).first()
    breaks = [each for each in branch.breaks if each.workflow_id in workflow_ids] if branch else []
    breaks.sort(key=lambda each: (each.trigger.rank, not each.is_certain, -each.failed_runs, -each.first.position))

    firsts = line.commits().filter(sha__in={each.first.sha for each in breaks})
    commits = {row.sha: row for row in firsts.values_list("sha", "title", named=True)}
    pairs = {(each.last_green.sha, each.first.sha) for each in breaks if each.last_green}
    ranges = stored_ranges(line.repository_id, pairs)
    flakes = known_flakes(each.cell for each in breaks)
    rankings = Rankings.of_breaks(line.repository_id, {first_red for _green, first_red in pairs})

    rows = []
    for each in breaks:
        first = commits.get(each.first.sha)
        green_sha = each.last_green.sha if each.last_green else None
        found = ranges.get((green_sha or "", each.first.sha))
        ranked = None
        if green_sha and each.is_certain and not (each.error_since or each.failed_again_on):
            ranked = rankings.of_job(green_sha, each.first.sha, each.first.job_id, each.cell.signature_id)
        blamed = blame(each, found, ranked)
        row = BreakRow(
            repository=scope.name(line.repository_id),
            workflow=workflow_names(scope)[each.workflow_id],
            workflow_id=each.workflow_id,
            job=each.cell.shown_name or WHOLE_RUN_NAME,
            job_id=each.cell.id,
            run_id=each.latest.run_id,
            state=JobState.FAILED if each.is_certain else JobState.INFRASTRUCTURE,
            trigger=each.trigger,
            error=each.cell.note,
            last_green_sha=green_sha,
            first_red_sha=each.first.sha,
            first_red_at=each.first.at,
            first_red_title=printable(first.title) if first else "",
            failed_runs=each.failed_runs,
            candidates=blamed.candidates,
            author=blamed.author,
            why=blamed.sentence.en,
            suspicion=ranked.suspicion if ranked else None,
            suspects=ranked.suspects if ranked else [],
            remarks=_remarks(each),
        )
        if each.cell.id in flakes and each.failures <= each.needed:
            _excuse(row, JobState.FLAKY, "Only tests that are known to be flaky failed, so it points to no commit.")
        elif each.is_certain and each.cell.job and not each.is_steady and each.failures < each.needed:
            _excuse(row, row.state, "This job fails on and off, and so short a streak may be chance.")
        rows.append(row)
    return rows


def _excuse(row: BreakRow, state: JobState, why: str) -> None:
    row.state = state
    row.why = f"{why} It last passed on {row.last_green_sha[:SHORT_SHA]}." if row.last_green_sha else why
    row.author = None
    row.candidates = None
    row.suspicion = None
    row.suspects = []


def _remarks(found: Break) -> list[str]:
    remarks = []
    if found.is_certain and found.is_steady and found.failed_runs == 1 and found.cell.failures == 1:
        remarks.append("It has failed only once.")
    if found.cell.is_rerunning:
        remarks.append("It is being run again.")
    if found.former_names:
        remarks.append(f"It was called {found.former_names[0]}.")
    if found.absences and not found.is_chosen:
        remarks.append("The latest run had no such job, so it may have been renamed or removed.")
    elif found.commits_since and found.trigger == Trigger.PUSH:
        remarks.append(f"It has no result for the {words.count(found.commits_since, 'commit')} since it last failed.")
    return remarks
