"""Every series with its state, and the week's figure."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dashboards.benchmarks.intended import Intentions
from dashboards.benchmarks.models import ChangeKind, LevelChange, Status, Trend
from dashboards.benchmarks.series import better_of
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.suspects.lookup import Rankings
from dashboards.verdicts.differences.types import Suspect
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
    acknowledged: bool = Field(description="It is intended, or its problem is acknowledged or muted")
    intended: bool
    suspicion: str | None = Field(default=None, description="What stands out, for an open regression")
    suspects: list[Suspect] = Field(default=[], description="The likeliest few; its problem has them all")

    @property
    def is_open_regression(self) -> bool:
        return self.open and self.kind == ChangeKind.REGRESSION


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

    @property
    def is_acknowledged(self) -> bool:
        """It has regressed, and someone has accepted every regression that is still open."""
        if self.status != Status.REGRESSION:
            return False
        return all(change.acknowledged for change in self.changes if change.is_open_regression)

    @property
    def is_intended(self) -> bool:
        return self.is_acknowledged and all(change.intended for change in self.changes if change.is_open_regression)


class BenchmarksReport(Report):
    series: list[SeriesRow]


def benchmarks(scope: Scope, paging: Paging = EVERY_ROW, filters: BenchmarkFilters = UNFILTERED) -> BenchmarksReport:
    """Every series with a point in the window, open regressions first. Filter: state."""
    trends = Trend.objects.filter(repository_id__in=scope.ids, last_at__gte=scope.start)
    if filters.state:
        trends = trends.filter(status=filters.state)
    for word in paging.search.lower().split():
        trends = trends.filter(search__contains=word)

    in_order = trends.order_by("rank", "name", "pk").select_related("series")
    shown = paging.of_query(in_order, renamed={"status": "rank"})
    changes = _changes_by_series(scope, [trend.pk for trend in shown])

    rows = [_series_row(scope, trend, changes[trend.pk]) for trend in shown]
    return BenchmarksReport(since=scope.since, total=trends.count(), series=rows)


def _changes_by_series(scope: Scope, series_ids: Sequence[int]) -> dict[int, list[ChangeRow]]:
    intentions = Intentions(scope.ids)
    silenced_keys = set(Problem.objects.filter(repository_id__in=scope.ids).silenced().values_list("key", flat=True))

    rankings = Rankings.of_benchmarks(scope.ids)
    rows = defaultdict(list)
    for batch in batches(series_ids):
        for change in LevelChange.objects.filter(series__in=batch).order_by("at"):
            if change.at >= scope.start or change.is_open_regression:
                row = _change_row(change, intentions.cover(change), is_silenced=change.finding_key in silenced_keys)
                ranked = None
                if change.is_open_regression and not row.intended:
                    ranked = rankings.of_regression(change.previous_sha, change.sha, change.series_id)
                if ranked:
                    row.suspicion = ranked.suspicion
                    row.suspects = ranked.suspects
                rows[change.series_id].append(row)
    return rows


def _change_row(change: LevelChange, is_intended: bool, is_silenced: bool) -> ChangeRow:
    return ChangeRow(
        run_id=change.run_id,
        kind=ChangeKind(change.kind).value,
        percent=change.percent,
        margin=change.margin,
        before=change.before,
        after=change.after,
        at=change.at,
        sha=change.sha,
        previous_sha=change.previous_sha,
        drift=change.drift,
        open=change.is_open,
        acknowledged=is_intended or is_silenced,
        intended=is_intended,
    )


def _series_row(scope: Scope, trend: Trend, changes: list[ChangeRow]) -> SeriesRow:
    series = trend.series
    return SeriesRow(
        id=series.pk,
        repository=scope.name(trend.repository_id),
        name=trend.name,
        benchmark=series.benchmark,
        metric=series.metric,
        parameters=series.parameters,
        hardware=series.hardware,
        unit=series.unit,
        better=better_of(series) or None,
        status=trend.status,
        percent=trend.percent,
        points=trend.points,
        last_value=trend.last_value,
        last_at=trend.last_at,
        spark=trend.spark,
        changes=changes,
    )


def headline(week: Scope) -> Headline:
    is_measured = Trend.objects.filter(repository_id__in=week.ids).exists()
    return Headline(
        title=Text("New benchmark regressions", "新增性能回退"),
        value=_count_regressions(week) if is_measured else None,
        before=_count_regressions(week.previous()) if is_measured else None,
        show=words.plain,
        meaning="change",
        url=week.link("benchmarks"),
    )


def _count_regressions(scope: Scope) -> int:
    """Those that began at one commit count once."""
    changes = LevelChange.objects.filter(repository_id__in=scope.ids, at__gte=scope.start, at__lt=scope.end)
    return changes.filter(kind=ChangeKind.REGRESSION).values("finding_key").distinct().count()
