"""A series keeps the unit in which it was stored, since people's limits and marks are in that unit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from django.db.models import F, QuerySet

from ingest.models import Measurement, Series
from ingest.models.base import batches
from ingest.parsers.conversions import conversion


def factor_between(source: Series, target: Series) -> float:
    """By which a value of one becomes a value of the other."""
    return conversion(source.metric, source.unit).factor / conversion(target.metric, target.unit).factor


def rescalings(found: Iterable[Series], continued_in: Mapping[int, int]) -> dict[int, float]:
    """By the id of each series that another continues."""
    targets = Series.objects.in_bulk(set(continued_in.values()))
    continued = [series for series in found if continued_in.get(series.pk) in targets]
    return {series.pk: factor_between(series, targets[continued_in[series.pk]]) for series in continued}


def rescale(measurement: Measurement, factor: float) -> None:
    if measurement.value is not None:
        measurement.value *= factor
    if measurement.baseline is not None:
        measurement.baseline *= factor


def move(measurements: QuerySet[Measurement], target_id: int) -> None:
    target = Series.objects.get(pk=target_id)
    for source in list(Series.objects.filter(pk__in=measurements.values("series_id"))):
        factor = factor_between(source, target)
        own = measurements.filter(series=source)
        own.update(series=target, value=F("value") * factor, baseline=F("baseline") * factor)


def state_directions(found: Iterable[Series], continued_in: Mapping[int, int]) -> None:
    """What a file or a rule says now replaces what was inferred, or said before."""
    ids_by_direction = defaultdict(list)
    for series in found:
        if series.is_better_stated:
            ids_by_direction[series.better].append(continued_in.get(series.pk, series.pk))

    for better, ids in ids_by_direction.items():
        for batch in batches(ids):
            differing = Series.objects.filter(pk__in=batch).exclude(better=better, is_better_stated=True)
            differing.update(better=better, is_better_stated=True)
