from collections import defaultdict
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dashboards.benchmarks.models import LevelChange, Trend
from dashboards.benchmarks.series import better_of
from dashboards.findings.models import Mute
from dashboards.kit import words
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.scope import Scope
from ingest.models.base import batches


class BenchmarkFilters(Filters):
    state: str = Field(default="", description="A series' status, such as regression")


UNFILTERED = BenchmarkFilters()


class ChangeRow(BaseModel):
    run_id: int | None = Field(description="The first run at the new level")
    kind: Literal["regression", "improvement", "change"]
    percent: float | None
    margin: float | None = Field(description="Half the 95% interval of percent")
    before: float
    after: float
    at: datetime
    sha: str
    previous_sha: str
    drift: bool
    open: bool
    acknowledged: bool


class SeriesRow(BaseModel):
    id: int
    repository: str
    name: str
    benchmark: str
    metric: str
    parameters: dict[str, str]
    hardware: str
    unit: str
    better: str | None
    status: str
    percent: float | None
    points: int = Field(description="On the default branch, in its whole history")
    last_value: float | None
    last_at: datetime
    spark: list[float | None]
    changes: list[ChangeRow] = Field(description="In the window, and any regression that is still open")


class BenchmarksReport(Report):
    series: list[SeriesRow]


def benchmarks(scope: Scope, paging: Paging = EVERY_ROW, filters: BenchmarkFilters = UNFILTERED) -> BenchmarksReport:
    """Every series with a point in the window, open regressions first. Filter: state."""
    trends = Trend.objects.filter(repository_id__in=scope.ids, last_at__gte=scope.start)
    trends = trends.filter(status=filters.state) if filters.state else trends
    for word in paging.search.lower().split():
        trends = trends.filter(search__contains=word)
    shown = paging.of_query(trends.order_by("rank", "name", "pk").select_related("series"), {"status": "rank"})
    muted, changes = set(Mute.objects.in_force().values_list("key", flat=True)), defaultdict(list)
    for ids in batches([trend.pk for trend in shown]):
        for each in LevelChange.objects.filter(series__in=ids).order_by("at"):
            if each.at >= scope.start or (each.is_open and each.kind == "regression"):
                changes[each.series_id].append(
                    ChangeRow(**vars(each), open=each.is_open, acknowledged=each.finding_key in muted)
                )
    rows = [
        SeriesRow.model_validate(
            vars(trend.series)
            | vars(trend)
            | {
                "better": better_of(trend.series) or None,
                "repository": scope.name(trend.repository_id),
                "changes": changes[trend.pk],
            }
        )
        for trend in shown
    ]
    return BenchmarksReport(since=scope.since, total=trends.count(), series=rows)


def headline(week: Scope) -> Headline:
    def regressions(scope: Scope) -> int | None:
        found = LevelChange.objects.filter(
            repository_id__in=scope.ids, kind="regression", at__gte=scope.start, at__lt=scope.end
        )
        return found.values("finding_key").distinct().count() if measured else None

    measured = Trend.objects.filter(repository_id__in=week.ids).exists()
    return Headline(
        "New benchmark regressions",
        regressions(week),
        regressions(week.previous()),
        words.plain,
        "change",
        week.link("benchmarks"),
    )
