"""Results that named a series and measured nothing: a skipped case, a failed one, or a time of zero."""

from collections.abc import Sequence

from django.db.models import Count, F, Q

from dashboards.benchmarks.series import Point, points_of
from ingest.models import Measurement
from ingest.models.base import batches


def since_last_point(series_ids: Sequence[int]) -> dict[int, int]:
    """How many times each has been left unmeasured on the default branch, if any."""
    counts: dict[int, int] = {}
    for batch in batches(series_ids):
        misses = Measurement.stored.filter(series__in=batch, is_measured=False, on_default=True)
        later = misses.filter(at__gt=F("series__trend__last_at"))
        counts.update(later.values_list("series_id").annotate(Count("at", distinct=True)).order_by())
    return counts


def newer_than(measured: dict[int, list[Point]], wanted: Q) -> dict[int, list[Point]]:
    """By the series' id, where the newest of the wanted results is a miss. Its one point has no value."""
    newest = {}
    for series_id, misses in points_of(Measurement.stored.filter(wanted, is_measured=False)).items():
        miss = misses[-1]
        last = measured[series_id][-1] if series_id in measured else None
        is_measured_there = last and miss.sha and miss.sha == last.sha
        if not last or (miss.at > last.at and not is_measured_there):
            newest[series_id] = [miss._replace(value=None)]
    return newest
