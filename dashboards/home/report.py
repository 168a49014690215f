"""The reports that span the areas: what is stored, what needs a person, and the week's headlines."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, Sum
from pydantic import BaseModel, Field

from dashboards.benchmarks import report as benchmarks
from dashboards.findings.publish import ranked, unmuted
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


class FindingsReport(Report):
    findings: list[FindingRow]


class _OpenFinding(NamedTuple):
    """Cheap to make by the thousand. Only a page of them is made into report rows."""

    key: str
    kind: str
    title: str
    details: list[str]
    next_step: str
    path: str
    began_at: datetime
    weight: float
    repository_id: int
    repository: str


def _open_findings(scope: Scope) -> list[_OpenFinding]:
    stored = [name for name in _OpenFinding._fields if name != "repository"]
    rows = unmuted(scope).values_list(*stored, "repository__full_name")
    return [_OpenFinding(*row) for row in rows]


def findings(scope: Scope, paging: Paging = EVERY_ROW) -> FindingsReport:
    """What needs a person now, most pressing first. Muted findings are left out."""
    matching = [finding for finding in ranked(_open_findings(scope)) if paging.finds(finding.title)]
    rows = [FindingRow.model_validate(finding, from_attributes=True) for finding in paging.of_list(matching)]
    return FindingsReport(since=scope.since, total=len(matching), findings=rows)


def headlines(scope: Scope) -> list[Headline]:
    return [area.headline(scope.last_week()) for area in (nightly, flaky, queue, benchmarks)]
