"""Keeping a series whole when a newer reader gives its results another name.

The stored series goes on under its old name, since marks, mutes and settings hold that or its id. It takes the results
that it always took. Those of another job or with other settings, which are new since the upgrade, begin their own.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ingest import names
from ingest.models import Job, Measurement, Series
from ingest.models.base import batches
from ingest.parsers.types import Metric
from ingest.results.origin import Origin
from ingest.results.series_continuity import continuations, id_of

RECENT_POINTS = 200  # whose jobs are taken for all that measure a series


class Renaming(NamedTuple):
    metric: Metric
    new: Series
    former: Series


def still_in_use(origin: Origin, renamings: Sequence[Renaming], held_ids: Collection[int]) -> list[Renaming]:
    """Those whose results belong in a stored series, each with that one as its `former`.

    `held_ids` are the series that the last reading of the same log gave.
    """
    stored = _stored(renamings, held_ids)
    if not stored:
        return []

    continued_in = continuations([each.new for each in renamings])
    sharers = Counter(continued_in.values())
    targets = Series.objects.in_bulk(set(continued_in.values()))

    in_use = []
    for each in renamings:
        own = stored.get(each.former.pk)
        target = targets.get(continued_in.get(each.new.pk, 0))
        if target and target.benchmark == each.former.benchmark:
            # Blocks were told apart by their order, so on a night without one the next stood in its place.
            in_use.append(each._replace(former=(own or each.former) if sharers[target.pk] > 1 else target))
        elif own and (own.pk in held_ids or _awaits(own, origin, each.new)):
            in_use.append(each._replace(former=own))
    return in_use


def _stored(renamings: Sequence[Renaming], held_ids: Collection[int]) -> dict[int, Series]:
    """The series that has the points of each former name, by that name's id."""
    ends = {}
    for each in renamings:
        if (without_hardware := id_of(each.former, hardware="")) in held_ids:
            ends[each.former.pk] = without_hardware
    for batch in batches([each.former.pk for each in renamings]):
        for series_id, continued_in in Series.objects.filter(pk__in=batch).values_list("id", "continued_in"):
            ends[series_id] = continued_in or series_id

    found = Series.objects.in_bulk(set(ends.values()))
    return {series_id: found[end] for series_id, end in ends.items() if end in found}


def _awaits(former: Series, origin: Origin, new: Series) -> bool:
    """Whether this job measured it and has not gone on with it yet, as when its earlier logs are gone."""
    heirs = Series.objects.filter(repository_id=former.repository_id, benchmark=new.benchmark, continued_in=former.pk)
    jobs_with_heirs = {_job_of(heir) for heir in heirs}
    if _job_of(new) in jobs_with_heirs:
        return False

    points = Measurement.objects.filter(series=former).order_by("-at")
    job_ids = list(points.values_list("job_id", flat=True)[:RECENT_POINTS])
    job_names = Job.objects.filter(pk__in=[each for each in job_ids if each]).values_list("name", flat=True)
    if measuring := {names.identity(name) for name in job_names}:
        return names.identity(origin.label) in measuring
    return bool(job_ids) and not jobs_with_heirs


def _job_of(series: Series) -> str | None:
    return series.parameters.get("shard") or series.parameters.get("job")
