from collections import defaultdict
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dashboards.benchmarks.models import LevelChange, Status, Trend
from dashboards.benchmarks.series import better_of
from dashboards.findings.models import Mute
from dashboards.kit import marks, words
from dashboards.kit.reports import EVERY_ROW, Column, Headline, Paging, Report, report
from dashboards.kit.scope import Scope, link
from ingest.models.base import batches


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


def _status(row: SeriesRow) -> str:
    waved = row.status == Status.REGRESSION and all(
        c.acknowledged for c in row.changes if c.open and c.kind == "regression"
    )
    return marks.badge("quiet", "acknowledged") if waved else marks.badge(row.status, Status(row.status).label)


COLUMNS = (
    Column("name", "Series", link=lambda row: link("series", row.id), note=lambda row: row.repository, term="series"),
    Column("status", "State", html=_status, term="change"),
    Column("percent", "Change", words.signed, numeric=True),
    Column("spark", "Trend", html=lambda row: marks.sparkline(row.spark, "The latest values"), sortable=False),
    Column("last_value", "Latest", html=lambda row: words.quantity(row.last_value, row.unit), numeric=True),
    Column("points", "Points", numeric=True),
    Column("last_at", "Measured", words.day, numeric=True),
)
_SORTS = {"status": "rank"} | {name: name for name in ("name", "percent", "last_value", "points", "last_at")}


@report("benchmarks", "series", [column for column in COLUMNS if column.name != "spark"])
def benchmarks(scope: Scope, paging: Paging = EVERY_ROW) -> BenchmarksReport:
    """Every series with a point in the window, open regressions first. Filter: state."""
    trends = Trend.objects.filter(repository_id__in=scope.ids, last_at__gte=scope.start)
    trends = trends.filter(status=scope.get("state")) if scope.get("state") else trends
    for word in paging.search.lower().split():
        trends = trends.filter(search__contains=word)
    shown = paging.of_query(trends.order_by("rank", "name", "pk").select_related("series"), _SORTS)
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
