"""A series' points, and its settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import median
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.benchmarks.detection import Detection, detect
from dashboards.benchmarks.models import ChangeKind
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


class _MeasurementRow(NamedTuple):
    series_id: int
    attempt: int
    at: datetime
    value: float | None
    sha: str
    run_id: int | None
    job_id: int | None
    baseline: float | None

    def point(self, value: float | None) -> Point:
        return Point(self.at, value, self.sha, self.run_id, self.job_id, self.baseline)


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


def default_points(series_ids: Iterable[int]) -> dict[int, list[Point]]:
    """The points on the default branch."""
    return points_of(Measurement.objects.filter(series__in=series_ids, on_default=True))


def points_of(measurements: QuerySet[Measurement]) -> dict[int, list[Point]]:
    """By the series' id, oldest first."""
    by_series: dict[int, dict[object, list[_MeasurementRow]]] = defaultdict(lambda: defaultdict(list))
    for row in map(_MeasurementRow._make, measurements.values_list(*_MeasurementRow._fields)):
        run = row.run_id or (row.at, row.sha)  # an upload has no run
        by_series[row.series_id][run].append(row)

    points = {}
    for series_id, by_run in by_series.items():
        points[series_id] = sorted(map(_point_of_run, by_run.values()), key=_in_time_order)
    return points


def _in_time_order(point: Point) -> tuple[datetime, int, str]:
    return point.at, point.run_id or 0, point.sha


def _point_of_run(rows: Sequence[_MeasurementRow]) -> Point:
    """The median of the last attempt, so that retries and repeats do not count twice."""
    if len(rows) == 1:
        return rows[0].point(rows[0].value)

    last_attempt = max(row.attempt for row in rows)
    repeats = [row for row in rows if row.attempt == last_attempt]
    first = min(repeats, key=lambda row: row.job_id or 0)

    numbers = [row.value for row in repeats if row.value is not None]
    if len(numbers) < len(repeats):
        return first.point(None)
    return first.point(median(numbers))
