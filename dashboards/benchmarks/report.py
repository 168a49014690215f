"""Every series with its state, and the week's figure."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from django.db.models import Count, Exists, Max, OuterRef, Q
from pydantic import BaseModel, Field

from dashboards.benchmarks import misses
from dashboards.benchmarks.intended import Intentions
from dashboards.benchmarks.machines import wording
from dashboards.benchmarks.models import ChangeKind, LevelChange, Status, Trend
from dashboards.benchmarks.ordering import page_of
from dashboards.benchmarks.ranges import change_path, commit_range, undone_by
from dashboards.benchmarks.remarks import SpeedRow, WithdrawnRow, machine_rows, successors_of, withdrawn_rows
from dashboards.benchmarks.series import better_of
from dashboards.benchmarks.stopped.failing import failing_since
from dashboards.benchmarks.titles import Title
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.scope import ALL_TIME, Scope
from dashboards.suspects.lookup import Rankings
from dashboards.verdicts.differences.types import Suspect
from ingest.models import Measurement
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
    path: str = Field(description="Of the page that says what changed")
    commit_range: str = Field(description="In words: the two commits, or why there are not two")
    commit_range_url: str | None = Field(description="On GitHub; null unless two different commits are known")
    is_fix: bool = Field(description="It brought back the level from before a regression")
    drift: bool
    open: bool
    acknowledged: bool = Field(description="It is intended, or its problem is acknowledged or muted")
    intended: bool
    doubt: str | None = Field(default=None, description="What the machines have to do with it, such as new machine")
    machine_note: str | None = Field(default=None, description="That, in words")
    suspicion: str | None = Field(default=None, description="What stands out, for an open regression")
    suspects: list[Suspect] = Field(default=[], description="The likeliest few; its problem has them all")

    @property
    def is_open_regression(self) -> bool:
        return self.open and self.kind == ChangeKind.REGRESSION


class SeriesRow(BaseModel):
    id: int
    repository: str
    name: str
    title: str = Field(description="For people: the name, with only the parameters that tell it from its siblings")
    details: str = Field(description="The parameters that the title leaves out")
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
    noise: float | None = Field(description="A standard deviation, in its unit; null with too few points to judge")
    spark: list[float | None]
    changes: list[ChangeRow] = Field(description="In the window, and any regression that is still open")
    machines: list[SpeedRow] = Field(default=[], description="The ten that measured it most")
    machine_notes: list[str] = Field(default=[], description="What was put down to the machine, and why")
    withdrawn: list[WithdrawnRow] = Field(default=[], description="Alerts that were taken back")
    successor_id: int | None = Field(default=None, description="The like series that began as it stopped")
    failed_runs: int | None = Field(default=None, description="Its workflow's newest, that failed without it")
    unmeasured: int = Field(default=0, description="Results since its last point that measured nothing")
    is_fixed: bool = Field(default=False, description="Its status is an improvement that only undid a regression")

    @property
    def leading_change(self) -> ChangeRow | None:
        """The one behind its status, if that is in the window."""
        behind = [change for change in self.changes if (change.kind, change.percent) == (self.status, self.percent)]
        return behind[-1] if behind else None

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
    older_series: int = Field(description="Those left out because their last point is before the window")
    older_last_at: datetime | None = Field(description="The newest point of those")

    @property
    def about_older(self) -> str:
        if not self.older_series:
            return ""
        counted = f"{self.older_series:,} more series" if self.total else f"{self.older_series:,} series"
        when = "on" if self.older_series == 1 else "the latest on"
        return f"{counted} ended before this window, {when} {words.day(self.older_last_at)}."

    def headline(self) -> str:
        return "" if self.total else self._offer_of_older()

    def remarks(self) -> list[str]:
        return [self._offer_of_older()] if self.total and self.older_series else []

    def _offer_of_older(self) -> str:
        return f"{self.about_older} --since {ALL_TIME} shows every series." if self.older_series else ""


def benchmarks(scope: Scope, paging: Paging = EVERY_ROW, filters: BenchmarkFilters = UNFILTERED) -> BenchmarksReport:
    """Every series with a point in the window, open regressions first. Filter: state."""
    trends = Trend.objects.filter(repository_id__in=scope.ids)
    if filters.state:
        trends = trends.filter(status=filters.state)
    for word in paging.search.lower().split():
        trends = trends.filter(_holds(word))

    if scope.is_past:
        points = Measurement.objects.filter(series=OuterRef("pk"), on_default=True, **scope.during("at"))
        trends = trends.filter(Exists(points) | Q(last_at__lt=scope.start))

    is_older = Q(pk__in=[]) if scope.is_all_time else Q(last_at__lt=scope.start)
    counts = trends.aggregate(every=Count("pk"), older=Count("pk", filter=is_older), at=Max("last_at", filter=is_older))
    shown, titles = page_of(trends.exclude(is_older), paging)
    stored = _stored_changes([trend.pk for trend in shown])
    changes = _changes_by_series(scope, stored)
    rows = [_series_row(scope, trend, titles[trend.pk], changes[trend.pk]) for trend in shown]
    for row in rows:
        own = stored[row.id]
        row.is_fixed = row.status == Status.IMPROVEMENT and bool(own) and own[-1] in _fixes(own)

    return BenchmarksReport(
        since=scope.since,
        total=counts["every"] - counts["older"],
        series=_with_remarks(rows, shown),
        older_series=counts["older"],
        older_last_at=counts["at"],
    )


def _with_remarks(rows: list[SeriesRow], trends: Sequence[Trend]) -> list[SeriesRow]:
    failing = failing_since(trends)
    unmeasured = misses.since_last_point([row.id for row in rows])
    withdrawn = withdrawn_rows([row.id for row in rows])
    successors = successors_of([row.id for row in rows if row.status == Status.REPLACED])
    for row in rows:
        row.withdrawn = withdrawn[row.id]
        row.unmeasured = unmeasured.get(row.id, 0)
        row.successor_id = successors.get(row.id)
        row.failed_runs = failing[row.id].runs if row.id in failing else None
    return rows


def _holds(word: str) -> Q:
    """A word may come from a title, which spells some parameters otherwise than the stored name does."""
    word = word.strip("(),") or word
    name, _, value = word.partition("=")
    holds = Q(search__contains=word)
    if name and value:
        holds |= Q(search__contains=f"_name={name},") & Q(search__contains=f"_value={value}")
        for spelling in (f'"{name}": {value}', f'"{name}": "{value}', f'"{name}":{value}', f'"{name}":"{value}'):
            holds |= Q(search__contains=spelling)
    return holds


def _stored_changes(series_ids: Sequence[int]) -> dict[int, list[LevelChange]]:
    """Oldest first."""
    stored = defaultdict(list)
    for batch in batches(series_ids):
        for change in LevelChange.objects.filter(series__in=batch).order_by("at"):
            stored[change.series_id].append(change)
    return stored


def _fixes(changes: Sequence[LevelChange]) -> list[LevelChange | None]:
    return [undone_by(change, changes) for change in changes if change.kind == ChangeKind.REGRESSION]


def _changes_by_series(scope: Scope, stored: Mapping[int, list[LevelChange]]) -> dict[int, list[ChangeRow]]:
    intentions = Intentions(scope.ids)
    silenced_keys = set(Problem.objects.filter(repository_id__in=scope.ids).silenced().values_list("key", flat=True))

    rankings = Rankings.of_benchmarks(scope.ids)
    rows = defaultdict(list)
    for series_id, changes in stored.items():
        fixes = _fixes(changes)
        for change in changes:
            if scope.is_past and change.at >= scope.end:
                continue
            if scope.is_all_time or change.at >= scope.start or change.is_open_regression:
                is_silenced = change.finding_key in silenced_keys
                row = _change_row(scope, change, intentions.cover(change), is_silenced, is_fix=change in fixes)
                ranked = None
                if change.is_open_regression and not row.intended:
                    ranked = rankings.of_regression(change.previous_sha, change.sha, series_id)
                if ranked:
                    row.suspicion = ranked.suspicion
                    row.suspects = ranked.suspects
                rows[series_id].append(row)
    return rows


def _change_row(scope: Scope, change: LevelChange, is_intended: bool, is_silenced: bool, is_fix: bool) -> ChangeRow:
    commits = commit_range(change, scope.visible[change.repository_id].html_url)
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
        path=change_path(change),
        commit_range=commits.text,
        commit_range_url=commits.url or None,
        is_fix=is_fix,
        drift=change.drift,
        open=change.is_open,
        acknowledged=is_intended or is_silenced,
        intended=is_intended,
        doubt=change.doubt or None,
        machine_note=wording.doubted(change).sentence.en or None,
    )


def _series_row(scope: Scope, trend: Trend, title: Title, changes: list[ChangeRow]) -> SeriesRow:
    series = trend.series
    return SeriesRow(
        id=series.pk,
        repository=scope.name(trend.repository_id),
        name=trend.name,
        title=title.text,
        details=title.rest,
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
        noise=trend.noise,
        spark=trend.spark,
        changes=changes,
        machines=machine_rows(trend.machines),
        machine_notes=wording.notes_on(trend.machines),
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
    changes = LevelChange.objects.filter(repository_id__in=scope.ids, **scope.during("at"))
    return changes.filter(kind=ChangeKind.REGRESSION).values("finding_key").distinct().count()
