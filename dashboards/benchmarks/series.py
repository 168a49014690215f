"""A series' points, and its settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from dashboards.benchmarks.detection import MAX_POINTS, Detection, detect
from dashboards.benchmarks.models import ChangeKind
from dashboards.benchmarks.steps.segmentation import CONFIRMING_POINTS
from dashboards.config import BENCHMARKS, Benchmark
from ingest.config import matches
from ingest.models import Measurement, Series
from ingest.parsers.types import Better

_DEFAULT_SETTINGS = Benchmark(match=())


class Point(NamedTuple):
    """What one run measured."""

    at: datetime
    value: float | None  # None for NaN or infinity
    sha: str
    run_id: int | None
    job_id: int | None
    baseline: float | None
    runner: str = ""
    processor: str = ""


class RecentPoints(NamedTuple):
    """Each by the series' id."""

    points: dict[int, list[Point]]
    earlier: dict[int, int]  # how many were left out, where any were


class _Measured(NamedTuple):
    attempt: int
    point: Point


def settings_of(series: Series) -> Benchmark:
    for settings in BENCHMARKS.get():
        if matches(settings.match, str(series)):
            return settings
    return _DEFAULT_SETTINGS


def better_of(series: Series) -> str:
    """Empty where neither the settings nor the results say which way is better."""
    return settings_of(series).better or series.better


def is_past_limit(settings: Benchmark, value: float) -> bool:
    if settings.at_least is not None and value < settings.at_least:
        return True
    return settings.at_most is not None and value > settings.at_most


def change_kind(series: Series, before: float, after: float) -> ChangeKind:
    better = better_of(series)
    if not better:
        return ChangeKind.CHANGE

    direction = Better.HIGHER if after > before else Better.LOWER
    return ChangeKind.IMPROVEMENT if direction == better else ChangeKind.REGRESSION


def detection_of(series: Series, points: Sequence[Point]) -> Detection:
    min_change = settings_of(series).min_change_percent / 100
    return detect([point.value for point in points], min_change)


def nearest_point(points: Sequence[Point], index: int) -> Point:
    """The point at an index that may lie beyond either end."""
    return points[min(max(index, 0), len(points) - 1)]


def latest_level(points: Sequence[Point]) -> float | None:
    """Of the last few numbers, whatever the detector makes of them."""
    numbers = [point.value for point in points if point.value is not None]
    return median(numbers[-CONFIRMING_POINTS:]) if numbers else None


def default_points(series_ids: Iterable[int]) -> dict[int, list[Point]]:
    """The points on the default branch."""
    return points_of(Measurement.objects.filter(series__in=series_ids, on_default=True))


def recent_points(series_ids: Sequence[int]) -> RecentPoints:
    """Those on the default branch, as far back as detection looks."""
    on_default = Measurement.objects.filter(on_default=True)
    numbers = on_default.filter(series=OuterRef("pk"), value__isnull=False)
    oldest_used = numbers.order_by("-at").values("at").distinct()[MAX_POINTS - 1 : MAX_POINTS]
    edges = dict(Series.objects.filter(pk__in=series_ids).values_list("pk", Subquery(oldest_used)))

    wanted = Q(series__in=[series_id for series_id, edge in edges.items() if not edge])
    earlier = {}
    for series_id, edge in edges.items():
        if edge:
            wanted |= Q(series=series_id, at__gte=edge)
            left_out = on_default.filter(series=series_id, at__lt=edge)
            earlier[series_id] = left_out.values("at", "run_id", "sha").distinct().count()
    return RecentPoints(points_of(on_default.filter(wanted)), earlier)


def points_of(measurements: QuerySet[Measurement]) -> dict[int, list[Point]]:
    """By the series' id, oldest first."""
    return points_in(measurements.values_list("series_id", "attempt", *Point._fields))


def points_in(rows: Iterable[tuple[Any, ...]]) -> dict[int, list[Point]]:
    """Each row is a series' id, an attempt, and the fields of a Point."""
    by_series: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
    for row in rows:
        by_series[row[0]].append(row)
    return {series_id: sorted(_one_a_run(own), key=_in_time_order) for series_id, own in by_series.items()}


def _one_a_run(rows: Sequence[tuple[Any, ...]]) -> list[Point]:
    points = [Point._make(row[2:]) for row in rows]
    runs = [point.run_id or (point.at, point.sha) for point in points]  # an upload has no run
    if len(set(runs)) == len(runs):  # few runs measure a series twice
        return points

    by_run = defaultdict(list)
    for run, row, point in zip(runs, rows, points, strict=True):
        by_run[run].append(_Measured(attempt=row[1], point=point))
    return [_point_of_run(measured) for measured in by_run.values()]


def _in_time_order(point: Point) -> tuple[datetime, int, str]:
    return point.at, point.run_id or 0, point.sha


def _point_of_run(measured: Sequence[_Measured]) -> Point:
    """The median of the last attempt, so that retries and repeats do not count twice."""
    last_attempt = max(each.attempt for each in measured)
    repeats = [each.point for each in measured if each.attempt == last_attempt]
    first = min(repeats, key=lambda point: point.job_id or 0)

    numbers = [point.value for point in repeats if point.value is not None]
    if any((point.runner, point.processor) != (first.runner, first.processor) for point in repeats):
        first = first._replace(runner="", processor="")  # the median is no one machine's
    return first._replace(value=median(numbers) if len(numbers) == len(repeats) else None)
