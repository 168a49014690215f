"""All that is known of one problem, for its page and the API."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.bisection.offers import bisections_of
from dashboards.bisection.shapes import BisectionRow
from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.models import Problem
from dashboards.kit.pages import find
from dashboards.kit.scope import Scope
from dashboards.notify.write_back import issues_kept_for
from dashboards.problem_pages import evidence, issue
from dashboards.problem_pages.history import HistoryRow, history_of
from dashboards.problems.rows import ProblemRow, row_of
from dashboards.runs.job_report import EvidenceLine
from dashboards.verdicts.differences.types import RunDifferences
from ingest.models import Job, Test


class BrokenPlace(BaseModel):
    workflow: str
    job: str | None
    job_id: int | None = Field(description="Its latest failure, while that is stored")
    state: str


class ProblemTest(BaseModel):
    id: int | None = Field(description="Null once it is no longer stored")
    name: str


class CostSoFar(BaseModel):
    runs: int | None = Field(description="That it spoiled")
    runner_s: float | None = Field(description="Spent in vain")
    pull_requests: int | None = Field(description="That it held up")


class ProblemDetail(ProblemRow):
    subject: str
    category: str | None
    remarks: list[str]
    signature_id: int | None
    job_id: int | None = Field(description="Whose log shows the error")
    changes: RunDifferences | None
    breaks: list[BrokenPlace]
    tests: list[ProblemTest]
    test_count: int = Field(description="Also those that are not listed")
    cost: CostSoFar
    last_seen_at: datetime | None = Field(description="The newest fact behind it, while it is open")
    concern: str = Field(description="alert, list (no channel is told) or ignore")
    code_owners: list[str] = Field(description="Whom the settings or CODEOWNERS name, whoever is assigned")
    owners_reason: str
    ending: str | None = Field(description="recovered, withdrawn, reread or joined")
    joined_id: int | None = Field(description="The problem that it goes on as")
    nightly_issue_urls: list[str] = Field(description="The issues that write-back keeps for its red nightlies")
    new_issue_url: str | None = Field(description="GitHub's form, filled in, while it has no issue")
    bisections: list[BisectionRow] = Field(description="Newest first")
    history: list[HistoryRow] = Field(description="Newest first")


class ProblemReport(ProblemDetail):
    evidence: list[EvidenceLine]


def find_problem(scope: Scope, problem_id: int) -> Problem:
    return find(scope, Problem.objects.select_related("repository", "joined"), pk=problem_id)


def problem_report(problem: Problem, scope: Scope) -> ProblemReport:
    """The page shows the evidence among its neighbouring lines instead."""
    lines = evidence.as_lines(evidence.source_of(problem.diagnosis, scope))
    return ProblemReport(**dict(detail_of(problem, scope)), evidence=lines)


def detail_of(problem: Problem, scope: Scope) -> ProblemDetail:
    diagnosis = problem.diagnosis
    cost = diagnosis.cost
    nightly_issue_urls = issues_kept_for(problem) if scope.sees_everything else []
    row = row_of(problem, scope)
    row.issue_url = row.issue_url or next(iter(nightly_issue_urls), None)
    may_open_issue = scope.sees_everything and not row.issue_url
    return ProblemDetail(
        **dict(row),
        subject=problem.subject,
        category=diagnosis.category or None,
        remarks=[remark.en for remark in (diagnosis.suspect, *diagnosis.remarks) if remark],
        signature_id=diagnosis.signature_id,
        job_id=diagnosis.job_id,
        changes=RunDifferences.model_validate(diagnosis.changes) if diagnosis.changes else None,
        breaks=_breaks(diagnosis, scope),
        tests=_tests(diagnosis, scope),
        test_count=max(diagnosis.test_count, len(diagnosis.tests)),
        cost=CostSoFar(runs=cost.runs, runner_s=cost.runner_s, pull_requests=cost.pull_requests),
        last_seen_at=problem.evidence_at if problem.is_open else None,
        concern=problem.concern,
        code_owners=problem.owners,
        owners_reason=problem.owners_reason,
        ending=problem.ending or None,
        joined_id=problem.joined_id,
        nightly_issue_urls=nightly_issue_urls,
        new_issue_url=issue.filled_in_link(problem) if may_open_issue else None,
        bisections=bisections_of(problem, scope),
        history=history_of(problem, scope),
    )


def _breaks(diagnosis: Diagnosis, scope: Scope) -> list[BrokenPlace]:
    jobs = Job.objects.filter(repository_id__in=list(scope.visible), pk__in=[each.job_id for each in diagnosis.breaks])
    stored = set(jobs.values_list("pk", flat=True))
    return [
        BrokenPlace(
            workflow=each.workflow,
            job=each.job or None,
            job_id=each.job_id if each.job_id in stored else None,
            state=each.state.en,
        )
        for each in diagnosis.breaks
    ]


def _tests(diagnosis: Diagnosis, scope: Scope) -> list[ProblemTest]:
    tests = Test.objects.filter(repository_id__in=list(scope.visible), pk__in=[test.id for test in diagnosis.tests])
    stored = set(tests.values_list("pk", flat=True))
    return [ProblemTest(id=test.id if test.id in stored else None, name=test.name) for test in diagnosis.tests]
