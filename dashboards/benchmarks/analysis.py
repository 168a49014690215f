from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction

from dashboards.benchmarks import findings
from dashboards.benchmarks.detection import CONFIRMING_POINTS, MIN_HISTORY, Detection, Shift, detect
from dashboards.benchmarks.models import LevelChange, Status, Trend
from dashboards.benchmarks.series import Point, default_points, kind_of, settings_of
from ingest.models import Series
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

SPARK_POINTS = 40
NEWS_FOR = timedelta(days=30)  # after which an improvement, or a change of unknown direction, is just the level
MOVES_BY = 4  # points; a change found this near an earlier one is the same change


def analyse_series(task: Task[RepositoryKey]) -> None:
    for ids in batches(task.ids(), 200):
        points, earlier = default_points(ids), defaultdict(list)
        for change in LevelChange.objects.filter(series__in=ids):
            earlier[change.series_id].append(change)
        results = [
            analyse(each, points[each.pk], earlier[each.pk]) for each in Series.objects.filter(pk__in=list(points))
        ]
        with transaction.atomic():
            Trend.objects.filter(series__in=ids).delete()
            LevelChange.objects.filter(series__in=ids).delete()
            Trend.objects.bulk_create([trend for trend, _ in results])
            LevelChange.objects.bulk_create([change for _, changes in results for change in changes])
    findings.publish_for(task.repository())


def detection_of(series: Series, points: Sequence[Point]) -> Detection:
    return detect([point.value for point in points], settings_of(series).min_change_percent / 100)


def analyse(series: Series, points: Sequence[Point], earlier: Sequence[LevelChange]) -> tuple[Trend, list[LevelChange]]:
    found = detection_of(series, points)
    level = found.levels[-1][1] if found.levels else None
    changes = [_change(series, points, shift, found.shifts[n + 1 :], earlier) for n, shift in enumerate(found.shifts)]
    status, percent = _status(series, points, found, changes)
    trend = Trend(series=series, repository_id=series.repository_id, name=str(series), search=str(series).lower())
    trend.status, trend.rank, trend.percent = status, Status.values.index(status), percent
    trend.points, trend.last_at, trend.last_value, trend.level = len(points), points[-1].at, points[-1].value, level
    if level is not None and len(points) > MIN_HISTORY:
        trend.noise = found.noise * (level if found.relative else 1)
    trend.spark = [None if point.value is None else float(f"{point.value:.5g}") for point in points[-SPARK_POINTS:]]
    return trend, changes


def _undoes(later: Shift, shift: Shift) -> bool:
    """Whether the level came at least three quarters of the way back."""
    return (later.after - shift.before) / (shift.after - shift.before) <= 0.25


def _change(
    series: Series, points: Sequence[Point], shift: Shift, later: Sequence[Shift], earlier: Sequence[LevelChange]
) -> LevelChange:
    first, previous = points[shift.index], next(p for p in reversed(points[: shift.index]) if p.value is not None)
    change = LevelChange(
        series=series, repository_id=series.repository_id, kind=kind_of(series, shift.before, shift.after)
    )
    change.at, change.run_id, change.job_id, change.sha = first.at, first.run_id, first.job_id, first.sha
    change.previous_run_id, change.previous_sha = previous.run_id, previous.sha
    change.before, change.after, change.percent, change.margin = shift.before, shift.after, shift.percent, shift.margin
    change.drift, change.is_open = shift.drift, not any(_undoes(each, shift) for each in later)
    # A small shift takes many points to show, but one that is 30 points old is history rather than news.
    change.confirmed_at = points[min(len(points) - 1, shift.index + 10 * CONFIRMING_POINTS)].at
    near = points[max(0, shift.index - MOVES_BY)].at, points[min(len(points) - 1, shift.index + MOVES_BY)].at
    same_way = [old for old in earlier if (old.after > old.before) == (shift.after > shift.before)]
    known = [old for old in same_way if near[0] <= old.at <= near[1] or ((old.drift or shift.drift) and old.is_open)]
    change.finding_key = (
        known[0].finding_key if known else f"benchmark:{series.repository_id}:{first.sha or first.at.date()}"
    )
    return change


def _status(
    series: Series, points: Sequence[Point], found: Detection, changes: Sequence[LevelChange]
) -> tuple[str, float | None]:
    settings, last = settings_of(series), points[-1]
    if last.value is None:
        return Status.NAN if any(point.value is not None for point in points) else Status.STEADY, None
    if (settings.at_least is not None and last.value < settings.at_least) or (
        settings.at_most is not None and last.value > settings.at_most
    ):
        return Status.LIMIT, None
    standing = [change for change in changes if change.is_open]
    if regressions := [change for change in standing if change.kind == "regression"]:
        return Status.REGRESSION, regressions[-1].percent
    tail = found.unconfirmed
    if tail and kind_of(series, tail.before, tail.after) != "improvement":
        return Status.UNCONFIRMED, tail.percent
    if standing and last.at - standing[-1].at < NEWS_FOR:
        return standing[-1].kind, standing[-1].percent
    return Status.STEADY, None
