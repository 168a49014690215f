from datetime import datetime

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
from ingest.work import pending


class SummaryReport(Report):
    repositories: list[str]
    runs: int
    jobs: int = Field(description="All that are stored, copies too")
    copies: int
    pending: int = Field(description="Pieces of work still owed")


def summary(scope: Scope, _paging: Paging = EVERY_ROW) -> SummaryReport:
    """How much is stored, and how much work is still owed."""
    totals = RepositoryDay.objects.filter(**scope.days).aggregate(
        stored=Sum("jobs", default=0), copied=Sum("copies", default=0)
    )
    return SummaryReport(
        since=scope.since,
        total=1,
        repositories=[each.full_name for each in scope.repositories.values()],
        runs=Run.objects.filter(repository_id__in=scope.ids, created_at__gte=scope.start).count(),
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


def findings(scope: Scope, paging: Paging = EVERY_ROW) -> FindingsReport:
    """What needs a person now, most pressing first. Muted findings are left out."""
    fields = [name for name in FindingRow.model_fields if name != "repository"]
    found = ranked(list(unmuted(scope).values_list(*fields, "weight", "repository_id", named=True)))
    rows = [
        each._asdict() | {"repository": scope.name(each.repository_id)} for each in found if paging.finds(each.title)
    ]
    return FindingsReport(
        since=scope.since, total=len(rows), findings=[FindingRow(**row) for row in paging.of_list(rows)]
    )


def headlines(scope: Scope) -> list[Headline]:
    return [area.headline(scope.last_week()) for area in (nightly, flaky, queue, benchmarks)]
