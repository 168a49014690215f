"""The reports that span the areas: what is stored, what needs a person, and the week's headlines."""

from datetime import datetime

from django.db.models import Q, Sum
from pydantic import BaseModel, Field

from dashboards.benchmarks import report as benchmarks
from dashboards.findings.models import Problem
from dashboards.flaky import report as flaky
from dashboards.kit.reports import EVERY_ROW, Headline, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.nightly import report as nightly
from dashboards.queue import report as queue
from dashboards.queue.models import RepositoryDay
from ingest.models import Run
from ingest.work.queue import pending


class SummaryReport(Report):
    repositories: list[str]
    runs: int
    jobs: int = Field(description="All that are stored, copies too")
    copies: int
    pending: int = Field(description="Pieces of work still owed")


def summary(scope: Scope, _paging: Paging = EVERY_ROW) -> SummaryReport:
    """How much is stored, and how much work is still owed."""
    days = RepositoryDay.objects.filter(**scope.days)
    totals = days.aggregate(stored=Sum("jobs", default=0), copied=Sum("copies", default=0))
    runs = Run.objects.filter(repository_id__in=scope.ids, created_at__gte=scope.start)

    return SummaryReport(
        since=scope.since,
        total=1,
        repositories=[repository.full_name for repository in scope.repositories.values()],
        runs=runs.count(),
        jobs=totals["stored"],
        copies=totals["copied"],
        pending=pending().filter(Q(repository_id__in=scope.ids) | Q(repository_id=None)).count(),
    )


class FindingRow(BaseModel):
    key: str
    kind: str
    repository: str
    title: str
    details: list[str]
    next_step: str
    path: str
    began_at: datetime
    weight: float
    repository_id: int
    owners: list[str]


class FindingsReport(Report):
    findings: list[FindingRow]


def findings(scope: Scope, paging: Paging = EVERY_ROW) -> FindingsReport:
    """What needs a person now, most pressing first. Muted findings are left out."""
    problems = Problem.objects.needing_a_person().filter(repository_id__in=scope.ids).by_harm()
    rows = [_row(problem, scope) for problem in problems if paging.finds(problem.title)]
    return FindingsReport(since=scope.since, total=len(rows), findings=paging.of_list(rows))


def _row(problem: Problem, scope: Scope) -> FindingRow:
    return FindingRow(
        key=problem.key,
        kind=problem.kind,
        repository=scope.name(problem.repository_id),
        title=problem.title,
        details=problem.diagnosis.details(),
        next_step=problem.diagnosis.next_step.en,
        path=problem.path,
        began_at=problem.began_at,
        weight=problem.weight,
        repository_id=problem.repository_id,
        owners=problem.responsible,
    )


def headlines(scope: Scope) -> list[Headline]:
    return [area.headline(scope.last_week()) for area in (nightly, flaky, queue, benchmarks)]
