"""The reports that span the areas: what is stored, what needs a person, and the week's headlines."""

from django.db.models import Q, Sum
from pydantic import Field

from dashboards.benchmarks import report as benchmarks
from dashboards.flaky import report as flaky
from dashboards.kit.reports import EVERY_ROW, Headline, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.nightly import report as nightly
from dashboards.problems.lists import Listing, Lists
from dashboards.problems.report import page_of
from dashboards.problems.rows import ProblemRow, suspicions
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
    runs = Run.objects.filter(repository_id__in=scope.ids, **scope.during("created_at"))

    return SummaryReport(
        since=scope.since,
        total=1,
        repositories=[repository.full_name for repository in scope.repositories.values()],
        runs=runs.count(),
        jobs=totals["stored"],
        copies=totals["copied"],
        pending=pending().filter(Q(repository_id__in=scope.ids) | Q(repository_id=None)).count(),
    )


class FindingsReport(Report):
    findings: list[ProblemRow]

    def remarks(self) -> list[str]:
        return suspicions(self.findings)


def findings(scope: Scope, paging: Paging = EVERY_ROW) -> FindingsReport:
    """What needs a person now, most harmful first: the problems whose state is open."""
    listed = Lists(scope, paging.search).of(Listing.OPEN)
    return FindingsReport(since=scope.since, total=listed.count(), findings=page_of(listed, scope, paging))


def headlines(week: Scope) -> list[Headline]:
    return [area.headline(week) for area in (nightly, flaky, queue, benchmarks)]
