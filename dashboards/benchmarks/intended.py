"""Which regressions people have accepted as intended, however the detector has since placed and sized them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.benchmarks.continuity import SAME_CHANGE_SHARE, SAME_CHANGE_WITHIN
from dashboards.benchmarks.models import ChangeKind, IntendedChange, LevelChange
from dashboards.benchmarks.series import settings_of
from ingest.models import Series
from ingest.results.series_units import factor_between

# Of a change's size. More points correct the levels on both sides of it.
UNACCEPTED_SHARE = 1 / 3  # with more than this, the series has regressed further than anyone agreed to


class Acceptance(NamedTuple):
    """What people have said of one change."""

    records: Sequence[IntendedChange] = ()  # oldest first; several if its steps were accepted one by one
    is_whole: bool = False  # or else, if there are any, it has outgrown them


class Intentions:
    """Of some repositories."""

    def __init__(self, repository_ids: Collection[int]) -> None:
        records = IntendedChange.objects.filter(repository_id__in=repository_ids).select_related("series")
        self.by_series: dict[int, list[IntendedChange]] = defaultdict(list)
        for record in records.order_by("id"):
            present = _present(record.series)
            record.before *= factor_between(record.series, present)
            record.after *= factor_between(record.series, present)
            self.by_series[present.pk].append(record)

    def of(self, change: LevelChange) -> Acceptance:
        records = self.by_series.get(change.series_id)
        if not records or change.kind != ChangeKind.REGRESSION:
            return Acceptance()
        return acceptance(change, records, min_change=settings_of(change.series).min_change_percent / 100)

    def cover(self, change: LevelChange) -> bool:
        return self.of(change).is_whole


def _present(series: Series) -> Series:
    """The one that has its points now, maybe in another unit."""
    passed = set()
    while series.continued_in and series.pk not in passed:
        passed.add(series.pk)
        series = Series.objects.filter(pk=series.continued_in).first() or series
    return series


def record_of(change: LevelChange, times: Sequence[datetime]) -> IntendedChange:
    """Not yet saved. `times` are those of the series' points so far: what begins after them, nobody has seen."""
    earlier = [time for time in times if time <= change.at]
    later = [time for time in times if time > change.at]
    is_still_drifting = change.drift and change.is_open
    return IntendedChange(
        series_id=change.series_id,
        repository_id=change.repository_id,
        earliest=min(earlier[-SAME_CHANGE_WITHIN - 1 :], default=change.at),
        latest=max(later if is_still_drifting else later[:SAME_CHANGE_WITHIN], default=change.at),
        drift=change.drift,
        before=change.before,
        after=change.after,
    )


def acceptance(change: LevelChange, records: Iterable[IntendedChange], min_change: float) -> Acceptance:
    """`min_change` is the share of a level below which a move is no regression."""
    own = [record for record in records if _is_near(change, record) and _is_same_move(change, record)]
    if not own:
        return Acceptance()

    size = abs(change.after - change.before)
    unaccepted = size - _shared_distance(change, own)
    return Acceptance(own, is_whole=unaccepted <= max(UNACCEPTED_SHARE * size, min_change * abs(change.before)))


def _is_near(change: LevelChange, record: IntendedChange) -> bool:
    if change.is_open and (change.drift or record.drift):  # whose start can move back any distance
        return change.at <= record.latest
    return record.earliest <= change.at <= record.latest


def _is_same_move(change: LevelChange, record: IntendedChange) -> bool:
    if (change.after > change.before) != (record.after > record.before):
        return False
    smaller = min(abs(change.after - change.before), abs(record.after - record.before))
    return _shared_distance(change, [record]) >= SAME_CHANGE_SHARE * smaller


def _shared_distance(change: LevelChange, records: Sequence[IntendedChange]) -> float:
    """How much of the way between its two levels any of the records also covers."""
    reached, end = sorted((change.before, change.after))
    shared = 0.0
    for low, high in sorted(sorted((record.before, record.after)) for record in records):
        start = max(low, reached)
        stop = min(high, end)
        if stop > start:
            shared += stop - start
            reached = stop
    return shared
