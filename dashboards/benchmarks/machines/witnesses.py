"""Finding a series' witnesses among the stored measurements: the other timings of the job that last measured it."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from dashboards.benchmarks.machines.judging import ALONE, witness_of
from dashboards.benchmarks.machines.kinship import family_of, sign_of, witnesses_among
from dashboards.benchmarks.machines.together import LEAST_WITNESSES, Peers, Witness
from dashboards.benchmarks.series import Point, recent_points, settings_of
from ingest.models import Measurement, Series


class Witnesses:
    """It remembers what it has read, since the series of one job share theirs."""

    def __init__(self) -> None:
        self._by_sitting: dict[tuple[int, datetime], list[tuple[str, Witness]]] = {}
        self._by_series: dict[int, list[Witness]] = {}

    def peers_of(self, series: Series, points: Sequence[Point]) -> Peers:
        sign = sign_of(series)
        return Peers(partial(self._of, series, points[-1].at), sign) if sign else ALONE

    def _of(self, series: Series, at: datetime) -> list[Witness]:
        if series.pk not in self._by_series:
            last = Measurement.objects.filter(series=series, at=at, on_default=True).order_by("-attempt", "owner")
            owner = last.values_list("owner", flat=True).first() or 0
            if (owner, at) not in self._by_sitting:
                self._by_sitting[owner, at] = _measured_by(owner, at)
            own_family = family_of(series)
            self._by_series[series.pk] = [each for family, each in self._by_sitting[owner, at] if family != own_family]
        return self._by_series[series.pk]


def _measured_by(owner: int, at: datetime) -> list[tuple[str, Witness]]:
    """Each with its family. An uploaded history is one owner, whose runs only their times tell apart."""
    series_ids = Measurement.objects.filter(owner=owner, at=at).values("series_id")
    if series_ids.count() <= LEAST_WITNESSES:
        return []

    chosen = witnesses_among(Series.objects.filter(pk__in=series_ids))
    points = recent_points([series.pk for series in chosen]).points if chosen else {}

    found = []
    for series in chosen:
        min_change = settings_of(series).min_change_percent / 100
        found.append((family_of(series), witness_of(points.get(series.pk, []), sign_of(series), min_change)))
    return found
