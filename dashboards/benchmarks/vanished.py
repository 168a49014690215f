"""Regressions that people were told of, and that the detector no longer finds. None goes without a word.

One that plainly happened stays as a closed regression. Any other is withdrawn, with the reason.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from dashboards.benchmarks.continuity import UNDONE_SHARE, counts_as_regression, goes_on_in
from dashboards.benchmarks.machines.judging import Judged
from dashboards.benchmarks.machines.together import CONFIRMING
from dashboards.benchmarks.models import ChangeKind, LevelChange, Retraction, WithdrawnChange
from dashboards.benchmarks.series import Point, latest_level
from dashboards.findings.models import Finding
from ingest.models import Series
from ingest.models.base import batches

QUIET_POINTS = 30  # before a regression
STRAY_SHARE = 0.05  # of those, that may have gone as far
FAR = 1 / 2  # of its size


class Vanished(NamedTuple):
    closed: list[LevelChange]
    withdrawn: list[WithdrawnChange]


def told_among(keys: Collection[str]) -> set[str]:
    """What came and went during a backfill was never told, and leaves no trace."""
    told: set[str] = set()
    for batch in batches(sorted(keys)):
        findings = Finding.objects.filter(key__in=batch, problem__told_at__isnull=False)
        told.update(findings.values_list("key", flat=True))
    return told


def vanished(
    series: Series, points: Sequence[Point], judged: Judged, found: Sequence[LevelChange], told: Sequence[LevelChange]
) -> Vanished:
    """`points` are as measured. `told` are the stored changes whose finding was announced."""
    found_keys = {change.finding_key for change in found}
    places = {point.at: place for place, point in enumerate(points)}

    result = Vanished([], [])
    for stored in told:
        is_lost = stored.kind == ChangeKind.REGRESSION and stored.finding_key not in found_keys and stored.at in places
        if not (is_lost and counts_as_regression(series, stored)) or goes_on_in(points, stored, found):
            continue

        why = _retraction(stored, points, judged, places[stored.at])
        if why:
            result.withdrawn.append(WithdrawnChange.of(stored, why))
        else:
            stored.is_open = False
            result.closed.append(stored)
    return result


def _retraction(stored: LevelChange, points: Sequence[Point], judged: Judged, start: int) -> Retraction | None:
    first = range(start, min(start + CONFIRMING, len(points)))
    left_out = {time for spell in judged.machines.spells for time in spell.times}
    if any(points[place].at in left_out for place in first):
        return Retraction.SPELL

    before = latest_level(judged.points[:start])
    if before is None:
        return Retraction.NOISE

    def share(value: float | None) -> float:
        return 0 if value is None else (value - before) / (stored.after - stored.before)

    shows = [share(judged.points[place].value) >= FAR for place in first]
    if judged.machines.differ and not any(shows):
        return Retraction.MACHINES
    if not stored.is_open:
        return None  # it has been called recovered

    quiet = judged.points[max(0, start - QUIET_POINTS) : start]
    stands_out = all(shows) and sum(abs(share(point.value)) >= FAR for point in quiet) <= STRAY_SHARE * len(quiet)
    has_returned = share(latest_level(judged.points)) <= UNDONE_SHARE
    return None if stands_out and has_returned else Retraction.NOISE
