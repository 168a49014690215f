"""A series' points, and its settings."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple

from django.db.models import QuerySet

from dashboards.config import BENCHMARKS, Benchmark
from ingest.config import matches
from ingest.models import Measurement, Series

_DEFAULTS = Benchmark(match=())


class Point(NamedTuple):
    at: datetime
    value: float | None  # None for NaN or infinity
    sha: str
    run_id: int | None
    job_id: int | None
    baseline: float | None


def settings_of(series: Series) -> Benchmark:
    return next((each for each in BENCHMARKS.get() if matches(each.match, str(series))), _DEFAULTS)


def better_of(series: Series) -> str:
    return settings_of(series).better or series.better


def kind_of(series: Series, before: float, after: float) -> str:
    better = better_of(series)
    return "change" if not better else "improvement" if (after > before) == (better == "higher") else "regression"


def _point(rows: Iterable[Any]) -> Point:
    """A run gives one point: the median of its last attempt, so that retries and repeats do not count twice."""
    rows = list(rows)
    if len(rows) > 1:
        last = max(row[7] for row in rows)
        rows = sorted((row for row in rows if row[7] == last), key=lambda row: row[5] or 0)
        values = [row[2] for row in rows]
        return Point(*rows[0][1:7])._replace(value=None if None in values else median(values))
    return Point(*rows[0][1:7])


def points_of(measurements: QuerySet[Measurement]) -> dict[int, list[Point]]:
    groups: dict[int, dict[object, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in measurements.values_list("series_id", "at", "value", "sha", "run_id", "job_id", "baseline", "attempt"):
        groups[row[0]][row[4] or (row[1], row[3])].append(row)
    return {
        series: sorted(map(_point, runs.values()), key=lambda point: (point.at, point.run_id or 0, point.sha))
        for series, runs in groups.items()
    }


def default_points(ids: Iterable[int]) -> dict[int, list[Point]]:
    return points_of(Measurement.objects.filter(series__in=ids, on_default=True))
