"""A series' points, and its settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import median
from typing import NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from dashboards.benchmarks.detection import MAX_POINTS, Detection, detect
from dashboards.benchmarks.models import ChangeKind
from dashboards.benchmarks.segmentation import CONFIRMING_POINTS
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
    by_series: dict[int, dict[object, Point]] = defaultdict(dict)
    attempts: dict[int, dict[object, int]] = defaultdict(dict)  # of those points
    repeats: dict[tuple[int, object], list[_Measured]] = {}  # few runs measure a series twice

    for series_id, attempt, *values in measurements.values_list("series_id", "attempt", *Point._fields):
        point = Point._make(values)
        run = point.run_id or (point.at, point.sha)  # an upload has no run
        first = by_series[series_id].setdefault(run, point)
        first_attempt = attempts[series_id].setdefault(run, attempt)
        if first is not point:
            repeats.setdefault((series_id, run), [_Measured(first_attempt, first)]).append(_Measured(attempt, point))

    for (series_id, repeated_run), measured in repeats.items():
        by_series[series_id][repeated_run] = _point_of_run(measured)
    return {series_id: sorted(by_run.values(), key=_in_time_order) for series_id, by_run in by_series.items()}


def _in_time_order(point: Point) -> tuple[datetime, int, str]:
    return point.at, point.run_id or 0, point.sha


def _point_of_run(measured: Sequence[_Measured]) -> Point:
    """The median of the last attempt, so that retries and repeats do not count twice."""
    last_attempt = max(each.attempt for each in measured)
    repeats = [each.point for each in measured if each.attempt == last_attempt]
    first = min(repeats, key=lambda point: point.job_id or 0)

    numbers = [point.value for point in repeats if point.value is not None]
    return first._replace(value=median(numbers) if len(numbers) == len(repeats) else None)
