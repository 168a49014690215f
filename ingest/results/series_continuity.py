"""Keeping a series whole when a newer reader finds a machine's model in logs where an older one found none.

Hardware tells series apart, so a job that is read again would move to a new series. It would leave behind the points
whose logs are gone, and the links, mutes and settings that name the old one. Instead the old series goes on. So it
does when a hash is no longer taken for a part of its job's name.
"""

from collections.abc import Collection, Iterable

from django.db.models import Max, Q

from ingest.models import Measurement, Series
from ingest.models.base import batches, content_id
from ingest.parsers.conversions import conversion
from ingest.parsers.text import storable
from ingest.results.series_units import move


def id_of(series: Series, hardware: str) -> int:
    """For a series that was just made from a metric: a database may not keep the order of its parameters."""
    return content_id(series.repository_id, [series.benchmark, series.metric, hardware], series.parameters, series.unit)


def as_read_with(series: Series, parameters: dict[str, str]) -> Series:
    """The unsaved series that a reading would give now, with these parameters in this order."""
    new = Series(
        repository_id=series.repository_id,
        benchmark=series.benchmark,
        metric=series.metric,
        parameters=parameters,
        hardware=series.hardware,
        unit=storable(conversion(series.metric, series.unit).unit, 40),
        better=series.better,
        is_better_stated=series.is_better_stated,
    )
    new.id = id_of(new, new.hardware)
    return new


def continue_earlier(found: Iterable[Series], earlier_ids: Collection[int]) -> set[int]:
    """`earlier_ids` are those that the last reading of the same log gave. Returns the series that were emptied."""
    emptied = set()
    for series in found:
        if series.pk in earlier_ids:
            continue

        earlier_id = id_of(series, hardware="")
        if earlier_ids and series.hardware:
            earlier_id = _end_of(earlier_id)
        if earlier_id != series.pk and earlier_id in earlier_ids and _take_over(series.pk, earlier_id):
            emptied.add(series.pk)
    return emptied


def _take_over(series_id: int, earlier_id: int) -> bool:
    """The longer history keeps its name. New jobs may have begun the other before any old one was read again."""
    if Series.objects.filter(pk=series_id, continued_in=earlier_id).exists():
        return False

    measurements = Measurement.objects.filter(series_id=series_id)
    if measurements.count() > Measurement.objects.filter(series_id=earlier_id).count():
        return False

    move(Measurement.stored.filter(series_id=series_id), earlier_id)
    Series.objects.filter(pk=series_id).update(continued_in=earlier_id)
    return True


def go_on_as_one(new: Series, earlier_ids: Collection[int]) -> set[int]:
    """The earlier series that was measured last takes the others' points, and the new one's. Returns all their ids."""
    Series.objects.bulk_create([new], ignore_conflicts=True)
    Series.objects.filter(pk__in=earlier_ids).update(parameters=new.parameters)

    ends = {_end_of(series_id) for series_id in earlier_ids}
    last_points = Measurement.objects.filter(series__in=ends).values_list("series_id").annotate(last=Max("at"))
    kept_id = min(ends)
    if latest := last_points.order_by("-last", "series_id").first():
        kept_id = latest[0]

    return join(new.repository_id, {*ends, new.pk, _end_of(new.pk)} - {kept_id}, kept_id)


def join(repository_id: int, others: set[int], kept_id: int) -> set[int]:
    """The kept series takes the others' points, now and later. Returns all their ids."""
    move(Measurement.stored.filter(series__in=others), kept_id)
    own_series = Series.objects.filter(repository_id=repository_id)
    own_series.filter(Q(pk__in=others) | Q(continued_in__in=others)).update(continued_in=kept_id)
    return others | {kept_id}


def continue_in(pairs: Collection[tuple[Series, Series]]) -> set[int]:
    """The first of each pair gives the second all its points, now and later. Returns the series that changed."""
    known = continuations([series for pair in pairs for series in pair])
    targets = {series.pk: known.get(other.pk, other.pk) for series, other in pairs}
    targets = {series_id: target for series_id, target in targets.items() if series_id != target}

    for series_id, target in sorted(targets.items()):
        if known.get(series_id) != target:
            Series.objects.filter(pk=series_id).update(continued_in=target)

    changed = set()
    for batch in batches(list(targets)):
        for series_id in set(Measurement.objects.filter(series__in=batch).values_list("series_id", flat=True)):
            move(Measurement.stored.filter(series_id=series_id), targets[series_id])
            changed |= {series_id, targets[series_id]}
    return changed


def _end_of(series_id: int) -> int:
    return Series.objects.filter(pk=series_id).values_list("continued_in", flat=True).first() or series_id


def continuations(found: Iterable[Series]) -> dict[int, int]:
    """The series that takes the measurements of each of these, where that is another."""
    ids = [series.pk for series in found]

    continued_in = {}
    for batch in batches(ids):
        for series_id, other_id in Series.objects.filter(pk__in=batch).values_list("id", "continued_in"):
            if other_id is not None:
                continued_in[series_id] = other_id
    return continued_in
