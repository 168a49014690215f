"""Bringing stored series up to today's rules. It needs no file, so it also mends those whose files are gone."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Count, F, Q

from ingest.models import Measurement, Series
from ingest.models.base import batches
from ingest.parsers.benchmarks.parameters import unpacked
from ingest.parsers.conversions import conversion, ends_in_divisor, unit_at_end
from ingest.parsers.text import storable
from ingest.parsers.units import direction, telling_name
from ingest.parsers.unmeasured import UNSET_MINIMUM, why_unmeasured
from ingest.results.series_continuity import as_read_with, id_of, join


def restate_series(repository_id: int) -> set[int]:
    """Returns the series that changed."""
    changed = _join_respelled(repository_id)
    present = Series.objects.filter(repository_id=repository_id, continued_in=None).in_bulk()
    for series in present.values():
        if _infer_direction(series):
            changed.add(series.pk)
    return changed | _mark_unmeasured(present)


def _join_respelled(repository_id: int) -> set[int]:
    """Where reading now gives another unit or other parameters, its results must still reach the stored series."""
    respelled = {}
    earlier = defaultdict(list)
    for series in Series.objects.filter(repository_id=repository_id).order_by("id"):
        was_misread = _undo_misread_unit(series)
        new = _as_read_now(series)
        if was_misread or (new.unit, new.parameters) != (series.unit, series.parameters):
            respelled[new.pk] = new
            earlier[new.pk].append(series.pk)

    changed = set()
    for new in respelled.values():
        Series.objects.bulk_create([new], ignore_conflicts=True)
        changed |= _join(new, earlier[new.pk])
    return changed


def _undo_misread_unit(series: Series) -> bool:
    """Earlier releases took `ops_per_ms` for a time, and turned it into seconds."""
    suffix = unit_at_end(series.metric)
    taken_for = conversion("", suffix)
    if series.unit not in ("s", "B") or series.unit != taken_for.unit or not ends_in_divisor(series.metric):
        return False

    points = Measurement.stored.filter(series=series)
    points.update(value=F("value") / taken_for.factor, baseline=F("baseline") / taken_for.factor)
    series.unit = ""
    series.save(update_fields=["unit"])
    return True


def _as_read_now(series: Series) -> Series:
    """Its id depends on the order of its parameters: by name, but with the job last if ciwatch added that."""
    found = unpacked(series.parameters)
    parameters = {storable(key, 100): storable(found[key], 200) for key in sorted(found)}
    if "job" in parameters and not _has_job_of_its_own(series):
        parameters["job"] = parameters.pop("job")

    return as_read_with(series, parameters)


def _has_job_of_its_own(series: Series) -> bool:
    """As a table's column or a rule's group can give it."""
    in_order = dict(sorted(series.parameters.items()))
    if list(in_order)[-1:] == ["job"]:
        return False
    series.parameters = in_order
    return id_of(series, series.hardware) == series.pk


def _join(new: Series, earlier_ids: Sequence[int]) -> set[int]:
    """The longest history keeps its id and its unit, and with them its links, limits and marks."""
    rows = Series.objects.filter(pk__in=[new.pk, *earlier_ids])
    ends = {continued_in or series_id for series_id, continued_in in rows.values_list("id", "continued_in")}
    renamed = rows.exclude(parameters=new.parameters).update(parameters=new.parameters)
    if len(ends) == 1:
        return ends if renamed else set()

    points = dict(Measurement.stored.filter(series__in=ends).values_list("series_id").annotate(Count("id")).order_by())
    kept_id = max(ends, key=lambda series_id: (points.get(series_id, 0), series_id != new.pk, series_id))
    stated = Series.objects.filter(pk__in=ends, is_better_stated=True).order_by("id").first()
    if stated:
        Series.objects.filter(pk=kept_id, is_better_stated=False).update(better=stated.better, is_better_stated=True)
    return join(new.repository_id, ends - {kept_id}, kept_id)


def _infer_direction(series: Series) -> bool:
    """Returns whether it changed."""
    better = direction(telling_name(series.benchmark, series.metric), series.unit) or ""
    if series.is_better_stated or better == series.better:
        return False
    series.better = better
    series.save(update_fields=["better"])
    return True


def _mark_unmeasured(present: dict[int, Series]) -> set[int]:
    """The values stay as they are, so that a later rule can judge them anew."""
    changed = set()
    doubtful = Q(value__lte=0) | Q(value__gt=UNSET_MINIMUM) | Q(is_measured=False)
    for batch in batches(list(present)):
        rows = Measurement.stored.filter(doubtful, series__in=batch, value__isnull=False)
        for series_id, value, was_measured in list(rows.values_list("series_id", "value", "is_measured").distinct()):
            series = present[series_id]
            is_measured = not why_unmeasured(series.benchmark, series.metric, series.unit, series.better, value or 0)
            if is_measured != was_measured:
                Measurement.stored.filter(series=series, value=value).update(is_measured=is_measured)
                changed.add(series_id)
    return changed
